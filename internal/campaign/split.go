package campaign

import (
	"math"
	"time"
)

const (
	// Neither half ever gets less than leastShare of the time, since either may be about to break through.
	leastShare = 0.1
	// shortestMemory lets the solver take over within a fraction of a second when fuzzing stalls at once.
	shortestMemory = 50 * time.Millisecond
	// Gains grow rarer as a campaign ages, so they are remembered for one part in memoryShare of its age.
	memoryShare = 8
)

// timeSplit divides a worker's time between fuzzing and solving, by their recent gains for each second spent.
type timeSplit struct {
	workers          int
	fuzzing, solving effort
	age              time.Duration
	credit           time.Duration // that the solver may use now
}

// effort is one half's recent time and gains. Both fade.
type effort struct{ seconds, gains float64 }

// rate counts one gain more than there was. When neither half gains, the one that had less time then looks better.
func (e effort) rate() float64 { return (e.gains + 1) / (e.seconds + time.Millisecond.Seconds()) }

func (t *timeSplit) solverDue() bool { return t.credit > 0 }

// solverShare is the solver's part of its worker's time. With more workers it gets more of that one.
func (t *timeSplit) solverShare() float64 {
	share := t.solving.rate() / (t.solving.rate() + t.fuzzing.rate())
	return min(max(share, leastShare)*float64(t.workers), 1-leastShare)
}

func (t *timeSplit) fuzzed(took time.Duration, gains int) {
	t.record(&t.fuzzing, took, gains)
	share := t.solverShare()
	// An idle solver saves up no more than a slice.
	t.credit = min(t.credit+time.Duration(float64(took)*share/(1-share)), solverSlice)
}

func (t *timeSplit) solved(took time.Duration, gains int) {
	t.record(&t.solving, took, gains)
	t.credit -= took
}

func (t *timeSplit) record(e *effort, took time.Duration, gains int) {
	t.age += took
	fade := math.Exp(-float64(took) / float64(max(t.age/memoryShare, shortestMemory)))
	for _, old := range []*effort{&t.fuzzing, &t.solving} {
		old.seconds *= fade
		old.gains *= fade
	}
	e.seconds += took.Seconds()
	e.gains += float64(gains)
}
