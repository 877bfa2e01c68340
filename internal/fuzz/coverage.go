package fuzz

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"symfuzz/internal/vm"
)

// features is a set of hit-count buckets of one edge. The low byte holds those seen in any run,
// and the next byte those seen in a run with no error. Coverage that so far came only with an
// error is thus new again without one, which matters because only a first error exposes a target.
type features uint32

const (
	anyRun   features = 0x00ff
	cleanRun features = 0xff00
)

// bucket sorts a hit count into AFL's classes: 1, 2, 3, 4-7, 8-15, 16-31, 32-127, and more.
// It sets the class's bit in both bytes.
func bucket(count uint32) features {
	const one = 0x0101
	switch {
	case count <= 3:
		return one << (max(count, 1) - 1)
	case count < 32:
		return one << bits.Len32(count)
	case count < 128:
		return one << 6
	}
	return one << 7
}

// kindOf returns the features that a run can contribute.
func kindOf(faulty bool) features {
	if faulty {
		return anyRun
	}
	return anyRun | cleanRun
}

// lane is the coverage of a class of runs: all of them, or those that got equally far with a target.
// Runs test it without a lock; changing it takes the corpus's lock.
type lane struct {
	seen      atomic.Pointer[[]atomic.Uint32] // features, by edge
	size      atomic.Int32                    // inputs recorded
	champions []*entry                        // by edge, the cheapest entry that takes it
}

// isNew reports whether the run shows a feature that the lane lacks.
func (l *lane) isNew(hits []vm.Hit, kind features) bool {
	table := l.seen.Load()
	if table == nil {
		return true
	}
	seen := *table
	for _, hit := range hits {
		if int(hit.Edge) >= len(seen) || bucket(hit.Count)&kind&^features(seen[hit.Edge].Load()) != 0 {
			return true
		}
	}
	return false
}

// hasNewEdge is isNew without regard to hit counts.
func (l *lane) hasNewEdge(hits []vm.Hit) bool {
	table := l.seen.Load()
	return table == nil || slices.ContainsFunc(hits, func(hit vm.Hit) bool {
		return int(hit.Edge) >= len(*table) || (*table)[hit.Edge].Load() == 0
	})
}

// record adds a run's features, and returns the edges that no run in the lane had taken.
func (l *lane) record(hits []vm.Hit, kind features) (fresh []vm.EdgeID) {
	need := 0
	for _, hit := range hits {
		need = max(need, int(hit.Edge)+1)
	}
	seen := l.grow(need)
	for _, hit := range hits {
		if seen[hit.Edge].Or(uint32(bucket(hit.Count)&kind)) == 0 {
			fresh = append(fresh, hit.Edge)
		}
	}
	l.size.Add(1)
	return fresh
}

func (l *lane) grow(edges int) []atomic.Uint32 {
	var old []atomic.Uint32
	if table := l.seen.Load(); table != nil {
		if old = *table; edges <= len(old) {
			return old
		}
	}
	seen := make([]atomic.Uint32, 2*edges)
	for i := range old {
		seen[i].Store(old[i].Load())
	}
	l.seen.Store(&seen)
	l.champions = append(l.champions, make([]*entry, len(seen)-len(l.champions))...)
	return seen
}

// contest makes a recorded entry the champion of each edge that it takes more cheaply.
func (l *lane) contest(e *entry) {
	for _, edge := range e.edges {
		if best := l.champions[edge]; best == nil || e.cheaperThan(best) {
			l.champions[edge] = e
		}
	}
}

// favour marks a small set of champions that together take every edge of the lane, as AFL does.
func (l *lane) favour() {
	covered := make([]bool, len(l.champions))
	// Error-free entries go first, so that a faulty one stands in only for edges that nothing else takes.
	for _, faulty := range []bool{false, true} {
		for edge, e := range l.champions {
			if e == nil || e.faulty != faulty || covered[edge] {
				continue
			}
			e.favoured = true
			for _, taken := range e.edges {
				covered[taken] = true
			}
		}
	}
}

// fingerprint is equal for runs that the corpus cannot tell apart, in whatever order their hits come.
func fingerprint(result *vm.Result) uint64 {
	mix := func(a, b uint64) uint64 {
		r := rng(a<<32 | b)
		return r.next()
	}
	sum := ^mix(uint64(result.End), uint64(len(result.Errors)))
	for _, hit := range result.Hits {
		sum += mix(uint64(hit.Edge), uint64(bucket(hit.Count)))
	}
	for target, stage := range result.Stages {
		sum -= mix(^uint64(target), uint64(stage))
	}
	return sum
}
