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

// attempt is the work on one task that has goals.
type attempt struct {
	*Engine
	*task
	ctx context.Context
	// runs counts the answers and repairs that were run.
	runs int
	// undecided says that a query ran out of time.
	undecided bool
}

// pursue tries to meet a goal of a task: on the same path if possible, and else by bending the path.
func (e *Engine) pursue(ctx context.Context, t *task) {
	a := &attempt{Engine: e, task: t, ctx: ctx}
	goals := slices.DeleteFunc(t.goals(), func(g goal) bool { return g.cond.IsConst() })
	met := slices.ContainsFunc(goals, a.exactly)
	if !met && t.budget == 0 && a.runs == 0 {
		met = a.withLongerNumbers(goals) || slices.ContainsFunc(goals, a.loosely)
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
	if field, ok := a.trace.storedChecksum(g.cond); ok {
		stored := q
		stored.Frozen = func(offset int) bool { return !field.has(offset) }
		if answer, ok := a.solve(stored); ok {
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
	if a.kind == assumedTask || a.novelty == familiar {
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

// withLongerNumbers gives the numbers in the goals a sign and more digits, and asks again.
func (a *attempt) withLongerNumbers(goals []goal) bool {
	if len(a.trace.numbers) == 0 || a.kind == assumedTask {
		return false
	}
	var conds []*expr.Term
	for _, g := range goals {
		conds = append(conds, g.cond)
	}
	input := padNumbers(a.trace.input, a.trace.numbers, expr.Inputs(conds...))
	if input == nil || a.traced.has(a.inputKey(input, a.trace.trackFrom)) {
		return false
	}
	var again *task
	for _, t := range a.plan(a.run(input, a.trace.trackFrom)) {
		if again == nil && t.line == a.line && t.goals != nil && t.trace.turnAt(t.at) == a.trace.turnAt(a.at) {
			again = t
		} else {
			a.agenda.add(t)
		}
	}
	if again != nil {
		a.pursue(a.ctx, again)
	}
	return again != nil
}

// turnAt counts the program's own choices among the first steps, which padding does not change.
func (tr *trace) turnAt(steps int) (turn int) {
	for _, s := range tr.steps[:steps] {
		if s.isOwnChoice() {
			turn++
		}
	}
	return turn
}

// isOwnChoice reports whether a step is a branch or jump in the program's own code.
func (s step) isOwnChoice() bool { return hasDestination(s, s.way) && !s.spot.inRuntime }

// padNumbers pads the numbers that hold any of the offsets: to fit 32 bits, or if they do, 64. It returns nil if none can grow.
func padNumbers(input []byte, numbers []semantics.Number, offsets []int) []byte {
	numbers = slices.Clone(numbers)
	slices.SortStableFunc(numbers, func(x, y semantics.Number) int { return y.Digits.Offset - x.Digits.Offset })
	numbers = slices.CompactFunc(numbers, func(x, y semantics.Number) bool { return x.Digits.Offset == y.Digits.Offset })
	for _, largest := range []uint64{1<<32 - 1, 1<<63 - 1} {
		padded := input
		for _, n := range numbers {
			if !slices.ContainsFunc(offsets, span{n.Digits.Offset, n.Digits.Offset + n.Digits.Len}.has) {
				continue
			}
			if longer := n.Pad(padded, digitsOf(largest, n.Base), true); longer != nil {
				padded = longer
			}
		}
		if len(padded) > len(input) {
			return padded
		}
	}
	return nil
}

func digitsOf(v uint64, base int) (digits int) {
	for ; v > 0; v /= uint64(base) {
		digits++
	}
	return digits
}
