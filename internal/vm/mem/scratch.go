package mem

import "golang.org/x/sys/unix"

// Scratch memory is the part of the heap's arena that the snapshot does not cover.
// The heap knows exactly what a run used there, so it resets that faster than page tracking could.

// MapScratch adds zeroed, writable pages to the arena, with a shadow of Redzone. Restore leaves them as they are.
func (s *Space) MapScratch(addr, size uint64) {
	s.check(s.host.replace(int64(addr), size, unix.PROT_READ|unix.PROT_WRITE))
	first, end := pages(addr, size)
	fill(s.table[first:end], page(Read|Write)|mapped|open|scratch|exposed)
	s.FillShadow(addr, size, Redzone)
}

// UnmapScratch gives the last scratch pages back to the host.
func (s *Space) UnmapScratch(addr, size uint64) {
	s.discard(pages(addr, size))
	// The shadow is not aligned to pages, so its start is cleared by hand.
	clear(s.shadow[addr : addr+PageSize-skew])
	s.check(s.host.replace(shadowStart+int64(addr+PageSize), size, unix.PROT_READ|unix.PROT_WRITE))
}

// KeepScratch makes scratch pages ordinary, so that the coming snapshot covers them.
func (s *Space) KeepScratch(addr, size uint64) {
	first, end := pages(addr, size)
	for n := first; n < end; n++ {
		s.table[n] &^= scratch
	}
}
