package linux

import (
	"bytes"

	"golang.org/x/sys/unix"
)

const noSockets = "the program tried to use a socket, but there is no network; make it read its data from the input file"

const familySize = 2 // of the field that starts every address

// sysSocket grants local sockets, which connect to nothing, because the C library tries one for every
// look-up of a user and for syslog. Only connect shows whether the program itself wanted it.
func (k *Kernel) sysSocket(a args) (uint64, errno) {
	if a.int(0) != unix.AF_UNIX {
		return 0, k.refuse(unix.EAFNOSUPPORT, noSockets)
	}
	flags := a.int(1) & (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	return k.install(k.newDevice(socketDevice, unix.S_IFSOCK, "socket"), flags|unix.O_RDWR)
}

func (k *Kernel) sysConnect(a args) (uint64, errno) {
	address := k.view(span{a[1], min(uint64(uint32(a[2])), unix.SizeofSockaddrUnix)}, false)
	path, _, _ := bytes.Cut(address[min(familySize, len(address)):], []byte{0})
	switch string(path) {
	case "/var/run/nscd/socket", "/dev/log":
		if f := k.file(a.int(0)); f != nil && f.node.device == socketDevice {
			return 0, unix.ENOENT // as on a machine without these optional services
		}
	}
	return k.sysSocketCall(a)
}

// sysSocketCall serves the calls that need a socket. Programs also use them to ask whether a descriptor is one.
func (k *Kernel) sysSocketCall(a args) (uint64, errno) {
	switch f := k.usableFile(a.int(0)); {
	case f == nil:
		return 0, unix.EBADF
	case !f.node.is(unix.S_IFSOCK):
		return 0, unix.ENOTSOCK
	}
	return 0, k.refuse(unix.EACCES, noSockets)
}

// sysSocketpair joins two pipes. Event loops use such a pair to wake themselves.
func (k *Kernel) sysSocketpair(a args) (uint64, errno) {
	flags := a.int(1) & (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	if a.int(0) != unix.AF_UNIX || a.int(1)&^flags != unix.SOCK_STREAM {
		return 0, k.refuse(unix.EOPNOTSUPP, noSockets)
	}
	one, other := k.newDevice(pipeDevice, unix.S_IFSOCK, "socket"), k.newDevice(pipeDevice, unix.S_IFSOCK, "socket")
	one.peer, other.peer = other, one
	return 0, k.installPair(a[3], [2]file{{node: one, flags: flags | unix.O_RDWR}, {node: other, flags: flags | unix.O_RDWR}})
}

// onSocketPair builds send or recv, which work on a pair and with no address.
func onSocketPair(do func(k *Kernel, f *file, flags int) (uint64, errno)) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		f, flags := k.usableFile(a.int(0)), a.int(3)
		if f == nil || f.node.peer == nil || flags&^(unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) != 0 || a[4] != 0 {
			return k.sysSocketCall(a)
		}
		if err := k.setBuffer(a[1], a[2]); err != 0 {
			return 0, err
		}
		forThisCall := *f
		if flags&unix.MSG_DONTWAIT != 0 {
			forThisCall.flags |= unix.O_NONBLOCK
		}
		return do(k, &forThisCall, flags)
	}
}

func (k *Kernel) sendToPeer(f *file, flags int) (uint64, errno) {
	if flags&unix.MSG_NOSIGNAL != 0 && !k.hasReader(f.node) {
		return 0, unix.EPIPE
	}
	return k.writePipe(f)
}

func (k *Kernel) receiveFromPeer(f *file, _ int) (uint64, errno) { return k.readPipe(f) }

// sysGetsockname gives the empty local address, since no socket is ever bound.
func (k *Kernel) sysGetsockname(a args) (uint64, errno) {
	if f := k.usableFile(a.int(0)); f == nil || !f.node.is(unix.S_IFSOCK) {
		return k.sysSocketCall(a)
	}
	family := uint16(unix.AF_UNIX)
	room, err := copyIn[uint32](k, a[2])
	if err == 0 {
		err = k.putBytes(a[1], bytesOf(&family)[:min(room, familySize)])
	}
	if err != 0 {
		return 0, err
	}
	return 0, copyOut(k, a[2], uint32(familySize))
}
