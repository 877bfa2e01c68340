package linux

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A watch is an entry of an epoll instance's interest list. It lasts until its file is closed.
type watch struct {
	epoll *inode
	fd    int
	file  int32 // index in state.files
	event unix.EpollEvent
	spent bool   // a one-shot watch that has fired
	next  uint64 // the inode's version from which an edge-triggered watch fires again
}

func (k *Kernel) sysEpollCreate(a args) (uint64, errno) {
	if a.int(0) <= 0 {
		return 0, unix.EINVAL
	}
	return k.sysEpollCreate1(args{})
}

func (k *Kernel) sysEpollCreate1(a args) (uint64, errno) {
	if a.int(0)&^unix.EPOLL_CLOEXEC != 0 {
		return 0, unix.EINVAL
	}
	return k.install(k.newDevice(epollDevice, 0, "eventpoll"), a.int(0)|unix.O_RDWR)
}

func (k *Kernel) sysEpollCtl(a args) (uint64, errno) {
	epoll, op, fd, f := k.usableFile(a.int(0)), a.int(1), a.int(2), k.usableFile(a.int(2))
	event, err := copyIn[unix.EpollEvent](k, a[3])
	switch {
	case err != 0 && op != unix.EPOLL_CTL_DEL:
		return 0, err
	case epoll == nil || f == nil:
		return 0, unix.EBADF
	case f.node.device < stdoutDevice:
		return 0, unix.EPERM
	case epoll.node.device != epollDevice, f == epoll, op < unix.EPOLL_CTL_ADD || op > unix.EPOLL_CTL_MOD:
		return 0, unix.EINVAL
	case f.node.device == epollDevice:
		return 0, k.refuse(unix.ELOOP, "the program nests epoll instances, which is not emulated; test its parser without the event loop")
	}
	w := watch{epoll: epoll.node, fd: fd, file: k.descriptors[fd].file, event: event}
	i := slices.IndexFunc(k.watches, func(old watch) bool { return old.epoll == w.epoll && old.fd == fd && old.file == w.file })
	switch {
	case op == unix.EPOLL_CTL_ADD && i >= 0:
		return 0, unix.EEXIST
	case op == unix.EPOLL_CTL_ADD:
		k.watches = append(k.watches, w)
	case i < 0:
		return 0, unix.ENOENT
	case op == unix.EPOLL_CTL_MOD:
		k.watches[i] = w
	default:
		k.watches = slices.Delete(k.watches, i, i+1)
	}
	k.wakePollers()
	return 0, 0
}

// due returns the events that w would report now.
func (k *Kernel) due(w *watch) uint32 {
	f := &k.files[w.file]
	if w.spent {
		return 0
	}
	events := uint32(k.readiness(f, int16(w.event.Events)))
	if w.event.Events&unix.EPOLLET != 0 && f.node.version < w.next {
		return 0
	}
	return events
}

func (k *Kernel) sysEpollWait(a args) (uint64, errno) {
	epoll, addr, room := k.usableFile(a.int(0)), a[1], a.int(2)
	switch {
	case epoll == nil:
		return 0, unix.EBADF
	case room <= 0, epoll.node.device != epollDevice:
		return 0, unix.EINVAL
	}
	var ready uint64
	for i := 0; i < len(k.watches) && int(ready) < room; i++ {
		w := &k.watches[i]
		event := w.event
		if w.epoll != epoll.node {
			continue
		}
		if event.Events = k.due(w); event.Events == 0 {
			continue
		}
		if err := copyOut(k, addr+ready*uint64(len(bytesOf(&event))), event); err != 0 {
			return 0, err
		}
		w.spent, w.next = w.event.Events&unix.EPOLLONESHOT != 0, k.files[w.file].node.version+1
		ready++
	}
	return k.waitForEvents(ready, k.millisecondTimeout(a.int(3)))
}

func (k *Kernel) sysEpollPwait(a args) (uint64, errno) {
	if err := k.maskDuringCall(a[4], a[5]); err != 0 {
		return 0, err
	}
	return k.unmaskUnlessInterrupted(k.sysEpollWait(a))
}
