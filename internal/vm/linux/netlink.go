package linux

// The guest has one network interface, the loopback. Programs ask about it by ioctl and through netlink.

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

const (
	loopbackName, loopbackIndex, loopbackMTU = "lo", 1, 65536
	loopbackFlags                            = unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING
	netlinkPortAt                            = 4 // in struct sockaddr_nl
)

var loopbackPrefixes = []netip.Prefix{netip.PrefixFrom(loopback, 8), netip.PrefixFrom(netip.IPv6Loopback(), 128)}

// ifreq is struct ifreq.
type ifreq struct {
	name  [unix.IFNAMSIZ]byte
	value [24]byte
}

func (k *Kernel) interfaceIoctl(request int, addr uint64) errno {
	number := func(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }
	ip := func(ip netip.Addr) []byte { return address{family: unix.AF_INET, ip: ip}.bytes() }
	var value []byte
	switch request {
	case unix.SIOCGIFINDEX, unix.SIOCGIFNAME:
		value = number(loopbackIndex)
	case unix.SIOCGIFFLAGS:
		value = number(loopbackFlags)
	case unix.SIOCGIFMTU:
		value = number(loopbackMTU)
	case unix.SIOCGIFADDR:
		value = ip(loopback)
	case unix.SIOCGIFNETMASK:
		value = ip(netip.AddrFrom4([4]byte{255}))
	default:
		return unix.ENOTTY
	}
	r, err := copyIn[ifreq](k, addr)
	switch {
	case err != 0:
		return err
	case request == unix.SIOCGIFNAME && bytes.HasPrefix(r.value[:], value):
		r.name = [unix.IFNAMSIZ]byte{}
		copy(r.name[:], loopbackName)
	case request == unix.SIOCGIFNAME, unix.ByteSliceToString(r.name[:]) != loopbackName:
		return unix.ENODEV
	}
	copy(r.value[:], value)
	return copyOut(k, addr, r)
}

// answerNetlink lists the interface or its addresses. Any other list is empty, and any change is refused.
func (k *Kernel) answerNetlink(n *inode, request []byte) {
	var asked unix.NlMsghdr
	if copy(bytesOf(&asked), request) < unix.SizeofNlMsghdr {
		return
	}
	s := k.edit(n)
	if !s.bound {
		k.giveAddress(s, s.local)
	}
	reply := func(kind, flags uint16, parts ...[]byte) {
		body := bytes.Join(parts, nil)
		h := unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: kind, Flags: flags, Seq: asked.Seq, Pid: uint32(s.local.port)}
		m := message{append(bytes.Clone(bytesOf(&h)), body...), envelope{address: address{family: unix.AF_NETLINK}}}
		s.queue, s.queued, k.fs.usage.bytes = append(s.queue, m), s.queued+len(m.data), k.fs.usage.bytes+int64(len(m.data))
	}
	defer k.announce(n)
	name := attribute(unix.IFLA_IFNAME, []byte(loopbackName+"\x00")) // IFA_LABEL has the same number
	switch {
	case s.queued >= socketCapacity:
		return
	case asked.Flags&unix.NLM_F_DUMP != unix.NLM_F_DUMP:
		reply(unix.NLMSG_ERROR, 0, bytesOf(&unix.NlMsgerr{Error: -int32(unix.EOPNOTSUPP), Msg: asked}))
		return
	case asked.Type == unix.RTM_GETLINK:
		reply(unix.RTM_NEWLINK, unix.NLM_F_MULTI, bytesOf(&unix.IfInfomsg{Type: unix.ARPHRD_LOOPBACK, Index: loopbackIndex, Flags: loopbackFlags | unix.IFF_LOWER_UP}),
			name, attribute(unix.IFLA_MTU, binary.LittleEndian.AppendUint32(nil, loopbackMTU)), attribute(unix.IFLA_ADDRESS, make([]byte, 6)))
	case asked.Type == unix.RTM_GETADDR && len(request) > unix.SizeofNlMsghdr:
		for i, family := range [...]uint8{unix.AF_INET, unix.AF_INET6} {
			if wanted, prefix := request[unix.SizeofNlMsghdr], loopbackPrefixes[i]; wanted == unix.AF_UNSPEC || wanted == family {
				h := unix.IfAddrmsg{Family: family, Prefixlen: uint8(prefix.Bits()), Flags: unix.IFA_F_PERMANENT, Scope: unix.RT_SCOPE_HOST, Index: loopbackIndex}
				parts := [][]byte{bytesOf(&h), attribute(unix.IFA_ADDRESS, prefix.Addr().AsSlice())}
				if family == unix.AF_INET {
					parts = append(parts, attribute(unix.IFA_LOCAL, prefix.Addr().AsSlice()), name)
				}
				reply(unix.RTM_NEWADDR, unix.NLM_F_MULTI, parts...)
			}
		}
	}
	reply(unix.NLMSG_DONE, unix.NLM_F_MULTI, make([]byte, intSize))
}

// attribute returns a struct rtattr with its value and padding.
func attribute(kind uint16, value []byte) []byte {
	h := unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: kind}
	return bytes.Join([][]byte{bytesOf(&h), value, make([]byte, -len(value)&(unix.RTA_ALIGNTO-1))}, nil)
}
