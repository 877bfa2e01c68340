package vm

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/x86"
)

// An input that is an argument or a variable lies in pages that cannot be accessed at first. The snapshot is taken just before they are.

// looksAtString reports whether the guest is about to, and then makes the pages accessible.
func (m *Machine) looksAtString(stop jit.Stop) bool {
	if !m.mayTouchString(stop) {
		return false
	}
	if m.hidesString = false; m.deep != nil {
		m.deep.Follow(m.cpu.TakeLog())
	}
	if err := m.kernel.RevealString(); err != nil {
		m.fail(err)
	}
	return true
}

func (m *Machine) mayTouchString(stop jit.Stop) bool {
	const longestPrefix = 64 << 10 // a function that is given the start of the string may read on into the input
	leadsThere := func(r x86.GPR) bool {
		return m.regs.GPR[r]-(linux.InputString.Addr-longestPrefix) < longestPrefix+linux.InputString.Size
	}
	inst, err := m.Inst()
	switch {
	case err != nil:
	case stop.Reason == jit.Check, stop.Reason == jit.Fault:
		return slices.ContainsFunc(m.accesses(inst, nil), func(a access) bool {
			bad, found := m.firstInaccessible(a)
			return found && bad-linux.InputString.Addr < linux.InputString.Size
		})
	case stop.Reason == jit.Emulate && inst.Op == x86asm.SYSCALL && m.startsProcess():
		return true
	case stop.Reason == jit.Emulate, stop.Reason == jit.Replaced:
		return slices.ContainsFunc([]x86.GPR{x86.RDI, x86.RSI, x86.RDX, x86.R10}, leadsThere)
	}
	return false
}

// startsProcess reports whether the system call in the registers would copy the string.
func (m *Machine) startsProcess() bool {
	switch m.regs.GPR[x86.RAX] {
	case unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_EXECVE, unix.SYS_EXECVEAT:
		return true
	case unix.SYS_CLONE:
		return m.regs.GPR[x86.RDI]&unix.CLONE_THREAD == 0
	}
	return false
}

func (m *Machine) placeString() {
	var suffix string
	for _, arg := range slices.Backward(m.config.Args[1:]) {
		if _, after, found := strings.Cut(arg, linux.Placeholder); found && m.config.Input.Via == linux.ViaArgument {
			suffix = after
		}
	}
	m.kernel.PlaceString(suffix)
}
