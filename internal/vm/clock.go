package vm

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file is the view of a Clocked machine that a debugger needs. A time counts the instructions that have begun since the
// first process started, so the machine stands at time n just before the nth runs. A replaced function counts as one.

// Never is a time that no run gets to.
const Never = math.MaxUint64

// Watchpoint is memory whose accesses stop the run.
type Watchpoint struct {
	Addr, Size  uint64
	Read, Write bool
}

type clock struct {
	alarm       uint64 // 0 at the start of a run, so that the monitor sees that
	stops       []uint64
	lastStop    uint64 // when the run was last at one of them
	watchpoints []Watchpoint
	watchHit    *Watchpoint
}

// Now returns the time. It is 0 unless the machine is Clocked.
func (m *Machine) Now() uint64 { return m.cpu.Clock() }

// SetAlarm has the monitor called at a time, or as soon after it as Config.Program runs.
func (m *Machine) SetAlarm(time uint64) {
	m.alarm = time
	m.setClock(m.image, m.Now())
}

// SetStops has the monitor called before each of these instructions of Config.Program.
func (m *Machine) SetStops(addrs []uint64) {
	if slices.Equal(m.stops, addrs) {
		return
	}
	m.stops = slices.Clone(addrs)
	for _, in := range m.all {
		in.cpu.SetStops(addrs)
	}
}

// SetWatchpoints has the monitor called after each instruction that makes such an access.
func (m *Machine) SetWatchpoints(all []Watchpoint) {
	m.watchpoints = all
	m.markWatchpoints()
}

// WatchHit returns the watchpoint for which the monitor is called, or nil.
func (m *Machine) WatchHit() *Watchpoint { return m.watchHit }

// isMonitored reports whether an image runs Config.Program, with that loaded.
func (m *Machine) isMonitored(in *image) bool {
	if m.config.Monitor == nil || !in.isSubject || !in.atEntry {
		return false
	}
	_, driven := in.cpu.Replacement(in.stubs + finishOffset)
	return driven || in.program.Loader == ""
}

func (m *Machine) setClock(in *image, now uint64) {
	switch {
	case !m.config.Clocked:
	case m.isMonitored(in):
		in.cpu.SetClock(now, m.alarm)
	default:
		in.cpu.SetClock(now, Never)
	}
}

func (m *Machine) ringAlarm() action {
	atStop := slices.Contains(m.stops, m.regs.RIP)
	if !m.isMonitored(m.image) || !atStop && m.Now() < m.alarm {
		return proceed
	}
	if atStop {
		m.lastStop = m.Now()
	}
	if m.Now() >= m.alarm {
		m.SetAlarm(Never)
	}
	if !m.config.Monitor(m) {
		m.end(Interrupted)
	}
	m.watchHit = nil
	return proceed
}

// timeOf returns that of an error. The deep checks see one only after the CPU has passed it, so there a stop must be at its instruction.
func (m *Machine) timeOf(from origin) uint64 {
	if from.stack != nil {
		return m.lastStop
	}
	return m.Now()
}

// markWatchpoints makes their accesses fail the inline check. A mark that stays behind costs only time.
func (m *Machine) markWatchpoints() {
	for _, w := range m.watchpoints {
		m.space.SetShadow(w.Addr, w.Size, mem.Watched)
	}
}

func (m *Machine) noteWatchedAccess(a access, read bool) {
	for i, w := range m.watchpoints {
		if w.Addr < a.addr+a.size && a.addr < w.Addr+w.Size && (w.Write && a.write || w.Read && read) && m.isSubject {
			m.watchHit = &m.watchpoints[i]
			m.SetAlarm(0)
		}
	}
}

// handleWatched is handle for what the machine does in the program's place, which may write or map memory with no check.
func (m *Machine) handleWatched(stop jit.Stop) action {
	in, before := m.image, make([][]byte, len(m.watchpoints))
	for i, w := range m.watchpoints {
		data, _ := in.space.Readable(w.Addr, w.Size)
		before[i] = slices.Clone(data)
	}
	next := m.handle(stop)
	for i, w := range m.watchpoints {
		if after, _ := in.space.Readable(w.Addr, w.Size); !bytes.Equal(before[i], after) {
			m.noteWatchedAccess(access{w.Addr, w.Size, true}, false)
		}
	}
	m.markWatchpoints()
	return next
}

// Threads yields those of the running process, the running one first.
func (m *Machine) Threads() iter.Seq[linux.Thread] { return m.kernel.Threads() }

// Loaded is a module and what loading has added to its addresses.
type Loaded struct {
	*program.Module
	Bias uint64
}

// Loaded returns the modules whose code is mapped now, the oldest first.
func (m *Machine) Loaded() (all []Loaded) {
	for _, each := range slices.Backward(m.mappings) {
		found := Loaded{each.module, each.bias}
		if perm, _ := m.space.Perm(each.start); perm&mem.Exec != 0 && m.mappingAt(each.start).module == each.module && !slices.Contains(all, found) {
			all = append(all, found)
		}
	}
	return all
}

// Calls yields those under way, innermost first.
func (m *Machine) Calls() iter.Seq[jit.Frame] { return m.cpu.Frames(m.regs.GPR[x86.RSP]) }
