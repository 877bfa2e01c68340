package vm

import (
	"encoding/binary"
	"fmt"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// A libFuzzer-style harness starts like any program, so that the C library and all
// constructors have run, but with driver in the place of main. The snapshot is taken
// when the driver asks for the input.

// The functions that the driver calls, through a table at the end of the page of stubs.
const (
	slotInitialize = iota
	slotNextInput
	slotHarness
	slotFlush
	slotFinish
	slotCount
)

// slotSize is that of a pointer.
const slotSize = 8

// Places in the page of stubs, past those of the replaced functions.
const (
	driverOffset    = mem.PageSize - 256
	nextInputOffset = mem.PageSize - 96
	finishOffset    = mem.PageSize - 80
	returnOffset    = mem.PageSize - 64
	slotsOffset     = mem.PageSize - slotSize*slotCount
)

// The numbers of the driver's stops, clear of the replaced functions and their resolvers.
const (
	nextInputNumber = 2*resolverBit + iota
	finishNumber
)

// driver returns guest code with the arguments of main.
func driver(stubs uint64) []byte {
	// The initializer takes the addresses of argc and argv, so they go on the stack, argv on top.
	const argcAt = 8
	slot := func(index uint64) jit.Operand { return jit.AtAddress(stubs + slotsOffset + slotSize*index) }
	return jit.Assemble(func(a *jit.Assembler) {
		a.Push(x86.RDI) // aligns the stack for the calls
		a.Push(x86.RDI)
		a.Push(x86.RSI)
		a.Lea(8, x86.RDI, jit.At(x86.RSP, argcAt))
		a.Store(8, jit.Reg(x86.RSI), x86.RSP)
		a.CallTo(slot(slotInitialize))
		a.CallTo(slot(slotNextInput))
		a.CallTo(slot(slotHarness))
		a.Xor(4, jit.Reg(x86.RDI), x86.RDI) // fflush(NULL) flushes every stream
		a.CallTo(slot(slotFlush))
		a.CallTo(slot(slotFinish))
	})
}

// command returns what the kernel is to run. A library is run by the loader, which
// takes it for a program, and is given the C library in case it does not link that.
func command(config Config) (path string, args, env []string) {
	p := config.Program
	if p.Loader == "" {
		return p.Path, config.Args, config.Env
	}
	args = append([]string{p.Loader, "--preload", "libc.so.6", p.Path}, config.Args[1:]...)
	return p.Loader, args, append(slices.Clip(config.Env), "LD_BIND_NOW=1")
}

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
		m.fail(fmt.Errorf("cannot call %s, as the program has no symbol %s; link it dynamically", program.HarnessFunction, starter))
		return
	case p.Loader != "":
		m.ClearBreakpoint(m.regs.RIP)
		m.imitateStart(starts[0])
	default:
		m.SetBreakpoint(starts[0])
		m.runToStop()
		m.ClearBreakpoint(starts[0])
	}
	m.notice("calling " + program.HarnessFunction + " with each input; main does not run")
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
		slotFlush: m.stubs + returnOffset, slotFinish: m.stubs + finishOffset,
	}
	slots[slotHarness], _ = m.Address(program.Location{Module: main, Addr: m.config.Program.Harness})
	if addr, ok := main.Function(program.HarnessInitializer); ok {
		slots[slotInitialize], _ = m.Address(program.Location{Module: main, Addr: addr})
	}
	if flush := m.Lookup("fflush"); len(flush) > 0 && m.config.Stdout != nil {
		slots[slotFlush] = flush[0]
	}
	table, _ := binary.Append(nil, binary.LittleEndian, slots)
	m.space.Poke(m.stubs+driverOffset, driver(m.stubs))
	m.space.Poke(m.stubs+slotsOffset, table)
	m.cpu.Replace(slots[slotNextInput], jit.Replacement{Number: nextInputNumber})
	m.cpu.Replace(slots[slotFinish], jit.Replacement{Number: finishNumber})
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
	gpr[x86.RDI], gpr[x86.RSI] = m.placeInput()
	if m.stepping {
		m.event = Event{Kind: Input, Inputs: m.inputs} // for when the step has returned from here
	}
	return proceed
}

// placeInput makes a heap object that the input fills exactly, as libFuzzer does.
func (m *Machine) placeInput() (addr, size uint64) {
	size = uint64(len(m.input))
	addr = m.allocate(size, heap.Alignment, size)
	data, _ := m.space.Writable(addr, size)
	copy(data, m.input)
	m.inputs = m.inputs[:0]
	(*observer)(m).InputRead(addr, 0, len(data))
	return addr, size
}
