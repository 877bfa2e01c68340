package vm

import (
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
	libraryCost               = 60_000 // to map one that a run loads, and to drop it again
	translationCost           = 1500   // for one instruction

	chunkCost, oldChunkCost         = 50, 35 // to allocate and free a small object, and to free one of the snapshot
	arenaBytesPerNanosecond         = 32     // to clear an object and to paint its shadow
	cachedArena                     = 4 << 20
	mappingCost, pagesPerNanosecond = 6000, 4 // to change the address space, and to go through its tables
	pageCost                        = 2000    // for the host to provide a page, and to take it back
)

// TranslationCost is the work of translating all the code so far, which no run's Cost includes.
func (m *Machine) TranslationCost() uint64 { return translationCost * m.cpu.Translated }

// cost is that of the run which has ended.
func (m *Machine) cost(tally jit.Tally, used heap.Usage) uint64 {
	cost := restoreCost + m.charged + edgeCost*uint64(len(m.result.Hits)) +
		tally.Instructions/instructionsPerNanosecond + tally.RuntimeTurns*runtimeTurnCost + tally.RoutineWork/bytesPerNanosecond +
		used.Chunks*chunkCost + used.FreedOld*oldChunkCost + used.FreshPages*pageCost +
		(max(used.Bytes, cachedArena)-cachedArena)/bytesPerNanosecond
	if m.config.Mode == Exact {
		cost += tally.Instructions/instructionsPerNanosecond + tally.RuntimeTurns*runtimeTurnCost // for its further checks
	}
	if m.deep != nil {
		cost += recordCost * m.deep.Records()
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
