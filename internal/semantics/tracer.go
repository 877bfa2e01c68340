// Package semantics says what each instruction and library function does to symbolic values.
//
// A Tracer runs one input on a machine, and keeps terms over the input's bytes beside the
// machine's state. The real CPU computes that state; the tracer only builds terms from the state
// before each step, and drops any whose value then differs from the CPU's. Code runs translated
// whenever no live register is symbolic, until it touches a symbolic byte.
package semantics

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/expr"
	"symfuzz/internal/vm"
	"symfuzz/internal/x86"
)

// Stats counts the work of one run.
type Stats struct {
	// Steps counts the instructions that were interpreted, and Resumes the returns to translated code.
	Steps, Resumes uint64
	// Concretized counts Concretization events. Mismatches counts those for a term that
	// disagreed with the CPU, as after a signal, or for the payload of a NaN.
	Concretized, Mismatches uint64
}

// stopReason says who wants the machine to stop at an address.
type stopReason uint8

const (
	stopForListener stopReason = 1 << iota
	stopForModel
	stopForFence
)

// Tracer makes concolic runs on one machine. It is for one goroutine at a time.
type Tracer struct {
	m           *vm.Machine
	code        code
	stops       map[uint64]stopReason
	intercepted map[uint64]function
	tables      map[tableKey]cachedTable
	// runtimeCallers caches call.fromRuntime.
	runtimeCallers map[uint64]bool
	// needlessStops counts towards removing the posts of fences.
	needlessStops int
	// stdin caches call.standardInput.
	stdin uint64
	step  step

	// The rest describes the current run.
	terms     terms
	listener  Listener
	cpu       *x86.Regs
	process   // the running one, whose own copy in processes is stale
	processes map[vm.AddressSpace]process
	space     vm.AddressSpace
	thread    *thread
	threadID  uint64
	assumed   map[*expr.Term]bool
	bounds    map[*expr.Term]arc // learned from the path condition
	fence     fence
	// inputLength bounds what a length can cover, however much the program asks for.
	inputLength uint64
	// idle counts the instructions interpreted since the last that met symbolic data.
	idle int
	// arrived, if set, is told of input bytes that reach memory.
	arrived             func([]cell)
	stopped, forgetting bool
	stats               Stats
}

// New returns a Tracer for a machine in Exact mode, whose breakpoints it takes over.
func New(m *vm.Machine) *Tracer {
	t := &Tracer{
		m:              m,
		code:           code{m: m, decoded: map[uint64]*instruction{}},
		stops:          map[uint64]stopReason{},
		intercepted:    map[uint64]function{},
		tables:         map[tableKey]cachedTable{},
		runtimeCallers: map[uint64]bool{},
		process:        newProcess(m),
		processes:      map[vm.AddressSpace]process{},
		assumed:        map[*expr.Term]bool{},
		bounds:         map[*expr.Term]arc{},
	}
	t.FindFunctions()
	return t
}

// FindFunctions looks for those that have models. It is called again if the program was not loaded when the Tracer was made.
func (t *Tracer) FindFunctions() {
	if !t.m.InProgram() {
		return
	}
	if len(t.m.Lookup("__cxa_throw")) > 0 {
		t.code.afterCall = calleeSaved
	}
	t.intercept()
}

// SetBreakpoint asks for a Breakpoint event each time the instruction at addr is about to run, in every run.
func (t *Tracer) SetBreakpoint(addr uint64) { t.setStop(addr, stopForListener, true) }

// ClearBreakpoint undoes SetBreakpoint.
func (t *Tracer) ClearBreakpoint(addr uint64) { t.setStop(addr, stopForListener, false) }

func (t *Tracer) setStop(addr uint64, reason stopReason, on bool) {
	before := t.stops[addr]
	switch {
	case on:
		if t.stops[addr] = before | reason; before == 0 {
			t.m.SetBreakpoint(addr)
		}
	case before == reason:
		delete(t.stops, addr)
		t.m.ClearBreakpoint(addr)
	case before != 0:
		t.stops[addr] = before &^ reason
	}
}

// Stop ends the run where it stands. The listener hears no more of it.
func (t *Tracer) Stop() { t.stopped, t.listener = true, Ignore{} }

// Forget makes everything concrete once the current instruction has run. Input that is read later is still tracked.
func (t *Tracer) Forget() { t.forgetting = true }

// Stats describes the current or the last run.
func (t *Tracer) Stats() Stats { return t.stats }

// ObjectSize returns the size of the heap object that starts at base, if that depends on the input.
func (t *Tracer) ObjectSize(base uint64) (*expr.Term, bool) {
	size, ok := t.sizes[base]
	return size, ok
}

// Run traces one run of input, which must be the Builder's input. Unless the
// listener stopped it, the machine's Result then says how the run ended.
func (t *Tracer) Run(b *expr.Builder, input []byte, l Listener) (stopped bool) {
	t.m.Start(input)
	t.reset(b, l)
	t.inputLength = uint64(len(input))
	for t.receive(t.m.Placed()); !t.stopped; {
		if t.advance().Kind == vm.Ended {
			break
		}
	}
	return t.stopped
}

func (t *Tracer) reset(b *expr.Builder, l Listener) {
	t.terms, t.listener, t.cpu = terms{b}, l, t.m.Regs()
	t.step.Tracer, t.step.terms = t, t.terms
	t.memory.reset()
	t.space = t.m.AddressSpace()
	clear(t.processes)
	clear(t.threads)
	clear(t.assumed)
	clear(t.bounds)
	clear(t.sizes)
	t.thread, t.arrived, t.fence = nil, nil, fence{}
	t.idle, t.stopped, t.forgetting, t.stats = 0, false, false, Stats{}
}

// advance runs the next instruction or replaced function, and as much after it as needs no interpreting.
func (t *Tracer) advance() vm.Event {
	if t.switchProcess(); !t.m.InProgram() {
		return t.m.Resume()
	}
	t.switchThread()
	t.unwind()
	pc := t.cpu.RIP
	reasons := t.stops[pc]
	if reasons != 0 {
		t.arrive(pc, reasons)
	}
	if t.stopped {
		return vm.Event{}
	}
	if t.forgetting {
		t.forget()
	}
	if name, ok := t.m.Replaced(pc); ok {
		return t.runReplaced(string(name))
	}
	inst := t.code.at(pc)
	if inst == nil {
		return t.stepMachine() // which reports the fault
	}
	th := t.thread
	if th.symbolic != 0 {
		th.symbolic &= t.code.liveAt(inst)
	}
	inspect := reasons&stopForListener != 0
	switch {
	case inspect || inst.uses&th.symbolic != 0 || t.touchesMarks(inst):
		t.idle = 0
		return t.step.run(inst, inspect)
	case th.symbolic == 0 || t.fence.shelters(pc, th.symbolic):
		return t.resume()
	}
	return t.pass(inst)
}

func (t *Tracer) switchThread() {
	if t.thread != nil && t.threadID == t.cpu.FSBase {
		return
	}
	t.threadID = t.cpu.FSBase
	if t.threads[t.threadID] == nil {
		t.threads[t.threadID] = new(thread)
	}
	t.thread = t.threads[t.threadID]
}

func (t *Tracer) arrive(pc uint64, reasons stopReason) {
	if reasons&stopForListener != 0 {
		t.listener.Breakpoint(pc)
	}
	if reasons&stopForFence != 0 && t.thread.symbolic == 0 {
		t.stoppedNeedlessly()
	}
	if reasons&stopForModel != 0 && !t.thread.muted {
		f := t.intercepted[pc]
		f.model(t.newCall(f.name))
	}
}

func (t *Tracer) forget() {
	t.forgetting = false
	t.memory.eraseAll()
	clear(t.sizes)
	for _, th := range t.threads {
		th.symbolic, th.muted, th.frames = 0, false, nil
	}
	t.arrived = nil
}

func (t *Tracer) touchesMarks(inst *instruction) bool {
	if _, ok := inst.StringSize(); ok {
		return true
	}
	if inst.Access() != x86.NoAccess && t.memory.marked(inst.Address(t.cpu), uint64(inst.MemBytes)) {
		return true
	}
	addr, size, _ := inst.stackAccess(t.cpu)
	return t.memory.marked(addr, size)
}

// pass runs an instruction that meets no symbolic data, while a register holds some.
func (t *Tracer) pass(inst *instruction) vm.Event {
	t.idleAt(inst.Addr)
	event := t.stepMachine()
	t.retire(inst)
	return event
}

// retire does for the registers what any instruction does that has just run.
func (t *Tracer) retire(inst *instruction) {
	th := t.thread
	th.symbolic &^= inst.defs
	switch inst.Op {
	case x86asm.CALL:
		t.park(inst)
	case x86asm.VZEROUPPER:
		for n := range (th.symbolic & allVectors >> firstVector).members() {
			th.setVector(n, th.vectors[n][:xmmSize])
		}
	}
}

func (t *Tracer) stepMachine() vm.Event {
	t.stats.Steps++
	return t.receive(t.m.Step())
}

func (t *Tracer) resume() vm.Event {
	t.stats.Resumes++
	t.memory.eraseDeadStack(t.cpu.GPR[x86.RSP])
	return t.receive(t.m.Resume())
}

// receive makes symbolic the input bytes that an event brought.
func (t *Tracer) receive(event vm.Event) vm.Event {
	if event.Kind == vm.Forked {
		t.processes[event.Child] = t.clone()
	}
	if event.Kind != vm.Input {
		return event
	}
	for _, in := range event.Inputs {
		cells := t.memory.cells(in.Addr, uint64(in.Len))
		for i := range cells {
			cells[i].term = nil
			if offset := int(in.Offset) + i; t.listener.Tracked(offset) {
				split(cells[i:i+1], t.terms.Input(offset))
			}
		}
		t.memory.store(in.Addr, cells)
		if t.arrived != nil {
			t.arrived(cells)
		}
	}
	return event
}

// register returns a general register as a term.
func (t *Tracer) register(reg x86.GPR) *expr.Term {
	if t.thread.symbolic&(1<<reg) != 0 {
		return t.thread.general[reg]
	}
	return t.terms.word(t.cpu.GPR[reg])
}

// verify drops the terms of those registers in set that no longer agree with the CPU.
func (t *Tracer) verify(site Site, set regSet) {
	if wrong := t.thread.disagreeing(t.cpu, set); wrong != 0 {
		t.thread.symbolic &^= wrong
		t.mismatch(site)
	}
}

// commit records cells that the machine should have written at addr.
func (t *Tracer) commit(site Site, addr uint64, cells []cell) {
	actual, ok := t.m.Memory().Readable(addr, uint64(len(cells)))
	switch {
	case !ok:
	case agree(cells, actual):
		t.memory.store(addr, cells)
	default:
		t.mismatch(site)
	}
}

func (t *Tracer) concretize(site Site, what string) {
	t.stats.Concretized++
	t.listener.Concretize(Concretization{site, what})
}

func (t *Tracer) mismatch(site Site) {
	t.stats.Mismatches++
	t.concretize(site, "term differs from the CPU")
}

// branch reports a choice, given the condition for going to target.
func (t *Tracer) branch(site Site, cond *expr.Term, target, otherwise uint64) {
	if cond.IsConst() {
		return
	}
	if !holds(cond) {
		cond, target, otherwise = t.terms.Not(cond), otherwise, target
	}
	t.listener.Branch(Branch{site, cond, target, otherwise})
	t.learn(cond)
}

func (t *Tracer) assume(a Assumption) {
	if !a.Cond.IsConst() && !t.assumed[a.Cond] {
		t.assumed[a.Cond] = true
		t.listener.Assume(a)
		t.learn(a.Cond)
	}
}

// pin assumes that a term keeps its value, and returns that.
func (t *Tracer) pin(site Site, kind AssumptionKind, term *expr.Term) uint64 {
	t.assume(Assumption{Site: site, Cond: t.terms.is(term, term.Value()), Kind: kind, Pinned: term})
	return term.Value()
}

// pinLength is pin for the length of the data at addr.
func (t *Tracer) pinLength(site Site, length *expr.Term, addr uint64) uint64 {
	n := length.Value()
	if cond := t.terms.is(length, n); !cond.IsConst() && !t.assumed[cond] {
		var covers Range
		if n <= t.inputLength && t.memory.marked(addr, n) {
			covers, _ = inputRange(t.terms.Builder, t.memory.cells(addr, n))
		}
		t.assume(Assumption{site, cond, PinLength, length, covers})
	}
	return n
}

// access reports a use of memory, if another input might move it out of its object.
func (t *Tracer) access(site Site, addr, size *expr.Term, write bool) {
	if symbolic(addr) || symbolic(size) || t.inSymbolicObject(addr.Value()) {
		t.listener.Access(Access{site, addr, size, write})
	}
}

func (t *Tracer) inSymbolicObject(addr uint64) bool {
	if len(t.sizes) == 0 {
		return false
	}
	object, ok := t.objectAround(addr)
	return ok && t.sizes[object.Addr] != nil
}

// objectAround returns the heap object that holds addr, or ends there.
func (t *Tracer) objectAround(addr uint64) (vm.Object, bool) {
	object, ok := t.m.Object(addr)
	return object, ok && addr-object.Addr <= object.Size
}
