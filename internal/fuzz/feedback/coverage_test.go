package feedback

import (
	"slices"
	"testing"

	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/vm"
)

func TestBucketsAreAFLs(t *testing.T) {
	var starts []uint32
	for count := uint32(2); count < 1000; count++ {
		if Bucket(count) != Bucket(count-1) {
			starts = append(starts, count)
		}
	}
	if want := []uint32{2, 3, 4, 8, 16, 32, 128}; !slices.Equal(starts, want) {
		t.Errorf("buckets start at %v, want %v", starts, want)
	}
}

func runOf(faulty bool, edge vm.EdgeID, count uint32, progress ...corpus.TargetStage) *fuzz.Run {
	return &fuzz.Run{Result: &vm.Result{Hits: []vm.Hit{{Edge: edge, Count: count}}}, Faulty: faulty, Progress: progress}
}

func TestCoverageIsNewAgainWithoutAnError(t *testing.T) {
	var m coverageMap
	m.record(runOf(true, 5, 4))
	if m.isNew(runOf(true, 5, 4)) || !m.isNew(runOf(false, 5, 4)) {
		t.Error("after a faulty run, only a clean one is new")
	}
	if fresh, _ := m.record(runOf(false, 5, 4)); len(fresh) > 0 || m.isNew(runOf(false, 5, 7)) {
		t.Error("after a clean run, the bucket is old")
	}
	if !m.isNew(runOf(true, 5, 8)) || !m.isNew(runOf(true, 500, 1)) {
		t.Error("another bucket or edge is new")
	}
}

func TestOnlyALaterStageIsProgress(t *testing.T) {
	furthest := make(Progress, 2)
	furthest.Record(runOf(false, 0, 1, corpus.TargetStage{Target: 1, Stage: 2}), nil)
	for stage, want := range map[corpus.TargetStage]bool{{Target: 1, Stage: 2}: false, {Target: 1, Stage: 3}: true, {Target: 0, Stage: 1}: true} {
		if got := furthest.IsInteresting(runOf(false, 0, 1, stage)) != 0; got != want {
			t.Errorf("%+v: interesting = %v", stage, got)
		}
	}
}
