package expr

import "math/bits"

// Apply returns what the term's operator gives for operands with the values x, y and z, each
// zero-extended. Unused operands are ignored. An OpInput gives its current value.
func (t *Term) Apply(x, y, z uint64) uint64 {
	w := uint(t.width)
	mask := uint64(1)<<w - 1
	switch t.op {
	case OpConst:
		return t.imm
	case OpInput:
		return t.value
	case OpExtract:
		return x >> t.imm & mask
	case OpConcat:
		return x<<t.args[1].width | y
	case OpSExt:
		return uint64(Signed(x, t.args[0].Width())) & mask
	case OpNot:
		return ^x & mask
	case OpAnd:
		return x & y
	case OpOr:
		return x | y
	case OpXor:
		return x ^ y
	case OpAdd:
		return (x + y) & mask
	case OpSub:
		return (x - y) & mask
	case OpMul:
		return x * y & mask
	case OpShl:
		return x << y & mask
	case OpLShr:
		return x >> y
	case OpAShr:
		return uint64(Signed(x, int(w))>>y) & mask
	case OpEq:
		return bit(x == y)
	case OpUlt:
		return bit(x < y)
	case OpSlt:
		return bit(Signed(x, t.args[0].Width()) < Signed(y, t.args[0].Width()))
	case OpIte:
		if x != 0 {
			return y
		}
		return z
	case OpLookup:
		return t.table.At(x)
	case OpPopCount:
		return uint64(bits.OnesCount64(x))
	case OpLeadingZeros:
		return uint64(int(w) - bits.Len64(x))
	case OpTrailingZeros:
		return uint64(min(bits.TrailingZeros64(x), int(w)))
	}
	if t.op.IsFloat() {
		return t.applyFloat(x, y) & mask
	}
	return applyLong(t.op, int(w), x, y, z) & mask
}

// applyLong evaluates the high-half multiplications and the divisions.
func applyLong(op Op, w int, x, y, z uint64) uint64 {
	sx, sy := Signed(x, w), Signed(y, w)
	switch op {
	case OpUMulHigh:
		return mulHigh(x, y, w)
	case OpSMulHigh:
		return mulHigh(x, y, w) - y&uint64(sx>>63) - x&uint64(sy>>63)
	case OpUDivWide:
		return divideWide(x, y, z, w)
	case OpSDivWide:
		return divideWideSigned(x, y, z, w)
	case OpUDiv:
		return divideWide(0, x, y, w)
	case OpSDiv:
		return divideWideSigned(uint64(sx>>63)&Mask(w), x, y, w)
	}
	switch {
	case y == 0:
		return x
	case op == OpURem:
		return x % y
	default:
		return uint64(sx % sy)
	}
}

func mulHigh(x, y uint64, w int) uint64 {
	hi, lo := bits.Mul64(x, y)
	return hi<<uint(64-w) | lo>>uint(w)
}

// divideWide returns the low 64 bits of hi:lo over d, where each part has w bits.
func divideWide(hi, lo, d uint64, w int) uint64 {
	if d == 0 {
		return Mask(64)
	}
	q, _ := bits.Div64(hi>>uint(64-w)%d, hi<<uint(w)|lo, d)
	return q
}

func divideWideSigned(hi, lo, d uint64, w int) uint64 {
	negative := Signed(hi, w) < 0
	if negative {
		hi, lo = (^hi+bit(lo == 0))&Mask(w), -lo&Mask(w)
	}
	if Signed(d, w) < 0 {
		d, negative = -d&Mask(w), !negative
	}
	if negative {
		return -divideWide(hi, lo, d, w)
	}
	return divideWide(hi, lo, d, w)
}

// Eval returns the term's value under another input. Bytes past its end are 0.
func (t *Term) Eval(input []byte) uint64 { return Values(input, t)[t] }

// Values is Eval for every term that is reachable from the roots.
func Values(input []byte, roots ...*Term) map[*Term]uint64 {
	values := map[*Term]uint64{}
	for _, n := range Nodes(roots...) {
		if n.op != OpInput {
			values[n] = n.Apply(values[n.args[0]], values[n.args[1]], values[n.args[2]])
		} else if n.imm < uint64(len(input)) {
			values[n] = uint64(input[n.imm])
		}
	}
	return values
}
