// Package budget divides a worker's effort among its stages.
//
// Effort is counted as work: the machine's estimate of nanoseconds, which is the same for the same runs on any
// computer under any load. So the same seed makes the same choices.
package budget

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Share is a stage's part of all work. A stage with a fixed share runs whenever it has used less than that.
type Share float64

const (
	// Always is for a stage that goes first whenever it has something to do.
	Always Share = 1
	// ByYield is for the stages that divide the rest by what each has lately found for its work.
	ByYield Share = 0
)

const (
	// leastShare is what a stage gets however little it yields, since it may be about to break through.
	leastShare = 0.1
	// shortestMemory lets another stage take over within a fraction of a second when one stalls at once.
	shortestMemory = 50 * time.Millisecond
	// Gains grow rarer as a campaign ages, so they are remembered for one part in memoryShare of its age.
	memoryShare = 8
)

// Budget is for one goroutine.
type Budget struct {
	accounts []*account
	total    time.Duration
}

// Turn lets a stage work for a moment. Credit is what a fixed share has left, for a stage that
// saves up for a long step. It returns its work and its gains, and no work if it has nothing to do.
type Turn func(credit time.Duration) (work time.Duration, gains int)

type account struct {
	share Share
	turn  Turn
	spent time.Duration
	// pass is the work so far, each turn's divided by the share at the time, as in stride scheduling.
	pass float64
	// The recent seconds and gains. Both fade.
	seconds, gains float64
	idle           bool // it had nothing to do when it was last asked
}

// yield counts one gain more than there was. When no stage gains, the one that had the least work then looks best.
func (a *account) yield() float64 { return (a.gains + 1) / (a.seconds + time.Millisecond.Seconds()) }

// Add lists a stage. Those with fixed shares are asked in the order of the list.
func (b *Budget) Add(share Share, turn Turn) {
	b.accounts = append(b.accounts, &account{share: share, turn: turn})
}

// Next gives one stage a turn, and reports false if none has anything to do.
func (b *Budget) Next() bool {
	rivals := make([]*account, 0, 8) // on the stack
	for _, a := range b.accounts {
		credit := time.Duration(float64(a.share)*float64(b.total)) - a.spent
		if a.share == ByYield {
			rivals = append(rivals, a)
		} else if credit > 0 || a.share == Always {
			if work, _ := a.turn(credit); work > 0 {
				a.spent, b.total = a.spent+work, b.total+work
				return true
			}
		}
	}
	slices.SortStableFunc(rivals, func(x, y *account) int { return cmp.Compare(x.pass, y.pass) })
	for i, a := range rivals {
		if work, gains := a.turn(math.MaxInt64); work > 0 {
			for _, other := range rivals[:i] {
				other.idle, other.pass = true, a.pass // a stage saves nothing up while it is idle
			}
			a.idle = false
			b.charge(a, rivals, work, gains)
			return true
		}
	}
	return false
}

func (b *Budget) charge(a *account, rivals []*account, work time.Duration, gains int) {
	b.total += work
	a.seconds, a.gains = a.seconds+work.Seconds(), a.gains+float64(gains)
	fade, yields := math.Exp(-float64(work)/float64(max(b.total/memoryShare, shortestMemory))), 0.0
	for _, r := range rivals {
		r.seconds, r.gains = r.seconds*fade, r.gains*fade
		if !r.idle {
			yields += r.yield()
		}
	}
	a.pass += work.Seconds() / min(max(a.yield()/yields, leastShare), 1-leastShare)
}
