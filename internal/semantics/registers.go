package semantics

import (
	"iter"
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// regSet has a bit for each general register, then each vector register, then the flags as in RFLAGS.
type regSet uint64

const (
	rax regSet = 1 << iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
	xmm0
	xmm1
)

const (
	firstVector = 16
	firstFlag   = 32

	allGeneral = regSet(1<<firstVector - 1)
	allVectors = allGeneral << firstVector
	allFlags   = regSet(x86.Status) << firstFlag

	// The roles of registers in the System V ABI. r10 carries a nested function's frame.
	calleeSaved  = rbx | rbp | r12 | r13 | r14 | r15
	argumentRegs = rdi | rsi | rdx | rcx | r8 | r9 | r10 | 0xff<<firstVector
	resultRegs   = rax | rdx | xmm0 | xmm1
)

func flagSet(f x86.Flags) regSet { return regSet(f&x86.Status) << firstFlag }

// setOf returns the set that holds a general or vector register, and an empty one for any other.
func setOf(r x86asm.Reg) regSet {
	if reg, _, _, ok := x86.Locate(r); ok {
		return 1 << reg
	}
	if n, ok := vectorNumber(r); ok {
		return xmm0 << n
	}
	return 0
}

func vectorNumber(r x86asm.Reg) (int, bool) {
	switch {
	case x86asm.X0 <= r && r <= x86asm.X15:
		return int(r - x86asm.X0), true
	case x86asm.Y0 <= r && r <= x86asm.Y15:
		return int(r - x86asm.Y0), true
	}
	return 0, false
}

// members yields the number of each bit in the set.
func (s regSet) members() iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; s != 0 && yield(bits.TrailingZeros64(uint64(s))); s &= s - 1 {
		}
	}
}

const (
	xmmSize = 16
	ymmSize = 32
)

// vector is the content of a vector register, or of an operand in its first cells.
type vector [ymmSize]cell

// registers holds terms for the registers in symbolic. The other entries mean nothing.
type registers struct {
	symbolic regSet
	general  [16]*expr.Term // 64 bits each
	vectors  [16]vector
	flags    [12]flag // by bit number in RFLAGS
}

// take copies the registers in set, which must be symbolic in from.
func (r *registers) take(from *registers, set regSet) {
	r.symbolic |= set
	for n := range set.members() {
		switch {
		case n < firstVector:
			r.general[n] = from.general[n]
		case n < firstFlag:
			r.vectors[n-firstVector] = from.vectors[n-firstVector]
		default:
			r.flags[n-firstFlag] = from.flags[n-firstFlag]
		}
	}
}

// disagreeing returns the symbolic registers in set whose terms differ from the CPU's values.
// Flags are lazy, and are compared when a condition is made of them.
func (r *registers) disagreeing(cpu *x86.Regs, set regSet) (wrong regSet) {
	for n := range (set & r.symbolic &^ allFlags).members() {
		if n < firstVector {
			if r.general[n].Value() != cpu.GPR[n] {
				wrong |= 1 << n
			}
		} else if actual := cpu.Vector(n - firstVector); !agree(r.vectors[n-firstVector][:], actual[:]) {
			wrong |= 1 << n
		}
	}
	return wrong
}

func (r *registers) setGeneral(reg x86.GPR, term *expr.Term) {
	r.general[reg] = term
	r.include(1<<reg, !term.IsConst())
}

func (r *registers) setVector(n int, cells []cell) {
	clear(r.vectors[n][copy(r.vectors[n][:], cells):])
	r.include(xmm0<<n, anySymbolic(cells))
}

func (r *registers) include(set regSet, symbolic bool) {
	r.symbolic &^= set
	if symbolic {
		r.symbolic |= set
	}
}
