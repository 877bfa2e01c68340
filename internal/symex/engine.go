// Package symex searches for inputs that reach and expose targets, by concolic execution.
//
// A run of one input leaves a trace. Planning turns a trace into tasks: flip this branch, push this
// address out of its object, make the input longer. The agenda hands out the most promising task,
// whose answer is run in turn and leaves the next trace. docs/solving.md has the reasons.
package symex

import (
	"context"
	"hash/maphash"
	"time"

	"symfuzz/internal/guide"
	"symfuzz/internal/program"
	"symfuzz/internal/rank"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

const (
	// maxInput is the longest input that the engine makes, the same as AFL++'s limit.
	maxInput = 1 << 20
	// loopLimit ends a seed's run once it takes one edge this often.
	loopLimit = 1 << 21
	// An answer's run may loop loopGrowth times as long as the run that it came from, or up to leastLoopLimit.
	// Solved sizes and counts are often huge, and such a run says nothing more after its first milliseconds.
	loopGrowth     = 4
	leastLoopLimit = 1 << 17
)

// Config sets up an Engine.
type Config struct {
	// VM describes the program. The engine makes a machine of its own from it, in Exact mode.
	VM vm.Config
	// Guide measures the distances to Targets. With no targets it may be nil, and the
	// engine looks for new code and for bugs anywhere.
	Guide   *guide.Guide
	Targets []target.Target
	// Tracker, if there is one, says which code and which bugs to try first when there is no target.
	Tracker *rank.Tracker
}

// Host is the campaign that the engine works for.
type Host interface {
	// Try replays an input and judges it. It reports whether the input was worth keeping.
	Try(input []byte) (kept bool)
	// Covered reports whether any input has taken the branch at from to the address to.
	Covered(from, to program.Location) bool
	// Wanted reports whether a target has yet to be exposed.
	Wanted(target int) bool
}

// Engine is a resumable search. It is for one goroutine at a time.
type Engine struct {
	machine *vm.Machine
	tracer  *semantics.Tracer
	solver  *solver.Chain
	compass *compass
	tracker *rank.Tracker
	agenda  agenda
	host    Host // during Work

	offers   offers
	hashSeed maphash.Seed
	traced   memo // inputs
	planned  memo // tasks, so that none is done twice
	explored memo // the choices that runs have made, at each level of novelty
	edges    []bool
	// bestMerit has the highest merit of any run, by the stage that it got to.
	bestMerit map[int]int
	counts    counts
	ledger    *Ledger // nil if progress is not kept
}

// New starts the program, and runs it to the point where it first looks at its input.
func New(cfg Config) (*Engine, error) {
	cfg.VM.Mode = vm.Exact
	cfg.VM.Stdout, cfg.VM.Stderr, cfg.VM.Edges = nil, nil, nil
	cfg.VM.Probes = probes(cfg.Targets)
	cfg.VM.SnapshotBefore = semantics.StreamScanners()
	machine, err := vm.New(cfg.VM)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		machine:   machine,
		tracer:    semantics.New(machine),
		solver:    solver.New(solver.Config{Z3: solver.FindZ3()}),
		compass:   newCompass(machine, cfg.Guide, cfg.Targets),
		tracker:   cfg.Tracker,
		hashSeed:  maphash.MakeSeed(),
		counts:    newCounts(),
		bestMerit: map[int]int{},
	}
	for addr := range e.compass.finalEntries {
		e.tracer.SetBreakpoint(addr)
	}
	return e, nil
}

func probes(targets []target.Target) [][][]program.Location {
	all := make([][][]program.Location, len(targets))
	for i, t := range targets {
		for _, site := range t.Sites {
			all[i] = append(all[i], site.Entries)
		}
	}
	return all
}

// Close releases the machine and ends Z3.
func (e *Engine) Close() {
	e.solver.Close()
	e.machine.Close()
}

// SolverNotice says what is off because Z3 is missing, and how to install it. It is empty if Z3 is there.
func SolverNotice() string {
	if solver.FindZ3() != "" {
		return ""
	}
	return "z3 is not on PATH, so only the built-in solver runs and hard conditions may stay unsolved; " +
		"install it with `sudo apt install z3`"
}

// Work searches for about slice, and reports whether nothing is left to try. It finishes the
// task that it is on, so it can be late by that task's budget. It returns promptly when ctx ends.
func (e *Engine) Work(ctx context.Context, slice time.Duration, host Host) (idle bool) {
	e.host = host
	defer context.AfterFunc(ctx, e.machine.Interrupt)()
	for deadline := time.Now().Add(slice); ctx.Err() == nil; {
		e.compass.refresh(host)
		if !e.advance(ctx) {
			return true
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return false
}

// advance does one piece of work, if there is any.
func (e *Engine) advance(ctx context.Context) bool {
	if e.rankOffer() {
		return true
	}
	t := e.agenda.next(e.price)
	if t == nil {
		return false
	}
	start := time.Now()
	e.perform(ctx, t)
	took := time.Since(start)
	e.agenda.charge(t, took)
	e.offers.debt -= took
	e.counts.tasks[t.kind].Done++
	e.counts.tasks[t.kind].Time += took
	e.shed()
	return true
}

func (e *Engine) perform(ctx context.Context, t *task) {
	switch {
	case t.kind == seedTask:
		e.explore(t.seed.input, t.seed.trackFrom, nil)
	case t.edit != nil:
		if input := t.edit(); input != nil && len(input) <= maxInput {
			e.try(input)
			if !t.untraced {
				e.explore(input, t.trace.trackFrom, t.trace)
			}
		}
		if t.choice.spot != nil {
			e.note(t.choice)
		}
	default:
		e.pursue(ctx, t)
	}
}

// explore traces an input and plans from there, unless that has been done. A seed has no parent.
func (e *Engine) explore(input []byte, trackFrom int, parent *trace) {
	if !e.traced.has(e.inputKey(input, trackFrom)) {
		e.adopt(e.run(input, trackFrom, parent))
	}
}

// adopt puts a trace's tasks on the agenda. The host's opinion of the input does not matter:
// a step through a state machine often covers nothing new.
func (e *Engine) adopt(tr *trace) {
	for _, t := range e.plan(tr) {
		e.agenda.add(t)
	}
}

// try hands an input to the host.
func (e *Engine) try(input []byte) {
	e.counts.Inputs++
	if e.host.Try(input) {
		e.counts.Kept++
	}
}

func (e *Engine) inputKey(input []byte, trackFrom int) uint64 {
	return mix(maphash.Bytes(e.hashSeed, input), uint64(trackFrom))
}

// shed keeps the traces that tasks hold on to within the memory limit. An input
// whose trace is dropped becomes a seed again, so its tasks are only put off.
func (e *Engine) shed() {
	for tr, tasks := range e.agenda.evict() {
		cost := tasks[0].cost
		for _, t := range tasks {
			e.planned.remove(t.id)
			cost = min(cost, t.cost)
		}
		e.traced.remove(e.inputKey(tr.input, tr.trackFrom))
		e.agenda.add(&task{kind: seedTask, seed: seed{tr.input, tr.trackFrom}, line: mix(uint64(seedTask)), cost: cost + revisitCost})
	}
}
