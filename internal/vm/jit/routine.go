package jit

import (
	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// A Fast CPU tries a routine in routine_amd64.s before it stops as Emulate for a repeated move or store, or for a system call.

// Constants for the assembly.
//
//nolint:unused
const (
	// routineSize keeps a routine within two pages.
	routineSize = mem.PageSize
	// routineBytes is how many bytes a routine could have handled in the time that it takes to start.
	routineBytes = 160
	sysRead      = unix.SYS_READ
	sysWrite     = unix.SYS_WRITE
	guestLimit   = mem.Limit
	mainStack    = mem.StackTop - mem.StackSize
	arenaBase    = mem.ArenaBase
	arenaSize    = mem.ArenaLimit - mem.ArenaBase
	shadowOffset = mem.ShadowOffset
	mirrorOffset = mem.MirrorOffset
	endsOffset   = mem.EndsOffset
)

// MaxDiscarded bounds the descriptors of SetDiscarded.
const MaxDiscarded = 64

// SetDiscarded gives a bit for each descriptor to which a write has no effect but to take time. Such a write need not stop.
func (c *CPU) SetDiscarded(descriptors uint64) { c.state.discarded = descriptors }

// TakeDiscardedWrites counts those that have not stopped since the last call.
func (c *CPU) TakeDiscardedWrites() (n uint64) {
	n, c.state.discardedWrites = c.state.discardedWrites, 0
	return n
}

// SetUnread gives the bytes that a descriptor has next, of which reads of one byte may take some without a stop.
func (c *CPU) SetUnread(descriptor int, data []byte) {
	c.state.unreadFrom, c.state.unreadEnd = uint64(descriptor), uint64(copy(c.state.unread[:], data))
}

// TakeByteReads counts those reads, and makes the next one stop.
func (c *CPU) TakeByteReads() (descriptor, n int) {
	n, c.state.unreadNext, c.state.unreadEnd = int(c.state.unreadNext), 0, 0
	return int(c.state.unreadFrom), n
}

// tryRoutine takes an instruction that may not run on the host's CPU, and reports whether the block goes on after it.
func (t *translator) tryRoutine(inst *x86.Inst) bool {
	routine, ok := routineFields[inst.Op]
	repeats := inst.HasPrefix(x86.PrefixRep) && inst.Layout.Prefixes == 1
	if !ok || t.cpu.mode != Fast || t.cpu.space.HasASan() || repeats == (inst.Op == x86asm.SYSCALL) || t.flagsLive(inst.Next()) {
		return false
	}
	t.StoreImm(4, comeBackField, 0)
	operandEnd := t.pos
	t.JmpTo(routine)
	t.setImm32(operandEnd, int32(t.pos))
	t.exitIf(x86.CondB, exit{reason: Emulate, pc: uint32(inst.Addr)})
	if inst.Op == x86asm.SYSCALL {
		const typicalFlags = 0x246 // no one needs them, so they are gone
		t.StoreImm(4, reg(x86.RCX), int32(inst.Next()))
		t.StoreImm(4, reg(x86.R11), typicalFlags)
	}
	t.forgetCleared(inst)
	return true
}

// noteDirection keeps DF up to date in the state, where the routines look for it. The other flags there are stale anyway.
func (t *translator) noteDirection(inst *x86.Inst) {
	switch inst.Op {
	case x86asm.STD:
		t.StoreImm(4, flagsField, int32(x86.DF))
	case x86asm.CLD:
		t.StoreImm(4, flagsField, 0)
	}
}
