package linux

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	maxSignal      = 64
	firstRealTime  = 32   // signals from here on are queued, not merged
	maxQueued      = 1024 // RLIMIT_SIGPENDING
	signalSetSize  = 8
	defaultHandler = 0 // SIG_DFL
	ignoreHandler  = 1 // SIG_IGN
)

// Flags of struct sigaction, from <asm/signal.h>.
const (
	saNoChildWait = 0x2
	saRestorer    = 0x0400_0000
	saOnStack     = 0x0800_0000
	saRestart     = 0x1000_0000
	saNoDefer     = 0x4000_0000
	saResetHand   = 0x8000_0000
)

// Values of si_code, from <asm-generic/siginfo.h>.
const (
	fromKill   = 0
	fromKernel = 0x80
	fromTimer  = -2
	fromTkill  = -6
	fromExit   = 1 // CLD_EXITED
	fromDeath  = 2 // CLD_KILLED
)

type signalSet uint64

func setOf(signals ...unix.Signal) (set signalSet) {
	for _, s := range signals {
		set |= 1 << (s - 1)
	}
	return set
}

func (set signalSet) has(s unix.Signal) bool { return set&(1<<(s-1)) != 0 }

var (
	unblockable = setOf(unix.SIGKILL, unix.SIGSTOP)
	// erring signals say that the program has a bug, if it raises them itself.
	erring = setOf(unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT)
	// harmless signals do nothing by default. A stopped process is taken to be continued at once.
	harmless = setOf(unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH, unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
)

func validSignal(s unix.Signal) bool { return s >= 1 && s <= maxSignal }

// sigaction is the kernel's struct sigaction.
type sigaction struct {
	handler, flags, restorer uint64
	mask                     signalSet
}

// A sentSignal is one that waits to be delivered.
type sentSignal struct {
	number unix.Signal
	thread int32 // 0 if any thread may take it
	code   int32
	sender int32 // a process or a timer
	value  uint64
}

func (s sentSignal) isFor(t *thread) bool { return s.thread == 0 || s.thread == t.id }

// siginfo is siginfo_t as kill, sigqueue and timers fill it.
type siginfo struct {
	number, _, code, _ int32
	sender             int32
	uid                uint32
	value              uint64
	_                  [96]byte
}

func (k *Kernel) infoOf(s sentSignal) siginfo {
	info := siginfo{number: int32(s.number), code: s.code, sender: s.sender, value: s.value}
	if s.code != fromTimer && s.code != fromKernel {
		info.uid = k.user.uid.effective
	}
	return info
}

func (p *process) ignores(s unix.Signal) bool {
	handler := p.actions[s].handler
	return handler == ignoreHandler || handler == defaultHandler && harmless.has(s)
}

// unblocked reports whether some thread could take s now.
func (p *process) unblocked(s sentSignal) bool {
	for i := range p.threads {
		if t := &p.threads[i]; s.isFor(t) && !t.mask.has(s.number) {
			return true
		}
	}
	return false
}

// wouldNotice reports whether sending s would wake a thread or end the process.
func (p *process) wouldNotice(s sentSignal) bool {
	for i := range p.threads {
		if t := &p.threads[i]; s.isFor(t) && t.wait.signals.has(s.number) {
			return true
		}
	}
	return p.unblocked(s) && !p.ignores(s.number)
}

func (k *Kernel) send(s sentSignal) errno {
	same := func(other sentSignal) bool { return other.number == s.number && other.thread == s.thread }
	switch {
	case s.number == unix.SIGABRT && !k.isFromOutside(s):
		// A crash handler must not hide an abort, nor move it away from where it happened.
		return k.end(Killed, int(s.number))
	case k.unblocked(s) && k.ignores(s.number), s.number < firstRealTime && slices.ContainsFunc(k.pending, same):
		return 0
	case k.unblocked(s) && k.actions[s.number].handler == defaultHandler:
		return k.die(s)
	case s.number >= firstRealTime && s.code != fromTimer && len(k.pending) >= maxQueued:
		return unix.EAGAIN
	}
	k.pending = append(k.pending, s)
	k.wakePollers()
	return 0
}

func (p *process) isFromOutside(s sentSignal) bool {
	return s.code != fromTimer && s.sender != 0 && s.sender != p.id
}

// die ends the process by a signal.
func (k *Kernel) die(s sentSignal) errno {
	if erring.has(s.number) && !k.isFromOutside(s) {
		return k.end(Killed, int(s.number))
	}
	return k.exit(Outcome{Killed, int(s.number)})
}

// firstPending returns the index of the lowest signal of a set that waits for t, or -1.
func (p *process) firstPending(t *thread, set signalSet) int {
	first := -1
	for i, s := range p.pending {
		if s.isFor(t) && set.has(s.number) && (first < 0 || s.number < p.pending[first].number) {
			first = i
		}
	}
	return first
}

// nextSignal returns the index of the signal that t has to act on, or -1. It drops ignored ones on the way.
func (p *process) nextSignal(t *thread) int {
	for {
		i := p.firstPending(t, ^t.mask)
		if i < 0 || !p.ignores(p.pending[i].number) {
			return i
		}
		p.takeSignal(i)
	}
}

func (p *process) takeSignal(i int) sentSignal {
	s := p.pending[i]
	p.pending = slices.Delete(p.pending, i, i+1)
	return s
}

// deliverSignals makes the running thread enter the handlers of the signals that wait for it.
func (k *Kernel) deliverSignals() {
	t := k.thread()
	for i := k.nextSignal(t); i >= 0; i = k.nextSignal(t) {
		s := k.takeSignal(i)
		if k.actions[s.number].handler == defaultHandler {
			_ = k.die(s) // the caller looks at the outcome
			return
		}
		if !k.enterHandler(s.number, k.infoOf(s), trap{}) {
			k.outcome = Outcome{Killed, int(unix.SIGSEGV)}
			return
		}
	}
	t.restoreMask()
}

// signalSetAt reads a sigset_t, whose size every call passes along.
func (k *Kernel) signalSetAt(addr, size uint64) (signalSet, errno) {
	if size != signalSetSize {
		return 0, unix.EINVAL
	}
	set, err := copyIn[signalSet](k, addr)
	return set &^ unblockable, err
}

// maskDuringCall replaces the signal mask, if addr is not null, until the current call has finished.
func (k *Kernel) maskDuringCall(addr, size uint64) errno {
	t := k.thread()
	if addr == 0 || t.maskSaved {
		return 0
	}
	mask, err := k.signalSetAt(addr, size)
	if err == 0 {
		t.mask, t.savedMask, t.maskSaved = mask, t.mask, true
	}
	return err
}

// unmaskUnlessInterrupted passes on the result of a call that used maskDuringCall.
// The signal that interrupts such a call is delivered under the temporary mask.
func (k *Kernel) unmaskUnlessInterrupted(value uint64, err errno) (uint64, errno) {
	if err != unix.EINTR && err != errBlocked {
		k.thread().restoreMask()
	}
	return value, err
}

func (t *thread) restoreMask() {
	if t.maskSaved {
		t.mask, t.maskSaved = t.savedMask, false
	}
}

func (k *Kernel) sysSigaction(a args) (uint64, errno) {
	s := unix.Signal(a.int(0))
	if a[3] != signalSetSize || !validSignal(s) || a[1] != 0 && unblockable.has(s) {
		return 0, unix.EINVAL
	}
	old := k.actions[s]
	if a[1] != 0 {
		action, err := copyIn[sigaction](k, a[1])
		if err != 0 {
			return 0, err
		}
		action.mask &^= unblockable
		if k.actions[s] = action; k.ignores(s) {
			k.pending = slices.DeleteFunc(k.pending, func(p sentSignal) bool { return p.number == s })
		}
	}
	return 0, copyOutOptional(k, a[2], old)
}

func (k *Kernel) sysSigprocmask(a args) (uint64, errno) {
	t := k.thread()
	old := t.mask
	switch set, err := k.signalSetAt(a[1], a[3]); {
	case a[1] == 0 && err == unix.EFAULT:
	case err != 0:
		return 0, err
	case a.int(0) == unix.SIG_BLOCK:
		t.mask |= set
	case a.int(0) == unix.SIG_UNBLOCK:
		t.mask &^= set
	case a.int(0) == unix.SIG_SETMASK:
		t.mask = set
	default:
		return 0, unix.EINVAL
	}
	return 0, copyOutOptional(k, a[2], old)
}

func (k *Kernel) sysSigpending(a args) (uint64, errno) {
	var set signalSet
	for _, s := range k.pending {
		if s.isFor(k.thread()) {
			set |= setOf(s.number)
		}
	}
	return 0, copyOut(k, a[0], set&k.thread().mask)
}

func (k *Kernel) sysPause(args) (uint64, errno) { return 0, k.block(never) }

func (k *Kernel) sysSigsuspend(a args) (uint64, errno) {
	if a[0] == 0 {
		return 0, unix.EFAULT
	}
	if err := k.maskDuringCall(a[0], a[1]); err != 0 {
		return 0, err
	}
	return k.sysPause(a)
}

func (k *Kernel) sysSigtimedwait(a args) (uint64, errno) {
	set, err := k.signalSetAt(a[0], a[3])
	if err != 0 {
		return 0, err
	}
	deadline, err := k.timeoutAt(a[2])
	if err != 0 {
		return 0, err
	}
	if i := k.firstPending(k.thread(), set); i >= 0 {
		s := k.takeSignal(i)
		return uint64(s.number), copyOutOptional(k, a[1], k.infoOf(s))
	}
	k.thread().wait.signals = set
	if err = k.block(deadline); err == unix.ETIMEDOUT {
		err = unix.EAGAIN
	}
	return 0, err
}

// sendChecked sends a signal that the guest describes. No id leads to a process of the host.
func (k *Kernel) sendChecked(pid int, s sentSignal) (_ uint64, err errno) {
	p := k.processByID(pid)
	switch {
	case p == nil && s.thread == 0 && slices.ContainsFunc(k.zombies, func(z zombie) bool { return int(z.id) == pid }):
		return 0, 0
	case p == nil, pid == 0, s.thread != 0 && p.threadByID(s.thread) == nil:
		return 0, unix.ESRCH
	case s.number == 0:
		return 0, 0
	case !validSignal(s.number):
		return 0, unix.EINVAL
	}
	if k.as(p, func() { err = k.send(s) }); err == errReplaced && p != k.process {
		err = 0
	}
	return 0, err
}

func (k *Kernel) sysKill(a args) (uint64, errno) {
	pid, s := a.int(0), sentSignal{number: unix.Signal(a.int(1)), code: fromKill, sender: k.id}
	if pid > 0 {
		return k.sendChecked(pid, s)
	}
	err, group := unix.ESRCH, cmp.Or(int32(-pid), k.group)
	for _, p := range slices.Clone(k.processes) {
		if p != k.process && (pid == -1 || p.group == group) {
			_, err = k.sendChecked(int(p.id), s)
		}
	}
	if k.group == group && err != errEnded {
		return k.sendChecked(int(k.id), s)
	}
	return 0, err
}

func (k *Kernel) sysTkill(a args) (uint64, errno) { return k.sysTgkill(args{uint64(k.id), a[0], a[1]}) }

func (k *Kernel) sysTgkill(a args) (uint64, errno) {
	if a.int(0) <= 0 || a.int(1) <= 0 {
		return 0, unix.EINVAL
	}
	return k.sendChecked(a.int(0), sentSignal{number: unix.Signal(a.int(2)), thread: int32(a[1]), code: fromTkill, sender: k.id})
}

func (k *Kernel) sysSigqueueinfo(a args) (uint64, errno) {
	return k.sysTgsigqueueinfo(args{a[0], 0, a[1], a[2]})
}

func (k *Kernel) sysTgsigqueueinfo(a args) (uint64, errno) {
	info, err := copyIn[siginfo](k, a[3])
	if err != 0 {
		return 0, err
	}
	return k.sendChecked(a.int(0), sentSignal{unix.Signal(a.int(2)), int32(a[1]), info.code, info.sender, info.value})
}
