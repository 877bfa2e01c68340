package symex

import (
	"cmp"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/solver"
)

const (
	// cipherDepth is the depth of a few rounds of mixing.
	cipherDepth = 16
	// roundSize is more terms than one round function has.
	roundSize = 48
)

// shortcuts returns cheap queries that ask for more than q does, and are easier for it.
func (a *attempt) shortcuts(q solver.Query) (easier []solver.Query) {
	if a.budget > 0 {
		return nil
	}
	q.Cheap = true
	if held := anchor(a.trace.terms, q.Goal); held != nil {
		anchored := q
		anchored.Goal = a.trace.terms.And(q.Goal, held)
		easier = append(easier, anchored)
	}
	// Bytes that have met a hard equation are best left alone, if the goal has others.
	settled, field := noSpan, a.trace.spans.of(q.Goal)
	for i, s := range a.trace.steps[:a.at] {
		if s.cond.Op() == expr.OpEq && s.cond.Depth() >= cipherDepth && a.trace.spans.of(s.cond).overlaps(field) && !q.Ignore(i) {
			settled = settled.join(a.trace.spans.of(s.cond))
		}
	}
	if settled != noSpan && settled.join(field) != settled {
		q.Frozen = settled.has
		easier = append(easier, q)
	}
	return easier
}

// anchor returns a condition that makes a test of one word of a cipher's state easy, or nil. Such a word is
// an older one mixed with a function of another word. With that other word held as it is, each round can be undone.
func anchor(b *expr.Builder, cond *expr.Term) *expr.Term {
	if cond.Op() != expr.OpEq || cond.Depth() < cipherDepth {
		return nil
	}
	word := comparedTerm(b, cond)
	for len(word.Args()) > 0 && len(symbolicArgs(word)) == 1 {
		word = symbolicArgs(word)[0]
	}
	if op := word.Op(); op != expr.OpAdd && op != expr.OpSub && op != expr.OpXor {
		return nil
	}
	round := slices.MaxFunc(word.Args(), byDepth)
	other := source(round)
	if other == round {
		return nil
	}
	return is(b, other, other.Value())
}

// source returns the innermost term that a term is a function of, looking no further than one round.
func source(t *expr.Term) *expr.Term {
	frontier := []*expr.Term{t}
	for range roundSize {
		last := len(frontier) - 1
		if frontier[last].Op() == expr.OpInput {
			break
		}
		frontier = append(frontier[:last], symbolicArgs(frontier[last])...)
		slices.SortFunc(frontier, byDepth)
		if frontier = slices.Compact(frontier); len(frontier) == 1 {
			t = frontier[0]
		}
	}
	return t
}

func byDepth(x, y *expr.Term) int { return cmp.Or(x.Depth()-y.Depth(), x.ID()-y.ID()) }

func symbolicArgs(t *expr.Term) []*expr.Term {
	return slices.DeleteFunc(slices.Clone(t.Args()), (*expr.Term).IsConst)
}
