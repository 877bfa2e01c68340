package vm

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// A libFuzzer-style harness starts like any program, so that the C library and all
// constructors have run, but with driver in the place of main. The snapshot is taken
// when the driver asks for the input.

// The functions that the driver calls, through a table at the end of the page of stubs.
const (
	slotInitialize = iota
	slotOpen
	slotNextInput
	slotHarness
	slotFlush
	slotFinish
	slotMutated
	slotCount
)

// slotSize is that of a pointer.
const slotSize = 8

// Places in the page of stubs, past those of the replaced functions.
const (
	driverOffset        = mem.PageSize - 512
	mutatorDriverOffset = mem.PageSize - 256
	modeOffset          = mem.PageSize - 208 // the text that fdopen takes
	mutateOffset        = mem.PageSize - 192
	mutatedOffset       = mem.PageSize - 176
	nextInputOffset     = mem.PageSize - 160
	finishOffset        = mem.PageSize - 144
	returnOffset        = mem.PageSize - 128
	slotsOffset         = mem.PageSize - slotSize*slotCount
)

// The numbers of the driver's stops, clear of the replaced functions and their resolvers.
const (
	nextInputNumber = 2*resolverBit + iota
	finishNumber
	mutateNumber
	mutatedNumber
)

func slotAt(stubs, index uint64) jit.Operand {
	return jit.AtAddress(stubs + slotsOffset + slotSize*index)
}

// driver returns guest code with the arguments of main.
func driver(stubs uint64) []byte {
	// The initializer takes the addresses of argc and argv, so they go on the stack, argv on top.
	const argcAt = 8
	slot := func(index uint64) jit.Operand { return slotAt(stubs, index) }
	return jit.Assemble(func(a *jit.Assembler) {
		a.Push(x86.RDI) // aligns the stack for the calls
		a.Push(x86.RDI)
		a.Push(x86.RSI)
		a.Lea(8, x86.RDI, jit.At(x86.RSP, argcAt))
		a.Store(8, jit.Reg(x86.RSI), x86.RSP)
		a.CallTo(slot(slotInitialize))
		a.Xor(4, jit.Reg(x86.RDI), x86.RDI) // standard input
		a.StoreImm(4, jit.Reg(x86.RSI), int32(stubs+modeOffset))
		a.CallTo(slot(slotOpen))
		a.CallTo(slot(slotNextInput))
		a.CallTo(slot(slotHarness))
		a.Store(8, jit.At(x86.RSP, 0), x86.RAX) // for finishHarness, and so that what it points to is no leak
		a.Xor(4, jit.Reg(x86.RDI), x86.RDI)     // fflush(NULL) flushes every stream
		a.CallTo(slot(slotFlush))
		a.CallTo(slot(slotFinish))
	})
}

// command returns what the kernel is to run. A library is run by the loader, which
// takes it for a program, and is given the C library in case it does not link that.
func command(config Config) linux.Config {
	p, c := config.Program, linux.Config{Path: config.Program.Path, Args: config.Args, Env: config.Env, Input: config.Input}
	if p.Loader != "" {
		c.Path, c.Args = p.Loader, append([]string{p.Loader, "--preload", program.SystemLibc, p.Path}, config.Args[1:]...)
		c.Env = append(slices.Clip(config.Env), "LD_BIND_NOW=1")
		// The loader would take a library that needs no other for a static program, and exec it. So this one needs itself, by the empty name.
		if offset, ok := p.Main.SpareDynamicEntry(); ok {
			c.Patch = linux.Patch{Path: p.Main.Path, Offset: offset}
			c.Patch.Data, _ = binary.Append(nil, binary.LittleEndian, elf.Dyn64{Tag: int64(elf.DT_NEEDED)})
		}
	}
	return c
}

// preloadArgument is the place of the libraries in such a command.
const preloadArgument = 2

// startHarness runs from the entry point to the call of main, and redirects that to the driver.
func (m *Machine) startHarness() {
	const starter = "__libc_start_main"
	p := m.config.Program
	if p.Loader != "" {
		m.runToStop() // until the loader jumps to the library's entry point
	}
	starts := m.Lookup(starter)
	switch {
	case m.ended:
		return
	case len(starts) == 0:
		m.fail(fmt.Errorf("cannot call %s, as the program has no symbol %s; link it dynamically", p.Callee(), starter))
		return
	case p.Loader != "":
		m.cpu.SetBreakpoint(m.regs.RIP, false)
		m.imitateStart(starts[0])
	default:
		m.cpu.SetBreakpoint(starts[0], true)
		m.runToStop()
		m.cpu.SetBreakpoint(starts[0], false)
	}
	if p.Call != nil {
		m.notice(p.Call.String())
	} else {
		m.notice("calling " + program.HarnessFunction + " with each input; main does not run")
	}
	m.installDriver()
	m.regs.GPR[x86.RDI] = m.stubs + driverOffset
}

// awaitsLibrary reports whether RIP is where the loader hands over to a library that it takes for a program.
func (m *Machine) awaitsLibrary() bool {
	p := m.config.Program
	entry, loaded := m.Address(program.Location{Module: p.Main, Addr: p.Main.Entry})
	return p.Loader != "" && m.snapshot == nil && loaded && m.regs.RIP == entry
}

// imitateStart does what a program's _start would.
func (m *Machine) imitateStart(starter uint64) {
	gpr := &m.regs.GPR
	sp := gpr[x86.RSP]
	argc, _ := m.space.Load64(sp)
	gpr[x86.RSI], gpr[x86.RDX], gpr[x86.RCX], gpr[x86.R8], gpr[x86.R9] = argc, sp+8, 0, 0, 0
	gpr[x86.RSP] = sp&^15 - 24
	m.regs.RIP = starter
}

func (m *Machine) installDriver() {
	main := m.config.Program.Main
	slots := [slotCount]uint64{
		slotInitialize: m.stubs + returnOffset, slotNextInput: m.stubs + nextInputOffset,
		slotFlush: m.stubs + returnOffset, slotFinish: m.stubs + finishOffset, slotOpen: m.stubs + returnOffset, slotMutated: m.stubs + mutatedOffset,
	}
	slots[slotHarness], _ = m.Address(program.Location{Module: main, Addr: m.config.Program.Harness})
	if addr, ok := main.Function(program.HarnessInitializer); ok {
		slots[slotInitialize], _ = m.Address(program.Location{Module: main, Addr: addr})
	}
	if flush := m.Lookup("fflush"); len(flush) > 0 && m.config.Stdout != nil {
		slots[slotFlush] = flush[0]
	}
	if open := m.Lookup("fdopen"); len(open) > 0 && m.program.Call.Takes(program.Stream) {
		slots[slotOpen] = open[0]
	}
	m.space.Poke(m.stubs+modeOffset, []byte("rb\x00"))
	m.installMutator()
	table, _ := binary.Append(nil, binary.LittleEndian, slots)
	m.space.Poke(m.stubs+driverOffset, driver(m.stubs))
	m.space.Poke(m.stubs+slotsOffset, table)
	m.cpu.Replace(slots[slotNextInput], jit.Replacement{Number: nextInputNumber})
	m.cpu.Replace(slots[slotFinish], jit.Replacement{Number: finishNumber})
	m.SetAlarm(m.alarm)
}

// nextInput gives the harness its arguments.
func (m *Machine) nextInput() action {
	gpr := &m.regs.GPR
	switch {
	case m.deferred:
		gpr[x86.RDI], gpr[x86.RSI] = dataPlaceholder, sizePlaceholder
		return proceed
	case m.snapshot == nil:
		return pause
	}
	if call := m.program.Call; call != nil {
		m.fillParameters(call)
	} else {
		gpr[x86.RDI], gpr[x86.RSI] = m.placeInput(0)
	}
	if m.stepping {
		m.event = Event{Kind: Input, Inputs: m.inputs} // for when the step has returned from here
	}
	return proceed
}

// finishHarness ends a run whose harness has returned.
func (m *Machine) finishHarness() {
	result, _ := m.space.Load64(m.regs.GPR[x86.RSP] + slotSize)
	m.result.Rejected = int32(result) == -1 && m.program.Call == nil
	m.exit(0)
}

// placeInput makes a heap object that the input and so many zero bytes fill exactly, as libFuzzer does.
func (m *Machine) placeInput(zeroes uint64) (addr, size uint64) {
	addr = m.placeBytes(m.input, uint64(len(m.input))+zeroes)
	if m.inputs = m.inputs[:0]; addr != 0 {
		(*observer)(m).InputRead(addr, 0, len(m.input))
	}
	return addr, uint64(len(m.input))
}

// placeBytes makes a heap object that starts with data, and is zero after them.
func (m *Machine) placeBytes(data []byte, size uint64) uint64 {
	addr := m.allocate(size, heap.Alignment, uint64(len(data)))
	if !m.dirtyHeap && m.deep == nil {
		size = uint64(len(data)) // the rest is as it should be
	}
	to, _ := m.space.Writable(addr, size)
	clear(to[copy(to, data):])
	return addr
}
