package linux

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	pipeCapacity = 64 << 10 // Linux's default
	pipeAtomic   = 4096     // PIPE_BUF: a write up to this size is never split
)

func (k *Kernel) sysPipe(a args) (uint64, errno) { return k.sysPipe2(args{a[0]}) }

func (k *Kernel) sysPipe2(a args) (uint64, errno) {
	flags := a.int(1)
	if flags&^(unix.O_CLOEXEC|unix.O_NONBLOCK) != 0 {
		return 0, unix.EINVAL
	}
	n := k.newDevice(pipeDevice, unix.S_IFIFO, "pipe")
	return 0, k.installPair(a[0], [2]file{{node: n, flags: flags | unix.O_RDONLY}, {node: n, flags: flags | unix.O_WRONLY}})
}

// installPair opens both ends and stores their descriptors at addr, or else opens neither.
func (k *Kernel) installPair(addr uint64, ends [2]file) (err errno) {
	fds := [2]int32{-1, -1}
	for i, end := range ends {
		var fd uint64
		if fd, err = k.install(end.node, end.flags); err == 0 {
			fds[i] = int32(fd)
		}
	}
	if err == 0 {
		err = copyOut(k, addr, fds)
	}
	if err != 0 {
		_, _ = k.close(int(fds[0])), k.close(int(fds[1])) // whichever were opened
	}
	return err
}

// hasReader and hasWriter report whether an end of a pipe is open.
func (k *Kernel) hasReader(n *inode) bool { return k.hasEnd(n, (*file).readable) }
func (k *Kernel) hasWriter(n *inode) bool { return k.hasEnd(n, (*file).writable) }

// announce prepares a pipe, socket or eventfd for a change, and tells whoever waits for one.
func (k *Kernel) announce(n *inode) {
	k.fs.change(n)
	n.version++
	k.wakePollers()
}

// hasEnd reports whether n is open in the way that can describes.
func (k *Kernel) hasEnd(n *inode, can func(*file) bool) bool {
	for i := range k.files {
		if f := &k.files[i]; f.node == n && can(f) {
			return true
		}
	}
	return false
}

// waitFor blocks until f may have changed, unless f is non-blocking.
func (k *Kernel) waitFor(f *file) errno {
	if f.flags&unix.O_NONBLOCK != 0 {
		return unix.EAGAIN
	}
	return k.blockRestartable()
}

func (k *Kernel) readPipe(f *file) (uint64, errno) {
	n := f.node
	if len(n.data) == 0 && k.vectorSize() > 0 && k.hasWriter(n) {
		return 0, k.waitFor(f)
	}
	k.announce(n)
	return k.transfer(true, uint64(len(n.data)), func(to []byte, addr uint64) errno {
		n.data = n.data[copy(to, n.data):]
		k.reportPassed(addr, int64(n.counter), to)
		n.counter += uint64(len(to))
		k.fs.usage.bytes -= int64(len(to))
		return 0
	})
}

// writePipe lets a blocking write that finds any room finish at once, however large it is,
// so that a call never has to be resumed halfway.
func (k *Kernel) writePipe(f *file) (uint64, errno) {
	n, size := f.node, k.vectorSize()
	room := uint64(max(pipeCapacity-len(n.data), 0))
	switch {
	case size == 0:
		return 0, 0
	case !k.hasReader(f.node):
		return 0, k.brokenPipe()
	case room == 0, size <= pipeAtomic && size > room:
		return 0, k.waitFor(f)
	case f.flags&unix.O_NONBLOCK != 0:
		size = min(size, room)
	}
	k.announce(n)
	return k.transfer(false, size, func(data []byte, _ uint64) errno {
		if err := k.reserve(int64(len(data))); err != 0 {
			return err
		}
		n.data = append(k.fs.own(n), data...)
		k.fs.usage.bytes += int64(len(data))
		return 0
	})
}

func (k *Kernel) brokenPipe() errno {
	return cmp.Or(k.send(sentSignal{number: unix.SIGPIPE, thread: k.thread().id}), unix.EPIPE)
}

const maxEventCount = math.MaxUint64 - 1

func (k *Kernel) sysEventfd(a args) (uint64, errno) { return k.sysEventfd2(args{a[0]}) }

func (k *Kernel) sysEventfd2(a args) (uint64, errno) {
	flags := a.int(1)
	if flags&^(unix.EFD_CLOEXEC|unix.EFD_NONBLOCK|unix.EFD_SEMAPHORE) != 0 {
		return 0, unix.EINVAL
	}
	n := k.newDevice(eventDevice, 0, "eventfd")
	n.counter, n.semaphore = uint64(uint32(a[0])), flags&unix.EFD_SEMAPHORE != 0
	return k.install(n, flags&^unix.EFD_SEMAPHORE|unix.O_RDWR)
}

// eventBuffer returns the address of the count that an eventfd reads or writes.
func (k *Kernel) eventBuffer() (uint64, errno) {
	i := slices.IndexFunc(k.vectors, func(s span) bool { return s.size > 0 })
	if i < 0 || k.vectors[i].size < wordSize {
		return 0, unix.EINVAL
	}
	return k.vectors[i].addr, 0
}

func (k *Kernel) readEvent(f *file) (uint64, errno) {
	n, count := f.node, f.node.counter
	addr, err := k.eventBuffer()
	switch {
	case err != 0:
		return 0, err
	case count == 0:
		return 0, k.waitFor(f)
	case n.semaphore:
		count = 1
	}
	k.announce(n)
	n.counter -= count
	return wordSize, copyOut(k, addr, count)
}

func (k *Kernel) writeEvent(f *file) (uint64, errno) {
	addr, err := k.eventBuffer()
	if err != 0 {
		return 0, err
	}
	count, err := copyIn[uint64](k, addr)
	switch {
	case err != 0:
		return 0, err
	case count > maxEventCount:
		return 0, unix.EINVAL
	case count > maxEventCount-f.node.counter:
		return 0, k.waitFor(f)
	}
	k.announce(f.node)
	f.node.counter += count
	return wordSize, 0
}
