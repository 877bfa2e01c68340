package vm

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/libc"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Func is the C name of a replaced function. Aliases and fortified forms go by the plain name.
type Func string

// replacement is a function of the C library that the machine carries out itself.
type replacement struct {
	symbol string
	name   Func
	run    func(m *Machine, a, b, c uint64) uint64
	// shortcut handles the common cases without leaving generated code. It may be 0.
	shortcut uint64
	// allocates says that it is one of the allocator's.
	allocates bool
	// mayDecline lets run leave a call to the function's own code.
	mayDecline bool
}

// replacements is in order of symbol. A function's number is its index; its IFUNC resolver's has resolverBit set too.
var replacements []replacement

const resolverBit = 1 << 16

func init() {
	bySymbol := map[string]replacement{"__stack_chk_fail": {name: "__stack_chk_fail", run: (*Machine).stackCheckFailed}}
	for name, run := range allocator {
		bySymbol[name] = replacement{name: Func(name), run: run, allocates: true, shortcut: heap.Shortcuts[name]}
	}
	for name, function := range libc.Functions {
		bySymbol[name] = replacement{name: Func(name), shortcut: libc.Shortcuts[name], run: func(m *Machine, a, b, c uint64) uint64 {
			return function((*checkedMemory)(m), a, b, c)
		}}
	}
	for alias, name := range libc.Aliases {
		bySymbol[alias] = bySymbol[name]
	}
	for fortified, name := range libc.Fortified {
		bySymbol[fortified] = fortify(bySymbol[name])
	}
	for _, symbol := range slices.Sorted(maps.Keys(bySymbol)) {
		r := bySymbol[symbol]
		r.symbol = symbol
		replacements = append(replacements, r)
	}
}

// fortify adds the test of _FORTIFY_SOURCE. It comes second, since the checker's own errors say more.
func fortify(plain replacement) replacement {
	return replacement{name: plain.name, run: func(m *Machine, a, b, n uint64) uint64 {
		result := plain.run(m, a, b, n)
		if n > m.regs.Arg(3) {
			m.crash(Error{Kind: ABRT, Detail: "the length is more than the size of the destination"}, m.inCall())
		}
		return result
	}}
}

// outOfMemoryStub is guest code that sets errno to ENOMEM and returns NULL, with __errno_location in RAX.
var outOfMemoryStub = jit.Assemble(func(a *jit.Assembler) {
	a.Push(x86.RAX) // aligns the stack for the call
	a.CallTo(jit.Reg(x86.RAX))
	a.StoreImm(4, jit.At(x86.RAX, 0), int32(unix.ENOMEM))
	a.Xor(4, jit.Reg(x86.RAX), x86.RAX)
	a.Pop(x86.RCX)
	a.Ret()
})

// stubStride is the space for each function in the page of stubs, after outOfMemoryStub.
const stubStride = 16

func (m *Machine) stubFor(number uint64) uint64 { return m.stubs + (number+1)*stubStride }

// mapStubs gives each function an address for its resolver to return, which catches the C library's own calls too.
func (m *Machine) mapStubs() error {
	m.stubs, _ = m.space.FindFree(mem.PageSize)
	if err := m.space.Map(m.stubs, mem.PageSize, mem.Read|mem.Exec); err != nil {
		return err
	}
	ret := jit.Assemble((*jit.Assembler).Ret)
	page := bytes.Repeat(ret, mem.PageSize/len(ret))
	copy(page, outOfMemoryStub)
	m.space.Poke(m.stubs, page)
	for number := range replacements {
		m.replace(m.stubFor(uint64(number)), number)
	}
	return nil
}

func (m *Machine) replace(addr uint64, number int) {
	r := jit.Replacement{Number: uint32(number)}
	if number&resolverBit == 0 {
		r.Shortcut, r.MayDecline = m.replacement(number).shortcut, m.replacement(number).mayDecline
		if checked, ok := libc.ASanShortcuts[string(m.replacement(number).name)]; ok && m.asan != nil && r.Shortcut != 0 {
			r.Shortcut = checked
		}
		if m.logsCallsOf(m.replacement(number).name) {
			r.Shortcut = 0
		}
	}
	m.cpu.Replace(addr, r)
}

// addReplacement replaces a function that has no stub. Its number follows those of replacements.
func (m *Machine) addReplacement(addr uint64, r replacement) {
	m.added = append(m.added, r)
	m.replace(addr, len(replacements)+len(m.added)-1)
}

func (m *Machine) replacement(number int) *replacement {
	if number < len(replacements) {
		return &replacements[number]
	}
	return &m.added[number-len(replacements)]
}

func replacementNumber(symbol string) (int, bool) {
	return slices.BinarySearchFunc(replacements, symbol, func(r replacement, name string) int { return strings.Compare(r.symbol, name) })
}

func (m *Machine) holdsLibc(module *program.Module) bool {
	if module == m.program.Main {
		return len(m.program.Libraries) == 0
	}
	return module.Runtime() && (strings.HasPrefix(module.Soname, "libc.") || module.Name == "libc.so" || strings.HasPrefix(module.Name, "ld-musl"))
}

func (m *Machine) placeReplacements(in mapping) {
	isLibc, hasMalloc := m.holdsLibc(in.module), false
	if !isLibc && in.module.Runtime() {
		return
	}
	for _, symbol := range in.module.Symbols() {
		if symbol.Kind != program.Func && symbol.Kind != program.IFunc {
			continue
		}
		hasMalloc = hasMalloc || symbol.Name == "malloc" && (isLibc || symbol.Exported && !in.module.InSanitizer(symbol.Addr))
		if !isLibc {
			continue
		}
		if symbol.Name == "__errno_location" {
			m.errnoLocation = symbol.Addr + in.bias
		}
		number, found := replacementNumber(symbol.Name)
		if isOldMemcpy(in.module, symbol) {
			number, _ = replacementNumber("memmove")
		}
		if symbol.Kind == program.IFunc {
			number |= resolverBit
		}
		// Of several names for one address, the first stands.
		if _, taken := m.cpu.Replacement(symbol.Addr + in.bias); found && !taken {
			m.replace(symbol.Addr+in.bias, number)
		}
	}
	switch {
	case isLibc && !hasMalloc:
		m.notice("heap checks are off: " + in.module.Name + " has no symbol for malloc; link the program dynamically, or do not strip it")
	case !isLibc && hasMalloc:
		m.ownAllocator = true
		m.notice("heap checks are off for the allocator in " + in.module.Name + "; build the program with the C library's malloc")
	}
}

// Replaced returns the function that the machine carries out in place of the code at an address.
func (m *Machine) Replaced(addr uint64) (Func, bool) {
	if number, ok := m.cpu.Replacement(addr); ok && number < resolverBit {
		return m.replacement(int(number)).name, true
	}
	return "", false
}

func (m *Machine) callReplacement(number uint64) action {
	regs := m.regs
	switch {
	case number == nextInputNumber:
		return m.nextInput()
	case number == finishNumber:
		m.finishHarness()
		return pause
	case number == mutateNumber:
		regs.GPR[x86.RAX] = m.mutateForHarness(regs.Arg(0), regs.Arg(1), regs.Arg(2))
		return proceed
	case number == mutatedNumber:
		m.takeMutant(regs.GPR[x86.RAX])
		return pause
	case number&resolverBit != 0:
		regs.GPR[x86.RAX] = m.stubFor(number &^ resolverBit)
		return proceed
	}
	r := m.replacement(int(number))
	if m.debugging && !m.stepping {
		return m.raise(Event{Kind: Called, Func: r.name})
	}
	if m.function = r.name; m.comparisons != nil {
		m.comparisons.logCall(r.name)
	}
	pc := regs.RIP
	regs.Flags &^= x86.CF // see decline
	regs.GPR[x86.RAX] = r.run(m, regs.GPR[x86.RDI], regs.GPR[x86.RSI], regs.GPR[x86.RDX])
	if m.chargeCall(r); regs.RIP != pc {
		return redirect
	}
	return proceed
}

// inCall is the origin of an error in the replaced function under way.
func (m *Machine) inCall() origin { return origin{function: m.function} }

func (m *Machine) stackCheckFailed(_, _, _ uint64) uint64 {
	m.crash(Error{Kind: StackBufferOverflow, Detail: "the stack protector's canary was overwritten"}, origin{})
	return 0
}

// checkedMemory is the machine as the replaced string functions see it.
type checkedMemory Machine

func (c *checkedMemory) Peek(addr uint64) []byte { return c.space.RestOfPage(addr) }

func (c *checkedMemory) Read(addr, n uint64) ([]byte, bool) {
	return c.view(access{addr, n, false})
}

func (c *checkedMemory) Write(addr, n uint64) ([]byte, bool) {
	return c.view(access{addr, n, true})
}

func (c *checkedMemory) view(a access) ([]byte, bool) {
	m := (*Machine)(c)
	m.checkSize(a)
	return m.view(a, m.inCall())
}
