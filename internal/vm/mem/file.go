package mem

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// The guest gets copies of the host's files, so that a change to one can neither reach the guest nor fault the host.
// Each part is copied once, to a file in memory that all spaces map. A campaign starts the same program again and again.

const (
	// Inputs can make a program map ever new files, so the copies are bounded.
	maxCopiedBytes, maxCopiedFiles = 512 << 20, 1024
	copyChunk                      = 64 << 10
)

// fileVersion tells a file from any other, and from what it held before.
type fileVersion struct {
	dev, ino     uint64
	size         int64
	mtime, ctime unix.Timespec
}

type fileCopy struct {
	start  int64          // in the store
	copied map[int64]bool // by the offset of a chunk
}

var copies struct {
	sync.Mutex
	store      *os.File
	end, bytes int64
	files      map[fileVersion]*fileCopy
}

// sharedCopy returns where the store has a range of a file, and how many of its bytes the file has. It returns false if there is no room.
func sharedCopy(f *os.File, offset, size int64) (at, n int64, ok bool) {
	var st unix.Stat_t
	if unix.Fstat(int(f.Fd()), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || offset >= st.Size {
		return 0, 0, false
	}
	copies.Lock()
	defer copies.Unlock()
	n = min(size, st.Size-offset)
	c := placeCopy(fileVersion{st.Dev, st.Ino, st.Size, st.Mtim, st.Ctim})
	if c == nil {
		return 0, 0, false
	}
	var buffer []byte
	for chunk := offset &^ (copyChunk - 1); chunk < offset+n; chunk += copyChunk {
		if c.copied[chunk] {
			continue
		}
		if copies.bytes+offset+n-chunk > maxCopiedBytes {
			return 0, 0, false
		}
		if buffer == nil {
			buffer = make([]byte, copyChunk)
		}
		data := buffer[:min(copyChunk, st.Size-chunk)]
		if _, err := f.ReadAt(data, chunk); err != nil {
			return 0, 0, false
		}
		if _, err := copies.store.WriteAt(data, c.start+chunk); err != nil {
			return 0, 0, false
		}
		c.copied[chunk], copies.bytes = true, copies.bytes+copyChunk
	}
	return c.start + offset, n, true
}

// placeCopy returns a file's part of the store, or nil.
func placeCopy(version fileVersion) *fileCopy {
	if c := copies.files[version]; c != nil || len(copies.files) == maxCopiedFiles {
		return c
	}
	if copies.store == nil {
		if copies.store = newMemoryFile(); copies.store == nil {
			return nil
		}
		copies.files = map[fileVersion]*fileCopy{}
	}
	c := &fileCopy{start: copies.end, copied: map[int64]bool{}}
	copies.files[version], copies.end = c, copies.end+int64(PageUp(uint64(version.size)))
	return c
}

// newMemoryFile returns nil if the host refuses. That costs only time or memory.
func newMemoryFile() *os.File {
	const name = "symfuzz"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), name)
}

// MapFile is Map, with the pages filled from a file.
func (s *Space) MapFile(addr, size uint64, perm Perm, f *os.File, offset int64) error {
	fresh, err := s.mapUnprotected(addr, size, perm)
	if err != nil {
		return err
	}
	if fresh && offset%PageSize == 0 {
		if at, n, ok := sharedCopy(f, offset, int64(PageUp(size))); ok {
			s.check(s.host.mapFile(int64(addr), PageUp(uint64(n)), s.table[addr/PageSize].prot(), copies.store, at))
			s.applyProtection(pages(addr+PageUp(uint64(n)), PageUp(size)-PageUp(uint64(n))))
			return s.failure
		}
	}
	s.overwrite(addr, PageUp(size), func(data []byte) { _, err = f.ReadAt(data, offset) })
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return s.failure
}

// MapBytes is Map, with data at the start of the pages.
func (s *Space) MapBytes(addr, size uint64, perm Perm, data []byte) error {
	if _, err := s.mapUnprotected(addr, size, perm); err != nil {
		return err
	}
	s.overwrite(addr, size, func(pages []byte) { copy(pages, data) })
	return s.failure
}

// mapUnprotected is Map, but if the pages are fresh, as those outside the snapshot are, it leaves their protection on the host to the caller.
func (s *Space) mapUnprotected(addr, size uint64, perm Perm) (fresh bool, err error) {
	first, end := pages(addr, size)
	if !inside(addr, size) || s.saved != nil && leading(s.saved[first:end], mapped, 0) < int(end-first) {
		return false, s.Map(addr, size, perm)
	}
	if _, _, err = s.prepare(addr, size, perm); err != nil {
		return false, err
	}
	s.discard(first, end)
	fill(s.table[first:end], page(perm)&permBits|mapped|open|exposed)
	s.clearSidePlanes(first, end)
	return true, s.failure
}
