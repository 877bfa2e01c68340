package linux

import (
	"math"

	"golang.org/x/sys/unix"
)

// Operations and flags, from <linux/futex.h>.
const (
	futexWait       = 0
	futexWake       = 1
	futexRequeue    = 3
	futexCmpRequeue = 4
	futexLockPI     = 6
	futexUnlockPI   = 7
	futexTrylockPI  = 8
	futexWaitBitset = 9
	futexWakeBitset = 10
	futexLockPI2    = 13

	futexPrivate  = 128
	futexRealtime = 256

	futexWaiters = 1 << 31 // in the word of a priority-inheriting lock, beside its owner's id
	futexOwner   = 1<<30 - 1
	anyBit       = math.MaxUint32
)

func (k *Kernel) sysFutex(a args) (uint64, errno) {
	addr, op, bitset := a[0], a.int(1)&^(futexPrivate|futexRealtime), uint32(a[5])
	if addr%4 != 0 || bitset == 0 && (op == futexWaitBitset || op == futexWakeBitset) {
		return 0, unix.EINVAL
	}
	deadline, err := k.futexDeadline(op, a[1]&futexRealtime != 0, a[3])
	if err != 0 {
		return 0, err
	}
	switch op {
	case futexWait:
		return 0, k.futexWait(addr, uint32(a[2]), anyBit, deadline)
	case futexWaitBitset:
		return 0, k.futexWait(addr, uint32(a[2]), bitset, deadline)
	case futexWake:
		return k.futexWake(addr, max(a.int(2), 1), anyBit), 0
	case futexWakeBitset:
		return k.futexWake(addr, max(a.int(2), 1), bitset), 0
	case futexRequeue, futexCmpRequeue:
		return k.futexRequeue(a, op == futexCmpRequeue)
	case futexLockPI, futexLockPI2, futexTrylockPI:
		return 0, k.futexLock(addr, deadline, op == futexTrylockPI)
	case futexUnlockPI:
		return 0, k.futexUnlock(addr)
	}
	return 0, k.refuse(unix.ENOSYS, "the program used a futex operation that is not emulated; build it with the C library's locks")
}

func (k *Kernel) futexDeadline(op int, realtime bool, addr uint64) (uint64, errno) {
	switch {
	case op == futexWait:
		return k.timeoutAt(addr)
	case addr == 0, op != futexWaitBitset && op != futexLockPI && op != futexLockPI2:
		return never, 0
	}
	reading, err := k.durationAt(addr)
	if realtime || op == futexLockPI {
		return sinceStart(reading, startTime), err
	}
	return sinceStart(reading, startUptime), err
}

func (k *Kernel) futexExpect(addr uint64, expected uint32) errno {
	word, err := copyIn[uint32](k, addr)
	if err == 0 && word != expected {
		return unix.EAGAIN
	}
	return err
}

func (k *Kernel) futexWait(addr uint64, expected, bitset uint32, deadline uint64) errno {
	w := &k.thread().wait
	if w.woken {
		return 0
	}
	if !w.inCall {
		if err := k.futexExpect(addr, expected); err != 0 {
			return err
		}
		w.futex, w.bitset = addr, bitset
	}
	if deadline == never {
		return k.blockRestartable()
	}
	return k.block(deadline)
}

// futexWaiter returns the next thread in turn that waits on addr, or nil.
func (k *Kernel) futexWaiter(addr uint64, bitset uint32) *thread {
	for step := 1; step < len(k.threads); step++ {
		t := &k.threads[(k.current+step)%len(k.threads)]
		if t.wait.futex == addr && t.wait.bitset&bitset != 0 && !t.wait.woken {
			return t
		}
	}
	if len(k.processes) == 1 {
		return nil
	}
	return k.sharedFutexWaiter(addr, bitset)
}

// sharedFutexWaiter is futexWaiter for the other processes that map the same memory.
func (k *Kernel) sharedFutexWaiter(addr uint64, bitset uint32) *thread {
	own := k.mappingAt(addr)
	for _, p := range k.processes {
		for i := range p.threads {
			if t := &p.threads[i]; own.shared && p != k.process && t.wait.futex != 0 && t.wait.bitset&bitset != 0 && !t.wait.woken {
				if theirs := p.mappingAt(t.wait.futex); theirs.node == own.node && theirs.offset == own.offset {
					return t
				}
			}
		}
	}
	return nil
}

func (k *Kernel) futexWake(addr uint64, count int, bitset uint32) (woken uint64) {
	for ; int(woken) < count; woken++ {
		t := k.futexWaiter(addr, bitset)
		if t == nil {
			break
		}
		t.wait.woken, t.wait.asleep = true, false
	}
	return woken
}

func (k *Kernel) futexRequeue(a args, compare bool) (uint64, errno) {
	from, wake, move, to := a[0], a.int(2), a.int(3), a[4]
	if wake < 0 || move < 0 || to%4 != 0 {
		return 0, unix.EINVAL
	}
	if compare {
		if err := k.futexExpect(from, uint32(a[5])); err != 0 {
			return 0, err
		}
	}
	count := k.futexWake(from, wake, anyBit)
	for range min(move, len(k.threads)) {
		t := k.futexWaiter(from, anyBit)
		if t == nil {
			break
		}
		t.wait.futex = to
		count++
	}
	return count, 0
}

// futexLock takes a priority-inheriting lock. All threads have one priority, so it is an ordinary lock.
func (k *Kernel) futexLock(addr, deadline uint64, try bool) errno {
	t := k.thread()
	if t.wait.woken { // futexUnlock has handed it over
		return 0
	}
	word, err := copyIn[uint32](k, addr)
	switch owner := int32(word & futexOwner); {
	case err != 0:
		return err
	case owner == 0:
		return copyOut(k, addr, word|uint32(t.id))
	case owner == t.id:
		return unix.EDEADLK
	case try:
		return unix.EAGAIN
	}
	if err := copyOut(k, addr, word|futexWaiters); err != 0 {
		return err
	}
	t.wait.futex, t.wait.bitset = addr, anyBit
	if err := k.block(deadline); err != unix.EINTR {
		return err
	}
	return errRestart
}

func (k *Kernel) futexUnlock(addr uint64) errno {
	word, err := copyIn[uint32](k, addr)
	if err != 0 {
		return err
	}
	if int32(word&futexOwner) != k.thread().id {
		return unix.EPERM
	}
	word = 0
	if next := k.futexWaiter(addr, anyBit); next != nil {
		word = uint32(next.id) | futexWaiters
		k.futexWake(addr, 1, anyBit)
	}
	return copyOut(k, addr, word)
}
