package fuzz

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/vm"
)

// Run is one execution of the program. Its slices are valid only during the call that receives it.
type Run struct {
	Input  []byte
	Result *vm.Result
	Parent int // the id of the entry that the input is a mutant of, if it is one
}

// Observer is told of the runs that matter outside the fuzzer. It must not use the fuzzer's machine.
type Observer interface {
	// Kept is called for an input that joins the corpus, with the edges that it is the first to take.
	// It returns the input's id.
	Kept(run Run, fresh []vm.Edge) (id int)
	// Erred is called for every run with an error, so it must be quick about those it knows.
	Erred(run Run)
	// Hung is called for a run that took a new path and used up the whole time limit.
	Hung(run Run)
	// Failed is called for a run that the machine could not finish.
	Failed(run Run)
}

const (
	// firstLengthLimit leaves room for a few records even when the seeds are tiny.
	firstLengthLimit = 128
	// patiencePerByte, times the length limit, is the fruitless work after which that limit doubles.
	// Short inputs run faster and waste fewer mutations, so they are exhausted first.
	patiencePerByte = time.Millisecond
	// Trimming gets one part in trimShare of the work. It gains nothing on formats with length fields.
	trimShare = 20
)

// Fuzzer mutates a corpus's entries on one machine. Only Execs and CutOff may be called from another goroutine.
type Fuzzer struct {
	corpus   *Corpus
	machine  *vm.Machine
	observer Observer
	mutator  *mutator
	loops    loopGuard
	execs    atomic.Uint64
	cutOff   atomic.Uint64

	work        time.Duration
	trimming    time.Duration // the part of the work spent on that
	gauging     time.Duration // and on measuring margins
	lastFind    time.Duration // the work done when an input was last kept, or the length limit raised
	lengthLimit int

	stages   []int            // the latest run's progress
	furthest []int            // by target, the most progress of any kept run
	blame    map[uint64][]int // by an error's signature, the targets that it lies at
}

// New returns a fuzzer for a Fast machine that has the corpus's targets as its probes.
// Fuzzers of one corpus need different numbers, and machines that share their edge table.
func New(corpus *Corpus, machine *vm.Machine, observer Observer, number int) *Fuzzer {
	return &Fuzzer{
		corpus: corpus, machine: machine, observer: observer,
		mutator:     newMutator(newRNG(corpus.Seed, number), corpus.Dictionary),
		loops:       newLoopGuard(),
		lengthLimit: firstLengthLimit,
		stages:      make([]int, len(corpus.Targets)),
		furthest:    make([]int, len(corpus.Targets)),
		blame:       map[uint64][]int{},
	}
}

// Execs returns the number of runs so far.
func (f *Fuzzer) Execs() uint64 { return f.execs.Load() }

// CutOff returns how many of them a limit ended early.
func (f *Fuzzer) CutOff() uint64 { return f.cutOff.Load() }

// AddSeed runs an input with no limit but the machine's own, and keeps it if the run ends.
func (f *Fuzzer) AddSeed(input []byte) (kept bool) {
	run := Run{Input: input, Result: f.run(input, noLoopLimit)}
	if run.Result.End == vm.Hung {
		f.observer.Hung(run)
	}
	return f.judge(run, nil, true)
}

// Try runs an input from elsewhere, and keeps it if it shows something new.
func (f *Fuzzer) Try(input []byte) (kept bool) {
	return f.judge(Run{Input: input, Result: f.run(input, f.loops.generous())}, nil, false)
}

// Turn mutates one entry for about a millisecond. The corpus must not be empty.
func (f *Fuzzer) Turn(ctx context.Context) {
	start, m := f.work, f.mutator
	t := f.corpus.pick(&m.rng, f.trimming <= f.work/trimShare)
	if t.trim {
		t.data = f.trim(ctx, t.entry, t.data)
		f.trimming += f.work - start
	}
	m.focus, m.constants, m.limit = t.entry.focus, t.constants, f.maxLength(t.data)
	limit := f.loops.limitFor(t.entry)
	for i, end := 0, f.work+t.energy; f.work < end && ctx.Err() == nil; i++ {
		m.donor = t.donors[i%len(t.donors)]
		f.tryMutant(m.havoc(t.data), t.entry, limit)
	}
	f.corpus.charge(&t, f.work-start)
	f.loops.adapt(f.work)
	if ctx.Err() == nil {
		f.recheck()
		f.gauge()
	}
}

// maxLength returns how long the mutants of an input may be.
func (f *Fuzzer) maxLength(input []byte) int {
	if f.lengthLimit < MaxInputSize && f.work-f.lastFind > patiencePerByte*time.Duration(f.lengthLimit) {
		f.lengthLimit, f.lastFind = 2*f.lengthLimit, f.work
	}
	return min(max(f.lengthLimit, len(input)+len(input)/4), MaxInputSize)
}

func (f *Fuzzer) tryMutant(input []byte, parent *entry, limit uint32) *vm.Result {
	before := f.work
	result := f.run(input, limit)
	if result.End == vm.Hung {
		f.loops.suspect(input, parent, result, limit, f.work-before)
	}
	f.judge(Run{Input: input, Result: result, Parent: parent.id}, parent, false)
	return result
}

func (f *Fuzzer) run(input []byte, loopLimit uint32) *vm.Result {
	f.machine.SetLoopLimit(loopLimit)
	result := f.machine.Run(input)
	f.execs.Add(1)
	if result.End == vm.Hung || result.End == vm.OutOfMemory {
		f.cutOff.Add(1)
	}
	if timedOut(result, loopLimit) {
		f.work += f.corpus.Timeout
	} else {
		f.work += costOf(input, result)
	}
	return result
}

// costOf adds to a run's cost that of mutating and judging it.
func costOf(input []byte, result *vm.Result) time.Duration {
	const perRun, perHit, bytesPerNanosecond = 500, 2, 8
	return time.Duration(int(result.Cost) + perRun + perHit*len(result.Hits) + len(input)/bytesPerNanosecond)
}

// judge reports a run to the observer, and keeps its input if it is new or if forced to.
func (f *Fuzzer) judge(run Run, parent *entry, force bool) (kept bool) {
	result := run.Result
	switch result.End {
	case vm.Interrupted:
		return false
	case vm.Failed:
		f.observer.Failed(run)
	case vm.Hung:
	default:
		advanced := f.progress(result)
		in, faulty := f.corpus.laneFor(f.stages), len(result.Errors) > 0 || result.End == vm.OutOfMemory
		if force = force || advanced; force || in.isNew(result.Hits, kindOf(faulty)) {
			kept = f.keep(run, parent, in, faulty, force)
		}
	}
	if len(result.Errors) > 0 {
		f.observer.Erred(run)
	}
	return kept
}

// progress sets f.stages to how far a run got with each target, and reports whether that is a record.
// The stages are the target's sites, and then one more: an error at the target that an earlier
// error hides. Such a run exposes nothing, but a mutant without the earlier error would.
func (f *Fuzzer) progress(result *vm.Result) (advanced bool) {
	copy(f.stages, result.Stages)
	for i := 1; i < len(result.Errors); i++ {
		for _, target := range f.targetsAt(&result.Errors[i]) {
			if f.stages[target] == len(f.corpus.Targets[target].Sites) && !slices.Contains(f.targetsAt(&result.Errors[0]), target) {
				f.stages[target]++
			}
		}
	}
	for target, stage := range f.stages {
		if stage > f.furthest[target] {
			f.furthest[target], advanced = stage, true
		}
	}
	return advanced
}

func (f *Fuzzer) targetsAt(e *vm.Error) []int {
	signature := finding.Signature(e)
	targets, known := f.blame[signature]
	if !known {
		targets = finding.TargetsAt(e, f.corpus.Targets)
		f.blame[signature] = targets
	}
	return targets
}

func (f *Fuzzer) keep(run Run, parent *entry, in *lane, faulty, force bool) bool {
	result := run.Result
	e := &entry{
		depth: 1, data: slices.Clone(run.Input), stages: slices.Clone(f.stages), edges: make([]vm.EdgeID, len(result.Hits)),
		cost: costOf(run.Input, result), peak: result.Peak, faulty: faulty, fingerprint: fingerprint(result),
	}
	for i, hit := range result.Hits {
		e.edges[i] = hit.Edge
	}
	if parent != nil {
		e.depth, e.focus = e.depth+parent.depth, difference(f.corpus.inputOf(parent), run.Input)
	}
	fresh, ok := f.corpus.admit(e, result.Hits, in, f.machine, force)
	if !ok {
		return false
	}
	e.id = f.observer.Kept(run, fresh)
	f.corpus.enlist(e, in)
	f.lastFind = f.work
	return true
}

// trim removes the blocks of an entry's input that its run does not depend on, halving their size
// from pass to pass. The shorter an input is, the likelier a mutation is to hit a byte that matters.
func (f *Fuzzer) trim(ctx context.Context, e *entry, input []byte) []byte {
	const (
		firstBlocks, lastBlocks = 4, 64 // how many blocks the first and the last pass cut the input into
		smallestBlock           = 4
		budget                  = 50 * baseEnergy
	)
	m, limit, end := f.mutator, f.loops.limitFor(e), f.work+budget
	data := slices.Clone(input)
	for size := len(data) / firstBlocks; size >= max(smallestBlock, len(data)/lastBlocks); size /= 2 {
		for at := len(data) - size; at >= 0 && f.work < end && ctx.Err() == nil; at -= size {
			m.data = append(append(m.data[:0], data[:at]...), data[at+size:]...)
			if fingerprint(f.tryMutant(m.data, e, limit)) == e.fingerprint {
				data = slices.Delete(data, at, at+size)
			}
		}
	}
	f.corpus.shorten(e, data)
	return data
}
