package z3

import (
	"fmt"
	"math"

	"symfuzz/internal/expr"
)

var (
	floatFunctions = map[expr.Op]string{
		expr.OpFAdd: "fp.add", expr.OpFSub: "fp.sub", expr.OpFMul: "fp.mul", expr.OpFDiv: "fp.div",
		expr.OpFEq: "fp.eq", expr.OpFLt: "fp.lt",
	}
	roundingModes = [...]string{expr.ToNearestEven: "RNE", expr.Down: "RTN", expr.Up: "RTP", expr.TowardZero: "RTZ"}
)

// floatDefinition spells a floating-point operator on bit patterns. The theory has only one NaN,
// so the patterns that x86 gives for NaN results are chosen outside it.
func floatDefinition(t *expr.Term, x, y string) string {
	from, to := t.Arg(0).Width(), t.Width()
	f, g := apply(toFloat(from), x), apply(toFloat(from), y)
	var result string
	switch t.Op() {
	case expr.OpFEq, expr.OpFLt:
		return toBit(apply(floatFunctions[t.Op()], f, g))
	case expr.OpIntToFloat:
		return apply("fp.to_ieee_bv", apply(toFloat(to), "RNE", signExtend(x, 64-from)))
	case expr.OpFloatToInt:
		limit := apply(toFloat(from), literal(expr.FloatBits(math.Ldexp(1, to-1), from), from))
		truncated := extract(apply("(_ fp.to_sbv 64)", "RTZ", f), 0, to)
		return ite(apply("fp.lt", apply("fp.abs", f), limit), truncated, literal(1<<(to-1), to))
	case expr.OpFloatToFloat:
		result = apply(toFloat(to), "RNE", f)
	case expr.OpFSqrt:
		result = apply("fp.sqrt", "RNE", f)
	case expr.OpFRound:
		result = apply("fp.roundToIntegral", roundingModes[t.Imm()], f)
	default:
		result = apply(floatFunctions[t.Op()], "RNE", f, g)
	}
	pattern := ite(isNaN(result), literal(expr.FloatBits(math.NaN(), to), to), apply("fp.to_ieee_bv", result))
	if y != "" {
		pattern = ite(isNaN(g), quietNaN(y, from, to), pattern)
	}
	return ite(isNaN(f), quietNaN(x, from, to), pattern)
}

// format returns the sizes of a float's exponent and stored significand.
func format(width int) (exponent, fraction int) {
	if width == 32 {
		return 8, 23
	}
	return 11, 52
}

func toFloat(width int) string {
	exponent, fraction := format(width)
	return fmt.Sprintf("(_ to_fp %d %d)", exponent, fraction+1)
}

func isNaN(f string) string { return apply("fp.isNaN", f) }

// quietNaN keeps the sign and the top of the payload, and sets the exponent and the quiet bit.
func quietNaN(x string, from, to int) string {
	_, had := format(from)
	exponent, has := format(to)
	padded := apply("concat", extract(x, 0, had-1), literal(0, has))
	return apply("concat", extract(x, from-1, 1), literal(expr.Mask(exponent+1), exponent+1), extract(padded, had, has-1))
}
