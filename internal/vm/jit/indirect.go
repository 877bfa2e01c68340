package jit

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// An indirect transfer spills RCX, leaves its target in the state, and jumps through a table
// indexed by the target's low 16 bits. That leads to a chain of landing pads, each of which
// compares the whole address. None of this touches the flags, which a jump table may need.

// loadTarget spills RCX, and puts the instruction's target in it and in the state.
func (t *translator) loadTarget(inst *x86.Inst) {
	t.Store(8, spillRCX, x86.RCX)
	if name, isReg := inst.Args[0].(x86asm.Reg); isReg {
		r, _, _, _ := x86.Locate(name)
		t.loadGuestReg(x86.RCX, r)
	} else {
		t.withAddress(inst, func(addr operand) { t.Load(8, x86.RCX, addr.confined()) })
	}
	t.Store(8, targetField, x86.RCX)
	t.noteBranch(inst.Addr)
	if t.cpu.mode == Exact && t.region.Covered {
		t.reportTarget(inst.Addr)
	}
}

func (t *translator) noteBranch(pc uint64) {
	if t.cpu.mode == Exact {
		t.StoreImm(4, lastBranchField, int32(pc))
	}
}

// reportTarget stops as Indirect unless this site has been seen to go to the target in RCX.
func (t *translator) reportTarget(pc uint64) {
	t.Lea(4, x86.RCX, at(x86.RCX, int32(pc)))
	t.LoadZX(2, x86.RCX, reg(x86.RCX))
	t.Load(4, x86.RCX, seenField.indexed(x86.RCX, 4))
	t.Lea(4, x86.RCX, at(x86.RCX, -int32(pc)))
	t.JmpUnlessZero(8, t.cpu.cold.pos)
	t.stub(exit{reason: Indirect, pc: uint32(pc)}, t.pos)
	t.Load(8, x86.RCX, targetField)
}

func (t *translator) indirectJump(inst *x86.Inst) {
	if t.cpu.mode == Fast && !t.stepping && throughGOT(inst) {
		t.bindToGOT(inst)
		return
	}
	t.loadTarget(inst)
	t.dispatch()
}

// bindToGOT jumps directly to where a slot points now, for as long as it does.
func (t *translator) bindToGOT(inst *x86.Inst) {
	slot := inst.Address(&x86.Regs{})
	target, _ := t.cpu.space.Load64(slot)
	if !t.cpu.executable(target) {
		t.loadTarget(inst)
		t.dispatch()
		return
	}
	t.ALUImm(opCmp, 8, absolute(slot), int32(target))
	t.Jcc(x86.CondNE, t.cpu.cold.pos)
	t.asm = &t.cpu.cold
	t.loadTarget(inst)
	t.dispatch()
	t.asm = &t.cpu.hot
	t.stub(exit{reason: link, kind: indirect, pc: uint32(target)}, t.Jmp(t.cpu.cold.pos))
}

// dispatch jumps to the target in RCX and in the state.
func (t *translator) dispatch() {
	if t.stepping {
		t.Load(8, x86.RCX, spillRCX)
		t.exit(exit{reason: Stepped, kind: indirect})
		return
	}
	t.LoadZX(2, x86.RCX, reg(x86.RCX))
	t.JmpTo(jumpTableField.indexed(x86.RCX, 8))
}

// setTableEntry takes a landing pad, which has fromMirror before it for the sake of calls.
func (c *CPU) setTableEntry(index uint16, pad label) {
	c.state.jumpTable[index] = c.hostAddress(pad)
	c.state.callTable[index] = c.hostAddress(pad - switchLen)
}

func (c *CPU) emitMissPad() {
	t := &translator{asm: &c.hot, cpu: c}
	t.startInstruction(0)
	t.fromMirror()
	c.miss = t.pos
	t.Load(8, x86.RCX, spillRCX)
	t.exit(exit{reason: tableMiss})
}

// onTableMiss makes a landing pad for the target, at the head of its chain.
func (c *CPU) onTableMiss() (Stop, bool) {
	target := c.state.target
	c.state.regs.RIP = target
	if !c.executable(target) {
		return Stop{Reason: NoCode}, false
	}
	if !c.hasRoom() {
		return Stop{Reason: Failed}, false
	}
	t, index := c.newTranslator(target), uint16(target)
	next := label(c.state.jumpTable[index] - c.hostAddress(0))
	t.fromMirror()
	c.setTableEntry(index, t.pos)
	t.Load(8, x86.RCX, targetField)
	t.Lea(8, x86.RCX, at(x86.RCX, -int32(target)))
	t.JmpUnlessZero(8, next)
	t.Load(8, x86.RCX, spillRCX)
	c.state.resume = c.hostAddress(c.translate(edge{kind: indirect, to: uint32(target)}))
	return Stop{}, true
}
