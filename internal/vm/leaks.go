package vm

import (
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/x86"
)

const (
	// maxLeaks bounds the different stacks that one run's leaks are reported with.
	maxLeaks = 256
	// maxAllocationSites bounds the memory of the stacks that are shared. A recursive parser makes ever new ones.
	maxAllocationSites = 1 << 14
	// unwindCost is that of taking a typical stack, in nanoseconds.
	unwindCost = 300
)

// leakChecker finds the objects that nothing points to when the program ends, by LeakSanitizer's rules.
type leakChecker struct {
	leaksPaused bool
	leaks       []Error // of the processes that have ended
	sites       siteTable
	marks       marker
}

// leakRecords is the part of that which each image has for itself.
type leakRecords struct {
	exits []uint64 // the addresses of the C library's exit
	// exiting says that this run has called exit, with these registers. Like a signal, _exit ends a program with no check.
	exiting  bool
	exitRegs x86.Regs

	// allocators is by object. It needs no cleaning between runs, since each allocation replaces what its address had.
	allocators map[uint64]*allocationSite
}

// allocationSite is a call of the allocator, with its callers.
type allocationSite struct {
	function Func
	stack    []program.Location
}

// isLoaders reports whether the caller is the dynamic loader, which keeps pointers where no scan finds them, or is in no module.
func (s *allocationSite) isLoaders() bool {
	return s == nil || len(s.stack) == 0 || s.stack[0].Module == nil || strings.HasPrefix(s.stack[0].Module.Soname, "ld-linux")
}

func (m *Machine) checksLeaks() bool {
	return m.config.Mode == Exact && m.checks(CheckLeaks) && !m.leaksPaused && m.isChecked
}

// PauseLeakCheck spares later runs the check, which can cost more than all the rest of a run.
func (m *Machine) PauseLeakCheck(paused bool) { m.leaksPaused = paused }

// watchExit makes the machine stop at exit, if a new mapping, which may be nil, has it.
func (m *Machine) watchExit(in *mapping) {
	if m.config.Mode != Exact || !m.checks(CheckLeaks) || !m.isChecked || in == nil || m.exits != nil || !m.holdsLibc(in.module) {
		return
	}
	if addr, ok := in.module.Function("exit"); ok {
		m.exits = append(m.exits, addr+in.bias)
		m.cpu.SetBreakpoint(addr+in.bias, true)
	} else {
		m.notice("leaks are not checked: " + in.module.Name + " has no symbol for exit; link the program dynamically, or do not strip it")
	}
}

// enteredExit notes a call of exit if one begins at RIP. The frames that exit goes on to
// make are no roots: their unused slots still hold the pointers of functions that have returned.
func (m *Machine) enteredExit() bool {
	if !slices.Contains(m.exits, m.regs.RIP) {
		return false
	}
	m.exiting, m.exitRegs = true, *m.regs
	return true
}

// noteAllocator keeps the stack of an allocation.
func (m *Machine) noteAllocator(addr uint64) {
	if m.allocators == nil {
		m.allocators = map[uint64]*allocationSite{}
	}
	m.allocators[addr] = m.callSite(&m.sites)
	m.charge(unwindCost)
}

// siteTable holds call sites by the hash of their stacks.
type siteTable map[uint64]*allocationSite

// callSite returns the call under way. Equal stacks share their storage.
func (m *Machine) callSite(known *siteTable) *allocationSite {
	if *known == nil || len(*known) == maxAllocationSites {
		*known = siteTable{}
	}
	var buf [maxFrames]program.Location
	stack, hash := m.stack(buf[:0], 0), uint64(0)
	for _, at := range stack {
		hash = expr.Mix(hash, at.Addr)
	}
	site := (*known)[hash]
	if site == nil || !slices.Equal(site.stack, stack) {
		site = &allocationSite{m.function, slices.Clone(stack)}
		(*known)[hash] = site
	}
	return site
}

// leak is the lost objects of one allocation site.
type leak struct {
	*allocationSite
	first     uint64 // the address of one of them
	cyclic    bool   // other lost objects point to them, and no direct leak leads to those
	own, held tally  // they themselves, and what is lost through them
}

type tally struct{ bytes, objects uint64 }

func (t *tally) add(o heap.Object) { t.bytes, t.objects = t.bytes+o.Size, t.objects+1 }

func (t tally) String() string { return fmt.Sprintf("%d byte(s) in %d object(s)", t.bytes, t.objects) }

func (l leak) detail() string {
	switch {
	case l.cyclic:
		return fmt.Sprintf("indirect leak of %v, among lost objects that point to each other", l.own)
	case l.held.objects > 0:
		return fmt.Sprintf("direct leak of %v, and through them of %v", l.own, l.held)
	}
	return fmt.Sprintf("direct leak of %v", l.own)
}

// checkLeaks reports the leaks of a process that is about to end, if it has called exit, its harness has returned or it is idle.
func (m *Machine) checkLeaks() {
	regs := &m.exitRegs
	switch {
	case !m.checksLeaks():
		return
	case m.regs.RIP == m.stubs+finishOffset, m.result.Idle:
		regs = m.regs
	case !m.exiting:
		return
	}
	m.exiting = false
	k := &m.marks
	k.begin(m.space, m.heap)
	m.markRoots(regs)
	for i, o := range k.objects {
		// What the set-up of a harness or a server allocated is not the input's doing.
		if k.states[i] == unreached && (m.allocators[o.Addr].isLoaders() || regs == m.regs && m.heap.InSnapshot(o)) {
			k.reach(i)
		}
	}
	k.flood()
	for _, l := range m.groupLeaks() {
		e := Error{Kind: MemoryLeak, Function: string(l.function), Stack: l.stack, Detail: l.detail(), Time: m.pasts[l.first].allocTime}
		switch {
		case m.suppresses(&e):
		case len(m.leaks) == maxLeaks:
			m.notice(fmt.Sprintf("a run leaks from more than %d call stacks, and the rest are not reported", maxLeaks))
		default:
			m.leaks = append(m.leaks, e)
		}
	}
	m.charged += k.scanned / bytesPerNanosecond // not by charge, since this must not turn the run into a hang
}

// groupLeaks sums the objects that are not reached by their sites, direct leaks first. What a direct leak points to goes when that is mended, so it is only counted.
func (m *Machine) groupLeaks() (leaks []leak) {
	k := &m.marks
	if !slices.Contains(k.states, unreached) {
		return nil
	}
	k.markIndirect()
	indexes := map[*allocationSite]int{}
	for _, state := range []reachability{unreached, indirect} {
		for i, o := range k.objects {
			if k.states[i] != state {
				continue
			}
			site := m.allocators[o.Addr]
			index, known := indexes[site]
			if !known {
				index, leaks = len(leaks), append(leaks, leak{allocationSite: site, first: o.Addr, cyclic: state == indirect})
				indexes[site] = index
			}
			if leaks[index].own.add(o); state == unreached {
				k.found = tally{}
				k.scanObject(i)
				k.flood()
				held := &leaks[index].held
				held.bytes, held.objects = held.bytes+k.found.bytes, held.objects+k.found.objects
			}
		}
	}
	return leaks
}
