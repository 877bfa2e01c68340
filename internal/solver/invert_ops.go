package solver

import (
	"cmp"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
)

// maxEntries is how many entries of a table that have the wanted value are tried. If so many fail, the fault lies elsewhere.
const maxEntries = 16

// matchOperator inverts the operator of a node that depends on several bytes and does not fit want.
func (s *inverter) matchOperator(n *node, want pattern, then func() bool) bool {
	x := n.args[0]
	switch n.op() {
	case expr.OpNot:
		return s.match(x, want.inverted(), then)
	case expr.OpSExt:
		inner, copies := want.low(x.width()-1), want.down(x.width()-1)
		if copies.mask != 0 {
			inner = inner.with(exactly(min(1, copies.bits), 1).up(x.width() - 1))
		}
		return s.match(x, inner, then)
	case expr.OpAnd, expr.OpOr:
		return s.matchAndOr(n, want, then)
	case expr.OpXor:
		return s.matchXor(n, want, then)
	case expr.OpEq, expr.OpUlt, expr.OpSlt:
		return s.matchComparison(n, want.bits == 1, then)
	case expr.OpIte:
		return s.eitherArm(n, func(arm *node, then func() bool) bool { return s.match(arm, want, then) }, then)
	case expr.OpLookup:
		return s.eachEntry(n, want.has, then)
	case expr.OpShl, expr.OpLShr, expr.OpAShr:
		return s.matchShift(n, want, then)
	case expr.OpPopCount, expr.OpLeadingZeros, expr.OpTrailingZeros:
		return s.matchCount(n, want.over(n.value), then)
	}
	if n.op().IsFloat() {
		return s.matchFloat(n, want, then)
	}
	return s.matchArithmetic(n, want, then)
}

// matchAndOr treats an AND as an OR with every bit inverted. A bit that must be clear is clear in
// both operands; one that must be set is left to an operand that has it, or else given to the freer.
func (s *inverter) matchAndOr(n *node, want pattern, then func() bool) bool {
	var flip uint64
	if n.op() == expr.OpAnd {
		flip = expr.Mask(n.width())
	}
	set := (want.bits ^ flip) & want.mask
	cleared := want.mask &^ set
	if set == 0 {
		return s.matchAll(conjuncts(n, want), then)
	}
	return s.eitherOperand(n, func(x *node, position int, other uint64) bool {
		known := knownBits(x.term)
		never := known.mask &^ (known.bits ^ flip)
		mine := set &^ (other ^ flip) &^ never
		return s.matchAll([]demand{
			{n.args[1-position], masked(want.bits, cleared|set&^mine)},
			{x, masked(want.bits, cleared|mine)},
		}, then)
	})
}

// conjuncts makes the same demand of every operand in a tree of n's operator. Like repair, it puts
// the shallowest first.
func conjuncts(n *node, want pattern) []demand {
	var demands []demand
	seen := map[*node]bool{}
	for pending := []*node{n}; len(pending) > 0; {
		switch x := pop(&pending); {
		case seen[x]:
		case x.op() == n.op() && !x.constant():
			seen[x] = true
			pending = append(pending, x.args[0], x.args[1])
		default:
			demands = append(demands, demand{x, want})
		}
	}
	slices.SortStableFunc(demands, func(a, b demand) int { return cmp.Compare(a.node.term.Depth(), b.node.term.Depth()) })
	return demands
}

func (s *inverter) matchXor(n *node, want pattern, then func() bool) bool {
	if n.sharesBytes() && s.solveXor(s.quantity(n, n.width()), want, then) {
		return true
	}
	return s.eitherOperand(n, func(x *node, _ int, other uint64) bool {
		return s.match(x, masked(want.bits^other, want.mask), then)
	})
}

func (s *inverter) matchComparison(n *node, holds bool, then func() bool) bool {
	w := n.args[0].width()
	equal := n.op() == expr.OpEq && holds
	oneSide := func(operand *node, position int, other uint64) bool {
		if equal {
			return s.match(operand, exactly(other, w), then)
		}
		return s.within(operand, satisfying(n.op(), position, other, w, holds), then)
	}
	if !n.combines() {
		return s.eitherOperand(n, oneSide)
	}
	both := sides(n)
	if s.thorough && equal && (s.solveSum(both, interval.Point(0), then) == Sat || s.solveXor(both, exactly(0, w), then)) {
		return true
	}
	if s.eitherOperand(n, oneSide) {
		return true
	}
	// Neither side alone will do. Move one to an extreme, then the other.
	return s.thorough && (s.bisect(relation(n, holds), then) || !equal && s.eitherOperand(n, func(first *node, i int, _ uint64) bool {
		return s.eachExtreme(first, func() bool { return oneSide(n.args[1-i], 1-i, s.value(first)) })
	}))
}

func (s *inverter) eachExtreme(n *node, then func() bool) bool {
	for _, r := range n.possible() {
		if s.match(n, exactly(r.Lo, n.width()), then) || s.match(n, exactly(r.Hi, n.width()), then) {
			return true
		}
	}
	return false
}

// eitherArm steers the arm that an if-then-else takes now, or else makes it take the other.
func (s *inverter) eitherArm(n *node, steer func(arm *node, then func() bool) bool, then func() bool) bool {
	cond := n.args[0]
	now := s.value(cond)
	for _, outcome := range [2]uint64{now, 1 - now} {
		if steer(n.args[2-outcome], func() bool { return s.match(cond, exactly(outcome, 1), then) }) {
			return true
		}
	}
	return false
}

// eachEntry points a table look-up at the entries that are accepted.
func (s *inverter) eachEntry(n *node, accept func(uint64) bool, then func() bool) bool {
	table, index := n.term.Table(), n.args[0]
	r := index.term.Range()
	known, tried := knownBits(index.term), 0
	for i := r.Lo; i <= min(r.Hi, uint64(table.Len())) && tried < maxEntries; i++ {
		s.work++
		if known.has(i) && accept(table.At(i)) {
			if tried++; s.match(index, exactly(i, index.width()), then) {
				return true
			}
		}
	}
	return false
}

func (s *inverter) matchShift(n *node, want pattern, then func() bool) bool {
	x, count, w := n.args[0], n.args[1], uint64(n.width())
	shifted := func(by uint64) bool {
		inner := want.up(int(by)).low(n.width())
		if n.op() == expr.OpShl {
			inner = want.down(int(by))
		}
		return want.has(n.term.Apply(inner.over(s.value(x)), by, 0)) &&
			s.matchAll([]demand{{count, exactly(by, count.width())}, {x, inner}}, then)
	}
	now := min(s.value(count), w)
	for i := range w + 1 {
		if shifted((now + i) % (w + 1)) {
			return true
		}
	}
	return false
}

// matchCount makes a count of bits come out as target.
func (s *inverter) matchCount(n *node, target uint64, then func() bool) bool {
	x, w := n.args[0], n.width()
	if target > uint64(w) {
		return false
	}
	k := int(target)
	switch {
	case n.op() == expr.OpPopCount:
		v, fixed := s.value(x), knownBits(x.term).mask
		for i := range w {
			if have := bits.OnesCount64(v); have != k && fixed>>i&1 == 0 && (have > k) == (v>>i&1 == 1) {
				v ^= 1 << i
			}
		}
		return s.match(x, exactly(v, w), then)
	case k == w:
		return s.match(x, exactly(0, w), then)
	case n.op() == expr.OpTrailingZeros:
		return s.match(x, exactly(1<<k, k+1), then)
	}
	return s.match(x, exactly(1, k+1).up(w-1-k), then)
}

// matchArithmetic inverts sums, products and quotients.
func (s *inverter) matchArithmetic(n *node, want pattern, then func() bool) bool {
	w := n.width()
	// A pattern on the high bits alone is a range, which leaves more freedom than any one value.
	if loose := bits.TrailingZeros64(want.mask); loose > 0 && (want.mask|knownBits(n.term).mask)|expr.Mask(loose) == expr.Mask(w) {
		lo := want.over(n.value) &^ expr.Mask(loose)
		return s.within(n, interval.Set{interval.Of(lo, lo|expr.Mask(loose))}, then)
	}
	if n.op() == expr.OpAdd || n.op() == expr.OpSub || n.op() == expr.OpMul {
		w = bits.Len64(want.mask) // higher bits of the operands do not matter
	}
	target := exactly(want.over(n.value), w)
	if n.sharesBytes() && s.lift(n, target, then) {
		return true
	}
	if s.thorough && n.combines() {
		if status := s.solveSum(s.quantity(n, w), interval.Point(target.bits), then); status == Sat || status == Unsat && want == target {
			return status == Sat
		}
	}
	alone := interval.Point(target.over(n.value))
	if s.bisectDominator(n, alone, then) || s.matchExactly(n, target, then) {
		return true
	}
	if want.mask != target.mask && s.matchExactly(n, exactly(want.over(s.random.Uint64()), w), then) {
		return true
	}
	return s.thorough && s.bisect(s.ranged(n, alone), then)
}

// matchExactly gives an arithmetic node the low bits in target, by changing one operand.
func (s *inverter) matchExactly(n *node, target pattern, then func() bool) bool {
	v := target.bits
	switch n.op() {
	case expr.OpAdd, expr.OpSub:
		return s.eitherOperand(n, func(x *node, position int, other uint64) bool {
			return s.match(x, masked(operandIn(n, position, other, interval.Point(v))[0].Lo, target.mask), then)
		})
	case expr.OpMul:
		return s.matchProduct(n, target, then)
	case expr.OpURem, expr.OpSRem:
		return s.matchRemainder(n, v, then)
	}
	return s.withinOperator(n, interval.Point(v), then)
}

func (s *inverter) matchProduct(n *node, target pattern, then func() bool) bool {
	oneFactor := func(x *node, _ int, factor uint64) bool {
		// An even factor shifts zeros in, and the top bits of x out.
		twos := bits.TrailingZeros64(factor)
		return factor != 0 && target.bits&expr.Mask(twos) == 0 &&
			s.match(x, masked(divide(target.bits, factor), target.mask>>twos), then)
	}
	if s.eitherOperand(n, oneFactor) {
		return true
	}
	return !n.args[1].constant() && s.eitherOperand(n, func(x *node, position int, _ uint64) bool {
		return s.match(n.args[1-position], masked(1, target.mask), func() bool { return s.match(x, target, then) })
	})
}

// matchRemainder moves the dividend by less than the divisor: from where it is, or from either end
// of its range. Failing that it changes the divisor.
func (s *inverter) matchRemainder(n *node, rest uint64, then func() bool) bool {
	x, y, w := n.args[0], n.args[1], n.width()
	divisor := s.value(y)
	nearest, r := x.possible().Nearest(s.value(x))
	for _, from := range [3]uint64{nearest, r.Lo, r.Hi} {
		multiple := from - n.term.Apply(from, divisor, 0)
		for _, base := range [3]uint64{multiple, multiple + divisor, multiple - divisor} {
			if v := exactly(base+rest, w); n.term.Apply(v.bits, divisor, 0) == rest && s.match(x, v, then) {
				return true
			}
		}
	}
	return s.match(y, exactly(s.value(x)-rest, w), then) ||
		s.matchAll([]demand{{y, exactly(rest+1, w)}, {x, exactly(rest, w)}}, then)
}

// satisfying returns the values of one operand of a comparison (0 is the left) that give it the
// outcome holds, when the other operand is other.
func satisfying(op expr.Op, operand int, other uint64, width int, holds bool) interval.Set {
	var least uint64
	if op == expr.OpSlt {
		least = 1 << (width - 1)
	}
	greatest := (least - 1) & expr.Mask(width)
	switch {
	case op == expr.OpEq && holds:
		return interval.Point(other)
	case op == expr.OpEq:
		return interval.Around(other+1, other-1, width)
	case !holds && operand == 0:
		return interval.Around(other, greatest, width)
	case !holds:
		return interval.Around(least, other, width)
	case operand == 0 && other != least:
		return interval.Around(least, other-1, width)
	case operand == 1 && other != greatest:
		return interval.Around(other+1, greatest, width)
	}
	return nil
}
