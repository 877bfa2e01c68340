package mem

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// NextMirror returns the first word of the mirror that is not zero, at steps of 8 from addr up to end.
func (s *Space) NextMirror(addr, end uint64) (at, value uint64, ok bool) {
	for end = min(end, Limit-8); addr < end; {
		stop := min(PageDown(addr)+PageSize, end)
		if s.mirrorPages[addr/PageSize]&sideUsed == 0 {
			addr += (stop - addr + 7) &^ 7
		}
		if addr < stop {
			words := s.mirror[addr : addr+(stop-addr+7)&^7]
			if addr += uint64(leading(words, 0xff, 0)) &^ 7; addr < stop {
				return addr, binary.LittleEndian.Uint64(s.mirror[addr:]), true
			}
		}
	}
	return 0, 0, false
}

// SetMirror writes a word of the mirror.
func (s *Space) SetMirror(addr, value uint64) {
	if first, end := pages(addr, 8); inside(addr, 8) && s.openSide(mirrorPlane, first, end) {
		binary.LittleEndian.PutUint64(s.mirror[addr:], value)
	}
}

// ClearMirror zeroes the words of the mirror in a range.
func (s *Space) ClearMirror(addr, size uint64) {
	for at, _, ok := s.NextMirror(addr, addr+size); ok; at, _, ok = s.NextMirror(at+8, addr+size) {
		s.SetMirror(at, 0)
	}
}

// closeMirror write-protects the mirror.
func (s *Space) closeMirror() {
	s.check(s.host.protect(MirrorOffset, Limit, unix.PROT_READ))
}
