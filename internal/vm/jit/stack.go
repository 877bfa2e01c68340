package jit

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// The host's RSP is the base plus the guest's. The base is a multiple of 4 GiB, so ESP is
// the guest's own value. RSP moves only by a push or a pop, which faults at the guest's
// edge, or by being cut to 32 bits and rebased: it can never lead out of the guest.

// frameOps are the instructions that make, align and drop a frame.
var frameOps = map[x86asm.Op]aluOp{x86asm.ADD: opAdd, x86asm.SUB: opSub, x86asm.AND: opAnd}

// usingRSP translates an instruction that takes the stack pointer's value, or computes a new one.
func (t *translator) usingRSP(inst *x86.Inst) {
	dst, _ := inst.Args[0].(x86asm.Reg)
	m, _ := inst.Memory()
	imm, hasImm := inst.Args[1].(x86asm.Imm)
	op, isALU := frameOps[inst.Op]
	wide := dst != 0 && inst.Size(0) == 8
	switch {
	case inst.Op == x86asm.LEAVE:
		t.Load(4, x86.RSP, reg(x86.RBP))
		t.rebase(inst.Next())
		t.Pop(x86.RBP)
		t.forgedReturn = false
	case dst == x86asm.RSP && isALU && hasImm && !t.flagsLive(inst.Next()):
		t.ALUImm(op, 4, reg(x86.RSP), int32(imm))
		t.rebase(inst.Next())
		t.forgedReturn = false
	case wide && dst != x86asm.RSP && inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RSP:
		t.loadGuestReg(gpr(dst), x86.RSP)
	case wide && dst != x86asm.RSP && inst.Op == x86asm.LEA && m.Index == 0 && m.Disp > -stackReach:
		t.Lea(4, gpr(dst), registersOf(m))
	default:
		t.withGuestRSP(inst)
	}
}

// withGuestRSP runs an instruction while RSP holds the guest's value.
func (t *translator) withGuestRSP(inst *x86.Inst) {
	writes := inst.OperandIndex(x86.RSP) == 0 && inst.ArgAccess(0)&x86.Write != 0
	switches := writes && t.cpu.switchesStack(inst)
	if switches {
		t.Store(8, targetField, x86.RSP)
	}
	t.Load(4, x86.RSP, reg(x86.RSP))
	t.rewrite(inst)
	t.Load(4, x86.RSP, reg(x86.RSP))
	t.rebase(inst.Next())
	if switches {
		t.exit(exit{reason: stackSwitch, pc: uint32(inst.Next()), detail: t.cpu.poppedAfter(inst)})
	}
	if writes {
		t.forgedReturn = switches
	}
}

// rebase turns the guest's RSP into the host's.
func (t *translator) rebase(next uint64) {
	if !t.flagsLive(next) {
		t.ALU(opAdd, 8, x86.RSP, baseField)
		return
	}
	t.Store(4, rebasedField, x86.RSP)
	t.Load(8, x86.RSP, rebasedField)
}

// switchesStack recognizes the end of a longjmp, of an exception's unwinding and of a switch of
// context: RSP is loaded from somewhere other than the frame pointer, and control leaves at once.
func (c *CPU) switchesStack(inst *x86.Inst) bool {
	m, _ := inst.Memory()
	fromFrame := inst.Args[1] == x86asm.RBP || inst.Op == x86asm.LEA && (m.Base == x86asm.RBP || m.Base == x86asm.RSP)
	if inst.Op != x86asm.MOV && inst.Op != x86asm.LEA || fromFrame {
		return false
	}
	flow := c.blockEnd(inst.Next()).Flow()
	return flow == x86.FlowIndirectJump || flow == x86.FlowReturn
}

// poppedAfter returns how many bytes the rest of an instruction's block pops.
func (c *CPU) poppedAfter(inst *x86.Inst) (n uint32) {
	for end := c.blockEnd(inst.Next()); inst.Addr < end.Addr; inst = c.decoded(inst.Next()) {
		if inst.Op == x86asm.POP {
			n += 8
		}
	}
	return n
}

// onStackSwitch drops the frames that a longjmp or an exception skips. It runs
// after the new RSP is loaded, with the old one in the state's target.
func (c *CPU) onStackSwitch(popped uint64) {
	from, to := uint64(uint32(c.state.target)), c.state.regs.GPR[x86.RSP]
	if from < mainStack && to >= mainStack {
		from = mainStack // out of a handler on an alternate stack
	}
	if to >= from && to-from <= mem.StackSize {
		c.space.ClearMirror(from, to+popped-from)
		c.space.ClearASan(from, to-from)
	}
}
