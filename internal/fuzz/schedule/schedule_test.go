package schedule

import (
	"math"
	"testing"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

func near(got, want float64) bool { return got == want || math.Abs(got-want) < 1e-9 }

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
		q := []float64{1, 1, 1}
		normalize(q, []float64{c.r, c.nearest, c.farthest})
		if got := paperFactor(q[0], float64(c.pick)); !near(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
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

func entry(cost time.Duration, faulty bool, edges ...vm.EdgeID) *corpus.Entry {
	var hits []vm.Hit
	for _, edge := range edges {
		hits = append(hits, vm.Hit{Edge: edge})
	}
	e := &corpus.Entry{Edges: corpus.EdgesOf(hits), Cost: cost, Faulty: faulty}
	e.SetSubject(new(mutate.Subject))
	return e
}

func schedulerOf(entries ...*corpus.Entry) *Scheduler {
	s := New(Config{Name: Coverage, State: &fuzz.State{Corpus: new(corpus.Corpus)}})
	for _, e := range entries {
		s.State.Corpus.Add(e)
	}
	s.Update(new(technique.Counters))
	return s
}

func TestFavouredSeedsAreCheapAndCoverEverything(t *testing.T) {
	s := schedulerOf(entry(100, false, 1, 2), entry(10, false, 1, 2), entry(1, true, 1), entry(50, true, 1, 3))
	for i, want := range []bool{false, true, false, true} {
		if s.seeds[i].Favoured.Load() != want {
			t.Errorf("seed %d: favoured = %v", i, !want)
		}
	}
}

func TestASlowSeedDoesNotEatTheTime(t *testing.T) {
	s, r := schedulerOf(entry(10*time.Microsecond, false, 1), entry(2*baseEnergy, false, 2)), mutate.NewRand(1, 0)
	var slow time.Duration
	for range 1000 {
		s.Turn(&r, func(seed *Seed, energy time.Duration, _ technique.Set) time.Duration {
			if seed.Cost > energy {
				slow += seed.Cost
			}
			return max(seed.Cost, energy)
		})
	}
	if slow == 0 || slow > 250*baseEnergy {
		t.Errorf("of 1000 turns, the slow seed's take %v", slow)
	}
}
