package fuzz

import (
	"context"
	"math"
	"slices"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/expr"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

const (
	noLoopLimit = math.MaxUint32
	// firstLoopLimit lets a loop run over a typical buffer, and minLoopLimit over a table of all bytes.
	firstLoopLimit, minLoopLimit = 1 << 10, 1<<8 + 1
	// maxLoopLimit is the highest limit worth counting to; beyond it only the time limit applies.
	maxLoopLimit = 1 << 26
	// A mutant may loop mutantGrowth times as long as its parent, which takes it two of AFL's buckets further.
	mutantGrowth = 4
	// RetryGrowth multiplies the limit of an unfinished run at each try, so that four reach the highest.
	RetryGrowth = 16
	// CutOffShare is the part of the work that runs which are cut off may take: a loss that hardly shows.
	CutOffShare = 1.0 / 16
	// adaptPeriod is the work over which that part is measured: a few hundred turns.
	adaptPeriod = 250 * time.Millisecond
	// maxUnfinished bounds the memory of the inputs that wait for a higher limit.
	maxUnfinished = 256
)

// loopLimit keeps endless loops from eating the time. A mutant is cut off once it takes one edge far more often than its parent did.
type loopLimit struct {
	limit       uint32
	periodStart time.Duration  // the executor's work when the limit last adapted
	wasted      time.Duration  // since then, on runs that were cut off
	edges       corpus.EdgeSet // of those runs
	sample      Unfinished     // the most promising of the latest few
	sampled     int
}

// Unfinished is an input that was cut off, which is cheap and proves nothing.
type Unfinished struct {
	Work   time.Duration // of its last run
	Recurs bool          // its stack grew with its rounds
	Stages int           // of all targets together, that it got through
	input  []byte
	parent *corpus.Entry
	source store.Provenance
	limit  uint32
}

func (l *loopLimit) limitFor(e *corpus.Entry) uint32 {
	return max(l.limit, raise(e.Peak, mutantGrowth))
}

func (l *loopLimit) generous() uint32 { return max(l.limit, maxLoopLimit/RetryGrowth/RetryGrowth) }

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

// Limit is something that ends a run early.
type Limit int

// The limits.
const (
	LoopLimit Limit = iota
	TimeLimit
	MemoryLimit
	OwnLimit // one that no flag sets, such as that on the size of files
	Limits
)

func limitMet(result *vm.Result, loopLimit uint32) (limit Limit, met bool) {
	switch {
	case timedOut(result, loopLimit):
		return TimeLimit, true
	case result.End == vm.Hung:
		return LoopLimit, true
	case result.Refusal == "":
		return MemoryLimit, result.End == vm.OutOfMemory
	}
	return OwnLimit, result.End == vm.OutOfMemory || result.End == vm.Failed
}

// noteCutOff raises the limit while cut-off runs cost little, and lowers it when they cost too much.
func (x *Executor) noteCutOff(run *Run, limit uint32, work time.Duration) {
	l := &x.loops
	if l.wasted += work; x.Work-l.periodStart >= adaptPeriod {
		if share := float64(l.wasted) / float64(x.Work-l.periodStart); share > CutOffShare {
			l.limit = max(l.limit/2, minLoopLimit)
		} else if share < CutOffShare/2 {
			l.limit = min(l.limit*2, maxLoopLimit)
		}
		l.periodStart, l.wasted = x.Work, 0
	}
	if x.noteUnfinished(run, limit, work) {
		return
	}
	// Reservoir sampling, among those that recur or have a parent that gets furthest.
	rank := func(recurs bool, parent *corpus.Entry) int {
		if recurs {
			return math.MaxInt
		}
		return stagesOf(parent.Progress)
	}
	if l.sampled > 0 {
		if now, before := rank(recurs(run, limit), run.Parent), rank(l.sample.Recurs, l.sample.parent); now < before {
			return
		} else if now > before {
			l.sampled = 0
		}
	}
	if l.sampled++; x.Rand.OneIn(l.sampled) {
		l.sample = x.unfinished(run, limit, work)
	}
}

// FinishSample runs a mutant that was cut off on a known path, if there is one, with higher limits until it ends or would take more than some work.
func (x *Executor) FinishSample(ctx context.Context, most time.Duration) {
	u := &x.loops.sample
	if x.loops.sampled == 0 || u.Work*RetryGrowth > most {
		return
	}
	for x.loops.sampled = 0; u.Work*RetryGrowth <= most && ctx.Err() == nil; {
		if x.retry(u).Result.End != vm.Hung || u.limit == noLoopLimit {
			return
		}
	}
}

// HotEdges hashes the edges that a run took at least some number of times.
func HotEdges(run *Run, least uint32) (hash uint64) {
	for _, hit := range run.Result.Hits {
		if hit.Count >= least {
			hash += expr.Hash(uint64(hit.Edge))
		}
	}
	return hash
}

func recurs(run *Run, limit uint32) bool {
	const leastFrame, ordinaryDepth = 16, 16 << 10
	return run.Result.StackDepth >= max(uint64(limit)*leastFrame/2, ordinaryDepth)
}

func stagesOf(progress corpus.Progress) (stages int) {
	for _, p := range progress {
		stages += p.Rank()
	}
	return stages
}

func (x *Executor) unfinished(run *Run, limit uint32, work time.Duration) Unfinished {
	return Unfinished{
		Work: work, Recurs: recurs(run, limit), Stages: stagesOf(run.Progress), input: slices.Clone(run.Input), parent: run.Parent, source: x.Source, limit: limit,
	}
}

// noteUnfinished reports whether the run joins the list.
func (x *Executor) noteUnfinished(run *Run, limit uint32, work time.Duration) bool {
	// Where a run is cut off decides its hit counts, so only its edges tell one path from another.
	if len(x.Unfinished) == maxUnfinished || !hasNewEdge(run, x.loops.edges) {
		return false
	}
	x.loops.edges.Merge(corpus.EdgesOf(run.Result.Hits))
	x.Unfinished = append(x.Unfinished, x.unfinished(run, limit, work))
	return true
}

func (x *Executor) retry(u *Unfinished) *Run {
	before := x.Work
	u.limit, x.Source = raise(u.limit, RetryGrowth), u.source
	run := x.Execute(u.input, u.limit)
	run.Parent, u.Work = u.parent, x.Work-before
	x.evaluate(run, false)
	return run
}

// Retry runs an unfinished input with a higher limit, and reports whether it has left the list:
// it has ended, or has used up the whole time limit and is a hang.
func (x *Executor) Retry(i int) (done bool) {
	u := &x.Unfinished[i]
	if run := x.retry(u); timedOut(run.Result, u.limit) {
		x.events.Hung(run)
	} else if run.Result.End == vm.Hung && u.limit != noLoopLimit {
		return false
	}
	x.Unfinished = slices.Delete(x.Unfinished, i, i+1)
	return true
}
