package vm

import (
	"errors"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/x86"
)

// action is what to do after a stop of the CPU.
type action = jit.Action

const (
	proceed  = jit.Continue
	redirect = jit.Redirect
	pause    = jit.Return // the debugger's event says why
)

// runToStop runs from RIP until the run ends or pauses.
func (m *Machine) runToStop() {
	for m.runImage(); m.image != m.running && !m.ended; {
		m.runImage()
	}
}

// runImage is runToStop, but also returns when another image is to run.
func (m *Machine) runImage() {
	m.running = m.image
	m.cpu.Run(m.onStop)
}

func (m *Machine) onStop(stop jit.Stop) (next action) {
	if m.hidesString && m.looksAtString(stop) {
		return pause
	}
	switch {
	case m.deep != nil:
		next = m.handleDeeply(stop)
	case len(m.watchpoints) > 0 && (stop.Reason == jit.Replaced || stop.Reason == jit.Emulate):
		next = m.handleWatched(stop)
	default:
		next = m.handle(stop)
	}
	if m.ended || m.image != m.running || next == redirect && m.stepping {
		return pause
	}
	return next
}

func (m *Machine) handle(stop jit.Stop) action {
	if m.asan != nil && (stop.Reason == jit.Check || stop.Reason == jit.Fault) && m.failWildCheck() {
		return redirect
	}
	switch stop.Reason {
	case jit.Replaced:
		return m.callReplacement(stop.Target)
	case jit.Emulate:
		return m.emulate(stop.Target)
	case jit.Check:
		return m.checkInstruction()
	case jit.Tick:
		return m.tick(stop.Edge)
	case jit.Breakpoint:
		return m.breakpoint()
	case jit.Alarm:
		return m.ringAlarm()
	case jit.Stepped:
		return pause
	case jit.Indirect:
		m.noteIndirect(m.regs.RIP, stop.Target)
	case jit.TailCall:
		m.noteTailCall(stop.Target)
	case jit.BadReturn:
		m.returnedElsewhere(stop.Target)
		return redirect
	case jit.LogFull:
		if m.comparisons != nil {
			m.comparisons.take()
		} else {
			m.cpu.TakeLog() // the deep checks start at the entry point
		}
	case jit.NewAddress:
		m.judgeNewAddress()
	case jit.BadPadding:
		m.badPadding()
	case jit.Invalid:
		m.invalidInstruction()
	case jit.NoCode:
		if m.awaitsLibrary() {
			return pause
		}
		m.wildJump()
	case jit.Fault:
		defer m.charge(faultCost)
		return m.fault(stop.Signal)
	default:
		m.fail(m.cpu.Failure())
	}
	return proceed
}

func (m *Machine) breakpoint() action {
	if m.regs.RIP == m.kernel.Entry() {
		return m.enterProgram()
	}
	if m.panicked() || m.enteredExit() {
		return proceed
	}
	if m.snapshot == nil {
		return pause // for Config.SnapshotBefore
	}
	return m.raise(Event{Kind: Breakpoint})
}

// enterProgram is for the entry point. Only the first process loses its breakpoint there, since that discards all translations.
func (m *Machine) enterProgram() action {
	switch m.kernel.AtEntry(); {
	case m.atEntry:
		return proceed
	case m.spawned:
		m.startChecks()
		return redirect
	}
	m.atEntry = true
	m.cpu.SetBreakpoint(m.regs.RIP, false)
	return pause
}

func (m *Machine) syscall(inst *x86.Inst) action {
	m.regs.RIP = inst.Next()
	m.syscallPC, m.inputs = inst.Addr, m.inputs[:0]
	m.charge(syscallCost)
	readsByte := m.regs.GPR[x86.RAX] == unix.SYS_READ && m.regs.GPR[x86.RDX] == 1
	caller := m.image
	leavesHandler, sp := m.regs.GPR[x86.RAX] == unix.SYS_RT_SIGRETURN, m.regs.GPR[x86.RSP]
	outcome := m.kernel.Syscall()
	if leavesHandler {
		m.resolveFault(sp)
	}
	if outcome.Kind == linux.Paused {
		m.regs.RIP = inst.Addr
		return pause
	}
	m.follow(outcome)
	m.chargeMappings()
	m.cpu.SetDiscarded(m.kernel.Discarded())
	if fd := int(int32(m.regs.GPR[x86.RDI])); readsByte && !m.debugging && m.image == caller {
		m.cpu.SetUnread(fd, m.kernel.Unread(fd))
	}
	if len(m.inputs) > 0 {
		return m.raise(Event{Kind: Input, Inputs: m.inputs})
	}
	if m.event.Kind == Forked && m.debugging {
		return pause
	}
	return redirect
}

// noteRoutineCalls tells the kernel of the system calls that have not stopped the CPU.
func (m *Machine) noteRoutineCalls() {
	m.kernel.NoteDiscarded(m.cpu.TakeDiscardedWrites())
	if fd, n := m.cpu.TakeByteReads(); n > 0 {
		m.result.InputRead = max(m.result.InputRead, int(m.kernel.NoteByteReads(fd, n)))
	}
}

// follow ends the run if the kernel says so.
func (m *Machine) follow(outcome linux.Outcome) {
	switch outcome.Kind {
	case linux.Exited:
		m.exit(outcome.Status)
	case linux.Idle:
		m.result.Idle = true
		m.exit(0)
	case linux.Killed:
		m.killed(unix.Signal(outcome.Status))
	case linux.OutOfMemory:
		m.refuseSystemCall()
	case linux.Deadlock:
		m.deadlock()
	case linux.Unsupported:
		m.fail(errors.New(m.atSystemCall(m.kernel.Refusal())))
	}
}

func (m *Machine) exit(status int) {
	if m.reportUnresolvedFault(); !m.ended {
		m.checkLeaks()
		m.result.Status = status
		m.end(Exited)
	}
}
