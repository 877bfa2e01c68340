package jit

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// stackReach is how far from RSP an access may go unconfined. It is less than the unmapped gaps around the guest.
const stackReach = 16 << 10

// absolute addresses a fixed place in the guest. One outside it becomes zero, which faults as well.
func absolute(addr uint64) operand {
	if addr >= mem.Limit && !isASanOffset(int64(addr)) {
		addr = 0
	}
	return at(noReg, int32(addr)).inGS()
}

// confined returns the operand that makes an access at a guest address, and cannot leave the guest.
func (o operand) confined() operand {
	o.gs, o.addr32 = true, o.base != noReg || o.index != noReg
	return o
}

func gpr(name x86asm.Reg) x86.GPR {
	if r, _, _, ok := x86.Locate(name); ok {
		return r
	}
	return noReg
}

// registersOf returns the sum of registers and displacement in a memory operand.
func registersOf(m x86asm.Mem) operand {
	return at(gpr(m.Base), int32(m.Disp)).indexed(gpr(m.Index), m.Scale)
}

// directAddress returns the memory operand as one of the host's, if it needs no computing.
func directAddress(inst *x86.Inst) (operand, bool) {
	m, _ := inst.Memory()
	switch {
	case m.Segment != 0 || inst.HasPrefix(x86.PrefixAddrSize):
		return operand{}, false
	case m.Base == x86asm.RIP || m.Base == 0 && m.Index == 0:
		addr := absolute(inst.Address(&x86.Regs{}))
		addr.gs = false
		return addr, true
	}
	return registersOf(m), true
}

// withAddress calls use with an operand for the instruction's guest address.
func (t *translator) withAddress(inst *x86.Inst, use func(operand)) {
	if addr, ok := directAddress(inst); ok {
		use(addr)
		return
	}
	scratch := unusedRegister(inst)
	t.Store(8, spillScratch, scratch)
	t.computeAddress(scratch, inst)
	use(at(scratch, 0))
	t.Load(8, scratch, spillScratch)
}

// KeepsRegistersAtFault reports whether all registers are the guest's own when an instruction's operand faults.
func KeepsRegistersAtFault(inst *x86.Inst) bool {
	_, direct := directAddress(inst)
	return direct && !inst.Names(x86.RSP)
}

// unusedRegister returns one that needs no REX prefix. Only BMI instructions name
// four registers, and only they reach RAX, which they never use implicitly.
func unusedRegister(inst *x86.Inst) x86.GPR {
	for _, r := range [...]x86.GPR{x86.RSI, x86.RDI, x86.RBP, x86.RBX} {
		if !inst.Names(r) {
			return r
		}
	}
	return x86.RAX
}

// computeAddress puts the guest address of the memory operand in a register that it does not use.
func (t *translator) computeAddress(dst x86.GPR, inst *x86.Inst) {
	m, _ := inst.Memory()
	addr := registersOf(m)
	switch {
	case m.Base == x86asm.RIP:
		addr = at(noReg, int32(inst.Next())+addr.disp)
	case addr.base == x86.RSP:
		t.loadGuestReg(dst, x86.RSP)
		addr.base = dst
	}
	addr.addr32 = inst.HasPrefix(x86.PrefixAddrSize)
	switch {
	case m.Segment != x86asm.FS:
		t.Lea(8, dst, addr)
	case addr.base != dst && addr.index == noReg && !addr.addr32:
		t.Load(8, dst, fsBaseField)
		t.Lea(8, dst, addr.indexed(dst, 1))
	default:
		// With no second register to spare, the thread pointer is swapped through one.
		t.Lea(8, dst, addr)
		t.Xchg(x86.RDX, fsBaseField)
		t.Lea(8, dst, at(dst, 0).indexed(x86.RDX, 1))
		t.Xchg(x86.RDX, fsBaseField)
	}
}

// loadGuestReg copies a register as the guest sees it.
func (t *translator) loadGuestReg(dst, src x86.GPR) {
	if src == x86.RSP {
		t.Load(4, dst, reg(src))
	} else {
		t.Load(8, dst, reg(src))
	}
}

// ordinary translates an instruction that goes on to the next.
func (t *translator) ordinary(inst *x86.Inst) {
	m, hasMemory := inst.Memory()
	switch {
	case inst.Op == x86asm.NOP || hasMemory && inst.Access() == x86.NoAccess && inst.Op != x86asm.LEA:
	case inst.Op == x86asm.LEAVE || inst.OperandIndex(x86.RSP) >= 0 || inst.Op == x86asm.LEA && gpr(m.Base) == x86.RSP:
		t.usingRSP(inst)
	case hasMemory && m.Segment == 0 && m.Base == x86asm.RSP && m.Index == 0 && -stackReach < m.Disp && m.Disp < stackReach && !isBitString(inst):
		t.bytes(inst.Bytes()...)
	default:
		t.rewrite(inst)
	}
	switch {
	case inst.Op == x86asm.PUSH, inst.Op == x86asm.MOV && m == (x86asm.Mem{Base: x86asm.RSP}) && inst.Access() == x86.Write:
		t.forgedReturn = true
	case inst.Op == x86asm.POP:
		t.forgedReturn = false
	}
}

// isBitString reports whether a bit offset may take the access far from its operand.
func isBitString(inst *x86.Inst) bool {
	return inst.Op == x86asm.BT || inst.Op == x86asm.BTS || inst.Op == x86asm.BTR || inst.Op == x86asm.BTC
}

// rewrite emits an instruction with its memory operand, if any, moved into the guest.
func (t *translator) rewrite(inst *x86.Inst) {
	m, hasMemory := inst.Memory()
	switch {
	case inst.Op == x86asm.LEA && m.Base == x86asm.RIP:
		t.Rewritten(inst, at(noReg, int32(inst.Next()+uint64(m.Disp))))
	case !hasMemory || inst.Op == x86asm.LEA:
		t.bytes(inst.Bytes()...)
	case inst.Layout.Rest == 0 && inst.Access() == x86.Read:
		t.Load(inst.MemBytes, x86.RAX, absolute(uint64(m.Disp)))
	case inst.Layout.Rest == 0:
		t.Store(inst.MemBytes, absolute(uint64(m.Disp)), x86.RAX)
	case m.Segment == 0 && m.Base != x86asm.RIP:
		t.Confined(inst)
	default:
		t.withAddress(inst, func(addr operand) { t.Rewritten(inst, addr.confined()) })
	}
}
