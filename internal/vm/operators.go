package vm

import (
	"fmt"
	"maps"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/x86"
)

// This file replaces C++'s operators new and delete, so that the heap knows which family made each object.

// operator is one form of new or delete.
type operator struct {
	family                           heap.Family
	deletes, sized, aligned, nothrow bool
}

// operators has every form that a program may replace, by its symbol.
var operators = func() map[string]operator {
	const alignment, nothrow = "St11align_val_t", "RKSt9nothrow_t"
	all := map[string]operator{
		"_Znwm": {family: heap.ByNew}, "_Znam": {family: heap.ByNewArray},
		"_ZdlPv": {family: heap.ByNew, deletes: true}, "_ZdaPv": {family: heap.ByNewArray, deletes: true},
		"_ZdlPvm": {family: heap.ByNew, deletes: true, sized: true}, "_ZdaPvm": {family: heap.ByNewArray, deletes: true, sized: true},
	}
	for symbol, op := range maps.Clone(all) {
		op.aligned = true
		all[symbol+alignment] = op
	}
	for symbol, op := range maps.Clone(all) {
		if op.nothrow = true; !op.sized {
			all[symbol+nothrow] = op
		}
	}
	return all
}()

var (
	allocatorOf   = [...]string{heap.ByMalloc: "malloc", heap.ByNew: "operator new", heap.ByNewArray: "operator new[]"}
	deallocatorOf = [...]string{heap.ByMalloc: "free", heap.ByNew: "operator delete", heap.ByNewArray: "operator delete[]"}
)

// placeOperators leaves the C++ runtime's operators alone once the program has any of its own, since they call each other.
func (m *Machine) placeOperators(in mapping) {
	found := map[uint64]operator{}
	for _, symbol := range in.module.Symbols() {
		if !symbol.IsOperator() {
			continue
		}
		op, replaceable := operators[symbol.Name]
		other, taken := found[symbol.Addr]
		switch {
		case !replaceable:
		case in.module.InSanitizer(symbol.Addr):
			m.addReplacement(symbol.Addr+in.bias, op.replacement(false))
		case !in.module.IsStandardOperator(symbol) || taken && other != op: // a linker may fold identical functions
			m.noteOwnOperators(in.module)
		default:
			found[symbol.Addr] = op
		}
	}
	for _, addr := range slices.Sorted(maps.Keys(found)) {
		if !m.ownAllocator {
			m.addReplacement(addr+in.bias, found[addr].replacement(true))
		}
	}
}

func (m *Machine) noteOwnOperators(module *program.Module) {
	m.ownAllocator = true
	m.notice("checks of mismatched new and delete are off: " + module.Name + " has its own operator new or delete; use those of a shared C++ library")
}

// replacement goes by the name of the C function that the operator stands for. If it may decline, the operator's own code can run.
func (op operator) replacement(mayDecline bool) replacement {
	r := replacement{name: "malloc", allocates: true, mayDecline: mayDecline, run: func(m *Machine, size, align, _ uint64) uint64 {
		return m.operatorNew(op, size, align, mayDecline)
	}}
	shortcut := allocatorOf[op.family]
	if op.deletes {
		r.name, shortcut = "free", deallocatorOf[op.family]
		r.run = func(m *Machine, addr, size, _ uint64) uint64 { m.operatorDelete(op, addr, size, mayDecline); return 0 }
	}
	if op.sized {
		shortcut = "sized " + shortcut
	}
	if op.deletes || !op.aligned {
		r.shortcut = heap.Shortcuts[shortcut]
	}
	return r
}

func (m *Machine) operatorNew(op operator, size, align uint64, mayDecline bool) (addr uint64) {
	m.function = Func(allocatorOf[op.family])
	if !op.aligned {
		align = heap.Alignment
	}
	switch {
	case size < impossibleSize:
		if addr = m.memalign(align, size, 0); addr != 0 {
			m.heap.SetFamily(addr, op.family)
		}
	case mayDecline:
		m.decline() // to call the new-handler, and to throw
	case !op.nothrow:
		m.end(OutOfMemory) // AddressSanitizer's operators never throw
	}
	return addr
}

func (m *Machine) operatorDelete(op operator, addr, size uint64, mayDecline bool) {
	m.function = Func(deallocatorOf[op.family])
	if !op.sized {
		size = 0
	}
	if _, err := m.heap.Lookup(addr); err != nil && m.ownAllocator && mayDecline {
		m.decline() // the object may be another allocator's
		return
	}
	m.release(addr, op.family, size)
}

// decline makes the replaced function under way run its own code.
func (m *Machine) decline() { m.regs.Flags |= x86.CF }

// checkFamily judges the release of a live object. The size is that of a sized delete, or 0.
func (m *Machine) checkFamily(addr uint64, family heap.Family, size uint64) {
	switch o, err := m.heap.Lookup(addr); {
	case err != nil || m.ownAllocator:
	case o.Family != family && m.turnedOff("alloc_dealloc_mismatch"):
	case o.Family != family:
		detail := fmt.Sprintf("the object came from %s, and is released by %s", allocatorOf[o.Family], m.function)
		m.report(Error{Kind: AllocDeallocMismatch, Addr: addr, Detail: detail}, m.inCall())
	case size != 0 && size != o.Size && !m.turnedOff("new_delete_type_mismatch"):
		detail := fmt.Sprintf("the object has %d bytes, and is deleted as a type of %d", o.Size, size)
		m.report(Error{Kind: NewDeleteTypeMismatch, Addr: addr, Detail: detail}, m.inCall())
	}
}
