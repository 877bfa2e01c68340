package fuzz

import (
	"math"
	"testing"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

func near(got, want float64) bool { return got == want || math.Abs(got-want) < 1e-9 }

func TestSeedDistanceCountsEachBlockOnce(t *testing.T) {
	none := math.Inf(1)
	table := []float64{3, 1.5, none, 0}
	r := ruler{blocks: make([]program.Location, len(table)), ofEdge: [][]int{{0, 1}, {1}, {2}, {3}}}
	for _, c := range []struct {
		edges []vm.EdgeID
		want  float64
	}{
		{[]vm.EdgeID{0, 1}, (3 + 1.5) / 2},
		{[]vm.EdgeID{0, 1, 2, 3}, (3 + 1.5 + 0) / 3},
		{[]vm.EdgeID{2}, none},
	} {
		if got := meanDistance(r.coveredBlocks(&entry{edges: c.edges}), table); !near(got, c.want) {
			t.Errorf("R of %v = %v, want %v", c.edges, got, c.want)
		}
	}
}

func TestPaperEnergy(t *testing.T) {
	for _, c := range []struct {
		r, nearest, farthest float64
		pick                 int
		want                 float64 // P / A
	}{
		{2, 2, 10, 1, 1},           // the first pick is undirected
		{4, 2, 10, 2, 2.5},         // Q = 1/4: (1/2) / (1/4) + 1/2
		{6, 2, 10, 4, 1.75},        // Q = 1/2: (3/4) / (1/2) + 1/4
		{2, 2, 10, 2, 16.5},        // Q = 0 is floored at 1/32
		{10, 2, 10, 5, 1},          // the farthest
		{3, 3, 3, 5, 1},            // Rmax = Rmin
		{math.Inf(1), 2, 10, 5, 1}, // no distance
	} {
		corpus := NewCorpus(Config{Schedule: Coverage, Targets: make([]target.Target, 1)})
		corpus.Schedule, corpus.ruler.spans = Paper, []span{{c.nearest, c.farthest}}
		got := corpus.energy(&entry{distances: []float64{c.r}, picks: c.pick})
		if want := time.Duration(c.want * float64(baseEnergy)); (got - want).Abs() > 1 {
			t.Errorf("%+v: energy %v, want %v", c, got, want)
		}
	}
}

func TestAFLGoAnneals(t *testing.T) {
	for _, c := range []struct{ q, age, want float64 }{
		{0, 0, 1}, {1, 0, 1}, {0.5, 1, 1}, {0, 1, math.Exp2(4.75)}, {0, 100, 32}, {1, 100, 1.0 / 32},
	} {
		if got := aflgoFactor(c.q, c.age); !near(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAutoPrefersProgressThenNearness(t *testing.T) {
	c := NewCorpus(Config{Schedule: Coverage, Targets: []target.Target{{Sites: make([]target.Site, 2)}}})
	c.Schedule = Auto
	c.entries = []*entry{
		{stages: []int{0}, distances: []float64{9}},
		{stages: []int{0}, distances: []float64{1}, faulty: true},
		{stages: []int{0}, distances: []float64{1}},
		{stages: []int{1}, distances: []float64{50}},
	}
	c.lottery.stale = true
	r := newRNG(1, 0)
	for range 4000 {
		c.pick(&r, false)
	}
	far, faulty, nearby, ahead := c.entries[0].picks, c.entries[1].picks, c.entries[2].picks, c.entries[3].picks
	if far == 0 || ahead <= nearby || nearby <= faulty || nearby+faulty <= far {
		t.Errorf("picks: far %d, faulty %d, near %d, ahead %d", far, faulty, nearby, ahead)
	}
}
