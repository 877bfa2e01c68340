package jit

import (
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Assembler emits the instructions of a listing, for code that the machine puts in the guest.
type Assembler = asm

// Operand is a register or a memory reference.
type Operand = operand

// Reg returns a register as an operand.
func Reg(r x86.GPR) Operand { return reg(r) }

// At returns the memory at a displacement from a register.
func At(base x86.GPR, disp int32) Operand { return at(base, disp) }

// AtAddress returns the memory at a fixed address, as the guest's own code would name it.
func AtAddress(addr uint64) Operand { return at(noReg, int32(addr)) }

// The operations of ALU and ALUImm.
const (
	Add = opAdd
	And = opAnd
	Sub = opSub
	Cmp = opCmp
)

// Unless runs a listing unless a condition holds.
func (a *asm) Unless(cond x86.Cond, listing func()) {
	skip := a.Jcc(cond, 0)
	listing()
	a.patch(skip, a.pos)
}

// While runs a listing, and again for as long as a condition holds after it.
func (a *asm) While(cond x86.Cond, listing func()) {
	start := a.pos
	listing()
	a.Jcc(cond, start)
}

// JmpFrom jumps to a guest address, given the one that the listing will lie at.
func (a *asm) JmpFrom(listing, to uint64) { a.Jmp(label(to - listing)) }

// Assemble returns the code of a listing, which must fit in a page.
func Assemble(listing func(a *Assembler)) []byte {
	a := asm{code: make([]byte, mem.PageSize)}
	listing(&a)
	return a.code[:a.pos]
}
