package expr

// Not inverts every bit of x, and so negates a condition.
func (b *Builder) Not(x *Term) *Term {
	if x.op == OpNot {
		return x.args[0]
	}
	return b.unary(OpNot, x.Width(), x)
}

// And returns x & y.
func (b *Builder) And(x, y *Term) *Term {
	x, y = ordered(x, y)
	w := x.Width()
	switch {
	case x == y || x.zeros|y.ones == x.mask():
		return x
	case y.zeros|x.ones == x.mask():
		return y
	case opposite(x, y):
		return b.Const(0, w)
	case y.IsConst() && x.op == OpAnd && x.args[1].IsConst():
		return b.And(x.args[0], b.Const(x.args[1].imm&y.imm, w))
	case y.IsConst() && runs(y.imm) == 1:
		return b.choose(x, y, y.ones, y.zeros)
	case w == 1 && x.op == OpNot && y.op == OpNot:
		return b.Not(b.Or(x.args[0], y.args[0]))
	}
	return b.binary(OpAnd, w, x, y)
}

// Or returns x | y.
func (b *Builder) Or(x, y *Term) *Term {
	x, y = ordered(x, y)
	w := x.Width()
	switch {
	case x == y || x.ones|y.zeros == x.mask():
		return x
	case y.ones|x.zeros == x.mask():
		return y
	case opposite(x, y):
		return b.Const(x.mask(), w)
	}
	if t := b.interleave(x, y); t != nil {
		return t
	}
	if t := b.lessOrEqual(x, y); t != nil {
		return t
	}
	return b.binary(OpOr, w, x, y)
}

// Xor returns x ^ y.
func (b *Builder) Xor(x, y *Term) *Term {
	x, y = ordered(x, y)
	w := x.Width()
	switch {
	case x == y:
		return b.Const(0, w)
	case y.is(0):
		return x
	case y.is(x.mask()):
		return b.Not(x)
	case x.op == OpNot:
		return b.Not(b.Xor(x.args[0], y))
	case y.op == OpNot:
		return b.Not(b.Xor(x, y.args[0]))
	case y.IsConst() && x.op == OpXor && x.args[1].IsConst():
		return b.Xor(x.args[0], b.Const(x.args[1].imm^y.imm, w))
	}
	if t := without(OpXor, x, y); t != nil {
		return t
	}
	if t := without(OpXor, y, x); t != nil {
		return t
	}
	if t := b.interleave(x, y); t != nil {
		return t
	}
	return b.binary(OpXor, w, x, y)
}

// without returns the other operand when t applies op to x and another, or else nil.
func without(op Op, t, x *Term) *Term {
	switch {
	case t.op == op && t.args[0] == x:
		return t.args[1]
	case t.op == op && t.args[1] == x:
		return t.args[0]
	}
	return nil
}

func opposite(x, y *Term) bool {
	return x.op == OpNot && x.args[0] == y || y.op == OpNot && y.args[0] == x
}

// Ite returns x when cond holds, and y when not.
func (b *Builder) Ite(cond, x, y *Term) *Term {
	sameWidth(x, y)
	if cond.width != 1 {
		panic("expr: a condition of more than one bit")
	}
	switch {
	case x == y || cond.is(1):
		return x
	case cond.is(0):
		return y
	case cond.op == OpNot:
		return b.Ite(cond.args[0], y, x)
	case x.op == OpIte && x.args[0] == cond:
		return b.Ite(cond, x.args[1], y)
	case y.op == OpIte && y.args[0] == cond:
		return b.Ite(cond, x, y.args[2])
	case x.is(1) && y.is(0):
		return b.ZExt(cond, x.Width())
	case x.is(0) && y.is(1):
		return b.ZExt(b.Not(cond), x.Width())
	case x.width == 1 && (x.IsConst() || y.IsConst()):
		return b.halfConstantChoice(cond, x, y)
	}
	return b.intern(OpIte, x.Width(), 0, nil, [3]*Term{cond, x, y})
}

func (b *Builder) halfConstantChoice(cond, x, y *Term) *Term {
	if y.IsConst() {
		cond, x, y = b.Not(cond), y, x
	}
	if x.is(1) {
		return b.Or(cond, y)
	}
	return b.And(b.Not(cond), y)
}

// PopCount returns the number of set bits, at x's width.
func (b *Builder) PopCount(x *Term) *Term { return b.unary(OpPopCount, x.Width(), x) }

// LeadingZeros counts the zeros above the highest set bit, at x's width. Zero gives the width.
func (b *Builder) LeadingZeros(x *Term) *Term { return b.unary(OpLeadingZeros, x.Width(), x) }

// TrailingZeros counts the zeros below the lowest set bit, at x's width. Zero gives the width.
func (b *Builder) TrailingZeros(x *Term) *Term { return b.unary(OpTrailingZeros, x.Width(), x) }
