package jit

import "symfuzz/internal/x86"

// MaxWatched is the number of instructions that can be watched.
const MaxWatched = 128

// Watch makes an instruction stop as NewAddress the first time, in any run, that it uses an address. Addresses are told apart by their low 16 bits.
func (c *CPU) Watch(addr uint64, slot int) {
	if m := c.marks[uint32(addr)]; m.watch != slot+1 {
		m.watch = slot + 1
		c.setMark(addr, m)
	}
}

// NoteAddress keeps the watched instruction at RIP from stopping for an address again.
func (c *CPU) NoteAddress(addr uint64) {
	c.state.used[c.marks[uint32(c.state.regs.RIP)].watch-1][uint16(addr)] = true
}

// watch leaves the flags alone.
func (t *translator) watch(inst *x86.Inst) {
	slot := t.cpu.marks[uint32(inst.Addr)].watch - 1
	if slot < 0 || inst.Access() == x86.NoAccess {
		return
	}
	scratch := unusedRegister(inst)
	t.Store(8, spillRCX, x86.RCX)
	t.Store(8, spillScratch, scratch)
	t.computeAddress(scratch, inst)
	t.LoadZX(2, x86.RCX, reg(scratch))
	t.Load(8, scratch, spillScratch)
	t.LoadZX(1, x86.RCX, usedField.plus(int32(slot*tableSize)).indexed(x86.RCX, 1))
	t.exitIfRCXZero(exit{reason: NewAddress, pc: uint32(inst.Addr)})
}
