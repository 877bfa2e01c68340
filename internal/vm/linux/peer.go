package linux

// With ViaSocket, the input is what one peer sends. The peer moves whenever the guest waits for it and has
// nothing else to do: it connects, sends each message, and hangs up. The run ends when it has no move left.

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// MessageSeparator stands between two messages in an input.
const MessageSeparator = "--next--"

const (
	// maxSpins is how often a guest that never sleeps must find nothing to read before it counts as waiting.
	maxSpins = 256
	// peerPort is the source of what a server gets.
	peerPort = 54321
)

type peer struct {
	candidate *inode // the oldest socket that could be chosen, and that the guest waits on
	node      *inode // the socket that gets the input; nil until one is chosen
	address   address

	sent    bool // a message has arrived, and is not used up
	located bool // start and end hold its unread part, as offsets in the input
	// next is where the following message starts. It is past the input's end if there is none.
	start, end, next int
	hungUp           bool

	awaited bool // since its last move
	spins   int
}

// mayBePeer reports whether a socket could still be chosen.
func (k *Kernel) mayBePeer(s *socket) bool {
	if s.family == unix.AF_NETLINK || s.remote.isOptionalService() || k.looked {
		return false
	}
	k.noteEndpoint(s, false)
	e, want := s.endpoint(), k.channel
	return want.Via == ViaSocket && k.peer.node == nil && (want.Network == "" || want.Network == e.Network) && (want.Port == 0 || want.Port == e.Port)
}

func (k *Kernel) choosePeer(n *inode) {
	k.noteEndpoint(n.socket, true)
	k.peer = peer{node: n, address: n.socket.remote}
}

// await notes that the guest has found nothing to read on a socket.
func (k *Kernel) await(n *inode) {
	p, s := &k.peer, n.socket
	switch {
	case p.node != nil:
		p.awaited = p.awaited || n == p.node || p.hungUp || p.node.socket.closed
	case !s.listening && (s.hasConnections() || s.other != nil || !s.bound):
	case k.mayBePeer(s) && (p.candidate == nil || n.ino <= p.candidate.ino):
		p.candidate, p.awaited = n, true
	}
}

// noteSpin counts a wait that has ended with nothing to read.
func (k *Kernel) noteSpin() {
	if k.peer.awaited {
		k.peer.spins++
	}
}

func (k *Kernel) movePeer() {
	p := &k.peer
	p.awaited, p.spins, k.naps = false, 0, 0
	switch {
	case p.node == nil && p.candidate == nil:
		return
	case p.node == nil:
		k.arrive(p.candidate)
	case p.node.socket.closed, p.sent, p.hungUp:
		k.outcome = Outcome{Kind: Idle}
	case p.next <= len(k.input):
		p.sent, p.located = true, false
	case p.node.socket.hasConnections():
		p.hungUp = true
	default:
		k.outcome = Outcome{Kind: Idle}
	}
	k.announce(p.node)
}

// arrive connects to a listener, or sends the first datagram.
func (k *Kernel) arrive(n *inode) {
	s, p := n.socket, &k.peer
	if k.choosePeer(n); p.address.family == 0 {
		if p.address = unbound(s.family).concrete(); s.isIP() {
			p.address.port = peerPort
		} else if !s.listening {
			p.address.path = "\x00peer" // so that it can be answered
		}
	}
	if s.listening {
		p.node = k.knock(n, p.address, s.local.concrete())
	} else {
		p.sent = true
	}
}

// findMessage locates the one that has arrived. Until then, the guest has learned nothing of the input.
func (k *Kernel) findMessage() errno {
	if err := k.lookAtInput(); err != 0 {
		return err
	}
	for p := &k.peer; !p.located; {
		size := bytes.Index(k.input[p.next:], []byte(MessageSeparator))
		if size < 0 {
			size = len(k.input) - p.next
		}
		p.start, p.end, p.next = p.next, p.next+size, p.next+size+len(MessageSeparator)
		// A stream has no empty messages.
		if p.located = size > 0 || p.node.socket.kind != unix.SOCK_STREAM || p.next > len(k.input); p.located {
			k.host.Exchanged(true, k.input[p.start:p.end])
		}
	}
	return 0
}

func (k *Kernel) receiveFromPeer(s *socket, flags int, e *envelope) (uint64, errno) {
	if err := k.findMessage(); err != 0 {
		return 0, err
	}
	p, isStream := &k.peer, s.kind == unix.SOCK_STREAM
	before, size := *p, p.end-p.start
	if isStream && flags&(unix.MSG_WAITALL|unix.MSG_PEEK) == unix.MSG_WAITALL {
		rest := k.input[p.start:]
		size = len(rest) - bytes.Count(rest, []byte(MessageSeparator))*len(MessageSeparator)
	}
	done, err := k.transfer(true, uint64(size), func(to []byte, addr uint64) errno {
		for len(to) > 0 {
			if p.start == p.end {
				p.located = false
				_ = k.findMessage() // the first look is over
			}
			n := copy(to, k.input[p.start:p.end])
			k.host.InputRead(addr, int64(p.start), n)
			to, addr, p.start = to[n:], addr+uint64(n), p.start+n
		}
		return 0
	})
	if flags&unix.MSG_PEEK != 0 && size > 0 {
		*p = before
	} else if err == 0 {
		p.sent, p.hungUp = isStream && p.start < p.end, isStream && size == 0
	}
	if isStream {
		return done, err
	}
	e.address = p.address
	return e.datagramSize(done, size, flags), err
}
