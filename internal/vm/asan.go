package vm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/asan"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/libc"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file turns the failed checks of code built with AddressSanitizer into errors, and holds the machine's own accesses to the same shadow.

// ASanCheck is the name that the checks which a compiler has not inlined go by.
const ASanCheck Func = "__asan_load"

// accessFunction matches the functions that check an access, or report one: whether they report, the direction, the size, and whether the program goes on.
var accessFunction = regexp.MustCompile(`^__asan_(report_)?(?:exp_)?(load|store)(\d+|N|_n)(_noabort)?$`)

// accessReplacement returns the replacement for such a function.
func accessReplacement(name string) (replacement, bool) {
	match := accessFunction.FindStringSubmatch(name)
	if match == nil {
		return replacement{}, false
	}
	reports, write, goesOn := match[1] != "", match[2] == "store", match[4] != ""
	fixed, _ := strconv.ParseUint(match[3], 10, 64)
	r := replacement{name: ASanCheck, run: func(m *Machine, addr, size, _ uint64) uint64 {
		if fixed != 0 {
			size = fixed
		}
		failed := m.judge(access{addr, size, write})
		if reports && !failed {
			m.report(Error{Kind: UnknownCrash, Write: write, Addr: addr, Size: size}, origin{})
		}
		if !goesOn && (reports || failed) {
			m.end(Crashed)
		}
		return 0
	}}
	if !reports {
		r.shortcut = libc.ASanChecks[fixed]
	}
	return r, true
}

// judge reports what is wrong with an access that the caller of the function under way is about to make.
func (m *Machine) judge(a access) (failed bool) {
	if !m.accessible(a) {
		m.badAddress(a, origin{})
		return true
	}
	// What the program has poisoned stays so after it is freed, so the heap comes first.
	if bad, found := m.space.FindShadow(a.addr, a.size, mem.Redzone|mem.Freed); found {
		m.report(m.addressError(a, bad), origin{})
		return true
	}
	return m.checkASan(a, origin{})
}

// checkASan reports an access to what AddressSanitizer's shadow forbids, unless the machine's own says more.
func (m *Machine) checkASan(a access, from origin) (failed bool) {
	if m.asan == nil {
		return false
	}
	bad, found := m.asan.FirstPoisoned(a.addr, a.size)
	if !found {
		return false
	}
	if _, inHeap := m.space.FindShadow(a.addr, bad+1-a.addr, mem.Redzone|mem.Freed); inHeap {
		return false
	}
	kind, detail := m.asan.Describe(bad)
	e := Error{Kind: Kind(kind), Write: a.write, Addr: bad, Size: a.size, Detail: detail}
	if kind == "" {
		e.Kind = UnknownCrash
		if m.heap.Owns(bad) {
			e.Kind = HeapBufferOverflow // the sanitizer goes by the redzone that follows
		}
	}
	m.report(e, from)
	return true
}

// checkSize reports the length of a copy that is so large that it must have been negative.
func (m *Machine) checkSize(a access) {
	if m.asan != nil && a.addr+a.size < a.addr {
		m.crash(Error{Kind: NegativeSizeParam, Write: a.write, Addr: a.addr, Detail: fmt.Sprintf("the size is %d", int64(a.size))}, m.inCall())
	}
}

// isIntercepted reports whether the code at an address is the C library's, in a build with AddressSanitizer.
func (m *Machine) isIntercepted(addr uint64) bool {
	if m.asan == nil {
		return false
	}
	in := m.mappingAt(addr)
	return in != nil && m.holdsLibc(in.module)
}

// shadowOffsetBytes is what any displacement or immediate near the start of the shadow ends in.
var shadowOffsetBytes = binary.LittleEndian.AppendUint32(nil, mem.ASanOffset)[1:]

// isExempt reports whether an address is in a module built with AddressSanitizer, in a function that has no checks, as no_sanitize asks for.
func (m *Machine) isExempt(addr uint64) bool {
	if m.asan == nil {
		return false
	}
	loc, inModule := m.Locate(addr)
	if !inModule || !loc.Module.Instrumented() {
		return false
	}
	function, ok := loc.Module.ExtentAt(loc.Addr)
	code := loc.Module.Bytes(function.Start)
	return ok && !bytes.Contains(code[:min(uint64(len(code)), function.End-function.Start)], shadowOffsetBytes)
}

// alwaysPoisoned is a place in the gap above the stack.
const alwaysPoisoned = mem.Limit - mem.PageSize

// failWildCheck deals with a check of a pointer that is too wild to have a shadow. It makes the check read poison
// instead, so that the program reports the access itself, with its address and its direction.
func (m *Machine) failWildCheck() bool {
	inst, err := m.Inst()
	if err != nil || inst.Access() != x86.Read || !jit.NamesASanShadow(inst) && !m.followsShadowOffset(inst) {
		return false
	}
	operand, _ := inst.Memory()
	base, _, _, ok := x86.Locate(operand.Base)
	addr := inst.Address(m.regs)
	if !ok || m.space.InASan(addr, uint64(inst.MemBytes)) {
		return false
	}
	m.asan.Poison(alwaysPoisoned, mem.PageSize, asan.UserPoisoned)
	m.regs.GPR[base] += mem.ASanOffset + alwaysPoisoned/mem.ASanGranule - addr
	return true
}

// followsShadowOffset recognizes the second half of a check in code that is not optimized, which adds the offset first.
func (m *Machine) followsShadowOffset(inst *x86.Inst) bool {
	const immediate = 4
	operand, _ := inst.Memory()
	before, ok := m.space.Readable(inst.Addr-immediate, immediate)
	return ok && binary.LittleEndian.Uint32(before) == mem.ASanOffset && operand.Index == 0 && operand.Base != x86asm.RIP
}

// fillsShadow carries out a stos with which an epilogue clears the shadow of a large frame.
func (m *Machine) fillsShadow(op stringOp, to access) bool {
	if op.opcode != stos || !m.space.InASan(to.addr, to.size) {
		return false
	}
	m.space.FillASan(to.addr-mem.ASanOffset, to.size, byte(m.regs.GPR[x86.RAX]))
	return true
}

// betweenRedzones returns the variable, or the part of a heap object, that AddressSanitizer's shadow encloses an address in.
func (m *Machine) betweenRedzones(addr uint64) (program.Range, bool) {
	if m.asan == nil {
		return program.Range{}, false
	}
	extent, ok := m.asan.Extent(addr)
	if o, inHeap := m.Object(addr); ok && inHeap {
		extent.Start, ok = max(extent.Start, o.Addr), addr >= o.Addr && extent.End < o.Addr+o.Size
	}
	return extent, ok
}

// turnedOff reports whether ASAN_OPTIONS turns a check off.
func (m *Machine) turnedOff(option string) bool { return m.asan != nil && m.asan.Options.IsOff(option) }

// configureASan ends __asan_init, given what the program's __asan_default_options has returned.
func (m *Machine) configureASan(defaults, _, _ uint64) uint64 {
	const maxOptions = 1 << 16
	list, _ := m.space.CString(defaults, maxOptions)
	m.asan.Options.Parse(string(list))
	for _, entry := range m.env {
		if list, ok := strings.CutPrefix(entry, "ASAN_OPTIONS="); ok {
			m.asan.Options.Parse(list)
		}
	}
	if !m.turnedOff("detect_stack_use_after_return") {
		for _, addr := range m.lookUp("__asan_option_detect_stack_use_after_return", program.Object) {
			m.store(addr, 4, 1, origin{})
		}
	}
	return 0
}
