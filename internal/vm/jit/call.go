package jit

import (
	"encoding/binary"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// toMirror and fromMirror move RSP between the guest's stack and the mirror. They clobber the flags.
func (a *asm) toMirror()   { a.ALU(opAdd, 8, x86.RSP, mirrorField) }
func (a *asm) fromMirror() { a.ALU(opSub, 8, x86.RSP, mirrorField) }

// switchLen is the length of either.
const switchLen = 9

var topOfStack, belowStack = at(x86.RSP, 0), at(x86.RSP, -8)

func (t *translator) call(inst *x86.Inst) {
	t.trackStack()
	t.countCall(inst, opAdd)
	defer t.countCall(inst, opSub)
	if inst.Flow() == x86.FlowCall {
		t.StoreImm(8, belowStack, int32(inst.Next()))
		t.toMirror()
		t.transfer(called, inst.Addr, inst.Target(), t.Call)
		t.returnPad(inst)
		return
	}
	t.loadTarget(inst)
	t.StoreImm(8, belowStack, int32(inst.Next()))
	t.toMirror()
	if t.stepping {
		t.Call(t.cpu.cold.pos)
		t.asm = &t.cpu.cold
		t.fromMirror()
		t.dispatch()
		t.asm = &t.cpu.hot
	} else {
		t.LoadZX(2, x86.RCX, reg(x86.RCX))
		t.CallTo(callTableField.indexed(x86.RCX, 8))
	}
	t.returnPad(inst)
}

// The layout of a return pad after its optional nop: where the compared address lies, and where the pad ends.
const (
	padAddressAt = 9 + switchLen + 5
	padLen       = padAddressAt + 4 + jccLen
)

// returnPad is where the host's return address points. It clears its slot of the
// mirror, and makes sure that the guest's return address is still the one that was pushed.
func (t *translator) returnPad(call *x86.Inst) {
	if t.cpu.mode == Exact {
		t.Nop() // TagFrame points past it
	}
	t.cpu.pads = append(t.cpu.pads, t.pos)
	t.StoreImm(8, belowStack, 0)
	t.fromMirror()
	t.ALUImm(opCmp, 8, belowStack, int32(call.Next()))
	t.exitIf(x86.CondNE, exit{reason: BadReturn, pc: uint32(call.Next())})
	t.forgedReturn = false
}

// divertPad makes a pad always take its exit, so that it no longer runs into old code.
func (c *CPU) divertPad(pad label) {
	a := asm{c.hot.code, pad + padLen - jccLen}
	stub := a.destination(pad + padLen)
	a.Nop()
	a.Jmp(stub)
}

func (t *translator) ret(inst *x86.Inst) {
	if extra, pops := inst.Args[0].(x86asm.Imm); pops || t.forgedReturn {
		t.returnByJump(inst.Addr, int32(uint16(extra)))
	} else {
		t.returnToCaller(inst.Addr)
	}
}

func (t *translator) returnToCaller(pc uint64) {
	if t.stepping {
		t.returnByJump(pc, 0)
		return
	}
	t.noteBranch(pc)
	t.toMirror()
	t.Ret()
}

func (t *translator) returnByJump(pc uint64, extra int32) {
	t.noteBranch(pc)
	t.Store(8, spillRCX, x86.RCX)
	t.Load(8, x86.RCX, topOfStack)
	t.Store(8, targetField, x86.RCX)
	t.toMirror()
	t.StoreImm(8, topOfStack, 0)
	t.fromMirror()
	t.Lea(4, x86.RSP, topOfStack.plus(8+extra))
	t.ALU(opAdd, 8, x86.RSP, baseField)
	t.dispatch()
}

func (t *translator) replacedFunction(pc uint64, r Replacement) {
	if t.cpu.mode == Fast && r.Shortcut != 0 {
		t.tryShortcut(pc, r.Shortcut)
	}
	t.exit(exit{reason: Replaced, pc: uint32(pc), detail: r.Number})
	if r.MayDecline {
		t.returnUnlessDeclined(pc)
	} else {
		t.returnToCaller(pc)
	}
}

// tryShortcut returns to the caller unless the routine declines.
func (t *translator) tryShortcut(pc, routine uint64) {
	t.Load(8, x86.R10, baseField)
	back := t.LeaLabel(x86.R11, 0)
	t.LoadImm64(x86.RAX, routine)
	t.JmpTo(reg(x86.RAX))
	t.patch(back, t.pos)
	for r := x86.R8; r <= x86.R11; r++ {
		t.StoreImm(4, reg(r), 0) // host addresses would make runs differ
	}
	t.returnUnlessDeclined(pc)
}

func (t *translator) returnUnlessDeclined(pc uint64) {
	declined := t.Jcc(x86.CondB, 0)
	t.returnToCaller(pc)
	t.patch(declined, t.pos)
}

// Frame is a call that has not returned.
type Frame struct {
	Slot   uint64 // where the return address lies
	Return uint64 // what the call put there
	Tagged bool
}

// Frames yields the calls whose return addresses lie at or above sp, innermost first.
func (c *CPU) Frames(sp uint64) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		// A stack ends where writable memory does. One that has run out has its pointer below there, by up to a frame.
		const largestFrame = 1 << 20
		for limit := sp + largestFrame; !c.writable(sp) && sp < limit; {
			sp = mem.PageDown(sp) + mem.PageSize
		}
		for end := sp; c.writable(sp); sp = end {
			end += (mem.PageDown(sp) + mem.PageSize - sp + 7) &^ 7
			for slot, pad, ok := c.space.NextMirror(sp, end); ok; slot, pad, ok = c.space.NextMirror(slot+8, end) {
				if frame, ok := c.frame(slot, pad); ok && !yield(frame) {
					return
				}
			}
		}
	}
}

func (c *CPU) writable(addr uint64) bool {
	perm, _ := c.space.Perm(addr)
	return perm&mem.Write != 0
}

func (c *CPU) frame(slot, pad uint64) (Frame, bool) {
	offset := pad - c.hostAddress(0)
	if offset >= uint64(c.hot.pos) {
		return Frame{}, false
	}
	tagged := c.mode == Exact && c.hot.code[offset] != opcodeNop
	if c.mode == Exact && !tagged {
		offset++
	}
	return Frame{slot, uint64(binary.LittleEndian.Uint32(c.hot.code[offset+padAddressAt:])), tagged}, true
}

// FrameAt returns the call whose return address lies at slot.
func (c *CPU) FrameAt(slot uint64) (Frame, bool) {
	_, pad, _ := c.space.NextMirror(slot, slot+8)
	return c.frame(slot, pad)
}

// TagFrame sets Tagged on a frame of an Exact CPU. The tag ends with the frame,
// so it tells a caller's notes on this call from those on an earlier one at the same slot.
func (c *CPU) TagFrame(f Frame) {
	if _, pad, _ := c.space.NextMirror(f.Slot, f.Slot+8); !f.Tagged {
		c.space.SetMirror(f.Slot, pad+1)
	}
}
