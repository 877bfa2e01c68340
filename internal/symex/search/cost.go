package search

import (
	"math"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/symex/trace"
)

// Costs rank tasks, the lowest first. They are logarithms of a share of the work:
// a group whose tasks cost effortCost more gets half as much.
const (
	effortCost = 1.5

	// stageCost is for each ordered site that has yet to run before the last. It outweighs a few doublings of the distance.
	stageCost = 2.0
	// distanceCost is for each doubling of the distance to the next site, so that four times the distance gets half the work.
	distanceCost = effortCost / 2
	// lostCost is added where the graph has no path to that site. Such tasks still get a little:
	// the graph may be wrong, and other code may set up the state that the path needs.
	lostCost = 8.0

	// passedCost is for a choice that leads nearer than the one made, when the run got as near anyway.
	passedCost = effortCost
	// asideCost is for a choice that leads no nearer than the one made, and so can only set some state.
	asideCost = 2.5
	// noveltyCost is for each level of novelty that a choice lacks.
	noveltyCost = effortCost
	// assumedCost is for changing a pinned value, which seldom leads to other code, and for branches of the C library.
	assumedCost = 2 * effortCost
	// growCost puts growing an input after the flips that lead straight on.
	growCost = effortCost
	// guessCost is for a bug query with no sign that its site is in danger.
	guessCost = 2.0
	// retryCost is for asking again with more time, which the group's effort will pay for too.
	retryCost = 1.0
	// revisitCost is for tracing an input a second time, which most often finds its tasks done by others.
	revisitCost = 4.0
	// doneCost is for a task whose target has been exposed since it was ranked.
	doneCost = lostCost
)

// slowCost is that of building on a run of so much work. Below a millisecond it is next to nothing.
func slowCost(work time.Duration) float64 { return effortCost * math.Log2(1+work.Seconds()*1000) }

// weightBonus is taken off for a ranked site. A weight of 1 then gets two and a half times the work of an ordinary place.
func weightBonus(weight float64) float64 { return max(0, 2+0.4*math.Log2(weight)) }

// heading says how near the most promising target is.
type heading struct {
	target, stage int
	cost          float64
	lost          bool // the graph has no path to the target's next site
}

// best returns the heading of the most promising target that is still wanted. Pooled targets have none.
func (p *Planner) best(measure func(target int) (stage int, distance float64)) heading {
	best := heading{target: trace.NoTarget}
	for _, target := range p.tracer.Wanted {
		if p.Focus.Pooled() {
			break
		}
		stage, distance := measure(target)
		left := max(len(p.Targets[target].Sites)-1-stage, 0)
		h := heading{target, len(p.Targets[target].Sites) - 1 - left, stageCost*float64(left) + min(distanceCost*math.Log2(1+distance), lostCost), math.IsInf(distance, 1)}
		if h.lost {
			h.cost += lostCost
		}
		if best.target == trace.NoTarget || h.cost < best.cost {
			best = h
		}
	}
	return best
}

// headingOf returns the best heading of any code that a run covered.
func (p *Planner) headingOf(e *corpus.Entry) heading {
	return p.best(func(target int) (int, float64) { return e.Progress.Stage(target), p.Focus.Nearest(target, e) })
}

// toward returns the heading after going from a context to an address in the same frame, or in a callee.
func (p *Planner) toward(c *trace.Context, addr uint64, call bool) heading {
	key := expr.Hash(c.Key, addr, p.epoch)
	h, ok := p.headings.Get(key)
	if !ok {
		to, _ := p.tracer.Machine.Locate(addr)
		callers := c.Callers
		if call {
			callers = append([]program.Location{{Module: c.Location.Module, Addr: c.Location.Addr + 1}}, callers...)
		}
		h = p.best(func(target int) (int, float64) {
			if distance, ok := p.Focus.Toward(target, c.Stages[target], to, callers); ok {
				return c.Stages[target], distance
			}
			return c.Stages[target], math.Inf(1)
		})
		p.headings.Put(key, h)
	}
	return h
}

// novelty grades a choice by the closest thing to it that a run has done.
type novelty uint8

const (
	newCode    novelty = iota // no input has gone this way
	newContext                // not from these callers, or not at this stage
	newState                  // not after the same earlier choices
	familiar
)

func (n novelty) cost() float64 { return noveltyCost * float64(n) }

// keys returns what identifies the choice at each level of novelty.
func (c Choice) keys() [familiar]uint64 {
	context := expr.Hash(c.key(), c.Progress)
	return [familiar]uint64{newCode: expr.Hash(c.PC, c.Way), newContext: context, newState: expr.Hash(context, c.state)}
}

// noveltyOf grades a choice that a task would make.
func (s *Searcher) noveltyOf(t *Task) novelty {
	for level, key := range t.Choice.keys() {
		if !s.explored.Has(key) && (novelty(level) != newCode || !t.covered()) {
			return novelty(level)
		}
	}
	return familiar
}

// Explore records that a run made a task's choice.
func (s *Searcher) Explore(t *Task) {
	if t.Choice.Context != nil {
		s.explore(t.Choice)
	}
}

// explore returns how novel the choice was.
func (s *Searcher) explore(c Choice) novelty {
	grade := familiar
	for level, key := range c.keys() {
		if s.explored.Add(key) {
			grade = min(grade, novelty(level))
		}
	}
	return grade
}

// price returns a waiting task's cost in the light of what has happened since it was ranked. The caller holds the lock.
func (p *Planner) price(t *Task) float64 {
	cost := t.cost
	if t.Choice.Context != nil {
		now := max(p.noveltyOf(t), t.novelty)
		cost, t.novelty = cost+(now-t.novelty).cost(), now
	}
	if m := t.matches; m != nil {
		now := max(t.lagCost(p.mostMatches[m.stage]), m.cost)
		cost, m.cost = cost+(now-m.cost), now
	}
	if t.target != trace.NoTarget && !p.tracer.IsWanted(t.target) {
		cost, t.target = cost+doneCost, trace.NoTarget
	}
	return cost
}
