package mem

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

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

// ReleaseScratch gives the memory of a poisoned range back to the host. It stays poisoned, and may be used again.
func (s *Space) ReleaseScratch(addr, size uint64) {
	start, end := PageUp(addr), PageDown(addr+size)
	s.check(unix.Madvise(s.guest[start:end], unix.MADV_DONTNEED))
	poison := poisonFile()
	for at, end := PageUp(addr+skew), PageDown(addr+size+skew); poison != nil && at < end; at += poisonSize {
		s.check(s.host.mapFile(shadowStart+int64(at), min(end-at, poisonSize), unix.PROT_READ|unix.PROT_WRITE, poison, 0))
	}
}

const poisonSize = 1 << 20

// poisonFile returns a file in memory that holds the shadow of freed memory, or nil.
var poisonFile = sync.OnceValue(func() *os.File {
	f := newMemoryFile()
	if _, err := f.Write(bytes.Repeat([]byte{byte(Freed)}, poisonSize)); err != nil {
		return nil
	}
	return f
})

// KeepScratch makes scratch pages ordinary, so that the coming snapshot covers them.
func (s *Space) KeepScratch(addr, size uint64) {
	first, end := pages(addr, size)
	for n := first; n < end; n++ {
		s.table[n] &^= scratch
	}
}
