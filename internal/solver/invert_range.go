package solver

import (
	"math/bits"

	"symfuzz/internal/expr"
)

// within makes n's value a member of set. It aims at the member nearest to the present value, so
// that an inequality is met at its boundary.
func (s *inverter) within(n *node, set spans, then func() bool) bool {
	if n.constant() {
		return set.has(n.value) && then()
	}
	if set = set.intersect(n.possible()); len(set) == 0 || s.spent() {
		return false
	}
	if n.only != nil {
		return s.choose(n, set.has, then)
	}
	if set.has(s.value(n)) {
		return then()
	}
	checked := func() bool { return set.has(s.value(n)) && then() }
	switch n.op() {
	case expr.OpAdd, expr.OpSub, expr.OpMul:
		if s.thorough && n.combines() {
			if status := s.solveSum(s.gauge(n, n.width()), set, checked); status != Unknown {
				return status == Sat
			}
		}
	}
	return s.throughNeck(n, set, checked) || s.withinOperator(n, set, checked) || s.thorough && s.withSlack(n, set, checked) ||
		s.eachSample(n, set, checked) || s.thorough && s.bisect(s.ranged(n, set), checked)
}

// eachSample aims n at single members of set: the nearest, the far end, and some between.
func (s *inverter) eachSample(n *node, set spans, then func() bool) bool {
	nearest, r := set.nearest(s.value(n))
	samples := []uint64{nearest}
	if len(set) > 1 || r.lo != r.hi {
		samples = append(samples, r.lo+r.hi-nearest)
		for _, r := range set[:min(len(set), 2)] {
			samples = append(samples, r.lo+s.random.Uint64N(max(1, r.hi-r.lo)))
		}
	}
	settled := knownBits(n.term).with(n.need).with(n.held)
	for _, v := range samples {
		// Known low bits, as in a scaled index, can push the nearest value out of the set.
		step := uint64(1) << bits.TrailingZeros64(^settled.mask)
		for _, fitted := range [3]uint64{settled.over(v), settled.over(v + step), settled.over(v - step)} {
			if set.has(fitted) {
				if s.match(n, exactly(fitted, n.width()), then) {
					return true
				}
				break
			}
		}
	}
	return false
}

// withinOperator passes a range down through an operator that keeps order.
func (s *inverter) withinOperator(n *node, set spans, then func() bool) bool {
	x, w := n.args[0], n.width()
	switch n.op() {
	case expr.OpNot:
		return s.within(x, set.from(expr.Mask(w), w), then)
	case expr.OpSExt:
		return s.within(x, set.unextended(x.width(), w), then)
	case expr.OpExtract:
		return s.within(x, set.unextracted(n, s.value(x)), then)
	case expr.OpConcat:
		return s.withinConcat(n, set, then)
	case expr.OpAdd, expr.OpSub:
		return s.eitherOperand(n, func(x *node, position int, other uint64) bool {
			return s.within(x, operandIn(n, position, other, set), then)
		})
	case expr.OpMul, expr.OpUMulHigh, expr.OpSMulHigh, expr.OpUDiv, expr.OpSDiv:
		return s.eitherOperand(n, func(x *node, position int, other uint64) bool {
			return s.within(x, preimage(n, position, other, set), then)
		})
	case expr.OpIte:
		return s.eitherArm(n, func(arm *node, then func() bool) bool { return s.within(arm, set, then) }, then)
	case expr.OpLookup:
		return s.eachEntry(n, set.has, then)
	}
	return false
}

// withSlack steers a sum or a product that neither operand can reach alone. One comes near enough
// for the other to make up the rest.
func (s *inverter) withSlack(n *node, set spans, then func() bool) bool {
	switch {
	case !n.combines():
		return false
	case n.op() == expr.OpMul:
		return s.eitherOperand(n, func(x *node, position int, _ uint64) bool {
			factor := n.args[1-position]
			most := s.reach(factor).hi
			return s.match(factor, exactly(most, n.width()), func() bool { return s.within(x, preimage(n, position, most, set), then) })
		})
	case n.op() != expr.OpAdd && n.op() != expr.OpSub:
		return false
	}
	w := n.width()
	return s.eitherOperand(n, func(fine *node, position int, _ uint64) bool {
		coarse, reach := n.args[1-position], s.reach(fine)
		near := operandIn(n, 1-position, reach.lo, set)
		for i, r := range near {
			if slack := reach.hi - reach.lo; n.op() == expr.OpSub && position == 1 {
				near[i].hi += min(slack, expr.Mask(w)-r.hi)
			} else {
				near[i].lo -= min(slack, r.lo)
			}
		}
		return s.within(coarse, near, func() bool { return s.within(fine, operandIn(n, position, s.value(coarse), set), then) })
	})
}

// operandIn returns the values for one operand of a sum or a difference that put it in set.
func operandIn(n *node, position int, other uint64, set spans) spans {
	switch {
	case n.op() == expr.OpAdd:
		return set.plus(-other, n.width())
	case position == 0:
		return set.plus(other, n.width())
	}
	return set.from(other, n.width())
}

// reach estimates the values that n can take, from its bytes all at their least and all at their
// greatest. Unlike a term's range, it knows that a digit is a digit.
func (s *inverter) reach(n *node) span {
	r := s.region(nil, n)
	before := make([]uint64, len(r.leaves))
	for i, leaf := range r.leaves {
		before[i] = leaf.value
	}
	at := func(value func(i int) uint64) uint64 {
		for i, leaf := range r.leaves {
			leaf.value = value(i)
		}
		s.run(r.inner)
		return n.value
	}
	lo := at(func(i int) uint64 { return r.leaves[i].only.choiceNear(0) })
	hi := at(func(i int) uint64 { return r.leaves[i].only.choiceNear(255) })
	at(func(i int) uint64 { return before[i] })
	return span{min(lo, hi), max(lo, hi)}
}

func (s *inverter) withinConcat(n *node, set spans, then func() bool) bool {
	hi, lo := n.args[0], n.args[1]
	k := lo.width()
	lower := func() bool { return s.within(lo, set.plus(-(s.value(hi)<<k), n.width()), then) }
	if hi.constant() {
		return lower()
	}
	rest := s.value(lo)
	upper := set.highParts(k, span{rest, rest})
	if lo.constant() {
		return s.within(hi, upper, then)
	}
	// The boundary itself first; failing that, the high part alone, which leaves the low part free.
	nearest, _ := set.nearest(n.value)
	return !n.tangled() && s.match(hi, exactly(nearest>>k, hi.width()), lower) || s.within(hi, upper, then)
}

// preimage returns values for one operand of a product or a quotient that put it in set, when the
// other operand is fixed. It searches the non-negative and the negative values apart, as far as
// the operator is monotonic on them.
func preimage(n *node, position int, other uint64, set spans) spans {
	w := n.width()
	f := func(v uint64) uint64 { return n.term.Apply(v, other, 0) }
	if position == 1 {
		f = func(v uint64) uint64 { return n.term.Apply(other, v, 0) }
	}
	top := expr.Mask(w)
	halves := spans{{0, top >> 1}, {top>>1 + 1, top}}
	switch {
	case n.op() == expr.OpMul && other != 0:
		reach := top / min(other, -other&top) // the product wraps beyond this
		halves = spans{{1, reach}, {-reach & top, top}, {0, 0}}
	case n.op() == expr.OpUDiv || n.op() == expr.OpSDiv && position == 1:
		halves = spans{{0, 0}, {1, top >> 1}, halves[1]}
	}
	var found spans
	for _, half := range halves.intersect(n.args[position].possible()) {
		// A signed result that reaches zero from below is monotonic only when seen as signed.
		var bias uint64
		if n.op() == expr.OpSDiv || n.op() == expr.OpSMulHigh {
			bias = top>>1 + 1
		}
		found = append(found, set.plus(bias, w).mapped(func(r span) span {
			return monotonicPreimage(func(v uint64) uint64 { return f(v) ^ bias }, half, r)
		})...)
	}
	return found
}

// monotonicPreimage returns the part of domain that f, rising or falling, takes into image.
func monotonicPreimage(f func(uint64) uint64, domain, image span) span {
	reached := func(v uint64) bool { return f(v) >= image.lo }
	passed := func(v uint64) bool { return f(v) > image.hi }
	if f(domain.lo) > f(domain.hi) {
		reached = func(v uint64) bool { return f(v) <= image.hi }
		passed = func(v uint64) bool { return f(v) < image.lo }
	}
	switch {
	case !reached(domain.hi) || passed(domain.lo):
		return span{1, 0}
	case passed(domain.hi):
		domain.hi = firstWhere(domain, passed) - 1
	}
	if !reached(domain.hi) {
		return span{1, 0}
	}
	return span{firstWhere(domain, reached), domain.hi}
}

// firstWhere bisects for the value in r from which on is holds. It must hold at r.hi.
func firstWhere(r span, is func(uint64) bool) uint64 {
	for r.lo < r.hi {
		if mid := r.lo + (r.hi-r.lo)/2; is(mid) {
			r.hi = mid
		} else {
			r.lo = mid + 1
		}
	}
	return r.lo
}
