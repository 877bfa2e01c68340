package goal

import "symfuzz/internal/expr"

// SmallAllocation asks for a smaller allocation. It is for use on a path that has
// already used the object, where the same path with less memory is an overflow.
func SmallAllocation(b *expr.Builder, size *expr.Term) []Goal {
	if size.Value() < 2 {
		return nil
	}
	// AddressSanitizer turns a size of 0 into 1, so 0 is no use.
	return []Goal{{within(b, size, 1, size.Value()-1), []*expr.Term{within(b, size, 1, redzone), within(b, size, 1, size.Value()/2)}}}
}

// WrappedSize asks for a small allocation whose size has overflowed.
func WrappedSize(b *expr.Builder, size *expr.Term) []Goal {
	const smallSize = 1 << 16 // less than the data that a wrapped size was meant for
	return []Goal{{
		Cond:   b.And(overflows(b, size, 0), within(b, size, 1, smallSize)),
		Prefer: []*expr.Term{within(b, size, 1, redzone), within(b, size, 1, 16*redzone)},
	}}
}

// overflows returns the condition that one of the last few operations of a size loses a high bit.
func overflows(b *expr.Builder, t *expr.Term, depth int) *expr.Term {
	const maxDepth = 6 // a count times a size plus a header, with conversions between
	lost := b.Bool(false)
	if depth == maxDepth {
		return lost
	}
	x, y := t.Arg(0), t.Arg(1)
	switch t.Op() {
	case expr.OpMul:
		lost = b.Not(Is(b, b.UMulHigh(x, y), 0))
	case expr.OpAdd:
		if !y.IsConst() || expr.Signed(y.Value(), y.Width()) > 0 { // else it is a subtraction
			lost = b.Ult(t, x)
		}
	case expr.OpExtract: // a truncation, or what is left of a shift
		if top := int(t.Imm()) + t.Width(); t.Imm() == 0 {
			lost = b.Not(Is(b, b.Extract(x, top, x.Width()-top), 0))
		}
	case expr.OpConcat, expr.OpSExt, expr.OpSub, expr.OpIte:
	default:
		return lost
	}
	for _, arg := range t.Args() {
		lost = b.Or(lost, overflows(b, arg, depth+1))
	}
	return lost
}
