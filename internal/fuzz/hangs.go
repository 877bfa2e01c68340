package fuzz

import (
	"math"
	"slices"
	"time"

	"symfuzz/internal/vm"
)

const (
	noLoopLimit = math.MaxUint32
	// firstLoopLimit lets a loop run over a typical buffer, and minLoopLimit over a table of all bytes.
	firstLoopLimit = 1 << 10
	minLoopLimit   = 1<<8 + 1
	// maxLoopLimit is the highest limit worth counting to; beyond it only the time limit applies.
	maxLoopLimit = 1 << 26
	// loopHeadroom is how many times longer a mutant may loop than the entry it comes from.
	loopHeadroom = 4
	// recheckGrowth multiplies a suspect's limit at each recheck.
	recheckGrowth = 16
	// Runs that are cut off, and rechecks, may each take about one part in wasteShare of the work.
	wasteShare = 16
	// adaptPeriod is the work over which the share of cut-off runs is measured.
	adaptPeriod = 250 * time.Millisecond
	// maxSuspects bounds the inputs that wait for a recheck.
	maxSuspects = 256
)

// loopGuard keeps endless loops from eating the time, without losing inputs that only loop for long.
//
// A mutant is cut off once it takes one edge far more often than its entry did. That is cheap, but proves
// nothing. So one that took a new path becomes a suspect, and runs again with ever higher limits until it
// ends, or uses up the whole time limit and is a hang.
type loopGuard struct {
	limit    uint32
	suspects []suspect
	paths    lane // of the suspects so far

	periodStart time.Duration // the fuzzer's work when the limit last adapted
	wasted      time.Duration // since then, on runs that were cut off
	rechecking  time.Duration // all work on rechecks
}

type suspect struct {
	input  []byte
	parent *entry
	limit  uint32        // at which it was last cut off
	cost   time.Duration // of that run
}

func newLoopGuard() loopGuard { return loopGuard{limit: firstLoopLimit} }

func (g *loopGuard) limitFor(e *entry) uint32 { return max(g.limit, raise(e.peak, loopHeadroom)) }

// generous returns the limit for an input that was costly to make, and so deserves patience.
func (g *loopGuard) generous() uint32 { return max(g.limit, maxLoopLimit/recheckGrowth/recheckGrowth) }

func raise(limit uint32, factor uint64) uint32 {
	if raised := uint64(limit) * factor; raised <= maxLoopLimit {
		return uint32(raised)
	}
	return noLoopLimit
}

// timedOut tells a run that met the time limit from one that met the loop limit.
func timedOut(result *vm.Result, limit uint32) bool {
	return result.End == vm.Hung && result.Peak < limit
}

// adapt raises the limit while cut-off runs cost little, and lowers it when they cost too much.
func (g *loopGuard) adapt(work time.Duration) {
	period := work - g.periodStart
	if period < adaptPeriod {
		return
	}
	if g.wasted > period/wasteShare {
		g.limit = max(g.limit/2, minLoopLimit)
	} else if g.wasted > 0 && g.wasted < period/wasteShare/2 {
		g.limit = min(g.limit*2, maxLoopLimit)
	}
	g.periodStart, g.wasted = work, 0
}

// suspect notes a run that was cut off.
func (g *loopGuard) suspect(input []byte, parent *entry, result *vm.Result, limit uint32, cost time.Duration) {
	g.wasted += cost
	// Where a run is cut off decides its hit counts, so only its edges tell one path from another.
	if len(g.suspects) < maxSuspects && g.paths.hasNewEdge(result.Hits) {
		g.paths.record(result.Hits, anyRun)
		g.suspects = append(g.suspects, suspect{slices.Clone(input), parent, limit, cost})
	}
}

// recheck runs the cheapest suspect again, if rechecks can afford what that may cost.
func (f *Fuzzer) recheck() {
	g := &f.loops
	if len(g.suspects) == 0 {
		return
	}
	cheapest := 0
	for i, s := range g.suspects {
		if s.cost < g.suspects[cheapest].cost {
			cheapest = i
		}
	}
	s := &g.suspects[cheapest]
	if g.rechecking+min(s.cost*recheckGrowth, f.corpus.Timeout) > f.work/wasteShare {
		return
	}
	before := f.work
	s.limit = raise(s.limit, recheckGrowth)
	run := Run{Input: s.input, Result: f.run(s.input, s.limit), Parent: s.parent.id}
	s.cost = f.work - before
	g.rechecking += s.cost
	f.judge(run, s.parent, false)
	if timedOut(run.Result, s.limit) {
		f.observer.Hung(run)
	} else if run.Result.End == vm.Hung && s.limit != noLoopLimit {
		return
	}
	g.suspects = slices.Delete(g.suspects, cheapest, cheapest+1)
}
