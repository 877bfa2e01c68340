package fuzz

import (
	"slices"
	"testing"

	"symfuzz/internal/vm"
)

func TestBucketsAreAFLs(t *testing.T) {
	var starts []uint32
	for count := uint32(2); count < 1000; count++ {
		if bucket(count) != bucket(count-1) {
			starts = append(starts, count)
		}
	}
	if want := []uint32{2, 3, 4, 8, 16, 32, 128}; !slices.Equal(starts, want) {
		t.Errorf("buckets start at %v, want %v", starts, want)
	}
}

func TestCoverageIsNewAgainWithoutAnError(t *testing.T) {
	var l lane
	hits := []vm.Hit{{Edge: 5, Count: 4}}
	l.record(hits, kindOf(true))
	if l.isNew(hits, kindOf(true)) || !l.isNew(hits, kindOf(false)) {
		t.Error("after a faulty run, only a clean one is new")
	}
	if fresh := l.record(hits, kindOf(false)); len(fresh) > 0 || l.isNew([]vm.Hit{{Edge: 5, Count: 7}}, kindOf(false)) {
		t.Error("after a clean run, the bucket is old")
	}
	if !l.isNew([]vm.Hit{{Edge: 5, Count: 8}}, kindOf(true)) || !l.isNew([]vm.Hit{{Edge: 500, Count: 1}}, kindOf(true)) {
		t.Error("another bucket or edge is new")
	}
}

func TestFavouredEntriesAreCheapAndCoverEverything(t *testing.T) {
	entries := []*entry{
		{edges: []vm.EdgeID{1, 2}, cost: 100},
		{edges: []vm.EdgeID{1, 2}, cost: 10},
		{edges: []vm.EdgeID{1}, cost: 1, faulty: true},
		{edges: []vm.EdgeID{1, 3}, cost: 50, faulty: true},
	}
	var l lane
	l.grow(4)
	for _, e := range entries {
		l.contest(e)
	}
	l.favour()
	for i, want := range []bool{false, true, false, true} {
		if entries[i].favoured != want {
			t.Errorf("entry %d: favoured = %v", i, !want)
		}
	}
}
