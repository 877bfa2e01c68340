package vm

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/deep"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// An image is an address space, with its CPU and all that the machine knows of it. Each process has one.
// An image outlives its process, so that the next one with the same executable finds its code translated.
type image struct {
	*Executable
	space *mem.Space
	cpu   *jit.CPU
	regs  *x86.Regs
	heap  *heap.Heap
	// deep and shadow are nil unless the deep checks have started.
	deep   *deep.Checker
	shadow *deep.Process

	modules
	sanitizers
	annotations annotations
	leakRecords
	history
	saved      history // at the snapshot
	probeSlots []byte

	serial  AddressSpace
	spawned bool // by an exec, of its own process or an ancestor
	atEntry bool // the loader has handed over to the program
	inUse   bool
	pinned  bool // it is part of the snapshot
	ran     bool // since it was last collected
}

// An Executable is one that the machine has started.
type Executable struct {
	Path      string
	ReadInput bool

	program *program.Program
	env     []string
	// isSubject says that it is Config.Program. Only that has coverage, comparisons and events.
	isSubject bool
	// isChecked says that it gets the deep and the optional checks, which the system's own tools are spared.
	isChecked bool
	needsV3   bool
	layout    string // the variables that decide where its libraries go
}

// Program returns the executable with its libraries.
func (e *Executable) Program() *program.Program { return e.program }

// IsSystemTool reports whether it lies where a shell's commands do.
func (e *Executable) IsSystemTool() bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, filepath.Dir(e.Path))
}

// images holds those of a machine.
type images struct {
	all         []*image
	running     *image // whose CPU is in its Run or Step
	executables []*Executable
	checkers    map[*program.Module]*deep.Checker
	lastSerial  AddressSpace
	// translatedBefore counts the instructions of images that have been closed.
	translatedBefore uint64
}

// maxSpareImages are kept with no process. Each reserves address space, and holds its last memory.
const maxSpareImages = 8

// Executables returns those that have been started, in order.
func (m *Machine) Executables() []*Executable { return m.executables }

func layoutOf(env []string) string {
	decides := func(entry string) bool {
		return strings.HasPrefix(entry, "LD_") && !strings.HasPrefix(entry, "LD_BIND_NOW=")
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return !decides(entry) }), "\x00")
}

func (m *Machine) addExecutable(p *program.Program, env []string) *Executable {
	e := &Executable{Path: p.Main.Path, program: p, env: env, layout: layoutOf(env), isSubject: p.Main == m.config.Program.Main}
	if e.isSubject {
		e.program = m.config.Program
	}
	e.isChecked, e.needsV3 = e.isSubject || !e.IsSystemTool(), slices.ContainsFunc(e.program.Modules(), (*program.Module).NeedsV3)
	m.executables = append(m.executables, e)
	return e
}

// newImage returns an empty one, for a process that is about to start.
func (m *Machine) newImage(e *Executable) (_ *image, err error) {
	m.closeSpareImages(maxSpareImages - 1)
	in := &image{Executable: e}
	if in.space, err = mem.New(m.config.MemoryLimit); err != nil {
		return nil, err
	}
	if in.cpu, err = jit.New(in.space, (*codeMap)(m), m.config.Mode, m.config.Edges); err == nil {
		in.heap, err = heap.New(in.space)
	}
	if err != nil {
		in.space.Close()
		return nil, err
	}
	if m.config.Mode == Exact {
		in.heap.Spread()
	}
	if m.config.Clocked {
		in.cpu.StartClock()
		in.cpu.SetClock(0, Never)
		in.cpu.SetStops(m.stops)
	}
	if m.config.ListInstructions {
		in.cpu.ListInstructions()
	}
	in.regs, in.probeSlots = in.cpu.Regs(), in.cpu.Probes(m.slotCount)
	if in.cpu.SetSlice(uint32(m.loopLimit)); m.comparisons != nil {
		m.comparisons.attach(in)
	}
	for addr, on := range m.breakpoints {
		in.cpu.SetBreakpoint(addr, on && e.isSubject)
	}
	m.all = append(m.all, in)
	m.use(in, history{})
	return in, nil
}

// use gives an image to a new process.
func (m *Machine) use(in *image, from history) {
	m.lastSerial++
	in.serial, in.inUse, in.ran, in.exiting = m.lastSerial, true, true, false
	in.deep, in.shadow, in.space.Overwritten = nil, nil, nil
	in.setTracing(m.tracing, from)
}

// takeImage returns a spare image that has run an executable and suits, or else a new one.
func (m *Machine) takeImage(e *Executable, suits func(*image) bool) (*image, error) {
	for _, in := range m.all {
		if in.Executable == e && !in.inUse && !in.pinned && suits(in) {
			m.use(in, history{})
			return in, nil
		}
	}
	return m.newImage(e)
}

// closeSpareImages keeps at most so many, the latest and the subject's first.
func (m *Machine) closeSpareImages(keep int) {
	subject := slices.IndexFunc(m.all, func(in *image) bool { return in.isSubject && in.atEntry })
	for i, in := range slices.Backward(m.all) {
		if in.inUse || in.pinned || in == m.running || in == m.image || i == subject {
			continue
		}
		if keep--; keep < 0 {
			m.translatedBefore += in.cpu.Translated
			in.space.Close()
			m.all = slices.Delete(m.all, i, i+1)
		}
	}
}

// prepareImage maps what the machine itself needs in the running image, which is empty.
func (m *Machine) prepareImage() error {
	if err := m.prepareASan(); err != nil {
		return err
	}
	return m.mapStubs()
}

func (m *Machine) imageOf(c linux.Context) *image {
	return m.all[slices.IndexFunc(m.all, func(in *image) bool { return in.space == c.Space })]
}

func (in *image) context() linux.Context { return linux.Context{Space: in.space, Regs: in.regs} }

// Spawn never takes an image whose code was patched for a sanitizer, since mapping that again would not patch it.
func (o *observer) Spawn(path string, env []string) (linux.Context, bool, error) {
	m := (*Machine)(o)
	e, err := m.executable(path, env)
	if err != nil {
		return linux.Context{}, false, err
	}
	in, err := m.takeImage(e, func(in *image) bool { return !in.patched && in.asan == nil && in.spawned })
	if err != nil {
		return linux.Context{}, false, err
	}
	in.space.Clear()
	in.heap.Clear(m.snapshot != nil)
	in.spawned, in.atEntry, in.globals, in.annotations = true, false, nil, annotations{}
	caller := m.image
	m.image = in
	err = m.prepareImage()
	m.image = caller
	m.charge(processCost)
	// What comes before the snapshot is not repeated, and what comes after it is best put off.
	return in.context(), m.snapshot == nil && e.isSubject && !m.lazyBinding, err
}

func (m *Machine) executable(path string, env []string) (*Executable, error) {
	layout := layoutOf(env)
	if i := slices.IndexFunc(m.executables, func(e *Executable) bool { return e.Path == path && e.layout == layout }); i >= 0 {
		return m.executables[i], nil
	}
	p, err := program.LoadChild(path, env)
	if err != nil {
		return nil, err
	}
	e := m.addExecutable(p, env)
	if !e.isSubject && e.isChecked {
		m.notice(fmt.Sprintf("the program starts %s, whose errors are findings, but whose code guides no search; a target in it would", path))
	}
	return e, nil
}

func (o *observer) Fork() (linux.Context, error) {
	m, parent := (*Machine)(o), o.image
	child, err := m.takeImage(parent.Executable, func(in *image) bool { return in.space.HasASan() == parent.space.HasASan() })
	if err == nil && parent.asan != nil && !child.space.HasASan() {
		err = child.space.MapASan()
	}
	if err == nil {
		err = child.space.CopyFrom(parent.space)
	}
	if err != nil {
		return linux.Context{}, err
	}
	child.heap.CopyFrom(parent.heap)
	child.cpu.CopyFrom(parent.cpu)
	if m.config.Mode == Fast && !slices.Equal(child.globals, parent.globals) {
		for _, each := range parent.globals {
			child.markEnds(each)
		}
	}
	child.inherit(parent)
	if child.setTracing(m.tracing, parent.history); parent.deep != nil {
		child.followDeeply(parent.deep, parent.deep.Fork())
	}
	m.event = Event{Kind: Forked, Child: child.serial}
	m.charge(processCost)
	return child.context(), child.space.Failure()
}

// inherit copies what the machine knows of a parent.
func (in *image) inherit(parent *image) {
	in.spawned, in.atEntry, in.modules, in.sanitizers = parent.spawned, parent.atEntry, parent.modules, parent.sanitizers
	in.mappings, in.globals, in.panicEntries, in.added = slices.Clone(in.mappings), slices.Clip(in.globals), slices.Clip(in.panicEntries), slices.Clip(in.added)
	if in.unbound = maps.Clone(in.unbound); in.asan != nil {
		in.asan = in.asan.Fork(in.space)
	}
	in.annotations = annotations{pools: parent.annotations.pools.Clone(), muted: parent.annotations.muted}
	in.leakRecords = leakRecords{exits: parent.exits, allocators: maps.Clone(parent.allocators)}
}

func (o *observer) Enter(c linux.Context) {
	m := (*Machine)(o)
	next := m.imageOf(c)
	if next == m.image {
		return
	}
	if copy(next.probeSlots, m.probeSlots); m.comparisons != nil {
		m.comparisons.moveTo(next)
	}
	next.cpu.SetDiscarded(0)
	m.enter(next)
}

func (m *Machine) enter(in *image) {
	m.setClock(in, m.Now())
	if m.image = in; in.deep != nil {
		in.deep.Enter(in.shadow)
	}
}

func (o *observer) Exiting() { (*Machine)(o).checkLeaks() }

func (o *observer) Release(c linux.Context) {
	m := (*Machine)(o)
	in := m.imageOf(c)
	m.collect(in)
	in.inUse = false
}

func (m *Machine) snapshotImages() {
	running := m.image
	for _, in := range m.all {
		if in.isSubject {
			for _, addr := range m.earlyStops {
				in.cpu.SetBreakpoint(addr, false)
			}
		}
		if in.pinned = in.inUse; !in.pinned {
			continue
		}
		m.enter(in)
		in.heap.Snapshot()
		in.space.Snapshot()
		in.annotations.snapshot()
		if in.saved = in.clone(); in.asan != nil {
			in.asan.Snapshot()
		}
		if in.deep != nil {
			in.deep.Snapshot()
		}
	}
	m.enter(running)
	m.closeSpareImages(0)
}

// restoreMemory is the costly part of restoreImages.
func (m *Machine) restoreMemory() {
	running := m.image
	for _, in := range m.all {
		if in.pinned {
			m.enter(in)
			in.space.Restore()
			if in.heap.Restore(); in.deep != nil {
				in.deep.Restore()
			}
		}
	}
	m.enter(running)
}

func (m *Machine) restoreImages() {
	m.image, m.running = m.snapshot.image, nil
	m.restoreMemory()
	for _, in := range m.all {
		if in.inUse, in.ran = in.pinned, in.pinned; in.pinned {
			in.space.TakeChanges()
			if in.annotations.restore(); in.asan != nil {
				in.asan.Restore()
			}
		}
	}
	if len(m.all) > maxSpareImages {
		m.closeSpareImages(maxSpareImages)
	}
	if m.config.Deep {
		for _, checker := range m.checkers {
			checker.StartRun()
		}
	}
}

// showSubject makes addresses mean Config.Program's, after a run that has ended in another executable.
func (m *Machine) showSubject() {
	if m.isSubject && m.atEntry {
		return
	}
	if i := slices.IndexFunc(m.all, func(in *image) bool { return in.isSubject && in.atEntry }); i >= 0 {
		copy(m.all[i].probeSlots, m.probeSlots)
		m.enter(m.all[i])
	}
}
