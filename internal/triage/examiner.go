package triage

import (
	"math"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

const (
	// A run with an error takes about errorWork beyond its cost, mostly to unwind the stack. To explain the
	// error takes explainSlowdown times the run, and explainWork to read the debug information.
	errorWork, explainSlowdown, explainWork = 10 * time.Microsecond, 8, 100 * time.Microsecond
	// loopSlack is how many more turns than twice its original's a variant may loop for, so that a short run has room too.
	loopSlack = 1 << 10
)

// Examiner looks into inputs on a long-lived Exact machine, which is a thousand times cheaper
// than confirming them on a fresh one. It is for one goroutine.
type Examiner struct {
	Work time.Duration // so far

	targets []target.Target
	machine *vm.Machine
	told    int // indirect calls returned so far
}

// NewExaminer starts an Exact machine whose probes are the targets.
func NewExaminer(config vm.Config, targets []target.Target) (*Examiner, error) {
	machine, err := vm.New(config)
	return &Examiner{targets: targets, machine: machine}, err
}

// Close releases the machine.
func (x *Examiner) Close() { x.machine.Close() }

func (x *Examiner) run(input []byte, loopLimit uint32) *vm.Result {
	x.machine.SetLoopLimit(loopLimit)
	result := x.machine.Run(input)
	x.Work += time.Duration(result.Cost) + errorWork + time.Duration(len(input))
	return result
}

// Examine returns the finding that an input shows, or nil.
func (x *Examiner) Examine(input []byte) *finding.Finding {
	x.machine.SetLoopLimit(0)
	result := x.machine.Explain(input)
	x.Work += explainSlowdown*time.Duration(result.Cost) + explainWork
	f := finding.Describe(result)
	if f == nil {
		return nil
	}
	// The run stopped at its error, so its stages are those that came before it.
	f.Targets = slices.DeleteFunc(finding.TargetsAt(&result.Errors[0], x.targets), func(i int) bool { return result.Stages[i] < x.targets[i].Required() })
	f.Follows = slices.DeleteFunc(slices.Clone(f.Targets), func(i int) bool { return !x.targets[i].MerelyPrecedes(f.Site().Function) })
	if len(f.Targets) > 0 && f.Fragility < finding.UnsetMemory {
		if v := x.variantsOf(input, math.MaxInt64); v != nil && !v.holdsWithJunk(input) {
			f.Fragility, f.NeedsZeroHeap = finding.UnsetMemory, true
		}
	}
	return f
}

// IndirectCalls runs an input, and returns the (site, callee) pairs that it has not returned before.
func (x *Examiner) IndirectCalls(input []byte) [][2]program.Location {
	x.run(input, 0)
	calls := x.machine.IndirectCalls()[x.told:]
	x.told += len(calls)
	return calls
}

// variants asks whether changed inputs show an input's error, until a budget of work is spent.
type variants struct {
	*Examiner
	start, budget time.Duration
	loopLimit     uint32
	stack         uint64
	signature     uint64
	fragility     uint64
	stages        map[int]int // of the targets that the error lies at; the others that it passes on its way do not matter
}

// variantsOf returns nil if the input has no error.
func (x *Examiner) variantsOf(input []byte, budget time.Duration) *variants {
	result := x.run(input, 0)
	if len(result.Errors) == 0 {
		return nil
	}
	e := &result.Errors[0]
	v := &variants{
		Examiner: x, start: x.Work, budget: budget, loopLimit: uint32(min(2*uint64(result.Peak)+loopSlack, math.MaxUint32)),
		stack: finding.HashStack(e.Stack), signature: finding.Signature(e), fragility: finding.Fragility(e), stages: map[int]int{},
	}
	for _, target := range finding.TargetsAt(e, x.targets) {
		v.stages[target] = result.Stages[target]
	}
	return v
}

func (v *variants) spent() bool { return v.Work-v.start >= v.budget }

// try returns a variant's first error if that has the same stack and follows the same sites, or else nil. It is valid until the next run.
func (v *variants) try(variant []byte) *vm.Error {
	if v.spent() {
		return nil
	}
	result := v.run(variant, v.loopLimit)
	for target, stage := range v.stages {
		if result.Stages[target] < stage {
			return nil
		}
	}
	if len(result.Errors) == 0 || result.End == vm.OutOfMemory || finding.HashStack(result.Errors[0].Stack) != v.stack {
		return nil
	}
	return &result.Errors[0]
}

func (v *variants) isSame(e *vm.Error) bool { return e != nil && finding.Signature(e) == v.signature }

// holds reports whether a variant has the same error, and is no more fragile.
func (v *variants) holds(variant []byte) bool {
	e := v.try(variant)
	return v.isSame(e) && finding.Fragility(e) <= v.fragility
}

// holdsWithJunk reports whether a variant has the same error when new objects hold junk.
func (v *variants) holdsWithJunk(variant []byte) bool {
	v.machine.SetDirtyHeap(true)
	defer v.machine.SetDirtyHeap(false)
	return v.isSame(v.try(variant))
}
