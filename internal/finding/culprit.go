package finding

import (
	"cmp"
	"fmt"
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
	"symfuzz/internal/suppress"
	"symfuzz/internal/vm"
)

// Culprit returns the frame to blame, or the zero Frame. It is the Site, unless that is a wrapper or the stack has run out.
func (f *Finding) Culprit() Frame {
	if frames := f.toCulprit(); frames != nil {
		return frames[len(frames)-1]
	}
	return Frame{}
}

// Wrappers returns the frames that pass the blame on to the Culprit, with only the innermost of a function that recurs.
// They are known by their names alone, so one may be a destructor, each of whose lines can have a bug of its own.
func (f *Finding) Wrappers() (wrappers []Frame) {
	frames := f.toCulprit()
	if frames == nil || errkind.HasNoLine(string(f.Kind)) {
		return nil
	}
	for _, frame := range frames[:len(frames)-1] {
		if !slices.ContainsFunc(wrappers, func(inner Frame) bool { return inner.Function == frame.Function }) {
			wrappers = append(wrappers, frame)
		}
	}
	return wrappers
}

// toCulprit returns the program's own frames from the Site to the Culprit.
func (f *Finding) toCulprit() []Frame {
	frames := slices.DeleteFunc(slices.Clone(f.Stack), func(frame Frame) bool { return !frame.InProgram() })
	if len(frames) == 0 {
		return nil
	}
	var functions []string
	for _, frame := range frames {
		functions = append(functions, frame.Function)
	}
	return frames[:errkind.Culprit(string(f.Kind), functions)+1]
}

// Place is the same for findings of one kind that are blamed on one line, however they get there, and go on from it through the same lines of its Wrappers.
func (f *Finding) Place() string {
	place := f.LineSuppression()
	for _, wrapper := range f.Wrappers() {
		place += fmt.Sprintf("\n%s:%d", wrapper.Function, wrapper.Line)
	}
	return place
}

// Suppression returns the rule for errors of the finding's kind that are blamed on its function.
func (f *Finding) Suppression() string {
	if function := f.Culprit().Function; function != "" {
		return suppress.Line(string(f.Kind), function)
	}
	return f.LineSuppression()
}

// NarrowestSuppression is LineSuppression, but for a bad free it names the lines of the Wrappers too.
func (f *Finding) NarrowestSuppression() string {
	var frames []program.Frame
	for _, frame := range append(f.Wrappers(), f.Culprit()) {
		if frame.Source() != "" {
			frames = append(frames, frame.Frame)
		}
	}
	if len(frames) > 1 && (f.Kind == vm.DoubleFree || f.Kind == vm.BadFree) {
		return suppress.FreeBlock(string(f.Kind), frames)
	}
	return f.LineSuppression()
}

// LineSuppression returns the rule for errors of the finding's kind that are blamed on its line.
func (f *Finding) LineSuppression() string {
	culprit, name := f.Culprit(), cmp.Or(f.Replaced, "*")
	if culprit.At.Module == nil && len(f.Stack) > 0 {
		culprit = f.Stack[0]
	}
	switch hasNoLine := errkind.HasNoLine(string(f.Kind)); {
	case culprit.At.Module == nil:
	case hasNoLine:
		name = cmp.Or(culprit.Function, culprit.At.Module.Path)
	case culprit.Source() != "":
		name = fmt.Sprintf("%s:%d", culprit.File, culprit.Line)
	default:
		name = fmt.Sprintf("%s+%#x", culprit.At.Module.Name, culprit.At.Addr)
	}
	return suppress.Line(string(f.Kind), name)
}
