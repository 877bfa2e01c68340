package distance

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// focusSize is how many targets get effort at one time. With more they take turns, so that a long list costs no more than a short one.
	focusSize = 8
	// patience is the fruitless work after which the claim of a target with a weight of 1 has halved.
	// It is also a turn in the focus: enough for each of its targets to be picked a few times.
	patience = 100 * time.Millisecond
)

// Focus says which targets get effort now. Effort moves on from those that are stuck, but none is ever given up:
// in the long run each gets work in proportion to its weight. It is safe for concurrent use.
type Focus struct {
	*Meter
	mu            sync.Mutex
	targets       []standing
	claims        []Claim
	work, rotated time.Duration // as of the last call of Claims, and of the last change of targets
}

type standing struct {
	weight    float64 // 0 once it is retired
	fruitless time.Duration
}

func (s standing) claim() float64 {
	return s.weight / (1 + float64(s.fruitless)/(s.weight*float64(patience)))
}

// Claim is a target's part of the directed effort.
type Claim struct {
	Target int
	Share  float64
}

// NewFocus takes a weight for each of the guide's targets.
func NewFocus(g *Guide, weights []float64) *Focus {
	f := &Focus{Meter: NewMeter(g), rotated: -patience}
	for _, weight := range weights {
		f.targets = append(f.targets, standing{weight: weight})
	}
	return f
}

// Advance records that an input has come nearer to a target than any before.
func (f *Focus) Advance(target int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.targets[target].fruitless = 0
}

// Retire stops directing effort at a target.
func (f *Focus) Retire(target int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.targets[target].weight = 0
}

// Weight returns a target's weight, or 0 if it is retired.
func (f *Focus) Weight(target int) float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.targets[target].weight
}

// Claims charges the targets in focus for the campaign's work since the last call, and returns those in focus now.
func (f *Focus) Claims(work time.Duration) []Claim {
	f.mu.Lock()
	defer f.mu.Unlock()
	var chosen []int
	for _, c := range f.claims {
		f.targets[c.Target].fruitless += time.Duration(c.Share * float64(work-f.work))
		if f.targets[c.Target].weight > 0 {
			chosen = append(chosen, c.Target)
		}
	}
	if f.work = work; work-f.rotated >= patience || len(chosen) < len(f.claims) {
		chosen, f.rotated = f.strongest(), work
	}
	var sum float64
	for _, target := range chosen {
		sum += f.targets[target].claim()
	}
	f.claims = nil
	for _, target := range chosen {
		f.claims = append(f.claims, Claim{target, f.targets[target].claim() / sum})
	}
	return f.claims
}

// strongest returns the targets with the greatest claims. A pooled guide's other targets give up their tables.
func (f *Focus) strongest() (chosen []int) {
	for target, t := range f.targets {
		if t.weight > 0 {
			chosen = append(chosen, target)
		}
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return cmp.Compare(f.targets[b].claim(), f.targets[a].claim()) })
	chosen = chosen[:min(len(chosen), focusSize)]
	f.Meter.mu.Lock()
	defer f.Meter.mu.Unlock()
	maps.DeleteFunc(f.nearest, func(target int, _ []*edgesByDistance) bool { return f.pooled && !slices.Contains(chosen, target) })
	return chosen
}
