package symex

import (
	"cmp"
	"container/heap"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	// lineLength is how many tasks wait in a line. By the time that a line has
	// had so many turns, newer traces have brought better tasks.
	lineLength = 48
	// effortUnit is the time that counts as much as one more task. It is what a task
	// with a run and a cheap query takes at most, on a program of ordinary size.
	effortUnit = 20 * time.Millisecond
	// maxHeldTerms limits the traces that waiting tasks keep alive, to about 30 MB.
	maxHeldTerms = 200_000
)

// agenda orders the waiting tasks. Tasks that try the same thing stand in one line, and a line's
// score is the cost of its best task plus the logarithm of the effort that the line has had. So the
// best lines go first and get the most time, and yet no line waits forever.
type agenda struct {
	lines   map[uint64]*line
	ready   lineHeap // the lines that have tasks
	waiting int
	holds   map[*trace]int // how many tasks wait on each trace
	held    int            // the weight of those traces
}

type line struct {
	tasks  []*task // the best last
	turns  int     // tasks done
	effort float64
	bonus  float64
	score  float64
	index  int // in the heap, while it has tasks
}

func worseFirst(a, b *task) int {
	return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(a.richness, b.richness), cmp.Compare(b.at, a.at))
}

func (a *agenda) add(t *task) {
	if a.lines == nil {
		a.lines, a.holds = map[uint64]*line{}, map[*trace]int{}
	}
	l := a.lines[t.line]
	if l == nil {
		l = &line{index: -1}
		a.lines[t.line] = l
	}
	at, _ := slices.BinarySearchFunc(l.tasks, t, worseFirst)
	l.tasks = slices.Insert(l.tasks, at, t)
	a.hold(t, +1)
	if len(l.tasks) > lineLength && t.kind != seedTask {
		a.hold(l.tasks[0], -1)
		l.tasks = slices.Delete(l.tasks, 0, 1)
	}
	a.reorder(l)
}

// next takes the best task, or returns nil. Costs only rise as the search goes on,
// so it is enough to ask for the present price of the task that seems best.
func (a *agenda) next(price func(*task) float64) *task {
	for len(a.ready) > 0 {
		l := a.ready[0]
		last := len(l.tasks) - 1
		t := l.tasks[last]
		l.tasks = slices.Delete(l.tasks, last, last+1)
		a.hold(t, -1)
		a.reorder(l)
		cost := price(t)
		if cost <= t.cost {
			return t
		}
		t.cost = cost
		a.add(t)
	}
	return nil
}

// charge bills a task's line for the time that the task took.
func (a *agenda) charge(t *task, took time.Duration) {
	l := a.lines[t.line]
	l.turns++
	l.effort += 1 + float64(took/effortUnit)
	a.reorder(l)
}

func (a *agenda) hold(t *task, change int) {
	a.waiting += change
	if t.trace == nil {
		return
	}
	before := a.holds[t.trace]
	a.holds[t.trace] += change
	if before == 0 || before+change == 0 {
		a.held += change * t.trace.weight
	}
	if before+change == 0 {
		delete(a.holds, t.trace)
	}
}

func (l *line) scoreOf(t *task) float64 { return t.cost - l.bonus + effortCost*math.Log2(1+l.effort) }

func (a *agenda) reorder(l *line) {
	if len(l.tasks) == 0 {
		if l.index >= 0 {
			heap.Remove(&a.ready, l.index)
		}
		return
	}
	l.score = l.scoreOf(l.tasks[len(l.tasks)-1])
	if l.index < 0 {
		heap.Push(&a.ready, l)
	} else {
		heap.Fix(&a.ready, l.index)
	}
}

// evict does nothing while the traces fit in memory. Past that it takes out
// the tasks of the least promising traces, and returns them by trace.
func (a *agenda) evict() map[*trace][]*task {
	if a.held <= maxHeldTerms {
		return nil
	}
	promise := map[*trace]float64{}
	for _, l := range a.ready {
		for i, t := range l.tasks {
			// A task far back in its line has to wait for those ahead.
			score := l.scoreOf(t) + effortCost*math.Log2(float64(len(l.tasks)-i))
			if best, ok := promise[t.trace]; !ok || score < best {
				promise[t.trace] = score
			}
		}
	}
	traces := slices.SortedFunc(maps.Keys(a.holds), func(x, y *trace) int { return cmp.Compare(promise[y], promise[x]) })
	evicted := map[*trace][]*task{}
	for excess := a.held - maxHeldTerms*3/4; excess > 0; traces = traces[1:] {
		evicted[traces[0]] = nil
		excess -= traces[0].weight
	}
	for _, l := range slices.Clone(a.ready) {
		l.tasks = slices.DeleteFunc(l.tasks, func(t *task) bool {
			tasks, leaves := evicted[t.trace]
			if leaves {
				evicted[t.trace] = append(tasks, t)
				a.hold(t, -1)
			}
			return leaves
		})
		a.reorder(l)
	}
	return evicted
}

// lineHeap implements heap.Interface.
type lineHeap []*line

func (h lineHeap) Len() int           { return len(h) }
func (h lineHeap) Less(i, j int) bool { return h[i].score < h[j].score }

func (h lineHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *lineHeap) Push(item any) {
	l := item.(*line)
	l.index = len(*h)
	*h = append(*h, l)
}

func (h *lineHeap) Pop() any {
	l := (*h)[len(*h)-1]
	*h, l.index = (*h)[:len(*h)-1], -1
	return l
}
