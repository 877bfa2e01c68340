// Package heap is the allocator that replaces the guest's own. Its records live on the
// host, out of the guest's reach; the guest sees only objects, with redzones between them.
package heap

import (
	"errors"
	"math/bits"
	"slices"

	"symfuzz/internal/vm/mem"
)

// Object is a block that the program has allocated.
type Object struct {
	Addr, Size uint64
	Freed      bool
}

// Contains reports whether an address lies in the object.
func (o Object) Contains(addr uint64) bool { return addr-o.Addr < o.Size }

// distance returns how far an address is from the object's bytes.
func (o Object) distance(addr uint64) uint64 {
	if addr < o.Addr {
		return o.Addr - addr
	}
	return max(addr, o.Addr+o.Size) - (o.Addr + o.Size)
}

// Errors of Alloc and Free.
var (
	ErrOutOfMemory = mem.ErrOutOfMemory
	ErrDoubleFree  = errors.New("the object is already freed")
	ErrBadFree     = errors.New("no object starts at the address")
)

const (
	// Alignment is what malloc guarantees.
	Alignment = 16
	// Redzones grow with the object, over the range that AddressSanitizer's do, but start at twice its width.
	minRedzone, maxRedzone = 32, 2048
	// largeSize is where fresh pages from the host get cheaper than clearing an object and its shadow.
	largeSize = 256 << 10
	// quarantineSize is how much freed memory waits before any is reused.
	quarantineSize = 64 << 20
	// The arena grows by growStep, and Restore cuts it back to keptArena.
	growStep, keptArena = 1 << 20, 16 << 20
)

// chunk is an object of the arena, and the redzone after it.
type chunk struct {
	addr, size, capacity uint32
	freed                bool
}

func (c chunk) object() Object { return Object{uint64(c.addr), uint64(c.size), c.freed} }

// Heap is one guest's heap.
type Heap struct {
	space *mem.Space

	chunks   []chunk // in order of address
	top      uint64  // where the next chunk goes; from here on the shadow is Redzone and the bytes are stale
	frontier uint64  // the end of the mapped arena

	quarantine  []int // chunks, in the order freed; those before released have left
	released    int
	quarantined uint64
	reusable    map[uint32][]int // by capacity

	large []Object // in the order allocated

	saved      *Heap // at the snapshot, with no chunks
	oldChunks  int   // how many chunks are older than the snapshot
	freedSince []int // which of those this run has freed
}

// New returns an empty heap.
func New(space *mem.Space) *Heap {
	return &Heap{space: space, top: mem.ArenaBase + maxRedzone, frontier: mem.ArenaBase, reusable: map[uint32][]int{}}
}

// capacityFor adds a redzone to a size, and rounds up to one of eight classes for each power of two.
func capacityFor(size uint64) uint64 {
	total := size + min(max(size/4, minRedzone), maxRedzone)
	step := max(Alignment, uint64(1)<<bits.Len64(total)>>4)
	return (total + step - 1) &^ (step - 1)
}

// Alloc returns a zeroed object. The alignment is a power of two.
func (h *Heap) Alloc(size, align uint64) (uint64, error) {
	if size >= largeSize || align > mem.PageSize {
		return h.allocLarge(size, align)
	}
	capacity := capacityFor(size)
	if h.released > 0 && align <= Alignment {
		if list := h.reusable[uint32(capacity)]; len(list) > 0 {
			h.reusable[uint32(capacity)] = list[:len(list)-1]
			c := &h.chunks[list[len(list)-1]]
			c.size, c.freed = uint32(size), false
			h.space.FillShadow(uint64(c.addr), capacity, mem.Redzone)
			h.handOut(uint64(c.addr), uint64(c.addr), size, uint64(c.addr)+capacity)
			return uint64(c.addr), nil
		}
	}
	addr := (h.top + align - 1) &^ (align - 1)
	end := addr + capacity
	if end > mem.ArenaLimit || end-mem.ArenaBase-h.quarantined > h.space.Room() {
		return 0, ErrOutOfMemory
	}
	if end > h.frontier {
		h.space.MapScratch(h.frontier, growStep)
		h.frontier += growStep
	}
	h.handOut(h.top, addr, size, end)
	h.chunks, h.top = append(h.chunks, chunk{addr: uint32(addr), size: uint32(size), capacity: uint32(capacity)}), end
	return addr, nil
}

// handOut also zeroes the redzones from start to end, so that nothing a run can read depends on earlier runs.
func (h *Heap) handOut(start, addr, size, end uint64) {
	data, _ := h.space.Writable(start, end-start)
	clear(data)
	h.space.FillShadow(addr, size, 0)
}

// chunkBefore returns the index of the last chunk that starts at or before an address, or -1.
func (h *Heap) chunkBefore(addr uint64) int {
	low, high := 0, len(h.chunks)
	for low < high {
		if mid := (low + high) / 2; uint64(h.chunks[mid].addr) <= addr {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low - 1
}

func inArena(addr uint64) bool { return mem.ArenaBase <= addr && addr < mem.ArenaLimit }

// Lookup returns the live object that starts at an address, or the error that freeing the address would be.
func (h *Heap) Lookup(addr uint64) (Object, error) {
	o, _, err := h.find(addr)
	return o, err
}

func (h *Heap) find(addr uint64) (o Object, index int, err error) {
	if !inArena(addr) {
		if index = h.largeAt(addr); index >= 0 {
			o = h.large[index]
		}
	} else if index = h.chunkBefore(addr); index >= 0 {
		o = h.chunks[index].object()
	}
	switch {
	case index < 0 || o.Addr != addr:
		err = ErrBadFree
	case o.Freed:
		err = ErrDoubleFree
	}
	return o, index, err
}

// Free frees the object that starts at an address, and returns it.
func (h *Heap) Free(addr uint64) (Object, error) {
	o, index, err := h.find(addr)
	switch {
	case err != nil:
		return o, err
	case !inArena(addr):
		return o, h.freeLarge(index)
	}
	h.chunks[index].freed = true
	h.space.FillShadow(addr, o.Size, mem.Freed)
	if index < h.oldChunks {
		h.freedSince = append(h.freedSince, index)
		return o, nil
	}
	h.quarantine = append(h.quarantine, index)
	for h.quarantined += uint64(h.chunks[index].capacity); h.quarantined > quarantineSize; h.released++ {
		oldest := h.quarantine[h.released]
		capacity := h.chunks[oldest].capacity
		h.quarantined -= uint64(capacity)
		h.reusable[capacity] = append(h.reusable[capacity], oldest)
	}
	if h.released > len(h.quarantine)/2+1 {
		h.quarantine, h.released = slices.Delete(h.quarantine, 1, h.released), 1
	}
	return o, nil
}

// Nearest returns the object that holds an address, or else the closest one if the address is in the heap.
func (h *Heap) Nearest(addr uint64) (Object, bool) {
	if !inArena(addr) {
		if index := h.largeAt(addr); index >= 0 {
			return h.large[index], true
		}
		return Object{}, false
	}
	if len(h.chunks) == 0 || addr > h.top+growStep {
		return Object{}, false
	}
	index := h.chunkBefore(addr)
	below, above := h.chunks[max(index, 0)].object(), h.chunks[min(index+1, len(h.chunks)-1)].object()
	// Like AddressSanitizer, blame a live neighbour before a freed one.
	if below.Contains(addr) || !below.Freed && above.Freed {
		return below, true
	}
	if below.Freed && !above.Freed || above.distance(addr) < below.distance(addr) {
		return above, true
	}
	return below, true
}

// Unallocated reports whether a range reaches into the part of the arena that this run has not used.
func (h *Heap) Unallocated(addr, size uint64) bool {
	return addr < mem.ArenaLimit && addr+size > h.top
}

// Snapshot makes the present state the one that Restore returns to. It comes just before the space's.
func (h *Heap) Snapshot() {
	h.top = mem.PageUp(h.top)
	if h.frontier == mem.ArenaBase {
		h.space.MapScratch(h.frontier, growStep)
		h.frontier += growStep
	}
	h.space.KeepScratch(mem.ArenaBase, h.top-mem.ArenaBase)
	h.saved, h.oldChunks = &Heap{top: h.top, large: slices.Clone(h.large)}, len(h.chunks)
	h.forgetFreed()
}

// forgetFreed gives up on reusing what is freed now.
func (h *Heap) forgetFreed() {
	h.quarantine, h.released, h.quarantined = h.quarantine[:0], 0, 0
	clear(h.reusable)
}

// Restore returns to the snapshot, along with the space's Restore.
func (h *Heap) Restore() {
	if keep := (h.saved.top + keptArena) &^ (growStep - 1); h.frontier > keep {
		h.space.UnmapScratch(keep, h.frontier-keep)
		h.frontier, h.top = keep, min(h.top, keep)
	}
	h.space.FillShadow(h.saved.top, h.top-h.saved.top, mem.Redzone)
	for _, index := range h.freedSince {
		h.chunks[index].freed = false
	}
	h.chunks, h.freedSince, h.top = h.chunks[:h.oldChunks], h.freedSince[:0], h.saved.top
	h.large = append(h.large[:0], h.saved.large...)
	h.forgetFreed()
}
