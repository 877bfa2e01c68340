package finding

import (
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
	"symfuzz/internal/vm"
)

// DeepLoopLimit ends the Deep run of an input that is past the time limit. An overflow that
// keeps a loop from ending shows in its first rounds, and so many take a fraction of a second.
const DeepLoopLimit = 1 << 16

// MayBeSymptom reports whether an error that only a Deep run sees is a likely cause of the finding. For
// the errors that it leaves out, that is too rare to make the user wait for a Deep machine to start.
func (f *Finding) MayBeSymptom() bool {
	switch f.Kind {
	case vm.HeapBufferOverflow, vm.HeapUseAfterFree, vm.DoubleFree, vm.Timeout, vm.MemoryExhausted, vm.Panic:
		return false
	case vm.StackOverflow:
		return len(f.Stack) < program.MaxStack // a recursion is its own cause
	case vm.SEGV:
		return f.Addr >= errkind.NullPage
	}
	return !f.Kind.IsRecoverable()
}

// Merge joins what an Exact and a Deep machine show of one input. The Deep run's findings come first. Of one that both
// have, the cheaper is taken. The Exact run goes on past an error that ends the Deep one, and what it meets there is Preceded.
func Merge(exact, deep []*Finding) (merged []*Finding) {
	exact = slices.Clone(exact)
	stopped := false
	for _, f := range deep {
		if i := slices.IndexFunc(exact, f.SameAs); i >= 0 {
			f = exact[i]
			exact = slices.Delete(exact, i, i+1)
		}
		// Junk in the unused stack does not show this for a local that holds what an earlier call has left.
		if n := len(merged) - 1; n >= 0 && merged[n].Kind == vm.UninitializedValue && f.Kind.IsSignal() && merged[n].Site().At == f.Site().At {
			f.BlameUnsetMemory()
		}
		merged, stopped = append(merged, f), !f.Kind.IsRecoverable()
	}
	for _, f := range exact {
		f.Preceded = stopped
	}
	return append(merged, exact...)
}

// Reportable leaves out the findings that may only follow from an earlier one, unless they expose a target that it does not.
func Reportable(findings []*Finding) (kept []*Finding) {
	var exposed []int
	for _, f := range findings {
		if !f.Preceded || slices.ContainsFunc(f.Targets, func(target int) bool { return !slices.Contains(exposed, target) }) {
			kept, exposed = append(kept, f), append(exposed, f.Targets...)
		}
	}
	return kept
}
