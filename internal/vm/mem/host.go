package mem

import (
	"fmt"
	"math/rand/v2"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// window is a reservation of base ± guard that the Go runtime knows nothing of.
// Every pointer and slice made here lies inside it, and is dead before release.
type window struct {
	start unsafe.Pointer
	base  unsafe.Pointer // a multiple of 4 GiB, so the low half of a guest byte's host address is its guest address
}

const (
	baseAlign    = 4 << 30
	hugePageSize = 2 << 20
	windowSize   = 2*guard + baseAlign
	anonymous    = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
)

func reserve() (window, error) {
	// The hint puts the window terabytes away from the host's own memory, and at no round distance from other windows.
	const lowest, highest = 16 << 40, 80 << 40
	hint := uintptr(PageDown(lowest + rand.Uint64N(highest-lowest)))
	start, err := unix.MmapPtr(-1, 0, unsafe.Add(nil, hint), windowSize, unix.PROT_NONE, anonymous)
	if err != nil {
		return window{}, fmt.Errorf("cannot reserve %d GiB of address space, which uses no memory (%w); lift the limit with `ulimit -v unlimited`", windowSize>>30, err)
	}
	w := window{start, unsafe.Add(start, guard+-(uintptr(start)+guard)&(baseAlign-1))}
	w.refuseHugePages(-guard, 2*guard)
	return w, nil
}

func (w window) release() error { return unix.MunmapPtr(w.start, windowSize) }

func (w window) bytes(offset int64, size uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(w.base, offset)), size)
}

// replace puts fresh zero pages at an offset.
func (w window) replace(offset int64, size uint64, prot int) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Add(w.base, offset), uintptr(size), prot, anonymous|unix.MAP_FIXED)
	if err == nil && size >= hugePageSize {
		w.refuseHugePages(offset, size)
	}
	return err
}

// refuseHugePages keeps a sparse range cheap, and its count of resident pages the same in every run.
func (w window) refuseHugePages(offset int64, size uint64) {
	_ = unix.Madvise(w.bytes(offset, size), unix.MADV_NOHUGEPAGE) // a kernel without them fails
}

// mapFile puts private pages of a file at an offset.
func (w window) mapFile(offset int64, size uint64, prot int, f *os.File, at int64) error {
	_, err := unix.MmapPtr(int(f.Fd()), at, unsafe.Add(w.base, offset), uintptr(size), prot, unix.MAP_PRIVATE|unix.MAP_NORESERVE|unix.MAP_FIXED)
	return err
}

// findResident sets the low bit of a byte for each page from an offset on that is in memory.
func (w window) findResident(offset int64, pages []byte) error {
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Add(w.base, offset)), uintptr(len(pages))*PageSize, uintptr(unsafe.Pointer(unsafe.SliceData(pages))))
	if errno != 0 {
		return errno
	}
	return nil
}

func (w window) protect(offset int64, size uint64, prot int) error {
	return unix.Mprotect(w.bytes(offset, size), prot)
}

// Base returns the host address of guest address zero.
func (s *Space) Base() uint64 { return uint64(uintptr(s.host.base)) }

func pageTable[T page | sidePage](w window, offset int64) []T {
	return unsafe.Slice((*T)(unsafe.Add(w.base, offset)), pageCount)
}
