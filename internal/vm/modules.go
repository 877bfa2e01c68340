package vm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
)

// mapping is an executable part of a module.
type mapping struct {
	start, end, bias uint64
	module           *program.Module
}

// modules relates guest addresses to files.
type modules struct {
	// mappings is newest first. It outlives a run, so that a run's edges can be named after it.
	mappings []mapping

	globals []loadedGlobals

	stubs         uint64 // a page with an address for each replaced function
	errnoLocation uint64 // the C library's __errno_location, or 0
	panicEntries  []uint64
	added         []replacement
	// ownAllocator says that a module has its own malloc, or its own operator new or delete.
	ownAllocator bool
}

// probes lays out the slots of Config.Probes and Config.Contexts.
type probes struct {
	slotCount   int
	contextSlot []int                    // of each target
	firstSlot   []int                    // of each target, and the end of the last
	isProbed    map[*program.Module]bool // whether a target lies in it
}

func (m *Machine) addMapping(path string, addr, size uint64, offset int64) {
	known := func(old mapping) bool { return old.start == addr && old.end == addr+size && old.module.Path == path }
	if i := slices.IndexFunc(m.mappings, known); i >= 0 {
		// Another library may have had the place since.
		again := m.mappings[i]
		copy(m.mappings[1:], m.mappings[:i])
		m.mappings[0] = again
		return
	}
	module, err := program.Open(path)
	if err != nil {
		return // not an ELF file, so its code has no names
	}
	bias, ok := module.Bias(addr, offset)
	added := mapping{addr, addr + size, bias, module}
	if !ok || slices.Contains(m.mappings, added) {
		return
	}
	m.mappings = slices.Insert(m.mappings, 0, added)
	if p := m.program; (p.Loader != "" || m.spawned) && module == p.Main {
		m.cpu.SetBreakpoint(module.Entry+bias, true)
	}
	m.placeProbes(added)
	m.placeWatches(added)
	m.placeReplacements(added)
	m.placeOperators(added)
	m.placeSanitizers(added)
	m.watchPanics(added)
}

func (m *Machine) mappingAt(addr uint64) *mapping {
	for i := range m.mappings {
		if each := &m.mappings[i]; each.start <= addr && addr < each.end {
			return each
		}
	}
	return nil
}

// Locate names the code at a guest address. Outside any module, it gives the address alone.
func (m *Machine) Locate(addr uint64) (program.Location, bool) {
	if found := m.mappingAt(addr); found != nil {
		return program.Location{Module: found.module, Addr: addr - found.bias}, true
	}
	return program.Location{Addr: addr}, false
}

// Address returns the guest address of a location, if its module is loaded.
func (m *Machine) Address(loc program.Location) (uint64, bool) {
	for _, each := range m.mappings {
		if each.module == loc.Module {
			return loc.Addr + each.bias, true
		}
	}
	return 0, false
}

// Lookup returns the addresses of the functions of a name in the loaded modules. A sanitizer's interceptor only leads to one.
func (m *Machine) Lookup(name string) []uint64 { return m.lookUp(name, program.Func) }

func (m *Machine) lookUp(name string, kind program.SymbolKind) (addrs []uint64) {
	for _, each := range m.mappings {
		for _, symbol := range each.module.Symbols() {
			if addr := symbol.Addr + each.bias; symbol.Kind == kind && symbol.Name == name && !slices.Contains(addrs, addr) && !each.module.InSanitizer(symbol.Addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// Edge describes an edge that a run has hit.
func (m *Machine) Edge(id EdgeID) Edge {
	e := m.config.Edges.Edge(id)
	from, _ := m.Locate(e.From)
	to, _ := m.Locate(e.To)
	return Edge{From: from, To: to, End: to.Addr + e.End - e.To}
}

func (m *Machine) layOutProbes() error {
	slots := 0
	m.isProbed = map[*program.Module]bool{}
	for _, sites := range m.config.Probes {
		for _, entries := range sites {
			if len(entries) > 0 {
				m.isProbed[entries[0].Module] = true
			}
		}
		m.firstSlot = append(m.firstSlot, slots)
		slots += len(sites)
	}
	m.firstSlot = append(m.firstSlot, slots)
	if slots = m.layOutContexts(slots); slots > jit.MaxProbes {
		return fmt.Errorf("%d sites are more than the %d that one campaign can follow; split the list", slots, jit.MaxProbes)
	}
	m.slotCount = slots
	m.result.Stages = make([]int, len(m.config.Probes))
	return nil
}

func (m *Machine) placeProbes(in mapping) {
	m.placeContexts(in)
	for target, sites := range m.config.Probes {
		for site, entries := range sites {
			for _, entry := range entries {
				if entry.Module == in.module {
					m.cpu.AddProbe(entry.Addr+in.bias, jit.Probe{Slot: m.firstSlot[target] + site, After: site > 0})
				}
			}
		}
	}
}

// Stage returns how many of a target's sites have run in order, the instruction at a breakpoint included.
func (m *Machine) Stage(target int) int {
	slots := m.probeSlots[m.firstSlot[target]:m.firstSlot[target+1]]
	if stage := bytes.IndexByte(slots, 0); stage >= 0 {
		return stage
	}
	return len(slots)
}

// readStages takes time only for the targets that the run has started on, since there may be thousands.
func (m *Machine) readStages() {
	r := &m.result
	for _, target := range r.Started {
		r.Stages[target] = 0
	}
	r.Started = r.Started[:0]
	slots := m.probeSlots[:m.firstSlot[len(r.Stages)]]
	for target := 0; ; target++ {
		at := m.firstSlot[target]
		skipped := bytes.IndexByte(slots[at:], 1)
		if skipped < 0 {
			return
		}
		// A target has a slot or more, so no more targets than slots were skipped.
		near := m.firstSlot[target+1 : min(target+1+skipped, len(m.firstSlot))]
		passed, _ := slices.BinarySearch(near, at+skipped+1)
		target += passed
		r.Stages[target], r.Started = m.Stage(target), append(r.Started, target)
	}
}

// codeMap is the machine as the translator sees it.
type codeMap Machine

func (c *codeMap) Region(addr uint64) jit.Region {
	m := (*Machine)(c)
	found := m.mappingAt(addr)
	if found == nil {
		return jit.Region{}
	}
	module := found.module
	return jit.Region{
		Covered: m.isSubject && (!module.Runtime() || m.isProbed[module]) && !module.InPLT(addr-found.bias) && !module.InSanitizer(addr-found.bias),
		// The loader has string functions of its own, which read past the end.
		Unchecked:    strings.HasPrefix(module.Soname, "ld-linux"),
		Instrumented: m.asan != nil && module.Instrumented(),
		Intercepted:  m.isIntercepted(addr),
		Padding:      m.paddingIn(*found, addr),
	}
}

func (c *codeMap) IsTailCall(from, to uint64) bool {
	m := (*Machine)(c)
	source, ok := m.Locate(from)
	if !ok || source.Module.InPLT(source.Addr) {
		return false
	}
	destination, _ := m.Locate(to)
	if destination.Module != source.Module || source.Module.InPLT(destination.Addr) {
		return true
	}
	extent, ok := source.Module.ExtentAt(destination.Addr)
	return ok && extent.Start == destination.Addr && !extent.Cold() && !extent.Contains(source.Addr)
}
