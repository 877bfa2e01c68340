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

// WatchStack makes an instruction stop as NewStack the first time, in any run, that it has a stack pointer.
// That is the sum of its callers' frames, and so tells most call stacks apart at no cost to the calls.
func (c *CPU) WatchStack(addr uint64) {
	if m := c.marks[uint32(addr)]; !m.watchesStack {
		m.watchesStack = true
		c.setMark(addr, m)
	}
}

// NoteStack keeps the instruction at RIP from stopping for this stack pointer again.
func (c *CPU) NoteStack() { c.state.stacks[uint16(c.state.regs.GPR[x86.RSP]+c.state.regs.RIP)] = true }

// watchStack leaves the flags alone.
func (t *translator) watchStack(pc uint64) {
	t.Store(8, spillRCX, x86.RCX)
	t.Lea(4, x86.RCX, at(x86.RSP, int32(pc)))
	t.LoadZX(2, x86.RCX, reg(x86.RCX))
	t.LoadZX(1, x86.RCX, stacksField.indexed(x86.RCX, 1))
	t.exitIfRCXZero(exit{reason: NewStack, pc: uint32(pc)})
}
