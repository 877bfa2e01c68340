package solver

import (
	"cmp"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

const (
	// maxLifted is the most bytes that lift works on: two 64-bit words.
	maxLifted = 16
	// levelProbes random values of a byte show the lowest bit that it moves, most of the time.
	levelProbes = 6
)

// rung is a byte, with the lowest bit of a gauge that it moves.
type rung struct {
	lever
	level int
}

// lift steers a gauge from its low bits to its high bits, a byte at a time. This solves any mix of
// sums, products, left shifts and bitwise operators, such as x*x + x or x*3 ^ x*5, because in
// these the low bits of the result depend only on the low bytes.
func (s *inverter) lift(m gauge, want pattern, then func() bool) bool {
	var rungs []rung
	base := m.difference
	for _, l := range s.levers(m, maxLifted) {
		var moved uint64
		for range levelProbes {
			moved |= s.probe(l, s.random.Uint64N(256), base) ^ base()
		}
		if level := bits.TrailingZeros64(moved); level < bits.Len64(want.mask) {
			rungs = append(rungs, rung{l, level})
		}
	}
	slices.SortStableFunc(rungs, func(a, b rung) int { return cmp.Compare(a.level, b.level) })
	// With all the bytes on one level this would be a blind search.
	if len(rungs) < 2 || rungs[len(rungs)-1].level-rungs[0].level < 8 {
		return false
	}
	return s.climb(m, want, rungs, s.share(), then)
}

func (s *inverter) climb(m gauge, want pattern, rungs []rung, limit int, then func() bool) bool {
	s.value(m.x)
	s.value(m.y)
	if want.has(m.difference()) {
		return then()
	}
	if len(rungs) == 0 || s.spent() || s.work > limit {
		return false
	}
	r, settled := rungs[0], want
	if len(rungs) > 1 {
		settled = masked(want.bits, want.mask&expr.Mask(rungs[1].level))
	}
	var fitting byteSet
	now, choices := r.leaf.value, r.leaf.only.choices()
	for value := range choices.all() {
		if s.try(r.leaf, uint64(value), r.moves); settled.has(m.difference()) {
			fitting.add(uint64(value))
		}
	}
	s.try(r.leaf, now, r.moves)
	for value := range fitting.outward(now) {
		if s.work <= limit && s.fix(r.leaf.only, value, func() bool { return s.climb(m, want, rungs[1:], limit, then) }) {
			return true
		}
	}
	return false
}

// liftNeck does the same a bit at a time, for a node whose operands are both functions of one value.
// Compilers make such nodes of a multiplication by a small constant, at a mix of widths.
func (s *inverter) liftNeck(n *node, target pattern, then func() bool) bool {
	x := neck(n, bits.Len64(target.mask))
	if x == nil {
		return false
	}
	l := lever{x, s.affected(s.region(func(n *node) bool { return n == x }, n), x)}
	read := func() uint64 { return n.value }
	v, mask := x.value, target.mask&expr.Mask(x.width())
	for bit := uint64(1); bit&mask != 0; bit <<= 1 {
		v ^= (s.probe(l, v, read) ^ target.bits) & bit
	}
	return target.has(s.probe(l, v, read)) && s.match(x, masked(v, mask), then)
}
