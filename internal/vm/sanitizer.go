package vm

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/asan"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/vm/ubsan"
	"symfuzz/internal/x86"
)

// This file takes the place of the runtimes of AddressSanitizer and UBSan, whether they are libraries or linked in. Each
// function that a program calls is either carried out by the machine, or has its first instructions overwritten.

// sanitizers is what the machine keeps for a build with a sanitizer.
type sanitizers struct {
	asan *asan.Runtime // nil unless the program is built with it
	// routines is a page of guest code, with routinesUsed bytes taken.
	routines, routinesUsed uint64
	// unbound has the interceptors for which no library has been seen to define the real function, by its name.
	unbound map[string]program.Range
	// callResolver is a routine that goes to the function which the IFUNC resolver in R11 chooses.
	callResolver uint64
	// defaultOptions is the first __asan_default_options that was mapped, or 0.
	defaultOptions uint64
	patched        bool     // some code has been overwritten
	typeCaches     []uint64 // the addresses of ubsan.TypeCache, once one is needed
}

var errLateASan = errors.New("the program loads AddressSanitizer's runtime as it runs, which that does not allow; link the program with -fsanitize=address too")

// prepareASan maps AddressSanitizer's shadow, if the program is going to need it.
func (m *Machine) prepareASan() (err error) {
	preloads := func(entry string) bool {
		return strings.HasPrefix(entry, "LD_PRELOAD=") && strings.Contains(entry, "asan")
	}
	if slices.ContainsFunc(m.program.Modules(), (*program.Module).HoldsASan) || slices.ContainsFunc(m.env, preloads) {
		m.asan, err = asan.New(m.space)
	}
	return err
}

// patches holds code by the guest address that it is to overwrite.
type patches map[uint64][]byte

// add leaves a function alone if it is too short for the listing, which is told where it will lie.
func (p patches) add(function program.Range, listing func(a *jit.Assembler, at uint64)) {
	if code := jit.Assemble(func(a *jit.Assembler) { listing(a, function.Start) }); uint64(len(code)) <= function.End-function.Start {
		p[function.Start] = bytes.Clone(code)
	}
}

func (p patches) jump(function program.Range, to uint64) {
	p.add(function, func(a *jit.Assembler, at uint64) { a.JmpFrom(at, to) })
}

// skip makes a function return at once, with 0 if there is room to say so.
func (p patches) skip(function program.Range) {
	p.add(function, func(a *jit.Assembler, _ uint64) { a.Ret() })
	p.add(function, func(a *jit.Assembler, _ uint64) { a.Xor(4, jit.Reg(x86.RAX), x86.RAX); a.Ret() })
}

// apply writes once to each mapping, since lifting its protection costs more than copying it.
func (m *Machine) apply(p patches) {
	m.patched = m.patched || len(p) > 0
	for places := slices.Sorted(maps.Keys(p)); len(places) > 0; {
		n, first := 1, places[0]
		if in := m.mappingAt(first); in != nil {
			n, _ = slices.BinarySearch(places, in.end)
		}
		old, ok := m.space.Readable(first, places[n-1]+uint64(len(p[places[n-1]]))-first)
		if code := bytes.Clone(old); ok {
			for _, at := range places[:n] {
				copy(code[at-first:], p[at])
			}
			m.space.Poke(first, code)
		}
		places = places[n:]
	}
}

// addRoutine puts a listing in the guest, and returns its address.
func (m *Machine) addRoutine(listing func(a *jit.Assembler, at uint64)) uint64 {
	if m.routines == 0 || m.routinesUsed > mem.PageSize-maxRoutine {
		m.routines, _ = m.space.FindFree(mem.PageSize)
		if err := m.space.Map(m.routines, mem.PageSize, mem.Read|mem.Exec); err != nil {
			m.fail(err)
		}
		m.routinesUsed = 0
	}
	at := m.routines + m.routinesUsed
	code := jit.Assemble(func(a *jit.Assembler) { listing(a, at) })
	m.space.Poke(at, code)
	m.routinesUsed += uint64(len(code))
	return at
}

// maxRoutine bounds the size of a routine.
const maxRoutine = 128

// addHook returns the address of a function that the machine carries out, for routines to call.
func (m *Machine) addHook(name Func, run func(m *Machine, a, b, c uint64) uint64) uint64 {
	addr := m.addRoutine(func(a *jit.Assembler, _ uint64) { a.Ret() })
	m.addReplacement(addr, replacement{name: name, run: run})
	return addr
}

// keepingArguments emits a call that leaves the first six arguments, and the count of vector arguments in RAX, as they are. Its result is in R11.
func keepingArguments(a *jit.Assembler) {
	kept := []x86.GPR{x86.RAX, x86.RDI, x86.RSI, x86.RDX, x86.RCX, x86.R8, x86.R9} // an odd number, which aligns the stack
	for _, r := range kept {
		a.Push(r)
	}
	a.CallTo(jit.Reg(x86.R11))
	a.Load(8, x86.R11, jit.Reg(x86.RAX))
	for _, r := range slices.Backward(kept) {
		a.Pop(r)
	}
}

// placeSanitizers replaces the functions of a runtime in a new mapping, and binds the interceptors that the mapping has the functions for.
func (m *Machine) placeSanitizers(in mapping) {
	holdsASan := in.module.HoldsASan()
	if holdsASan && (m.asan == nil || m.snapshot != nil && m.atEntry) {
		m.fail(errLateASan)
		return
	}
	if m.asan != nil && m.defaultOptions == 0 {
		if addr, ok := in.module.Function(defaultOptionsHook); ok {
			m.defaultOptions = addr + in.bias
		}
	}
	p := patches{}
	for _, symbol := range in.module.SanitizerFunctions() {
		code := program.Range{Start: symbol.Addr + in.bias, End: symbol.Addr + in.bias + symbol.Size}
		switch name, intercepts := symbol.Intercepts(); {
		case code.Start < in.start || code.End > in.end:
		case strings.HasPrefix(name, "__sanitizer_cov_") || strings.HasPrefix(name, "__sanitizer_weak_hook_"):
			p.skip(code) // the machine sees edges and comparisons for itself
		case strings.HasPrefix(name, ubsan.HandlerPrefix):
			m.placeHandler(name, code.Start)
		case !holdsASan:
		case intercepts:
			m.placeInterceptor(name, code, p)
		default:
			m.placeASanFunction(name, code, p)
		}
	}
	if holdsASan && in.module.Runtime() {
		for _, addr := range slices.Concat(in.module.Constructors(), in.module.Destructors()) {
			p.add(program.Range{Start: addr + in.bias, End: addr + in.bias + 1}, func(a *jit.Assembler, _ uint64) { a.Ret() })
		}
	}
	m.bindInterceptors(p)
	m.apply(p)
}

// placeInterceptor replaces an interceptor as the C library's own function is, or else leaves it to be bound.
func (m *Machine) placeInterceptor(name string, code program.Range, p patches) {
	if number, ok := replacementNumber(name); ok {
		m.replace(code.Start, number)
		return
	}
	if m.unbound == nil {
		m.unbound = map[string]program.Range{}
		m.callResolver = m.addRoutine(func(a *jit.Assembler, _ uint64) { keepingArguments(a); a.JmpTo(jit.Reg(x86.R11)) })
	}
	// Recent releases export a trampoline, which leads to the longer function of the same name.
	if other := m.unbound[name]; code.End-code.Start > other.End-other.Start {
		m.unbound[name] = code
		p.jump(code, 0) // as natively, if no library has it
	}
}

// bindInterceptors makes each lead straight to the real function, in the first library that has one.
// They are not needed for their checks, since the machine checks the C library's accesses.
func (m *Machine) bindInterceptors(p patches) {
	if m.atEntry || len(m.unbound) == 0 {
		return
	}
	for _, in := range slices.Backward(m.mappings) {
		if in.module == m.program.Main || in.module.HoldsASan() {
			continue
		}
		exported := in.module.ExportedFunctions()
		for _, name := range slices.Sorted(maps.Keys(m.unbound)) {
			if real, ok := exported[name]; ok {
				m.bindInterceptor(m.unbound[name], real, real.Addr+in.bias, p)
				delete(m.unbound, name)
			}
		}
	}
}

func (m *Machine) bindInterceptor(code program.Range, real program.Symbol, addr uint64, p patches) {
	switch number, isReplaced := m.cpu.Replacement(addr); {
	case isReplaced && number&resolverBit != 0:
		p.jump(code, m.stubFor(uint64(number&^resolverBit)))
	case real.Kind == program.IFunc:
		p.add(code, func(a *jit.Assembler, at uint64) {
			a.StoreImm(4, jit.Reg(x86.R11), int32(addr))
			a.JmpFrom(at, m.callResolver)
		})
	case real.Name == "swapcontext":
		hook := m.addHook("swapcontext", (*Machine).enterContext)
		p.jump(code, m.addRoutine(func(a *jit.Assembler, at uint64) {
			a.StoreImm(4, jit.Reg(x86.R11), int32(hook))
			keepingArguments(a)
			a.JmpFrom(at, addr)
		}))
	default:
		p.jump(code, addr)
	}
}
