package campaign

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/cfg"
	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/feedback"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/program"
	"symfuzz/internal/rootcause"
	"symfuzz/internal/supervisor"
	"symfuzz/internal/target"
	"symfuzz/internal/triage"
	"symfuzz/internal/verdict"
	"symfuzz/internal/vm"
)

// exactPatience multiplies the time limit for the runs on Exact machines. They check more, and translate their code for the first time.
const exactPatience = 10

// setUp starts the machines and analyzes the program at the same time, and then joins the parts.
func (c *campaign) setUp(ctx context.Context) error {
	errs := make([]error, 1+c.Workers)
	var running sync.WaitGroup
	running.Go(func() { errs[0] = c.analyze() })
	for i := range c.Workers {
		w := &worker{campaign: c, number: i}
		c.workers = append(c.workers, w)
		running.Go(func() { errs[1+i] = w.start(ctx) })
	}
	if running.Wait(); cmp.Or(errs...) != nil {
		return cmp.Or(errs...)
	}

	c.state = &fuzz.State{Corpus: new(corpus.Corpus), Targets: c.Targets, Timeout: c.Command.Timeout, MaxLength: c.maxLength(), Feedbacks: []fuzz.Feedback{
		&feedback.Coverage{Focus: c.focus},
		make(feedback.Progress, len(c.Targets)),
	}}
	if c.Schedule == schedule.Auto && c.Disabled&feedback.ByStage == 0 {
		c.state.Feedbacks = append(c.state.Feedbacks, &feedback.StageCoverage{Targets: c.Targets})
	}
	c.scheduler = schedule.New(schedule.Config{Name: c.Schedule, State: c.state, Focus: c.focus, Budget: c.Duration * time.Duration(c.Workers)})
	c.headroom = &stage.Headroom{Config: c.steppingConfig(ctx), Focus: c.focus, Fail: c.Fail}
	c.deep = &stage.Deep{Eager: c.wantsDeepErrors(), Leaks: c.Command.Checks&vm.CheckLeaks != 0, Unbudgeted: !c.Fuzzes(), Focus: c.focus}
	c.triage = triage.New(triage.Config{
		Command: c.patientCommand(), HangLimit: c.Command.Timeout, Targets: c.Targets, Store: c.Store, Sources: &c.sources, Native: c.Confirm, Events: c,
		Work: c.state.TotalWork, Machine: c.examinerConfig, Causes: c.newAnalyzer(),
	})
	c.survey = verdict.NewSurvey(c.focus, c.Targets, &c.sources, c.workers[0].machine.Stack(make([]program.Location, 0, finding.MaxStoredFrames)), c.saveTraced)
	c.startSolver()
	c.checkGoal()
	for _, w := range c.workers {
		w.join(ctx)
	}
	return nil
}

func (c *campaign) newAnalyzer() *rootcause.Analyzer {
	if c.Terse {
		return nil
	}
	return rootcause.New(c.exactConfig(context.Background()), &c.sources)
}

// wantsDeepErrors reports whether the checks or the targets ask for errors that the Fast machine does not show.
func (c *campaign) wantsDeepErrors() bool {
	return c.Command.Checks&(vm.CheckLeaks|vm.CheckUninitialized) != 0 ||
		slices.ContainsFunc(c.Targets, func(t target.Target) bool { return t.Kind.ConcernsVariable() })
}

func (c *campaign) analyze() error {
	if len(c.Targets) == 0 {
		c.rankSites()
		return nil
	}
	graph, err := cfg.Build(c.Command.Program, target.Modules(c.Targets)...)
	if err == nil {
		c.focus = distance.NewFocus(distance.New(graph, c.Targets), slices.Repeat([]float64{1}, len(c.Targets)))
	}
	return err
}

// start makes the worker's Fast machine.
func (w *worker) start(ctx context.Context) (err error) {
	config := w.fastConfig(ctx)
	config.Watched, config.WantsStack = stage.Watched(w.Targets, w.Disabled), func(stack []program.Location) bool {
		return slices.ContainsFunc(w.Targets, func(t target.Target) bool { return t.ExposedBy(stack) })
	}
	if w.recorder, err = w.newRecorder(&config, (*supervisor.Engine).Recorder); err != nil {
		return err
	}
	if w.machine, err = vm.New(config); err != nil {
		return err
	} else if !w.machine.ReadsInput() {
		return w.inputIgnored(w.machine.Run(nil), w.machine.Interests())
	}
	w.noteSocket(w.machine.Interests())
	return nil
}

// newRecorder has a machine tell the supervisor, if there is one, which input it is on.
func (c *campaign) newRecorder(config *vm.Config, of func(*supervisor.Engine) (*supervisor.Recorder, error)) (*supervisor.Recorder, error) {
	if c.Engine == nil {
		return nil, nil
	}
	recorder, err := of(c.Engine)
	if err != nil {
		return nil, fmt.Errorf("cannot share memory with the supervisor: %w", err)
	}
	config.Recorder = recorder
	return recorder, nil
}

func (c *campaign) patientCommand() finding.Command {
	command := c.Command
	command.Timeout *= exactPatience
	return command
}

// exactConfig configures an Exact machine with a probe at each target's sites, whose runs end with ctx.
func (c *campaign) exactConfig(ctx context.Context) vm.Config {
	config := c.patientCommand().Machine(c.Store.CurrentInput())
	config.Notice, config.Cancel, config.Probes = c.Note, ctx.Done(), target.Probes(c.Targets)
	return config
}

// fastConfig configures a Fast machine whose edges have the campaign's ids.
func (c *campaign) fastConfig(ctx context.Context) vm.Config {
	config := c.exactConfig(ctx)
	config.Mode, config.Edges, config.Timeout = vm.Fast, &c.edges, c.Command.Timeout
	if c.Schedule == schedule.Auto && c.Disabled&feedback.Context == 0 {
		config.Contexts = target.Contexts(c.Targets)
	}
	config.DeferSnapshot = c.Disabled&fuzz.Deferral == 0
	return config
}

// steppingConfig is for a machine that only measures or traces runs. An error at a run's end or at a limit would tell it nothing.
func (c *campaign) steppingConfig(ctx context.Context) vm.Config {
	config := c.exactConfig(ctx)
	config.Checks &^= vm.CheckLeaks | vm.CheckHangs
	return config
}

// examinerConfig is for a machine that goes on after the campaign has been stopped.
func (c *campaign) examinerConfig() (vm.Config, error) {
	config := c.exactConfig(context.Background())
	_, err := c.newRecorder(&config, (*supervisor.Engine).SharedRecorder)
	return config, err
}

func (c *campaign) close() {
	for _, w := range c.workers {
		w.logger.Close()
		if w.concolic.Close(); w.machine != nil {
			w.machine.Close()
		}
	}
	if c.state != nil {
		c.headroom.Close()
		c.triage.Close()
	}
	c.progress.close()
}
