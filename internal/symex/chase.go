package symex

import (
	"math/bits"
	"slices"
)

const (
	// maxChaseRuns is enough to move each digit of a short number to another class of characters.
	maxChaseRuns = 16
	// maxLengthening is enough for a decimal number of 32 bits.
	maxLengthening = 10
)

// deservesChase reports whether a task that has no answer on its own path is worth
// a search for a path on which it has one. That takes runs, so a line gets ever fewer.
func (a *attempt) deservesChase() bool {
	aimed := a.kind.asksForBug() && a.target != noTarget || a.isChoice() && a.novelty <= newContext
	return aimed && a.budget == 0 && !a.undecided && bits.OnesCount(uint(a.agenda.lines[a.line].turns+1)) == 1
}

// isChoice reports whether a task is to change a branch or jump of the program's own.
func (t *task) isChoice() bool {
	return (t.kind == branchTask || t.kind == jumpTask) && t.trace.steps[t.at].isOwnChoice()
}

// chase goes on from an answer that left the path. A decoder with a branch for each class of
// characters has other terms on each path, so the goal has to be solved again where the run went.
func (a *attempt) chase() bool {
	seen, limit := map[uint64]bool{}, a.counts.Runs+maxChaseRuns
	for tr := a.last; tr != nil && a.ctx.Err() == nil; {
		if a.metBy(tr) {
			return true
		}
		key := a.inputKey(tr.input, 0)
		if seen[key] || a.counts.Runs >= limit {
			break
		}
		seen[key] = true
		at := -1 // a run that gets to a site brings bug queries of its own
		if a.isChoice() {
			at = a.counterpart(tr)
		}
		if at < 0 {
			tr = a.rescue(tr)
		} else if tr.steps[at].cond.Hash() == a.trace.steps[a.at].cond.Hash() {
			break
		} else if again, g := a.resume(tr, at); again.exactly(g) || again.runs == 0 && again.loosely(g) {
			return true
		} else {
			tr = again.last
		}
	}
	return false
}

// rescue takes a run that left the path at a test of a character's class and gave up
// soon after, and returns one that goes the other way at its last choice.
func (a *attempt) rescue(tr *trace) *trace {
	const soon = 4
	left := a.departure(tr)
	if left < 0 || isMatch(positive(tr.steps[left].cond)) || tr.spans.of(tr.steps[left].cond).len() != 1 {
		return nil
	}
	for at := len(tr.steps) - 1; left <= at && at < left+soon; at-- {
		if s := tr.steps[at]; s.kind == branchTask && s.isOwnChoice() {
			q := a.query(goal{cond: tr.terms.Not(s.cond)})
			q.Path, q.Prefix, q.Cheap = tr.path, at, true
			if answer, ok := a.solve(q); ok {
				again := &attempt{Engine: a.Engine, task: a.task, ctx: a.ctx}
				again.follow(draft{answer.Input, slices.Compact(slices.Sorted(slices.Values(append(answer.Changed, a.kept...))))})
				return again.last
			}
		}
	}
	return nil
}

// lengthen repeats the last byte that the goal depends on, for as long as the goal then depends
// on more. That makes room in a number or a word that the program reads in a loop of its own.
func (a *attempt) lengthen() bool {
	tr, field := a.trace, a.trace.spans.of(a.trace.steps[a.at].cond)
	for range maxLengthening {
		if field.hi > len(tr.input) || len(tr.input) >= maxInput || a.ctx.Err() != nil {
			break
		}
		tr = a.run(slices.Concat(tr.input[:field.hi], tr.input[field.hi-1:]), a.trace.trackFrom, a.trace)
		at := a.counterpart(tr)
		if at < 0 {
			break
		}
		if a.metBy(tr) {
			met, _ := a.follow(draft{input: tr.input})
			return met
		}
		longer := tr.spans.of(tr.steps[at].cond)
		if longer.len() <= field.len() {
			break
		}
		if again, g := a.resume(tr, at); again.exactly(g) {
			return true
		}
		field = longer
	}
	return false
}

// resume returns the task's attempt and goal, moved to a step of another run.
func (a *attempt) resume(tr *trace, at int) (*attempt, goal) {
	moved := *a.task
	moved.trace, moved.at = tr, at
	g := goal{cond: tr.terms.Not(tr.steps[at].cond)}
	if jump := tr.steps[at].jump; jump != nil && hasDestination(tr.steps[at], a.choice.way) {
		g.cond = is(tr.terms, jump.Target, a.choice.way)
	}
	return &attempt{Engine: a.Engine, task: &moved, ctx: a.ctx}, g
}
