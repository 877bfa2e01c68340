package search

import (
	"cmp"
	"container/heap"
	"maps"
	"math"
	"slices"
	"time"

	"symfuzz/internal/memo"
)

const (
	// groupSize is how many tasks wait in a group. By the time that it has had so many turns, newer traces have brought better ones.
	groupSize = 48
	// effortUnit is the work that counts as much as one more task. It is what a task
	// with a run and a cheap query takes at most, on a program of ordinary size.
	effortUnit = 20 * time.Millisecond
)

// queue orders the waiting tasks. A group's score is the cost of its best task plus the logarithm of the effort
// that the group has had. So the best groups go first and get the most work, and yet none waits forever.
type queue struct {
	groups  map[uint64]*group // only those that have tasks
	efforts memo.Map[effort]  // by group
	ready   groupHeap
	waiting int
	held    map[*Run]int // the sizes of the traces that tasks wait on
	size    int          // their sum
}

type effort struct{ turns, units int }

type group struct {
	key   uint64
	tasks []*Task // the best last
	score float64
	index int // in the heap, or -1
}

func worseFirst(a, b *Task) int {
	return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(a.richness, b.richness), cmp.Compare(b.At, a.At))
}

func (q *queue) add(t *Task) {
	if q.groups == nil {
		q.groups, q.held = map[uint64]*group{}, map[*Run]int{}
	}
	g := cmp.Or(q.groups[t.group], &group{key: t.group, index: -1})
	at, _ := slices.BinarySearchFunc(g.tasks, t, worseFirst)
	q.groups[g.key], g.tasks = g, slices.Insert(g.tasks, at, t)
	if q.hold(t, +1); len(g.tasks) > groupSize && t.Seed == nil {
		q.hold(g.tasks[0], -1)
		g.tasks = slices.Delete(g.tasks, 0, 1)
	}
	q.reorder(g)
}

// next takes the best task whose trace is free, or returns nil. Costs only rise as the search goes on,
// so it is enough to ask for the present price of the task that seems best.
func (q *queue) next(price func(*Task) float64) *Task {
	for len(q.ready) > 0 {
		g := q.ready[0]
		last := len(g.tasks) - 1
		t := g.tasks[last]
		if t.From != nil && t.From.busy {
			defer q.reorder(heap.Pop(&q.ready).(*group))
			continue
		}
		g.tasks = slices.Delete(g.tasks, last, last+1)
		q.hold(t, -1)
		q.reorder(g)
		cost := price(t)
		if cost <= t.cost {
			e, _ := q.efforts.Get(t.group)
			t.Turn = e.turns + 1
			return t
		}
		t.cost = cost
		q.add(t)
	}
	return nil
}

// charge bills a task's group for the work that the task took.
func (q *queue) charge(t *Task, work time.Duration) {
	e, _ := q.efforts.Get(t.group)
	q.efforts.Put(t.group, effort{e.turns + 1, e.units + 1 + int(work/effortUnit)})
	if g := q.groups[t.group]; g != nil {
		q.reorder(g)
	}
}

func (q *queue) hold(t *Task, change int) {
	if q.waiting += change; t.From == nil {
		return
	}
	switch t.From.holds += change; {
	case t.From.holds == 0:
		q.size -= q.held[t.From]
		delete(q.held, t.From)
	case q.held[t.From] == 0:
		q.held[t.From] = size(t.From.Trace)
		q.size += q.held[t.From]
	}
}

func (q *queue) reorder(g *group) {
	if g.index >= 0 {
		heap.Remove(&q.ready, g.index)
	}
	if len(g.tasks) == 0 {
		delete(q.groups, g.key)
		return
	}
	e, _ := q.efforts.Get(g.key)
	g.score = g.tasks[len(g.tasks)-1].cost + effortCost*math.Log2(1+float64(e.units))
	heap.Push(&q.ready, g)
}

// evict does nothing while the traces' sizes fit a limit. Past that it takes out the tasks of
// the least promising traces, a quarter of the limit at a time, and returns them by trace.
func (q *queue) evict(limit int) (evicted map[*Run][]*Task) {
	if q.size <= limit {
		return nil
	}
	promise := map[*Run]float64{}
	for _, g := range q.ready {
		for i, t := range g.tasks {
			// A task far back in its group has to wait for those ahead.
			score := g.score - g.tasks[len(g.tasks)-1].cost + t.cost + effortCost*math.Log2(float64(len(g.tasks)-i))
			if best, ok := promise[t.From]; !ok || score < best {
				promise[t.From] = score
			}
		}
	}
	runs := slices.SortedFunc(maps.Keys(q.held), func(x, y *Run) int { return cmp.Compare(promise[y], promise[x]) })
	evicted = map[*Run][]*Task{}
	for excess := q.size - limit*3/4; excess > 0; runs = runs[1:] {
		evicted[runs[0]], excess = nil, excess-q.held[runs[0]]
	}
	for _, g := range slices.Clone(q.ready) {
		g.tasks = slices.DeleteFunc(g.tasks, func(t *Task) bool {
			tasks, leaves := evicted[t.From]
			if leaves {
				evicted[t.From] = append(tasks, t)
				q.hold(t, -1)
			}
			return leaves
		})
		q.reorder(g)
	}
	return evicted
}

// groupHeap implements heap.Interface.
type groupHeap []*group

func (h groupHeap) Len() int           { return len(h) }
func (h groupHeap) Less(i, j int) bool { return h[i].score < h[j].score }

func (h groupHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *groupHeap) Push(item any) {
	item.(*group).index = len(*h)
	*h = append(*h, item.(*group))
}

func (h *groupHeap) Pop() any {
	g := (*h)[len(*h)-1]
	*h, g.index = (*h)[:len(*h)-1], -1
	return g
}
