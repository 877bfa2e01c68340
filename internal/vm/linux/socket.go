package linux

// Sockets exist only here. A connection leads to another socket of the guest, or to the peer, or nowhere.

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A socket is part of an inode. Call Kernel.edit before a change.
type socket struct {
	family, kind, protocol int
	local, remote          address

	bound, listening, connected bool
	choseIP                     bool // bind has set the address, and not connect
	// The program has shut one direction down, or has no descriptor for it any more.
	readShut, writeShut, closed bool
	failure                     errno // of a connect that did not block

	other   *inode   // the end of a connection, if that is the guest's too
	backlog []*inode // connections to accept
	queue   []message
	queued  int // bytes
	options []option
}

// clone takes nil too.
func (s *socket) clone() *socket {
	if s == nil {
		return nil
	}
	c := *s
	c.backlog, c.queue, c.options = slices.Clone(s.backlog), slices.Clone(s.queue), slices.Clone(s.options)
	return &c
}

func (k *Kernel) edit(n *inode) *socket {
	k.fs.own(n)
	return n.socket
}

func (s *socket) hasConnections() bool { return s.kind != unix.SOCK_DGRAM }
func (s *socket) isIP() bool           { return s.family == unix.AF_INET || s.family == unix.AF_INET6 }

func (s *socket) network() string {
	switch {
	case s.family == unix.AF_UNIX:
		return "unix"
	case s.kind == unix.SOCK_STREAM:
		return "tcp"
	}
	return "udp"
}

func (s *socket) endpoint() Endpoint {
	verb, a := "listens on ", s.local
	if s.remote.family != 0 {
		verb, a = "talks to ", s.remote
	}
	return Endpoint{Network: s.network(), Port: a.port, Text: verb + s.network() + " " + a.String()}
}

const socketFlags = unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK

func (k *Kernel) newSocket(family, kind, protocol int) (*inode, errno) {
	s := &socket{family: family, kind: kind &^ socketFlags, protocol: protocol, local: unbound(family)}
	switch usual := map[int]int{unix.SOCK_STREAM: unix.IPPROTO_TCP, unix.SOCK_DGRAM: unix.IPPROTO_UDP}[s.kind]; {
	case family == unix.AF_UNIX && (usual != 0 || s.kind == unix.SOCK_SEQPACKET):
	case family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE:
		s.kind = unix.SOCK_DGRAM
	case s.isIP() && usual != 0 && (protocol == 0 || protocol == usual):
		s.protocol = usual
	case s.kind == unix.SOCK_RAW && family != unix.AF_NETLINK, family == unix.AF_PACKET:
		return nil, k.refuse(unix.EPERM, "the program asked for a raw socket, and there are only TCP, UDP and local ones; turn off the feature that needs it")
	case s.isIP(), family == unix.AF_UNIX, family == unix.AF_NETLINK:
		return nil, unix.EPROTONOSUPPORT
	default:
		return nil, unix.EAFNOSUPPORT
	}
	return k.socketInode(s), 0
}

func (k *Kernel) socketInode(s *socket) *inode {
	n := k.newDevice(socketDevice, unix.S_IFSOCK, "socket")
	n.socket = s
	return n
}

func (k *Kernel) sysSocket(a args) (uint64, errno) {
	n, err := k.newSocket(a.int(0), a.int(1), a.int(2))
	if err != 0 {
		return 0, err
	}
	return k.install(n, a.int(1)&socketFlags|unix.O_RDWR)
}

func (k *Kernel) sysSocketpair(a args) (uint64, errno) {
	one, err := k.newSocket(a.int(0), a.int(1), a.int(2))
	if err != 0 {
		return 0, err
	} else if a.int(0) != unix.AF_UNIX {
		return 0, unix.EOPNOTSUPP
	}
	one.socket.connected, one.socket.remote = true, one.socket.local
	other, flags := k.socketInode(one.socket.clone()), a.int(1)&socketFlags|unix.O_RDWR
	one.socket.other, other.socket.other = other, one
	return 0, k.installPair(a[3], [2]file{{node: one, flags: flags}, {node: other, flags: flags}})
}

// onSocket builds a call whose first argument is a socket.
func onSocket(do func(*Kernel, *file, args) (uint64, errno)) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		switch f := k.usableFile(a.int(0)); {
		case f == nil:
			return 0, unix.EBADF
		case f.node.socket == nil:
			return 0, unix.ENOTSOCK
		default:
			return do(k, f, a)
		}
	}
}

// reaches reports whether what is sent to an address arrives at a socket.
func (s *socket) reaches(to address) bool {
	ip, own := to.ip.Unmap(), s.local.ip.Unmap()
	switch {
	case !s.bound || s.local.port != to.port || s.local.path != to.path || s.isIP() != to.ip.IsValid():
		return false
	case s.family == unix.AF_INET6 && own.IsUnspecified() && ip.Is4():
		return !s.isOn(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY) && (ip.IsLoopback() || ip.IsUnspecified())
	}
	return own == ip || own.Is4() == ip.Is4() && (own.IsUnspecified() && ip.IsLoopback() || ip.IsUnspecified())
}

// socketAt returns the guest's own socket of a kind that has an address, or nil.
func (k *Kernel) socketAt(to address, kind int) *inode {
	if to.inFileSystem() {
		if n, err := k.find(k.cwd, []byte(to.path), followLast); err == 0 && n.listener != nil && !n.listener.socket.closed && n.listener.socket.kind == kind {
			return n.listener
		}
		return nil
	}
	for i := range k.files {
		if n := k.files[i].node; n != nil && n.socket != nil && n.socket.kind == kind && n.socket.reaches(to) && (!n.socket.hasConnections() || !n.socket.connected) {
			return n
		}
	}
	return nil
}

func (k *Kernel) bind(f *file, a args) (uint64, errno) {
	local, err := k.addressAt(a[1], a[2])
	switch s := f.node.socket; {
	case err != 0:
		return 0, err
	case local.family != s.family:
		return 0, unix.EAFNOSUPPORT
	case s.bound:
		return 0, unix.EINVAL
	case local.inFileSystem():
		if err := k.nameSocket(f.node, local.path); err != 0 {
			return 0, err
		}
	case local.port != 0 || local.path != "":
		other := k.socketAt(local, s.kind)
		if other != nil && !s.isOn(unix.SOL_SOCKET, unix.SO_REUSEPORT) && (other.socket.listening || !s.isOn(unix.SOL_SOCKET, unix.SO_REUSEADDR)) {
			return 0, unix.EADDRINUSE
		}
	}
	s := k.edit(f.node)
	s.choseIP = !local.ip.IsUnspecified()
	k.giveAddress(s, local)
	return 0, 0
}

func (k *Kernel) nameSocket(n *inode, path string) errno {
	p, err := k.walk(k.cwd, []byte(path), 0)
	if err != 0 {
		return err
	} else if p.node != nil {
		return unix.EADDRINUSE
	}
	name, err := k.create(p, unix.S_IFSOCK|0o777&^k.umask)
	if err == 0 {
		name.listener = n
	}
	return err
}

// giveAddress chooses a port if the address has none.
func (k *Kernel) giveAddress(s *socket, local address) {
	if local.port == 0 && s.family != unix.AF_UNIX {
		k.lastPort = max(k.lastPort+1, firstEphemeralPort)
		local.port = k.lastPort
	}
	s.local, s.bound = local, true
}

func (k *Kernel) listen(f *file, _ args) (uint64, errno) {
	s := k.edit(f.node)
	switch {
	case !s.hasConnections():
		return 0, unix.EOPNOTSUPP
	case s.connected, !s.bound && !s.isIP():
		return 0, unix.EINVAL
	case !s.bound:
		k.giveAddress(s, s.local)
	}
	s.listening = true
	return 0, 0
}

// optionalServices are those that the C library and its like try for every look-up of a user, and for logging.
var optionalServices = []string{"/var/run/nscd/", "/run/nscd/", "/dev/log", "/run/systemd/", "/var/lib/sss/"}

func (a address) isOptionalService() bool {
	return slices.ContainsFunc(optionalServices, func(prefix string) bool { return strings.HasPrefix(a.path, prefix) })
}

// unanswered returns the error for an address that nothing in the guest has.
func (k *Kernel) unanswered(s *socket, to address) errno {
	err := unix.ECONNREFUSED
	if _, missing := k.find(k.cwd, []byte(to.path), followLast); to.inFileSystem() && (missing != 0 || to.isOptionalService()) {
		err = unix.ENOENT
	}
	if to.isOptionalService() {
		return err
	}
	remedy := "--via socket makes the input its answer"
	if k.channel.Via == ViaSocket {
		remedy = "only one socket gets the input"
	}
	return k.refuse(err, "the program tried to reach another machine or service over "+s.network()+", but there is no network; "+remedy)
}

func (k *Kernel) connect(f *file, a args) (uint64, errno) {
	to, err := k.addressAt(a[1], a[2])
	n, s := f.node, k.edit(f.node)
	switch {
	case err != 0:
		return 0, err
	case to.family == unix.AF_UNSPEC && !s.hasConnections():
		s.connected, s.remote, s.other = false, address{}, nil
		if s.isIP() && !s.choseIP {
			s.local.ip = unbound(s.family).ip
		}
		return 0, 0
	case to.family != s.family && (s.family != unix.AF_INET6 || to.family != unix.AF_INET || s.hasConnections()):
		return 0, unix.EAFNOSUPPORT
	case s.hasConnections() && (s.connected || s.listening):
		return 0, unix.EISCONN
	}
	to = to.as(s.family).concrete()
	local, bound := s.local, s.bound
	k.chooseSource(s, to)
	other := k.socketAt(to, s.kind)
	switch s.remote = to; {
	case !s.hasConnections() && (s.family != unix.AF_UNIX || other != nil || k.mayBePeer(s)):
	case other != nil && other.socket.listening:
		s.other = k.knock(other, s.local, to)
		s.other.socket.other = n
	case other == nil && k.mayBePeer(s):
		k.choosePeer(n)
	case other == nil && s.isIP() && f.flags&unix.O_NONBLOCK != 0:
		s.failure, s.local, s.bound, s.remote = k.unanswered(s, to), local, bound, address{}
		return 0, unix.EINPROGRESS
	default:
		s.local, s.bound, s.remote = local, bound, address{}
		return 0, k.unanswered(s, to)
	}
	if s.connected = true; s.hasConnections() && s.isIP() && f.flags&unix.O_NONBLOCK != 0 {
		return 0, unix.EINPROGRESS
	}
	return 0, 0
}

// chooseSource completes a socket's own address, for talking to another.
func (k *Kernel) chooseSource(s *socket, to address) {
	if !s.bound && s.family != unix.AF_UNIX {
		k.giveAddress(s, s.local)
	}
	if s.local.ip.IsUnspecified() {
		if s.local = s.local.concrete(); to.ip.Is4In6() {
			s.local.ip = address{family: unix.AF_INET, ip: loopback}.as(unix.AF_INET6).ip
		}
	}
}

// knock adds a connection to those that a socket can accept, and returns the listener's end of it.
func (k *Kernel) knock(listener *inode, from, to address) *inode {
	l := k.edit(listener)
	s := &socket{family: l.family, kind: l.kind, protocol: l.protocol, local: l.local, remote: from.as(l.family), bound: true, connected: true, options: slices.Clone(l.options)}
	if s.isIP() {
		s.local = to.as(l.family)
	}
	n := k.socketInode(s)
	l.backlog = append(l.backlog, n)
	k.announce(listener)
	return n
}

func (k *Kernel) acceptPlainly(f *file, a args) (uint64, errno) {
	return k.accept(f, args{a[0], a[1], a[2]})
}

func (k *Kernel) accept(f *file, a args) (uint64, errno) {
	switch s := f.node.socket; {
	case !s.hasConnections():
		return 0, unix.EOPNOTSUPP
	case !s.listening || a.int(3)&^socketFlags != 0:
		return 0, unix.EINVAL
	case len(s.backlog) == 0:
		return 0, k.waitToRead(f, 0)
	}
	s := k.edit(f.node)
	if err := k.putAddress(a[1], a[2], s.backlog[0].socket.remote); err != 0 {
		return 0, err
	}
	fd, err := k.install(s.backlog[0], a.int(3)|unix.O_RDWR)
	if err == 0 {
		s.backlog = s.backlog[1:]
	}
	return fd, err
}

func (k *Kernel) shutdown(f *file, a args) (uint64, errno) {
	how, s := a.int(1), k.edit(f.node)
	switch {
	case how < unix.SHUT_RD || how > unix.SHUT_RDWR:
		return 0, unix.EINVAL
	case !s.connected && !s.listening && s.isIP():
		return 0, unix.ENOTCONN
	}
	s.readShut, s.writeShut = s.readShut || how != unix.SHUT_WR, s.writeShut || how != unix.SHUT_RD
	s.listening = s.listening && !s.readShut
	k.announceToBoth(f.node)
	return 0, 0
}

func (k *Kernel) announceToBoth(n *inode) {
	if k.announce(n); n.socket.other != nil {
		k.announce(n.socket.other)
	}
}

func (k *Kernel) closeSocket(n *inode) {
	s := k.edit(n)
	backlog, queue := s.backlog, s.queue
	k.fs.usage.bytes -= int64(s.queued)
	s.closed, s.backlog, s.queue, s.queued = true, nil, nil, 0
	for _, waiting := range backlog {
		k.closeSocket(waiting)
	}
	for _, m := range queue {
		k.dropRights(m.rights)
	}
	if k.peer.candidate == n {
		k.peer.candidate, k.peer.awaited = nil, false
	}
	k.announceToBoth(n)
}

func (k *Kernel) getsockname(f *file, a args) (uint64, errno) {
	return 0, k.putSized(a[1], a[2], f.node.socket.local.bytes(), true)
}

func (k *Kernel) getpeername(f *file, a args) (uint64, errno) {
	if !f.node.socket.connected {
		return 0, unix.ENOTCONN
	}
	return 0, k.putSized(a[1], a[2], f.node.socket.remote.bytes(), true)
}

// atEnd reports whether nothing more can arrive on a connection.
func (k *Kernel) atEnd(n *inode) bool {
	s := n.socket
	return s.readShut || s.hasConnections() && (n == k.peer.node && k.peer.hungUp || s.other != nil && (s.other.socket.closed || s.other.socket.writeShut))
}

func (k *Kernel) socketEvents(n *inode) (events int16) {
	s := n.socket
	switch {
	case s.listening && len(s.backlog) > 0:
		return canRead
	case s.listening:
		return 0
	case s.failure != 0:
		return canRead | canWrite | unix.POLLERR | unix.POLLHUP | unix.POLLRDHUP
	case s.hasConnections() && !s.connected:
		return canWrite | unix.POLLHUP
	}
	if len(s.queue) > 0 || n == k.peer.node && k.peer.sent {
		events |= canRead
	}
	if k.atEnd(n) {
		if events |= canRead | unix.POLLRDHUP; s.writeShut || !s.isIP() && s.other != nil && s.other.socket.closed {
			events |= unix.POLLHUP
		}
	}
	if s.other == nil || s.other.socket.queued < socketCapacity {
		events |= canWrite
	}
	return events
}
