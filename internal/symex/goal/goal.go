// Package goal states bugs as conditions for the solver: an access outside its object, or a loop that runs long.
package goal

import "symfuzz/internal/expr"

// Goal is a condition to solve for, with extra conditions that would make an answer better, the best first.
type Goal struct {
	Cond   *expr.Term
	Prefer []*expr.Term
}

// Is returns the condition that a term has a value.
func Is(b *expr.Builder, t *expr.Term, value uint64) *expr.Term {
	return b.Eq(t, b.Const(value, t.Width()))
}

// within returns the condition lo <= t <= hi, unsigned.
func within(b *expr.Builder, t *expr.Term, lo, hi uint64) *expr.Term {
	hi = min(hi, expr.Mask(t.Width()))
	if lo > hi {
		return b.Bool(false)
	}
	return b.And(b.Ule(b.Const(lo, t.Width()), t), b.Ule(t, b.Const(hi, t.Width())))
}

// LongLoop asks for a much larger value of what a loop's last test compares, which stands for its count.
func LongLoop(b *expr.Builder, count *expr.Term) []Goal {
	const mostTurns = 1 << 16 // more would take longer than they are worth
	now := count.Value()
	more := func(turns uint64) *expr.Term { return within(b, count, now+turns, now+mostTurns) }
	if now > now+mostTurns {
		return nil
	}
	return []Goal{{more(1), []*expr.Term{more(4096), more(200), more(32), more(8)}}} // past the usual sizes of buffers
}
