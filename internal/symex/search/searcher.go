// Package search turns traces into tasks, and hands out the most promising one, as KLEE's searchers do with states.
package search

import (
	"slices"
	"sync"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/expr"
	"symfuzz/internal/memo"
	"symfuzz/internal/program"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
)

// seeding is the task that traces an input of the corpus.
var seeding = technique.Required("seed")

// heldTerms limits the traces that waiting tasks keep alive, to about 30 MB for each worker.
const heldTerms = 200_000

// Seeds share a few groups, so that no number of them can crowd out the other tasks.
const (
	plainSeeds uint64 = iota
	seedsWithNewEdges
	starvedSeeds // were traced with too low a limit
)

// Config describes what a search is for.
type Config struct {
	Targets []target.Target
	Focus   *distance.Focus // nil if there is nothing to aim at
	Corpus  *corpus.Corpus
	Workers int
	// Suspicion gives the weight of the ranked sites that an error with a stack would expose.
	Suspicion func(stack []program.Location) float64
}

// Searcher holds the tasks of all workers, each of which uses it through a Planner.
type Searcher struct {
	Config
	traced   memo.Set // inputs
	planned  memo.Set // tasks, so that none is done twice
	explored memo.Set // the choices that runs have made, at each level of novelty

	mu              sync.Mutex
	queue           queue
	taken, finished int             // tasks
	pending         []*corpus.Entry // seeds that have yet to be ranked
	nearest         map[int]float64 // by target, the lowest cost of any run
	// mostMatches has the most matched comparisons of any run, by the stage that it got to.
	mostMatches map[int]int
	blockers
}

// New returns a searcher with no seeds.
func New(config Config) *Searcher {
	return &Searcher{
		Config: config, nearest: map[int]float64{}, mostMatches: map[int]int{},
		blockers: blockers{map[int]Blocker{}, map[program.Location]Blocker{}},
	}
}

// Add offers seeds. They cost nothing until a task is asked for.
func (s *Searcher) Add(seeds ...*corpus.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, seeds...)
}

// Progress counts the tasks that are finished, and reports whether none waits or is under way.
func (s *Searcher) Progress() (finished int, idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.finished, s.taken == s.finished && s.queue.waiting+len(s.pending) == 0
}

// Waiting counts the tasks and seeds that no worker has taken.
func (s *Searcher) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.waiting + len(s.pending)
}

func inputKey(input []byte, trackFrom int) uint64 {
	return expr.Hash(trace.HashBytes(input), uint64(trackFrom))
}

// Traced reports whether the tasks of an input have been planned.
func (s *Searcher) Traced(input []byte, trackFrom int) bool {
	return s.traced.Has(inputKey(input, trackFrom))
}

func seedTask(e *corpus.Entry, trackFrom int, group uint64, cost float64) *Task {
	return &Task{Kind: seeding, By: seeding, Seed: e, TrackFrom: trackFrom, group: group, cost: cost, target: trace.NoTarget}
}

// rankSeeds makes tasks of the pending seeds, and counts them. One that comes nearer than any run has a group of its own.
func (p *Planner) rankSeeds() (count int) {
	p.mu.Lock()
	pending := p.pending
	p.pending = nil
	p.mu.Unlock()
	for _, e := range pending {
		h, key := p.headingOf(e), inputKey(e.Input(), 0)
		t := seedTask(e, 0, seedsWithNewEdges, h.cost+slowCost(e.Cost))
		p.mu.Lock()
		if best, ok := p.nearest[h.target]; h.target != trace.NoTarget && !h.lost && (!ok || h.cost < best) {
			p.nearest[h.target], t.group = h.cost, key
		} else if len(e.NewEdges) == 0 {
			t.group, t.cost = plainSeeds, t.cost+newState.cost()
		}
		if !p.traced.Has(key) {
			p.queue.add(t)
			count++
		}
		p.mu.Unlock()
	}
	return count
}

// Next takes the most promising task, or returns nil. No other worker gets one of the same trace
// until Finish is called. It also returns how many seeds it has ranked.
func (p *Planner) Next() (t *Task, seeds int) {
	seeds = p.rankSeeds()
	p.mu.Lock()
	defer p.mu.Unlock()
	if t = p.queue.next(p.price); t == nil {
		return nil, seeds
	}
	if p.taken++; t.From != nil {
		t.From.busy = true
	}
	return t, seeds
}

// Finish bills a task's work, and puts the task back if it is to be tried again.
func (s *Searcher) Finish(t *Task, work time.Duration, again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.charge(t, work); again {
		t.cost += retryCost
		s.queue.add(t)
	}
	if s.finished++; t.From != nil {
		t.From.busy = false
	}
	// An input whose trace is dropped becomes a seed again, so its tasks are only put off.
	for run, tasks := range s.queue.evict(heldTerms * s.Workers) {
		for _, t := range tasks {
			s.planned.Delete(t.ID)
		}
		s.traced.Delete(inputKey(run.Input, run.TrackFrom))
		s.queue.add(seedTask(run.Entry, run.TrackFrom, plainSeeds, slices.MaxFunc(tasks, worseFirst).cost+revisitCost))
	}
}
