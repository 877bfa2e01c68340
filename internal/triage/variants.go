package triage

import (
	"math"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/vm"
)

// loopSlack is how many more turns than twice its original's a variant may loop for, so that a short run has room too.
const loopSlack = 1 << 10

func loopLimitAfter(original *vm.Result) uint32 {
	return uint32(min(2*uint64(original.Peak)+loopSlack, math.MaxUint32))
}

// variants asks whether changed inputs show an input's errors, until a budget of work is spent.
type variants struct {
	*Examiner
	machine       *vm.Machine // the cheapest that shows them
	start, budget time.Duration
	loopLimit     uint32
	// These are of the last error, which may move.
	stack, signature, fragility uint64
	recoverable                 bool
	hasLeak                     bool
	earlier                     []uint64    // the signatures of the others
	stages                      map[int]int // of the targets that they lie at; the others that a run passes on its way do not matter
}

// variantsOf returns nil if the input shows none of the findings.
func (x *Examiner) variantsOf(input []byte, budget time.Duration, findings ...*finding.Finding) *variants {
	m := x.machine(slices.ContainsFunc(findings, func(f *finding.Finding) bool { return f.Deep }))
	result := x.run(m, input, 0)
	v := &variants{Examiner: x, machine: m, start: x.Work, budget: budget, loopLimit: loopLimitAfter(result), stages: map[int]int{}}
	for _, f := range findings {
		e := f.ErrorIn(result)
		if e == nil {
			continue
		}
		v.stack, v.signature, v.fragility, v.recoverable = finding.HashStack(e.Stack), finding.Signature(e), finding.Fragility(e), e.Kind.IsRecoverable()
		v.earlier, v.hasLeak = append(v.earlier, v.signature), v.hasLeak || e.Kind == vm.MemoryLeak
		for _, target := range finding.TargetsAt(e, x.targets) {
			v.stages[target] = result.Stages[target]
		}
	}
	if v.earlier == nil {
		return nil
	}
	v.earlier = v.earlier[:len(v.earlier)-1]
	return v
}

func (v *variants) spent() bool { return v.Work-v.start >= v.budget }

func withSignature(result *vm.Result, signature uint64) *vm.Error {
	errors := result.Independent()
	for i := range errors {
		if finding.Signature(&errors[i]) == signature {
			return &errors[i]
		}
	}
	return nil
}

// try returns a variant's error that has the last one's stack, if the run follows
// the same sites and has the earlier errors, or else nil. It is valid until the next run.
func (v *variants) try(variant []byte) *vm.Error {
	if v.spent() {
		return nil
	}
	v.machine.PauseLeakCheck(!v.hasLeak)
	defer v.machine.PauseLeakCheck(false)
	result := v.run(v.machine, variant, v.loopLimit)
	for target, stage := range v.stages {
		if result.Stages[target] < stage {
			return nil
		}
	}
	if result.End == vm.Hung || slices.ContainsFunc(v.earlier, func(signature uint64) bool { return withSignature(result, signature) == nil }) {
		return nil
	}
	if v.recoverable {
		return withSignature(result, v.signature)
	}
	if errors := result.Independent(); result.Damaged() && finding.HashStack(errors[len(errors)-1].Stack) == v.stack {
		return &errors[len(errors)-1]
	}
	return nil
}

func (v *variants) isSame(e *vm.Error) bool { return e != nil && finding.Signature(e) == v.signature }

// holds reports whether a variant has the same errors, and is no more fragile.
func (v *variants) holds(variant []byte) bool {
	e := v.try(variant)
	return v.isSame(e) && finding.Fragility(e) <= v.fragility
}

// holdsWithJunk reports whether a variant has the same errors when unset memory holds junk.
func (v *variants) holdsWithJunk(variant []byte) bool {
	defer withJunk(v.machine)()
	return v.isSame(v.try(variant))
}
