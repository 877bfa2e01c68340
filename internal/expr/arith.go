package expr

import "math/bits"

// Add returns x + y, wrapping.
func (b *Builder) Add(x, y *Term) *Term {
	x, y = ordered(x, y)
	switch {
	case y.is(0):
		return x
	case x.hasOffset() && y.IsConst():
		return b.Add(x.args[0], b.Const(x.args[1].imm+y.imm, x.Width()))
	// Constants move outward, where they meet and fold.
	case x.hasOffset():
		return b.Add(b.Add(x.args[0], y), x.args[1])
	case y.hasOffset():
		return b.Add(b.Add(x, y.args[0]), y.args[1])
	case x.op == OpSub && x.args[1] == y:
		return x.args[0]
	case y.op == OpSub && y.args[1] == x:
		return y.args[0]
	case y.IsConst():
		return b.binary(OpAdd, x.Width(), x, y)
	}
	if t := b.interleave(x, y); t != nil {
		return t
	}
	if base, j, k := commonFactor(x, y); base != nil {
		return b.Mul(base, b.Const(j+k, x.Width()))
	}
	return b.binary(OpAdd, x.Width(), x, y)
}

// Sub returns x - y, wrapping.
func (b *Builder) Sub(x, y *Term) *Term {
	sameWidth(x, y)
	w := x.Width()
	switch {
	case y.IsConst():
		return b.Add(x, b.Const(-y.imm, w))
	case x.hasOffset():
		return b.Add(b.Sub(x.args[0], y), x.args[1])
	case y.hasOffset():
		return b.Sub(b.Sub(x, y.args[0]), y.args[1])
	case y.op == OpSub && y.args[0] == x:
		return y.args[1]
	}
	if t := without(OpAdd, x, y); t != nil {
		return t
	}
	if base, j, k := commonFactor(x, y); base != nil {
		return b.Mul(base, b.Const(j-k, w))
	}
	return b.binary(OpSub, w, x, y)
}

// Neg returns -x.
func (b *Builder) Neg(x *Term) *Term { return b.Sub(b.Const(0, x.Width()), x) }

func (t *Term) hasOffset() bool { return t.op == OpAdd && t.args[1].IsConst() }

// commonFactor finds base, j and k with x = base*j and y = base*k, which undoes the shifts and
// additions that compilers make of a multiplication. If there are none, base is nil.
func commonFactor(x, y *Term) (base *Term, j, k uint64) {
	base, j = x.multiple()
	if other, k := y.multiple(); other == base {
		return base, j, k
	}
	return nil, 0, 0
}

// multiple writes t as base*factor, at t's width.
func (t *Term) multiple() (base *Term, factor uint64) {
	base, factor = t, 1
	if t.op == OpConcat && t.args[1].is(0) {
		if source, low := t.args[0].Source(); low == 0 && source.width == t.width {
			base, factor = source, 1<<t.args[1].width
		}
	}
	if base.op == OpMul && base.args[1].IsConst() {
		return base.args[0], factor * base.args[1].imm
	}
	return base, factor
}

// Mul returns the low half of x * y.
func (b *Builder) Mul(x, y *Term) *Term {
	x, y = ordered(x, y)
	w := x.Width()
	switch {
	case !y.IsConst():
	case x.op == OpMul && x.args[1].IsConst():
		return b.Mul(x.args[0], b.Const(x.args[1].imm*y.imm, w))
	case y.isPowerOfTwo():
		return b.Shl(x, b.log2(y))
	}
	return b.binary(OpMul, w, x, y)
}

func (t *Term) isPowerOfTwo() bool { return t.IsConst() && bits.OnesCount64(t.imm) == 1 }

func (b *Builder) log2(c *Term) *Term { return b.Const(uint64(bits.TrailingZeros64(c.imm)), 8) }

// UMulHigh returns the high half of the unsigned product, at the operands' width.
func (b *Builder) UMulHigh(x, y *Term) *Term {
	x, y = ordered(x, y)
	return b.binary(OpUMulHigh, x.Width(), x, y)
}

// SMulHigh returns the high half of the signed product, at the operands' width.
func (b *Builder) SMulHigh(x, y *Term) *Term {
	x, y = ordered(x, y)
	if x.nonNegative() && y.nonNegative() {
		return b.UMulHigh(x, y)
	}
	return b.binary(OpSMulHigh, x.Width(), x, y)
}

// UDiv returns x / y, unsigned. As in SMT-LIB, dividing by zero gives all ones.
func (b *Builder) UDiv(x, y *Term) *Term {
	if y.isPowerOfTwo() {
		return b.LShr(x, b.log2(y))
	}
	return b.binary(OpUDiv, x.Width(), x, y)
}

// URem returns x % y, unsigned. As in SMT-LIB, dividing by zero leaves x.
func (b *Builder) URem(x, y *Term) *Term {
	switch {
	case x.Hi < y.Lo:
		return x
	case y.isPowerOfTwo():
		return b.And(x, b.Const(y.imm-1, y.Width()))
	}
	return b.binary(OpURem, x.Width(), x, y)
}

// SDiv returns x / y, signed and truncated. As in SMT-LIB, dividing by zero gives 1 when x is
// negative and -1 when not.
func (b *Builder) SDiv(x, y *Term) *Term {
	if x.nonNegative() && y.nonNegative() {
		return b.UDiv(x, y)
	}
	return b.binary(OpSDiv, x.Width(), x, y)
}

// SRem returns x % y, with the sign of x. As in SMT-LIB, dividing by zero leaves x.
func (b *Builder) SRem(x, y *Term) *Term {
	if x.nonNegative() && y.nonNegative() {
		return b.URem(x, y)
	}
	return b.binary(OpSRem, x.Width(), x, y)
}

// UDivWide divides the double-width number hi:lo by d, as x86's div does. All five terms have
// one width; a quotient that does not fit is truncated.
func (b *Builder) UDivWide(hi, lo, d *Term) (quotient, remainder *Term) {
	if hi.is(0) {
		return b.UDiv(lo, d), b.URem(lo, d)
	}
	return b.divideWide(OpUDivWide, hi, lo, d)
}

// SDivWide is UDivWide for signed numbers, as x86's idiv.
func (b *Builder) SDivWide(hi, lo, d *Term) (quotient, remainder *Term) {
	if hi == b.SExt(b.Bit(lo, lo.Width()-1), lo.Width()) {
		return b.SDiv(lo, d), b.SRem(lo, d)
	}
	return b.divideWide(OpSDivWide, hi, lo, d)
}

func (b *Builder) divideWide(op Op, hi, lo, d *Term) (quotient, remainder *Term) {
	sameWidth(hi, lo)
	quotient = b.intern(op, lo.Width(), 0, nil, [3]*Term{hi, lo, d})
	return quotient, b.Sub(lo, b.Mul(quotient, d))
}
