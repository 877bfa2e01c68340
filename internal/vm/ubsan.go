package vm

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/ubsan"
	"symfuzz/internal/x86"
)

// This file turns the failed checks of code built with UBSan into errors.

// UBSanHandler is the name that UBSan's handlers go by.
const UBSanHandler Func = "__ubsan_handle"

func (m *Machine) placeHandler(symbol string, addr uint64) {
	handler := ubsan.HandlerOf(symbol)
	m.addReplacement(addr, replacement{name: UBSanHandler, run: does(func(m *Machine, a, b, c uint64) {
		m.charge(accessCost)
		r, failed := handler.Handle(m.space, [4]uint64{a, b, c, m.regs.Arg(3)})
		switch {
		case failed && handler.Fatal:
			m.crash(undefined(r), origin{})
		case failed:
			m.report(undefined(r), origin{})
		case handler.Caches():
			m.cacheType(c)
		}
	})})
}

// cacheType spares the program the handler's call for the next object of a type.
func (m *Machine) cacheType(hash uint64) {
	if m.typeCaches == nil {
		m.typeCaches = m.lookUp(ubsan.TypeCache, program.Object) // the program may have a copy of the library's
	}
	for _, cache := range m.typeCaches {
		m.space.Store64(ubsan.CacheSlot(cache, hash), hash)
	}
}

func undefined(r ubsan.Report) Error {
	return Error{Kind: Kind(r.Kind), Detail: r.Detail, Write: r.Write}
}

// trap reports a trap instruction, given the branch that has just led to it, or 0.
// A failed check of UBSan's is blamed on that branch, since compilers let checks on several lines share one trap.
func (m *Machine) trap(inst *x86.Inst, branch uint64) {
	e, from := Error{Kind: ILL, Detail: "the program ran a trap instruction"}, origin{pc: inst.Addr}
	loc, inModule := m.Locate(inst.Addr)
	switch operand, _ := inst.Memory(); {
	case inst.Op == x86asm.UD1 && operand.Base == x86asm.EAX:
		e = undefined(ubsan.Trap(operand.Disp))
	case inst.Op == x86asm.UD2 && inModule && loc.Module.TrapsOnUndefined(loc.Addr):
		e = undefined(ubsan.BareTrap(m.testsOverflow(branch)))
	default:
		branch = 0
	}
	if branch != 0 {
		from.pc = branch
	}
	m.crash(e, from)
}

func (m *Machine) testsOverflow(branch uint64) bool {
	inst, err := m.cpu.Decode(branch)
	if err != nil {
		return false
	}
	cond, ok := inst.Cond()
	return ok && cond&^1 == x86.CondO
}
