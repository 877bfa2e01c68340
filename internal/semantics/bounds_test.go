package semantics

import (
	"testing"

	"pgregory.net/rapid"

	"symfuzz/internal/expr"
)

func drawTerm(t *rapid.T, b terms, depth int) *expr.Term {
	constant := b.Const(uint64(rapid.Int16().Draw(t, "constant")), 16)
	if depth == 0 {
		extend := rapid.SampledFrom([]extendOp{terms.ZExt, terms.SExt}).Draw(t, "extension")
		return extend(b, b.Input(0), 16)
	}
	x := drawTerm(t, b, depth-1)
	small := b.Const(constant.Value()&7, 16)
	return rapid.SampledFrom([]*expr.Term{
		b.Add(x, constant), b.Sub(constant, x), b.Mul(x, small), b.Shl(x, small), b.LShr(x, small),
		b.SExt(b.lowHalf(x), 16), b.ZExt(b.lowHalf(x), 16), b.Add(x, b.ZExt(b.Input(0), 16)),
	}).Draw(t, "term")
}

// TestArcsHoldEveryValue compares learned bounds with all values of a one-byte input.
func TestArcsHoldEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := terms{expr.NewBuilder([]byte{rapid.Byte().Draw(t, "input")})}
		tracer := &Tracer{terms: b, bounds: map[*expr.Term]arc{}}
		path := b.Bool(true)
		for range 3 {
			x, limit := drawTerm(t, b, rapid.IntRange(0, 1).Draw(t, "depth")), b.Const(uint64(rapid.IntRange(-130, 260).Draw(t, "limit")), 16)
			cond := b.asItHolds(rapid.SampledFrom([]*expr.Term{b.Eq(x, limit), b.Ult(x, limit), b.Ult(limit, x), b.Slt(x, limit), b.Slt(limit, x)}).Draw(t, "condition"))
			if !cond.IsConst() {
				tracer.learn(cond)
			}
			path = b.And(path, cond)
		}
		term := drawTerm(t, b, rapid.IntRange(0, 3).Draw(t, "depth"))
		a := tracer.arcOf(term, boundsDepth)
		for value := range 256 {
			if input := []byte{byte(value)}; path.Eval(input) != 0 && (term.Eval(input)-a.first)&expr.Mask(16) > a.span {
				t.Fatalf("%v is %#x for input %#x, outside %#x", term, term.Eval(input), value, a)
			}
		}
	})
}
