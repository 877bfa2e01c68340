// Package finding describes the errors that runs show in the terms of the source code, and compares them with other runs.
package finding

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// groupDepth is how many frames tell two findings apart. Fewer would merge the bugs of different
// callers of one helper; more would split one bug by every path that leads to it.
const groupDepth = 3

// Finding is a run's first error, in the terms of the source code.
type Finding struct {
	Kind       vm.Kind
	Write      bool
	Addr, Size uint64
	Replaced   string // the library function that it happened in, if the machine stands in for that
	Detail     string
	Stack      []Frame // innermost first, with inlined frames
	Object     *Object
	Targets    []int  // the indexes of the targets that it exposes
	Follows    []int  // those of them that are changed lines in another function
	Fragility  uint64 // as the function of that name gives it
	// NeedsZeroHeap says that the error shows only if memory that the program has not set is zero. Only triage can tell.
	NeedsZeroHeap bool
}

// Object is the heap object that an error concerns.
type Object struct {
	Addr, Size            uint64
	Freed                 bool
	AllocStack, FreeStack []Frame
}

// Frame is one level of a call stack.
type Frame struct {
	program.Frame
	At program.Location // its Module is nil for code outside every file
}

// Source returns the frame's place as file.c:LINE, or "" without debug information.
func (f Frame) Source() string {
	if f.File == "" || f.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
}

// InProgram reports whether the frame lies outside the C and C++ runtime libraries.
func (f Frame) InProgram() bool {
	return f.At.Module != nil && !f.InStandardLibrary() && !f.At.Module.RuntimeAt(f.At.Addr)
}

// Describe symbolizes the first error of a run. It returns nil if the run is no finding.
func Describe(result *vm.Result) *Finding {
	// A run that was refused memory proves nothing: natively, the allocation might have worked.
	if len(result.Errors) == 0 || result.End == vm.OutOfMemory {
		return nil
	}
	e := &result.Errors[0]
	f := &Finding{
		Kind: e.Kind, Write: e.Write, Addr: e.Addr, Size: e.Size, Replaced: e.Function, Detail: e.Detail,
		Stack: symbolize(e.Stack), Fragility: Fragility(e),
	}
	if o := e.Object; o != nil {
		f.Object = &Object{Addr: o.Addr, Size: o.Size, Freed: o.Freed, AllocStack: symbolize(o.AllocStack), FreeStack: symbolize(o.FreeStack)}
	}
	return f
}

func symbolize(stack []program.Location) (frames []Frame) {
	for _, at := range stack {
		if at.Module == nil {
			frames = append(frames, Frame{At: at})
			continue
		}
		for _, frame := range at.Module.Symbolize(at.Addr) {
			frames = append(frames, Frame{frame, at})
		}
	}
	return frames
}

// Site returns the innermost frame outside the C and C++ runtime libraries, or the zero Frame.
func (f *Finding) Site() Frame {
	if i := slices.IndexFunc(f.Stack, Frame.InProgram); i >= 0 {
		return f.Stack[i]
	}
	return Frame{}
}

// Passes reports whether a line, given as file.c:LINE, is on the finding's stack.
func (f *Finding) Passes(source string) bool {
	return slices.ContainsFunc(f.Stack, func(frame Frame) bool { return frame.Source() == source })
}

// Near says how the finding differs from what would expose a target, or returns nil if it is not near that.
func (f *Finding) Near(t *target.Target) []target.Difference {
	return t.Near(target.Fault{Kind: string(f.Kind), Addr: f.Addr, Write: f.Write, Stack: Locations(f.Stack)}, f.Site().Function)
}

// Locations returns the instructions of a stack. Inlined frames share theirs.
func Locations(frames []Frame) (stack []program.Location) {
	for _, frame := range frames {
		stack = append(stack, frame.At)
	}
	return slices.Compact(stack)
}

// Group returns a key that is equal for findings of the same kind and stack.
func (f *Finding) Group() string {
	var places []string
	for _, frame := range f.Stack {
		switch {
		case len(places) == groupDepth && f.Kind != vm.StackOverflow, !frame.InProgram():
		case frame.Source() != "":
			places = append(places, frame.Function+" "+frame.Source())
		default:
			places = append(places, frame.At.String())
		}
	}
	if f.Kind == vm.StackOverflow {
		places = recursion(places)
	}
	return string(f.Kind) + "\n" + strings.Join(places[:min(len(places), groupDepth)], "\n")
}

// recursion reduces an exhausted stack to one call of its cycle, since chance decides where in the cycle it ran out.
func recursion(places []string) []string {
	sorted := slices.Sorted(slices.Values(places))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return sorted[i : i+1]
		}
	}
	return places
}

// Signature hashes an error's kind and the innermost frames of each module on its stack. Errors with one
// signature have the same group and targets, yet it needs no symbols and is cheap enough for every run.
func Signature(e *vm.Error) uint64 {
	hash := HashStack(e.Stack)
	if e.Addr < errkind.NullPage {
		hash = expr.Mix(hash, 1) // a report tells a null pointer from a wild one
	}
	if e.Write {
		hash = expr.Mix(hash, 2) // and a write from a read
	}
	for i := range len(e.Kind) {
		hash = expr.Mix(hash, uint64(e.Kind[i]))
	}
	return hash
}

// HashStack hashes the innermost frames of each module on a stack.
func HashStack(stack []program.Location) (hash uint64) {
	const signatureDepth = groupDepth + 3 // runtime code that is linked into the module may come first
	depth := 0
	for i, at := range stack {
		if depth++; i > 0 && at.Module != stack[i-1].Module {
			depth = 1
		}
		if depth <= signatureDepth {
			hash = expr.Mix(hash, at.Addr)
		}
	}
	return hash
}

// TargetsAt returns the indexes of the targets that an error lies at.
func TargetsAt(e *vm.Error, targets []target.Target) (at []int) {
	for i := range targets {
		if targets[i].Matches(target.Fault{Kind: string(e.Kind), Addr: e.Addr, Write: e.Write, Stack: e.Stack}) {
			at = append(at, i)
		}
	}
	return at
}
