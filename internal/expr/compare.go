package expr

import "math/bits"

// Eq is the condition x == y.
func (b *Builder) Eq(x, y *Term) *Term {
	x, y = ordered(x, y)
	if x == y {
		return b.Bool(true)
	}
	if y.IsConst() {
		return b.equalsConst(x, y.imm)
	}
	if p, q := b.narrow(x, y); p != x {
		return b.Eq(p, q)
	}
	return b.binary(OpEq, 1, x, y)
}

// equalsConst moves what it can of x to the constant's side.
func (b *Builder) equalsConst(x *Term, c uint64) *Term {
	c &= x.mask()
	p, q, r := x.args[0], x.args[1], x.args[2]
	switch {
	case c < x.Lo || c > x.Hi || c&x.zeros != 0 || ^c&x.ones != 0:
		return b.Bool(false)
	case x.width == 1 && c == 1:
		return x
	case x.width == 1:
		return b.Not(x)
	case x.op == OpNot:
		return b.equalsConst(p, ^c)
	case x.hasOffset():
		return b.equalsConst(p, c-q.imm)
	case x.op == OpXor && q.IsConst():
		return b.equalsConst(p, c^q.imm)
	case x.op == OpSub && p.IsConst():
		return b.equalsConst(q, p.imm-c)
	case (x.op == OpSub || x.op == OpXor) && c == 0:
		return b.Eq(p, q)
	case x.op == OpConcat && p.IsConst():
		return b.equalsConst(q, c)
	case x.op == OpConcat && q.IsConst():
		return b.equalsConst(p, c>>q.width)
	case x.op == OpSExt && Signed(c, p.Width()) != Signed(c, x.Width()):
		return b.Bool(false)
	case x.op == OpSExt:
		return b.equalsConst(p, c)
	case x.op == OpIte && (q.IsConst() || r.IsConst()):
		return b.Ite(p, b.equalsConst(q, c), b.equalsConst(r, c))
	}
	return b.binary(OpEq, 1, x, b.Const(c, x.Width()))
}

// narrow strips an extension that x and y share. Equality and unsigned order are preserved.
func (b *Builder) narrow(x, y *Term) (p, q *Term) {
	w := max(x.unsignedWidth(), y.unsignedWidth())
	if x.op == OpSExt && y.op == OpSExt {
		w = max(x.args[0].Width(), y.args[0].Width())
	}
	return b.Extract(x, 0, w), b.Extract(y, 0, w)
}

// unsignedWidth is the width of what t is a zero extension of.
func (t *Term) unsignedWidth() int {
	switch {
	case t.isZeroExtension():
		return t.args[1].Width()
	case t.IsConst():
		return max(1, bits.Len64(t.imm))
	}
	return t.Width()
}

// Ne is the condition x != y.
func (b *Builder) Ne(x, y *Term) *Term { return b.Not(b.Eq(x, y)) }

// Ult is the unsigned condition x < y.
func (b *Builder) Ult(x, y *Term) *Term {
	sameWidth(x, y)
	switch {
	case x == y:
		return b.Bool(false)
	case x.is(0):
		return b.Ne(y, x)
	case y.is(1):
		return b.equalsConst(x, 0)
	}
	if p, q := b.narrow(x, y); p != x {
		return b.Ult(p, q)
	}
	return b.binary(OpUlt, 1, x, y)
}

// Ule is the unsigned condition x <= y.
func (b *Builder) Ule(x, y *Term) *Term { return b.Not(b.Ult(y, x)) }

// Slt is the signed condition x < y.
func (b *Builder) Slt(x, y *Term) *Term {
	sameWidth(x, y)
	xLo, xHi := x.signedRange()
	yLo, yHi := y.signedRange()
	switch {
	case x == y || xLo >= yHi:
		return b.Bool(false)
	case xHi < yLo:
		return b.Bool(true)
	case xLo >= 0 && yLo >= 0:
		return b.Ult(x, y)
	}
	return b.binary(OpSlt, 1, x, y)
}

// Sle is the signed condition x <= y.
func (b *Builder) Sle(x, y *Term) *Term { return b.Not(b.Slt(y, x)) }

// lessOrEqual makes one comparison of "p < q or p == q", as condition codes spell it. It returns
// nil when x and y are anything else.
func (b *Builder) lessOrEqual(x, y *Term) *Term {
	if x.op == OpEq {
		x, y = y, x
	}
	if y.op != OpEq || x.op != OpUlt && x.op != OpSlt || y != b.Eq(x.args[0], x.args[1]) {
		return nil
	}
	if x.op == OpUlt {
		return b.Ule(x.args[0], x.args[1])
	}
	return b.Sle(x.args[0], x.args[1])
}
