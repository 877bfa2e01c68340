// Package stage has the ways in which a worker makes inputs and learns about them.
package stage

import (
	"context"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
)

var havoc = technique.Required("havoc")

// Mutations has the stages that make up fuzzing, without solving.
var Mutations = havoc | trimming | headroom

const (
	// firstLengthLimit leaves room for a few records even when the seeds are tiny.
	firstLengthLimit = 128
	// patiencePerByte, times the length limit, is the fruitless work after which that limit doubles.
	// Short inputs run faster and waste fewer mutations, so they are exhausted first.
	patiencePerByte = time.Millisecond
)

// Havoc runs random mutants of the seed that the scheduler picks.
func Havoc(x *fuzz.Executor, scheduler *schedule.Scheduler, dictionary [][]byte, constants *mutate.Constants) fuzz.Stage {
	m := mutate.NewHavoc(x.Rand)
	m.Dictionary, m.Disabled = dictionary, x.Counters.Disabled
	lengthLimit, corpusSize, fruitless := firstLengthLimit, 0, time.Duration(0)
	return fuzz.Stage{Technique: havoc, Share: budget.ByYield, Run: func(ctx context.Context, _ time.Duration) {
		if size := len(x.Corpus.Entries()); size > corpusSize {
			corpusSize, fruitless = size, 0
		} else if fruitless > patiencePerByte*time.Duration(lengthLimit) {
			lengthLimit, fruitless = min(2*lengthLimit, mutate.MaxInputSize), 0
		}
		scheduler.Turn(x.Rand, func(seed *schedule.Seed, energy time.Duration, chosenBy technique.Set) time.Duration {
			var donors [4][]byte // a draw costs too much to make one for each run
			for i := range donors {
				donors[i] = scheduler.Draw(x.Rand).Input()
			}
			input, start := seed.Input(), x.Work
			m.Changed, m.Constants, m.MaxLength = seed.Changed, constants.Tokens(), min(max(lengthLimit, len(input)+len(input)/4), mutate.MaxInputSize)
			for i := 0; x.Work < start+energy && ctx.Err() == nil; i++ {
				m.Donor = donors[i%len(donors)]
				mutant, by := m.Mutate(input)
				x.Mutant(mutant, seed.Entry, by|chosenBy)
			}
			fruitless += x.Work - start
			return x.Work - start
		})
	}}
}
