package solver

import (
	"math/bits"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
)

// within makes n's value a member of set. It aims at the member nearest to the present value, so
// that an inequality is met at its boundary.
func (s *inverter) within(n *node, set interval.Set, then func() bool) bool {
	if n.constant() {
		return set.Has(n.value) && then()
	}
	if set = set.Intersect(n.possible()); len(set) == 0 || s.spent() {
		return false
	}
	if n.only != nil {
		return s.choose(n, set.Has, then)
	}
	if set.Has(s.value(n)) {
		return then()
	}
	checked := func() bool { return set.Has(s.value(n)) && then() }
	switch n.op() {
	case expr.OpAdd, expr.OpSub, expr.OpMul:
		if s.thorough && n.combines() {
			if status := s.solveSum(s.quantity(n, n.width()), set, checked); status != Unknown {
				return status == Sat
			}
		}
	}
	return s.bisectDominator(n, set, checked) || s.withinOperator(n, set, checked) ||
		s.eachSample(n, set, checked) || s.thorough && s.bisect(s.ranged(n, set), checked)
}

// eachSample aims n at single members of set: the nearest, the far end, and some between.
func (s *inverter) eachSample(n *node, set interval.Set, then func() bool) bool {
	nearest, r := set.Nearest(s.value(n))
	samples := []uint64{nearest}
	if len(set) > 1 || r.Lo != r.Hi {
		samples = append(samples, r.Lo+r.Hi-nearest)
		for _, r := range set[:min(len(set), 2)] {
			samples = append(samples, r.Lo+s.random.Uint64N(max(1, r.Hi-r.Lo)))
		}
	}
	settled := knownBits(n.term).with(n.need).with(n.held)
	for _, v := range samples {
		// Known low bits, as in a scaled index, can push the nearest value out of the set.
		step := uint64(1) << bits.TrailingZeros64(^settled.mask)
		for _, fitted := range [3]uint64{settled.over(v), settled.over(v + step), settled.over(v - step)} {
			if set.Has(fitted) {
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
func (s *inverter) withinOperator(n *node, set interval.Set, then func() bool) bool {
	x, w := n.args[0], n.width()
	switch n.op() {
	case expr.OpNot:
		return s.within(x, set.From(expr.Mask(w), w), then)
	case expr.OpSExt:
		return s.within(x, set.Unextended(x.width(), w), then)
	case expr.OpExtract:
		return s.within(x, set.Unextracted(int(n.term.Imm()), w, s.value(x)), then)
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
		return s.eachEntry(n, set.Has, then)
	}
	return false
}

// operandIn returns the values for one operand of a sum or a difference that put it in set.
func operandIn(n *node, position int, other uint64, set interval.Set) interval.Set {
	switch {
	case n.op() == expr.OpAdd:
		return set.Plus(-other, n.width())
	case position == 0:
		return set.Plus(other, n.width())
	}
	return set.From(other, n.width())
}

func (s *inverter) withinConcat(n *node, set interval.Set, then func() bool) bool {
	hi, lo := n.args[0], n.args[1]
	k := lo.width()
	lower := func() bool { return s.within(lo, set.Plus(-(s.value(hi)<<k), n.width()), then) }
	if hi.constant() {
		return lower()
	}
	rest := s.value(lo)
	upper := set.HighParts(k, interval.Of(rest, rest))
	if lo.constant() {
		return s.within(hi, upper, then)
	}
	// The boundary itself first; failing that, the high part alone, which leaves the low part free.
	nearest, _ := set.Nearest(n.value)
	return !n.sharesBytes() && s.match(hi, exactly(nearest>>k, hi.width()), lower) || s.within(hi, upper, then)
}

// preimage returns values for one operand of a product or a quotient that put it in set, when the
// other operand is fixed. It searches the non-negative and the negative values apart, as far as
// the operator is monotonic on them.
func preimage(n *node, position int, other uint64, set interval.Set) interval.Set {
	w := n.width()
	f := func(v uint64) uint64 { return n.term.Apply(v, other, 0) }
	if position == 1 {
		f = func(v uint64) uint64 { return n.term.Apply(other, v, 0) }
	}
	top := expr.Mask(w)
	halves := interval.Set{interval.Of(0, top>>1), interval.Of(top>>1+1, top)}
	switch {
	case n.op() == expr.OpMul && other != 0:
		reach := top / min(other, -other&top) // the product wraps beyond this
		halves = interval.Set{interval.Of(1, reach), interval.Of(-reach&top, top), interval.Of(0, 0)}
	case n.op() == expr.OpUDiv || n.op() == expr.OpSDiv && position == 1:
		halves = interval.Set{interval.Of(0, 0), interval.Of(1, top>>1), halves[1]}
	}
	var found interval.Set
	for _, half := range halves.Intersect(n.args[position].possible()) {
		// A signed result that reaches zero from below is monotonic only when seen as signed.
		var bias uint64
		if n.op() == expr.OpSDiv || n.op() == expr.OpSMulHigh {
			bias = top>>1 + 1
		}
		found = append(found, set.Plus(bias, w).Map(func(r interval.Range) interval.Range {
			return monotonicPreimage(func(v uint64) uint64 { return f(v) ^ bias }, half, r)
		})...)
	}
	return found
}

// monotonicPreimage returns the part of domain that f, rising or falling, takes into image.
func monotonicPreimage(f func(uint64) uint64, domain, image interval.Range) interval.Range {
	reached := func(v uint64) bool { return f(v) >= image.Lo }
	passed := func(v uint64) bool { return f(v) > image.Hi }
	if f(domain.Lo) > f(domain.Hi) {
		reached = func(v uint64) bool { return f(v) <= image.Hi }
		passed = func(v uint64) bool { return f(v) < image.Lo }
	}
	switch {
	case !reached(domain.Hi) || passed(domain.Lo):
		return interval.Of(1, 0)
	case passed(domain.Hi):
		domain.Hi = firstWhere(domain, passed) - 1
	}
	if !reached(domain.Hi) {
		return interval.Of(1, 0)
	}
	return interval.Of(firstWhere(domain, reached), domain.Hi)
}

// firstWhere bisects for the value in r from which on is holds. It must hold at r.Hi.
func firstWhere(r interval.Range, is func(uint64) bool) uint64 {
	for r.Lo < r.Hi {
		if mid := r.Lo + (r.Hi-r.Lo)/2; is(mid) {
			r.Hi = mid
		} else {
			r.Lo = mid + 1
		}
	}
	return r.Lo
}
