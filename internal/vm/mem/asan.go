package mem

import "golang.org/x/sys/unix"

// Code built with AddressSanitizer keeps a shadow of its own, with one byte for each granule of
// the guest. That lies above Limit, yet where a 32-bit address reaches. It is tracked as the mirror is.

const (
	// ASanOffset is the guest address of the first byte of AddressSanitizer's shadow.
	ASanOffset = 0x7fff_8000
	// ASanGranule is how many bytes each byte of it describes.
	ASanGranule = 8
	asanSize    = Limit / ASanGranule

	// A check of an access to that shadow lands among the guest's own addresses. Those are
	// set aside, and read as zero. Their own shadow faults, so the program still cannot read them.
	asideStart = (ASanOffset + ShadowOffset) &^ (PageSize - 1)
	asideEnd   = asideStart + asanSize + PageSize
	// asanExeBase takes the place of ExeBase, which is among them.
	asanExeBase = ExeBase + 16<<20
)

// MapASan adds AddressSanitizer's shadow to a space in which nothing below the arena is mapped yet.
func (s *Space) MapASan() error {
	s.asan, s.asanPages = s.host.bytes(ASanOffset, asanSize), make([]sidePage, asanSize/PageSize)
	s.closeASan()
	s.check(s.host.protect(asideStart, asideEnd-asideStart, unix.PROT_READ))
	s.check(s.host.protect(shadowStart+asideStart+PageSize, asideEnd-asideStart-PageSize, unix.PROT_NONE))
	return s.failure
}

// HasASan reports whether MapASan has been called.
func (s *Space) HasASan() bool { return s.asan != nil }

// ExeBase returns where a position-independent program goes.
func (s *Space) ExeBase() uint64 {
	if s.HasASan() {
		return asanExeBase
	}
	return ExeBase
}

func (s *Space) isSetAside(addr, size uint64) bool {
	return addr < asideEnd && addr+size > asideStart && s.HasASan()
}

// InASan reports whether a range lies within AddressSanitizer's shadow.
func (s *Space) InASan(addr, size uint64) bool {
	return addr-ASanOffset < uint64(len(s.asan)) && size <= ASanOffset+asanSize-addr
}

// ASan returns a view of AddressSanitizer's shadow, by granule, for the caller to read.
func (s *Space) ASan() []byte { return s.asan }

// FillASan sets the shadow of n granules, as far as the guest has them.
func (s *Space) FillASan(granule, n uint64, value byte) {
	size := uint64(len(s.asan))
	for end := granule + min(n, size); granule < min(end, size); {
		page, next := granule/PageSize, min(PageDown(granule)+PageSize, end)
		switch {
		case value == 0 && s.asanPages[page]&sideUsed == 0:
		case s.openSide(asanPlane, page, page+1):
			fill(s.asan[granule:next], value)
		}
		granule = next
	}
}

// ClearASan makes every granule that a range touches addressable. Without MapASan it does nothing.
func (s *Space) ClearASan(addr, size uint64) {
	if s.HasASan() && size > 0 {
		first := addr / ASanGranule
		s.FillASan(first, (addr+size-1)/ASanGranule+1-first, 0)
	}
}

// closeASan write-protects the shadow.
func (s *Space) closeASan() {
	for n := range s.asanPages {
		s.asanPages[n] &^= sideOpen
	}
	if s.HasASan() {
		s.check(s.host.protect(ASanOffset, asanSize, unix.PROT_READ))
	}
}
