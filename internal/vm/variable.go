package vm

import (
	"symfuzz/internal/program"
	"symfuzz/internal/vm/deep"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Variable returns the bounds of the local, the global or the string literal that holds an address now.
// In a run without an error, that is the one which an access there is meant for.
// In code built with AddressSanitizer, it is whatever its redzones enclose, which may be part of a heap object.
func (m *Machine) Variable(addr uint64) (bounds program.Range, ok bool) {
	v, base := m.variableAt(addr)
	if v == nil {
		return m.betweenRedzones(addr)
	}
	return program.Range{Start: base + uint64(v.Start), End: base + uint64(v.End)}, true
}

// InArray reports whether an address lies in an array that is a variable or a member of one, as far as the running code's unit knows.
func (m *Machine) InArray(addr uint64) bool {
	v, base := m.variableAt(addr)
	if at, ok := m.Locate(m.regs.RIP); ok && v != nil {
		v = at.Module.Typed(v, at.Addr)
	}
	return v != nil && v.ArrayAt(int64(addr-base)) != nil
}

// variableAt returns the variable that holds an address, or nil, and the address that its places are relative to.
func (m *Machine) variableAt(addr uint64) (v *program.Variable, base uint64) {
	module, base := (*deepHost)(m).ModuleAround(addr)
	if module != nil {
		_, v, _ = module.Statics().Around(int64(addr - base))
	} else {
		v, base = m.localAt(addr)
	}
	if v == nil || v.Shape == program.Opaque {
		return nil, 0
	}
	return v, base
}

// localAt returns the local that holds an address, or nil, and the top of its frame.
func (m *Machine) localAt(addr uint64) (v *program.Variable, top uint64) {
	if !m.isOnStack(addr) {
		return nil, 0
	}
	pc, _, top := m.callAround(addr, m.regs.RIP)
	loc, ok := m.Locate(pc)
	if !ok || !(*deepHost)(m).Checks(loc.Module) {
		return nil, 0
	}
	if layout := loc.Module.FrameLayoutAt(loc.Addr); layout != nil {
		if _, v, _ = layout.Variables.Around(int64(addr - top)); v != nil && v.LiveAt(loc.Addr).Contains(int64(addr-top)) {
			v = v.LiveAt(loc.Addr)
		}
	}
	return v, top
}

func (m *Machine) placeWatches(in mapping) {
	for slot, at := range m.config.Watched[:min(len(m.config.Watched), jit.MaxWatched)] {
		if at.Module == in.module && !m.config.LogComparisons && (*deepHost)(m).Checks(in.module) {
			m.cpu.Watch(at.Addr+in.bias, slot)
		}
	}
}

// judgeNewAddress tells whether a watched instruction may be leaving a variable. It then lands in none, or near the edge of another.
func (m *Machine) judgeNewAddress() {
	inst, err := m.Inst()
	if err != nil {
		m.fail(err)
		return
	}
	addr := inst.Address(m.regs)
	module, _ := (*deepHost)(m).ModuleAround(addr)
	atEdge := module != nil || m.isOnStack(addr)
	if atEdge {
		bounds, ok := m.Variable(addr)
		atEdge = !ok || min(addr-bounds.Start, bounds.End-addr) <= deep.Near
	}
	if !atEdge || m.isSuspect(addr) {
		m.cpu.NoteAddress(addr)
	}
}

// isSuspect sets Result.Suspect the first time that an instruction uses an address, and the first time that it does so
// on a wanted stack. It reports whether the address need no longer be watched.
func (m *Machine) isSuspect(addr uint64) (done bool) {
	const patience, frames = 4096, 16
	key := [2]uint64{m.regs.RIP, addr}
	var stack [frames]program.Location
	wanted := m.config.WantsStack == nil || m.config.WantsStack(m.Stack(stack[:0]))
	m.result.Suspect = m.result.Suspect || wanted || m.unwanted[key] == 0
	m.unwanted[key]++
	return wanted || m.unwanted[key] >= patience
}

func (m *Machine) isOnStack(addr uint64) bool {
	return addr+program.RedZone-m.regs.GPR[x86.RSP] < mem.StackSize
}
