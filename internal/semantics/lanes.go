package semantics

import (
	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// laneOp is a unary operation on one lane, which may look at the instruction.
type laneOp func(*step, *expr.Term) *expr.Term

// laneSizes gives the bytes in a lane for each suffix of a mnemonic.
var laneSizes = map[rune]int{'b': 1, 'w': 2, 'd': 4, 'q': 8}

// laneModels covers the vector instructions that compute on integers.
func laneModels() map[string]func(*step) {
	table := map[string]func(*step){
		"pand andps andpd":    bitwise(terms.And),
		"pandn andnps andnpd": bitwise(terms.andNot),
		"por orps orpd":       bitwise(terms.Or),
		"pxor xorps xorpd":    bitwise(terms.Xor),
		"pmuludq":             lanewise(8, multiplyHalves(terms.ZExt)),
		"pmuldq":              lanewise(8, multiplyHalves(terms.SExt)),
		"pmaddwd":             lanewise(4, multiplyAdd(terms.SExt, terms.Add)),
		"pmaddubsw":           lanewise(2, multiplyAdd(terms.ZExt, saturating(terms.Add, terms.SExt, terms.clampSigned))),
		"pmulhrsw":            lanewise(2, terms.multiplyRounded),
		"psadbw":              lanewise(8, terms.sumOfDifferences),
		"phaddsw":             horizontal(2, saturating(terms.Add, terms.SExt, terms.clampSigned)),
		"phsubsw":             horizontal(2, saturating(terms.Sub, terms.SExt, terms.clampSigned)),
		"packsswb":            narrowing(1, terms.clampSigned),
		"packssdw":            narrowing(2, terms.clampSigned),
		"packuswb":            narrowing(1, terms.clampUnsigned),
		"packusdw":            narrowing(2, terms.clampUnsigned),
		"pmovmskb":            gatherSigns(1),
		"movmskps":            gatherSigns(4),
		"movmskpd":            gatherSigns(8),
		"pblendvb":            blendBySign(1),
		"blendvps":            blendBySign(4),
		"blendvpd":            blendBySign(8),
		"ptest":               (*step).testVectors,
	}
	// Each stem is entered with every suffix; the decoder yields only those that exist.
	for suffix, size := range laneSizes {
		for stem, op := range laneOperators() {
			table[stem+string(suffix)] = lanewise(size, op)
		}
		for stem, shift := range map[string]binaryOp{"psll": terms.Shl, "psrl": terms.LShr, "psra": terms.AShr} {
			table[stem+string(suffix)] = shiftLanes(size, shift)
			table[stem+"v"+string(suffix)] = lanewise(size, shift)
		}
		table["pabs"+string(suffix)] = mapLanes(size, size, func(s *step, x *expr.Term) *expr.Term { return s.applySign(x, x) })
		table["phadd"+string(suffix)] = horizontal(size, terms.Add)
		table["phsub"+string(suffix)] = horizontal(size, terms.Sub)
		for wideSuffix, wide := range laneSizes {
			both := string(suffix) + string(wideSuffix)
			table["pmovzx"+both] = mapLanes(size, wide, func(s *step, x *expr.Term) *expr.Term { return s.ZExt(x, 8*wide) })
			table["pmovsx"+both] = mapLanes(size, wide, func(s *step, x *expr.Term) *expr.Term { return s.SExt(x, 8*wide) })
		}
	}
	return table
}

func laneOperators() map[string]binaryOp {
	return map[string]binaryOp{
		"padd":   terms.Add,
		"psub":   terms.Sub,
		"padds":  saturating(terms.Add, terms.SExt, terms.clampSigned),
		"psubs":  saturating(terms.Sub, terms.SExt, terms.clampSigned),
		"paddus": saturating(terms.Add, terms.ZExt, terms.clampUnsigned),
		"psubus": saturating(terms.Sub, terms.ZExt, terms.clampUnsigned),
		"pmull":  terms.Mul,
		"pmulh":  terms.SMulHigh,
		"pmulhu": terms.UMulHigh,
		"pavg":   terms.average,
		"psign":  terms.applySign,
		"pcmpeq": func(b terms, x, y *expr.Term) *expr.Term { return b.SExt(b.Eq(x, y), x.Width()) },
		"pcmpgt": func(b terms, x, y *expr.Term) *expr.Term { return b.SExt(b.Slt(y, x), x.Width()) },
		"pminu":  func(b terms, x, y *expr.Term) *expr.Term { return b.Ite(b.Ult(x, y), x, y) },
		"pmaxu":  func(b terms, x, y *expr.Term) *expr.Term { return b.Ite(b.Ult(x, y), y, x) },
		"pmins":  func(b terms, x, y *expr.Term) *expr.Term { return b.Ite(b.Slt(x, y), x, y) },
		"pmaxs":  func(b terms, x, y *expr.Term) *expr.Term { return b.Ite(b.Slt(x, y), y, x) },
	}
}

func lanewise(size int, op binaryOp) func(*step) {
	return func(s *step) {
		x, y := s.sources()
		s.writeLanes(size, func(i int) *expr.Term { return op(s.terms, s.lane(&x, i, size), s.lane(&y, i, size)) })
	}
}

// bitwise works in the lanes that its operands were made in, so that a term never mixes neighbours.
func bitwise(op binaryOp) func(*step) {
	return func(s *step) {
		x, y := s.sources()
		size := min(x.grain(), y.grain())
		s.writeLanes(size, func(i int) *expr.Term { return op(s.terms, s.lane(&x, i, size), s.lane(&y, i, size)) })
	}
}

// grain returns the largest lane size at which no lane holds parts of two terms.
func (v *vector) grain() int {
	size := 8
	for i := 1; i < len(v); i++ {
		if v[i].term != v[i-1].term || v[i].term != nil && v[i].index != v[i-1].index+1 {
			size = min(size, i&-i)
		}
	}
	return size
}

// mapLanes models a unary operation, whose lanes may change size. Lanes that have no source become zero.
func mapLanes(from, to int, op laneOp) func(*step) {
	return func(s *step) {
		x := s.readVector(1)
		s.writeLanes(to, func(i int) *expr.Term {
			if i*from >= s.inst.Size(1) {
				return s.Const(0, 8*to)
			}
			return op(s, s.lane(&x, i, from))
		})
	}
}

func shiftLanes(size int, shift binaryOp) func(*step) {
	return func(s *step) {
		n := s.inst.firstSource()
		x, count := s.readVector(n), s.word(uint64(s.lastImmediate()))
		if !s.inst.isImmediate(n + 1) {
			y := s.readVector(n + 1)
			count = s.lane(&y, 0, 8)
		}
		all := s.word(uint64(8 * size))
		count = s.Extract(s.Ite(s.Ult(count, all), count, all), 0, 8)
		s.writeLanes(size, func(i int) *expr.Term { return shift(s.terms, s.lane(&x, i, size), count) })
	}
}

// narrowing models an operation that makes each lane from one twice as wide. In each
// 128 bits, the first half of the result comes from one source and the rest from the other.
func narrowing(size int, op unaryOp) func(*step) {
	return func(s *step) {
		x, y := s.sources()
		half := xmmSize / size / 2
		s.writeLanes(size, func(i int) *expr.Term {
			source := &x
			if i/half%2 == 1 {
				source = &y
			}
			return op(s.terms, s.lane(source, i/(2*half)*half+i%half, 2*size))
		})
	}
}

func horizontal(size int, op binaryOp) func(*step) {
	return narrowing(size, func(b terms, pair *expr.Term) *expr.Term { return op(b, b.lowHalf(pair), b.highHalf(pair)) })
}

// clamp returns the low half of the signed number x, or the nearer bound if x lies outside them.
func (b terms) clamp(x *expr.Term, lo, hi uint64) *expr.Term {
	low, high := b.like(x, lo), b.like(x, hi)
	return b.Ite(b.Slt(x, low), b.lowHalf(low), b.Ite(b.Slt(high, x), b.lowHalf(high), b.lowHalf(x)))
}

func (b terms) clampSigned(x *expr.Term) *expr.Term {
	largest := expr.Mask(x.Width()/2 - 1)
	return b.clamp(x, ^largest, largest)
}

func (b terms) clampUnsigned(x *expr.Term) *expr.Term { return b.clamp(x, 0, expr.Mask(x.Width()/2)) }

func saturating(op binaryOp, extend extendOp, clamp unaryOp) binaryOp {
	return func(b terms, x, y *expr.Term) *expr.Term {
		return clamp(b, op(b, extend(b, x, 2*x.Width()), extend(b, y, 2*x.Width())))
	}
}

func multiplyHalves(extend extendOp) binaryOp {
	return func(b terms, x, y *expr.Term) *expr.Term {
		return b.Mul(extend(b, b.lowHalf(x), x.Width()), extend(b, b.lowHalf(y), x.Width()))
	}
}

// multiplyAdd adds the products of both halves. Those of y are signed.
func multiplyAdd(extend extendOp, add binaryOp) binaryOp {
	return func(b terms, x, y *expr.Term) *expr.Term {
		product := func(half unaryOp) *expr.Term {
			return b.Mul(extend(b, half(b, x), x.Width()), b.SExt(half(b, y), x.Width()))
		}
		return add(b, product(terms.lowHalf), product(terms.highHalf))
	}
}

// multiplyRounded multiplies two fractions of 15 bits.
func (b terms) multiplyRounded(x, y *expr.Term) *expr.Term {
	return b.Extract(b.Add(b.Mul(b.SExt(x, 32), b.SExt(y, 32)), b.Const(1<<14, 32)), 15, 16)
}

func (b terms) sumOfDifferences(x, y *expr.Term) *expr.Term {
	sum := b.Const(0, 16)
	for low := 0; low < x.Width(); low += 8 {
		p, q := b.Extract(x, low, 8), b.Extract(y, low, 8)
		sum = b.Add(sum, b.ZExt(b.Ite(b.Ult(p, q), b.Sub(q, p), b.Sub(p, q)), 16))
	}
	return b.ZExt(sum, x.Width())
}

func (b terms) average(x, y *expr.Term) *expr.Term {
	wide := x.Width() + 1
	return b.Extract(b.Add(b.Add(b.ZExt(x, wide), b.ZExt(y, wide)), b.Const(1, wide)), 1, x.Width())
}

// applySign multiplies x by the sign of y.
func (b terms) applySign(x, y *expr.Term) *expr.Term {
	return b.Ite(b.isNegative(y), b.Neg(x), b.Ite(b.isZero(y), y, x))
}

func gatherSigns(size int) func(*step) {
	return func(s *step) {
		x := s.readVector(1)
		var mask *expr.Term
		for i := range s.inst.Size(1) / size {
			mask = s.appendAbove(mask, s.sign(s.lane(&x, i, size)))
		}
		s.write(0, s.ZExt(mask, s.width(0)))
	}
}

func blendBySign(size int) func(*step) {
	return func(s *step) {
		x, y := s.sources()
		mask := s.readVector(s.inst.firstSource() + 2)
		s.writeLanes(size, func(i int) *expr.Term {
			return s.Ite(s.sign(s.lane(&mask, i, size)), s.lane(&y, i, size), s.lane(&x, i, size))
		})
	}
}

func (s *step) testVectors() {
	x, y := s.readVector(0), s.readVector(1)
	size := min(x.grain(), y.grain())
	disjoint, covered := s.Bool(true), s.Bool(true)
	for i := range s.inst.Size(0) / size {
		p, q := s.lane(&x, i, size), s.lane(&y, i, size)
		disjoint = s.And(disjoint, s.isZero(s.And(p, q)))
		covered = s.And(covered, s.isZero(s.andNot(p, q)))
	}
	s.setFlag(x86.ZF, disjoint)
	s.setFlag(x86.CF, covered)
}
