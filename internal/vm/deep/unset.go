package deep

import (
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// This file says which bits of a result are unset, and which conditions: those that
// could come out another way if the operands' unset bits were different.

// conditions has a bit for each pair of a condition code and its opposite.
type conditions uint8

func conditionsIf(unset bool, all ...x86.Cond) (set conditions) {
	for _, cond := range all {
		if unset {
			set |= 1 << (cond >> 1)
		}
	}
	return set
}

// flags is the shadow of the status flags.
type flags struct {
	unset  conditions
	origin origin
}

func (f flags) has(cond x86.Cond) bool { return f.unset>>(cond>>1)&1 != 0 }

// only takes the conditions to be set that depend on a flag which an instruction does not write.
func (f flags) only(written x86.Flags) flags {
	if f.unset != 0 && written&x86.CF == 0 {
		f.unset &^= conditionsIf(true, x86.CondB, x86.CondBE)
	}
	return f
}

// partial is an integer some of whose bits are unset. Mask has all its bits.
type partial struct{ value, unset, mask uint64 }

func (p partial) least() uint64 { return p.value &^ p.unset }
func (p partial) most() uint64  { return p.value | p.unset }
func (p partial) sign() uint64  { return p.mask ^ p.mask>>1 }

// biased turns the order of signed numbers into that of unsigned ones.
func (p partial) biased() partial { p.value ^= p.sign(); return p }

// result returns the unset bits of a value of p's size, and the conditions after a test of it.
func (p partial) result(value, unset uint64) (uint64, conditions) {
	p.value, p.unset = value&p.mask, unset&p.mask
	mayBeZero, mayBeEitherSign := p.unset != 0 && p.least() == 0, p.unset&p.sign() != 0
	return p.unset, conditionsIf(mayBeZero, x86.CondE, x86.CondBE, x86.CondLE) | conditionsIf(mayBeEitherSign, x86.CondS, x86.CondL, x86.CondLE)
}

// unsetSum finds the bits that a carry can reach by adding the least and the greatest that the operands may be.
func unsetSum(x, y partial) (uint64, conditions) {
	unset, conds := x.result(x.value+y.value, x.unset|y.unset|((x.least()+y.least())^(x.most()+y.most())))
	return unset, conds &^ conditionsIf(true, x86.CondBE)
}

func unsetDifference(x, y partial) (uint64, conditions) {
	unset := (x.unset | y.unset | ((x.least() - y.most()) ^ (x.most() - y.least()))) & x.mask
	below := func(x, y partial) bool { return x.least() < y.most() && x.most() >= y.least() }
	return unset, conditionsIf((x.value^y.value)&^(x.unset|y.unset) == 0, x86.CondE) | conditionsIf(unset&x.sign() != 0, x86.CondS) |
		conditionsIf(below(x, y), x86.CondB) | conditionsIf(below(y, x), x86.CondBE) |
		conditionsIf(below(x.biased(), y.biased()), x86.CondL) | conditionsIf(below(y.biased(), x.biased()), x86.CondLE)
}

func unsetAnd(x, y partial) (uint64, conditions) {
	return x.result(x.value&y.value, (x.unset|y.unset)&x.most()&y.most())
}

func unsetOr(x, y partial) (uint64, conditions) {
	return x.result(x.value|y.value, (x.unset|y.unset)&^x.least()&^y.least())
}

// unsetXor takes two unset bits to cancel, as they do where compilers merge a bit field by a^((a^b)&mask).
func unsetXor(x, y partial) (uint64, conditions) { return x.result(x.value^y.value, x.unset^y.unset) }

func unsetProduct(x, y partial) (uint64, conditions) {
	unset := x.unset<<bits.TrailingZeros64(y.most()) | y.unset<<bits.TrailingZeros64(x.most())
	return (unset | -unset) & x.mask, 0
}

func unsetSwap(x, _ partial) (uint64, conditions) {
	return bits.ReverseBytes64(x.unset) >> bits.LeadingZeros64(x.mask), 0
}

func unsetBit(x, y partial) (uint64, conditions) {
	last := uint64(bits.Len64(x.mask) - 1)
	return 0, conditionsIf(y.unset&last != 0 || x.unset>>(y.value&last)&1 != 0, x86.CondB)
}

// shift makes the rule of a shift or a rotation, which moves the unset bits as it does the others.
func shift(setsFlags bool, by func(v uint64, count, width uint) uint64) func(x, y partial) (uint64, conditions) {
	return func(x, y partial) (uint64, conditions) {
		width := uint(bits.Len64(x.mask))
		counted := uint64(max(width, 32) - 1)
		if y.unset&counted != 0 {
			return x.mask, 0
		}
		count := uint(y.value & counted)
		unset, conds := x.result(by(x.value, count, width), by(x.unset, count, width))
		if !setsFlags || count == 0 {
			return unset, 0
		}
		return unset, conds & conditionsIf(true, x86.CondE, x86.CondS)
	}
}

func rotateLeft(v uint64, count, width uint) uint64 { return v<<(count%width) | v>>(width-count%width) }

var unsetRules = map[x86asm.Op]func(x, y partial) (uint64, conditions){
	x86asm.AND: unsetAnd, x86asm.OR: unsetOr, x86asm.XOR: unsetXor, x86asm.IMUL: unsetProduct,
	x86asm.SHL: shift(true, func(v uint64, count, _ uint) uint64 { return v << count }),
	x86asm.SHR: shift(true, func(v uint64, count, _ uint) uint64 { return v >> count }),
	x86asm.SAR: shift(true, func(v uint64, count, width uint) uint64 { return uint64(int64(v<<(64-width)) >> (64 - width) >> count) }),
	x86asm.ROL: shift(false, rotateLeft),
	x86asm.ROR: shift(false, func(v uint64, count, width uint) uint64 { return rotateLeft(v, width-count%width, width) }),
}

// unsetAddress is for lea, whose record has the values of the base and the index.
func unsetAddress(a *address, base, index uint64, r *jit.Record) uint64 {
	const all = ^uint64(0)
	x, y := partial{mask: all}, partial{mask: all}
	if a.base != none {
		x.value, x.unset = r.Values[0], base
	}
	if a.index != none {
		y.value, y.unset = r.Values[1]*uint64(a.scale), index*uint64(a.scale)
	}
	if a.base == a.index && a.scale == 1 {
		x, y = partial{2 * x.value, 2 * x.unset, all}, partial{mask: all}
	}
	unset, _ := unsetSum(x, y)
	unset, _ = unsetSum(partial{x.value + y.value, unset, all}, partial{uint64(a.displacement), 0, all})
	return unset
}
