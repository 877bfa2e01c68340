package solver

import (
	"testing"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// run builds the terms and the path of one imagined execution.
type run struct {
	*expr.Builder
	path *Path
}

func newRun(input []byte) run { return run{expr.NewBuilder(input), NewPath(input)} }

// word reads a little-endian number of size bytes.
func (r run) word(offset, size int) *expr.Term {
	t := r.Input(offset)
	for i := 1; i < size; i++ {
		t = r.Concat(r.Input(offset+i), t)
	}
	return t
}

// like returns a constant of x's width.
func (r run) like(x *expr.Term, v uint64) *expr.Term { return r.Const(v, x.Width()) }

func (r run) is(x *expr.Term, v uint64) *expr.Term    { return r.Eq(x, r.like(x, v)) }
func (r run) below(x *expr.Term, v uint64) *expr.Term { return r.Ult(x, r.like(x, v)) }
func (r run) above(x *expr.Term, v uint64) *expr.Term { return r.Ult(r.like(x, v), x) }
func (r run) plus(x *expr.Term, v uint64) *expr.Term  { return r.Add(x, r.like(x, v)) }
func (r run) times(x *expr.Term, v uint64) *expr.Term { return r.Mul(x, r.like(x, v)) }
func (r run) shr(x *expr.Term, n uint64) *expr.Term   { return r.LShr(x, r.like(x, n)) }
func (r run) shl(x *expr.Term, n uint64) *expr.Term   { return r.Shl(x, r.like(x, n)) }

// branch records cond the way that it went.
func (r run) branch(cond *expr.Term) {
	if cond.Value() == 0 {
		cond = r.Not(cond)
	}
	r.path.Add(cond)
}

// query has a timeout that no passing test comes near, so that none depends on timing.
func (r run) query(goal *expr.Term) Query {
	return Query{Path: r.path, Prefix: r.path.Len(), Goal: goal, Timeout: time.Minute}
}

func newChain(z3Path string) *Chain { return New(z3Path, NewTally(Stats{}), &technique.Counters{}) }

func builtIn() *Chain { return newChain("") }

func withZ3(t testing.TB) *Chain {
	t.Helper()
	if FindZ3() == "" {
		t.Skip("z3 is not on PATH")
	}
	c := newChain(FindZ3())
	t.Cleanup(c.Close)
	return c
}

// solve answers q, and checks a solution with the plain evaluator of terms.
func solve(t testing.TB, c *Chain, q Query, want Status) Answer {
	t.Helper()
	a := c.Solve(t.Context(), q)
	if a.Status != want {
		t.Fatalf("%v: got %v from stage %v, want %v (%s)", q.Goal, a.Status, a.By, want, c.tally.Stats().LastZ3Error)
	}
	checkAnswer(t, q, a)
	return a
}

func checkAnswer(t testing.TB, q Query, a Answer) {
	t.Helper()
	if a.Status != Sat {
		return
	}
	if q.Goal.Eval(a.Input) != 1 {
		t.Fatalf("stage %v: %x does not meet %v", a.By, a.Input, q.Goal)
	}
	broken := false
	for i, cond := range q.Path.constraints[:q.Prefix] {
		broken = broken || (q.Ignore == nil || !q.Ignore(i)) && cond.Eval(a.Input) != 1
	}
	if broken && !a.Optimistic || a.Optimistic && !q.Optimistic {
		t.Fatalf("stage %v: %x breaks the path: %t, is optimistic: %t, may be: %t", a.By, a.Input, broken, a.Optimistic, q.Optimistic)
	}
}
