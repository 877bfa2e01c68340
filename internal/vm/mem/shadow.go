package mem

// Shadow is what is known of one guest byte. Generated code leaves the fast path for any byte whose shadow is not zero.
type Shadow uint8

// The shadow's bits.
const (
	Redzone  Shadow = 1 << iota // between heap objects
	Freed                       // in a freed heap object
	Symbolic                    // derived from the input, while solving
	Watched                     // a place on the stack whose writer is sought
	Padding                     // between globals
	NoAccess                    // forbidden by a request to Valgrind

	// Poisoned is the set of bits that make any access an error.
	Poisoned = Redzone | Freed | NoAccess
)

// MinRedzone is the least number of poisoned bytes between two heap objects.
const MinRedzone = 32

// FindShadow returns the first address in a range whose shadow has one of some bits.
func (s *Space) FindShadow(addr, n uint64, bits Shadow) (uint64, bool) {
	if addr >= Limit {
		return 0, false
	}
	if n = min(n, Limit-addr); s.isSetAside(addr, n) {
		if at, found := s.FindShadow(min(addr, asideStart), asideStart-min(addr, asideStart), bits); found {
			return at, true
		}
		addr, n = asideEnd, max(addr+n, asideEnd)-asideEnd
	}
	if clean := uint64(leading(s.shadow[addr:addr+n], byte(bits), 0)); clean < n {
		return addr + clean, true
	}
	return 0, false
}

// SetShadow adds bits to the shadow of a range.
func (s *Space) SetShadow(addr, n uint64, bits Shadow) {
	s.hasMarks = s.hasMarks || bits&Symbolic != 0
	view := s.writableShadow(addr, n)
	for i := range view {
		view[i] |= byte(bits)
	}
}

// ClearShadow removes bits from the shadow of a range.
func (s *Space) ClearShadow(addr, n uint64, bits Shadow) {
	first, found := s.FindShadow(addr, n, bits)
	if !found {
		return
	}
	view := s.writableShadow(first, n-(first-addr))
	for i := range view {
		view[i] &^= byte(bits)
	}
}

// FillShadow replaces the shadow of a range.
func (s *Space) FillShadow(addr, n uint64, value Shadow) {
	fill(s.writableShadow(addr, n), byte(value))
}

// writableShadow backs up the shadow of a range. Generated code does not write to the shadow, so it needs no protection.
func (s *Space) writableShadow(addr, n uint64) []byte {
	if !inside(addr, n) || s.isSetAside(addr, n) {
		return nil
	}
	for p := addr / PageSize; p*PageSize < addr+n; p++ {
		if s.shadowPages[p]&sideOpen == 0 && s.table[p]&scratch == 0 {
			s.shadowPages[p] = sideOpen | sideUsed
			s.backUp(shadowPlane, p, 1)
		}
	}
	return s.shadow[addr : addr+n]
}

// clearSidePlanes zeroes the shadows and the mirror of pages that are mapped anew or unmapped.
func (s *Space) clearSidePlanes(first, end uint64) {
	s.noteWrite(first*PageSize, (end-first)*PageSize)
	s.ClearASan(first*PageSize, (end-first)*PageSize)
	for from, to := range alike(s.shadowPages, first, end, sideUsed) {
		if s.shadowPages[from]&sideUsed != 0 {
			s.FillShadow(from*PageSize, (to-from)*PageSize, 0)
		}
	}
	for from, to := range alike(s.mirrorPages, first, end, sideUsed) {
		if s.mirrorPages[from]&sideUsed != 0 {
			s.ClearMirror(from*PageSize, (to-from)*PageSize)
		}
	}
}

// MarkEnd notes, for all runs, that a global ends just before an address.
func (s *Space) MarkEnd(addr uint64) {
	if addr-1 < Limit {
		s.host.bytes(EndsOffset, Limit)[addr-1] = 1
	}
}

// ShadowIsOpen is a bit in the table at OpenShadowOffset.
const ShadowIsOpen = sideOpen
