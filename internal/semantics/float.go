package semantics

import (
	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// floatModels covers SSE arithmetic in the default rounding mode. In another, the
// terms may differ from the CPU's results, and are then dropped like any that do.
func floatModels() map[string]func(*step) {
	table := map[string]func(*step){
		"cvtss2sd":  scalar(4, 8, convertFloat(64)),
		"cvtsd2ss":  scalar(8, 4, convertFloat(32)),
		"cvtps2pd":  mapLanes(4, 8, convertFloat(64)),
		"cvtpd2ps":  mapLanes(8, 4, convertFloat(32)),
		"cvtdq2ps":  mapLanes(4, 4, convertInteger(32)),
		"cvtdq2pd":  mapLanes(4, 8, convertInteger(64)),
		"cvttps2dq": mapLanes(4, 4, toInteger(expr.TowardZero)),
		"cvttpd2dq": mapLanes(8, 4, toInteger(expr.TowardZero)),
		"cvtps2dq":  mapLanes(4, 4, toInteger(expr.ToNearestEven)),
		"cvtpd2dq":  mapLanes(8, 4, toInteger(expr.ToNearestEven)),
		"haddps":    horizontal(4, terms.FAdd),
		"hsubps":    horizontal(4, terms.FSub),
	}
	for suffix, size := range map[string]int{"s": 4, "d": 8} {
		for stem, op := range floatOperators() {
			table[stem+"s"+suffix] = func(s *step) { s.scalarBinary(size, op) }
			table[stem+"p"+suffix] = lanewise(size, op)
		}
		for stem, op := range map[string]laneOp{"sqrt": (*step).squareRoot, "round": (*step).round} {
			table[stem+"s"+suffix] = scalar(size, size, op)
			table[stem+"p"+suffix] = mapLanes(size, size, op)
		}
		table["cmps"+suffix] = func(s *step) { s.scalarBinary(size, floatPredicate(s.lastImmediate())) }
		table["cmpp"+suffix] = func(s *step) { lanewise(size, floatPredicate(s.lastImmediate()))(s) }
		table["comis"+suffix+" ucomis"+suffix] = compareFloats(size)
		table["cvtts"+suffix+"2si"] = scalarToInteger(size, expr.TowardZero)
		table["cvts"+suffix+"2si"] = scalarToInteger(size, expr.ToNearestEven)
		table["cvtsi2s"+suffix] = func(s *step) {
			scalar(s.inst.Size(s.inst.firstSource()+1), size, convertInteger(8*size))(s)
		}
	}
	return table
}

func floatOperators() map[string]binaryOp {
	return map[string]binaryOp{
		"add": terms.FAdd,
		"sub": terms.FSub,
		"mul": terms.FMul,
		"div": terms.FDiv,
		"min": func(b terms, x, y *expr.Term) *expr.Term { return b.Ite(b.FLt(x, y), x, y) },
		"max": func(b terms, x, y *expr.Term) *expr.Term { return b.Ite(b.FLt(y, x), x, y) },
	}
}

// scalar models a unary operation on the lowest lane. The others come from the first source.
func scalar(from, to int, op laneOp) func(*step) {
	return func(s *step) {
		x, y := s.sources()
		split(x[:to], op(s, s.lane(&y, 0, from)))
		s.writeVector(&x)
	}
}

func (s *step) scalarBinary(size int, op binaryOp) {
	x, y := s.sources()
	split(x[:size], op(s.terms, s.lane(&x, 0, size), s.lane(&y, 0, size)))
	s.writeVector(&x)
}

func (s *step) squareRoot(x *expr.Term) *expr.Term { return s.FSqrt(x) }

func (s *step) round(x *expr.Term) *expr.Term {
	const useCurrentMode = 4
	if imm := s.lastImmediate(); imm&useCurrentMode == 0 {
		return s.FRound(x, expr.Rounding(imm&3))
	}
	return s.FRound(x, expr.ToNearestEven)
}

func convertFloat(width int) laneOp {
	return func(s *step, x *expr.Term) *expr.Term { return s.FloatToFloat(x, width) }
}

func convertInteger(width int) laneOp {
	return func(s *step, x *expr.Term) *expr.Term { return s.IntToFloat(x, width) }
}

func (b terms) roundToInteger(x *expr.Term, mode expr.Rounding, width int) *expr.Term {
	if mode != expr.TowardZero {
		x = b.FRound(x, mode)
	}
	return b.FloatToInt(x, width)
}

func toInteger(mode expr.Rounding) laneOp {
	return func(s *step, x *expr.Term) *expr.Term { return s.roundToInteger(x, mode, 32) }
}

func scalarToInteger(size int, mode expr.Rounding) func(*step) {
	return func(s *step) {
		x := s.readVector(1)
		s.write(0, s.roundToInteger(s.lane(&x, 0, size), mode, s.width(0)))
	}
}

func compareFloats(size int) func(*step) {
	return func(s *step) {
		x, y := s.readVector(0), s.readVector(1)
		s.setFlags(x86.ZF|x86.PF|x86.CF, flag{origin: fromFloatCompare, x: s.lane(&x, 0, size), y: s.lane(&y, 0, size)})
	}
}

// floatPredicate decodes the immediate of cmpps. Its low two bits choose a relation, the
// next negates it, and the one after, which only AVX has, inverts the answer for a NaN.
func floatPredicate(imm int) binaryOp {
	relation := [...]binaryOp{terms.FEq, terms.FLt, terms.FLe, terms.FUnordered}[imm&3]
	return func(b terms, x, y *expr.Term) *expr.Term {
		cond := b.Xor(relation(b, x, y), b.Bool(imm&4 != 0))
		if imm&8 != 0 {
			cond = b.Xor(cond, b.FUnordered(x, y))
		}
		return b.SExt(cond, x.Width())
	}
}
