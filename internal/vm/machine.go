// Package vm runs an unmodified x86-64 Linux program on one input, and says what
// happened. It joins the translator, the emulated kernel and the checked heap.
package vm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/suppress"
	"symfuzz/internal/vm/deep"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Mode trades speed for detail.
type Mode = jit.Mode

// The modes.
const (
	// Fast is for fuzzing. It goes on after an error where it can.
	Fast = jit.Fast
	// Exact is for replaying, confirming and solving. It checks every access, and stops at the first error.
	Exact = jit.Exact
)

// DefaultMemoryLimit is about all that the guest's address space holds.
const DefaultMemoryLimit = 1 << 30

// Config describes a program and how to run it.
type Config struct {
	Program        *program.Program
	Args           []string // with the program's name
	Env            []string
	Input          linux.Channel
	Stdout, Stderr io.Writer // nil discards
	// Dialogue, unless it is nil, is told of each message from the peer, and of what the program sends to it.
	Dialogue    func(fromPeer bool, data []byte)
	MemoryLimit uint64 // in bytes; 0 is DefaultMemoryLimit
	// Timeout bounds a run by the clock; 0 is no bound. Start-up gets startupGrace more.
	Timeout time.Duration
	Mode    Mode
	Checks  Checks
	// Deep makes an Exact machine follow which variable each pointer was derived from, and which bytes are set.
	// That is some twenty times slower. Such a machine is not for Step and Resume.
	Deep bool
	// LogComparisons lets a Fast machine log what the program compares, and where its Watched instructions go.
	LogComparisons bool
	// Probes lists, for each target and each of its sites, the instructions that count as running the site.
	Probes [][][]program.Location
	// Contexts lists, for the first targets, groups of calls. Result.InContext says whether the last site ran under one call of each.
	Contexts [][][]program.Location
	// Watched are instructions whose accesses can set Result.Suspect. Only the first jit.MaxWatched count.
	Watched []program.Location
	// WantsStack, unless it is nil, picks the calls of a watched instruction that matter most.
	WantsStack func([]program.Location) bool
	Edges      *EdgeTable // optional
	// SnapshotBefore names functions whose calls a debugger must see from their start.
	// A call of one before the first look at the input is where the snapshot is taken.
	SnapshotBefore []string
	// DeferSnapshot takes a harness's snapshot where it first needs its input. The edges before that are in no run's Hits.
	// Such a machine is not for Step and Resume.
	DeferSnapshot bool
	// Clocked gives an Exact machine a clock, and its errors their times. Such a machine is not for Step and Resume.
	Clocked bool
	// Monitor, unless it is nil, is called when Program is loaded, at the start of each run, and then as it asks to be.
	// It may look at the machine, and returns false to end the run.
	Monitor func(*Machine) (goOn bool)
	// ListInstructions fills in Result.Ran.
	ListInstructions bool
	Suppressions     suppress.List
	// Notice is told once of each check that is off, and each unsupported thing that the program asks for.
	Notice func(string)
	// Cancel, once closed, interrupts start-up and every run.
	Cancel   <-chan struct{}
	Recorder Recorder // optional
}

// startupGrace covers translating the loader and the constructors of a large program.
const startupGrace = 5 * time.Second

// Machine runs one program. It is for one goroutine at a time, Interrupt aside.
type Machine struct {
	config Config
	kernel *linux.Kernel
	*image // of the running process; between runs, one that runs Config.Program if there has been any
	images
	// comparisons is nil unless Config.LogComparisons is set.
	comparisons *comparisonLog

	probes
	limits
	checker
	tracer
	debugger
	deferral
	clock
	mutation mutation

	input       []byte
	result      Result
	spent       spent
	ended       bool
	dirtyStack  bool
	dirtyHeap   bool
	lazyBinding bool
	muted       bool // the program's output is discarded
	hidesString bool // the input is an argument or a variable, and nothing has looked at it
	snapshot    *snapshot
	interrupted atomic.Bool
	noticed     map[string]bool
	unwanted    map[[2]uint64]int // how often a watched instruction has used an address on other stacks
}

// snapshot is the machine's own part of the state before the first look at the input.
type snapshot struct {
	image  *image
	regs   x86.Regs
	probes []byte
	errors int
	time   uint64
	// These are those of the Result.
	ran         []uint64
	suppressed  []*suppress.Rule
	strayWrite  bool
	movesFrames bool
	// afterRefusal says that start-up went on without something unsupported.
	afterRefusal bool
}

// New loads a program and runs it until it first looks at its input.
func New(config Config) (*Machine, error) { return start(config, guard{}) }

// start is New with a guard to watch.
func start(config Config, watch guard) (*Machine, error) {
	config.MemoryLimit = cmp.Or(config.MemoryLimit, DefaultMemoryLimit)
	config.Edges = cmp.Or(config.Edges, new(EdgeTable))
	m, err := boot(config, watch, false)
	if errors.Is(err, errLoader) {
		// Binding every symbol at once fails where an unused one is missing.
		m, err = boot(config, watch, true)
	}
	if err == nil && m.deferred && (m.snapshot == nil || m.snapshot.errors > 0) {
		// A harness that ends or errs whatever its input is does so in every run.
		m.Close()
		config.DeferSnapshot = false
		return start(config, watch)
	}
	return m, err
}

var errLoader = errors.New("the dynamic loader cannot start the program")

func boot(config Config, watch guard, lazyBinding bool) (_ *Machine, err error) {
	m := &Machine{config: config, lazyBinding: lazyBinding, hidesString: config.Input.IsString(), noticed: map[string]bool{}, unwanted: map[[2]uint64]int{}}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	if err = m.layOutProbes(); err != nil {
		return nil, err
	}
	m.tracing, m.checkers = config.Mode == Exact, map[*program.Module]*deep.Checker{}
	if m.image, err = m.newImage(m.addExecutable(cmp.Or(config.Program.Launcher, config.Program), config.Env)); err != nil {
		return nil, err
	}
	if err = m.prepareImage(); err != nil {
		return nil, err
	}

	// The loader's complaints are held back, since a second attempt may do better.
	var early bytes.Buffer
	first := command(config)
	first.Stdout, first.Stderr, first.Host, first.LazyBinding = config.Stdout, &early, (*observer)(m), lazyBinding
	if m.kernel, err = linux.Exec(m.space, m.regs, m.withFuzzerRuntime(first)); err != nil {
		return nil, err
	}
	m.watch(watch)
	m.startClock(startupGrace)
	m.cpu.SetBreakpoint(m.kernel.Entry(), true)
	m.runToStop()
	if !m.atEntry && m.ended && m.result.End == Exited && m.result.Status == loaderFailed {
		return nil, fmt.Errorf("%w: %s; install what it lacks, or set LD_LIBRARY_PATH", errLoader, strings.TrimSpace(early.String()))
	}
	m.kernel.SetOutput(config.Stdout, config.Stderr)
	m.cpu.SetDiscarded(m.kernel.Discarded())
	if config.Stderr != nil {
		_, _ = early.WriteTo(config.Stderr) // like the program's other output, it may go unread
	}
	if !m.ended {
		// A library's constructor may look at an argument or a variable before the entry point.
		lookedEarly := !m.atEntry
		if m.startChecks(); !lookedEarly {
			m.runToSnapshot()
		}
	}
	switch {
	case !m.ended:
		m.takeSnapshot()
	case !lazyBinding && slices.ContainsFunc(m.all, func(in *image) bool { return in.spawned && in.isSubject && !in.atEntry }):
		return nil, errLoader
	default:
		m.finish()
	}
	return m, m.space.Failure()
}

// loaderFailed is the status with which the dynamic loader gives up.
const loaderFailed = 127

// startChecks is called when the loader has done its work.
func (m *Machine) startChecks() {
	m.atEntry = true
	m.SetAlarm(m.alarm)
	m.noticeUncheckedBounds()
	m.startDeepChecks()
	m.guardGlobals()
	m.watch(m.watched)
	if m.snapshot == nil && m.isSubject && m.program.Harness == 0 {
		for _, name := range m.config.SnapshotBefore {
			for _, addr := range m.Lookup(name) {
				m.cpu.SetBreakpoint(addr, true)
				m.earlyStops = append(m.earlyStops, addr)
			}
		}
	}
}

func (m *Machine) runToSnapshot() {
	if m.config.Program.Harness == 0 {
		m.runToStop()
		return
	}
	if m.startHarness(); !m.ended {
		m.guardGlobals()
		m.runToStop()
	}
	if m.config.DeferSnapshot && m.config.Program.Call == nil && !m.HasMutator() && !m.ended {
		m.deferSnapshot()
	}
}

// Close releases the machine's memory.
func (m *Machine) Close() {
	if m.kernel != nil {
		m.kernel.Close()
	}
	for _, in := range m.all {
		in.space.Close()
	}
}

// Interests returns what the program turned to before it looked at its input, or ended.
func (m *Machine) Interests() linux.Interests { return m.kernel.Interests() }

// ReadsInput reports whether the program looked at its input. If it ended first, every run gives that ending.
func (m *Machine) ReadsInput() bool { return m.snapshot != nil }

// SnapshotTime returns the time at which runs start, or Never if the program has not looked at its input.
func (m *Machine) SnapshotTime() uint64 {
	if m.snapshot == nil {
		return Never
	}
	return m.snapshot.time + 1
}

// IsDeferred reports whether Config.DeferSnapshot has had an effect.
func (m *Machine) IsDeferred() bool { return m.deferred }

func (m *Machine) takeSnapshot() {
	m.snapshot = &snapshot{image: m.image, regs: *m.regs, probes: slices.Clone(m.probeSlots), errors: len(m.result.Errors), afterRefusal: m.kernel.Refusal() != "", movesFrames: m.movesFrames}
	m.snapshotImages()
	m.kernel.Snapshot()
	m.setTracing(false)
	m.startComparisonLog()
	m.ended = true // so that the first run starts with fresh counters
	m.finish()
	s, r := m.snapshot, &m.result
	s.time, s.ran, s.suppressed, s.strayWrite = m.Now(), slices.Clone(r.Ran), slices.Clone(r.Suppressed), r.StrayWrite
}

// Start returns to the snapshot with a new input. Resume or Step then goes on from there.
func (m *Machine) Start(input []byte) {
	if m.snapshot == nil {
		return
	}
	if !m.ended {
		m.finish()
	}
	m.restoreImages()
	m.kernel.Restore()
	m.cpu.SetDiscarded(m.kernel.Discarded())
	if m.comparisons != nil {
		m.comparisons.restart()
	}
	if m.input = input; m.config.Program.Harness == 0 || m.config.Program.Call.ReadsFile() {
		m.kernel.SetInput(input)
	}
	if *m.regs = m.snapshot.regs; m.dirtyStack {
		m.soilStack()
	}
	copy(m.probeSlots, m.snapshot.probes)
	r := &m.result
	*r = Result{Errors: r.Errors[:m.snapshot.errors], Hits: r.Hits[:0], Stages: r.Stages, Started: r.Started, InContext: r.InContext}
	r.Ran, r.Suppressed, r.StrayWrite = slices.Clip(m.snapshot.ran), slices.Clip(m.snapshot.suppressed), m.snapshot.strayWrite
	m.alarm, m.watchHit, m.lastRead = 0, nil, access{}
	m.setClock(m.image, m.snapshot.time)
	m.spent, m.movesFrames, m.faults = spent{}, m.snapshot.movesFrames, m.faults[:0]
	m.ended, m.badAccesses, m.damaged, m.watched, m.lastWriter = false, 0, guard{}, guard{}, nil
	m.interrupted.Store(false)
	m.startClock(0)
	if m.config.Input.IsString() {
		m.placeString()
	}
	if m.beginRecord(input); m.deferred && !m.ended {
		if m.fillPlaceholders(); m.ended {
			m.finish()
		}
	}
}

// Run runs the program on an input. The result is valid until the next run.
func (m *Machine) Run(input []byte) *Result {
	m.Start(input)
	return m.runToEnd()
}

func (m *Machine) runToEnd() *Result {
	if !m.ended {
		for !m.ended {
			m.runToStop()
		}
		// A greedy run's memory must not wait for this machine's next, while others repeat the input.
		const greedy = 4 << 20 / mem.PageSize
		if m.finish(); m.spent.freshPages > greedy {
			m.restoreMemory()
		}
	}
	return &m.result
}

// Result returns the result of the run that has ended.
func (m *Machine) Result() *Result { return &m.result }

// Interrupt ends the run under way. It may be called from any goroutine.
func (m *Machine) Interrupt() { m.interrupted.Store(true) }

// end ends the run, unless it has ended already.
func (m *Machine) end(how End) {
	if !m.ended {
		m.ended, m.result.End = true, how
	}
}

func (m *Machine) fail(err error) {
	if !m.ended {
		m.result.Failure = err
		m.end(Failed)
	}
}

// finish completes the result.
func (m *Machine) finish() {
	m.noteRoutineCalls()
	m.endRecord()
	r := &m.result
	for _, in := range m.all {
		m.collect(in)
	}
	r.Cost, r.Peak, r.Refusal = m.totalCost(), m.peak(), m.kernel.Refusal()
	r.Errors, m.leaks = append(r.Errors, m.leaks...), m.leaks[:0]
	if r.StackDepth = m.stackDepth(m.regs.GPR[x86.RSP]); m.comparisons != nil {
		m.comparisons.finish(r)
	}
	for _, rule := range r.Suppressed {
		rule.Runs.Add(1)
	}
	m.readContexts()
	m.readStages()
	if err := m.space.Failure(); err != nil {
		r.End, r.Failure, r.Errors = Failed, err, nil
	}
	m.showSubject()
}
