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

func (k *Kernel) thread() *thread { return &k.threads[k.current] }

func (k *Kernel) threadByID(id int32) *thread {
	for i := range k.threads {
		if k.threads[i].id == id {
			return &k.threads[i]
		}
	}
	return nil
}

// Threaded reports whether the running thread must be interrupted now and then, for another thread or a timer.
func (k *Kernel) Threaded() bool {
	return len(k.threads) > 1 || slices.ContainsFunc(k.timers, func(t timer) bool { return t.expiry != never })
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

// wakePollers makes the threads that may be waiting for a descriptor or a signal look again.
func (k *Kernel) wakePollers() {
	for i := range k.threads {
		if w := &k.threads[i].wait; w.futex == 0 {
			w.asleep = false
		}
	}
}

func (k *Kernel) runnable(t *thread) bool {
	return !t.wait.asleep || k.clock >= t.wait.deadline || k.nextSignal(t) >= 0
}

func (k *Kernel) switchTo(index int) {
	if index != k.current {
		k.thread().regs = *k.regs
		k.current = index
		*k.regs = k.thread().regs
	}
}

// yield switches to the next thread in turn that can run, which may be the same one.
func (k *Kernel) yield() bool {
	for step := 1; step <= len(k.threads); step++ {
		if i := (k.current + step) % len(k.threads); k.runnable(&k.threads[i]) {
			k.switchTo(i)
			return true
		}
	}
	return false
}

// schedule settles what the guest runs next. If every thread sleeps, the clock jumps to the next event.
func (k *Kernel) schedule() {
	for k.fireTimers(); k.outcome.Kind == Continue; k.fireTimers() {
		if k.runnable(k.thread()) || k.yield() {
			t := k.thread()
			t.wait.asleep = false
			if !t.wait.inCall { // or else the repeated call decides how a signal interrupts it
				k.deliverSignals()
			}
			return
		}
		next := k.nextAlarm()
		for i := range k.threads {
			next = min(next, k.threads[i].wait.deadline)
		}
		if next > maxIdleTime {
			k.outcome = Outcome{Kind: Deadlock}
			return
		}
		k.clock = next
	}
}

// maxIdleTime is a century: a sleep that ends later is for ever, and the clocks stay far from overflowing.
const maxIdleTime = 100 * 365 * 24 * 3600 * second

func (k *Kernel) sysSchedYield(args) (uint64, errno) {
	k.regs.GPR[x86.RAX] = 0
	k.thread().wait = wait{}
	k.yield()
	return 0, errReplaced
}

func (k *Kernel) sysClone(a args) (uint64, errno) {
	const threadFlags = unix.CLONE_VM | unix.CLONE_SIGHAND | unix.CLONE_THREAD
	flags, stack, parentTID, childTID, tls := a[0], a[1], a[2], a[3], a[4]
	switch {
	case flags&unix.CLONE_THREAD == 0:
		return k.sysFork(a)
	case flags&threadFlags != threadFlags:
		return 0, unix.EINVAL
	case len(k.threads) == maxThreads:
		return 0, k.refuse(unix.EAGAIN, "the program started more than the 1,024 threads that it may have; configure it to use fewer")
	}
	k.lastTID++
	child := thread{id: k.lastTID, name: k.thread().name, regs: *k.regs, mask: k.thread().mask}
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
	// Linux ignores a bad pointer in these two.
	if flags&unix.CLONE_PARENT_SETTID != 0 {
		_ = copyOut(k, parentTID, child.id)
	}
	if flags&unix.CLONE_CHILD_SETTID != 0 {
		_ = copyOut(k, childTID, child.id)
	}
	k.threads = append(k.threads, child)
	return uint64(child.id), 0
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
