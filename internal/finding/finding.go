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

// Finding is an error of a run, in the terms of the source code.
type Finding struct {
	Kind       vm.Kind
	Write      bool
	Addr, Size uint64
	Replaced   string // the library function that it happened in, if the machine stands in for that
	Detail     string
	Stack      []Frame // innermost first, with inlined frames
	Object     *Object
	Targets    []int  // the indexes of the targets that it exposes
	Follows    []int  // those of them that are changes that it only comes after
	Fragility  uint64 // as the function of that name gives it
	// RestsOnUnset says that the error depends on what memory that the program has not set holds.
	RestsOnUnset bool
	// Deep says that only a Deep machine shows it, and Preceded that a Deep run ends at an error before it.
	Deep, Preceded bool
	// PastTimeLimit says that an Exact run of its input does not end in time.
	PastTimeLimit bool
	// AfterStrayWrite says that a suppressed error of the run was a write.
	AfterStrayWrite bool
	// Cause says how the input brings it about, or is "". Like the Values of frames, it is filled in only for a report.
	Cause string

	locations []program.Location // the stack as the machine gave it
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
	At     program.Location // its Module is nil for code outside every file
	Values *Values          // or nil
}

// Values is what a frame's variables held at an error. Only the error's own frame has Variables: those that its line names.
type Values struct{ Arguments, Variables []program.Value }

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

// Describe symbolizes the independent errors of a run, in their order.
func Describe(result *vm.Result) (findings []*Finding) {
	for _, e := range result.Independent() {
		f := &Finding{
			Kind: e.Kind, Write: e.Write, Addr: e.Addr, Size: e.Size, Replaced: e.Function, Detail: e.Detail,
			Stack: symbolize(e.Stack), Fragility: Fragility(&e), locations: slices.Clone(e.Stack), AfterStrayWrite: result.StrayWrite,
		}
		if o := e.Object; o != nil {
			f.Object = &Object{Addr: o.Addr, Size: o.Size, Freed: o.Freed, AllocStack: symbolize(o.AllocStack), FreeStack: symbolize(o.FreeStack)}
		}
		findings = append(findings, f)
	}
	return findings
}

// ErrorIn returns the finding's error in a plain run of its input, or nil. That lacks what Explain adds:
// the frames of tail calls, and the write in the place of the error that its damage led to.
func (f *Finding) ErrorIn(result *vm.Result) (found *vm.Error) {
	errors := result.Independent()
	for i := range errors {
		switch e := &errors[i]; {
		case !f.Kind.IsRecoverable() && !e.Kind.IsRecoverable():
			return e
		case e.Kind == f.Kind && f.hasFrames(e.Stack) && (found == nil || len(e.Stack) > len(found.Stack)):
			found = e
		}
	}
	return found
}

// hasFrames reports whether a stack is a subsequence of the finding's, as far as that was recorded.
func (f *Finding) hasFrames(stack []program.Location) bool {
	rest := stack
	for _, at := range f.locations {
		if len(rest) > 0 && rest[0] == at {
			rest = rest[1:]
		}
	}
	return len(rest) == 0 || len(f.locations) == program.MaxStack && len(rest) < len(stack)/2
}

func symbolize(stack []program.Location) (frames []Frame) {
	for _, at := range stack {
		if at.Module == nil {
			frames = append(frames, Frame{At: at})
			continue
		}
		for _, frame := range at.Module.Symbolize(at.Addr) {
			frames = append(frames, Frame{Frame: frame, At: at})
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
	stack := f.Stack
	if loop := slices.IndexFunc(stack, Frame.InProgram); f.Kind == vm.Timeout && loop >= 0 {
		// Chance decides where in its function a loop is when the time is up.
		at := stack[loop].At
		extent, _ := at.Module.ExtentAt(at.Addr)
		places = append(places, program.Location{Module: at.Module, Addr: extent.Start}.String())
		stack = slices.DeleteFunc(slices.Clone(stack[loop:]), func(frame Frame) bool { return frame.At == at })
	}
	for _, frame := range stack {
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

// SameAs reports whether two findings are of one group.
func (f *Finding) SameAs(other *Finding) bool {
	return f.Kind == other.Kind && f.Group() == other.Group()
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
