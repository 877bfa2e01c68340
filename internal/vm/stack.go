package vm

import (
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// StackSize is that of the main stack, in bytes.
const StackSize = mem.StackSize

// stackDepth returns the bytes of the main stack above a stack pointer, or 0 if that is on another stack.
func (m *Machine) stackDepth(sp uint64) uint64 {
	if depth := mem.StackTop - sp; depth <= 2*StackSize {
		return depth
	}
	return 0
}

// stack appends the locations of pc, unless it is 0, and of the calls under way, as far as buf has room.
func (m *Machine) stack(buf []program.Location, pc uint64) []program.Location {
	add := func(addr uint64) {
		if loc, _ := m.Locate(addr); len(buf) < cap(buf) {
			buf = append(buf, loc)
		}
	}
	if pc != 0 {
		add(pc)
	}
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		if frame.Tagged {
			for _, jump := range slices.Backward(m.tailCalls[frame.Slot]) {
				add(jump)
			}
		}
		if add(frame.Return - 1); len(buf) == cap(buf) {
			break
		}
	}
	return buf
}

// Stack fills buf, up to its capacity, with the instruction about to run and its callers, as an error there would have them.
func (m *Machine) Stack(buf []program.Location) []program.Location { return m.stack(buf, m.regs.RIP) }

// Callers appends the return addresses of the calls under way, innermost first.
func (m *Machine) Callers(buf []uint64) []uint64 {
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		buf = append(buf, frame.Return)
	}
	return buf
}

// ReturnSlot returns the address of the first return address at or above an address in the live stack.
func (m *Machine) ReturnSlot(addr uint64) (uint64, bool) {
	sp := m.regs.GPR[x86.RSP]
	if addr+program.RedZone < sp {
		return 0, false
	}
	for frame := range m.cpu.Frames(sp) {
		if frame.Slot+8 > addr {
			return frame.Slot, true
		}
	}
	return 0, false
}

func isMainStack(addr uint64) bool { return addr-(mem.StackTop-mem.StackSize) < mem.StackSize }
