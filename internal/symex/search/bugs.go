package search

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/symex/goal"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

var (
	accessing = technique.New("access")   // moves an access out of its object
	dividing  = technique.New("division") // makes a division trap
	looping   = technique.New("loop")     // gives a loop many more turns
)

// nearSite is how many steps on each side of a site may be the test of a loop around it.
// A loop that the compiler unrolled or vectorized tests its count a few times, and not once a turn.
const nearSite = 3

// askForBug plans a query for a bug. The first for each state of the program costs the least.
func (p *plan) askForBug(kind technique.Set, h trace.Hazard, cost float64) {
	group := expr.Hash(uint64(kind), h.Place, h.Progress, uint64(h.Kind))
	t := &Task{Kind: kind, ID: p.question(kind, h.At, group, h.Operands), At: h.At, Goals: h.Goals, target: h.Target, group: group, cost: cost}
	if p.planned.Has(t.ID) {
		return
	}
	if !p.explored.Add(expr.Hash(group, p.before[h.At].state)) {
		t.cost += newContext.cost()
	}
	if h.Target == trace.NoTarget {
		t.cost += newContext.cost() - weightBonus(p.Suspicion(h.Stack()))
	}
	p.offer(t)
}

func (p *plan) hazards() {
	for _, h := range p.Hazards {
		if h.Kind == trace.Division {
			p.askForBug(dividing, h, 0)
		} else {
			p.askForBug(accessing, h, 0)
		}
	}
}

// lastVisits returns the last visit to each target. With no target, the end of the run stands in for one.
func (p *plan) lastVisits() (last []trace.Visit) {
	if len(p.tracer.Wanted) == 0 {
		return []trace.Visit{{Event: trace.Event{At: len(p.Steps)}, Target: trace.NoTarget}}
	}
	seen := map[int]bool{}
	for _, v := range slices.Backward(p.Visits) {
		if !seen[v.Target] {
			last, seen[v.Target] = append(last, v), true
		}
	}
	return last
}

// askForTurns plans a query for a greater count of a loop, if its test at a step compares one.
func (p *plan) askForTurns(step, target int, cost float64) {
	s, b := p.Steps[step], p.Terms
	if count := p.Compared(s.Cond); count != nil {
		h := trace.Hazard{Event: trace.Event{Context: s.Context, At: step}, Target: target}
		h.Operands, h.Goals = count.Hash(), func() []goal.Goal { return goal.LongLoop(b, count) }
		p.askForBug(looping, h, cost)
	}
}

// lastTurn is a pair of steps at one branch, which compared the same value and went different ways.
type lastTurn struct{ entered, left int }

func (p *plan) lastTurns() (turns []lastTurn) {
	previous := map[uint64]int{}
	for i, s := range p.Steps {
		if !s.IsBranch() || s.InRuntime {
			continue
		}
		if j, again := previous[s.Place]; again && p.Steps[j].Way != s.Way && p.Compared(s.Cond) == p.Compared(p.Steps[j].Cond) {
			turns = append(turns, lastTurn{j, i})
		}
		previous[s.Place] = i
	}
	return turns
}

// loops asks for more turns of the loops around the sites, or with no target of any loop.
func (p *plan) loops() {
	turns := p.lastTurns()
	for _, v := range p.lastVisits() {
		for _, turn := range turns {
			if v.Target == trace.NoTarget || turn.entered < v.At && v.At <= turn.left {
				p.askForTurns(turn.left, v.Target, 0)
			}
		}
		for i := max(0, v.At-nearSite); i < min(v.At+nearSite, len(p.Steps)); i++ {
			if s := p.Steps[i]; s.IsBranch() && !s.InRuntime && sameFunction(v.Context, s.Context) {
				p.askForTurns(i, v.Target, guessCost)
			}
		}
	}
}

func sameFunction(a, b *trace.Context) bool {
	if a == nil || a.Location.Module == nil || a.Location.Module != b.Location.Module {
		return false
	}
	extent, ok := a.Location.Module.ExtentAt(a.Location.Addr)
	return ok && extent.Contains(b.Location.Addr)
}
