package vm

import (
	"cmp"
	"math"
	"slices"

	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/jit"
)

// The cost model, in nanoseconds. It is fitted to the times of mutants of some thirty real programs.
const (
	instructionsPerNanosecond = 3
	bytesPerNanosecond        = 10
	restoreCost               = 3000
	edgeCost                  = 8 // of the first pass in a run, when its code and data are out of the nearest caches
	runtimeTurnCost           = 8
	syscallCost               = 150
	callCost                  = 100 // of a replaced function that runs in Go
	accessCost                = 40
	emulationCost             = 100
	faultCost                 = 3000
	libraryCost               = 60_000  // to map one that a run loads, and to drop it again
	processCost               = 200_000 // to fill an address space, for a fork or an exec
	translationCost           = 1500    // for one instruction

	chunkCost, oldChunkCost         = 50, 35 // to allocate and free a small object, and to free one of the snapshot
	arenaBytesPerNanosecond         = 32     // to clear an object and to paint its shadow
	cachedArena                     = 4 << 20
	mappingCost, pagesPerNanosecond = 6000, 4 // to change the address space, and to go through its tables
	pageCost                        = 2000    // for the host to provide a page, and to take it back
)

// TranslationCost is the work of translating all the code so far, which no run's Cost includes.
func (m *Machine) TranslationCost() uint64 {
	translated := m.translatedBefore
	for _, in := range m.all {
		translated += in.cpu.Translated
	}
	return translationCost * translated
}

// spent sums up what a run's processes have done.
type spent struct {
	cost, freshPages, runtimeTurns uint64
	peak                           uint32
}

// collect adds what has run on an image to the result.
func (m *Machine) collect(in *image) {
	if !in.ran {
		return
	}
	r, before := &m.result, len(m.result.Hits)
	var tally jit.Tally
	if r.Hits, tally = in.cpu.TakeHits(r.Hits); before > 0 && len(r.Hits) > before {
		r.Hits = mergeHits(r.Hits)
	}
	r.Ran = in.cpu.TakeRan(r.Ran)
	used, running := in.heap.Usage(), tally.Instructions/instructionsPerNanosecond+tally.RuntimeTurns*runtimeTurnCost
	if m.config.Mode == Exact {
		running *= 2 // for its further checks
	}
	m.spent.cost += running + tally.RoutineWork/bytesPerNanosecond + used.Chunks*chunkCost + used.FreedOld*oldChunkCost + used.FreshPages*pageCost +
		(max(used.Bytes, cachedArena)-cachedArena)/bytesPerNanosecond
	m.spent.freshPages, m.spent.runtimeTurns, m.spent.peak = m.spent.freshPages+used.FreshPages, m.spent.runtimeTurns+tally.RuntimeTurns, max(m.spent.peak, tally.Peak)
	in.ran = false
}

// mergeHits puts hits in order, with one for each edge.
func mergeHits(hits []Hit) []Hit {
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Compare(a.Edge, b.Edge) })
	merged := hits[:1]
	for _, hit := range hits[1:] {
		if last := &merged[len(merged)-1]; last.Edge == hit.Edge {
			last.Count = uint32(min(uint64(last.Count)+uint64(hit.Count), math.MaxUint32))
		} else {
			merged = append(merged, hit)
		}
	}
	return merged
}

// totalCost is that of the run which has ended.
func (m *Machine) totalCost() uint64 {
	cost := restoreCost + m.charged + edgeCost*uint64(len(m.result.Hits)) + m.spent.cost
	if m.config.Deep {
		for _, checker := range m.checkers {
			cost += recordCost * checker.Records()
		}
	}
	return cost
}

// allocationCost is that of a small object beyond chunkCost. Whether a shortcut makes one depends on earlier runs, and the cost must not.
func allocationCost(size uint64) uint64 {
	if size <= heap.ShortcutSize || size >= heap.LargeSize {
		return 0
	}
	return callCost + size/arenaBytesPerNanosecond
}

// chargeCall charges for a replaced function that has run in Go.
func (m *Machine) chargeCall(r *replacement) {
	if m.config.Mode == Exact || !r.allocates {
		m.charge(callCost)
	}
	m.chargeMappings()
}

func (m *Machine) chargeMappings() {
	if changes, pages := m.space.TakeChanges(); changes > 0 {
		m.charge(changes*mappingCost + pages/pagesPerNanosecond)
	}
}
