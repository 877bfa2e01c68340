package expr

import (
	"math/bits"

	"symfuzz/internal/interval"
)

// bounds is what holds of a term's value under every input. No field has a bit set above the
// term's width.
type bounds struct {
	zeros, ones uint64 // bits known to be 0, and 1
	interval.Range
}

// scannedEntries limits the part of a table that is read to bound one look-up: enough for any
// table indexed by a scaled byte.
const scannedEntries = 2048

// inferBounds derives a term's bounds from its operands'.
func (t *Term) inferBounds() bounds {
	var r bounds
	mask := t.mask()
	if t.op == OpLookup {
		r = t.lookupBounds()
	} else {
		r.zeros, r.ones = t.inferBits()
		var operands [3]interval.Range
		for i, a := range t.Args() {
			operands[i] = a.bounds.Range
		}
		r.Range = t.Image(operands[0], operands[1], operands[2])
	}
	// Each view sharpens the other.
	r.Lo, r.Hi = max(r.Lo, r.ones&mask), min(r.Hi, ^r.zeros&mask)
	shared := ^Mask(bits.Len64(r.Lo ^ r.Hi))
	r.zeros, r.ones = (r.zeros|shared&^r.Lo)&mask, (r.ones|shared&r.Lo)&mask
	return r
}

func (t *Term) lookupBounds() bounds {
	index := t.args[0]
	last := min(index.Hi, max(index.Lo, uint64(t.table.Len())))
	if last-index.Lo > scannedEntries {
		return bounds{Range: interval.Of(0, t.mask())}
	}
	r := bounds{zeros: t.mask(), ones: t.mask(), Range: interval.Of(t.mask(), 0)}
	for n := range last - index.Lo + 1 {
		i := index.Lo + n
		if i == last || i&index.zeros == 0 && i&index.ones == index.ones {
			v := t.table.At(i)
			r = bounds{zeros: r.zeros &^ v, ones: r.ones & v, Range: interval.Of(min(r.Lo, v), max(r.Hi, v))}
		}
	}
	return r
}

// inferBits may set bits above the term's width.
func (t *Term) inferBits() (zeros, ones uint64) {
	x, y, z := t.args[0], t.args[1], t.args[2]
	switch t.op {
	case OpExtract:
		return x.zeros >> t.imm, x.ones >> t.imm
	case OpConcat:
		return x.zeros<<y.width | y.zeros, x.ones<<y.width | y.ones
	case OpSExt:
		return uint64(Signed(x.zeros, x.Width())), uint64(Signed(x.ones, x.Width()))
	case OpNot:
		return x.ones, x.zeros
	case OpAnd:
		return x.zeros | y.zeros, x.ones & y.ones
	case OpOr:
		return x.zeros & y.zeros, x.ones | y.ones
	case OpXor:
		return x.zeros&y.zeros | x.ones&y.ones, x.zeros&y.ones | x.ones&y.zeros
	case OpIte:
		return y.zeros & z.zeros, y.ones & z.ones
	case OpAdd, OpSub, OpMul:
		// The low bits of the result depend only on the low bits of the operands.
		n := bits.TrailingZeros64(^((x.zeros | x.ones) & (y.zeros | y.ones)))
		if t.op == OpMul {
			n = max(n, min(64, x.lowZeros()+y.lowZeros()))
		}
		return ^t.value & Mask(n), t.value & Mask(n)
	case OpShl:
		return Mask(x.lowZeros()), 0
	case OpEq:
		return bit(x.zeros&y.ones|x.ones&y.zeros != 0), 0
	}
	return 0, 0
}

// lowZeros counts the low bits that are known to be 0.
func (t *Term) lowZeros() int { return bits.TrailingZeros64(^t.zeros) }

// Image returns a range that holds the term's value whenever its operands lie in the given ones.
func (t *Term) Image(x, y, z interval.Range) interval.Range {
	if x.Lo == x.Hi && y.Lo == y.Hi && z.Lo == z.Hi && t.op != OpInput {
		v := t.Apply(x.Lo, y.Lo, z.Lo)
		return interval.Of(v, v)
	}
	return interval.Of(t.image(x, y, z))
}

func (t *Term) image(x, y, z interval.Range) (lo, hi uint64) {
	mask := t.mask()
	switch t.op {
	case OpExtract:
		if lo, hi = x.Lo>>t.imm, x.Hi>>t.imm; lo&^mask == hi&^mask {
			return lo & mask, hi & mask
		}
	case OpConcat:
		return x.Lo<<t.args[1].width | y.Lo, x.Hi<<t.args[1].width | y.Hi
	case OpSExt:
		return t.Apply(x.Lo, 0, 0), t.Apply(x.Hi, 0, 0)
	case OpNot:
		return ^x.Hi & mask, ^x.Lo & mask
	case OpAnd:
		return x.Lo & y.Lo & bit(t.width == 1), min(x.Hi, y.Hi)
	case OpOr:
		return max(x.Lo, y.Lo), Mask(bits.Len64(x.Hi | y.Hi))
	case OpIte:
		return min(y.Lo, z.Lo), max(y.Hi, z.Hi)
	case OpLShr:
		return x.Lo >> y.Hi, x.Hi >> y.Lo
	case OpShl:
		if y.Hi < uint64(t.width) && x.Hi <= mask>>y.Hi {
			return x.Lo << y.Lo, x.Hi << y.Hi
		}
	case OpPopCount, OpLeadingZeros, OpTrailingZeros:
		return 0, uint64(t.width)
	case OpEq:
		if x.Hi < y.Lo || y.Hi < x.Lo {
			return 0, 0
		}
	case OpUlt:
		return bit(x.Hi < y.Lo), bit(x.Lo < y.Hi)
	default:
		return t.arithmeticImage(x, y)
	}
	return 0, mask
}

func (t *Term) arithmeticImage(x, y interval.Range) (lo, hi uint64) {
	mask := t.mask()
	switch t.op {
	case OpAdd: // both ends wrap, or neither
		if (x.Lo > mask-y.Lo) == (x.Hi > mask-y.Hi) {
			return (x.Lo + y.Lo) & mask, (x.Hi + y.Hi) & mask
		}
	case OpSub:
		if (x.Lo < y.Hi) == (x.Hi < y.Lo) {
			return (x.Lo - y.Hi) & mask, (x.Hi - y.Lo) & mask
		}
	case OpMul:
		if mulHigh(x.Hi, y.Hi, t.Width()) == 0 {
			return x.Lo * y.Lo, x.Hi * y.Hi
		}
	case OpUMulHigh:
		return mulHigh(x.Lo, y.Lo, t.Width()), mulHigh(x.Hi, y.Hi, t.Width())
	case OpUDiv:
		if y.Lo > 0 {
			return x.Lo / y.Hi, x.Hi / y.Lo
		}
	case OpURem:
		if y.Lo > 0 {
			return 0, min(x.Hi, y.Hi-1)
		}
		return 0, x.Hi
	}
	return 0, mask
}

func (t *Term) nonNegative() bool { return t.zeros>>(t.width-1) != 0 }

// signedRange returns inclusive bounds on the term as a two's complement number.
func (t *Term) signedRange() (lo, hi int64) {
	if t.op == OpSExt {
		return t.args[0].signedRange()
	}
	if lo, hi = Signed(t.Lo, t.Width()), Signed(t.Hi, t.Width()); (lo < 0) == (hi < 0) {
		return lo, hi
	}
	hi = int64(t.mask() >> 1)
	return ^hi, hi
}
