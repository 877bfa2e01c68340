package semantics

import (
	"hash/crc32"
	"sync"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// bitModels covers shifts, rotations and work on single bits, BMI included.
func bitModels() map[string]func(*step) {
	return map[string]func(*step){
		"shl shr sar": (*step).shift,
		"shld shrd":   (*step).shiftDouble,
		"rol ror":     (*step).rotate,
		"rcl rcr":     (*step).rotateThroughCarry,
		"shlx":        shiftWithoutFlags(terms.Shl),
		"shrx":        shiftWithoutFlags(terms.LShr),
		"sarx":        shiftWithoutFlags(terms.AShr),
		"rorx":        shiftWithoutFlags(terms.RotR),

		"bswap": func(s *step) { s.write(0, s.swapBytes(s.read(0))) },
		"movbe": func(s *step) { s.write(0, s.swapBytes(s.read(1))) },

		"bt":  bitTest(nil),
		"bts": bitTest(terms.Or),
		"btr": bitTest(terms.andNot),
		"btc": bitTest(terms.Xor),

		"bsf":    scanBits(terms.TrailingZeros),
		"bsr":    scanBits(terms.highestBit),
		"tzcnt":  countZeros(terms.TrailingZeros),
		"lzcnt":  countZeros(terms.LeadingZeros),
		"popcnt": (*step).countOnes,

		"andn":             func(s *step) { s.writeField(s.andNot(s.read(1), s.read(2))) },
		"blsi blsr blsmsk": (*step).lowestBit,
		"bzhi":             (*step).zeroHighBits,
		"bextr":            (*step).extractField,
		"pext pdep":        (*step).moveMaskedBits,
		"crc32":            (*step).crc32,
	}
}

// count returns the nth operand as the CPU masks a shift's count, in 8 bits.
func (s *step) count(n int) *expr.Term {
	return s.And(s.Extract(s.read(n), 0, 8), s.Const(uint64(max(32, s.width(0))-1), 8))
}

// setShiftFlags sets those of the flags in which that later code needs. A count of zero changes none.
func (s *step) setShiftFlags(which x86.Flags, count, result *expr.Term, carryAndOverflow func() (cf, of *expr.Term)) {
	unchanged := s.isZero(count)
	if unchanged == s.Bool(true) {
		s.keepFlags()
		return
	}
	if !s.needs(which) {
		return
	}
	cf, of := carryAndOverflow()
	for n := range (flagSet(which) & s.code.live(s.inst.Next()) >> firstFlag).members() {
		one, f := x86.Flags(1<<n), flag{origin: fromResult, result: result}
		switch {
		case one == x86.CF:
			f = flag{origin: fromBit, result: cf}
		case one == x86.OF && count.Value() > 1:
			continue // undefined
		case one == x86.OF:
			f = flag{origin: fromBit, result: of}
		}
		if unchanged != s.Bool(false) {
			f = flag{origin: fromBit, result: s.Ite(unchanged, s.flag(one), s.evaluate(f, one))}
		}
		s.setFlags(one, f)
	}
}

// shiftedOut returns the last bit that a shift by count moves out of x.
func (s *step) shiftedOut(shift binaryOp, left bool, x, count *expr.Term) *expr.Term {
	almost := shift(s.terms, x, s.Sub(count, s.like(count, 1)))
	if left {
		return s.sign(almost)
	}
	return s.Bit(almost, 0)
}

func (s *step) shift() {
	shift := terms.Shl
	switch s.inst.Op {
	case x86asm.SHR:
		shift = terms.LShr
	case x86asm.SAR:
		shift = terms.AShr
	}
	x, count := s.read(0), s.count(1)
	s.finishShift(x, count, shift(s.terms, x, count), shift, s.inst.Op == x86asm.SHL)
}

func (s *step) shiftDouble() {
	left := s.inst.Op == x86asm.SHLD
	shift, fill := terms.LShr, terms.Shl
	if left {
		shift, fill = fill, shift
	}
	x, count := s.read(0), s.count(2)
	rest := s.Sub(s.like(count, uint64(x.Width())), count)
	s.finishShift(x, count, s.Or(shift(s.terms, x, count), fill(s.terms, s.read(1), rest)), shift, left)
}

func (s *step) finishShift(x, count, result *expr.Term, shift binaryOp, left bool) {
	s.write(0, result)
	s.setShiftFlags(x86.Status&^x86.AF, count, result, func() (cf, of *expr.Term) {
		return s.shiftedOut(shift, left, x, count), s.Xor(s.sign(x), s.sign(result))
	})
}

func (s *step) rotate() {
	x, count := s.read(0), s.count(1)
	result, carryBit := s.RotL(x, count), 0
	if s.inst.Op == x86asm.ROR {
		result, carryBit = s.RotR(x, count), x.Width()-1
	}
	s.write(0, result)
	s.setShiftFlags(x86.CF|x86.OF, count, result, func() (cf, of *expr.Term) {
		return s.Bit(result, carryBit), s.Xor(s.sign(x), s.sign(result))
	})
}

// rotateThroughCarry pins its count, which is 1 in all but contrived code.
func (s *step) rotateThroughCarry() {
	x, carry, overflow := s.read(0), s.flag(x86.CF), s.flag(x86.OF)
	rest := x.Width() - 1
	for range s.pin(s.site, PinValue, s.count(1)) {
		before := s.sign(x)
		if s.inst.Op == x86asm.RCL {
			x, carry = s.Concat(s.Extract(x, 0, rest), carry), before
		} else {
			x, carry = s.Concat(carry, s.Extract(x, 1, rest)), s.Bit(x, 0)
		}
		overflow = s.Xor(before, s.sign(x))
	}
	s.write(0, x)
	s.setFlag(x86.CF, carry)
	s.setFlag(x86.OF, overflow)
}

func shiftWithoutFlags(shift binaryOp) func(*step) {
	return func(s *step) { s.write(0, shift(s.terms, s.read(1), s.count(2))) }
}

func (b terms) swapBytes(x *expr.Term) (swapped *expr.Term) {
	for low := x.Width() - 8; low >= 0; low -= 8 {
		swapped = b.appendAbove(swapped, b.Extract(x, low, 8))
	}
	return swapped
}

// bitTest models bt, and with a change of the bit, its kin.
func bitTest(change binaryOp) func(*step) {
	return func(s *step) {
		x, offset := s.read(0), s.read(1)
		width := uint64(x.Width())
		if s.inst.isMemory(0) && !s.inst.isImmediate(1) {
			// The offset reaches beyond the operand, into a string of bits.
			if offset.Value() >= width {
				s.concretize(s.site, s.inst.Mnemonic())
				return
			}
			s.assume(Assumption{Site: s.site, Cond: s.Ult(offset, s.like(offset, width)), Kind: InTable})
		}
		offset = s.And(offset, s.like(offset, width-1))
		s.setFlag(x86.CF, s.Bit(s.LShr(x, offset), 0))
		if change != nil {
			s.write(0, change(s.terms, s.Shl(s.like(x, 1), offset), x))
		}
	}
}

func (b terms) highestBit(x *expr.Term) *expr.Term {
	return b.Sub(b.like(x, uint64(x.Width()-1)), b.LeadingZeros(x))
}

func scanBits(position unaryOp) func(*step) {
	return func(s *step) {
		x := s.read(1)
		reg, _ := s.inst.Args[0].(x86asm.Reg)
		s.writeIf(s.Not(s.isZero(x)), reg, position(s.terms, x))
		s.setResultFlags(x86.ZF, x)
	}
}

func countZeros(count unaryOp) func(*step) {
	return func(s *step) {
		x := s.read(1)
		n := count(s.terms, x)
		s.write(0, n)
		s.setResultFlags(x86.ZF, n)
		s.setFlag(x86.CF, s.isZero(x))
	}
}

func (s *step) countOnes() {
	s.write(0, s.PopCount(s.read(1)))
	s.setResultFlags(x86.ZF, s.read(1))
}

// writeField finishes a BMI instruction that sets ZF and SF by its result.
func (s *step) writeField(result *expr.Term) {
	s.write(0, result)
	s.setResultFlags(x86.ZF|x86.SF, result)
}

func (s *step) lowestBit() {
	x := s.read(1)
	below, carry := s.Sub(x, s.like(x, 1)), s.isZero(x)
	switch s.inst.Op {
	case x86asm.BLSI:
		s.writeField(s.andNot(below, x))
		carry = s.Not(carry)
	case x86asm.BLSR:
		s.writeField(s.And(below, x))
	default:
		s.writeField(s.Xor(below, x))
	}
	s.setFlag(x86.CF, carry)
}

func (s *step) zeroHighBits() {
	x, n := s.read(1), s.Extract(s.read(2), 0, 8)
	s.writeField(s.And(x, s.lowMask(x, n)))
	s.setFlag(x86.CF, s.Ule(s.like(n, uint64(x.Width())), n))
}

func (s *step) extractField() {
	x, control := s.read(1), s.read(2)
	field := s.And(s.LShr(x, s.Extract(control, 0, 8)), s.lowMask(x, s.Extract(control, 8, 8)))
	s.write(0, field)
	s.setResultFlags(x86.ZF, field)
}

// moveMaskedBits models pext and pdep, with the mask pinned.
func (s *step) moveMaskedBits() {
	x, mask := s.read(1), s.pin(s.site, PinValue, s.read(2))
	result, packed := s.like(x, 0), 0
	for spread := range regSet(mask).members() {
		from, to := spread, packed
		if s.inst.Op == x86asm.PDEP {
			from, to = to, from
		}
		result = s.Or(result, s.Shl(s.ZExt(s.Bit(x, from), x.Width()), s.Const(uint64(to), 8)))
		packed++
	}
	s.write(0, result)
}

func (s *step) crc32() {
	crc, data := s.Extract(s.read(0), 0, 32), s.read(1)
	for low := 0; low < data.Width(); low += 8 {
		index := s.Xor(s.Extract(crc, 0, 8), s.Extract(data, low, 8))
		crc = s.Xor(s.Lookup(castagnoli(), index), s.LShr(crc, s.Const(8, 8)))
	}
	s.write(0, s.ZExt(crc, s.width(0)))
}

// castagnoli returns the table of the polynomial that the crc32 instruction uses.
var castagnoli = sync.OnceValue(func() *expr.Table {
	var values []uint64
	for _, v := range crc32.MakeTable(crc32.Castagnoli) {
		values = append(values, uint64(v))
	}
	return expr.NewTable(values, 32)
})
