package solver

import (
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

// narrowRounds limits the sweeps. Most contradictions show in two, while a cycle of inequalities
// would go on shaving one value a round.
const narrowRounds = 6

// narrow works out the values that each node can take in a solution, sweeping up from the bytes
// and down from the facts. That refutes most questions about lengths and indexes that have no
// answer, and shows inversion where to aim in the others.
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
func (p *problem) restrict(n *node, s spans) {
	if p.refuted {
		return
	}
	before := n.possible()
	switch s = before.intersect(s).tidy(); {
	case len(s) == 0:
		p.refuted = true
	case !slices.Equal(s, before):
		n.allowed = s
		p.narrowings++
	}
}

// image returns a set that holds n's value whenever its operands are within theirs.
func image(n *node) spans {
	w := n.width()
	switch {
	case n.isInput():
		return n.only.domain.spans()
	case n.need.mask != 0:
		return fromOperands(n).intersect(spans{{n.need.bits, n.need.over(expr.Mask(w))}})
	}
	return fromOperands(n)
}

func fromOperands(n *node) spans {
	w, xs := n.width(), n.args[0].possible()
	x, y := xs.hull(), span{}
	if len(n.term.Args()) > 1 {
		y = n.args[1].possible().hull()
	}
	ends := span{n.term.Apply(x.lo, y.lo, 0), n.term.Apply(x.hi, y.hi, 0)}
	switch op := n.op(); {
	case op == expr.OpIte && x.lo == x.hi:
		return n.args[2-x.lo].possible()
	case op == expr.OpIte:
		return slices.Concat(n.args[1].possible(), n.args[2].possible())
	case op == expr.OpAdd:
		return xs.sum(n.args[1].possible(), w)
	case op == expr.OpSub:
		return xs.sum(n.args[1].possible().from(0, w), w)
	case op == expr.OpNot:
		return xs.from(expr.Mask(w), w)
	case isComparison(op):
		return spans{{1 - min(1, uint64(len(outcomeFor(n, 0, false)))), min(1, uint64(len(outcomeFor(n, 0, true))))}}
	case op == expr.OpSExt:
		half := uint64(1) << (n.args[0].width() - 1)
		return xs.plus(half, n.args[0].width()).plus(-half, w)
	case op == expr.OpUDiv && y.lo > 0:
		return spans{{x.lo / y.hi, x.hi / y.lo}}
	case x.lo == x.hi && y.lo == y.hi && n.args[2].term == nil, rises(n, x, y):
		return spans{ends}
	}
	return spans{{0, expr.Mask(w)}}
}

// rises reports whether n never falls as its operands rise within x and y.
func rises(n *node, x, y span) bool {
	switch n.op() {
	case expr.OpConcat, expr.OpUMulHigh:
		return true
	case expr.OpAnd, expr.OpOr:
		return n.width() == 1
	case expr.OpMul:
		hi, lo := bits.Mul64(x.hi, y.hi)
		return hi == 0 && lo <= expr.Mask(n.width())
	case expr.OpExtract:
		above := int(n.term.Imm()) + n.width()
		return x.lo>>above == x.hi>>above
	}
	return false
}

// outcomeFor returns the values of one operand of a comparison under which it can have an outcome.
func outcomeFor(n *node, position int, holds bool) spans {
	mine, others, w := n.args[position].possible(), n.args[1-position].possible(), n.args[0].width()
	other := others.hull()
	switch n.op() {
	case expr.OpEq:
		if holds {
			return mine.intersect(others)
		}
		if other.lo != other.hi {
			return mine
		}
	case expr.OpSlt:
		sign := uint64(1) << (w - 1)
		other = others.plus(sign, w).hull()
		other = span{other.lo ^ sign, other.hi ^ sign}
	}
	kindest := other.lo
	if holds == (position == 0) {
		kindest = other.hi
	}
	return mine.intersect(satisfying(n.op(), position, kindest, w, holds))
}

// restrictOperands passes what is known of n down.
func (p *problem) restrictOperands(n *node) {
	set, w := n.allowed, n.width()
	x, y, whole := n.args[0], n.args[1], set.hull()
	if w == 1 && whole.lo == whole.hi {
		p.require(n, exactly(whole.lo, 1))
	}
	switch op := n.op(); {
	case n.isInput():
		n.only.domain = p.filter(n, n.only.domain, set.has)
		p.refuted = p.refuted || n.only.domain.size() == 0
	case isComparison(op):
		p.restrict(x, outcomeFor(n, 0, whole.lo == 1))
		p.restrict(y, outcomeFor(n, 1, whole.lo == 1))
	case op == expr.OpAdd:
		p.restrict(x, set.sum(y.possible().from(0, w), w))
		p.restrict(y, set.sum(x.possible().from(0, w), w))
	case op == expr.OpSub:
		p.restrict(x, set.sum(y.possible(), w))
		p.restrict(y, x.possible().sum(set.from(0, w), w))
	case op == expr.OpNot:
		p.restrict(x, set.from(expr.Mask(w), w))
	case op == expr.OpSExt:
		p.restrict(x, set.unextended(x.width(), w))
	case op == expr.OpConcat:
		p.restrictParts(x, y, set)
	case op == expr.OpIte:
		p.restrictArms(n)
	case w == 1 && (op == expr.OpAnd || op == expr.OpOr):
		// With one operand neutral, the other is the result.
		for i, other := range n.args[:2] {
			if h := other.possible().hull(); h.lo == h.hi && (h.lo == 1) == (op == expr.OpAnd) {
				p.restrict(n.args[1-i], set)
			}
		}
	case op == expr.OpMul && y.constant() && y.value != 0 && rises(n, x.possible().hull(), span{y.value, y.value}):
		p.restrict(x, set.mapped(func(r span) span { return span{r.lo/y.value + min(1, r.lo%y.value), r.hi / y.value} }))
	case op == expr.OpExtract && rises(n, x.possible().hull(), span{}):
		p.restrict(x, set.unextracted(n, x.possible().hull().lo))
	}
}

func (p *problem) restrictParts(hi, lo *node, set spans) {
	k, low := lo.width(), lo.possible().hull()
	p.restrict(hi, set.highParts(k, low))
	if h := hi.possible().hull(); h.lo == h.hi {
		p.restrict(lo, set.plus(-(h.lo<<k), 64))
	}
}

func (p *problem) restrictArms(n *node) {
	for outcome := range uint64(2) {
		arm := n.args[2-outcome]
		if len(arm.possible().intersect(n.allowed)) == 0 {
			p.restrict(n.args[0], spans{{1 - outcome, 1 - outcome}})
		} else if n.args[0].possible().hull() == (span{outcome, outcome}) {
			p.restrict(arm, n.allowed)
		}
	}
}
