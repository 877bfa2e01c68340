package symex

import (
	"context"
	"slices"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
)

// A query that runs out of time goes back on the agenda with budgetGrowth times as much, up to lastBudget.
// So easy queries never wait for hard ones, and the time lost to restarts is a third at most.
const (
	firstBudget  = 250 * time.Millisecond
	budgetGrowth = 4
	lastBudget   = 16 * firstBudget
)

// looseGoals is how many of a task's goals are tried with conditions dropped. Nearly any
// goal has such an answer, which takes runs to refute, so only the likeliest are worth it.
const looseGoals = 2

// attempt is the work on one task that has goals.
type attempt struct {
	*Engine
	*task
	ctx context.Context
	// runs counts the answers and repairs that were run.
	runs int
	// undecided says that a query ran out of time.
	undecided bool
	// last is the latest run, and kept has the bytes that were solved for it.
	kept    []int
	last    *trace
	numeric *numeric // made on first use
}

// pursue tries to meet a goal of a task: on the same path if possible, and else by bending the path.
func (e *Engine) pursue(ctx context.Context, t *task) {
	if !e.isOpen(t) {
		return
	}
	a := &attempt{Engine: e, task: t, ctx: ctx}
	goals := slices.DeleteFunc(t.goals(), func(g goal) bool { return g.cond.IsConst() })
	met := slices.ContainsFunc(goals, a.exactly)
	if !met && t.budget == 0 && a.runs == 0 {
		met = slices.ContainsFunc(goals[:min(len(goals), looseGoals)], a.loosely)
	}
	if !met && a.deservesChase() {
		met = a.chase() || t.isChoice() && a.lengthen()
	}
	if !met {
		a.enter()
	}
	switch {
	case met:
		e.counts.tasks[t.kind].Met++
	case a.undecided && a.queryBudget() < lastBudget:
		t.budget = a.queryBudget() * budgetGrowth
		t.cost += retryCost
		e.agenda.add(t)
	}
}

func (a *attempt) queryBudget() time.Duration { return max(a.budget, firstBudget) }

func (a *attempt) query(g goal) solver.Query {
	return solver.Query{Path: a.trace.path, Prefix: a.at, Goal: g.cond, Prefer: g.prefer, Budget: a.queryBudget(), Strict: true}
}

func (a *attempt) solve(q solver.Query) (solver.Answer, bool) {
	answer := a.solver.Solve(a.ctx, q)
	a.undecided = a.undecided || answer.Status == solver.Unknown && !q.Cheap
	return answer, answer.Status == solver.Sat
}

// exactly solves for a goal under the whole path. Checksums are left out at first:
// to compute one again takes a run, but to solve through one can take minutes.
func (a *attempt) exactly(g goal) bool {
	q, skipped := a.query(g), false
	q.Ignore = func(i int) bool {
		skip := a.isChecksumOver(i, g)
		skipped = skipped || skip
		return skip
	}
	if met, settled := a.numerically(q); settled {
		return met
	}
	if field, ok := a.trace.storedChecksum(g.cond); ok {
		stored := q
		stored.Frozen = func(offset int) bool { return !field.has(offset) }
		if answer, ok := a.solve(stored); ok {
			return a.replay(g, answer, !skipped)
		}
	}
	for _, easier := range a.shortcuts(q) {
		if answer, ok := a.solve(easier); ok {
			return a.replay(g, answer, !skipped)
		}
	}
	answer, ok := a.solve(q)
	if !ok || a.replay(g, answer, !skipped) {
		return ok
	}
	if skipped {
		answer, ok = a.solve(a.query(g))
		return ok && a.replay(g, answer, true)
	}
	return false
}

// isChecksumOver reports whether a step checks a stored checksum that a goal does not depend on.
func (a *attempt) isChecksumOver(step int, g goal) bool {
	field, ok := a.trace.storedChecksum(a.trace.steps[step].cond)
	return ok && !field.overlaps(a.trace.spans.of(g.cond))
}

// loosely solves for a goal without the pins, and if need be without some branches. The replay shows where that leads.
func (a *attempt) loosely(g goal) bool {
	if a.kind == assumedTask || a.novelty == familiar || !yieldsTasks(a.agenda.lines[a.line].turns+1) {
		return false
	}
	q := a.query(g)
	q.Strict = false
	q.Cheap = a.undecided
	q.Ignore = func(i int) bool {
		assumed := a.trace.steps[i].assumed
		return assumed != nil && assumed.Pinned != nil || a.isChecksumOver(i, g)
	}
	answer, ok := a.solve(q)
	return ok && a.replay(g, answer, false)
}

// numerically solves for the values of the numbers in a goal, and writes them out. It says whether the
// goal was met, and whether that was settled: if no numbers meet it, no digits will.
func (a *attempt) numerically(q solver.Query) (met, settled bool) {
	if a.kind == assumedTask && a.trace.steps[a.at].assumed.Kind == semantics.Shape || !a.trace.mentionsNumber(q.Goal) {
		return false, false
	}
	if a.numeric == nil {
		a.numeric = newNumeric(a.trace)
	}
	q = a.numeric.restate(q)
	if slices.ContainsFunc(expr.Inputs(q.Goal), q.Frozen) { // it looks at the digits themselves
		return false, false
	}
	answer, ok := a.solve(q)
	if !ok {
		return false, true
	}
	met = a.replayDrafts(false, 0, a.numeric.write(answer))
	return met, met
}
