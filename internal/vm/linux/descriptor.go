package linux

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A descriptor is an entry of the process's table.
type descriptor struct {
	open        bool
	closeOnExec bool
	file        int32 // index in state.files
}

// A file is an open file description, which duplicated descriptors share. It is free if node is nil.
// A pointer to one is valid until the next file is opened.
type file struct {
	node    *inode
	users   int // descriptors, in any process or on their way through a socket
	flags   int
	offset  int64
	listing []string // of a directory, taken when it is read from the start; never changed in place
}

const (
	largeFile     = 0o100000 // O_LARGEFILE, which Linux reports on every opened file
	settableFlags = unix.O_APPEND | unix.O_NONBLOCK | unix.O_DIRECT | unix.O_NOATIME
	creationFlags = unix.O_CREAT | unix.O_EXCL | unix.O_NOCTTY | unix.O_TRUNC | unix.O_CLOEXEC
)

func (f *file) readable() bool {
	return f.flags&unix.O_ACCMODE == unix.O_RDONLY || f.flags&unix.O_ACCMODE == unix.O_RDWR
}

func (f *file) writable() bool {
	return f.flags&unix.O_ACCMODE == unix.O_WRONLY || f.flags&unix.O_ACCMODE == unix.O_RDWR
}

// file returns what a descriptor refers to, or nil.
func (k *Kernel) file(fd int) *file {
	if fd < 0 || fd >= len(k.descriptors) || !k.descriptors[fd].open {
		return nil
	}
	return &k.files[k.descriptors[fd].file]
}

// usableFile is file for the calls that a descriptor opened with O_PATH does not allow.
func (k *Kernel) usableFile(fd int) *file {
	if f := k.file(fd); f != nil && f.flags&unix.O_PATH == 0 {
		return f
	}
	return nil
}

func (k *Kernel) descriptorLimit() int { return int(k.limits[unix.RLIMIT_NOFILE].Cur) }

// freeDescriptor returns the lowest unused number from fd on.
func (k *Kernel) freeDescriptor(fd int) (int, errno) {
	for k.file(fd) != nil {
		fd++
	}
	if fd >= k.descriptorLimit() {
		return 0, unix.EMFILE
	}
	return fd, 0
}

func (k *Kernel) setDescriptor(fd int, file int32, closeOnExec bool) {
	for fd >= len(k.descriptors) {
		k.descriptors = append(k.descriptors, descriptor{})
	}
	k.descriptors[fd] = descriptor{true, closeOnExec, file}
	k.files[file].users++
}

// install opens n at the lowest unused descriptor.
func (k *Kernel) install(n *inode, flags int) (uint64, errno) {
	fd, err := k.freeDescriptor(0)
	if err != 0 {
		return 0, err
	}
	i := slices.IndexFunc(k.files, func(f file) bool { return f.node == nil })
	if i < 0 {
		i, k.files = len(k.files), append(k.files, file{})
	}
	k.files[i] = file{node: n, flags: flags &^ creationFlags}
	k.setDescriptor(fd, int32(i), flags&unix.O_CLOEXEC != 0)
	return uint64(fd), 0
}

// newDevice returns an inode that is in no directory; kind is what /proc calls it.
func (k *Kernel) newDevice(d device, fileType uint32, kind string) *inode {
	n := k.newInode(fileType | 0o600)
	n.device, n.name = d, kind
	return n
}

// openStandardStreams makes the outputs look like pipes, whatever they are on the host,
// so that a program behaves the same in a campaign and in a replay on a terminal.
func (k *Kernel) openStandardStreams(inputOnStdin bool) {
	stdin := k.fs.input
	if !inputOnStdin {
		stdin = k.newDevice(nullDevice, unix.S_IFCHR, "null")
	}
	k.files = []file{
		{node: stdin, flags: unix.O_RDONLY | largeFile},
		{node: k.newDevice(stdoutDevice, unix.S_IFIFO, "pipe"), flags: unix.O_WRONLY},
		{node: k.newDevice(stderrDevice, unix.S_IFIFO, "pipe"), flags: unix.O_WRONLY},
	}
	for fd := range k.files {
		k.setDescriptor(fd, int32(fd), false)
	}
}

func (k *Kernel) close(fd int) errno {
	if k.file(fd) == nil {
		return unix.EBADF
	}
	index := k.descriptors[fd].file
	k.descriptors[fd] = descriptor{}
	k.dropFile(index)
	return 0
}

// dropFile takes one user from an open file description.
func (k *Kernel) dropFile(index int32) {
	f := &k.files[index]
	if f.users--; f.users > 0 {
		return
	}
	n := f.node
	*f = file{}
	k.watches = slices.DeleteFunc(k.watches, func(w watch) bool { return w.file == index || w.epoll == n })
	switch k.release(n); n.device {
	case pipeDevice:
		k.announce(n)
	case socketDevice:
		k.closeSocket(n)
	}
}

func (k *Kernel) sysClose(a args) (uint64, errno) { return 0, k.close(a.int(0)) }

func (k *Kernel) sysCloseRange(a args) (uint64, errno) {
	first, last, flags := int(uint32(a[0])), int(uint32(a[1])), a.int(2)
	if first > last || flags&^(unix.CLOSE_RANGE_CLOEXEC|unix.CLOSE_RANGE_UNSHARE) != 0 {
		return 0, unix.EINVAL
	}
	for fd := first; fd <= last && fd < len(k.descriptors); fd++ {
		if flags&unix.CLOSE_RANGE_CLOEXEC != 0 {
			k.descriptors[fd].closeOnExec = true
		} else {
			_ = k.close(fd) // the range may hold unused numbers
		}
	}
	return 0, 0
}

// duplicate copies a descriptor to the lowest unused number from lowest on.
func (k *Kernel) duplicate(old, lowest int, closeOnExec bool) (uint64, errno) {
	if k.file(old) == nil {
		return 0, unix.EBADF
	}
	fd, err := k.freeDescriptor(lowest)
	if err == 0 {
		k.setDescriptor(fd, k.descriptors[old].file, closeOnExec)
	}
	return uint64(fd), err
}

func (k *Kernel) sysDup(a args) (uint64, errno) { return k.duplicate(a.int(0), 0, false) }

func (k *Kernel) sysDup2(a args) (uint64, errno) {
	if a.int(0) != a.int(1) {
		return k.sysDup3(args{a[0], a[1]})
	}
	if k.file(a.int(0)) == nil {
		return 0, unix.EBADF
	}
	return uint64(a.int(0)), 0
}

func (k *Kernel) sysDup3(a args) (uint64, errno) {
	old, fd, flags := a.int(0), a.int(1), a.int(2)
	switch {
	case old == fd, flags&^unix.O_CLOEXEC != 0:
		return 0, unix.EINVAL
	case k.file(old) == nil, fd < 0, fd >= k.descriptorLimit():
		return 0, unix.EBADF
	}
	_ = k.close(fd) // it need not be open
	return k.duplicate(old, fd, flags != 0)
}

func (k *Kernel) sysFcntl(a args) (uint64, errno) {
	fd, command, arg := a.int(0), a.int(1), a.int(2)
	f := k.file(fd)
	if f == nil {
		return 0, unix.EBADF
	}
	switch command {
	case unix.F_DUPFD, unix.F_DUPFD_CLOEXEC:
		if arg < 0 || arg >= k.descriptorLimit() {
			return 0, unix.EINVAL
		}
		return k.duplicate(fd, arg, command == unix.F_DUPFD_CLOEXEC)
	case unix.F_GETFD:
		if k.descriptors[fd].closeOnExec {
			return unix.FD_CLOEXEC, 0
		}
	case unix.F_SETFD:
		k.descriptors[fd].closeOnExec = arg&unix.FD_CLOEXEC != 0
	case unix.F_GETFL:
		return uint64(f.flags), 0
	case unix.F_SETFL:
		f.flags = f.flags&^settableFlags | arg&settableFlags
	case unix.F_GETLK, unix.F_OFD_GETLK:
		return 0, copyOut(k, a[2], int16(unix.F_UNLCK))
	case unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_SETLK, unix.F_OFD_SETLKW:
		_, err := copyIn[unix.Flock_t](k, a[2])
		return 0, err
	case unix.F_SETOWN: // no signal announces data
	case unix.F_GETPIPE_SZ, unix.F_SETPIPE_SZ:
		if !f.node.is(unix.S_IFIFO) {
			return 0, unix.EBADF
		}
		return pipeCapacity, 0
	default:
		return 0, unix.EINVAL
	}
	return 0, 0
}

// Requests that every file answers, from <asm-generic/ioctls.h>.
const (
	fionread = 0x541b
	fionbio  = 0x5421
	fionclex = 0x5450
	fioclex  = 0x5451
	fioasync = 0x5452
)

func (k *Kernel) sysIoctl(a args) (uint64, errno) {
	f := k.usableFile(a.int(0))
	if f == nil {
		return 0, unix.EBADF
	}
	switch request := a.int(1); {
	case request == fioclex, request == fionclex:
		k.descriptors[a.int(0)].closeOnExec = request == fioclex
		return 0, 0
	case request == fionbio:
		on, err := copyIn[int32](k, a[2])
		if f.flags &^= unix.O_NONBLOCK; on != 0 {
			f.flags |= unix.O_NONBLOCK
		}
		return 0, err
	case f.node.socket != nil:
		return 0, k.socketIoctl(f.node, request, a[2])
	case request == fionread && (f.node.is(unix.S_IFREG) || !seekable(f.node)):
		if err := k.look(f.node); err != 0 {
			return 0, err
		}
		return 0, copyOut(k, a[2], int32(k.sizeOf(f.node)-f.offset))
	}
	return 0, unix.ENOTTY
}

// sysCheckDescriptor serves the calls that have nothing to do for files that are in memory.
func (k *Kernel) sysCheckDescriptor(a args) (uint64, errno) {
	if k.usableFile(a.int(0)) == nil {
		return 0, unix.EBADF
	}
	return 0, 0
}
