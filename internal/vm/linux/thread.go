package linux

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/x86"
)

const maxThreads = 1024 // more than have room for a stack of the usual size

type thread struct {
	id       int32
	name     [16]byte
	regs     x86.Regs // stale while the thread runs
	clearTID uint64   // the futex that announces its exit
	wait     wait
	vfork    vfork

	mask      signalSet
	savedMask signalSet // the mask to go back to, if maskSaved
	maskSaved bool
	altStack  altStack
}

// wait describes a system call that could not finish. Its thread is left just before the instruction,
// and issues the call again when it wakes; waking it needlessly is harmless.
type wait struct {
	inCall   bool // the next call is such a repetition
	asleep   bool
	timed    bool // only its deadline or a signal ends it
	deadline uint64
	futex    uint64 // the address waited on, or 0
	bitset   uint32
	woken    bool      // by a futex operation
	signals  signalSet // those that rt_sigtimedwait accepts
}

func threadName(exePath string) (name [16]byte) {
	copy(name[:len(name)-1], path.Base(exePath))
	return name
}

func (p *process) thread() *thread { return &p.threads[p.current] }

func (p *process) threadByID(id int32) *thread {
	for i := range p.threads {
		if p.threads[i].id == id {
			return &p.threads[i]
		}
	}
	return nil
}

// Threaded reports whether the running thread must be interrupted now and then, for another thread or a timer.
func (k *Kernel) Threaded() bool {
	return len(k.threads) > 1 || len(k.processes) > 1 || slices.ContainsFunc(k.timers, func(t timer) bool { return t.expiry != never })
}

// Preempt ends the running thread's turn. Like Syscall it may change any register, and end the run.
func (k *Kernel) Preempt() Outcome {
	if k.outcome.Kind == Continue {
		k.clock += timeSlice
		k.yield()
		k.schedule()
	}
	return k.outcome
}

// block puts the running thread to sleep, unless the deadline has passed or a signal is waiting for it.
func (k *Kernel) block(deadline uint64) errno {
	t := k.thread()
	switch {
	case k.nextSignal(t) >= 0:
		return unix.EINTR
	case k.clock >= deadline:
		return unix.ETIMEDOUT
	}
	t.wait.inCall, t.wait.asleep, t.wait.deadline = true, true, deadline
	return errBlocked
}

// blockRestartable is block for the calls without a deadline that SA_RESTART applies to.
func (k *Kernel) blockRestartable() errno {
	if i := k.nextSignal(k.thread()); i >= 0 && k.actions[k.pending[i].number].flags&saRestart != 0 {
		return errRestart
	}
	return k.block(never)
}

func (k *Kernel) sysSchedYield(args) (uint64, errno) {
	k.regs.GPR[x86.RAX] = 0
	k.thread().wait = wait{}
	k.yield()
	return 0, errReplaced
}

func (k *Kernel) sysClone(a args) (uint64, errno) {
	const threadFlags = unix.CLONE_VM | unix.CLONE_SIGHAND | unix.CLONE_THREAD
	flags := a[0]
	switch {
	case flags&unix.CLONE_THREAD == 0:
		return k.fork(a)
	case flags&threadFlags != threadFlags:
		return 0, unix.EINVAL
	case len(k.threads) == maxThreads:
		return 0, k.refuse(unix.EAGAIN, "the program started more than the 1,024 threads that it may have; configure it to use fewer")
	}
	child := k.newThread(a)
	if flags&unix.CLONE_CHILD_SETTID != 0 {
		_ = copyOut(k, a[3], child.id) // Linux ignores a bad pointer
	}
	k.threads = append(k.threads, child)
	return uint64(child.id), 0
}

// newThread returns the thread that the arguments of clone describe.
func (k *Kernel) newThread(a args) thread {
	flags, stack, parentTID, childTID, tls := a[0], a[1], a[2], a[3], a[4]
	k.lastID++
	child := thread{id: k.lastID, name: k.thread().name, regs: *k.regs, mask: k.thread().mask}
	child.regs.GPR[x86.RAX] = 0
	if stack != 0 {
		child.regs.GPR[x86.RSP] = stack
	}
	if flags&unix.CLONE_SETTLS != 0 {
		child.regs.FSBase = tls
	}
	if flags&unix.CLONE_CHILD_CLEARTID != 0 {
		child.clearTID = childTID
	}
	if flags&unix.CLONE_PARENT_SETTID != 0 {
		_ = copyOut(k, parentTID, child.id) // as above
	}
	return child
}

// sysExit ends the running thread.
func (k *Kernel) sysExit(a args) (uint64, errno) {
	if len(k.threads) == 1 {
		return k.sysExitGroup(a)
	}
	id, clearTID := k.thread().id, k.thread().clearTID
	if clearTID != 0 && copyOut(k, clearTID, int32(0)) == 0 {
		k.futexWake(clearTID, 1, anyBit)
	}
	k.pending = slices.DeleteFunc(k.pending, func(s sentSignal) bool { return s.thread == id })
	k.threads = slices.Delete(k.threads, k.current, k.current+1)
	k.current %= len(k.threads)
	*k.regs = k.thread().regs
	return 0, errReplaced
}

func (k *Kernel) sysSetTIDAddress(a args) (uint64, errno) {
	k.thread().clearTID = a[0]
	return k.sysGettid(a)
}

func (k *Kernel) sysGettid(args) (uint64, errno) { return uint64(k.thread().id), 0 }

// Operations of arch_prctl, from <asm/prctl.h>.
const (
	archSetGS = 0x1001
	archSetFS = 0x1002
	archGetFS = 0x1003
)

func (k *Kernel) sysArchPrctl(a args) (uint64, errno) {
	switch a.int(0) {
	case archSetFS:
		if a[1] >= userSpaceEnd {
			return 0, unix.EPERM
		}
		k.regs.FSBase = a[1]
		return 0, 0
	case archGetFS:
		return 0, copyOut(k, a[1], k.regs.FSBase)
	case archSetGS:
		return 0, k.refuse(unix.EPERM, "the program wants the GS segment, which SymFuzz needs for itself; test the code without its emulation layer")
	}
	return 0, unix.EINVAL
}
