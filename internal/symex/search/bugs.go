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
	for _, v := range slices.Backward(p.Visits) {
		if !slices.ContainsFunc(last, func(o trace.Visit) bool { return o.Target == v.Target }) {
			last = append(last, v)
		}
	}
	return last
}

// askForTurns plans a query for a greater count of a loop, if its test compares one.
func (p *plan) askForTurns(h trace.Hazard, count *expr.Term, cost float64) {
	if b := p.Terms; count != nil {
		h.Operands, h.Goals = count.Hash(), func() []goal.Goal { return goal.LongLoop(b, count) }
		p.askForBug(looping, h, cost)
	}
}

// loops asks for more turns of the loops around the sites, or with no target of any loop.
func (p *plan) loops() {
	for _, v := range p.lastVisits() {
		previous := map[uint64]int{}
		for i, s := range p.Steps {
			if !s.IsBranch() || s.InRuntime {
				continue
			}
			j, again := previous[s.Place]
			previous[s.Place] = i
			h := trace.Hazard{Event: trace.Event{Context: s.Context, At: i}, Target: v.Target}
			exits := again && p.Steps[j].Way != s.Way && (v.Target == trace.NoTarget || j < v.At && v.At <= i)
			switch {
			case exits && p.Compared(s.Cond) == p.Compared(p.Steps[j].Cond):
				p.askForTurns(h, p.Compared(s.Cond), 0)
			case v.At-nearSite <= i && i < v.At+nearSite && sameFunction(v.Context, s.Context):
				p.askForTurns(h, p.Compared(s.Cond), guessCost)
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
