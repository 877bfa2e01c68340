package vm

import (
	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// This file tells call stacks apart at Config.StackSites, and whether a target's last site ran under the calls in Config.Contexts.
// Each group of calls has a slot that counts those under way, and the slot after a target's groups is its probe.

// layOutContexts returns the end of the slots.
func (m *Machine) layOutContexts(slots int) int {
	for _, groups := range m.config.Contexts {
		slots += len(groups)
		m.contextSlot, slots = append(m.contextSlot, slots), slots+1
	}
	m.result.InContext = make([]bool, len(m.config.Contexts))
	return slots
}

func (m *Machine) placeContexts(in mapping) {
	each := func(places []program.Location, do func(addr uint64)) {
		for _, at := range places {
			if at.Module == in.module {
				do(at.Addr + in.bias)
			}
		}
	}
	each(m.config.StackSites, m.cpu.WatchStack)
	for target, groups := range m.config.Contexts {
		probe, sites := jit.Probe{Slot: m.contextSlot[target], Within: len(groups)}, m.config.Probes[target]
		for i, calls := range groups {
			each(calls, func(addr uint64) { m.cpu.CountCall(addr, probe.Slot-1-i) })
		}
		if len(groups) > 0 {
			each(sites[len(sites)-1], func(addr uint64) { m.cpu.AddProbe(addr, probe) })
		}
	}
}

// noteStack leaves out the stacks of a deep recursion or of alloca, which have no end.
func (m *Machine) noteStack() {
	const mostStacks, deepest = 1024, 16 << 10
	if m.cpu.NoteStack(); m.siteStacks < mostStacks && m.snapshot != nil && m.snapshot.regs.GPR[x86.RSP]-m.regs.GPR[x86.RSP]+deepest < 2*deepest {
		m.result.NewStack, m.siteStacks = true, m.siteStacks+1
	}
}

func (m *Machine) readContexts() {
	for target, slot := range m.contextSlot {
		m.result.InContext[target] = m.probeSlots[slot] != 0
	}
}
