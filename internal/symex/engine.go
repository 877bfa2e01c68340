// Package symex searches for inputs that reach and expose targets, by concolic execution.
//
// A run of one input leaves a trace. Planning turns a trace into tasks: flip this branch, push this
// address out of its object, make the input longer. The searcher hands out the most promising task,
// whose answer is run in turn and leaves the next trace. docs/solving.md has the reasons.
package symex

import (
	"context"
	"sync"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/mutate"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/search"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// taskWork is about what taking a task and stating its goals take.
const taskWork = 20 * time.Microsecond

// Engine is the part of the search that all workers share. It is safe for concurrent use.
type Engine struct {
	*search.Searcher
	tally *solver.Tally

	mu          sync.Mutex
	stats       Stats
	concretized map[Concretization]int // with no count in the key
	state       state
}

// Host is the fuzzer that a worker works for.
type Host interface {
	// Try runs an input, and keeps it if it shows something new.
	Try(input []byte, by technique.Set) (run *corpus.Entry, kept bool)
	// Wanted lists the targets that are still worth effort, in ascending order.
	Wanted() []int
}

// Worker does the engine's tasks on a machine and a solver of its own. It is for one goroutine.
type Worker struct {
	*Engine
	host     Host
	counters *technique.Counters
	tracer   *trace.Tracer
	solver   *solver.Chain
	planner  *search.Planner
	work     time.Duration // of the present task, without the host's runs
	hasTask  bool          // it has had one
}

// SolverNotice says what is off because Z3 is missing, and how to install it. It is empty if Z3 is there.
func SolverNotice() string {
	if solver.FindZ3() != "" {
		return ""
	}
	return "z3 is not on PATH, so only the built-in solver runs and hard conditions may stay unsolved; " +
		"install it with `sudo apt install z3`"
}

// NewWorker starts the program on an Exact machine whose probes are the targets.
func (e *Engine) NewWorker(config vm.Config, host Host, counters *technique.Counters) (*Worker, error) {
	tracer, err := trace.New(config, e.Targets)
	if err != nil {
		return nil, err
	}
	return &Worker{
		Engine: e, host: host, counters: counters, tracer: tracer,
		solver: solver.New(solver.FindZ3(), e.tally, counters), planner: e.NewPlanner(tracer, counters),
	}, nil
}

// Close releases the machine and ends Z3.
func (w *Worker) Close() {
	w.solver.Close()
	w.tracer.Machine.Close()
}

// Step does one task, and returns its work, or none if no task is free. It returns promptly when ctx ends.
func (w *Worker) Step(ctx context.Context) time.Duration {
	w.tracer.Wanted = w.host.Wanted()
	t, seeds := w.planner.Next()
	if count(w.Engine, &w.stats.Seeds, seeds); t == nil {
		return 0
	}
	start, met, again := time.Now(), false, false
	switch w.work = taskWork; {
	case t.Seed != nil:
		w.explore(t.Seed, t.TrackFrom, nil)
	case t.Edit != nil:
		if input := t.Edit(); input != nil && len(input) <= mutate.MaxInputSize {
			if e := w.try(input, t.By); !t.Untraced {
				w.explore(e, t.From.TrackFrom, t.From.Trace)
			}
		}
		w.planner.Explore(t)
	case w.recall(t):
		a := &attempt{Worker: w, Task: t, ctx: ctx}
		if met = a.meet(); !met && ctx.Err() == nil {
			again = w.remember(a)
		}
	}
	w.counters.Used(t.Kind, w.work)
	w.countTask(t.Kind, met, time.Since(start))
	w.Finish(t, w.work, again)
	return w.work
}

// explore traces an input and plans from there, unless that has been done. A seed has no parent.
func (w *Worker) explore(e *corpus.Entry, trackFrom int, parent *trace.Trace) {
	if !w.Traced(e.Input(), trackFrom) {
		w.planner.Plan(w.trace(e, trackFrom, parent))
	}
}

func (w *Worker) trace(e *corpus.Entry, trackFrom int, parent *trace.Trace) *search.Run {
	start := time.Now()
	tr := w.tracer.Run(e.Input(), trackFrom, parent)
	w.work += tr.Work
	w.countRun(tr, time.Since(start))
	if w.counters.Enabled(mutate.SiteBytes[mutate.Traced]) && len(tr.Input) == len(e.Input()) { // it may have been trimmed meanwhile
		var spans []mutate.Span
		for _, at := range tr.SiteBytes(w.Targets) {
			spans = append(spans, mutate.Span{Start: at, End: at + 1})
		}
		if spans != nil {
			w.Corpus.SetSiteBytes(e, mutate.Traced, e.Subject().Merged(spans))
		}
	}
	return &search.Run{Trace: tr, Entry: e}
}

func (w *Worker) try(input []byte, by technique.Set) *corpus.Entry {
	e, kept := w.host.Try(input, by)
	if count(w.Engine, &w.stats.Inputs, 1); kept {
		count(w.Engine, &w.stats.Kept, 1)
	}
	return e
}
