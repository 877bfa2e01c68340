package deep

import (
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file is for what the machine does in the program's place. The log must have been followed to its end.

func fits(addr, size uint64) bool { return addr < mem.Limit && size <= mem.Limit-addr }

// Overwritten makes a range plain and set.
func (c *Checker) Overwritten(addr, size uint64) {
	if !c.moving && !c.isOff() && fits(addr, size) {
		c.fill(uint32(addr), uint32(size), clean)
	}
}

// Unset marks a range as never set. Its address is their origin.
func (c *Checker) Unset(addr, size uint64) {
	if c.uninitialized && !c.isOff() && fits(addr, size) {
		c.fill(uint32(addr), uint32(size), allUnset|entry(addr))
	}
}

// Moving calls do, whose writes leave the shadow as it is, for Move.
func (c *Checker) Moving(do func()) {
	c.moving = true
	do()
	c.moving = false
}

// Move copies the shadow of a range.
func (c *Checker) Move(dst, src, size uint64) {
	if !c.isOff() && fits(dst, size) && fits(src, size) {
		c.move(uint32(dst), uint32(src), uint32(size))
	}
}

// Access checks the bounds of an access through the pointer in a register, by the instruction at pc or else by a replaced function.
// IsText says that a terminator decided its size.
func (c *Checker) Access(through x86.GPR, pc, addr, size uint64, write, isText bool) {
	t := c.gpr[through].tag
	if t.kind() != pointer || size == 0 || c.isOff() || !fits(addr, size) {
		return
	}
	a := c.newAccess(t, uint32(addr), int64(size))
	a.pc, a.write, a.isText = pc, write, isText
	if e, bad := c.judge(&a); bad {
		c.report(e, nil, nil)
	}
}

// UseMemory reports a range that holds a byte that was never set. Functions may get by with a part of a byte.
func (c *Checker) UseMemory(use Use, addr, size uint64) {
	if !c.uninitialized || c.isOff() || !fits(addr, size) {
		return
	}
	var bits byte
	if use == InFunction {
		bits = ^bits
	}
	if at, found := c.findUnset(uint32(addr), uint32(size), bits); found {
		c.reportUse(use, c.load(at, 1).origin, nil, nil)
	}
}

// UseRegister reports a register whose low bytes hold a bit that was never set.
func (c *Checker) UseRegister(use Use, reg x86.GPR, size uint32) {
	if v := &c.gpr[reg]; v.unset&sizeMask(size) != 0 && !c.isOff() {
		v.unset = 0
		c.reportUse(use, v.origin, nil, nil)
	}
}

// Clear makes registers plain and set.
func (c *Checker) Clear(regs x86.RegSet) {
	for reg := x86.RAX; regs>>reg != 0; reg++ {
		if regs.Has(reg) {
			c.gpr[reg] = cell{}
		}
	}
}

// ClearFlags makes the status flags set.
func (c *Checker) ClearFlags() { c.flags = flags{} }

// Derive makes a register a pointer to the same variable as another.
func (c *Checker) Derive(reg, from x86.GPR) { c.gpr[reg] = cell{tag: c.gpr[from].tag} }

// Switch follows a change of thread, or the start or end of a signal handler. Each place is an RSP and a RIP.
func (c *Checker) Switch(from, to [2]uint64) {
	const maxSuspended = 1 << 10 // a handler that ends by longjmp leaves one behind
	if len(c.suspended) == maxSuspended {
		clear(c.suspended)
	}
	c.suspended[from] = new(c.registers)
	if c.registers = (registers{}); c.suspended[to] != nil {
		c.registers = *c.suspended[to]
		delete(c.suspended, to)
	}
}
