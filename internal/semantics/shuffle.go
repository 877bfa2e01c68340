package semantics

import "symfuzz/internal/expr"

// shuffleModels covers the vector instructions that only move bytes. They build no terms.
func shuffleModels() map[string]func(*step) {
	table := map[string]func(*step){
		"movaps movups movapd movupd movdqa movdqu lddqu movntdq movntdqa movntps movntpd": moveLow(ymmSize),

		"movd":          moveLow(4),
		"movq":          moveLow(8),
		"movss":         moveScalar(4),
		"movsd":         moveScalar(8),
		"movlps movlpd": moveHalf(0),
		"movhps movhpd": moveHalf(1),

		"movhlps":            shuffle(8, func(i, _ int) int { return 3 - 2*i }),
		"movlhps punpcklqdq": unpack(8, 0),
		"unpcklpd":           unpack(8, 0),
		"punpckldq unpcklps": unpack(4, 0),
		"punpcklwd":          unpack(2, 0),
		"punpcklbw":          unpack(1, 0),
		"punpckhqdq":         unpack(8, 1),
		"unpckhpd":           unpack(8, 1),
		"punpckhdq unpckhps": unpack(4, 1),
		"punpckhwd":          unpack(2, 1),
		"punpckhbw":          unpack(1, 1),

		"shufps":          shuffle(4, func(i, imm int) int { return i&2*2 + field(imm, i%4) }),
		"shufpd":          shuffle(8, func(i, imm int) int { return i%2*2 + imm>>i&1 }),
		"pblendw":         blend(2),
		"blendps pblendd": blend(4),
		"blendpd":         blend(8),
		"palignr":         shuffle(1, alignRight),
		"pshufb":          (*step).shuffleBytes,
		"pslldq":          shiftBytes(-1),
		"psrldq":          shiftBytes(1),
		"pshufd":          permute(4, permuteFours),
		"permilps":        permuteByImmediate(permute(4, permuteFours)),
		"permilpd":        permuteByImmediate(permute(8, func(i, imm int) int { return i&2 + imm>>i&1 })),
		"permq permpd":    permute(8, permuteFours),
		"pshuflw":         permute(2, permuteWords(0)),
		"pshufhw":         permute(2, permuteWords(1)),
		"movddup":         permute(8, func(i, _ int) int { return i &^ 1 }),
		"movsldup":        permute(4, func(i, _ int) int { return i &^ 1 }),
		"movshdup":        permute(4, func(i, _ int) int { return i | 1 }),
		"permd permps":    (*step).permuteByVector,
		"perm2i128":       (*step).permuteHalves,
		"perm2f128":       (*step).permuteHalves,
		"broadcastss":     broadcast(4),
		"broadcastsd":     broadcast(8),
		"broadcasti128":   broadcast(xmmSize),
		"broadcastf128":   broadcast(xmmSize),
		"extractps":       extract(4),
		"extracti128":     extract(xmmSize),
		"extractf128":     extract(xmmSize),
		"inserti128":      insert(xmmSize),
		"insertf128":      insert(xmmSize),
		"insertps":        (*step).insertFloat,
	}
	for suffix, size := range laneSizes {
		table["pbroadcast"+string(suffix)] = broadcast(size)
		table["pextr"+string(suffix)] = extract(size)
		table["pinsr"+string(suffix)] = insert(size)
	}
	return table
}

// A picker says which lane of the sources goes to lane i, given the immediate. One out of range gives zero.
type picker func(i, imm int) int

// field returns the nth pair of bits.
func field(imm, n int) int { return imm >> (2 * n) & 3 }

func moveLow(size int) func(*step) {
	return func(s *step) {
		v := s.readVector(1)
		clear(v[size:])
		s.writeVector(&v)
	}
}

// moveScalar models movss and movsd, which keep the upper lanes only between registers.
func moveScalar(size int) func(*step) {
	return func(s *step) {
		if s.inst.isMemory(0) || s.inst.isMemory(1) {
			moveLow(size)(s)
		} else {
			s.replaceLane(0, size)
		}
	}
}

func moveHalf(half int) func(*step) {
	return func(s *step) {
		if s.inst.isMemory(0) {
			s.writeLane(half, 8)
		} else {
			s.replaceLane(half, 8)
		}
	}
}

// replaceLane writes the first source, with one lane replaced by the start of the second.
func (s *step) replaceLane(i, size int) {
	x, y := s.sources()
	copy(x.cells(i, size), y[:])
	s.writeVector(&x)
}

// writeLane writes one lane of the source, extended with zeros.
func (s *step) writeLane(i, size int) {
	var v vector
	x := s.readVector(1)
	copy(v[:], x.cells(i, size))
	s.writeVector(&v)
}

func insert(size int) func(*step) {
	return func(s *step) { s.replaceLane(s.lastImmediate()%(s.inst.Size(0)/size), size) }
}

func extract(size int) func(*step) {
	return func(s *step) { s.writeLane(s.lastImmediate()%(s.inst.Size(1)/size), size) }
}

func (s *step) insertFloat() {
	x, y := s.sources()
	imm, from := s.lastImmediate(), 0
	if !s.inst.isMemory(s.inst.firstSource() + 1) {
		from = field(imm, 3)
	}
	copy(x.cells(field(imm, 2), 4), y.cells(from, 4))
	for i := range 4 {
		if imm>>i&1 != 0 {
			clear(x.cells(i, 4))
		}
	}
	s.writeVector(&x)
}

// shuffle models an operation on two sources that stays within each 128 bits. The
// picker counts through those 128 bits of the first source, and then of the second.
func shuffle(size int, pick picker) func(*step) {
	lanes := xmmSize / size
	return func(s *step) {
		var v vector
		x, y := s.sources()
		imm := s.lastImmediate()
		for i := range s.inst.Size(0) / size {
			first := i / lanes * lanes
			if from := pick(i, imm); 0 <= from && from < lanes {
				copy(v.cells(i, size), x.cells(first+from, size))
			} else if lanes <= from && from < 2*lanes {
				copy(v.cells(i, size), y.cells(first+from-lanes, size))
			}
		}
		s.writeVector(&v)
	}
}

func unpack(size, half int) func(*step) {
	lanes := xmmSize / size
	return shuffle(size, func(i, _ int) int { return i%2*lanes + half*lanes/2 + i%lanes/2 })
}

func blend(size int) func(*step) {
	lanes := xmmSize / size
	return shuffle(size, func(i, imm int) int { return imm>>(i%8)&1*lanes + i%lanes })
}

// alignRight picks for palignr, whose second source is the low half.
func alignRight(i, imm int) int { return (i%xmmSize + imm) ^ xmmSize }

// rearrange writes the lanes of x that pick chooses, counting through all of it.
func (s *step) rearrange(x *vector, size int, pick picker) {
	var v vector
	imm := s.lastImmediate()
	for i := range s.inst.Size(0) / size {
		if from := pick(i, imm); from >= 0 {
			copy(v.cells(i, size), x.cells(from, size))
		}
	}
	s.writeVector(&v)
}

// permute models an operation on one source.
func permute(size int, pick picker) func(*step) {
	return func(s *step) {
		x := s.readVector(1)
		s.rearrange(&x, size, pick)
	}
}

func broadcast(size int) func(*step) { return permute(size, func(int, int) int { return 0 }) }

func permuteFours(i, imm int) int { return i&^3 + field(imm, i%4) }

// permuteWords picks for an operation on the low or the high four words of each 128 bits.
func permuteWords(half int) picker {
	return func(i, imm int) int {
		if i/4%2 == half {
			return permuteFours(i, imm)
		}
		return i
	}
}

func permuteByImmediate(model func(*step)) func(*step) {
	return func(s *step) {
		if s.inst.isImmediate(2) {
			model(s)
		} else {
			s.concretize(s.site, s.inst.Mnemonic())
		}
	}
}

func shiftBytes(direction int) func(*step) {
	return func(s *step) {
		x := s.readVector(s.inst.firstSource())
		s.rearrange(&x, 1, func(i, imm int) int {
			if from := i%xmmSize + direction*imm; 0 <= from && from < xmmSize {
				return i/xmmSize*xmmSize + from
			}
			return -1
		})
	}
}

func (s *step) permuteHalves() {
	var v vector
	x, y := s.sources()
	halves := [...][]cell{x[:xmmSize], x[xmmSize:], y[:xmmSize], y[xmmSize:]}
	for i := range 2 {
		const zero = 8
		if control := s.lastImmediate() >> (4 * i); control&zero == 0 {
			copy(v.cells(i, xmmSize), halves[control&3])
		}
	}
	s.writeVector(&v)
}

// choose returns the lane of x, among those from first on, that index picks.
func (s *step) choose(x *vector, first, size int, index *expr.Term) *expr.Term {
	if index.IsConst() {
		return s.lane(x, first+int(index.Value()), size)
	}
	chosen := s.lane(x, first, size)
	for i := 1; i < 1<<index.Width(); i++ {
		chosen = s.Ite(s.is(index, uint64(i)), s.lane(x, first+i, size), chosen)
	}
	return chosen
}

func (s *step) shuffleBytes() {
	x, y := s.sources()
	s.writeLanes(1, func(i int) *expr.Term {
		control := s.lane(&y, i, 1)
		return s.Ite(s.sign(control), s.Const(0, 8), s.choose(&x, i/xmmSize*xmmSize, 1, s.Extract(control, 0, 4)))
	})
}

func (s *step) permuteByVector() {
	indexes, x := s.sources()
	s.writeLanes(4, func(i int) *expr.Term { return s.choose(&x, 0, 4, s.Extract(s.lane(&indexes, i, 4), 0, 3)) })
}
