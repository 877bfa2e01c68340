package linux

import (
	"io"
	"math"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

const (
	maxVectors  = 1024        // IOV_MAX
	maxTransfer = 0x7fff_f000 // the most that one call moves in Linux

	// atOffset, in place of a position, asks for the file's own offset, and advances it.
	atOffset = -1
)

// setBuffer makes one buffer the subject of the current call.
func (k *Kernel) setBuffer(addr, size uint64) errno {
	if addr > userSpaceEnd || size > userSpaceEnd-addr {
		return unix.EFAULT
	}
	k.vectors = append(k.vectors[:0], span{addr, min(size, maxTransfer)})
	return 0
}

// setVectors makes an array of struct iovec the subject of the current call.
func (k *Kernel) setVectors(addr, count uint64) errno {
	if count > maxVectors {
		return unix.EINVAL
	}
	k.vectors = k.vectors[:0]
	for i := range count {
		s, err := copyIn[span](k, addr+i*2*wordSize)
		if err != 0 {
			return err
		}
		if s.size > math.MaxInt64 {
			return unix.EINVAL
		}
		k.vectors = append(k.vectors, span{s.addr, min(s.size, maxTransfer)})
	}
	return 0
}

func (k *Kernel) vectorSize() (size uint64) {
	for _, s := range k.vectors {
		size += s.size
	}
	return size
}

// transfer passes up to limit bytes of the current call's buffers to move, piece by piece, and returns
// their number. The guest's memory is written if toGuest is set. As in Linux, an error counts only
// if it comes before the first byte.
func (k *Kernel) transfer(toGuest bool, limit uint64, move func(data []byte, addr uint64) errno) (uint64, errno) {
	var done uint64
	for _, s := range k.vectors {
		if s.size = min(s.size, limit-done); s.size == 0 {
			continue
		}
		data := k.view(s, toGuest)
		err := unix.EFAULT
		if len(data) > 0 {
			k.host.Buffer(s.addr, uint64(len(data)), toGuest)
			err = move(data, s.addr)
		}
		if err != 0 && (done == 0 || err == errEnded) {
			return 0, err
		}
		if err != 0 {
			break
		}
		if done += uint64(len(data)); uint64(len(data)) < s.size {
			break
		}
	}
	return done, 0
}

// readWrite builds the handler of one of the calls that take a descriptor, buffers and perhaps a position.
func readWrite(
	do func(*Kernel, *file, int64) (uint64, errno), setBuffers func(*Kernel, uint64, uint64) errno, positioned bool,
) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		f, position := k.usableFile(a.int(0)), int64(atOffset)
		if positioned {
			position = int64(a[3])
		}
		switch {
		case positioned && position < 0:
			return 0, unix.EINVAL
		case f == nil:
			return 0, unix.EBADF
		case positioned && !seekable(f.node):
			return 0, unix.ESPIPE
		}
		if err := setBuffers(k, a[1], a[2]); err != 0 {
			return 0, err
		}
		return do(k, f, position)
	}
}

// withOptionalPosition builds preadv2 or pwritev2, whose position may be -1 for the file's offset.
func withOptionalPosition(do func(*Kernel, *file, int64) (uint64, errno)) handler {
	plain, positioned := readWrite(do, (*Kernel).setVectors, false), readWrite(do, (*Kernel).setVectors, true)
	return func(k *Kernel, a args) (uint64, errno) {
		switch {
		case a.int(5) != 0:
			return 0, unix.EOPNOTSUPP
		case int64(a[3]) == atOffset:
			return plain(k, a)
		}
		return positioned(k, a)
	}
}

func seekable(n *inode) bool { return !n.is(unix.S_IFIFO) && !n.is(unix.S_IFSOCK) }

func (k *Kernel) read(f *file, position int64) (uint64, errno) {
	switch {
	case !f.readable():
		return 0, unix.EBADF
	case f.node.is(unix.S_IFDIR):
		return 0, unix.EISDIR
	}
	switch f.node.device {
	case noDevice:
		return k.readRegular(f, position)
	case zeroDevice, fullDevice:
		return k.transfer(true, maxTransfer, func(to []byte, _ uint64) errno { clear(to); return 0 })
	case randomDevice:
		return k.readRandom()
	case pipeDevice:
		return k.readPipe(f)
	case nullDevice:
		k.interests.Stdin = k.interests.Stdin || f.node.parent == nil
	case eventDevice:
		return k.readEvent(f)
	case epollDevice:
		return 0, unix.EINVAL
	case socketDevice:
		return k.receive(f, 0, new(envelope))
	}
	return 0, 0
}

func (k *Kernel) readRegular(f *file, position int64) (uint64, errno) {
	n, offset := f.node, position
	if position == atOffset {
		offset = f.offset
	}
	if k.vectorSize() == 0 {
		return 0, 0
	}
	if err := k.look(n); err != 0 {
		return 0, err
	}
	k.flushMappings(n)
	done, err := k.transfer(true, uint64(max(k.sizeOf(n)-offset, 0)), func(to []byte, addr uint64) errno {
		if err := k.readContent(n, to, offset); err != 0 {
			return err
		}
		k.reportInput(n, addr, to, offset)
		offset += int64(len(to))
		return 0
	})
	if position == atOffset {
		f.offset = offset
	}
	return done, err
}

func (k *Kernel) write(f *file, position int64) (uint64, errno) {
	if !f.writable() {
		return 0, unix.EBADF
	}
	switch f.node.device {
	case noDevice:
		return k.writeRegular(f, position)
	case stdoutDevice:
		return k.writeOutput(k.stdout)
	case stderrDevice:
		return k.writeOutput(k.stderr)
	case fullDevice:
		return 0, unix.ENOSPC
	case pipeDevice:
		return k.writePipe(f)
	case eventDevice:
		return k.writeEvent(f)
	case epollDevice:
		return 0, unix.EINVAL
	case socketDevice:
		return k.transmit(f, 0, envelope{})
	}
	// Linux's /dev/null never looks at the buffer, but any other output would: let the checker see it.
	_, _ = k.writeOutput(nil)
	return min(k.vectorSize(), maxTransfer), 0
}

func (k *Kernel) writeOutput(w io.Writer) (uint64, errno) {
	return k.transfer(false, maxTransfer, func(data []byte, _ uint64) errno {
		if w != nil {
			// The guest is not told of a failure: a run must not depend on who reads its output.
			_, _ = w.Write(data)
		}
		return 0
	})
}

func (k *Kernel) writeRegular(f *file, position int64) (uint64, errno) {
	n, offset := f.node, position
	if err := k.look(n); err != 0 {
		return 0, err
	}
	if f.flags&unix.O_APPEND != 0 {
		offset = k.sizeOf(n)
	} else if position == atOffset {
		offset = f.offset
	}
	done, err := k.transfer(false, maxTransfer, func(data []byte, _ uint64) errno {
		end := offset + int64(len(data))
		if end < 0 {
			return unix.EINVAL
		}
		if err := k.resize(n, max(end, k.sizeOf(n))); err != 0 {
			return err
		}
		copy(n.data[offset:], data)
		k.refreshMappings(n, n.data[offset:end], offset)
		offset = end
		return 0
	})
	if position == atOffset && done > 0 {
		f.offset = offset
	}
	return done, err
}

func (k *Kernel) sysLseek(a args) (uint64, errno) {
	f, offset, whence := k.usableFile(a.int(0)), int64(a[1]), a.int(2)
	switch {
	case f == nil:
		return 0, unix.EBADF
	case whence < 0 || whence > unix.SEEK_HOLE:
		return 0, unix.EINVAL
	case !seekable(f.node):
		return 0, unix.ESPIPE
	case f.node.device != noDevice:
		return 0, 0
	case whence == unix.SEEK_CUR:
		offset += f.offset
	case whence != unix.SEEK_SET:
		if err := k.look(f.node); err != 0 {
			return 0, err
		}
		switch size := k.sizeOf(f.node); {
		case whence == unix.SEEK_END:
			offset += size
		case offset < 0 || offset >= size:
			return 0, unix.ENXIO
		case whence == unix.SEEK_HOLE:
			offset = size
		}
	}
	// As on ext4. A loop that skips a huge length in steps ends there, and so is no hang.
	const maxOffset = 1<<44 - mem.PageSize
	if offset < 0 || offset > maxOffset {
		return 0, unix.EINVAL
	}
	f.offset = offset
	return uint64(offset), 0
}
