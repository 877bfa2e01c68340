package expr

import "math/bits"

// bounds is what holds of a term's value under every input. No field has a bit set above the
// term's width.
type bounds struct {
	zeros, ones uint64 // bits known to be 0, and 1
	lo, hi      uint64 // inclusive, unsigned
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
		r.lo, r.hi = t.inferRange()
	}
	// Each view sharpens the other.
	r.lo, r.hi = max(r.lo, r.ones&mask), min(r.hi, ^r.zeros&mask)
	shared := ^Mask(bits.Len64(r.lo ^ r.hi))
	r.zeros, r.ones = (r.zeros|shared&^r.lo)&mask, (r.ones|shared&r.lo)&mask
	return r
}

func (t *Term) lookupBounds() bounds {
	index := t.args[0]
	last := min(index.hi, max(index.lo, uint64(t.table.Len())))
	if last-index.lo > scannedEntries {
		return bounds{hi: t.mask()}
	}
	r := bounds{zeros: t.mask(), ones: t.mask(), lo: t.mask()}
	for n := range last - index.lo + 1 {
		i := index.lo + n
		if i == last || i&index.zeros == 0 && i&index.ones == index.ones {
			v := t.table.At(i)
			r = bounds{zeros: r.zeros &^ v, ones: r.ones & v, lo: min(r.lo, v), hi: max(r.hi, v)}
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
	}
	return 0, 0
}

// lowZeros counts the low bits that are known to be 0.
func (t *Term) lowZeros() int { return bits.TrailingZeros64(^t.zeros) }

func (t *Term) inferRange() (lo, hi uint64) {
	x, y, z := t.args[0], t.args[1], t.args[2]
	mask := t.mask()
	switch t.op {
	case OpExtract:
		if lo, hi = x.lo>>t.imm, x.hi>>t.imm; lo&^mask == hi&^mask {
			return lo & mask, hi & mask
		}
	case OpConcat:
		return x.lo<<y.width | y.lo, x.hi<<y.width | y.hi
	case OpSExt:
		return t.Apply(x.lo, 0, 0), t.Apply(x.hi, 0, 0)
	case OpNot:
		return ^x.hi & mask, ^x.lo & mask
	case OpAnd:
		return 0, min(x.hi, y.hi)
	case OpOr:
		return max(x.lo, y.lo), mask
	case OpIte:
		return min(y.lo, z.lo), max(y.hi, z.hi)
	case OpLShr:
		return x.lo >> y.hi, x.hi >> y.lo
	case OpShl:
		if y.hi < uint64(t.width) && x.hi <= mask>>y.hi {
			return x.lo << y.lo, x.hi << y.hi
		}
	case OpPopCount, OpLeadingZeros, OpTrailingZeros:
		return 0, uint64(t.width)
	case OpEq:
		if x.hi < y.lo || y.hi < x.lo || x.zeros&y.ones|x.ones&y.zeros != 0 {
			return 0, 0
		}
	case OpUlt:
		return bit(x.hi < y.lo), bit(x.lo < y.hi)
	default:
		return t.arithmeticRange()
	}
	return 0, mask
}

func (t *Term) arithmeticRange() (lo, hi uint64) {
	x, y := t.args[0], t.args[1]
	mask := t.mask()
	switch t.op {
	case OpAdd: // both ends wrap, or neither
		if (x.lo > mask-y.lo) == (x.hi > mask-y.hi) {
			return (x.lo + y.lo) & mask, (x.hi + y.hi) & mask
		}
	case OpSub:
		if (x.lo < y.hi) == (x.hi < y.lo) {
			return (x.lo - y.hi) & mask, (x.hi - y.lo) & mask
		}
	case OpMul:
		if mulHigh(x.hi, y.hi, t.Width()) == 0 {
			return x.lo * y.lo, x.hi * y.hi
		}
	case OpUMulHigh:
		return mulHigh(x.lo, y.lo, t.Width()), mulHigh(x.hi, y.hi, t.Width())
	case OpUDiv:
		if y.lo > 0 {
			return x.lo / y.hi, x.hi / y.lo
		}
	case OpURem:
		if y.lo > 0 {
			return 0, min(x.hi, y.hi-1)
		}
		return 0, x.hi
	}
	return 0, mask
}

func (t *Term) nonNegative() bool { return t.zeros>>(t.width-1) != 0 }

// signedRange returns inclusive bounds on the term as a two's complement number.
func (t *Term) signedRange() (lo, hi int64) {
	if t.op == OpSExt {
		return t.args[0].signedRange()
	}
	if lo, hi = Signed(t.lo, t.Width()), Signed(t.hi, t.Width()); (lo < 0) == (hi < 0) {
		return lo, hi
	}
	hi = int64(t.mask() >> 1)
	return ^hi, hi
}
