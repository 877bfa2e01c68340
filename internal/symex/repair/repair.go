// Package repair turns the solver's answers into inputs that follow the path: it resizes the data that a
// length covers, writes numbers out as text, and solves the checks that an answer has broken.
package repair

import (
	"slices"

	"symfuzz/internal/mutate"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// Draft is an answer on its way to becoming an input that follows the path.
type Draft struct {
	Input []byte
	// Kept has the sorted offsets of the bytes that meet the goal, which no repair may change.
	Kept []int
	By   technique.Set
}

// splice returns the draft with some bytes replaced by any number of others.
func (d Draft) splice(old mutate.Span, replacement []byte) Draft {
	d.Input, d.Kept = slices.Concat(d.Input[:old.Start], replacement, d.Input[old.End:]), slices.Clone(d.Kept)
	for i := range d.Kept {
		if d.Kept[i] >= old.End {
			d.Kept[i] += len(replacement) - old.Len()
		}
	}
	return d
}

// Departure returns the step at which a run left a path, or -1. That is the first choice that the path never made at a place
// that it passed, since loops may take other counts of turns. Failing that, it is the first difference. A wanted step is no departure.
func Departure(path []trace.Step, run *trace.Trace, wanted func(trace.Step) bool) int {
	path = slices.DeleteFunc(slices.Clone(path), func(s trace.Step) bool { return !s.IsOwnChoice() })
	passed, made := map[uint64]bool{}, map[[2]uint64]bool{}
	for _, s := range path {
		passed[s.Place], made[[2]uint64{s.Place, s.Way}] = true, true
	}
	different := -1
	for i, s := range run.Steps {
		switch {
		case !s.IsOwnChoice():
		case len(path) == 0 && different < 0:
			return -1
		case passed[s.Place] && !made[[2]uint64{s.Place, s.Way}] && !wanted(s):
			return i
		case different >= 0:
		case s.Place != path[0].Place || s.Way != path[0].Way:
			different = i
		default:
			path = path[1:]
		}
	}
	return different
}

// Flip returns the query that takes the other side of a branch, and leaves the draft's kept bytes as they are.
// That computes a checksum again, or corrects the length of whatever encloses a part that has grown.
func (d Draft) Flip(run *trace.Trace, at int) solver.Query {
	cond := run.Terms.Not(run.Steps[at].Cond)
	field, isChecksum := run.StoredChecksum(cond)
	return solver.Query{
		Path: run.Path, Prefix: at, Goal: cond, Cheap: !isChecksum,
		Frozen: func(offset int) bool {
			_, isKept := slices.BinarySearch(d.Kept, offset)
			return isKept || isChecksum && !field.Has(offset)
		},
		Ignore: func(i int) bool {
			s := run.Steps[i]
			_, ok := run.StoredChecksum(s.Cond)
			return ok || s.Assumed != nil && s.Assumed.Kind == semantics.PinLength
		},
	}
}
