package linux

import (
	"bytes"

	"golang.org/x/sys/unix"
)

const noSockets = "the program tried to use a socket, but there is no network; make it read its data from the input file"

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
	const familySize = 2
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
	case f.node.device != socketDevice:
		return 0, unix.ENOTSOCK
	}
	return 0, k.refuse(unix.EACCES, noSockets)
}
