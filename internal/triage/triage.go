// Package triage turns erring runs into findings. It filters them by signature, examines them on an Exact machine, groups
// them, makes them less fragile and shorter, confirms them on a fresh machine, and saves them with their evidence.
package triage

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/rootcause"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

var triaging = technique.Required("triage")

const (
	// Each finding needs a fresh machine, and real programs have shallow bugs by the dozen, each with many
	// callers. So those that expose no wanted target wait for these shares.
	newPlaceShare, knownPlaceShare = 0.04, 0.01
	// exposurePeriod thins out the runs that seem to expose a target. The Fast machine goes on after an
	// error, so its stages cannot tell whether the sites ran before it, and most such runs are in vain.
	exposurePeriod = 16
	// maxExaminers keeps the address space that all machines reserve within what a process has.
	maxExaminers = 32
	// lastChance is the work that an ended campaign spends on further stacks of known places: too short to notice.
	lastChance = 200 * time.Millisecond
)

// Found is a confirmed finding and its saved input.
type Found struct {
	*finding.Finding
	Item     store.Item
	Path     string
	Input    []byte // valid during Events.Found
	Evidence store.Evidence
	Baseline store.Novelty
}

// Events is told what triage does. Any worker may call it.
type Events interface {
	Note(text string)
	Fail(err error)
	// Found is called once a finding's input is safely on disk, and again when it gets a better one.
	Found(found Found)
	// GraceEnded is called when a target stops being wanted with no new finding.
	GraceEnded()
}

// Config describes a campaign's triage.
type Config struct {
	Command finding.Command
	// HangLimit is the user's own limit for one run. That of Command is longer, so that slow machines get to the errors that fast ones saw.
	HangLimit time.Duration
	Targets   []target.Target
	Store     *store.Store
	Sources   *finding.Sources
	Native    string              // a build of the program on which findings are run natively, or ""
	Causes    *rootcause.Analyzer // nil if findings need none
	Events    Events
	Machine   func() (vm.Config, error) // configures an Exact machine whose probes are the targets
	Work      func() time.Duration      // the campaign's so far
}

// Triage is what all workers share: the groups of findings, and the queue of candidates.
type Triage struct {
	Config
	lent chan struct{} // has an element for each examiner in use

	mu          sync.Mutex
	groups      map[string]*group
	places      map[string]bool   // of the saved findings
	explained   map[string]string // the input whose cause is given, by a finding's Place
	needed      map[string]bool   // the entries of the environment that a finding goes away without
	waiting     []candidate
	exposures   map[int]exposure // by target
	nearMatches map[int][][]byte // by target
	examiners   []*Examiner      // those not in use
	// The confirmations so far that exposed no target, and their time by the clock.
	asides    int
	asideTime time.Duration
}

// New returns a triage with no findings.
func New(config Config) *Triage {
	return &Triage{
		Config: config, lent: make(chan struct{}, maxExaminers), groups: map[string]*group{}, places: map[string]bool{}, exposures: map[int]exposure{},
		explained: map[string]string{}, needed: map[string]bool{}, nearMatches: map[int][][]byte{},
	}
}

// Close releases the machines.
func (t *Triage) Close() {
	if t.Causes != nil {
		t.Causes.Close()
	}
	for _, x := range t.examiners {
		x.Close()
	}
}

// Worker is one worker's part in triage. It borrows an examiner, and one is started if none is free, so it waits for no other worker.
type Worker struct {
	*Examiner   // during With
	shared      *Triage
	executor    *fuzz.Executor
	provenance  func(*fuzz.Run) store.Provenance
	signatures  map[uint64]*signature
	recoverable map[string]*signature // by group
	unexamined  []candidate
}

// signature is what a worker remembers of the runs with errors that look alike.
type signature struct {
	targets   []int // that the error lies at, until they are concluded
	runs      uint64
	chances   uint64 // the runs that seemed to expose one of those
	fragility uint64 // the least so far
}

// NewWorker returns a worker that adds its work to an executor's.
func (t *Triage) NewWorker(x *fuzz.Executor, provenance func(*fuzz.Run) store.Provenance) *Worker {
	return &Worker{shared: t, executor: x, provenance: provenance, signatures: map[uint64]*signature{}, recoverable: map[string]*signature{}}
}

// With calls use with an examiner, unless none can be started.
func (w *Worker) With(use func(*Examiner)) {
	t := w.shared
	t.lent <- struct{}{}
	defer func() { <-t.lent }()
	t.mu.Lock()
	if w.Examiner = nil; len(t.examiners) > 0 {
		w.Examiner, t.examiners = t.examiners[len(t.examiners)-1], t.examiners[:len(t.examiners)-1]
	}
	if t.mu.Unlock(); w.Examiner == nil {
		config, err := t.Machine()
		if err == nil {
			w.Examiner, err = NewExaminer(config, t.Targets)
		}
		if err != nil {
			t.Events.Fail(err)
			return
		}
	}
	before := w.Work
	use(w.Examiner)
	w.executor.Work += w.Work - before
	t.mu.Lock()
	defer t.mu.Unlock()
	t.examiners = append(t.examiners, w.Examiner)
}

// Observe has an erring run examined if one of its errors may be news. It asks for the run's provenance only then.
func (w *Worker) Observe(run *fuzz.Run) { w.observe(run, plainError) }

func (w *Worker) observe(run *fuzz.Run, s suspicion) {
	look, onlyLeaks, errors := false, true, run.Result.Independent()
	for i := range errors {
		if w.isNews(run, &errors[i]) {
			look, onlyLeaks = true, onlyLeaks && errors[i].Kind == vm.MemoryLeak
		}
	}
	if onlyLeaks {
		s = plainError
	}
	if look {
		w.enqueue(run.Input, w.provenance(run), run.By, s)
	}
}

// signatureOf gives recoverable errors one signature for each group, since a parser can leak from one line under hundreds of stacks.
func (w *Worker) signatureOf(e *vm.Error) *signature {
	key := finding.Signature(e)
	if s := w.signatures[key]; s != nil {
		return s
	}
	s := &signature{targets: finding.TargetsAt(e, w.shared.Targets), fragility: finding.Fragility(e)}
	if e.Kind.IsRecoverable() {
		f := finding.Describe(&vm.Result{Errors: []vm.Error{*e}})[0]
		f.Targets = s.targets
		s = cmp.Or(w.recoverable[groupKey(f)], s)
		w.recoverable[groupKey(f)] = s
	}
	w.signatures[key] = s
	return s
}

func (w *Worker) isNews(run *fuzz.Run, e *vm.Error) bool {
	s, fragility := w.signatureOf(e), finding.Fragility(e)
	// One signature can hide several findings, since blame is decided only on the Exact machine, and an
	// error that did not confirm once may do so with another input. So each is looked at again, ever more rarely.
	period := 3 // at the powers of 8
	if e.Kind.IsRecoverable() {
		period = 12 // it is blamed on nothing else, and may be in every run
	}
	s.runs++
	look := bits.OnesCount64(s.runs) == 1 && bits.TrailingZeros64(s.runs)%period == 0 || fragility < s.fragility && fragility <= s.fragility/2
	var chance, improvable, wanted bool
	s.targets = slices.DeleteFunc(s.targets, func(target int) bool {
		state, exposed := w.shared.exposureOf(target)
		if !state.concluded && run.Result.Stages[target] >= w.shared.Targets[target].Required() {
			chance, improvable = true, improvable || !exposed || state.restsOnUnset
			wanted = wanted || !exposed || state.restsOnUnset && state.until > 0
		}
		return state.concluded
	})
	if chance {
		s.chances++
		look = look || w.executor.Source.Origin != store.Fuzz || improvable && s.chances < exposurePeriod || wanted && s.chances%exposurePeriod == 0
	}
	if look {
		s.fragility = min(s.fragility, fragility)
	}
	return look
}

// Screen runs an input on an examiner's Deep or Exact machine, observes the result, and reports whether it has errors.
func (w *Worker) Screen(ctx context.Context, run *fuzz.Run, deep bool) (erred bool) {
	w.With(func(x *Examiner) {
		run.Result = x.screen(ctx, run.Input, deep)
		if erred = len(run.Result.Errors) > 0; deep {
			w.observe(run, anyError)
		} else {
			w.observe(run, plainError)
		}
	})
	return erred
}

// Submit has an input examined in full.
func (w *Worker) Submit(input []byte, from store.Provenance, by technique.Set) {
	w.enqueue(input, from, by, anyError)
}

// SubmitHang has an input examined that ran past the time limit.
func (w *Worker) SubmitHang(input []byte, from store.Provenance, by technique.Set) {
	w.enqueue(input, from, by, hang)
}

func (w *Worker) enqueue(input []byte, from store.Provenance, by technique.Set, s suspicion) {
	w.unexamined = append(w.unexamined, candidate{input: slices.Clone(input), from: from, by: by, suspicion: s})
}

// Stages returns triage's stages.
func (w *Worker) Stages() []fuzz.Stage {
	return []fuzz.Stage{
		{Technique: triaging, Share: budget.Always, Run: func(context.Context, time.Duration) { w.DoUrgent() }},
		{Technique: triaging, Share: newPlaceShare, Run: func(context.Context, time.Duration) { w.confirmNext(newPlace) }},
		{Technique: triaging, Share: knownPlaceShare, Run: func(context.Context, time.Duration) { w.confirmNext(knownPlace) }},
	}
}

// findingsOf returns what a campaign reports of an input. It is for use during With.
func (w *Worker) findingsOf(input []byte, s suspicion) []*finding.Finding {
	if s == hang {
		return finding.Reportable(w.examineHang(input, w.shared.HangLimit))
	}
	findings, _ := w.examine(input, s == anyError)
	return finding.Reportable(findings)
}

func (w *Worker) examineWaiting() {
	for _, c := range w.unexamined {
		var findings []*finding.Finding
		w.With(func(*Examiner) { findings = w.findingsOf(c.input, c.suspicion) })
		for _, c.finding = range findings {
			w.shared.submit(c)
			w.confirmNext(exposing)
		}
	}
	w.unexamined = nil
}

// DoUrgent examines the runs that wait for that, and confirms those that expose a target.
func (w *Worker) DoUrgent() {
	if w.examineWaiting(); !w.confirmNext(exposing) && w.shared.endGrace() {
		w.shared.Events.GraceEnded()
	}
}

// Drain confirms all candidates at new places, and a few of the others. It returns how many are left.
func (w *Worker) Drain() int {
	for w.DoUrgent(); w.confirmNext(newPlace); {
	}
	for end := w.executor.Work + lastChance; w.executor.Work < end && w.confirmNext(knownPlace); {
	}
	w.shared.mu.Lock()
	defer w.shared.mu.Unlock()
	return len(w.shared.waiting)
}
