package jit

import (
	"math"
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// checker emits the checks of one instruction. All of them fail to the same exit,
// with the guest's registers intact, and that exit continues after the last of them.
type checker struct {
	*translator
	keepFlags bool
	plain     []label // jumps to the exit
	spilled   []label // jumps to it that need RCX restored first
}

func (t *translator) checkAccesses(inst *x86.Inst) {
	explicit := t.needsCheck(inst)
	base, offset, size, access := inst.StackAccess()
	implicit := t.cpu.mode == Exact && access != x86.NoAccess
	if !explicit && !implicit {
		return
	}
	c := checker{translator: t, keepFlags: t.flagsLive(inst.Addr)}
	if explicit {
		c.explicit(inst)
		c.intercept(inst)
	}
	if implicit {
		c.direct(at(base, int32(offset)), size)
	}

	if len(c.plain)+len(c.spilled) == 0 {
		return
	}
	cold := &t.cpu.cold
	if len(c.spilled) > 0 {
		for _, jump := range c.spilled {
			t.patch(jump, cold.pos)
		}
		cold.Load(8, x86.RCX, spillRCX)
	}
	for _, jump := range c.plain {
		t.patch(jump, cold.pos)
	}
	t.stub(exit{reason: Check, pc: uint32(inst.Addr)}, t.pos)
}

func (t *translator) needsCheck(inst *x86.Inst) bool {
	access := inst.Access()
	if access == x86.NoAccess || t.region.Unchecked && access == x86.Read || isMasked(inst) {
		return false
	}
	// Globals, thread-local variables and fixed places in a frame are not on the heap.
	m, _ := inst.Memory()
	if t.cpu.space.HasASan() && NamesASanShadow(inst) {
		return false
	}
	fixed := m.Segment == x86asm.FS || m.Index == 0 && (m.Base == 0 || m.Base == x86asm.RIP || m.Base == x86asm.RSP)
	return t.cpu.mode == Exact || !fixed || t.cpu.narrowRedzones && x86.IsFixedAddress(m) && m.Segment == 0
}

// isMasked reports whether the bytes that an instruction touches depend on a vector register.
func isMasked(inst *x86.Inst) bool {
	switch m, _ := inst.Memory(); inst.Op {
	case x86asm.VMASKMOVPS, x86asm.VMASKMOVPD, x86asm.VPMASKMOVD, x86asm.VPMASKMOVQ:
		return true
	default:
		return m.Index >= x86asm.X0
	}
}

func (c *checker) explicit(inst *x86.Inst) {
	if addr, ok := directAddress(inst); ok && addr.disp >= math.MinInt32-mem.ShadowOffset {
		c.direct(addr, inst.MemBytes)
		return
	}
	// Rare enough to go by RCX alone, which needs no second scratch register.
	c.inRCX(func() { c.computeInto(x86.RCX, inst) }, inst.MemBytes)
}

// direct checks an access whose address is an operand of the host's.
func (c *checker) direct(addr operand, size int) {
	if c.cpu.mode == Exact && (addr.index != noReg || addr.base != noReg && addr.base != x86.RSP) {
		if addr.index == noReg && !c.keepFlags && !c.region.Instrumented {
			// The base alone tells, since the guard is wider than any displacement.
			c.ALUImm(opCmp, 8, reg(addr.base), mem.Limit)
			c.plain = append(c.plain, c.Jcc(x86.CondAE, 0))
		} else {
			c.inGuest(addr)
		}
	}
	if c.cpu.mode == Fast && !c.cpu.narrowRedzones {
		from, to := c.unclearedPart(addr, size)
		addr, size = addr.plus(int32(from)), to-from
	}
	shadow := addr.plus(mem.ShadowOffset)
	shadow.gs = addr.base != x86.RSP
	for size > 0 {
		n := chunk(size)
		if c.keepFlags {
			c.Store(8, spillRCX, x86.RCX)
			c.LoadZX(n, x86.RCX, shadow)
			c.failUnlessZero(8)
			c.Load(8, x86.RCX, spillRCX)
		} else {
			c.ALUImm(opCmp, n, shadow, 0)
			c.plain = append(c.plain, c.Jcc(x86.CondNE, 0))
		}
		shadow, size = shadow.plus(int32(n)), size-n
	}
}

// chunk returns how many bytes of shadow one instruction tests.
func chunk(size int) int { return min(8, 1<<(bits.Len(uint(size))-1)) }

// inGuest checks that the high half of an address is zero.
func (c *checker) inGuest(addr operand) {
	c.Store(8, spillRCX, x86.RCX)
	c.Lea(8, x86.RCX, addr)
	if !c.keepFlags && !c.region.Instrumented {
		if addr.base == x86.RSP {
			c.ALU(opSub, 8, x86.RCX, baseField)
		}
		c.ALUImm(opCmp, 8, reg(x86.RCX), mem.Limit)
		c.Load(8, x86.RCX, spillRCX)
		c.plain = append(c.plain, c.Jcc(x86.CondAE, 0))
		return
	}
	c.Bswap(x86.RCX)
	if addr.base == x86.RSP {
		c.Lea(4, x86.RCX, at(x86.RCX, -int32(bits.ReverseBytes64(c.cpu.state.base))))
	}
	c.failUnlessZero(4)
	c.Load(8, x86.RCX, spillRCX)
}

// inRCX checks an access whose address compute puts in RCX, without touching the flags.
func (c *checker) inRCX(compute func(), size int) {
	for offset := 0; offset < size; offset += chunk(size - offset) {
		c.Store(8, spillRCX, x86.RCX)
		compute()
		c.Bswap(x86.RCX)
		c.failUnlessZero(4)
		c.Bswap(x86.RCX)
		c.LoadZX(chunk(size-offset), x86.RCX, at(x86.RCX, mem.ShadowOffset+int32(offset)).inGS())
		c.failUnlessZero(8)
		c.Load(8, x86.RCX, spillRCX)
	}
}

func (c *checker) failUnlessZero(size int) {
	c.JmpUnlessZero(size, 0)
	c.spilled = append(c.spilled, c.pos)
}

// computeInto is computeAddress for a register that the operand may itself use.
func (t *translator) computeInto(dst x86.GPR, inst *x86.Inst) {
	scratch := unusedRegister(inst)
	t.Store(8, spillScratch, scratch)
	t.computeAddress(scratch, inst)
	t.Load(8, dst, reg(scratch))
	t.Load(8, scratch, spillScratch)
}
