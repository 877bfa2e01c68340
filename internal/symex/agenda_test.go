package symex

import (
	"slices"
	"testing"
)

func asRanked(t *task) float64 { return t.cost }

// serve does n tasks, each of which brings another like it, and counts them by line.
func serve(a *agenda, n int) map[uint64]int {
	turns := map[uint64]int{}
	for range n {
		t := a.next(asRanked)
		turns[t.line]++
		a.charge(t, 0)
		a.add(t)
	}
	return turns
}

func TestLinesShareEffortByCost(t *testing.T) {
	var a agenda
	for line := range uint64(3) {
		a.add(&task{line: line, cost: effortCost * float64(line)})
	}
	turns := serve(&a, 700)
	for line, want := range []int{400, 200, 100} {
		if got := turns[uint64(line)]; got < want-2 || got > want+2 {
			t.Errorf("line %d had %d turns, want %d", line, got, want)
		}
	}
}

func TestTaskWhosePriceRoseWaits(t *testing.T) {
	var a agenda
	stale, fresh := &task{line: 1, cost: 1}, &task{line: 2, cost: 2}
	a.add(stale)
	a.add(fresh)
	price := func(t *task) float64 {
		if t == stale {
			return 3
		}
		return t.cost
	}
	if got := []*task{a.next(price), a.next(price), a.next(price)}; !slices.Equal(got, []*task{fresh, stale, nil}) {
		t.Errorf("order %v", got)
	}
}

func TestEvictionTakesTheLeastPromisingTraces(t *testing.T) {
	var a agenda
	traces := make([]*trace, 5)
	for i := range traces {
		traces[i] = &trace{weight: maxHeldTerms / 4}
		a.add(&task{kind: branchTask, line: uint64(i), cost: float64(i), trace: traces[i]})
	}
	evicted := a.evict()
	if len(evicted) != 2 || len(evicted[traces[3]]) != 1 || len(evicted[traces[4]]) != 1 || a.waiting != 3 {
		t.Errorf("evicted %v, with %d left", evicted, a.waiting)
	}
	if again := a.evict(); again != nil {
		t.Errorf("evicted %v within the limit", again)
	}
}
