package solver

import (
	"cmp"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
	"symfuzz/internal/technique"
)

// lifting solves a node whose operands are both functions of one value, from its low bits to its high bits.
// Compilers make such nodes of a multiplication by a small constant, at a mix of widths.
var lifting = technique.New("lift")

func (s *inverter) lift(n *node, target pattern, then func() bool) bool {
	x := dominator(n, bits.Len64(target.mask))
	if x == nil {
		return false
	}
	return s.using(lifting, func() bool {
		l := cone{x, s.affected(s.region(func(n *node) bool { return n == x }, n), x)}
		read := func() uint64 { return n.value }
		v, mask := x.value, target.mask&expr.Mask(x.width())
		for bit := uint64(1); bit&mask != 0; bit <<= 1 {
			v ^= (s.probe(l, v, read) ^ target.bits) & bit
		}
		return target.has(s.probe(l, v, read)) && s.match(x, masked(v, mask), then)
	})
}

// bisectDominator bisects a node whose operands are both functions of one value, on that value.
func (s *inverter) bisectDominator(n *node, set interval.Set, then func() bool) bool {
	if !s.thorough || !n.sharesBytes() {
		return false
	}
	at := dominator(n, 64)
	return at != nil && s.bisectLeaves(s.ranged(n, set), s.region(func(n *node) bool { return n == at }, n), then)
}

// dominatorReach is how many nodes below it a dominator is looked for: more than any idiom for arithmetic by a constant has.
const dominatorReach = 24

// dominator returns the nearest node that every path from n to the input passes through, or nil. It
// disregards what is concatenated above the low width bits, such as the stale top of a register.
func dominator(n *node, width int) *node {
	var frontier []*node
	for range dominatorReach {
		operands := n.args[:]
		if n.op() == expr.OpConcat && n.args[1].width() >= width && !n.args[1].constant() {
			operands = operands[1:]
		}
		for _, a := range operands {
			if !a.constant() && !slices.Contains(frontier, a) {
				frontier = append(frontier, a)
			}
		}
		slices.SortFunc(frontier, func(x, y *node) int { return cmp.Compare(x.index, y.index) })
		if n = pop(&frontier); len(frontier) == 0 {
			return n
		}
		if n.isInput() {
			break
		}
	}
	return nil
}
