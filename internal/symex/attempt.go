package symex

import (
	"context"
	"slices"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/goal"
	"symfuzz/internal/symex/repair"
	"symfuzz/internal/symex/search"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

var (
	// optimism drops conditions of the path when it has no answer. The replay shows where that leads.
	optimism = technique.New("optimistic")
	// checksums leaves stored checksums out of a query. To compute one again takes a run, but to solve through one can take minutes.
	checksums = technique.New("checksums")
	// repairing solves the branch at which an answer left the path.
	repairing = technique.New("repair")
)

const (
	// A query that runs out of time is asked again with four times as much, up to maxRetries times.
	// So easy queries never wait for hard ones, and the time lost to restarts is a third at most.
	firstTimeout = 250 * time.Millisecond
	maxRetries   = 2
	// optimisticGoals is how many of a task's goals are tried with conditions dropped. Nearly any
	// goal has such an answer, which takes runs to refute, so only the likeliest are worth it.
	optimisticGoals = 2
	// maxRepairs is enough for a few nested lengths, with a checksum again after each, and maxRuns for that on a few drafts.
	maxRepairs, maxRuns = 8, 20
)

// attempt is the work on one task that has goals.
type attempt struct {
	*Worker
	*search.Task
	ctx       context.Context
	runs      int  // of answers and repairs
	undecided bool // a query ran out of time
}

// meet tries to meet a goal of the task: on the same path if possible, and else by leaving it.
func (a *attempt) meet() bool {
	goals := slices.DeleteFunc(a.Goals(), func(g goal.Goal) bool { return g.Cond.IsConst() })
	return slices.ContainsFunc(goals, a.exactly) ||
		a.Retries == 0 && a.runs == 0 && slices.ContainsFunc(goals[:min(len(goals), optimisticGoals)], a.optimistically)
}

// assumption returns the assumption that the task is to break, or nil.
func (a *attempt) assumption() *semantics.Assumption {
	if a.Choice.Context == nil {
		return nil
	}
	return a.From.Steps[a.At].Assumed
}

func (a *attempt) solve(q solver.Query) (solver.Answer, bool) {
	q.Timeout = firstTimeout << (2 * a.Retries)
	answer := a.solver.Solve(a.ctx, q)
	a.work += answer.Work
	a.undecided = a.undecided || answer.Status == solver.Unknown && !q.Cheap
	return answer, answer.Status == solver.Sat
}

// query leaves out the checksums that a goal does not depend on, and adds that technique to skipped if the solver meets one.
func (a *attempt) query(g goal.Goal, skipped *technique.Set) solver.Query {
	return solver.Query{Path: a.From.Path, Prefix: a.At, Goal: g.Cond, Prefer: g.Prefer, Ignore: func(i int) bool {
		field, ok := a.From.StoredChecksum(a.From.Steps[i].Cond)
		if ok = ok && !field.Overlaps(a.From.BytesOf(g.Cond)) && a.counters.Enabled(checksums); ok {
			*skipped |= checksums
		}
		return ok
	}}
}

func (a *attempt) exactly(g goal.Goal) bool {
	var by technique.Set
	q := a.query(g, &by)
	if met, decided := a.numerically(q); decided {
		return met
	}
	if field, ok := a.From.StoredChecksum(g.Cond); ok && a.counters.Enabled(checksums) {
		stored := q
		stored.Frozen = func(offset int) bool { return !field.Has(offset) }
		if answer, ok := a.solve(stored); ok {
			return a.replay(g, answer, by|checksums)
		}
	}
	answer, ok := a.solve(q)
	if met := ok && a.replay(g, answer, by); met || !ok || by == 0 {
		return met
	}
	q.Ignore = nil
	answer, ok = a.solve(q)
	return ok && a.replay(g, answer, 0)
}

// optimistically solves for a goal without the pins, and if need be without the branches.
func (a *attempt) optimistically(g goal.Goal) bool {
	if a.assumption() != nil || a.IsFamiliar() || !trace.WorthATurn(a.Turn) || !a.counters.Enabled(optimism) {
		return false
	}
	by := optimism
	q := a.query(g, &by)
	isChecksum := q.Ignore
	q.Optimistic, q.Cheap, q.Ignore = true, a.undecided, func(i int) bool { return a.From.Steps[i].IsPin() || isChecksum(i) }
	answer, ok := a.solve(q)
	return ok && a.replay(g, answer, by)
}

// numerically solves for the values of the numbers in a goal, and writes them out. It says whether the
// goal was met, and whether that was decided: if no numbers meet it, no digits will.
func (a *attempt) numerically(q solver.Query) (met, decided bool) {
	if assumed := a.assumption(); assumed != nil && assumed.Kind == semantics.Shape || !a.counters.Enabled(repair.TextNumbers) {
		return false, false
	}
	q, write, ok := repair.OverNumbers(a.From.Trace, q)
	if !ok {
		return false, false
	}
	a.counters.Used(repair.TextNumbers, 0)
	answer, ok := a.solve(q)
	met = ok && a.replayDrafts(false, write(answer))
	return met, met || !ok
}

// replay runs an answer, and the drafts that it suggests. Bent has the techniques that let it break conditions of the path.
func (a *attempt) replay(g goal.Goal, answer solver.Answer, bent technique.Set) bool {
	kept := slices.Compact(slices.Sorted(slices.Values(append(expr.Inputs(g.Cond), answer.Changed...))))
	d, steps := repair.Draft{Input: answer.Input, Kept: kept, By: answer.By | bent}, a.At
	if a.assumption() != nil {
		steps++
	}
	var likely, unlikely []repair.Draft
	if (bent != 0 || steps > a.At) && a.counters.Enabled(repair.Resizing) {
		likely, unlikely = d.Resized(a.From.Trace, steps, answer.Changed)
	}
	if bent&optimism != 0 && a.counters.Enabled(repair.SameIndex) {
		unlikely = append(d.WithSameIndex(a.From.Trace, a.At, answer.Changed), unlikely...)
	}
	return a.replayDrafts(bent == 0, slices.Concat(likely, []repair.Draft{d}, unlikely)...)
}

// replayDrafts reports whether a draft of one answer met the goal. An exact answer is one that broke no condition of the path.
func (a *attempt) replayDrafts(exact bool, drafts ...repair.Draft) bool {
	count(a.Engine, &a.stats.Answers, 1)
	met := slices.ContainsFunc(drafts, a.follow)
	switch {
	case met || a.Choice.Context == nil:
	case exact:
		count(a.Engine, &a.stats.Diverged, 1)
	default:
		count(a.Engine, &a.stats.GuessesMissed, 1)
	}
	return met
}

// follow runs a draft, and for as long as it turns off the task's path, solves the branch where it did.
func (a *attempt) follow(d repair.Draft) (met bool) {
	for repairs := 0; d.Input != nil && a.runs < maxRuns && a.ctx.Err() == nil; repairs++ {
		a.runs++
		before := a.work
		run := a.trace(a.try(d.Input, a.By|d.By), a.From.TrackFrom, a.From.Trace)
		a.counters.Used(d.By&(optimism|checksums|repairing|repair.Resizing|repair.SameIndex), a.work-before)
		met, d.Input = a.metBy(run.Trace), nil
		if at := a.departure(run.Trace); !met && at >= 0 && run.Steps[at].IsBranch() && repairs < maxRepairs && a.counters.Enabled(repairing) {
			undecided := a.undecided // more time for the task would not help a repair
			answer, _ := a.solve(d.Flip(run.Trace, at))
			d.Input, d.By, a.undecided = answer.Input, d.By|repairing, undecided
		}
		if d.Input == nil || len(run.Entry.NewEdges) > 0 {
			a.planner.Plan(run)
		}
	}
	if met {
		a.planner.Explore(a.Task) // after planning, which judges the trace by what is new in it
		if d.By&(repairing|repair.Resizing) != 0 {
			count(a.Engine, &a.stats.Repaired, 1)
		}
	}
	return met
}

func (a *attempt) departure(tr *trace.Trace) int {
	return repair.Departure(a.From.Steps[:a.At], tr, func(s trace.Step) bool {
		return a.Choice.Context != nil && s.Place == a.Choice.Place && s.Way == a.Choice.Way
	})
}

// metBy reports whether a run did what the task wanted.
func (a *attempt) metBy(tr *trace.Trace) bool {
	if a.Choice.Context == nil {
		return tr.Failed
	}
	// An assumption that no longer holds may leave no step behind, so it is enough to get that far.
	flipped := a.From.Steps[a.At]
	anyOtherWay := !flipped.LeadsToCode(a.Choice.Way)
	turns := func(steps []trace.Step) []trace.Step {
		return slices.DeleteFunc(slices.Clone(steps), func(s trace.Step) bool { return s.Place != flipped.Place || s.Assumed != nil })
	}
	if turn, now := len(turns(a.From.Steps[:a.At])), turns(tr.Steps); flipped.Assumed == nil && turn < len(now) {
		return now[turn].Way == a.Choice.Way || anyOtherWay && now[turn].Way != flipped.Way
	}
	return anyOtherWay && a.departure(tr) < 0
}
