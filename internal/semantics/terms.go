package semantics

import "symfuzz/internal/expr"

// terms adds shorthands to a Builder.
type terms struct{ *expr.Builder }

// The shapes of Builder methods, for tables.
type (
	unaryOp  func(b terms, x *expr.Term) *expr.Term
	binaryOp func(b terms, x, y *expr.Term) *expr.Term
	extendOp func(b terms, x *expr.Term, width int) *expr.Term
)

func (b terms) word(v uint64) *expr.Term { return b.Const(v, 64) }

// like returns a constant as wide as x.
func (b terms) like(x *expr.Term, v uint64) *expr.Term { return b.Const(v, x.Width()) }

func (b terms) is(x *expr.Term, v uint64) *expr.Term { return b.Eq(x, b.like(x, v)) }
func (b terms) isZero(x *expr.Term) *expr.Term       { return b.is(x, 0) }
func (b terms) isNegative(x *expr.Term) *expr.Term   { return b.Slt(x, b.like(x, 0)) }
func (b terms) sign(x *expr.Term) *expr.Term         { return b.Bit(x, x.Width()-1) }
func (b terms) andNot(x, y *expr.Term) *expr.Term    { return b.And(b.Not(x), y) }
func (b terms) lowHalf(x *expr.Term) *expr.Term      { return b.Extract(x, 0, x.Width()/2) }
func (b terms) highHalf(x *expr.Term) *expr.Term     { return b.Extract(x, x.Width()/2, x.Width()/2) }

// between is the unsigned condition lo <= x <= hi.
func (b terms) between(x *expr.Term, lo, hi uint64) *expr.Term {
	return b.Ule(b.Sub(x, b.like(x, lo)), b.like(x, hi-lo))
}

// asItHolds returns cond or its negation, whichever is true on this run.
func (b terms) asItHolds(cond *expr.Term) *expr.Term {
	if holds(cond) {
		return cond
	}
	return b.Not(cond)
}

// lowMask returns a term as wide as x with its low n bits set, or all of them if it has fewer.
func (b terms) lowMask(x, n *expr.Term) *expr.Term { return b.Not(b.Shl(b.like(x, ^uint64(0)), n)) }

// appendAbove returns high above low, which is nil while there is nothing below.
func (b terms) appendAbove(low, high *expr.Term) *expr.Term {
	if low == nil {
		return high
	}
	return b.Concat(high, low)
}
