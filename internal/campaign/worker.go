package campaign

import (
	"context"
	"fmt"
	"slices"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/errkind"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
	"symfuzz/internal/supervisor"
	"symfuzz/internal/technique"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// maxSolvers keeps the address space that all machines reserve within what a process has.
const maxSolvers = 64

// worker is one goroutine's part of the search. It receives its executor's events.
type worker struct {
	*campaign
	number   int
	machine  *vm.Machine
	recorder *supervisor.Recorder // nil without a supervisor
	executor *fuzz.Executor
	triage   *triage.Worker
	deep     *stage.DeepWorker
	concolic stage.Concolic
	logger   stage.Logger
	budget   budget.Budget
	whenIdle budget.Budget // for a campaign that only solves, before it gives up
	resumed  *store.Item   // the saved input now being run again, if any
}

// join gives the worker its stages.
func (w *worker) join(ctx context.Context) {
	x := fuzz.NewExecutor(w.state, w.machine, w, &technique.Counters{Disabled: w.Disabled}, new(mutate.NewRand(w.Seed, w.number)))
	w.executor, w.triage = x, w.campaign.triage.NewWorker(x, w.provenance)
	w.deep = w.campaign.deep.NewWorker(x, w.triage.Screen)
	dictionary, via := w.Dictionary, w.Command.Via()
	if via == linux.ViaSocket {
		dictionary = append(slices.Clip(dictionary), []byte(linux.MessageSeparator))
	}
	mutator := stage.NewMutator(x, w.scheduler, dictionary, &w.constants)
	mutator.NearMatches = w.campaign.triage.NearMatches
	mutator.Dialogue = via == linux.ViaSocket || via == linux.ViaStdin && w.Command.Program.Harness == 0
	stages := append(w.triage.Stages(),
		w.scheduler.Stage(x),
		w.importStage(),
		w.deep.Stage(),
		stage.Trim(x, w.scheduler),
		stage.LongRuns(x),
		mutator.Havoc(),
	)
	if w.machine.HasMutator() {
		stages = append(stages, mutator.Custom(w.machine, w.Note))
	}
	stages = append(stages, stage.Hangs(x, w.hangShare(), w.owesHang))
	last := stage.Hangs(x, budget.Always, func() bool { return w.checksLimits() || !w.hasHang() })
	w.whenIdle.Add(last.Share, x.Turn(ctx, last))
	if w.Schedule == schedule.Auto {
		stages = append(stages, w.headroom.Stage(x))
	}
	if w.number < maxSolvers {
		stages = append(stages, w.loggingStages(ctx, mutator)...)
	}
	if w.solver != nil && w.number < maxSolvers {
		w.concolic = stage.Concolic{Executor: x, Alone: !w.Fuzzes(), Engine: w.solver, Config: w.steppingConfig(ctx), Wants: func() []int { return *w.wanted.Load() }, Fail: w.Fail}
		if w.recorder != nil {
			w.concolic.Config.Recorder = w.recorder
		}
		stages = append(stages, w.jobStage(), w.concolic.Stage())
	}
	for _, s := range stages {
		w.budget.Add(s.Share, x.Turn(ctx, s))
	}
}

// loggingStages returns those that need the machine which logs comparisons.
func (w *worker) loggingStages(ctx context.Context, mutator *stage.Mutator) []fuzz.Stage {
	w.logger = stage.Logger{Executor: w.executor, Config: w.fastConfig(ctx), Fail: w.Fail}
	l := &w.logger
	if l.Config.LogComparisons, l.Config.Watched = true, stage.Accesses(w.Targets); w.recorder != nil {
		l.Config.Recorder = w.recorder
	}
	checksums := stage.NewChecksums(l)
	return []fuzz.Stage{
		stage.InputToState(l, w.scheduler, &w.constants, checksums),
		checksums.Stage(mutator),
		stage.SiteBytes(l, w.scheduler),
		stage.ComparisonDistance(l, mutator),
		stage.Recursion(l, w.scheduler),
	}
}

// checksLimits reports whether the user has asked for errors that may only show in a long run.
func (c *campaign) checksLimits() bool { return c.Command.Checks&(vm.CheckHangs|vm.CheckMemory) != 0 }

// hangShare is larger if a target is such an error, since each try at it may take the whole time limit.
func (c *campaign) hangShare() budget.Share {
	const aimedShare = 0.25
	if stage.AimsAt(c.Targets, errkind.Timeout, errkind.OutOfMemory) {
		return aimedShare
	}
	return fuzz.CutOffShare
}

// owesHang reports whether long runs are asked for, or the campaign has no hang to show and can afford
// to wait for the time limit: it has stalled for that long, or is so old that the wait hardly shows.
func (c *campaign) owesHang() bool {
	const old = 32 // times the time limit
	work, limit := c.state.TotalWork(), c.Command.Timeout
	return c.checksLimits() || (c.state.Fruitless() >= limit || work >= old*limit) && !c.hasHang()
}

func (w *worker) run(ctx context.Context) {
	work := func() {
		for ctx.Err() == nil {
			if !w.budget.Next() && !w.whenIdle.Next() {
				w.stop(Exhausted)
			} else if w.Duration > 0 && w.campaign.triage.Backlog() > time.Duration(w.Workers)*time.Until(w.Start.Add(w.Duration)) {
				// The rest of the time goes to the findings that wait. The search must not go on after that, or it would depend on the clock.
				w.triage.Drain()
				<-ctx.Done()
			}
		}
		w.triage.DoUrgent()
	}
	if w.recorder == nil {
		work()
	} else {
		w.recorder.Guard(work) // so that a panic is laid to this worker's input
	}
}

func (w *worker) provenance(run *fuzz.Run) store.Provenance {
	if w.resumed != nil {
		return w.resumed.Provenance
	}
	from := w.executor.Source
	if from.Time, from.Execs = w.elapsed(), w.execs(); run.Parent != nil {
		from.Parent = run.Parent.ID
	}
	return from
}

// save puts a run's input on a shelf, unless it comes from there.
func (w *worker) save(shelf store.Shelf, run *fuzz.Run) store.Item {
	if w.resumed != nil {
		return *w.resumed
	}
	item, err := w.Store.Add(shelf, w.provenance(run), run.Input)
	if err != nil {
		w.Fail(err)
	}
	return item
}

// Kept saves a new entry, and passes on what it teaches.
func (w *worker) Kept(run *fuzz.Run, e *corpus.Entry) {
	item := w.save(store.Queue, run)
	e.ID = item.ID
	w.kept(item)
	w.survey.Kept(item, run, e)
	w.share(item)
	advanced := w.advance(run, item)
	for _, edge := range e.NewEdges {
		w.constants.Scan(edge.To)
	}
	isIndirect := func(edge vm.Edge) bool { return edge.From.Module == nil }
	if len(w.Targets) > 0 && w.executor.Counters.Enabled(distance.IndirectCalls) && slices.ContainsFunc(e.NewEdges, isIndirect) {
		w.triage.With(func(x *triage.Examiner) {
			for _, call := range x.IndirectCalls(run.Input) {
				w.focus.Learn(call[0], call[1])
			}
			w.executor.Counters.Used(distance.IndirectCalls, e.Cost)
		})
	}
	if w.solver != nil {
		w.offerToSolver(e, advanced)
	}
}

// advance reports whether a run got further with a target than any before.
func (w *worker) advance(run *fuzz.Run, item store.Item) (advanced bool) {
	for _, p := range run.Progress {
		advanced = w.progress.advance(p.Target, p.Stage, item) || advanced
	}
	if advanced && w.Until == UntilReached {
		w.checkGoal()
	}
	return advanced
}

// Ended offers a run to the deep stage.
func (w *worker) Ended(run *fuzz.Run, kept *corpus.Entry) { w.deep.Observe(run, kept) }

// Erred passes a run on to triage.
func (w *worker) Erred(run *fuzz.Run) { w.triage.Observe(run) }

// Hung saves a hang.
func (w *worker) Hung(run *fuzz.Run) {
	if w.resumed != nil {
		return
	}
	if source := w.executor.Source; source.Origin == store.Seed {
		w.Note(fmt.Sprintf("the seed %s runs past the time limit, and is left out; -t raises the limit", source.SeedName))
		if w.Store.Holds(store.Hangs, run.Input) { // from an earlier campaign
			return
		}
	}
	item := w.save(store.Hangs, run)
	w.hung(item)
	w.advance(run, item)
	w.triage.SubmitHang(run.Input, item.Provenance, run.By)
}

// OutOfMemory saves an input that asks for more than the limit.
func (w *worker) OutOfMemory(run *fuzz.Run) {
	if w.resumed == nil {
		w.save(store.OutOfMemory, run)
		w.ranOutOfMemory()
	}
}

// Failed tells the user why some runs cannot be finished.
func (w *worker) Failed(run *fuzz.Run) {
	w.Note("inputs are skipped where the run cannot go on: " + run.Result.Failure.Error())
}
