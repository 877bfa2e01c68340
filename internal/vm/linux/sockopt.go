package linux

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// An option is one that the program has set. Few have any effect, but each can be read back.
type option struct {
	level, name int
	value       []byte // never changed in place
}

const (
	maxOptions, maxOptionSize = 64, 512
	intSize                   = 4
)

// option returns nil for one that has not been set.
func (s *socket) option(level, name int) []byte {
	for _, o := range s.options {
		if o.level == level && o.name == name {
			return o.value
		}
	}
	return nil
}

func (s *socket) isOn(level, name int) bool {
	return slices.ContainsFunc(s.option(level, name), func(b byte) bool { return b != 0 })
}

// hasLevel reports whether a socket has the options of a protocol.
func (s *socket) hasLevel(level int) errno {
	switch {
	case level == unix.SOL_SOCKET:
	case s.family == unix.AF_UNIX:
		return unix.EOPNOTSUPP
	case level == unix.IPPROTO_TCP && s.protocol != level, level == unix.IPPROTO_IPV6 && s.family != unix.AF_INET6:
		return unix.ENOPROTOOPT
	}
	return 0
}

func (k *Kernel) setsockopt(f *file, a args) (uint64, errno) {
	level, name, size, s := a.int(1), a.int(2), a.int(4), k.edit(f.node)
	if err := s.hasLevel(level); err != 0 {
		return 0, err
	}
	if size < 0 || size > maxOptionSize || level == unix.SOL_SOCKET && size < intSize {
		return 0, unix.EINVAL
	}
	value, ok := k.space.Readable(a[3], uint64(size))
	if !ok {
		return 0, unix.EFAULT
	}
	s.options = slices.DeleteFunc(s.options, func(o option) bool { return o.level == level && o.name == name })
	if len(s.options) < maxOptions {
		s.options = append(s.options, option{level, name, bytes.Clone(value)})
	}
	return 0, 0
}

func (k *Kernel) getsockopt(f *file, a args) (uint64, errno) {
	if err := f.node.socket.hasLevel(a.int(1)); err != 0 {
		return 0, err
	}
	return 0, k.putSized(a[3], a[4], k.optionValue(f.node, a.int(1), a.int(2)), false)
}

func (k *Kernel) optionValue(n *inode, level, name int) []byte {
	const loopbackSegment = 32768
	s, number := n.socket, 0
	if value := s.option(level, name); value != nil {
		return value
	}
	switch [2]int{level, name} {
	case [2]int{unix.SOL_SOCKET, unix.SO_TYPE}:
		number = s.kind
	case [2]int{unix.SOL_SOCKET, unix.SO_DOMAIN}:
		number = s.family
	case [2]int{unix.SOL_SOCKET, unix.SO_PROTOCOL}:
		number = s.protocol
	case [2]int{unix.SOL_SOCKET, unix.SO_ERROR}:
		number = int(k.takeFailure(n))
	case [2]int{unix.SOL_SOCKET, unix.SO_ACCEPTCONN}:
		if s.listening {
			number = 1
		}
	case [2]int{unix.SOL_SOCKET, unix.SO_SNDBUF}, [2]int{unix.SOL_SOCKET, unix.SO_RCVBUF}:
		number = socketCapacity
	case [2]int{unix.IPPROTO_TCP, unix.TCP_MAXSEG}:
		number = loopbackSegment
	case [2]int{unix.SOL_SOCKET, unix.SO_PEERCRED}:
		return bytesOf(&unix.Ucred{Pid: parentID, Uid: k.user.uid.effective, Gid: k.user.gid.effective})
	case [2]int{unix.SOL_SOCKET, unix.SO_RCVTIMEO}, [2]int{unix.SOL_SOCKET, unix.SO_SNDTIMEO}:
		return bytesOf(new(unix.Timeval))
	case [2]int{unix.SOL_SOCKET, unix.SO_LINGER}:
		return bytesOf(new(unix.Linger))
	case [2]int{unix.IPPROTO_TCP, unix.TCP_INFO}:
		return bytesOf(&unix.TCPInfo{State: unix.BPF_TCP_ESTABLISHED})
	case [2]int{unix.IPPROTO_IP, unix.IP_OPTIONS}:
		return nil
	}
	return binary.LittleEndian.AppendUint32(nil, uint32(number))
}

func (k *Kernel) socketIoctl(n *inode, request int, addr uint64) errno {
	s := n.socket
	switch {
	case request == unix.SIOCOUTQ:
		return copyOut(k, addr, int32(0))
	case request == fioasync:
		return 0
	case request != fionread:
		return k.interfaceIoctl(request, addr)
	case n == k.peer.node && k.peer.sent:
		if err := k.findMessage(); err != 0 {
			return err
		}
		return copyOut(k, addr, int32(k.peer.end-k.peer.start))
	case s.kind == unix.SOCK_DGRAM && len(s.queue) > 0:
		return copyOut(k, addr, int32(len(s.queue[0].data)))
	}
	return copyOut(k, addr, int32(s.queued))
}
