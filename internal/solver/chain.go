// Package solver turns a goal on a program path into a changed input.
//
// A Chain tries its stages from the cheapest to the costliest. All but the last are built in, so it works
// without Z3. A stage may guess freely, because every answer is checked by evaluating the terms.
package solver

import (
	"context"
	"os/exec"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/solver/z3"
	"symfuzz/internal/technique"
)

const (
	// z3MemoryMB is ample for any query that Z3 can answer in seconds.
	z3MemoryMB = 768
	// evaluationWork is about what evaluating one node takes, and compileWork what adding one to a problem does.
	evaluationWork, compileWork = 8 * time.Nanosecond, 100 * time.Nanosecond
)

type stage struct {
	technique technique.Set
	solve     func(*problem) Status
}

var (
	slicing = technique.Required("slice")
	stages  = []stage{{inversion, (*problem).invert}, {narrowing, (*problem).narrow}, {probing, (*problem).invertThoroughly}, {smt, (*problem).askZ3}}
)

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
	z3       *z3.Solver // nil without Z3
	tally    *Tally
	counters *technique.Counters
	problem  problem // reused for its memory
	work     time.Duration
}

// New returns a Chain. It starts the program at z3Path, if that is not empty, only when a query needs it.
func New(z3Path string, tally *Tally, counters *technique.Counters) *Chain {
	c := &Chain{tally: tally, counters: counters}
	if z3Path != "" {
		c.z3 = z3.New(z3Path, z3MemoryMB)
	}
	return c
}

// Close ends Z3, if it runs.
func (c *Chain) Close() {
	if c.z3 != nil {
		c.z3.Close()
	}
}

// Solve answers q. When ctx ends it returns promptly, with the best answer so far.
func (c *Chain) Solve(ctx context.Context, q Query) Answer {
	c.work = 0
	deadline := time.Now().Add(q.Timeout)
	whole := deadline
	if q.Optimistic {
		whole = deadline.Add(-q.Timeout / 8) // leaves time for the goal alone
	}
	answer := c.attempt(ctx, q, whole, q.Goal)
	dropped := answer.Status != Sat && q.Optimistic
	if dropped {
		if loose, rest := c.dropPath(ctx, q, deadline); loose.Status == Sat {
			answer, q = loose, rest
		}
	}
	// Preferences come second, so that a goal with no answer is refuted once, and not once for each.
	for i, preferred := range q.Prefer {
		if answer.Status != Sat || preferred.Eval(answer.Input) == 1 {
			break
		}
		share := time.Until(deadline) / time.Duration(len(q.Prefer)-i)
		if better := c.attempt(ctx, q, time.Now().Add(share), preferred, q.Goal); better.Status == Sat {
			answer = better
			break
		}
	}
	answer.Optimistic, answer.Work = dropped && answer.Status == Sat, c.work
	c.tally.countQuery(answer)
	return answer
}

// attempt runs the stages on one set of goals.
func (c *Chain) attempt(ctx context.Context, q Query, deadline time.Time, goals ...*expr.Term) Answer {
	p := &c.problem
	p.work, p.z3Time = 0, 0
	answer := c.run(stage{slicing, func(p *problem) Status {
		p.pose(ctx, c, q, goals, deadline)
		return Sat // if the input meets the goals as it is
	}})
	for _, s := range stages {
		absent := s.technique == smt && (c.z3 == nil || q.Cheap)
		if answer.Status == Unknown && !absent && c.counters.Enabled(s.technique) && !p.expired() {
			answer = c.run(s)
		}
	}
	c.work += compileWork * time.Duration(len(p.nodes))
	return answer
}

// run runs one stage and checks what it claims. Unless it succeeds, the bytes are put back.
func (c *Chain) run(s stage) (answer Answer) {
	p := &c.problem
	start, before := time.Now(), p.spentWork()
	p.by = 0
	switch status := s.solve(p); {
	case status == Sat && p.holds():
		p.minimize()
		answer = p.answer()
	case status == Unsat || p.refuted:
		answer.Status = Unsat
	default:
		p.restore()
	}
	answer.By, c.work = s.technique|p.by, c.work+p.spentWork()-before
	c.counters.Used(s.technique, p.spentWork()-before)
	c.tally.countStage(s.technique.String(), answer.Status, time.Since(start))
	return answer
}
