package linux

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Poll events, with the synonyms from <asm-generic/poll.h> that Linux sets beside them.
const (
	canRead  = unix.POLLIN | 0x40   // POLLRDNORM
	canWrite = unix.POLLOUT | 0x100 // POLLWRNORM
)

// readiness returns the poll events that hold for f, and are wanted or always reported.
func (k *Kernel) readiness(f *file, wanted int16) int16 {
	events := k.events(f)
	if f.node.socket != nil && wanted&^events&unix.POLLIN != 0 {
		k.await(f.node)
	}
	return events & (wanted | unix.POLLHUP | unix.POLLERR)
}

func (k *Kernel) events(f *file) (events int16) {
	when := func(holds bool, event int16) {
		if holds {
			events |= event
		}
	}
	switch n := f.node; n.device {
	case pipeDevice:
		when(f.readable() && len(n.data) > 0, canRead)
		when(f.readable() && !k.hasWriter(n), unix.POLLHUP)
		when(f.writable() && len(n.data) <= pipeCapacity-pipeAtomic, canWrite)
		when(f.writable() && !k.hasReader(n), unix.POLLERR)
	case epollDevice:
		when(slices.ContainsFunc(k.watches, func(w watch) bool { return w.epoll == n && k.due(&w) != 0 }), canRead)
	case eventDevice:
		when(n.counter > 0, unix.POLLIN)
		when(n.counter < maxEventCount, unix.POLLOUT)
	case stdoutDevice, stderrDevice:
		return canWrite
	case socketDevice:
		return k.socketEvents(n)
	default:
		return canRead | canWrite
	}
	return events
}

// waitForEvents finishes a call that found so many descriptors ready, and may wait until the deadline.
func (k *Kernel) waitForEvents(ready uint64, deadline uint64) (uint64, errno) {
	if ready > 0 {
		return ready, 0
	}
	if err := k.block(deadline); err != unix.ETIMEDOUT {
		return 0, err
	}
	k.noteSpin()
	return 0, 0
}

// millisecondTimeout returns the deadline for a timeout that is negative if there is none.
func (k *Kernel) millisecondTimeout(timeout int) uint64 {
	if timeout < 0 {
		return never
	}
	return k.deadlineAfter(uint64(timeout) * millisecond)
}

func (k *Kernel) sysPoll(a args) (uint64, errno) {
	return k.poll(a[0], uint32(a[1]), k.millisecondTimeout(a.int(2)))
}

func (k *Kernel) sysPpoll(a args) (uint64, errno) {
	deadline, err := k.timeoutAt(a[2])
	if err == 0 {
		err = k.maskDuringCall(a[3], a[4])
	}
	if err != 0 {
		return 0, err
	}
	return k.unmaskUnlessInterrupted(k.poll(a[0], uint32(a[1]), deadline))
}

func (k *Kernel) poll(addr uint64, count uint32, deadline uint64) (uint64, errno) {
	if int(count) > k.descriptorLimit() {
		return 0, unix.EINVAL
	}
	var ready uint64
	for range count {
		p, err := copyIn[unix.PollFd](k, addr)
		if err != 0 {
			return 0, err
		}
		switch f := k.usableFile(int(p.Fd)); {
		case p.Fd < 0:
			p.Revents = 0
		case f == nil:
			p.Revents = unix.POLLNVAL
		default:
			p.Revents = k.readiness(f, p.Events)
		}
		if p.Revents != 0 {
			ready++
		}
		if err := copyOut(k, addr, p); err != 0 {
			return 0, err
		}
		addr += uint64(len(bytesOf(&p)))
	}
	return k.waitForEvents(ready, deadline)
}

func (k *Kernel) sysSelect(a args) (uint64, errno) {
	if a[4] == 0 {
		return k.selectUntil(a, never)
	}
	timeout, err := copyIn[unix.Timeval](k, a[4])
	if err != 0 {
		return 0, err
	}
	duration, err := durationOf(unix.Timespec{Sec: timeout.Sec + timeout.Usec/1e6, Nsec: timeout.Usec % 1e6 * microsecond})
	if err != 0 {
		return 0, err
	}
	deadline := k.deadlineAfter(duration)
	ready, err := k.selectUntil(a, deadline)
	if err != errBlocked {
		_ = copyOut(k, a[4], timevalOf(k.remaining(deadline))) // Linux too ignores a read-only timeout
	}
	return ready, err
}

func (k *Kernel) sysPselect6(a args) (uint64, errno) {
	deadline, err := k.timeoutAt(a[4])
	if err == 0 && a[5] != 0 {
		var mask span
		if mask, err = copyIn[span](k, a[5]); err == 0 {
			err = k.maskDuringCall(mask.addr, mask.size)
		}
	}
	if err != 0 {
		return 0, err
	}
	ready, err := k.unmaskUnlessInterrupted(k.selectUntil(a, deadline))
	if err != errBlocked {
		_ = copyOutOptional(k, a[4], timespecOf(k.remaining(deadline))) // as in sysSelect
	}
	return ready, err
}

func (k *Kernel) selectUntil(a args, deadline uint64) (uint64, errno) {
	if a.int(0) < 0 {
		return 0, unix.EINVAL
	}
	const mostSelected = 4096
	count := min(a.int(0), mostSelected)
	size := uint64(count+63) / 64 * wordSize
	var found [3][mostSelected / 8]byte
	var ready uint64
	for i, events := range [3]int16{unix.POLLIN | unix.POLLHUP | unix.POLLERR, unix.POLLOUT | unix.POLLERR, unix.POLLPRI} {
		if a[1+i] == 0 || size == 0 {
			continue
		}
		asked, ok := k.space.Readable(a[1+i], size)
		if !ok {
			return 0, unix.EFAULT
		}
		for fd := range count {
			bit := asked[fd/8] & (1 << (fd % 8))
			switch f := k.usableFile(fd); {
			case bit == 0:
			case f == nil:
				return 0, unix.EBADF
			case k.readiness(f, events)&events != 0:
				found[i][fd/8] |= bit
				ready++
			}
		}
	}
	ready, err := k.waitForEvents(ready, deadline)
	for i := range found {
		if err == 0 && a[1+i] != 0 {
			err = k.putBytes(a[1+i], found[i][:size])
		}
	}
	return ready, err
}
