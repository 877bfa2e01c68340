package expr

import (
	"fmt"
	"math"
)

// Floating-point operators work on IEEE 754 bit patterns of 32 or 64 bits, as SSE does in its
// default mode: they round to nearest, pass on the first NaN operand made quiet, and give the
// default NaN for an invalid operation.

// Rounding is a direction for FRound, numbered as in the immediate of SSE4.1's roundsd.
type Rounding uint8

// The rounding directions.
const (
	ToNearestEven Rounding = iota
	Down
	Up
	TowardZero
)

// FAdd returns x + y.
func (b *Builder) FAdd(x, y *Term) *Term { return b.binary(OpFAdd, floatWidth(x.Width()), x, y) }

// FSub returns x - y.
func (b *Builder) FSub(x, y *Term) *Term { return b.binary(OpFSub, floatWidth(x.Width()), x, y) }

// FMul returns x * y.
func (b *Builder) FMul(x, y *Term) *Term { return b.binary(OpFMul, floatWidth(x.Width()), x, y) }

// FDiv returns x / y.
func (b *Builder) FDiv(x, y *Term) *Term { return b.binary(OpFDiv, floatWidth(x.Width()), x, y) }

// FSqrt returns the square root of x.
func (b *Builder) FSqrt(x *Term) *Term { return b.unary(OpFSqrt, floatWidth(x.Width()), x) }

// FRound rounds x to a whole number, still in floating point.
func (b *Builder) FRound(x *Term, mode Rounding) *Term {
	return b.intern(OpFRound, floatWidth(x.Width()), uint64(mode), nil, [3]*Term{x})
}

// FEq is the condition x == y, which is false when either is NaN.
func (b *Builder) FEq(x, y *Term) *Term {
	floatWidth(x.Width())
	return b.binary(OpFEq, 1, x, y)
}

// FLt is the condition x < y, which is false when either is NaN.
func (b *Builder) FLt(x, y *Term) *Term {
	floatWidth(x.Width())
	return b.binary(OpFLt, 1, x, y)
}

// FLe is the condition x <= y, which is false when either is NaN.
func (b *Builder) FLe(x, y *Term) *Term { return b.Or(b.FLt(x, y), b.FEq(x, y)) }

// FUnordered is the condition that x or y is NaN.
func (b *Builder) FUnordered(x, y *Term) *Term { return b.Or(b.isNaN(x), b.isNaN(y)) }

func (b *Builder) isNaN(x *Term) *Term {
	if x.op == OpIntToFloat {
		return b.Bool(false)
	}
	return b.Not(b.FEq(x, x))
}

// IntToFloat converts the signed integer x, of any width, to a float of width bits.
func (b *Builder) IntToFloat(x *Term, width int) *Term {
	return b.unary(OpIntToFloat, floatWidth(width), x)
}

// FloatToInt truncates x to a signed integer of width bits. Like cvttsd2si it gives the most
// negative integer when x is NaN or out of range. For cvtsd2si, apply FRound first.
func (b *Builder) FloatToInt(x *Term, width int) *Term {
	floatWidth(x.Width())
	return b.unary(OpFloatToInt, width, x)
}

// FloatToFloat converts x to a float of width bits.
func (b *Builder) FloatToFloat(x *Term, width int) *Term {
	if floatWidth(x.Width()) == width {
		return x
	}
	return b.unary(OpFloatToFloat, floatWidth(width), x)
}

func floatWidth(width int) int {
	if width != 32 && width != 64 {
		panic(fmt.Sprintf("expr: float of %d bits", width))
	}
	return width
}

// Float returns the number with the bit pattern v, of 32 or 64 bits.
func Float(v uint64, width int) float64 {
	if width == 32 {
		return float64(math.Float32frombits(uint32(v)))
	}
	return math.Float64frombits(v)
}

// FloatBits rounds f to 32 or 64 bits and returns the pattern. Any NaN becomes the default one.
func FloatBits(f float64, width int) uint64 {
	switch {
	case math.IsNaN(f):
		return defaultNaN(width)
	case width == 32:
		return uint64(math.Float32bits(float32(f)))
	}
	return math.Float64bits(f)
}

// fractionBits is the width of the stored significand.
func fractionBits(width int) int {
	if width == 32 {
		return 23
	}
	return 52
}

func quietBit(width int) uint64 { return 1 << (fractionBits(width) - 1) }

// defaultNaN is x86's "indefinite": negative and quiet, with no payload.
func defaultNaN(width int) uint64 { return Mask(width) &^ (quietBit(width) - 1) }

// applyFloat computes in double precision throughout. A double has more than twice the digits
// of a single, so rounding twice gives the single-precision result for all of these operators.
func (t *Term) applyFloat(x, y uint64) uint64 {
	from, to := t.args[0].Width(), t.Width()
	if t.op == OpIntToFloat {
		if to == 32 {
			return uint64(math.Float32bits(float32(Signed(x, from))))
		}
		return math.Float64bits(float64(Signed(x, from)))
	}
	f, g := Float(x, from), Float(y, from)
	switch {
	case t.op == OpFEq:
		return bit(f == g)
	case t.op == OpFLt:
		return bit(f < g)
	case t.op == OpFloatToInt:
		if math.Abs(f) < float64(uint64(1)<<(to-1)) {
			return uint64(int64(f))
		}
		return 1 << (to - 1)
	case math.IsNaN(f):
		return convertNaN(x, from, to)
	case t.args[1] != nil && math.IsNaN(g):
		return convertNaN(y, from, to)
	}
	return FloatBits(t.arithmetic(f, g), to)
}

func (t *Term) arithmetic(f, g float64) float64 {
	switch t.op {
	case OpFAdd:
		return f + g
	case OpFSub:
		return f - g
	case OpFMul:
		return f * g
	case OpFDiv:
		return f / g
	case OpFSqrt:
		return math.Sqrt(f)
	case OpFRound:
		return roundings[t.imm](f)
	}
	return f
}

var roundings = [...]func(float64) float64{
	ToNearestEven: math.RoundToEven, Down: math.Floor, Up: math.Ceil, TowardZero: math.Trunc,
}

// convertNaN makes a NaN quiet, keeping its sign and the top of its payload.
func convertNaN(v uint64, from, to int) uint64 {
	payload := v << (64 - fractionBits(from)) >> (64 - fractionBits(to))
	return v>>(from-1)<<(to-1) | defaultNaN(to)&Mask(to-1) | payload
}
