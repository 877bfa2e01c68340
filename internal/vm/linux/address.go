package linux

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// An address is a socket's. Its zero value is none.
type address struct {
	family int
	ip     netip.Addr
	port   uint16
	path   string // of a local socket; an abstract one starts with a zero byte
}

const (
	familySize = 2 // of the field that starts every address
	// Where the IP address lies in struct sockaddr_in and sockaddr_in6.
	ipv4At, ipv6At = 4, 8
	// leastIPv6Size leaves out the scope, as RFC 2133 did.
	leastIPv6Size = ipv6At + 16

	firstEphemeralPort = 32768
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// unbound returns the address of a socket that has none.
func unbound(family int) address {
	switch family {
	case unix.AF_INET:
		return address{family: family, ip: netip.IPv4Unspecified()}
	case unix.AF_INET6:
		return address{family: family, ip: netip.IPv6Unspecified()}
	}
	return address{family: family}
}

func parseAddress(raw []byte) (a address, err errno) {
	if len(raw) < familySize {
		return a, unix.EINVAL
	}
	switch a.family = int(binary.LittleEndian.Uint16(raw)); {
	case a.family == unix.AF_INET && len(raw) >= unix.SizeofSockaddrInet4:
		a.ip, a.port = netip.AddrFrom4([4]byte(raw[ipv4At:])), binary.BigEndian.Uint16(raw[familySize:])
	case a.family == unix.AF_INET6 && len(raw) >= leastIPv6Size:
		a.ip, a.port = netip.AddrFrom16([16]byte(raw[ipv6At:])), binary.BigEndian.Uint16(raw[familySize:])
	case a.family == unix.AF_UNIX && len(raw) <= unix.SizeofSockaddrUnix:
		path := raw[familySize:]
		if end := bytes.IndexByte(path, 0); end > 0 {
			path = path[:end]
		}
		a.path = string(path)
	case a.family == unix.AF_INET, a.family == unix.AF_INET6, a.family == unix.AF_UNIX:
		err = unix.EINVAL
	}
	return a, err
}

func (a address) bytes() []byte {
	raw := binary.LittleEndian.AppendUint16(make([]byte, 0, unix.SizeofSockaddrInet6), uint16(a.family))
	switch a.family {
	case unix.AF_INET:
		raw = binary.BigEndian.AppendUint16(raw, a.port)[:unix.SizeofSockaddrInet4]
		copy(raw[ipv4At:], a.ip.AsSlice())
	case unix.AF_INET6:
		raw = binary.BigEndian.AppendUint16(raw, a.port)[:unix.SizeofSockaddrInet6]
		copy(raw[ipv6At:], a.ip.AsSlice())
	case unix.AF_NETLINK:
		raw = raw[:unix.SizeofSockaddrNetlink]
		binary.LittleEndian.PutUint16(raw[netlinkPortAt:], a.port)
	case unix.AF_UNIX:
		if raw = append(raw, a.path...); a.inFileSystem() {
			raw = append(raw, 0)
		}
	default:
		return nil
	}
	return raw
}

func (a address) String() string {
	if a.family == unix.AF_UNIX {
		return strings.Replace(a.path, "\x00", "@", 1)
	}
	return netip.AddrPortFrom(a.ip, a.port).String()
}

func (a address) inFileSystem() bool { return a.path != "" && a.path[0] != 0 }

// concrete puts the loopback address in the place of the wildcard.
func (a address) concrete() address {
	if a.ip.IsUnspecified() {
		if a.ip = loopback; a.family == unix.AF_INET6 {
			a.ip = netip.IPv6Loopback()
		}
	}
	return a
}

// as returns the address as a socket of a family sees it.
func (a address) as(family int) address {
	switch {
	case family == unix.AF_INET6 && a.family == unix.AF_INET:
		a.ip = netip.AddrFrom16(a.ip.As16())
	case family == unix.AF_INET && a.family == unix.AF_INET6:
		a.ip = a.ip.Unmap()
	default:
		return a
	}
	a.family = family
	return a
}

func (k *Kernel) addressAt(addr, size uint64) (address, errno) {
	if uint32(size) > unix.SizeofSockaddrAny+16 { // struct sockaddr_storage
		return address{}, unix.EINVAL
	}
	raw, ok := k.space.Readable(addr, uint64(uint32(size)))
	if !ok {
		return address{}, unix.EFAULT
	}
	return parseAddress(raw)
}

// putSized stores as much of a value as the length at sizeAddr has room for, and then a length: the value's, or else that of the part.
func (k *Kernel) putSized(addr, sizeAddr uint64, value []byte, wholeSize bool) errno {
	room, err := copyIn[int32](k, sizeAddr)
	switch {
	case err != 0:
		return err
	case room < 0:
		return unix.EINVAL
	}
	part := value[:min(int(room), len(value))]
	if err := k.putBytes(addr, part); err != 0 {
		return err
	}
	if wholeSize {
		part = value
	}
	return copyOut(k, sizeAddr, int32(len(part)))
}

// putAddress does nothing for a null pointer.
func (k *Kernel) putAddress(addr, sizeAddr uint64, a address) errno {
	if addr == 0 {
		return 0
	}
	return k.putSized(addr, sizeAddr, a.bytes(), true)
}
