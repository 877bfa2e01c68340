package solver

import (
	"math/bits"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// deduction draws the consequences of facts that fix whole values. Where a fact has one operand fixed
// by other facts, its second operand is fixed too. This unwinds a cipher round by round, where
// inversion would change both halves of the state at once, and it refutes a goal on a value that
// the path has already pinned.
var deduction = technique.New("deduce")

func (p *problem) deduce() Status {
	limit, before := p.work+invertWork+nodeWork*len(p.nodes), p.demands
	var fixed []pattern // by node index: the bits that are the same in every solution
	for last := -1; last != p.demands && p.work < limit && !p.refuted && !p.expired(); {
		last = p.demands
		fixed = p.propagate(fixed[:0])
		for _, n := range p.facts {
			p.passDown(n, fixed)
		}
	}
	if p.demands == before || p.refuted {
		return Unknown
	}
	return p.invert()
}

// propagate appends what is fixed of each node, from the leaves up.
func (p *problem) propagate(fixed []pattern) []pattern {
	for _, n := range p.nodes {
		var values [3]uint64
		whole := !n.isInput()
		for i, a := range n.args[:len(n.term.Args())] {
			values[i] = fixed[a.index].bits
			whole = whole && fixed[a.index].mask == expr.Mask(a.width())
		}
		known := knownBits(n.term)
		switch {
		case whole:
			known = exactly(n.term.Apply(values[0], values[1], values[2]), n.width())
		case n.isInput() && n.only.pinned():
			known = exactly(n.only.original(), 8)
		case n.op() == expr.OpExtract:
			known = known.with(fixed[n.args[0].index].down(int(n.term.Imm())).low(n.width()))
		}
		if !known.agrees(n.need) {
			p.refuted = true
		}
		fixed = append(fixed, known.with(n.need))
	}
	p.work += len(p.nodes)
	return fixed
}

// passDown derives a demand on one operand of a fact, if the other is fixed.
func (p *problem) passDown(n *node, fixed []pattern) {
	if len(n.term.Args()) != 2 {
		return
	}
	for position, x := range n.args[:2] {
		other := fixed[n.args[1-position].index]
		// Scraps of a value would only split one fact into many that are harder to meet together.
		if n.need.mask&^other.mask != 0 {
			continue
		}
		mask := n.need.mask
		low := expr.Mask(bits.TrailingZeros64(^mask))
		switch op := n.op(); {
		case op == expr.OpEq && n.need.bits == 1:
			p.require(x, other)
		case op == expr.OpXor:
			p.require(x, masked(n.need.bits^other.bits, mask))
		case op == expr.OpAdd, op == expr.OpSub, op == expr.OpMul && other.bits&1 == 1:
			p.require(x, masked(undo(op, position, n.need.bits, other.bits), low))
		}
	}
}

// undo returns the value that the operand at position must have for an XOR, a sum, a difference or
// a product with an odd factor to give result.
func undo(op expr.Op, position int, result, other uint64) uint64 {
	switch {
	case op == expr.OpXor:
		return result ^ other
	case op == expr.OpAdd:
		return result - other
	case op == expr.OpMul:
		return result * inverse(other)
	case position == 0:
		return result + other
	}
	return other - result
}

// divide returns a q with q*d == v modulo 2^64, if there is one. d must not be 0.
func divide(v, d uint64) uint64 {
	n := bits.TrailingZeros64(d)
	return v >> n * inverse(d>>n)
}

// inverse returns the number that gives 1 when multiplied by odd, modulo 2^64. Any odd number is
// its own inverse to three bits, and each of Newton's steps doubles the bits.
func inverse(odd uint64) uint64 {
	x := odd
	for range 5 {
		x *= 2 - odd*x
	}
	return x
}
