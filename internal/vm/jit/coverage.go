package jit

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"symfuzz/internal/x86"
)

// EdgeID numbers the edges in the order in which they are first taken.
type EdgeID uint32

// RuntimeEdge is the one counter that all loops and indirect transfers share outside covered code.
const RuntimeEdge EdgeID = 0

const (
	maxEdges = 1 << 24
	// counterGroup is how many counters are scanned at once.
	counterGroup = 64
	// maxSlice is the number of turns after which a 16-bit counter wraps.
	maxSlice = 1 << 16
)

var errTooManyEdges = errors.New("the program took more than 16 million different edges")

// Edge is a transfer of control, and the code that runs straight after it, through any calls, up to End.
// From is 0 for an indirect transfer.
type Edge struct{ From, To, End uint64 }

// Hit says how often a run took an edge. The count of a forward branch wraps at 16 bits.
type Hit struct {
	Edge  EdgeID
	Count uint32
}

// EdgeTable gives edges their ids. It is safe for concurrent use, and its zero value is ready.
type EdgeTable struct {
	mu    sync.RWMutex
	ids   map[[2]uint64]EdgeID
	edges []Edge // from id 1
}

func (t *EdgeTable) id(e Edge) EdgeID {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := [2]uint64{e.From, e.To}
	id, ok := t.ids[key]
	if !ok {
		if t.ids == nil {
			t.ids = map[[2]uint64]EdgeID{}
		}
		t.edges = append(t.edges, e)
		id = EdgeID(len(t.edges))
		t.ids[key] = id
	}
	return id
}

// Edge returns the edge with an id that a Hit gave.
func (t *EdgeTable) Edge(id EdgeID) Edge {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.edges[id-1]
}

// coverage reads the counters. Each starts a run at -slice, and stops the CPU when it
// reaches zero, so one increment serves coverage, the hang limit and the clock.
type coverage struct {
	edges   *EdgeTable
	weights []uint16          // instructions in each edge's block, up to the highest id in use here
	start   uint16            // -slice
	turns   map[EdgeID]uint64 // whole slices of this run
}

func (c *CPU) slice() uint64 { return maxSlice - uint64(c.start) }

// SetSlice sets, between runs, after how many turns of one edge the CPU stops with a Tick. 0 is the longest slice.
func (c *CPU) SetSlice(turns uint32) {
	if start := -uint16(min(turns, maxSlice)); start != c.start {
		c.start = start
		c.resetCounters(0)
	}
}

func (c *CPU) resetCounters(from int) {
	for id := from; id < (len(c.weights)+counterGroup-1)&^(counterGroup-1); id++ {
		c.state.counters[id] = c.start
	}
}

func (c *CPU) onTick(id EdgeID) {
	c.turns[id] += c.slice()
	c.state.counters[id] = c.start
}

// Turns returns how often this run had taken an edge at its last Tick.
func (c *CPU) Turns(id EdgeID) uint64 { return c.turns[id] }

// Tally sums up a run's counters.
type Tally struct {
	Instructions uint64 // an estimate of those run in covered code
	RuntimeTurns uint64 // the count of RuntimeEdge
	RoutineWork  uint64 // in bytes
	Peak         uint32 // the highest count of another edge
}

// TakeHits appends the covered edges taken since the last call, in order.
func (c *CPU) TakeHits(hits []Hit) (_ []Hit, tally Tally) {
	ticked := len(c.turns) > 0
	if ticked {
		// Borrow a turn for each edge that has just ticked, so that the scan sees it.
		for id := range c.turns {
			if c.state.counters[id] == c.start {
				c.state.counters[id]++
				c.turns[id]--
			}
		}
	}
	tally.RuntimeTurns = uint64(c.state.counters[RuntimeEdge]-c.start) + c.turns[RuntimeEdge]
	c.state.counters[RuntimeEdge] = c.start
	first, weights := len(hits), c.weights
	hits = slices.Grow(hits, len(weights))
	n, instructions, peak := scanCounters(&c.state.counters[0], weights, hits[first:first+len(weights)], c.start)
	hits = hits[:first+n]
	if ticked {
		for id, turns := range c.turns {
			if i, found := slices.BinarySearchFunc(hits[first:], id, func(h Hit, id EdgeID) int { return cmp.Compare(h.Edge, id) }); found {
				hit := &hits[first+i]
				hit.Count = uint32(min(uint64(hit.Count)+turns, math.MaxUint32))
				instructions, peak = instructions+turns*uint64(weights[id]), max(peak, hit.Count)
			}
		}
		clear(c.turns)
	}
	tally.Instructions, tally.Peak = instructions, peak
	tally.RoutineWork, c.state.routineWork = c.state.routineWork, 0
	return hits, tally
}

// counterFor returns the id of a covered edge, and makes its counter ready.
func (c *CPU) counterFor(from, to uint64) EdgeID {
	e, weight := Edge{From: from, To: to, End: to}, uint16(0)
	for weight < maxBlock {
		inst, err := c.Decode(e.End)
		if err != nil {
			break
		}
		e.End, weight = inst.Next(), weight+1
		if flow := inst.Flow(); flow != x86.FlowNext && !flow.IsCall() {
			break
		}
	}
	id := c.edges.id(e)
	if id >= maxEdges {
		c.failure = errTooManyEdges
		return RuntimeEdge
	}
	if known := len(c.weights); int(id) >= known {
		c.weights = append(c.weights, make([]uint16, int(id)+1-known)...)
		c.resetCounters(known)
	}
	c.weights[id] = weight
	return id
}

// count emits the increment of an edge's counter, at the start of the block at pc. Every
// cycle has an edge that ticks, so the counters of the others may wrap unnoticed.
func (t *translator) count(id EdgeID, pc uint64, ticks bool) {
	counter := countersField.plus(2 * int32(id))
	tick := exit{reason: Tick, pc: uint32(pc), detail: uint32(id)}
	if !t.flagsLive(pc) {
		t.Inc(2, counter)
		if ticks {
			t.exitIf(x86.CondE, tick)
		}
		return
	}
	t.Store(8, spillRCX, x86.RCX)
	t.LoadZX(2, x86.RCX, counter)
	t.Lea(4, x86.RCX, at(x86.RCX, 1))
	t.Store(2, counter, x86.RCX)
	if !ticks {
		t.Load(8, x86.RCX, spillRCX)
		return
	}
	t.Lea(4, x86.RCX, at(x86.RCX, -maxSlice))
	t.exitIfRCXZero(tick)
}

// Len counts the edges in the code that has been translated.
func (t *EdgeTable) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.edges)
}
