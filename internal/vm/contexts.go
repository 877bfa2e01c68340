package vm

import (
	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
)

// This file tells whether a target's last site ran under the calls in Config.Contexts.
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

func (m *Machine) readContexts() {
	for target, slot := range m.contextSlot {
		m.result.InContext[target] = m.probeSlots[slot] != 0
	}
}
