package solver

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
	"symfuzz/internal/technique"
)

// narrowRounds limits the sweeps. Most contradictions show in two, while a cycle of inequalities
// would go on shaving one value a round.
const narrowRounds = 6

// narrowing works out the values that each node can take in a solution, sweeping up from the bytes
// and down from the facts. That refutes most questions about lengths and indexes that have no
// answer, and shows inversion where to aim in the others.
var narrowing = technique.New("narrow")

func (p *problem) narrow() Status {
	learnt := false
	for round, changed := 0, true; changed && round < narrowRounds && !p.refuted && !p.expired(); round++ {
		before := p.narrowings
		for _, n := range p.nodes {
			if !p.refuted && !n.constant() {
				p.restrict(n, image(n))
			}
		}
		for _, n := range slices.Backward(p.nodes) {
			if !p.refuted && n.allowed != nil && !n.constant() {
				p.restrictOperands(n)
			}
		}
		p.work += 2 * stepWork * len(p.nodes)
		changed = p.narrowings != before
		learnt = learnt || changed
	}
	if p.refuted || !learnt {
		return Unknown
	}
	return p.invert()
}

// restrict records that n's value lies in s, which must follow from the facts.
func (p *problem) restrict(n *node, s interval.Set) {
	if p.refuted {
		return
	}
	before := n.possible()
	switch s = before.Intersect(s).Normalize(); {
	case len(s) == 0:
		p.refuted = true
	case !slices.Equal(s, before):
		n.allowed = s
		p.narrowings++
	}
}

// image returns a set that holds n's value whenever its operands are within theirs.
func image(n *node) interval.Set {
	w := n.width()
	switch {
	case n.isInput():
		return n.only.domain.ranges()
	case n.need.mask != 0:
		return fromOperands(n).Intersect(interval.Set{interval.Of(n.need.bits, n.need.over(expr.Mask(w)))})
	}
	return fromOperands(n)
}

// fromOperands adds to the term's own rule the operators that can keep the gaps in a set.
func fromOperands(n *node) interval.Set {
	w, xs := n.width(), n.args[0].possible()
	switch op, x := n.op(), xs.Hull(); {
	case op == expr.OpIte && x.Lo == x.Hi:
		return n.args[2-x.Lo].possible()
	case op == expr.OpIte:
		return slices.Concat(n.args[1].possible(), n.args[2].possible())
	case op == expr.OpAdd:
		return xs.Sum(n.args[1].possible(), w)
	case op == expr.OpSub:
		return xs.Sum(n.args[1].possible().From(0, w), w)
	case op == expr.OpNot:
		return xs.From(expr.Mask(w), w)
	case isComparison(op):
		return interval.Set{interval.Of(1-min(1, uint64(len(outcomeFor(n, 0, false)))), min(1, uint64(len(outcomeFor(n, 0, true)))))}
	case op == expr.OpSExt:
		half := uint64(1) << (n.args[0].width() - 1)
		return xs.Plus(half, n.args[0].width()).Plus(-half, w)
	}
	return interval.Set{n.term.Image(xs.Hull(), n.args[1].possible().Hull(), n.args[2].possible().Hull())}
}

// outcomeFor returns the values of one operand of a comparison under which it can have an outcome.
func outcomeFor(n *node, position int, holds bool) interval.Set {
	mine, others, w := n.args[position].possible(), n.args[1-position].possible(), n.args[0].width()
	other := others.Hull()
	switch n.op() {
	case expr.OpEq:
		if holds {
			return mine.Intersect(others)
		}
		if other.Lo != other.Hi {
			return mine
		}
	case expr.OpSlt:
		sign := uint64(1) << (w - 1)
		other = others.Plus(sign, w).Hull()
		other = interval.Of(other.Lo^sign, other.Hi^sign)
	}
	kindest := other.Lo
	if holds == (position == 0) {
		kindest = other.Hi
	}
	return mine.Intersect(satisfying(n.op(), position, kindest, w, holds))
}

// restrictOperands passes what is known of n down.
func (p *problem) restrictOperands(n *node) {
	set, w := n.allowed, n.width()
	x, y, whole := n.args[0], n.args[1], set.Hull()
	if w == 1 && whole.Lo == whole.Hi {
		p.require(n, exactly(whole.Lo, 1))
	}
	switch op := n.op(); {
	case n.isInput():
		n.only.domain = p.filter(n, n.only.domain, set.Has)
		p.refuted = p.refuted || n.only.domain.size() == 0
	case isComparison(op):
		p.restrict(x, outcomeFor(n, 0, whole.Lo == 1))
		p.restrict(y, outcomeFor(n, 1, whole.Lo == 1))
	case op == expr.OpAdd:
		p.restrict(x, set.Sum(y.possible().From(0, w), w))
		p.restrict(y, set.Sum(x.possible().From(0, w), w))
	case op == expr.OpSub:
		p.restrict(x, set.Sum(y.possible(), w))
		p.restrict(y, x.possible().Sum(set.From(0, w), w))
	case op == expr.OpNot:
		p.restrict(x, set.From(expr.Mask(w), w))
	case op == expr.OpSExt:
		p.restrict(x, set.Unextended(x.width(), w))
	case op == expr.OpConcat:
		p.restrictParts(x, y, set)
	case op == expr.OpIte:
		p.restrictArms(n)
	case w == 1 && (op == expr.OpAnd || op == expr.OpOr):
		// With one operand neutral, the other is the result.
		for i, other := range n.args[:2] {
			if h := other.possible().Hull(); h.Lo == h.Hi && (h.Lo == 1) == (op == expr.OpAnd) {
				p.restrict(n.args[1-i], set)
			}
		}
	case op == expr.OpMul && y.constant() && y.value != 0 && x.possible().Hull().Hi <= expr.Mask(w)/y.value:
		p.restrict(x, set.Map(func(r interval.Range) interval.Range {
			return interval.Of(r.Lo/y.value+min(1, r.Lo%y.value), r.Hi/y.value)
		}))
	case op == expr.OpExtract:
		if h, low := x.possible().Hull(), int(n.term.Imm()); h.Lo>>(low+w) == h.Hi>>(low+w) {
			p.restrict(x, set.Unextracted(low, w, h.Lo))
		}
	}
}

func (p *problem) restrictParts(hi, lo *node, set interval.Set) {
	k, low := lo.width(), lo.possible().Hull()
	p.restrict(hi, set.HighParts(k, low))
	if h := hi.possible().Hull(); h.Lo == h.Hi {
		p.restrict(lo, set.Plus(-(h.Lo<<k), 64))
	}
}

func (p *problem) restrictArms(n *node) {
	for outcome := range uint64(2) {
		arm := n.args[2-outcome]
		if len(arm.possible().Intersect(n.allowed)) == 0 {
			p.restrict(n.args[0], interval.Point(1-outcome))
		} else if n.args[0].possible().Hull() == (interval.Of(outcome, outcome)) {
			p.restrict(arm, n.allowed)
		}
	}
}
