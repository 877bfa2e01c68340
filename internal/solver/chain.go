// Package solver turns a goal on a program path into a changed input.
//
// A Chain tries its stages from the cheapest to the costliest; see Stage. All but the last are
// built in, so it works without Z3. A stage may guess freely, because every answer is checked by
// evaluating the terms before it is returned.
package solver

import (
	"cmp"
	"context"
	"os/exec"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/solver/z3"
)

// defaultMemoryMB is ample for any query that Z3 can answer in seconds.
const defaultMemoryMB = 768

// Config sets up a Chain.
type Config struct {
	// Z3 is the program to run, usually from FindZ3. If empty, only the built-in stages run.
	Z3 string
	// MemoryMB limits Z3's memory. Zero means a default.
	MemoryMB int
}

// FindZ3 returns the path of the z3 program on PATH, or "" if there is none.
func FindZ3() string {
	path, err := exec.LookPath("z3")
	if err != nil {
		return ""
	}
	return path
}

// Chain answers queries. It is for one goroutine at a time.
type Chain struct {
	z3      *z3.Solver // nil without Z3
	cache   cache
	problem problem // reused for its memory
	stats   Stats
}

// New returns a Chain. It starts Z3 only when a query needs it.
func New(cfg Config) *Chain {
	c := &Chain{}
	if cfg.Z3 != "" {
		c.z3 = z3.New(cfg.Z3, cmp.Or(cfg.MemoryMB, defaultMemoryMB))
	}
	for stage := range numStages {
		c.stats.Stages[stage].Name = stage.String()
	}
	return c
}

// Close ends Z3, if it runs.
func (c *Chain) Close() {
	if c.z3 != nil {
		c.z3.Close()
	}
}

// Stats returns the counts so far.
func (c *Chain) Stats() Stats { return c.stats }

// Solve answers q. When ctx ends it returns promptly, with the best answer so far.
func (c *Chain) Solve(ctx context.Context, q Query) Answer {
	budget := cmp.Or(q.Budget, DefaultBudget)
	deadline := time.Now().Add(budget)
	whole := deadline
	if !q.Strict {
		whole = deadline.Add(-budget / 8) // leaves time for an optimistic answer
	}
	answer := c.attempt(ctx, q, whole, q.Goal)
	if answer.Status == Sat {
		answer = c.improve(ctx, q, deadline, answer)
	} else if !q.Strict {
		if relaxed, partial := c.relax(ctx, q, deadline); partial.Status == Sat {
			answer = c.improve(ctx, relaxed, deadline, partial)
			answer.Optimistic = len(c.brokenBy(q, answer)) > 0
		}
	}
	c.stats.count(answer)
	return answer
}

// improve looks for an answer that also meets a preferred condition. Doing this second means that
// a goal with no answer is refuted once, not once for each preference.
func (c *Chain) improve(ctx context.Context, q Query, deadline time.Time, plain Answer) Answer {
	for i, preferred := range q.Prefer {
		if preferred.Eval(plain.Input) == 1 {
			break
		}
		share := time.Until(deadline) / time.Duration(len(q.Prefer)-i)
		if better := c.attempt(ctx, q, time.Now().Add(share), preferred, q.Goal); better.Status == Sat {
			return better
		}
	}
	return plain
}

// attempt runs the stages on one set of goals.
func (c *Chain) attempt(ctx context.Context, q Query, deadline time.Time, goals ...*expr.Term) Answer {
	answer := c.run(StageSlice, func(p *problem) Status {
		p.pose(ctx, q, goals, deadline)
		return Sat // if the input meets the goals as it is
	})
	answer = c.runAll(answer, quickStages)
	if answer.Status == Unknown && !c.problem.expired() {
		answer = c.attemptCostly()
	}
	return answer
}

type step struct {
	stage Stage
	solve func(*problem) Status
}

var (
	quickStages = []step{
		{StageInvert, (*problem).invert},
		{StageNarrow, (*problem).narrow},
		{StageLinear, (*problem).solveLinear},
		{StageDeduce, (*problem).deduce},
	}
	costlyStages = []step{
		{StageProbe, (*problem).invertThoroughly},
		{StageExhaustive, (*problem).enumerate},
		{StageMeet, (*problem).meet},
		{StageSearch, (*problem).search},
	}
)

// runAll runs steps for as long as the answer is unknown and there is time.
func (c *Chain) runAll(answer Answer, steps []step) Answer {
	for _, s := range steps {
		if answer.Status == Unknown && !c.problem.expired() {
			answer = c.run(s.stage, s.solve)
		}
	}
	return answer
}

// attemptCostly runs the stages that are worth a look in the cache first.
func (c *Chain) attemptCostly() Answer {
	p := &c.problem
	var effort time.Duration
	if !p.query.Cheap {
		effort = time.Until(p.deadline)
	}
	var key uint64
	var hopeless bool
	answer := c.run(StageCache, func(p *problem) Status {
		key = p.key()
		earlier, found := c.cache.get(key)
		// A second try is worth making only with much more time than the first had.
		hopeless = found && earlier.status == Unknown && effort <= earlier.effort*3/2
		return p.recall(earlier)
	})
	if answer.Status != Unknown || hopeless {
		return answer
	}
	// With no Z3 to fall back on, the searches are the last resort and go on for longer.
	p.searchWork = searchWork
	if c.z3 == nil && !p.query.Cheap {
		p.searchWork *= lastResortFactor
	}
	answer = c.runAll(answer, costlyStages)
	cutShort := p.late
	if answer.Status == Unknown && c.z3 != nil && !p.query.Cheap {
		answer = c.run(StageZ3, c.askZ3)
	}
	if answer.Status != Unknown || !cutShort && !p.z3Failed && p.ctx.Err() == nil {
		c.cache.put(key, p.outcome(answer.Status, effort))
	}
	return answer
}

const (
	// searchWork is the work for each search stage: about a millisecond, which is what the
	// easiest query costs in Z3.
	searchWork       = 200_000
	lastResortFactor = 40
)

// run runs one stage and checks what it claims. Unless it succeeds, the bytes are put back.
func (c *Chain) run(stage Stage, solve func(*problem) Status) Answer {
	p, start := &c.problem, time.Now()
	answer := Answer{Stage: stage}
	switch status := solve(p); {
	case status == Sat && p.holds():
		p.minimize()
		answer = p.answer(stage)
	case status == Unsat || p.refuted:
		answer.Status = Unsat
	default:
		p.restore()
	}
	c.stats.Stages[stage].count(answer.Status, time.Since(start))
	return answer
}
