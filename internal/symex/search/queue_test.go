package search

import (
	"slices"
	"testing"

	"symfuzz/internal/expr"
	"symfuzz/internal/symex/trace"
)

func asRanked(t *Task) float64 { return t.cost }

func newRun() *Run { return &Run{Trace: &trace.Trace{Terms: expr.NewBuilder(nil)}} }

func TestGroupsShareEffortByCost(t *testing.T) {
	var q queue
	for group := range uint64(3) {
		q.add(&Task{group: group, cost: effortCost * float64(group)})
	}
	var turns [3]int
	for range 700 { // each task brings another like it
		task := q.next(asRanked)
		turns[task.group]++
		q.charge(task, 0)
		q.add(task)
	}
	for group, want := range []int{400, 200, 100} {
		if got := turns[group]; got < want-2 || got > want+2 {
			t.Errorf("group %d had %d turns, want %d", group, got, want)
		}
	}
}

func TestTaskWhosePriceRoseWaits(t *testing.T) {
	var q queue
	stale, fresh := &Task{group: 1, cost: 1}, &Task{group: 2, cost: 2}
	q.add(stale)
	q.add(fresh)
	price := func(t *Task) float64 {
		if t == stale {
			return 3
		}
		return t.cost
	}
	if got := []*Task{q.next(price), q.next(price), q.next(price)}; !slices.Equal(got, []*Task{fresh, stale, nil}) {
		t.Errorf("order %v", got)
	}
}

func TestNoTwoWorkersGetOneTrace(t *testing.T) {
	var q queue
	held, free := &Task{group: 1, From: newRun()}, &Task{group: 2, cost: 9, From: newRun()}
	q.add(held)
	q.add(free)
	held.From.busy = true
	if got := []*Task{q.next(asRanked), q.next(asRanked)}; !slices.Equal(got, []*Task{free, nil}) {
		t.Errorf("while a trace is in use: %v", got)
	}
	if held.From.busy = false; q.next(asRanked) != held {
		t.Error("its task was lost")
	}
}

func TestEmptyGroupsAreDropped(t *testing.T) {
	var q queue
	for group := range uint64(1000) {
		q.add(&Task{group: group, From: newRun()})
		q.charge(q.next(asRanked), 0)
	}
	if len(q.groups)+len(q.ready)+len(q.held)+q.size+q.waiting != 0 {
		t.Errorf("with no task left, there are %d groups and %d traces", len(q.groups), len(q.held))
	}
}

func TestEvictionTakesTheLeastPromisingTraces(t *testing.T) {
	var q queue
	var runs []*Run
	for i := range 5 {
		runs = append(runs, newRun())
		q.add(&Task{group: uint64(i), cost: float64(i), From: runs[i]})
	}
	limit := 4 * size(runs[0].Trace)
	evicted := q.evict(limit)
	if len(evicted) != 2 || len(evicted[runs[3]]) != 1 || len(evicted[runs[4]]) != 1 || q.waiting != 3 {
		t.Errorf("evicted %v, with %d left", evicted, q.waiting)
	}
	if again := q.evict(limit); again != nil {
		t.Errorf("evicted %v within the limit", again)
	}
}
