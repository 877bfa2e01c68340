package linux

import (
	"cmp"

	"golang.org/x/sys/unix"
)

const (
	socketCapacity = 212992 // Linux's default for a socket's buffer
	maxDatagram    = 65507  // over IPv4
)

// A message is what one call has sent to a socket of the guest.
type message struct {
	data []byte // never changed in place
	envelope
}

// An envelope is what goes with a message's data.
type envelope struct {
	address   address // where it goes, or where it came from
	rights    []int32 // indexes in state.files
	truncated bool
}

func (k *Kernel) dropRights(rights []int32) {
	for _, index := range rights {
		k.dropFile(index)
	}
}

// waitOnSocket blocks until f may have changed, unless it is not to, or the socket's timeout of that name is over.
func (k *Kernel) waitOnSocket(f *file, flags, timeoutName int) errno {
	var timeout unix.Timeval
	copy(bytesOf(&timeout), f.node.socket.option(unix.SOL_SOCKET, timeoutName))
	duration, _ := durationOf(unix.Timespec{Sec: timeout.Sec, Nsec: timeout.Usec * microsecond})
	switch {
	case flags&unix.MSG_DONTWAIT != 0 || f.flags&unix.O_NONBLOCK != 0:
	case duration == 0:
		return k.blockRestartable()
	default:
		if err := k.block(k.deadlineAfter(duration)); err != unix.ETIMEDOUT {
			return err
		}
	}
	k.noteSpin()
	return unix.EAGAIN
}

func (k *Kernel) waitToRead(f *file, flags int) errno {
	k.await(f.node)
	return k.waitOnSocket(f, flags, unix.SO_RCVTIMEO)
}

func (k *Kernel) takeFailure(n *inode) errno {
	err := n.socket.failure
	k.edit(n).failure = 0
	return err
}

// receive fills the current call's buffers from a socket.
func (k *Kernel) receive(f *file, flags int, e *envelope) (uint64, errno) {
	n, s := f.node, f.node.socket
	switch {
	case s.failure != 0:
		return 0, k.takeFailure(n)
	case s.hasConnections() && !s.connected:
		return 0, unix.ENOTCONN
	case flags&unix.MSG_OOB != 0:
		return 0, unix.EINVAL
	case flags&unix.MSG_ERRQUEUE != 0:
		return 0, unix.EAGAIN
	case s.kind == unix.SOCK_STREAM && k.vectorSize() == 0:
		return 0, 0
	case n == k.peer.node && k.peer.sent:
		return k.receiveFromPeer(s, flags, e)
	case len(s.queue) == 0 && k.atEnd(n):
		return 0, 0
	case len(s.queue) == 0, s.kind == unix.SOCK_STREAM && flags&unix.MSG_WAITALL != 0 && uint64(s.queued) < min(k.vectorSize(), socketCapacity) && !k.atEnd(n):
		return 0, k.waitToRead(f, flags)
	}
	return k.receiveQueued(n, flags, e)
}

func (k *Kernel) receiveQueued(n *inode, flags int, e *envelope) (uint64, errno) {
	s := k.edit(n)
	first, isStream := s.queue[0], s.kind == unix.SOCK_STREAM
	data := first.data
	for _, m := range s.queue[1:] {
		if !isStream || first.rights != nil || m.rights != nil || uint64(len(data)) >= k.vectorSize() {
			break
		}
		data = append(data[:len(data):len(data)], m.data...)
	}
	offset := 0
	done, err := k.transfer(true, uint64(len(data)), func(to []byte, addr uint64) errno {
		copy(to, data[offset:])
		k.reportPassed(addr, int64(n.counter)+int64(offset), to)
		offset += len(to)
		return 0
	})
	if e.address = first.address; err == 0 && flags&unix.MSG_PEEK == 0 {
		if e.rights, s.queue[0].rights = first.rights, nil; !isStream {
			offset = len(data)
		}
		k.consume(n, offset)
	}
	if isStream {
		return done, err
	}
	return e.datagramSize(done, len(data), flags), err
}

// datagramSize returns the result of a call that has read a part of a datagram.
func (e *envelope) datagramSize(read uint64, size, flags int) uint64 {
	if e.truncated = read < uint64(size); flags&unix.MSG_TRUNC != 0 {
		return uint64(size)
	}
	return read
}

// consume takes bytes off a socket's queue. An empty message goes too.
func (k *Kernel) consume(n *inode, size int) {
	s := n.socket
	if s.other != nil && s.queued >= socketCapacity {
		k.announce(s.other)
	}
	s.queued, n.counter, k.fs.usage.bytes = s.queued-size, n.counter+uint64(size), k.fs.usage.bytes-int64(size)
	for {
		m := &s.queue[0]
		part := min(size, len(m.data))
		if m.data, size = m.data[part:], size-part; len(m.data) == 0 {
			s.queue = s.queue[1:]
		}
		if size == 0 {
			return
		}
	}
}

// transmit sends the current call's buffers.
func (k *Kernel) transmit(f *file, flags int, e envelope) (uint64, errno) {
	to, err := k.destination(f, flags, e.address)
	if err != 0 {
		return 0, err
	}
	if !f.node.socket.hasConnections() && f.node.socket.isIP() && k.vectorSize() > maxDatagram {
		return 0, unix.EMSGSIZE
	}
	var data []byte
	done, err := k.transfer(false, maxTransfer, func(part []byte, _ uint64) errno {
		if to == nil && f.node.socket.family != unix.AF_NETLINK {
			k.deliver(f.node, nil, message{data: part})
			return 0
		}
		data = append(data, part...)
		return k.reserve(int64(len(data)))
	})
	switch {
	case err != 0:
	case f.node.socket.family == unix.AF_NETLINK:
		k.answerNetlink(f.node, data)
	case to != nil:
		k.deliver(f.node, to, message{data, e})
	}
	return done, err
}

// destination returns the guest's socket that is to get a message, or nil if that leaves the guest.
// As with a pipe, a call that finds any room finishes at once.
func (k *Kernel) destination(f *file, flags int, named address) (*inode, errno) {
	n, s := f.node, f.node.socket
	to := s.other
	switch {
	case s.failure != 0:
		return nil, k.takeFailure(n)
	case s.family == unix.AF_NETLINK:
		return nil, 0
	case s.hasConnections() && !s.connected && !s.isIP():
		return nil, unix.ENOTCONN
	case s.writeShut, s.hasConnections() && (!s.connected || !s.isIP() && to != nil && (to.socket.closed || to.socket.readShut)):
		if flags&unix.MSG_NOSIGNAL != 0 {
			return nil, unix.EPIPE
		}
		return nil, k.brokenPipe()
	case to != nil && to.socket.closed && !s.hasConnections():
		return nil, unix.ECONNREFUSED
	case to != nil && to.socket.closed:
		k.edit(n).writeShut = true // the answer is a reset
		return nil, 0
	case !s.hasConnections() && (to == nil || named.family != 0):
		return k.route(n, named)
	case to != nil && to.socket.queued >= socketCapacity:
		return nil, k.waitOnSocket(f, flags, unix.SO_SNDTIMEO)
	}
	return to, 0
}

// route is destination for a datagram. One that finds no room is lost.
func (k *Kernel) route(n *inode, named address) (*inode, errno) {
	s := k.edit(n)
	if named.family == 0 && !s.connected {
		if s.isIP() {
			return nil, unix.EDESTADDRREQ
		}
		return nil, unix.ENOTCONN
	}
	if !s.bound && s.isIP() {
		k.giveAddress(s, s.local)
	}
	named = cmp.Or(named, s.remote).concrete()
	if to := k.socketAt(named, s.kind); to != nil && to.socket.queued < socketCapacity {
		return to, 0
	} else if to != nil || n == k.peer.node || k.peer.node != nil && named == k.peer.address {
		return nil, 0
	}
	// A client's answer comes from where it has sent to.
	asker := *s
	if asker.remote = named; k.mayBePeer(&asker) {
		s.remote = named
		return nil, 0
	}
	if err := k.unanswered(s, named); !s.isIP() {
		return nil, err
	}
	return nil, 0
}

// deliver queues a message at a socket. With none, it goes to the peer or is lost.
func (k *Kernel) deliver(from, to *inode, m message) {
	if to == nil {
		if from == k.peer.node {
			k.host.Exchanged(false, m.data)
		}
		return
	}
	s := k.edit(to)
	if len(m.data) == 0 && s.kind == unix.SOCK_STREAM {
		return
	}
	if m.address = (address{}); from.socket.bound && (!s.hasConnections() || !s.isIP()) {
		m.address = from.socket.local.concrete().as(s.family)
	}
	for _, index := range m.rights {
		k.files[index].users++
	}
	s.queue, s.queued, k.fs.usage.bytes = append(s.queue, m), s.queued+len(m.data), k.fs.usage.bytes+int64(len(m.data))
	k.announce(to)
}

func (k *Kernel) sendto(f *file, a args) (_ uint64, err errno) {
	var e envelope
	if a[4] != 0 && a.int(5) != 0 {
		e.address, err = k.addressAt(a[4], a[5])
	}
	if err = cmp.Or(err, k.setBuffer(a[1], a[2])); err != 0 {
		return 0, err
	}
	return k.transmit(f, a.int(3), e)
}

func (k *Kernel) recvfrom(f *file, a args) (uint64, errno) {
	if err := k.setBuffer(a[1], a[2]); err != 0 {
		return 0, err
	}
	var e envelope
	done, err := k.receive(f, a.int(3), &e)
	if k.dropRights(e.rights); err != 0 {
		return 0, err
	}
	return done, k.putAddress(a[4], a[5], e.address)
}

// sysSendfile sends to a socket. Programs that copy between files have another way.
func (k *Kernel) sysSendfile(a args) (uint64, errno) {
	out, in := k.usableFile(a.int(0)), k.usableFile(a.int(1))
	switch {
	case out == nil || in == nil || !in.readable():
		return 0, unix.EBADF
	case out.node.socket == nil:
		return 0, unix.ENOSYS
	case !in.node.is(unix.S_IFREG):
		return 0, unix.EINVAL
	}
	offset, err := in.offset, k.look(in.node)
	if err == 0 && a[2] != 0 {
		offset, err = copyIn[int64](k, a[2])
	}
	if err != 0 || offset < 0 {
		return 0, cmp.Or(err, unix.EINVAL)
	}
	to, err := k.destination(out, 0, address{})
	if err != 0 || offset >= k.sizeOf(in.node) {
		return 0, err
	}
	data := make([]byte, min(a[3], uint64(k.sizeOf(in.node)-offset), socketCapacity))
	if err := k.readContent(in.node, data, offset); err != 0 {
		return 0, err
	}
	k.deliver(out.node, to, message{data: data})
	if offset += int64(len(data)); a[2] == 0 {
		in.offset = offset
	}
	return uint64(len(data)), copyOutOptional(k, a[2], offset)
}
