package triage

import (
	"strconv"
	"testing"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// queue is a triage with no machine.
type queue struct {
	*Triage
	work   time.Duration
	module *program.Module
}

// at makes candidates that share a place for each kind, and a group for each caller.
func (q *queue) at(kind vm.Kind, caller int, fragility uint64, targets ...int) candidate {
	frame := func(line int) finding.Frame {
		return finding.Frame{Frame: program.Frame{Function: "f", File: "a.c", Line: line}, At: program.Location{Module: q.module, Addr: uint64(line)}}
	}
	return candidate{finding: &finding.Finding{Kind: kind, Fragility: fragility, Targets: targets, Stack: []finding.Frame{frame(1), frame(2 + caller)}}}
}

func newQueue(t *testing.T) *queue {
	command, _ := newCommand(t)
	q := &queue{module: command.Program.Main}
	q.Triage = New(Config{Work: func() time.Duration { return q.work }})
	return q
}

func TestCandidatesAreTakenByUrgency(t *testing.T) {
	q := newQueue(t)
	q.record(q.at(vm.SEGV, 0, 0).finding, &store.Item{}, true)
	for _, c := range []candidate{q.at(vm.SEGV, 1, 0), q.at(vm.FPE, 0, 0), q.at(vm.DoubleFree, 0, 0, 7)} {
		q.submit(c)
	}
	for least, want := range []vm.Kind{vm.DoubleFree, vm.FPE, vm.SEGV} {
		if c, ok := q.take(exposing - urgency(least)); !ok || c.finding.Kind != want {
			t.Fatalf("no %s came next", want)
		}
		if c, ok := q.take(exposing - urgency(least)); ok {
			t.Fatalf("a %s is as urgent as a %s", c.finding.Kind, want)
		}
	}
}

func TestAFullQueueTurnsAwayOnlyKnownPlaces(t *testing.T) {
	q := newQueue(t)
	for i := range 2 * maxWaiting {
		q.submit(q.at(vm.SEGV, i, 0))
		q.submit(q.at(vm.Kind(strconv.Itoa(i)), i, 0))
	}
	if want := 2*maxWaiting + maxWaiting/2; len(q.waiting) != want {
		t.Errorf("%d wait, want %d", len(q.waiting), want)
	}
	q.waiting = nil
	if q.submit(q.at(vm.SEGV, maxWaiting, 0)); len(q.waiting) != 1 {
		t.Error("a candidate that was turned away cannot come back")
	}
}

func TestAFailedConfirmationBlocksNoLaterInput(t *testing.T) {
	q := newQueue(t)
	q.record(q.at(vm.SEGV, 0, 1000).finding, &store.Item{}, true)
	for _, fragility := range []uint64{0, 0, 500} {
		q.submit(q.at(vm.SEGV, 0, fragility))
		c, ok := q.take(knownPlace)
		if !ok {
			t.Fatalf("an input with a fragility of %d is turned away", fragility)
		}
		q.release(c, 0) // with nothing saved
	}
	if q.submit(q.at(vm.SEGV, 0, 1000)); len(q.waiting) > 0 {
		t.Error("an input that is no better than the saved one waits")
	}
}

func TestAFragileExposureKeepsItsTargetWanted(t *testing.T) {
	q := newQueue(t)
	q.record(q.at(vm.HeapBufferOverflow, 0, 1000, 1).finding, &store.Item{}, true)
	q.work = wildGrace
	q.record(q.at(vm.HeapBufferOverflow, 0, 1000, 0).finding, &store.Item{}, true)
	if !q.endGrace() || !q.Wants(0) || q.Wants(1) {
		t.Error("only the target whose grace is over should be given up")
	}
	q.record(q.at(vm.HeapBufferOverflow, 0, 0, 0).finding, &store.Item{}, true)
	q.record(q.at(vm.HeapBufferOverflow, 1, 1000, 0).finding, &store.Item{}, true)
	if q.Wants(0) {
		t.Error("an exposure that is not fragile did not end the search")
	}
}

func TestTheBacklogGoesByOrdinaryConfirmations(t *testing.T) {
	q := newQueue(t)
	for took, c := range map[time.Duration]candidate{1: q.at(vm.SEGV, 0, 0), 3: q.at(vm.SEGV, 1, 0), 1000: q.at(vm.SEGV, 2, 0, 7)} {
		q.submit(c)
		c, _ = q.take(knownPlace)
		q.release(c, took)
	}
	for _, c := range []candidate{q.at(vm.FPE, 0, 0), q.at(vm.FPE, 1, 0), q.at(vm.DoubleFree, 0, 0)} {
		q.submit(c)
	}
	if got := q.Backlog(); got != 4 {
		t.Errorf("two places at a mean of 2 ns take %v", got)
	}
}

func TestRunsAreExaminedWhileAnExposureRestsOnUnsetMemory(t *testing.T) {
	q := newQueue(t)
	q.Targets = []target.Target{{}}
	e := &vm.Error{Kind: vm.DoubleFree}
	run := &fuzz.Run{Result: &vm.Result{Stages: []int{q.Targets[0].Required()}}}
	w := q.NewWorker(&fuzz.Executor{Source: store.Provenance{Origin: store.Fuzz}}, nil)
	w.signatures[finding.Signature(e)] = &signature{targets: []int{0}}
	examined := func(runs int) (count int) {
		for range runs {
			if w.isNews(run, e) {
				count++
			}
		}
		return count
	}
	f := q.at(vm.DoubleFree, 0, 0, 0).finding
	f.BlameUnsetMemory()
	q.record(f, &store.Item{}, true)
	if first, later := examined(exposurePeriod), examined(7*exposurePeriod); first != exposurePeriod || later != 7 {
		t.Errorf("%d of the first runs are examined and %d of the later ones, want %d and 7", first, later, exposurePeriod)
	}
	q.work = unsetGrace
	if q.endGrace(); examined(7*exposurePeriod) != 0 {
		t.Error("as many are examined after the time of grace")
	}
}
