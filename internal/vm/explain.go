package vm

import (
	"maps"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// tracer collects what is too costly for every run. An Exact machine
// traces its start-up, and the second run of Explain.
type tracer struct {
	tracing     bool
	tracedSites siteTable

	watched    guard // whose writer is sought, or the zero guard
	lastWriter *Error

	indirectCalls [][2]program.Location
	seenIndirect  map[[2]uint64]bool
}

type history struct {
	// tailCalls holds the jumps that led from the function a frame called to the present one, by slot.
	tailCalls map[uint64][]uint64
	pasts     map[uint64]objectHistory
}

type objectHistory struct {
	allocated, freed    []program.Location
	allocTime, freeTime uint64
}

func (h history) clone() history { return history{maps.Clone(h.tailCalls), maps.Clone(h.pasts)} }

func (m *Machine) setTracing(on bool) {
	m.tracing, m.tracedSites = on, nil
	for _, in := range m.all {
		in.setTracing(on, in.saved)
	}
}

// setTracing starts from a history, which it does not change.
func (in *image) setTracing(on bool, from history) {
	if in.history = from; on {
		in.history = history{map[uint64][]uint64{}, map[uint64]objectHistory{}}
		maps.Copy(in.tailCalls, from.tailCalls)
		maps.Copy(in.pasts, from.pasts)
	}
	if in.cpu.SetTracing(on); in.deep != nil {
		in.deep.Tracing = on
	}
}

// Explain is Run on an Exact machine, with all that is known of the errors if there are any:
// tail calls, where their objects were allocated and freed, and which write damaged the stack.
// It runs the input a second time, silently, to collect those, unless that would only wait for the time limit again.
func (m *Machine) Explain(input []byte) *Result {
	result := m.Run(input)
	if len(result.Errors) == 0 || result.End == Hung && m.loopLimit == 0 {
		return result
	}
	if m.snapshot == nil {
		m.blameStartup()
		return result
	}
	damaged, muted := m.damaged, m.muted
	m.mute(true)
	m.Start(input)
	m.setTracing(true)
	m.watch(damaged)
	m.grace = startupGrace // tracing is slow
	m.runToEnd()
	m.setTracing(false)
	m.mute(muted)
	m.blame(m.lastWriter)
	return result
}

// blame puts a write, unless it is nil, in the place of the error that its damage led to.
func (m *Machine) blame(writer *Error) {
	switch r := &m.result; {
	case writer == nil || !r.Damaged():
	case m.suppresses(writer):
		r.Errors = r.Errors[:len(r.Independent())-1]
	default:
		r.Errors[len(r.Independent())-1] = *writer
	}
}

// Silence discards what later runs print.
func (m *Machine) Silence() {
	m.config.Stdout, m.config.Stderr = nil, nil
	m.mute(true)
}

func (m *Machine) mute(on bool) {
	if m.muted = on; on {
		m.kernel.SetOutput(nil, nil)
	} else {
		m.kernel.SetOutput(m.config.Stdout, m.config.Stderr)
	}
}

// blameStartup finds the write that damaged the stack when there is no snapshot to run again from.
func (m *Machine) blameStartup() {
	if m.damaged.addr == 0 {
		return
	}
	config := m.config
	config.Stdout, config.Stderr, config.Notice, config.Dialogue, config.Monitor = nil, nil, nil, nil, nil
	again, err := start(config, m.damaged)
	if err != nil {
		m.notice("cannot tell which write damaged the stack: " + err.Error())
		return
	}
	defer again.Close()
	if again.lastWriter != nil {
		m.blame(again.lastWriter)
		m.damaged = guard{}
	}
}

func (m *Machine) watch(g guard) {
	m.watched = g
	for _, in := range m.all {
		if in.inUse {
			in.space.SetShadow(g.addr, g.size, mem.Watched)
		}
	}
}

// noteWriter keeps the latest write that finds the watched guard intact.
func (m *Machine) noteWriter(a access, from origin) {
	if g := m.watched; a.addr < g.addr+g.size && a.addr+a.size > g.addr && m.holds(g) {
		e := g.overwrittenBy(a)
		e.Stack, e.Time = m.newStack(from.pc), m.Now()
		m.lastWriter = &e
	}
}

func (m *Machine) newStack(pc uint64) []program.Location {
	var buf [maxFrames]program.Location
	return slices.Clone(m.stack(buf[:0], pc))
}

func (m *Machine) noteAllocation(addr uint64) {
	if m.checksLeaks() {
		m.noteAllocator(addr)
		if m.asan != nil && m.asan.LeaksDisabled > 0 {
			m.asan.Ignored = append(m.asan.Ignored, addr)
		}
	}
	if m.tracing {
		m.pasts[addr] = objectHistory{allocated: m.callSite(&m.tracedSites).stack, allocTime: m.Now()}
	}
}

func (m *Machine) noteFree(addr uint64) {
	if m.tracing {
		m.pasts[addr] = objectHistory{m.pasts[addr].allocated, m.callSite(&m.tracedSites).stack, m.pasts[addr].allocTime, m.Now()}
	}
}

func (m *Machine) withHistory(o Object) Object {
	if m.tracing {
		past := m.pasts[o.Addr]
		o.AllocStack, o.FreeStack, o.AllocTime, o.FreeTime = past.allocated, past.freed, past.allocTime, past.freeTime
	}
	return o
}

func (m *Machine) noteTailCall(from uint64) {
	const keep = 4 // a chain of tail calls can be endless
	frame, ok := m.cpu.FrameAt(m.regs.GPR[x86.RSP])
	if !ok {
		return
	}
	var chain []uint64
	if frame.Tagged {
		chain = m.tailCalls[frame.Slot]
	}
	m.tailCalls[frame.Slot] = append(slices.Clip(chain[max(0, len(chain)-keep):]), from)
	m.cpu.TagFrame(frame)
}

// noteIndirect learns of an indirect call or jump that is about to happen.
func (m *Machine) noteIndirect(from, to uint64) {
	if m.tracing {
		if inst, err := m.Inst(); err == nil && inst.Flow() == x86.FlowIndirectJump && (*codeMap)(m).IsTailCall(from, to) {
			m.noteTailCall(from)
		}
	}
	key := [2]uint64{from, to}
	site, _ := m.Locate(from)
	if callee, ok := m.Locate(to); ok && m.isSubject && !m.seenIndirect[key] {
		if m.seenIndirect == nil {
			m.seenIndirect = map[[2]uint64]bool{}
		}
		m.seenIndirect[key] = true
		m.indirectCalls = append(m.indirectCalls, [2]program.Location{site, callee})
	}
}

// IndirectCalls returns the site and the destination of each indirect call and jump
// that this Exact machine has seen outside the runtime libraries. The list only grows.
func (m *Machine) IndirectCalls() [][2]program.Location { return m.indirectCalls }
