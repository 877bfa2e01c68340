package expr

import (
	"fmt"
	"math/bits"
)

// Extract returns width bits of x, starting at bit low.
func (b *Builder) Extract(x *Term, low, width int) *Term {
	if low < 0 || low+width > x.Width() {
		panic(fmt.Sprintf("expr: %d bits from bit %d of %d", width, low, x.width))
	}
	if width == x.Width() {
		return x
	}
	switch x.op {
	case OpConst:
		return b.Const(x.imm>>low, width)
	case OpExtract:
		return b.Extract(x.args[0], low+int(x.imm), width)
	case OpConcat:
		hi, lo := x.args[0], x.args[1]
		switch below := lo.Width() - low; {
		case below >= width:
			return b.Extract(lo, low, width)
		case below <= 0:
			return b.Extract(hi, -below, width)
		default:
			return b.Concat(b.Extract(hi, 0, width-below), b.Extract(lo, low, below))
		}
	case OpSExt:
		inner := x.args[0]
		low = min(low, inner.Width()-1)
		return b.SExt(b.Extract(inner, low, min(width, inner.Width()-low)), width)
	}
	return b.intern(OpExtract, width, uint64(low), nil, [3]*Term{x})
}

// Bit returns bit n of x, as a condition.
func (b *Builder) Bit(x *Term, n int) *Term { return b.Extract(x, n, 1) }

// Concat returns hi above lo. Together they must have at most 64 bits.
func (b *Builder) Concat(hi, lo *Term) *Term {
	if hi.op == OpConcat {
		return b.Concat(hi.args[0], b.Concat(hi.args[1], lo))
	}
	if joined := b.join(hi, lo); joined != nil {
		return joined
	}
	if lo.op == OpConcat {
		if joined := b.join(hi, lo.args[0]); joined != nil {
			return b.Concat(joined, lo.args[1])
		}
	}
	return b.intern(OpConcat, hi.Width()+lo.Width(), 0, nil, [3]*Term{hi, lo})
}

// join returns hi above lo as one piece, or nil if they are not parts of one.
func (b *Builder) join(hi, lo *Term) *Term {
	width := hi.Width() + lo.Width()
	hiBase, hiAt := hi.Source()
	loBase, loAt := lo.Source()
	switch {
	case hi.IsConst() && lo.IsConst():
		return b.Const(hi.imm<<lo.width|lo.imm, width)
	case hiBase == loBase && hiAt == loAt+lo.Width(), hi.IsConst() && loBase.has(hi, loAt+lo.Width()):
		return b.Extract(loBase, loAt, width)
	case lo.IsConst() && hiBase.has(lo, hiAt-lo.Width()):
		return b.Extract(hiBase, hiAt-lo.Width(), width)
	case hi.op != OpSExt:
		return nil
	case hi.args[0].width == 1 && hi.args[0] == b.Bit(lo, lo.Width()-1):
		return b.SExt(lo, width)
	}
	if joined := b.join(hi.args[0], lo); joined != nil {
		return b.SExt(joined, width)
	}
	return nil
}

// Source returns the term that t is a slice of, and where the slice starts: t and 0, unless t is
// an OpExtract.
func (t *Term) Source() (base *Term, low int) {
	if t.op == OpExtract {
		return t.args[0], int(t.imm)
	}
	return t, 0
}

// has reports whether t's bits from low on are known to equal the constant c.
func (t *Term) has(c *Term, low int) bool {
	return low >= 0 && t.ones>>low&c.mask() == c.ones && t.zeros>>low&c.mask() == c.zeros
}

func (t *Term) isZeroExtension() bool { return t.op == OpConcat && t.args[0].is(0) }

// ZExt widens x to width bits with zeros. A smaller width truncates.
func (b *Builder) ZExt(x *Term, width int) *Term {
	if width <= x.Width() {
		return b.Extract(x, 0, width)
	}
	return b.Concat(b.Const(0, width-x.Width()), x)
}

// SExt widens x to width bits with copies of its sign. A smaller width truncates.
func (b *Builder) SExt(x *Term, width int) *Term {
	switch {
	case width <= x.Width() || x.nonNegative():
		return b.ZExt(x, width)
	case x.op == OpSExt:
		x = x.args[0]
	}
	return b.unary(OpSExt, width, x)
}

// Shl returns x << n. As with every shift, n is unsigned and is not masked: a count of x's width
// or more shifts everything out. The count may be narrower than x.
func (b *Builder) Shl(x, n *Term) *Term {
	w := x.Width()
	switch {
	case !n.IsConst():
		return b.shift(OpShl, x, n)
	case n.imm == 0:
		return x
	case n.imm >= uint64(w):
		return b.Const(0, w)
	}
	return b.Concat(b.Extract(x, 0, w-int(n.imm)), b.Const(0, int(n.imm)))
}

// LShr returns x >> n, filling with zeros.
func (b *Builder) LShr(x, n *Term) *Term {
	w := x.Width()
	switch {
	case !n.IsConst():
		return b.shift(OpLShr, x, n)
	case n.imm >= uint64(w):
		return b.Const(0, w)
	}
	return b.ZExt(b.Extract(x, int(n.imm), w-int(n.imm)), w)
}

// AShr returns x >> n, filling with the sign.
func (b *Builder) AShr(x, n *Term) *Term {
	if !n.IsConst() {
		return b.shift(OpAShr, x, n)
	}
	w := x.Width()
	low := int(min(n.imm, uint64(w-1)))
	return b.SExt(b.Extract(x, low, w-low), w)
}

func (b *Builder) shift(op Op, x, n *Term) *Term {
	if n.width < x.width {
		n = b.ZExt(n, x.Width())
	}
	return b.binary(op, x.Width(), x, n)
}

// RotL rotates x left by n modulo its width. The count may have any width.
func (b *Builder) RotL(x, n *Term) *Term {
	by, rest := b.rotation(x, n)
	return b.Or(b.Shl(x, by), b.LShr(x, rest))
}

// RotR rotates x right by n modulo its width. The count may have any width.
func (b *Builder) RotR(x, n *Term) *Term {
	by, rest := b.rotation(x, n)
	return b.Or(b.LShr(x, by), b.Shl(x, rest))
}

func (b *Builder) rotation(x, n *Term) (by, rest *Term) {
	w := x.Width()
	wide := max(w, n.Width())
	by = b.ZExt(b.URem(b.ZExt(n, wide), b.Const(uint64(w), wide)), w)
	return by, b.Sub(b.Const(uint64(w), w), by)
}

// maxPieces limits how finely a value is cut up to avoid a bitwise operator: one piece for each
// byte of a word, and one of padding.
const maxPieces = 9

// interleave returns x | y as a concatenation when no bit can be set in both, or else nil.
func (b *Builder) interleave(x, y *Term) *Term {
	if x.zeros|y.zeros != x.mask() || runs(^x.zeros&x.mask())+runs(^y.zeros&y.mask()) > maxPieces {
		return nil
	}
	return b.choose(x, y, y.zeros, x.zeros)
}

// choose assembles a value from runs of bits of x and y. fromX and fromY say which bits may be
// taken from each, and between them cover the width.
func (b *Builder) choose(x, y *Term, fromX, fromY uint64) *Term {
	var result *Term
	for at := 0; at < x.Width(); {
		source, n := x, bits.TrailingZeros64(^(fromX >> at))
		if m := bits.TrailingZeros64(^(fromY >> at)); m > n {
			source, n = y, m
		}
		if piece := b.Extract(source, at, n); result == nil {
			result = piece
		} else {
			result = b.Concat(piece, result)
		}
		at += n
	}
	return result
}

// runs counts the runs of set bits.
func runs(v uint64) int { return bits.OnesCount64(v &^ (v << 1)) }
