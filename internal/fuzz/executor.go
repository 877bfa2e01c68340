// Package fuzz runs inputs, and keeps those that a feedback finds interesting. Its parts are LibAFL's:
// feedbacks, a scheduler and stages, each in a package below this one.
//
// Nothing here reads a clock. Time is the machine's measure of work, so one worker with one seed always makes the same inputs.
package fuzz

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// Run is one execution of the program. It is valid until its executor's next.
type Run struct {
	Input    []byte
	Result   *vm.Result
	Progress corpus.Progress
	Faulty   bool // it had an error that does damage, or ran out of memory
	Cost     time.Duration
	Parent   *corpus.Entry // nil unless the input is a mutant
	By       technique.Set
	Machine  *vm.Machine
}

// Feedback says whether a run is worth keeping. All workers share it.
type Feedback interface {
	// IsInteresting returns the technique that finds it so, or none. It is called for every run, and must take no lock.
	IsInteresting(run *Run) technique.Set
	// Record is called for each input that is kept, for one at a time.
	Record(run *Run, e *corpus.Entry)
}

// Stage spends a slice of a worker's effort. Its Run does nothing if it has nothing to do, or not the credit for it.
type Stage struct {
	Technique technique.Set
	Share     budget.Share
	Run       func(ctx context.Context, credit time.Duration)
}

// Events is told of the runs that matter outside the fuzzer. It must not use their executor.
type Events interface {
	// Kept gives its id to an entry that is about to join the corpus.
	Kept(run *Run, e *corpus.Entry)
	// Ended is called for every run that was not cut short, with its entry if it is kept. It must be quick.
	Ended(run *Run, kept *corpus.Entry)
	// Erred is called for every run with an error, so it must be quick about those it knows.
	Erred(run *Run)
	// Hung is called for a run that took a new path and used up the whole time limit.
	Hung(run *Run)
	// OutOfMemory is called for a run that took a new path and was refused memory.
	OutOfMemory(run *Run)
	// Failed is called for a run that the machine could not finish.
	Failed(run *Run)
}

// State is what a campaign's executors share.
type State struct {
	Corpus    *corpus.Corpus
	Targets   []target.Target
	Feedbacks []Feedback
	Timeout   time.Duration // the machines' limit for one run
	MaxLength int           // of an input, unless it is 0; the rest is cut off

	total     atomic.Int64
	lastKept  atomic.Int64 // the total when the corpus last grew
	recording sync.Mutex
	greedy    corpus.EdgeSet // of the runs that ran out of memory; recording guards it
}

// TotalWork returns that of all turns that have ended.
func (s *State) TotalWork() time.Duration { return time.Duration(s.total.Load()) }

// Fruitless returns the work since the corpus last grew.
func (s *State) Fruitless() time.Duration { return time.Duration(s.total.Load() - s.lastKept.Load()) }

// Executor runs one worker's inputs on a Fast machine.
type Executor struct {
	*State
	Counters *technique.Counters
	Rand     *mutate.Rand
	// Source says where the inputs now being run come from.
	Source store.Provenance
	// Work is its own so far. A stage adds what it does on other machines.
	Work time.Duration
	// Execs counts the runs, and CutOff those that each limit ended early. Any goroutine may read them.
	Execs  atomic.Uint64
	CutOff [Limits]atomic.Uint64
	// Unfinished has inputs that were cut off on a new path.
	Unfinished []Unfinished

	machine     *vm.Machine
	events      Events
	stage       technique.Set
	gains       int
	run         Run
	loops       loopLimit
	knownGreedy corpus.EdgeSet // the part of the state's that it has seen, which needs no lock
}

// NewExecutor takes a machine whose probes are the targets. The machines of one State must share their edge table.
func NewExecutor(state *State, machine *vm.Machine, events Events, counters *technique.Counters, rand *mutate.Rand) *Executor {
	if machine.IsDeferred() {
		counters.Used(Deferral, 0)
	}
	return &Executor{
		State: state, Counters: counters, Rand: rand, machine: machine, events: events,
		loops: loopLimit{limit: firstLoopLimit},
	}
}

// Turn returns what lets the budget give a stage a turn, unless the stage is off. Its gains are the inputs that are kept.
func (x *Executor) Turn(ctx context.Context, s Stage) budget.Turn {
	return func(credit time.Duration) (time.Duration, int) {
		before := x.Work
		if x.stage, x.gains, x.Source = s.Technique, 0, (store.Provenance{Origin: store.Fuzz}); x.Counters.Enabled(s.Technique) {
			s.Run(ctx, credit)
		}
		if x.Work > before {
			x.Counters.Used(s.Technique, x.Work-before)
			x.total.Add(int64(x.Work - before))
		}
		return x.Work - before, x.gains
	}
}

// CanAffordMachine reports whether it is time to start another machine, which must translate the program again. Many
// a bug falls while the corpus is in its first growth, so that waits until the growth stalls or the cost is small beside the work.
func (x *Executor) CanAffordMachine() bool {
	const factor = 4
	cost := time.Duration(x.machine.TranslationCost())
	return x.TotalWork() >= factor*cost || x.Fruitless() >= cost/factor/factor
}

// Seed runs an input with no limit but the machine's own, and keeps it if the run ends and it is interesting or needed.
func (x *Executor) Seed(input []byte, needed bool) (kept bool) {
	run := x.Execute(input, noLoopLimit)
	if run.Result.End == vm.Hung {
		x.events.Hung(run)
	}
	return x.evaluate(run, needed) != nil
}

// Try runs an input that was costly to make, and keeps it if it is interesting. It returns the entry that it has or would have.
func (x *Executor) Try(input []byte, by technique.Set) (e *corpus.Entry, kept bool) {
	limit, before := x.loops.generous(), x.Work
	run := x.Execute(input, limit)
	if run.By |= by; run.Result.End == vm.Hung {
		x.noteUnfinished(run, limit, x.Work-before)
	}
	if e = x.evaluate(run, false); e != nil {
		return e, true
	}
	return run.Entry(), false
}

// Measure returns the entry that an input would have.
func (x *Executor) Measure(input []byte) *corpus.Entry {
	return x.Execute(input, x.loops.generous()).Entry()
}

// Mutant runs a variant of an entry, and keeps it if it is interesting.
func (x *Executor) Mutant(input []byte, parent *corpus.Entry, by technique.Set) *Run {
	limit, before := x.loops.limitFor(parent), x.Work
	run := x.Execute(input, limit)
	run.Parent, run.By = parent, run.By|by
	if x.Counters.Used(by, x.Work-before); run.Result.End == vm.Hung {
		x.noteCutOff(run, limit, x.Work-before)
	}
	x.evaluate(run, false)
	return run
}

// Keep runs a variant of an entry, and keeps it if the run ends.
func (x *Executor) Keep(input []byte, parent *corpus.Entry) {
	run := x.Execute(input, x.loops.limitFor(parent))
	run.Parent = parent
	x.evaluate(run, true)
}

// Lengthy runs a variant of an entry with no limit but the machine's own. It is too large to keep, so only its errors count.
func (x *Executor) Lengthy(input []byte, parent *corpus.Entry) *Run {
	run := x.Execute(input, noLoopLimit)
	if run.Parent = parent; len(run.Result.Errors) > 0 {
		x.events.Erred(run)
	}
	return run
}

// Rerun only runs an entry.
func (x *Executor) Rerun(e *corpus.Entry) *Run { return x.Execute(e.Input(), x.loops.limitFor(e)) }

// On has the executor use another Fast machine while work lasts.
func (x *Executor) On(machine *vm.Machine, work func()) {
	own := x.machine
	x.machine = machine
	work()
	x.machine = own
}

// Execute only runs an input.
func (x *Executor) Execute(input []byte, loopLimit uint32) *Run {
	const perRun, perHit, bytesPerNanosecond = 500, 2, 8 // what mutating and evaluating add to the machine's cost, in nanoseconds
	if x.MaxLength > 0 {
		input = input[:min(len(input), x.MaxLength)]
	}
	x.machine.SetLoopLimit(loopLimit)
	result := x.machine.Run(input)
	x.run = Run{
		Input: input, Result: result, Progress: x.progress(result), By: x.stage, Machine: x.machine,
		Faulty: result.Damaged() || result.End == vm.OutOfMemory,
		Cost:   time.Duration(int(result.Cost) + perRun + perHit*len(result.Hits) + len(input)/bytesPerNanosecond),
	}
	if result.End != vm.Interrupted {
		x.Execs.Add(1)
	}
	if limit, met := limitMet(result, loopLimit); met {
		x.CutOff[limit].Add(1)
	}
	if timedOut(result, loopLimit) {
		x.Work += x.Timeout
	} else {
		x.Work += x.run.Cost
	}
	return &x.run
}

// progress returns how far a run got with each target.
func (x *Executor) progress(result *vm.Result) corpus.Progress {
	progress := x.run.Progress[:0]
	for _, target := range result.Started {
		stage := result.Stages[target]
		inContext := target < len(result.InContext) && result.InContext[target] && stage == len(x.Targets[target].Sites)
		progress = append(progress, corpus.TargetStage{Target: target, Stage: stage, InContext: inContext})
	}
	return progress
}

// evaluate reports a run's events, and returns its entry if it is kept.
func (x *Executor) evaluate(run *Run, force bool) (e *corpus.Entry) {
	switch run.Result.End {
	case vm.Interrupted:
		return nil
	case vm.Failed:
		x.events.Failed(run)
	case vm.Hung:
	default:
		if force || !run.Result.Rejected && x.interest(run) != 0 {
			e = x.keep(run, force)
		}
		x.events.Ended(run, e)
	}
	if x.isNewlyGreedy(run) {
		x.events.OutOfMemory(run)
	}
	if len(run.Result.Errors) > 0 {
		x.events.Erred(run)
	}
	return e
}

// isNewlyGreedy reports whether a run is out of memory, and took an edge that no such run has.
func (x *Executor) isNewlyGreedy(run *Run) bool {
	if run.Result.End != vm.OutOfMemory || !hasNewEdge(run, x.knownGreedy) {
		return false
	}
	edges := corpus.EdgesOf(run.Result.Hits)
	x.knownGreedy.Merge(edges)
	x.recording.Lock()
	defer x.recording.Unlock()
	return x.greedy.Merge(edges)
}

func hasNewEdge(run *Run, known corpus.EdgeSet) bool {
	return slices.ContainsFunc(run.Result.Hits, func(hit vm.Hit) bool { return !known.Has(hit.Edge) })
}

// RecallOutOfMemory runs an input that was saved for running out of memory, so that its path is not saved again.
func (x *Executor) RecallOutOfMemory(input []byte) {
	run := x.Execute(input, noLoopLimit)
	if x.isNewlyGreedy(run); len(run.Result.Errors) > 0 {
		x.events.Erred(run)
	}
}

func (x *Executor) interest(run *Run) (by technique.Set) {
	for _, f := range x.Feedbacks {
		by |= f.IsInteresting(run)
	}
	return by &^ x.Counters.Disabled
}

// keep refuses a run that another worker has just made old, unless it is forced to keep it.
func (x *Executor) keep(run *Run, force bool) *corpus.Entry {
	e := run.Entry()
	x.recording.Lock()
	by := x.interest(run)
	if by == 0 && !force {
		x.recording.Unlock()
		return nil
	}
	for _, f := range x.Feedbacks {
		f.Record(run, e)
	}
	x.recording.Unlock()
	x.Counters.Used(by, 0)
	x.Counters.Kept(by | run.By)
	x.events.Kept(run, e)
	x.Corpus.Add(e)
	x.lastKept.Store(x.total.Load())
	x.gains++
	return e
}

// Entry describes the run for the corpus.
func (r *Run) Entry() *corpus.Entry {
	e := &corpus.Entry{
		Depth: 1, Edges: corpus.EdgesOf(r.Result.Hits), Progress: slices.Clone(r.Progress), Cost: r.Cost, Peak: r.Result.Peak, Faulty: r.Faulty,
	}
	if r.Parent == nil {
		e.SetSubject(&mutate.Subject{Data: slices.Clone(r.Input)})
	} else {
		e.Depth, e.Parent = 1+r.Parent.Depth, r.Parent
		e.SetSubject(r.Parent.Subject().Derive(r.Input))
	}
	return e
}
