package vm

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Collectors and JITs fault on purpose: they protect pages to learn of writes, and leave tests for null to the CPU. So a fault
// in a page that the program has protected, or in generated code, goes to the program's handler. It is
// no error once that has returned and the cause is gone. A handler that exits, aborts or jumps away cannot hide it.

// handledFault is one whose handler has not returned.
type handledFault struct {
	access
	err       Error
	from      origin
	contextAt uint64 // the stack pointer with which the handler would return
}

// deliverFault reports whether the thread now is in its handler.
func (m *Machine) deliverFault(a access, from origin) bool {
	bad, _ := m.firstInaccessible(a)
	_, isMapped := m.space.Perm(bad)
	e := m.addressError(a, bad)
	if e.Kind != SEGV || m.ended || m.stepping || !isMapped && m.mappingAt(from.pc) != nil || !m.kernel.Handles(unix.SIGSEGV) {
		return false
	}
	from.stack = []uint64{from.pc}
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		if from.stack = append(from.stack, frame.Return-1); len(from.stack) == maxFrames {
			break
		}
	}
	if !m.kernel.DeliverFault(bad, isMapped, a.write) {
		return false
	}
	m.faults = append(m.faults, handledFault{a, e, from, m.regs.GPR[x86.RSP] + pointerSize})
	return true
}

// resolveFault is called when a handler has returned through the context at an address.
func (m *Machine) resolveFault(contextAt uint64) {
	i := slices.IndexFunc(m.faults, func(f handledFault) bool { return f.contextAt == contextAt })
	if i < 0 {
		return
	}
	f := m.faults[i]
	if m.faults = slices.Delete(m.faults, i, i+1); m.regs.RIP == f.from.pc && !m.accessible(f.access) {
		m.crash(f.err, f.from)
	}
}

// reportUnresolvedFault is called before a run ends, or has an error that may follow from such a fault.
func (m *Machine) reportUnresolvedFault() {
	if len(m.faults) > 0 {
		first := m.faults[0]
		m.faults = m.faults[:0]
		m.crash(first.err, first.from)
	}
}

// isHandledTrap reports whether generated code has met a trap or divided by zero, and the program has a handler for that.
func (m *Machine) isHandledTrap(kind Kind, from origin) bool {
	for _, signal := range [...]unix.Signal{unix.SIGTRAP, unix.SIGILL, unix.SIGFPE} {
		if signalKinds[signal] == kind {
			return from.pc != 0 && m.mappingAt(from.pc) == nil && m.kernel.Handles(signal)
		}
	}
	return false
}

// refuseBarrier ends a run in which the machine's own access for the guest meets a page that its handler may be meant to open.
func (m *Machine) refuseBarrier(addr uint64) {
	module, _ := (*deepHost)(m).ModuleAround(addr)
	if perm, _ := m.space.Perm(addr); perm&mem.Read != 0 && module == nil && m.mappingAt(addr) == nil && m.kernel.Handles(unix.SIGSEGV) {
		m.fail(errors.New("a string function writes to a page that the program has protected, and calling its handler from there is not supported"))
	}
}
