package vm

import (
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file is the view of an Exact machine that symbolic execution needs. The real
// CPU always computes the concrete state; the caller only keeps terms beside it.

// EventKind says why Resume or Step returned.
type EventKind uint8

// The kinds of event.
const (
	Stepped    EventKind = iota // Step has run one instruction
	Touched                     // the instruction at RIP is about to read or write a marked byte
	Breakpoint                  // RIP is at a breakpoint
	Called                      // RIP is at the replaced function Func, which has not run
	Input                       // a system call has put input bytes in memory; they are not marked
	Ended                       // see Result
	Forked                      // the process has made a copy of itself, with the address space Child
	Switched                    // another address space runs now
)

// Event is a stop of Resume or Step.
type Event struct {
	Kind   EventKind
	Func   Func
	Child  AddressSpace
	Inputs []InputRead // valid until the next system call
}

// InputRead says that Len bytes of the input, from Offset on, now lie at Addr.
type InputRead struct {
	Addr   uint64
	Offset int64
	Len    int
}

type debugger struct {
	debugging bool // Resume or Step is under way
	stepping  bool
	event     Event
	inputs    []InputRead
	// breakpoints hold in each image that runs Config.Program. So do earlyStops, until the snapshot.
	breakpoints map[uint64]bool
	earlyStops  []uint64
}

// raise pauses for an event, if anyone is listening.
func (m *Machine) raise(e Event) action {
	if !m.debugging {
		return proceed
	}
	m.event = e
	return pause
}

// Step runs one instruction: a whole repeated string instruction, a system call, or a
// replaced function with its return. It returns Stepped, Input, Forked, Switched or Ended.
func (m *Machine) Step() Event {
	if m.ended {
		return Event{Kind: Ended}
	}
	m.debugging, m.stepping, m.event = true, true, Event{Kind: Stepped}
	m.charge(emulationCost)
	if !m.ended {
		m.running = m.image
		m.cpu.Step(m.onStop)
	}
	return m.paused()
}

// Resume runs the instruction at RIP as Step does, and then runs translated code until there is an event.
func (m *Machine) Resume() Event {
	if m.isSubject || m.ended {
		if e := m.Step(); e.Kind != Stepped {
			return e
		}
	}
	m.debugging, m.event = m.isSubject, Event{}
	m.runImage()
	return m.paused()
}

// InProgram reports whether the running process runs Config.Program. Any other has no events, and is not for Step.
func (m *Machine) InProgram() bool { return m.isSubject }

// AddressSpace tells apart those of one run.
type AddressSpace int

// AddressSpace returns that of the running process.
func (m *Machine) AddressSpace() AddressSpace { return m.serial }

// Placed returns the event for an input that Start has put in memory itself.
func (m *Machine) Placed() Event {
	if !m.config.Input.IsString() {
		return Event{}
	}
	return Event{Kind: Input, Inputs: []InputRead{{linux.InputString.Addr, 0, m.result.InputRead}}}
}

// Load runs an input if no process has run Config.Program yet, so that its code has addresses. It reports whether one now has.
func (m *Machine) Load(input []byte) bool {
	if !m.isSubject || !m.atEntry {
		m.Run(input)
	}
	return m.isSubject && m.atEntry
}

func (m *Machine) paused() Event {
	m.debugging, m.stepping = false, false
	if m.ended {
		m.finish()
		return Event{Kind: Ended}
	}
	if m.image != m.running {
		return Event{Kind: Switched}
	}
	return m.event
}

// Regs returns the registers of the running thread.
func (m *Machine) Regs() *x86.Regs { return m.regs }

// Inst returns the instruction at RIP, which the caller must not change.
func (m *Machine) Inst() (*x86.Inst, error) { return m.cpu.Decode(m.regs.RIP) }

// Memory returns the guest's memory.
func (m *Machine) Memory() *mem.Space { return m.space }

// Mark makes bytes symbolic. The marks end with Start, and where a system call, a
// replaced function or a string instruction writes. After any other write, the caller unmarks.
func (m *Machine) Mark(addr, n uint64) { m.space.SetShadow(addr, n, mem.Symbolic) }

// Unmark makes bytes concrete.
func (m *Machine) Unmark(addr, n uint64) { m.space.ClearShadow(addr, n, mem.Symbolic) }

// Marked reports whether any byte of a range is symbolic.
func (m *Machine) Marked(addr, n uint64) bool {
	_, found := m.space.FindShadow(addr, n, mem.Symbolic)
	return found
}

// touchesSymbolic reports whether Resume must stop before an access.
func (m *Machine) touchesSymbolic(a access) bool {
	return m.debugging && !m.stepping && m.Marked(a.addr, a.size)
}

// SetBreakpoint makes Resume stop at an address, in this run and later ones.
// Changing one in code that has run discards all translations.
func (m *Machine) SetBreakpoint(addr uint64) { m.setBreakpoint(addr, true) }

// ClearBreakpoint undoes SetBreakpoint.
func (m *Machine) ClearBreakpoint(addr uint64) { m.setBreakpoint(addr, false) }

func (m *Machine) setBreakpoint(addr uint64, on bool) {
	if m.breakpoints == nil {
		m.breakpoints = map[uint64]bool{}
	}
	m.breakpoints[addr] = on
	for _, in := range m.all {
		if in.isSubject {
			in.cpu.SetBreakpoint(addr, on)
		}
	}
}
