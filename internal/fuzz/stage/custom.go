package stage

import (
	"context"
	"slices"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

var customMutator = technique.New("custom-mutator")

// crossOverPeriod makes one mutant in so many a cross-over, if the harness has both functions.
const crossOverPeriod = 4

// Custom runs the mutants that a harness makes itself, on the executor's machine. Havoc stands for libFuzzer's own mutator.
func (m *Mutator) Custom(machine *vm.Machine, note func(string)) fuzz.Stage {
	builtIn := func(data []byte, limit int) []byte {
		m.havoc.Take(&mutate.Subject{Data: slices.Clone(data[:min(len(data), mutate.MaxInputSize)])})
		own := m.havoc.MaxLength
		m.havoc.MaxLength = min(limit, mutate.MaxInputSize)
		mutant, _ := m.next()
		m.havoc.MaxLength = own
		return mutant[:min(len(mutant), limit)]
	}
	return fuzz.Stage{Technique: customMutator, Share: budget.ByYield, Run: func(ctx context.Context, _ time.Duration) {
		m.turn(ctx, func(parent *corpus.Entry, chosenBy technique.Set) {
			x := m.x
			var other []byte
			if x.Rand.OneIn(crossOverPeriod) {
				other = m.donors[x.Rand.Below(len(m.donors))].Data
			}
			machine.SetLoopLimit(customLoopLimit)
			mutant, err := machine.Mutate(parent.Input(), other, m.havoc.MaxLength, uint32(x.Rand.Below(1<<31)), builtIn)
			if x.Work += time.Duration(machine.Result().Cost); err != nil {
				note(err.Error() + ", and such mutants are dropped")
			} else if mutant != nil {
				x.Mutant(mutant, parent, chosenBy)
			}
		})
	}}
}

// customLoopLimit ends a mutator that has lost its way, and lets one go over the longest input.
const customLoopLimit = 4 * mutate.MaxInputSize
