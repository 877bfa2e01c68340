package semantics

import (
	"math/bits"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// flag remembers the operation that set a status flag. Most flags are never read, and a
// condition made from the operands is far simpler than one made from single flags.
type flag struct {
	origin       origin
	x, y, result *expr.Term
}

type origin uint8

const (
	fromBit          origin = iota // result is the flag itself
	fromResult                     // ZF, SF and PF describe result; CF and OF are clear
	fromAdd                        // result = x + y
	fromSub                        // result = x - y
	fromFloatCompare               // x and y as by ucomisd
)

const resultFlags = x86.ZF | x86.SF | x86.PF

// setFlags makes f the origin of some flags.
func (s *step) setFlags(which x86.Flags, f flag) {
	set := flagSet(which)
	for n := range set.members() {
		s.next.flags[n-firstFlag] = f
	}
	s.next.include(set, symbolic(f.x) || symbolic(f.y) || symbolic(f.result))
}

func symbolic(t *expr.Term) bool { return t != nil && !t.IsConst() }

func (s *step) setFlag(which x86.Flags, bit *expr.Term) {
	s.setFlags(which, flag{origin: fromBit, result: bit})
}

func (s *step) setResultFlags(which x86.Flags, result *expr.Term) {
	s.setFlags(which, flag{origin: fromResult, result: result})
}

// keepFlags is for an instruction that may change the flags, and this time does not.
func (s *step) keepFlags() { s.next.take(&s.thread.registers, s.thread.symbolic&allFlags) }

// needs reports whether later code may read one of these flags, for those that are not lazy.
func (s *step) needs(which x86.Flags) bool { return s.code.live(s.inst.Next())&flagSet(which) != 0 }

func (s *step) flagOrigin(which x86.Flags) (flag, bool) {
	return s.thread.flags[bits.TrailingZeros64(uint64(which))], s.thread.symbolic&flagSet(which) != 0
}

// flag returns one flag, as it is before the instruction.
func (s *step) flag(which x86.Flags) *expr.Term {
	actual := s.cpu.Flags&which != 0
	f, ok := s.flagOrigin(which)
	if !ok {
		return s.Bool(actual)
	}
	return s.checked(s.evaluate(f, which), actual)
}

// checked returns cond if it has the value that the CPU gives it.
func (s *step) checked(cond *expr.Term, actual bool) *expr.Term {
	if holds(cond) != actual {
		s.mismatch(s.site)
		return s.Bool(actual)
	}
	return cond
}

func holds(cond *expr.Term) bool { return cond.Value() != 0 }

func (s *step) evaluate(f flag, which x86.Flags) *expr.Term {
	switch {
	case f.origin == fromBit:
		return f.result
	case f.origin == fromFloatCompare:
		return s.floatFlag(f, which)
	case which == x86.ZF && f.origin == fromSub:
		return s.Eq(f.x, f.y)
	case which == x86.ZF:
		return s.isZero(f.result)
	case which == x86.SF:
		return s.isNegative(f.result)
	case which == x86.PF:
		return s.Not(s.Bit(s.PopCount(s.Extract(f.result, 0, 8)), 0))
	case f.origin == fromResult:
		return s.Bool(false)
	case which == x86.AF:
		return s.Bit(s.Xor(s.Xor(f.x, f.y), f.result), 4)
	case which == x86.CF && f.origin == fromAdd:
		return s.Ult(f.result, f.x)
	case which == x86.CF:
		return s.Ult(f.x, f.y)
	case f.origin == fromAdd:
		return s.sign(s.And(s.Xor(f.x, f.result), s.Xor(f.y, f.result)))
	}
	return s.sign(s.And(s.Xor(f.x, f.y), s.Xor(f.x, f.result)))
}

func (s *step) floatFlag(f flag, which x86.Flags) *expr.Term {
	switch which {
	case x86.CF:
		return s.Not(s.FLe(f.y, f.x))
	case x86.ZF:
		return s.Or(s.FUnordered(f.x, f.y), s.FEq(f.x, f.y))
	}
	return s.FUnordered(f.x, f.y)
}

// condition returns a condition code as a term.
func (s *step) condition(code x86.Cond) *expr.Term {
	if code&1 != 0 {
		return s.Not(s.condition(code &^ 1))
	}
	if direct := s.comparison(code); direct != nil {
		return s.checked(direct, satisfies(s.cpu.Flags, code))
	}
	switch code {
	case x86.CondBE:
		return s.Or(s.flag(x86.CF), s.flag(x86.ZF))
	case x86.CondL:
		return s.Xor(s.flag(x86.SF), s.flag(x86.OF))
	case x86.CondLE:
		return s.Or(s.flag(x86.ZF), s.condition(x86.CondL))
	}
	return s.flag(code.Reads())
}

// comparison returns a condition on several flags as one comparison, if one instruction set them all.
func (s *step) comparison(code x86.Cond) *expr.Term {
	reads := code.Reads()
	f, _ := s.flagOrigin(reads & -reads)
	for n := range flagSet(reads).members() {
		if other, ok := s.flagOrigin(1 << (n - firstFlag)); !ok || other != f {
			return nil
		}
	}
	switch {
	case f.origin == fromSub && code == x86.CondBE:
		return s.Ule(f.x, f.y)
	case f.origin == fromSub && code == x86.CondL:
		return s.Slt(f.x, f.y)
	case f.origin == fromSub && code == x86.CondLE:
		return s.Sle(f.x, f.y)
	case f.origin == fromResult && code == x86.CondLE:
		return s.Sle(f.result, s.like(f.result, 0))
	case f.origin == fromFloatCompare && code == x86.CondBE:
		return s.Not(s.FLt(f.y, f.x))
	}
	return nil
}

// satisfies evaluates an even condition code on the CPU's flags.
func satisfies(flags x86.Flags, code x86.Cond) bool {
	less := (flags&x86.SF != 0) != (flags&x86.OF != 0)
	switch code {
	case x86.CondL:
		return less
	case x86.CondLE:
		return less || flags&x86.ZF != 0
	}
	return flags&code.Reads() != 0
}
