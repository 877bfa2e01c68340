package triage

import (
	"context"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/suppress"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

const (
	// A run with an error takes about errorWork beyond its cost, mostly to unwind the stack. To explain the
	// error takes explainSlowdown times the run, and explainWork to read the debug information.
	errorWork, explainSlowdown, explainWork = 10 * time.Microsecond, 8, 100 * time.Microsecond
	// deepExplainSlowdown is less, since tracing adds little to a Deep run.
	deepExplainSlowdown = 2
	// screenSlowdown makes a screening run's cost comparable to a Fast run's. The cost leaves out most of what these machines do in Go.
	screenSlowdown = 3
)

// Examiner looks into inputs on a long-lived Exact machine, which is a thousand times cheaper than confirming them
// on a fresh one, and on a Deep machine, which it starts when it is first needed. It is for one goroutine.
type Examiner struct {
	Work time.Duration // so far

	targets     []target.Target
	config      vm.Config
	exact, deep *vm.Machine
	deepFailed  bool // to start
	told        int  // indirect calls returned so far
}

// NewExaminer starts an Exact machine whose probes are the targets. Only the first run prints anything.
func NewExaminer(config vm.Config, targets []target.Target) (*Examiner, error) {
	notice, noticed := config.Notice, map[string]bool{}
	if notice != nil {
		config.Notice = func(text string) { // both machines say the same things
			if !noticed[text] {
				noticed[text] = true
				notice(text)
			}
		}
	}
	machine, err := vm.New(config)
	return &Examiner{targets: targets, config: config, exact: machine}, err
}

// Close releases the machines.
func (x *Examiner) Close() {
	if x.exact.Close(); x.deep != nil {
		x.deep.Close()
	}
}

// ReadsInput reports whether the program looks at its input.
func (x *Examiner) ReadsInput() bool { return x.exact.ReadsInput() }

func (x *Examiner) notice(text string) {
	if x.config.Notice != nil {
		x.config.Notice(text)
	}
}

// machine returns the Deep machine if that is asked for, can see more and can be started, and otherwise the Exact one.
func (x *Examiner) machine(deep bool) *vm.Machine {
	if deep && x.deep == nil && !x.deepFailed && x.exact.DeepSeesMore() {
		config := x.config
		config.Deep, config.Stdout, config.Stderr, config.Dialogue = true, nil, nil, nil
		config.Checks &^= vm.CheckHangs // its slowness is not the program's
		if machine, err := vm.New(config); err != nil {
			x.deepFailed = true
			x.notice("the deep checks are off: " + err.Error())
		} else {
			x.deep = machine
		}
	}
	if deep && x.deep != nil {
		return x.deep
	}
	return x.exact
}

func (x *Examiner) run(m *vm.Machine, input []byte, loopLimit uint32) *vm.Result {
	m.SetLoopLimit(loopLimit)
	result := m.Run(input)
	x.Work += time.Duration(result.Cost) + errorWork + time.Duration(len(input))
	return result
}

// screen runs an input once, and only until ctx ends. The result is valid until the next run.
func (x *Examiner) screen(ctx context.Context, input []byte, deep bool) *vm.Result {
	m := x.machine(deep)
	defer context.AfterFunc(ctx, m.Interrupt)()
	translated := m.TranslationCost()
	result := x.run(m, input, 0)
	x.Work += time.Duration((screenSlowdown-1)*result.Cost + m.TranslationCost() - translated)
	x.noticeUnfinished(m, result)
	return result
}

// noticeUnfinished speaks up if the Deep machine has not got to the end of a run that another has.
func (x *Examiner) noticeUnfinished(m *vm.Machine, result *vm.Result) {
	switch {
	case m != x.deep:
	case result.End == vm.Failed:
		x.notice("the deep checks stopped before the end of a run: " + result.Failure.Error())
	case result.End == vm.Hung:
		x.notice("the deep checks stopped before the end of a run, at the time limit; -t raises it")
	}
}

// Ending is how the program itself fared in a run.
type Ending struct {
	End        vm.End
	Status     int
	Failure    error
	Refusal    string
	Idle       bool
	Suppressed []*suppress.Rule
}

// Examine returns all the findings that an input shows, in order. Only those that are Preceded come after one that does damage.
func (x *Examiner) Examine(input []byte) ([]*finding.Finding, Ending) { return x.examine(input, true) }

// examine leaves out the Deep run unless it is to be thorough, or that may show the cause of an error or of a hang.
func (x *Examiner) examine(input []byte, thorough bool) ([]*finding.Finding, Ending) {
	findings, ending := x.explain(x.exact, input, 0)
	hung, loopLimit := ending.End == vm.Hung, uint32(0)
	if hung {
		loopLimit = finding.DeepLoopLimit
	}
	wantsDepth := thorough || hung || slices.ContainsFunc(findings, (*finding.Finding).MayBeSymptom)
	if wantsDepth && ending.End != vm.Interrupted && x.machine(true) != x.exact {
		deeper, deepEnding := x.explain(x.deep, input, loopLimit)
		findings = finding.Merge(findings, deeper)
		for _, rule := range deepEnding.Suppressed {
			if !slices.Contains(ending.Suppressed, rule) {
				ending.Suppressed = append(ending.Suppressed, rule)
			}
		}
	}
	for _, f := range findings {
		f.PastTimeLimit = hung
	}
	return findings, ending
}

// examineHang is examine for an input that may never end, under another time limit than the machine's.
// Unless the hang itself is an error, it waits for that limit only if the run's first part has one.
func (x *Examiner) examineHang(input []byte, limit time.Duration) []*finding.Finding {
	if x.config.Checks&vm.CheckHangs == 0 && len(x.run(x.machine(true), input, finding.DeepLoopLimit).Errors) == 0 {
		return nil
	}
	x.exact.SetTimeout(limit)
	defer x.exact.SetTimeout(x.config.Timeout)
	findings, _ := x.examine(input, true)
	return findings
}

// explain returns what one machine shows.
func (x *Examiner) explain(m *vm.Machine, input []byte, loopLimit uint32) ([]*finding.Finding, Ending) {
	m.SetLoopLimit(loopLimit)
	result := m.Explain(input)
	if m.Silence(); loopLimit == 0 {
		x.noticeUnfinished(m, result)
	}
	slowdown := time.Duration(explainSlowdown)
	if m == x.deep {
		slowdown = deepExplainSlowdown
	} else if result.End == vm.Hung {
		slowdown = 1 // it is not run again
	}
	x.Work += slowdown*time.Duration(result.Cost) + explainWork
	findings, ending := finding.Describe(result), Ending{result.End, result.Status, result.Failure, result.Refusal, result.Idle, slices.Clone(result.Suppressed)}
	for i, f := range findings {
		// A run stops at an error that does damage, so its stages are those that came before that.
		f.Targets = slices.DeleteFunc(finding.TargetsAt(&result.Errors[i], x.targets), func(i int) bool { return result.Stages[i] < x.targets[i].Required() })
		f.Follows = slices.DeleteFunc(slices.Clone(f.Targets), func(i int) bool { return !x.targets[i].MerelyPrecedes(f.Site().At) })
		f.Deep = m == x.deep
	}
	if ending.End != vm.Hung {
		x.markUnsetMemory(m, input, findings)
	}
	return findings, ending
}

// markUnsetMemory finds the errors that go away when new objects and the unused stack hold junk.
func (x *Examiner) markUnsetMemory(m *vm.Machine, input []byte, findings []*finding.Finding) {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f *finding.Finding) bool {
		return f.Fragility >= finding.UnsetMemory || f.Kind == vm.UninitializedValue
	})
	if len(findings) == 0 {
		return
	}
	result, signatures := x.run(m, input, 0), map[*finding.Finding]uint64{}
	for _, f := range findings {
		if e := f.ErrorIn(result); e != nil {
			signatures[f] = finding.Signature(e)
		}
	}
	defer withJunk(m)()
	result = x.run(m, input, loopLimitAfter(result))
	for f, signature := range signatures {
		if withSignature(result, signature) == nil {
			f.BlameUnsetMemory()
		}
	}
}

// withJunk fills the memory that the program has not set, in a machine's runs until undo is called.
func withJunk(m *vm.Machine) (undo func()) {
	set := func(on bool) {
		m.SetDirtyHeap(on)
		m.SetDirtyStack(on)
	}
	set(true)
	return func() { set(false) }
}

// IndirectCalls runs an input, and returns the (site, callee) pairs that it has not returned before.
func (x *Examiner) IndirectCalls(input []byte) [][2]program.Location {
	x.run(x.exact, input, 0)
	calls := x.exact.IndirectCalls()[x.told:]
	x.told += len(calls)
	return calls
}
