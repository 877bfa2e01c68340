package linux

import (
	"cmp"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// msghdr is struct msghdr, with the guest's pointers.
type msghdr struct {
	name        uint64
	nameSize, _ uint32
	vectors     span
	control     span
	flags, _    int32
}

const (
	nameSizeAt = 8
	// The length that follows each msghdr in the array of sendmmsg and recvmmsg, and the size of the two.
	messageSizeAt, mmsghdrSize = unix.SizeofMsghdr, unix.SizeofMsghdr + wordSize
	maxRights                  = 253 // SCM_MAX_FD
	descriptorSize             = 4
)

func (k *Kernel) headerAt(addr uint64) (msghdr, errno) {
	h, err := copyIn[msghdr](k, addr)
	if err != 0 {
		return h, err
	}
	return h, k.setVectors(h.vectors.addr, h.vectors.size)
}

func (k *Kernel) sendmsg(f *file, a args) (uint64, errno) {
	var e envelope
	h, err := k.headerAt(a[1])
	if err == 0 && h.name != 0 && h.nameSize != 0 {
		e.address, err = k.addressAt(h.name, uint64(h.nameSize))
	}
	if err == 0 && f.node.socket.family == unix.AF_UNIX {
		e.rights, err = k.rightsIn(h.control)
	}
	if err != 0 {
		return 0, err
	}
	return k.transmit(f, a.int(2), e)
}

// rightsIn returns the files that control messages pass on.
func (k *Kernel) rightsIn(control span) (rights []int32, _ errno) {
	for control.size >= unix.SizeofCmsghdr {
		h, err := copyIn[unix.Cmsghdr](k, control.addr)
		if err != 0 || h.Len < unix.SizeofCmsghdr || h.Len > control.size {
			return nil, cmp.Or(err, unix.EINVAL)
		}
		for at := uint64(unix.SizeofCmsghdr); h.Level == unix.SOL_SOCKET && h.Type == unix.SCM_RIGHTS && at+descriptorSize <= h.Len; at += descriptorSize {
			switch fd, err := copyIn[int32](k, control.addr+at); {
			case err != 0 || len(rights) == maxRights:
				return nil, cmp.Or(err, unix.EINVAL)
			case k.file(int(fd)) == nil:
				return nil, unix.EBADF
			default:
				rights = append(rights, k.descriptors[fd].file)
			}
		}
		step := min(uint64(unix.CmsgSpace(int(h.Len-unix.SizeofCmsghdr))), control.size)
		control = span{control.addr + step, control.size - step}
	}
	return rights, 0
}

func (k *Kernel) recvmsg(f *file, a args) (uint64, errno) {
	h, err := k.headerAt(a[1])
	if err != 0 {
		return 0, err
	}
	var e envelope
	done, err := k.receive(f, a.int(2), &e)
	if err != 0 {
		return 0, err
	}
	if h.flags = 0; e.truncated {
		h.flags = unix.MSG_TRUNC
	}
	out := controlWriter{room: int(min(h.control.size, maxTransfer))}
	k.passRights(&out, e.rights, a.int(2)&unix.MSG_CMSG_CLOEXEC != 0)
	if out.addPacketInfo(f.node.socket); out.truncated {
		h.flags |= unix.MSG_CTRUNC
	}
	h.control.size = uint64(len(out.data))
	return done, cmp.Or(k.putBytes(h.control.addr, out.data), copyOut(k, a[1], h), k.putAddress(h.name, a[1]+nameSizeAt, e.address))
}

// A controlWriter collects control messages.
type controlWriter struct {
	data      []byte
	room      int
	truncated bool
}

func (w *controlWriter) add(level, kind int32, data []byte) {
	h := unix.Cmsghdr{Len: uint64(unix.CmsgLen(len(data))), Level: level, Type: kind}
	if len(w.data)+int(h.Len) > w.room {
		w.truncated = true
		return
	}
	end := min(len(w.data)+unix.CmsgSpace(len(data)), w.room)
	w.data = append(append(w.data, bytesOf(&h)...), data...)
	w.data = append(w.data, make([]byte, end-len(w.data))...)
}

func (k *Kernel) passRights(out *controlWriter, rights []int32, closeOnExec bool) {
	var fds []byte
	for _, index := range rights {
		if fd, err := k.freeDescriptor(0); err != 0 || unix.CmsgLen(len(fds)+descriptorSize) > out.room {
			out.truncated = true
		} else {
			k.setDescriptor(fd, index, closeOnExec)
			fds = binary.LittleEndian.AppendUint32(fds, uint32(fd))
		}
	}
	if k.dropRights(rights); fds != nil {
		out.add(unix.SOL_SOCKET, unix.SCM_RIGHTS, fds)
	}
}

// addPacketInfo says where a datagram arrived, if the program has asked.
func (w *controlWriter) addPacketInfo(s *socket) {
	switch ip := s.local.concrete().ip; {
	case s.hasConnections():
	case s.family == unix.AF_INET && s.isOn(unix.IPPROTO_IP, unix.IP_PKTINFO):
		w.add(unix.IPPROTO_IP, unix.IP_PKTINFO, bytesOf(&unix.Inet4Pktinfo{Ifindex: loopbackIndex, Spec_dst: ip.As4(), Addr: ip.As4()}))
	case s.family == unix.AF_INET6 && s.isOn(unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO):
		w.add(unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, bytesOf(&unix.Inet6Pktinfo{Ifindex: loopbackIndex, Addr: ip.As16()}))
	}
}

func (k *Kernel) sendmmsg(f *file, a args) (uint64, errno) {
	return k.eachMessage(f, a, (*Kernel).sendmsg)
}
func (k *Kernel) recvmmsg(f *file, a args) (uint64, errno) {
	return k.eachMessage(f, a, (*Kernel).recvmsg)
}

// eachMessage waits only for the first.
func (k *Kernel) eachMessage(f *file, a args, do func(*Kernel, *file, args) (uint64, errno)) (count uint64, err errno) {
	for flags := a[3]; count < uint64(min(uint32(a[2]), maxVectors)); count, flags = count+1, flags|unix.MSG_DONTWAIT {
		addr := a[1] + count*mmsghdrSize
		size, err := do(k, f, args{a[0], addr, flags})
		if err == 0 {
			err = copyOut(k, addr+messageSizeAt, uint32(size))
		}
		if err != 0 && (count == 0 || err > maxErrno) {
			return 0, err
		} else if err != 0 {
			break
		}
	}
	return count, 0
}
