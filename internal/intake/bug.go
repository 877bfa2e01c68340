package intake

import (
	"fmt"
	"regexp"
	"strings"

	"symfuzz/internal/errkind"
)

// Bug is an error that a tool saw or predicts.
type Bug struct {
	Title string // the tool's own words
	Kind  errkind.Kind
	// Before has what led up to it, in order: the allocation and the free, or the steps of a code flow.
	Before []Stack
	Stack  Stack
	// Omitted counts the innermost frames that the text leaves out, where it numbers them.
	Omitted int
	// Neighbour is where the object was allocated that an overflow landed beside, which may not be the one that it left.
	Neighbour Stack
	Access    Access
	// Condition is the text of the assertion that failed, or "".
	Condition string
	// Within says that the error may also lie in what the innermost frame calls.
	Within bool
	// Predicted says that an analyzer warns of it. Its lines are then those of the source at hand.
	Predicted bool
}

// Access is the direction of a bad access, where the tool is sure of it.
type Access uint8

// The directions.
const (
	AnyAccess Access = iota
	Reads
	Writes
)

var accesses = map[string]Access{"READ": Reads, "Read": Reads, "read": Reads, "WRITE": Writes, "Write": Writes, "write": Writes}

// Stack is a call stack, innermost frame first.
type Stack []Frame

// Frame is a place, with as much as the tool knew of it.
type Frame struct {
	Function, File string
	Line           int

	// Module is the path of the ELF file on the tool's machine. GDB leaves it out for the program.
	Module, BuildID string
	// Addr is the address at run time, and Offset is from the module's base, or 0 if that is unknown.
	// Both lie inside the faulting or the calling instruction.
	Addr, Offset uint64
}

// String names the frame as briefly as identifies it.
func (f Frame) String() string {
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	case f.Function != "":
		return f.Function
	case f.Module != "" && f.Offset != 0:
		return fmt.Sprintf("%s+%#x", f.Module, f.Offset)
	}
	return fmt.Sprintf("%#x", f.Addr)
}

var runtimeSource = regexp.MustCompile(`libsanitizer/|compiler-rt/|/lib[Ff]uzzer/Fuzzer|(^|/)sysdeps/|vg_replace_|/glibc[-/]|/vctools/`)

// InRuntimeSource reports whether the frame's path is one in the source of the C library, or of a tool that makes reports.
func (f Frame) InRuntimeSource() bool {
	return runtimeSource.MatchString(strings.ReplaceAll(f.File, `\`, "/"))
}

// withHistory puts the allocation and the free before an error on freed memory.
func withHistory(bug Bug, alloc, freed Stack) Bug {
	if bug.Kind != errkind.UseAfterFree && bug.Kind != errkind.DoubleFree && (bug.Kind != errkind.Any || freed == nil) {
		bug.Neighbour = alloc
		return bug
	}
	for _, stack := range []Stack{alloc, freed} {
		if stack != nil {
			bug.Before = append(bug.Before, stack)
		}
	}
	return bug
}
