package symex

import (
	"math"
	"time"

	"symfuzz/internal/program"
)

// Costs rank tasks, the lowest first. They are logarithms of a share of the time:
// a line whose tasks cost effortCost more gets half as much.
const (
	effortCost = 1.5

	// stageCost is for each ordered site that has yet to run before the last.
	stageCost = 2.0
	// distanceCost is for each doubling of the distance to the next site.
	distanceCost = 0.75
	// lostCost takes the place of distanceCost where the graph has no path to that site.
	// The graph may be wrong, and other code may set up the state that the path needs.
	lostCost = 8.0

	// passedCost is for a choice that leads nearer than the one made, when the run got as near anyway.
	passedCost = 1.5
	// asideCost is for a choice that leads no nearer than the one made.
	asideCost = 2.5
	// noveltyCost is for each level of novelty that a choice lacks.
	noveltyCost = 1.5

	// approachBonus is taken off a line whose answer came nearer than its parent, and as near as any run.
	// The choice leads the right way, and may get further in another state.
	approachBonus = 6.0

	// assumedCost is for changing a pinned value, which seldom leads to other code, and for branches of the C library.
	assumedCost = 3.0
	// widenCost is for changing an early choice of the input that came nearest, in the hope that the rest still holds.
	widenCost = 4.0
	// growCost puts growing an input after the flips that lead straight on.
	growCost = 1.5
	// guessCost is for a bug query with no sign that its site is in danger.
	guessCost = 2.0
	// retryCost is for asking again with more time.
	retryCost = 1.0
	// revisitCost is for tracing an input a second time.
	revisitCost = 4.0
	// doneCost is for a task whose target has been exposed since it was ranked.
	doneCost = 8.0
)

// burdenOf is the cost of building on a run of so many nanoseconds. Below a millisecond it is next to nothing.
func burdenOf(nanos uint64) float64 {
	return effortCost * math.Log2(1+float64(nanos)/float64(time.Millisecond))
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
func (c choice) keys() [familiar]uint64 {
	context := mix(c.key(), c.spot.progress)
	return [familiar]uint64{newCode: mix(c.spot.pc, c.way, uint64(c.entry)), newContext: context, newState: mix(context, c.state)}
}

// noveltyOf grades a choice that a task would make.
func (e *Engine) noveltyOf(t *task) novelty {
	for level, key := range t.choice.keys() {
		if !e.explored.has(key) && (novelty(level) != newCode || !e.coveredElsewhere(t)) {
			return novelty(level)
		}
	}
	return familiar
}

// coveredElsewhere reports whether the host has an input that makes a task's choice, or the choice leads to no code of its own.
func (e *Engine) coveredElsewhere(t *task) bool {
	to, ok := e.machine.Locate(t.choice.way)
	switch {
	case t.kind == selectTask:
		return true
	case t.kind == keywordTask || t.choice.entry > 0:
		return false
	case !ok || t.choice.spot.inRuntime || t.kind == assumedTask:
		return true
	case t.kind == jumpTask:
		return e.host.Covered(program.Location{}, to)
	}
	return e.host.Covered(t.choice.spot.loc, to)
}

// note records that a run made a choice, and returns how novel that was.
func (e *Engine) note(c choice) novelty {
	grade := familiar
	for level, key := range c.keys() {
		if e.explored.add(key) {
			grade = min(grade, novelty(level))
		}
	}
	return grade
}

// price returns a waiting task's cost in the light of what has happened since it was ranked.
func (e *Engine) price(t *task) float64 {
	cost := t.cost
	if t.choice.spot != nil {
		if now := e.noveltyOf(t); now > t.novelty {
			cost += now.cost() - t.novelty.cost()
			t.novelty = now
		}
	}
	if t.standing != nil {
		if now := e.lagCost(t); now > t.standing.cost {
			cost += now - t.standing.cost
			t.standing.cost = now
		}
	}
	if t.trace != nil && t.target != noTarget && !e.compass.wanted[t.target] {
		cost += doneCost
		t.target = noTarget
	}
	return cost
}
