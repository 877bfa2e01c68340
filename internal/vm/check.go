package vm

import (
	"encoding/binary"
	"regexp"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// access is a read or a write of guest memory.
type access struct {
	addr, size uint64
	write      bool
}

// accesses returns what an instruction touches, string instructions aside.
func (m *Machine) accesses(inst *x86.Inst, buf []access) []access {
	if kind := inst.Access(); kind != x86.NoAccess {
		buf = append(buf, access{inst.Address(m.regs), uint64(inst.MemBytes), kind == x86.Write})
	}
	if base, offset, size, kind := inst.StackAccess(); kind != x86.NoAccess {
		buf = append(buf, access{m.regs.GPR[base] + uint64(offset), uint64(size), kind == x86.Write})
	}
	return buf
}

// checkInstruction judges an instruction whose inline check has failed.
func (m *Machine) checkInstruction() action {
	inst, err := m.Inst()
	if err != nil {
		m.fail(err)
		return pause
	}
	m.charge(emulationCost)
	var buf [2]access
	all := m.accesses(inst, buf[:0])
	for _, a := range all {
		if m.touchesSymbolic(a) {
			return m.raise(Event{Kind: Touched})
		}
	}
	for _, a := range all {
		from := origin{pc: inst.Addr, inst: inst}
		m.noteWatchedAccess(access{a.addr, a.size, a.write || inst.Access() == x86.ReadWrite}, !a.write)
		if !m.accessible(a) {
			if m.deliverFault(a, from) {
				return redirect
			}
			m.badAddress(a, from)
		} else if !m.isHarmlessOverread(a) {
			if m.isIntercepted(inst.Addr) {
				m.checkASan(a, from)
			}
			m.checkPoison(a, from)
			m.checkGlobalPadding(access{a.addr, a.size, a.write || inst.Access() == x86.ReadWrite}, from)
		}
		if m.watched.addr != 0 && (a.write || inst.Access() == x86.ReadWrite) {
			m.noteWriter(a, from)
		}
	}
	return proceed
}

// isHarmlessOverread matches the aligned loads with which correct code scans past the
// end of an object: a vector anywhere, or a word in the runtime libraries. It also matches
// any read by a function that the program has exempted from AddressSanitizer's checks.
func (m *Machine) isHarmlessOverread(a access) bool {
	const word, vector = 8, 16
	if !a.write && m.isExempt(m.regs.RIP) {
		return true
	}
	if !a.write && m.inUnknownStringFunction() {
		return true
	}
	if a.write || a.size < word || a.addr%min(a.size, vector) != 0 {
		return false
	}
	if _, poisoned := m.space.FindShadow(a.addr, 1, mem.Poisoned); poisoned {
		return false
	}
	loc, ok := m.Locate(m.regs.RIP)
	return a.size >= vector || ok && loc.Module.RuntimeAt(loc.Addr)
}

// inUnknownStringFunction reports whether RIP is in code that the C library has chosen for this CPU, and that the machine
// does not replace. Such code reads past the end on purpose, in whatever way the next release finds fastest.
func (m *Machine) inUnknownStringFunction() bool {
	loc, ok := m.Locate(m.regs.RIP)
	if !ok || !m.holdsLibc(loc.Module) {
		return false
	}
	name := loc.Module.ChosenFor(loc.Addr)
	if !stringFunction.MatchString(name) {
		return false
	}
	m.notice("the reads of " + name + " are not checked, since this C library's reads past the end on purpose")
	return true
}

var stringFunction = regexp.MustCompile(`^_*(str|stp|wcs|wcp|w?mem|rawmem)`)

// firstInaccessible returns the first byte of an access that its page does not allow.
func (m *Machine) firstInaccessible(a access) (uint64, bool) {
	for addr := a.addr; addr-a.addr < a.size; addr = mem.PageDown(addr) + mem.PageSize {
		if perm, _ := m.space.Perm(addr); perm == 0 || a.write && perm&mem.Write == 0 {
			return addr, true
		}
	}
	return 0, false
}

func (m *Machine) accessible(a access) bool {
	_, bad := m.firstInaccessible(a)
	return !bad
}

// checkPoison reports an access to a redzone or a freed object.
func (m *Machine) checkPoison(a access, from origin) {
	bad, found := m.space.FindShadow(a.addr, a.size, mem.Poisoned)
	if !found {
		return
	}
	if _, inHeap := m.space.FindShadow(bad, 1, mem.Redzone|mem.Freed); !inHeap {
		m.checkAnnotated(a, bad, from)
		return
	}
	m.report(m.addressError(a, bad), from)
	if m.heap.Unallocated(a.addr, a.size) {
		m.end(Crashed) // what lies there depends on earlier runs
	}
}

// checkRange checks an access that the machine makes for the guest. Unlike
// generated code, it can afford to look for the ends of variables, and for return addresses in the way.
func (m *Machine) checkRange(a access, from origin) {
	if m.noteWatchedAccess(a, !a.write); m.deep != nil {
		m.checkBoundsDeeply(a, from)
		defer m.checkSetDeeply(a, from)
	}
	outOfBounds := m.checkVariable(a, from) || (from.function != "" || from.pc == m.syscallPC) && m.checkASan(a, from)
	if a.write {
		m.checkReturnAddresses(a, from, outOfBounds)
		m.lastRead = access{}
	} else {
		m.lastRead = a
	}
	m.checkPoison(a, from)
}

// view checks an access and returns its bytes, or false if the run has ended.
func (m *Machine) view(a access, from origin) (data []byte, ok bool) {
	if m.ended {
		return nil, false
	}
	if data, ok = m.space.Readable(a.addr, a.size); ok {
		m.checkRange(a, from)
		if a.write {
			data, ok = m.space.Writable(a.addr, a.size)
		}
	}
	if !ok {
		// An overflow that runs on into unmapped memory is first of all an overflow.
		bad, _ := m.firstInaccessible(a)
		m.refuseBarrier(bad)
		before := len(m.result.Errors)
		if m.checkRange(access{a.addr, bad - a.addr, a.write}, from); len(m.result.Errors) > before {
			m.result.Errors[before].Size = a.size
			m.end(Crashed)
		}
		m.badAddress(a, from)
	}
	m.charge(accessCost + uint64(len(data))/bytesPerNanosecond)
	if m.ended {
		return nil, false
	}
	return data, true
}

func (m *Machine) load(addr, size uint64, from origin) uint64 {
	var word [8]byte
	data, _ := m.view(access{addr, size, false}, from)
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

func (m *Machine) store(addr, size, value uint64, from origin) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], value)
	data, _ := m.view(access{addr, size, true}, from)
	copy(data, word[:])
}
