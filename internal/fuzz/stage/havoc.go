// Package stage has the ways in which a worker makes inputs and learns about them.
package stage

import (
	"cmp"
	"context"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
)

var havoc = technique.Required("havoc")

// nearMatches splices from inputs that have a target's error by another way. They hold its trigger, and the seeds the way.
var nearMatches = technique.New("near-matches")

// Mutations has the stages that make up fuzzing, without solving.
var Mutations = havoc | customMutator | trimming | headroom | inputToState | checksumRepair | mutate.SiteBytes[mutate.Probed] | mutate.SiteBytes[mutate.Traced] | comparisonDistance | recursion | longRuns

const (
	// firstLengthLimit leaves room for a few records even when the seeds are tiny.
	firstLengthLimit = 128
	// patiencePerByte, times the length limit, is the fruitless work after which that limit doubles.
	// Short inputs run faster and waste fewer mutations, so they are exhausted first.
	patiencePerByte = time.Millisecond
)

// Mutator makes one worker's random mutants.
type Mutator struct {
	// Dialogue says that the program reads standard input, and so may take one command after another.
	Dialogue bool
	// NearMatches returns the inputs that have the error of an unexposed target, by another way.
	NearMatches func() [][]byte

	x         *fuzz.Executor
	scheduler *schedule.Scheduler
	constants *mutate.Constants
	havoc     *mutate.Havoc

	donors                  [4]*mutate.Subject // a draw costs too much to make one for each run
	near                    [][]byte
	lengthLimit, corpusSize int
	fruitless               time.Duration
}

// NewMutator takes the user's tokens and the program's.
func NewMutator(x *fuzz.Executor, scheduler *schedule.Scheduler, dictionary [][]byte, constants *mutate.Constants) *Mutator {
	m := &Mutator{x: x, scheduler: scheduler, constants: constants, havoc: mutate.NewHavoc(x.Rand), lengthLimit: firstLengthLimit}
	m.havoc.Dictionary, m.havoc.Disabled = dictionary, x.Counters.Disabled
	if scheduler.Name == schedule.Auto {
		const mostTargets = 64 // the constants of more are no better a guess than those of the whole program
		var near mutate.Constants
		for _, t := range x.Targets[:min(len(x.Targets), mostTargets)] {
			for _, site := range t.Sites {
				for _, at := range site.Entries {
					near.Scan(at)
				}
			}
		}
		m.havoc.SiteConstants = near.Tokens()
	}
	return m
}

// Havoc runs random mutants of the seed that the scheduler picks.
func (m *Mutator) Havoc() fuzz.Stage {
	return fuzz.Stage{Technique: havoc, Share: budget.ByYield, Run: func(ctx context.Context, _ time.Duration) {
		m.turn(ctx, func(parent *corpus.Entry, chosenBy technique.Set) {
			mutant, by := m.next()
			m.x.Mutant(mutant, parent, by|chosenBy)
		})
	}}
}

// turn takes a seed, and has try run its mutants one by one.
func (m *Mutator) turn(ctx context.Context, try func(parent *corpus.Entry, chosenBy technique.Set)) {
	x := m.x
	if entries := x.Corpus.Entries(); len(entries) > m.corpusSize {
		for _, e := range entries[m.corpusSize:] {
			if s := e.Subject(); m.Dialogue && e.NewEdges != nil && mutate.IsText(s.Data) {
				m.havoc.Pioneers = append(m.havoc.Pioneers, s)
			}
		}
		m.corpusSize, m.fruitless = len(entries), 0
	} else if m.fruitless > patiencePerByte*time.Duration(m.lengthLimit) {
		m.lengthLimit, m.fruitless = min(2*m.lengthLimit, mutate.MaxInputSize), 0
	}
	m.scheduler.Turn(x.Rand, func(seed *schedule.Seed, energy time.Duration, chosenBy technique.Set) time.Duration {
		start := x.Work
		for m.take(seed.Subject()); x.Work < start+energy && ctx.Err() == nil; {
			try(seed.Entry, chosenBy)
		}
		m.fruitless += x.Work - start
		return x.Work - start
	})
}

// take chooses the input to mutate.
func (m *Mutator) take(subject *mutate.Subject) {
	for i := range m.donors {
		m.donors[i] = m.scheduler.Draw(m.x.Rand).Subject()
	}
	if m.x.Counters.Enabled(nearMatches) {
		m.near = m.NearMatches()
	}
	m.havoc.Take(subject)
	m.havoc.Constants, m.havoc.MaxLength = m.constants.Tokens(), min(max(m.lengthLimit, len(subject.Data)+len(subject.Data)/4), cmp.Or(m.x.MaxLength, mutate.MaxInputSize))
}

// next returns a mutant, which is valid until the next call.
func (m *Mutator) next() ([]byte, technique.Set) {
	const nearPeriod = 4 // most of the work goes on as before, since the trigger may not be a matter of bytes to copy
	if len(m.near) > 0 && m.x.Rand.OneIn(nearPeriod) {
		mutant, used := m.havoc.Splice(m.near[m.x.Rand.Below(len(m.near))])
		return mutant, used | nearMatches
	}
	m.havoc.Donor = m.donors[m.x.Rand.Below(len(m.donors))]
	return m.havoc.Mutate()
}
