package solver

import (
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// xorElimination solves on the guess that a quantity is linear over GF(2): flipping a bit below it always
// flips the same bits of it. Xorshifts and CRCs are.
var xorElimination = technique.New("xor")

// solveXor works on the nearest values that are not made by linear operators. A thorough pass first tries
// the input bytes, since a CRC that is computed bit by bit is linear although its operators are not.
func (s *inverter) solveXor(m quantity, want pattern, then func() bool) bool {
	return s.using(xorElimination, func() bool {
		return s.thorough && s.eliminate(m, s.region(nil, m.x, m.y), want, then) ||
			s.eliminate(m, s.region(func(n *node) bool { return !n.xorLinear() }, m.x, m.y), want, then)
	})
}

func (n *node) xorLinear() bool {
	switch n.op() {
	case expr.OpXor, expr.OpNot, expr.OpExtract, expr.OpConcat, expr.OpSExt:
		return true
	case expr.OpAnd, expr.OpOr:
		return n.args[1].constant()
	case expr.OpLookup:
		return n.term.Table().IsLinear()
	}
	return false
}

// flip is one bit of one leaf.
type flip struct {
	leaf *node
	bit  uint64
}

// xorBasis is Gaussian elimination over GF(2), fed one flip at a time. It keeps only flips with an
// independent effect, so there are at most 64, and a set of them fits in a word.
type xorBasis struct {
	flips  []flip
	effect [64]uint64 // by highest set bit, or 0
	recipe [64]uint64 // the flips that together have that effect
}

// reduce cancels what it can of an effect, and returns the rest and the flips that it used.
func (b *xorBasis) reduce(effect uint64) (rest, recipe uint64) {
	for effect != 0 {
		top := bits.Len64(effect) - 1
		if b.effect[top] == 0 {
			break
		}
		effect, recipe = effect^b.effect[top], recipe^b.recipe[top]
	}
	return effect, recipe
}

func (b *xorBasis) add(f flip, effect uint64) {
	if rest, recipe := b.reduce(effect); rest != 0 {
		top := bits.Len64(rest) - 1
		b.effect[top], b.recipe[top] = rest, recipe|1<<len(b.flips)
		b.flips = append(b.flips, f)
	}
}

// eliminate takes in the leaves of r, the freest first, until they can make the change that is needed.
func (s *inverter) eliminate(m quantity, r region, want pattern, then func() bool) bool {
	slices.SortStableFunc(r.leaves, s.byFreedom)
	if s.shuffle {
		s.random.Shuffle(len(r.leaves), func(i, j int) { r.leaves[i], r.leaves[j] = r.leaves[j], r.leaves[i] })
	}
	var basis xorBasis
	var demands []demand
	base := m.xor()
	for _, leaf := range r.leaves {
		if s.spent() {
			return false
		}
		l, matters := cone{leaf, s.affected(r, leaf)}, uint64(0)
		for free := flippable(leaf); free != 0; free &= free - 1 {
			bit := free & -free
			if effect := (s.probe(l, leaf.value^bit, m.xor) ^ base) & want.mask; effect != 0 {
				basis.add(flip{leaf, bit}, effect)
				matters |= bit
			}
		}
		demands = append(demands, demand{leaf, masked(leaf.value, matters)})
		if rest, recipe := basis.reduce((base ^ want.bits) & want.mask); rest == 0 {
			return s.matchAll(basis.apply(recipe, demands), then)
		}
	}
	return false
}

// apply makes the flips of a recipe in demands, and returns the demands that this changes.
func (b *xorBasis) apply(recipe uint64, demands []demand) []demand {
	for i, f := range b.flips {
		if recipe>>i&1 != 0 {
			demands[slices.IndexFunc(demands, func(d demand) bool { return d.node == f.leaf })].want.bits ^= f.bit
		}
	}
	return slices.DeleteFunc(demands, func(d demand) bool { return d.want.has(d.node.value) })
}

// flippable returns bits of n that are not settled. Those of a byte can be flipped in any
// combination without leaving its choices, so that text stays text.
func flippable(n *node) uint64 {
	if !n.isInput() {
		return expr.Mask(n.width()) &^ (knownBits(n.term).mask | n.need.mask | n.held.mask)
	}
	choices := n.only.choices()
	if choices == everyByte {
		return 0xff
	}
	var free uint64
	for bit := uint64(1); bit < 256; bit <<= 1 {
		fits := choices.has(n.value ^ bit)
		for subset := free; fits && subset != 0; subset = (subset - 1) & free {
			fits = choices.has(n.value ^ bit ^ subset)
		}
		if fits {
			free |= bit
		}
	}
	return free
}
