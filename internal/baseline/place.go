package baseline

import (
	"path"
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/finding"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// sameKind also lets two stray accesses differ in their names, if one lands so far out that chance decides what it hits.
func sameKind(a, b *finding.Finding) bool {
	isNull := func(f *finding.Finding) bool { return f.Kind == vm.SEGV && f.Addr < errkind.NullPage }
	strays := func(f *finding.Finding) bool { return errkind.HeapOverflow.Admits(string(f.Kind), f.Addr) }
	return a.Kind == b.Kind && isNull(a) == isNull(b) || strays(a) && strays(b) && (a.IsFragile() || b.IsFragile())
}

// isAtSamePlace reports whether the old build's finding is of the kind of the new one's, on the line that stands for its own.
func (b *Baseline) isAtSamePlace(f, old *finding.Finding) bool {
	ours, theirs := f.Culprit(), old.Culprit()
	switch {
	case !sameKind(f, old):
		return false
	case f.Kind == vm.StackOverflow:
		return slices.ContainsFunc(old.Stack, func(frame finding.Frame) bool { return target.SameFunction(frame.Function, ours.Function) })
	case ours.Function == "" || !target.SameFunction(ours.Function, theirs.Function):
		return false
	case errkind.HasNoLine(string(f.Kind)):
		return true
	}
	for _, wrapper := range f.Wrappers() {
		for _, oldWrapper := range old.Wrappers() {
			if target.SameFunction(wrapper.Function, oldWrapper.Function) && !b.isOnSameLine(wrapper, oldWrapper) {
				return false
			}
		}
	}
	return b.isOnSameLine(ours, theirs)
}

// isOnSameLine is for frames of one function in the two builds. A frame with no line may be on any.
func (b *Baseline) isOnSameLine(ours, theirs finding.Frame) bool {
	if ours.Line == 0 || theirs.Line == 0 {
		return true
	}
	c := b.builds.Counterpart(ours.At.Module, ours.Frame)
	return path.Base(c.File) == path.Base(theirs.File) && slices.Contains(c.Lines, theirs.Line)
}

// hasMoved is for what the same input shows in the two builds. It reports whether that is
// the same error in every respect, and the change has only rewritten its line or moved it to another function.
func (b *Baseline) hasMoved(f, old *finding.Finding) bool {
	if f.Kind != old.Kind || f.Write != old.Write || f.Size != old.Size || f.Detail != old.Detail || (f.Object == nil) != (old.Object == nil) {
		return false
	}
	if o, theirs := f.Object, old.Object; o != nil && (o.Size != theirs.Size || f.Addr != 0 && f.Addr-o.Addr != old.Addr-theirs.Addr) {
		return false
	} else if o == nil && min(f.Addr, errkind.NullPage) != min(old.Addr, errkind.NullPage) {
		return false
	}
	isRewritten := func(builds target.Builds, f *finding.Finding) bool {
		return slices.ContainsFunc(append(f.Wrappers(), f.Culprit()), func(frame finding.Frame) bool {
			return !builds.Counterpart(frame.At.Module, frame.Frame).Kept
		})
	}
	return isRewritten(b.builds, f) && isRewritten(b.builds.Reversed(), old)
}
