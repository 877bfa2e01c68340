package vm

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/program"
	"symfuzz/internal/suppress"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

const (
	// maxErrors bounds the different errors of one run that do damage, and maxBadAccesses their repeats.
	maxErrors      = 8
	maxBadAccesses = 256
	// maxRecoverable bounds the others, leaks aside. They count as the same if recoverableDepth
	// frames are, or one place in a recursion would crowd out all that comes after it.
	maxRecoverable, recoverableDepth = 64, 6

	maxFrames = program.MaxStack
)

// checker holds a run's errors, in storage that the next run reuses.
type checker struct {
	function    Func   // the replaced function under way
	syscallPC   uint64 // the system call under way
	deepOrigin  origin // of the access that the deep checker is judging
	lastRead    access // that the machine has made for the guest, unless a write has followed
	movesFrames bool   // the program has put one return address in the place of another
	faults      []handledFault
	badAccesses int
	// damaged is an overwritten guard that was found with the first error, or the zero guard.
	damaged  guard
	stacks   [maxErrors + maxRecoverable][maxFrames]program.Location
	objects  [maxErrors + maxRecoverable]Object
	verdicts map[uint64]*suppress.Rule // by the hash of an error; nil for one that is not suppressed
	leakChecker
}

// origin says where an error happened. With no pc, that is in the function just called.
type origin struct {
	pc       uint64
	inst     *x86.Inst
	function Func
	// stack, unless it is nil, has the addresses of an instruction that the CPU has passed, and of its callers.
	stack []uint64
}

var errCrashAfterRefusal = errors.New("the program crashed after it was refused something unsupported, so that does not count as its bug")

const startupRefusalCaveat = "something unsupported was refused while the program started, so check that this input fails natively too"

// report records an error after which the program could go on.
func (m *Machine) report(e Error, from origin) {
	if !e.Kind.IsRecoverable() {
		m.reportUnresolvedFault()
	}
	if m.ended {
		return
	}
	if m.kernel.Refusal() != "" && e.Kind.IsSignal() {
		// The program may be failing over what was refused, which natively would have worked.
		m.fail(errCrashAfterRefusal)
		return
	}
	if m.isHandledTrap(e.Kind, from) {
		m.fail(fmt.Errorf("the program's generated code raises %s on purpose, and calling its handler for that is not supported", e.Kind))
		return
	}
	if e.Kind.IsRecoverable() {
		m.recover(e, from)
		return
	}
	if !m.record(e, from) {
		m.charge(unwindCost)
		return
	}
	m.charged += unwindCost // not by charge, which might end the run as a hang
	if m.badAccesses++; m.config.Mode == Exact || m.badAccesses == maxBadAccesses || m.result.damagingErrors() == maxErrors {
		m.end(Crashed)
	}
}

// recover records an error that damages nothing, if there is room. The run goes on in any case.
func (m *Machine) recover(e Error, from origin) {
	if len(m.result.Errors)-m.result.damagingErrors() == maxRecoverable {
		m.notice(fmt.Sprintf("a run has more than %d errors that it can go on after, and the rest of those are not reported", maxRecoverable))
		return
	}
	m.record(e, from)
	m.charge(unwindCost)
}

func (r *Result) damagingErrors() (n int) {
	for i := range r.Errors {
		if !r.Errors[i].Kind.IsRecoverable() {
			n++
		}
	}
	return n
}

// Damaged reports whether the run had an error that is not recoverable.
func (r *Result) Damaged() bool { return r.damagingErrors() > 0 }

// Independent returns the errors that cannot follow from an earlier one: all up to and with the first that does damage.
func (r *Result) Independent() []Error {
	for i := range r.Errors {
		if !r.Errors[i].Kind.IsRecoverable() {
			return r.Errors[:i+1]
		}
	}
	return r.Errors
}

// crash records an error that ends the run.
func (m *Machine) crash(e Error, from origin) {
	m.report(e, from)
	m.end(Crashed)
}

// record reports false for an error that is suppressed.
func (m *Machine) record(e Error, from origin) bool {
	n := len(m.result.Errors)
	e.Function, e.Stack = string(from.function), m.stack(m.stacks[n][:0], from.pc)
	if from.stack != nil {
		e.Stack = m.stacks[n][:min(len(from.stack), maxFrames)]
		for i := range e.Stack {
			e.Stack[i], _ = m.Locate(from.stack[i])
		}
	}
	if e.Time = m.timeOf(from); m.suppresses(&e) || m.suppressesWithoutTailCalls(e, from) {
		return false
	}
	depth := maxFrames
	if e.Kind.IsRecoverable() {
		depth = recoverableDepth
	}
	repeats := func(old Error) bool {
		return old.Kind == e.Kind && slices.Equal(old.Stack[:min(len(old.Stack), depth)], e.Stack[:min(len(e.Stack), depth)])
	}
	if slices.ContainsFunc(m.result.Errors, repeats) {
		return true
	}
	if e.Kind.IsSignal() && m.snapshot != nil && m.snapshot.afterRefusal {
		e.Detail = startupRefusalCaveat
	}
	if o, ok := m.blamedObject(e, from.inst); ok {
		m.objects[n] = m.withHistory(o)
		e.Object = &m.objects[n]
	}
	if m.config.Mode == Exact && m.damaged.addr == 0 && from.stack == nil && !e.Kind.IsRecoverable() && !m.result.Damaged() {
		m.damaged = m.firstDamagedGuard()
	}
	m.result.Errors = append(m.result.Errors, e)
	return true
}

// blamedObject prefers, for an overflow, the object that the base register points into:
// a far index may land beside another.
func (m *Machine) blamedObject(e Error, inst *x86.Inst) (Object, bool) {
	if e.Kind == HeapBufferOverflow && inst != nil {
		operand, _ := inst.Memory()
		base := m.regs.Get(operand.Base)
		if o, ok := m.Object(base); ok && base-o.Addr < o.Size {
			return o, true
		}
	}
	if e.Kind == SEGV {
		return Object{}, false
	}
	return m.Object(e.Addr)
}

// Object returns the heap object that holds an address, or else the closest one if the address is in the heap.
func (m *Machine) Object(addr uint64) (Object, bool) {
	o, ok := m.heap.Nearest(addr)
	return Object{Addr: o.Addr, Size: o.Size, Freed: o.Freed}, ok
}

// addressError classifies an access by its first bad byte.
func (m *Machine) addressError(a access, bad uint64) Error {
	const frameReach = 64 << 10
	e := Error{Kind: SEGV, Write: a.write, Addr: bad, Size: a.size}
	sp := m.regs.GPR[x86.RSP]
	_, isMapped := m.space.Perm(bad)
	belowMainStack := mem.StackTop-2*mem.StackSize <= bad && bad < mem.StackTop-mem.StackSize
	switch o, inHeap := m.heap.Nearest(bad); {
	case inHeap && o.Freed && o.Contains(bad):
		e.Kind = HeapUseAfterFree
	case inHeap && !o.Contains(bad):
		e.Kind = HeapBufferOverflow
	case belowMainStack && bad+frameReach > sp, isMapped && bad-sp+frameReach < 2*frameReach:
		e.Kind = StackOverflow
	case bad < mem.PageSize:
		e.Detail = "the address points to the zero page"
	}
	return e
}

func (m *Machine) badAddress(a access, from origin) {
	bad, _ := m.firstInaccessible(a)
	m.crash(m.addressError(a, bad), from)
}

var signalKinds = map[unix.Signal]Kind{
	unix.SIGSEGV: SEGV, unix.SIGBUS: BUS, unix.SIGFPE: FPE, unix.SIGILL: ILL, unix.SIGTRAP: TRAP, unix.SIGABRT: ABRT,
}

// fault explains a signal that the host's CPU raised at RIP.
func (m *Machine) fault(signal unix.Signal) action {
	inst, err := m.Inst()
	if err != nil {
		m.wildJump()
		return proceed
	}
	e, from := Error{Kind: signalKinds[signal]}, origin{pc: inst.Addr, inst: inst}
	switch signal {
	case unix.SIGILL:
		// The instruction is a valid one, so the fault is the host's, not the program's.
		m.cannotRun(inst.Addr, "this machine's CPU does not have the instruction "+inst.Mnemonic())
		return proceed
	case unix.SIGFPE:
		e.Detail = "division by zero, or a quotient that does not fit"
	case unix.SIGSEGV, unix.SIGBUS:
		m.paddingFault(from)
		for _, a := range m.accesses(inst, nil) {
			a.write = a.write || inst.Access() == x86.ReadWrite
			if !m.accessible(a) {
				if jit.KeepsRegistersAtFault(inst) && m.deliverFault(a, from) {
					return redirect
				}
				m.badAddress(a, from)
				return proceed
			}
			e.Write, e.Addr, e.Size = a.write, a.addr, a.size
		}
		e.Kind, e.Detail = SEGV, "the CPU refused the operand of "+inst.Mnemonic()+", which may need alignment"
	}
	m.crash(e, from)
	return proceed
}

// killed ends a run whose program sent itself a fatal signal.
func (m *Machine) killed(signal unix.Signal) {
	if kind, isError := signalKinds[signal]; isError {
		m.crash(Error{Kind: kind}, origin{pc: m.syscallPC})
	} else {
		m.exit(linux.KilledStatus + int(signal))
	}
}

// wildJump reports a transfer to memory that holds no code.
func (m *Machine) wildJump() {
	var from origin
	if inst, err := m.cpu.Decode(m.cpu.LastBranch()); err == nil && inst.Flow() != x86.FlowIndirectCall {
		from.pc = inst.Addr // a call is on the stack already
	}
	m.crash(Error{Kind: SEGV, Addr: m.regs.RIP, Detail: "control went to an address that holds no code"}, from)
}

func (m *Machine) badReturn(pushed uint64) {
	slot := m.regs.GPR[x86.RSP] - 8
	if !m.result.Damaged() {
		m.damaged = returnAddressAt(slot)
	}
	m.crash(Error{Kind: StackBufferOverflow, Write: true, Addr: slot, Detail: "a function called from here had its return address overwritten"}, origin{pc: pushed - 1})
}
