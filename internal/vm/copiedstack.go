package vm

import (
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file tells a smashed stack from one that its program copies or rewrites on purpose, as coroutines,
// continuations and managed runtimes do. Those put one valid return address in the place of another. An overflow puts data there.

// isManaged reports whether code is generated or Go's. Such code moves return addresses and drops frames by hand.
func (m *Machine) isManaged(addr uint64) bool {
	in := m.mappingAt(addr)
	return in == nil || in.module.IsGo
}

// underManagedCode reports whether a call under way was made by such code, so that the mirror may hold calls that are over.
func (m *Machine) underManagedCode() bool {
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		if m.isManaged(frame.Return) {
			return true
		}
	}
	return false
}

func (m *Machine) noteMovedFrames() {
	m.movesFrames = true
	m.notice("the program copies or rewrites its own stack, so from then on a smashed return address shows only when it leads out of the code")
}

func (m *Machine) isCode(addr uint64) bool {
	perm, _ := m.space.Perm(addr)
	return perm&mem.Exec != 0
}

// isReturnAddress reports whether an address follows a call, or starts a function of the runtime libraries, as makecontext's does.
func (m *Machine) isReturnAddress(addr uint64) bool {
	const shortestCall, longestCall = 2, 8
	if !m.isCode(addr) {
		return false
	}
	for n := uint64(shortestCall); n <= longestCall; n++ {
		code, _ := m.space.Readable(addr-n, n)
		if inst, err := x86.Decode(code, addr-n); err == nil && inst.Next() == addr && (inst.Flow() == x86.FlowCall || inst.Flow() == x86.FlowIndirectCall) {
			return true
		}
	}
	at, ok := m.Locate(addr)
	if !ok || !at.Module.RuntimeAt(at.Addr) {
		return false
	}
	function, ok := at.Module.ExtentAt(at.Addr)
	return ok && function.Start == at.Addr
}

// returnedElsewhere judges a return to RIP, whose call had pushed another address.
func (m *Machine) returnedElsewhere(pushed uint64) {
	switch {
	case m.isManaged(pushed) || m.underManagedCode():
	case m.movesFrames && m.isCode(m.regs.RIP) || m.isReturnAddress(m.regs.RIP):
		m.noteMovedFrames()
		m.dropReplacedFrames()
	default:
		m.badReturn(pushed)
	}
}

func (m *Machine) hasReplacedFrame() bool {
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		if !m.holds(returnAddressAt(frame.Slot)) {
			return true
		}
	}
	return false
}

// dropReplacedFrames forgets the calls whose return addresses are gone from the stack.
func (m *Machine) dropReplacedFrames() {
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		if !m.holds(returnAddressAt(frame.Slot)) {
			m.space.SetMirror(frame.Slot, 0)
		}
	}
}

// restoresStack reports whether a write copies saved frames: bytes from outside the live stack that hold a return address.
func (m *Machine) restoresStack(write access) bool {
	source := m.lastRead
	if _, _, live := m.space.NextMirror(source.addr&^7, source.addr+source.size); source.size != write.size || live && m.isOnStack(source.addr) {
		return false
	}
	for at := -write.addr % pointerSize; at+pointerSize <= write.size; at += pointerSize {
		if word, _ := m.space.Load64(source.addr + at); m.isReturnAddress(word) {
			return true
		}
	}
	return false
}

// checkReturnAddresses ends the run at a write that would smash the stack.
func (m *Machine) checkReturnAddresses(write access, from origin, reported bool) {
	if sp := m.regs.GPR[x86.RSP]; write.addr < sp || write.addr-sp >= mem.StackSize {
		return
	}
	size := min(write.size, mem.StackSize)
	switch slot, _, found := m.space.NextMirror(write.addr&^7, write.addr+size); {
	case !found || m.underManagedCode():
	case reported:
		m.end(Crashed)
	case m.movesFrames || m.restoresStack(write):
		m.noteMovedFrames()
		m.space.ClearMirror(slot, write.addr+size-slot)
	case m.hasReplacedFrame(): // so this slot may be stale too; if not, the return will tell
	default:
		m.crash(returnAddressAt(slot).overwrittenBy(write), from)
	}
}
