// Package feedback has the reasons to keep an input.
package feedback

import (
	"math/bits"
	"sync/atomic"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/expr"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

var coverage = technique.Required("coverage")

// Coverage keeps a run that takes a new edge, or an edge a new number of times. It fills in an entry's new edges.
type Coverage struct {
	Focus *distance.Focus // is told of those; may be nil
	seen  coverageMap
}

// IsInteresting implements fuzz.Feedback.
func (c *Coverage) IsInteresting(run *fuzz.Run) technique.Set {
	return when(c.seen.isNew(run), coverage)
}

// Record implements fuzz.Feedback.
func (c *Coverage) Record(run *fuzz.Run, e *corpus.Entry) {
	fresh, recounted := c.seen.record(run)
	noteNovel(e, run, fresh)
	noteNovel(e, run, recounted)
	for _, id := range fresh {
		if e.NewEdges = append(e.NewEdges, run.Machine.Edge(id)); c.Focus != nil {
			c.Focus.Cover(id, run.Machine.Edge(id))
		}
	}
}

func when(interesting bool, t technique.Set) technique.Set {
	if interesting {
		return t
	}
	return 0
}

// coverageMap has each edge's hit-count buckets. The low byte holds those seen in any run, and the next byte those seen in a run with no
// error. Coverage that so far came only with an error is thus new again without one, which matters because only a first error exposes a target.
type coverageMap struct {
	buckets atomic.Pointer[[]atomic.Uint32]
}

// Bucket sorts a hit count into AFL's classes: 1, 2, 3, 4-7, 8-15, 16-31, 32-127, and more. It returns the class's number.
func Bucket(count uint32) int {
	switch {
	case count <= 3:
		return int(max(count, 1) - 1)
	case count < 32:
		return bits.Len32(count)
	case count < 128:
		return 6
	}
	return 7
}

// bucketBits has 1 << Bucket(count) for each count up to the last class's first, since a run's counts follow no pattern that the CPU could predict.
var bucketBits = func() (table [129]uint8) {
	for count := range table {
		table[count] = 1 << Bucket(uint32(count))
	}
	return table
}()

// Fingerprint is equal for runs that the feedbacks cannot tell apart, in whatever order their hits come.
func Fingerprint(run *fuzz.Run) uint64 {
	sum := expr.Hash(uint64(run.Result.End), uint64(len(run.Result.Errors)))
	for _, hit := range run.Result.Hits {
		sum += expr.Mix(uint64(hit.Edge), uint64(Bucket(hit.Count)))
	}
	for _, p := range run.Progress {
		sum -= expr.Hash(uint64(p.Target), uint64(p.Rank()))
	}
	return sum
}

// firstBuckets returns the bits of the first bucket that a run can set.
func firstBuckets(run *fuzz.Run) uint32 {
	if run.Faulty {
		return 1
	}
	return 1<<8 | 1
}

func (m *coverageMap) load() []atomic.Uint32 {
	if table := m.buckets.Load(); table != nil {
		return *table
	}
	return nil
}

func (m *coverageMap) isNew(run *fuzz.Run) bool {
	seen, first := m.load(), firstBuckets(run)
	for _, hit := range run.Result.Hits {
		if int(hit.Edge) >= len(seen) || first*uint32(bucketBits[min(hit.Count, uint32(len(bucketBits)-1))])&^seen[hit.Edge].Load() != 0 {
			return true
		}
	}
	return false
}

// noteNovel fills in an entry's novel places, unless it has some or there are no edges.
func noteNovel(e *corpus.Entry, run *fuzz.Run, edges []vm.EdgeID) {
	if e.Novel == nil {
		for _, id := range edges {
			e.Novel = append(e.Novel, run.Machine.Edge(id).To)
		}
	}
}

// record returns the edges that no earlier run had taken, and those that none had taken so often.
func (m *coverageMap) record(run *fuzz.Run) (fresh, recounted []vm.EdgeID) {
	seen := m.load()
	for _, hit := range run.Result.Hits {
		if old := seen; int(hit.Edge) >= len(old) {
			seen = make([]atomic.Uint32, 2*hit.Edge+1)
			for i := range old {
				seen[i].Store(old[i].Load())
			}
			m.buckets.Store(new(seen))
		}
		buckets := firstBuckets(run) << Bucket(hit.Count)
		if old := seen[hit.Edge].Or(buckets); old == 0 {
			fresh = append(fresh, hit.Edge)
		} else if buckets&^old != 0 {
			recounted = append(recounted, hit.Edge)
		}
	}
	return fresh, recounted
}
