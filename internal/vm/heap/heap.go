// Package heap is the allocator that replaces the guest's own. Its records live on the
// host, out of the guest's reach; the guest sees only objects, with redzones between them.
package heap

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"symfuzz/internal/vm/mem"
)

// Object is a block that the program has allocated.
type Object struct {
	Addr, Size uint64
	Freed      bool
	Family     Family
}

// Family says which function made an object, and so which must release it.
type Family uint8

// The families.
const (
	ByMalloc Family = iota
	ByNew
	ByNewArray
	// released marks a reusable chunk whose memory has gone back to the host.
	released
)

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
	minRedzone, maxRedzone = mem.MinRedzone, 2048
	// spreadGap holds a table of pointers that a byte indexes. spreadObjects bounds what the gaps cost.
	spreadGap, spreadObjects = 2048, 1024
	// LargeSize is where fresh pages from the host get cheaper than clearing an object and its shadow.
	LargeSize = 256 << 10
	// quarantine is how much is allocated before a freed chunk is reused, so that a stale pointer to it is caught for at least that long.
	quarantine = 16 << 20
	// sweepInterval is how much is allocated between two searches for chunks to reuse.
	sweepInterval = quarantine / 4
	// releaseSize is the least stretch of unwanted chunks whose memory goes back to the host.
	releaseSize = 128 << 10
	// The arena grows by growStep, and Restore cuts it back to keptArena.
	growStep, keptArena = 1 << 20, 16 << 20
)

// chunkState follows a chunk from its allocation to its reuse.
type chunkState uint32

const (
	live chunkState = iota
	// freed is raised by each sweep, until it is reusable.
	freed
	// What the state exceeds reusable by links to the next such chunk of its capacity.
	reusable = freed + quarantine/sweepInterval + 1
)

// chunk is an object of the arena, and the redzone after it.
type chunk struct {
	addr, size uint32
	class      uint16 // its capacity, in units of Alignment
	family     Family
	state      chunkState
}

func (c chunk) object() Object {
	return Object{uint64(c.addr), uint64(c.size), c.state != live, c.family}
}

// Heap is one guest's heap.
type Heap struct {
	*records
	space *mem.Space

	reuses, hasReleased bool // since Restore
	spacious            bool
	spreadUntil         uint64 // the count of chunks

	large []Object // in the order allocated

	usage Usage // of this run, less what Usage works out

	savedTop   uint64
	savedLarge []Object
	// poisoned has the chunks of this run that are freed, and too long to poison again for nothing.
	poisoned []mem.Span
}

// Spread leaves a wide gap after the first objects of each run, so that a stray index lands in no other object.
// It is for machines that explain errors; the shortcuts do not know of it.
func (h *Heap) Spread() { h.spacious = true }

// New returns an empty heap.
func New(space *mem.Space) (*Heap, error) {
	area, err := space.AttachRecords()
	if err != nil {
		return nil, err
	}
	h := &Heap{records: attachRecords(area), space: space}
	h.frontier, h.top = mem.ArenaBase, mem.ArenaBase+maxRedzone
	h.grow()
	h.forgetFreed()
	return h, space.Failure()
}

func (h *Heap) grow() {
	h.space.MapScratch(h.frontier, growStep)
	h.frontier += growStep
}

// capacityFor adds a redzone to a size. Above the shortcut's sizes it rounds up to one of eight classes for each power of two.
func capacityFor(size uint64) uint64 {
	total, step := size+min(max(size/4, minRedzone), maxRedzone), uint64(Alignment)
	if size > ShortcutSize {
		step = 1 << bits.Len64(total) >> 4
	}
	return (total + step - 1) &^ (step - 1)
}

// Alloc returns an object that is zero but for its first bytes, which the caller is to fill. The alignment is a power of two.
func (h *Heap) Alloc(size, align, filled uint64) (uint64, error) {
	if size >= LargeSize || align > mem.PageSize {
		return h.allocLarge(size, align)
	}
	capacity := capacityFor(size)
	if h.spacious && h.count < h.spreadUntil {
		capacity = capacityFor(size + spreadGap)
	}
	if capacity > h.untilSweep {
		h.sweep()
	}
	h.untilSweep -= capacity
	if head := &h.reusable[capacity/Alignment]; *head != 0 && align <= Alignment {
		c := &h.chunks[*head-1]
		*head, c.size, c.state, c.family = uint32(c.state-reusable), uint32(size), live, ByMalloc
		h.handOut(uint64(c.addr), uint64(c.addr), size, uint64(c.addr)+capacity, filled)
		return uint64(c.addr), nil
	}

	addr := (h.top + align - 1) &^ (align - 1)
	end := addr + capacity
	// Chunks that wait for reuse are our cost, so they do not count against the program's limit.
	if end > min(mem.ArenaLimit, mem.ArenaBase+h.space.Room()+2*quarantine) {
		return 0, ErrOutOfMemory
	}
	if end > h.frontier {
		h.grow()
	}
	h.handOut(h.top, addr, size, end, filled)
	h.chunks[h.count] = chunk{addr: uint32(addr), size: uint32(size), class: uint16(capacity / Alignment)}
	h.numbers[(addr-mem.ArenaBase)/Alignment] = uint32(h.count)
	h.count, h.top = h.count+1, end
	return addr, nil
}

func (h *Heap) sweep() {
	end := h.count // of the stretch of reusable chunks
	// Backward, so that reuse walks up through memory.
	for link := h.count; link > h.oldChunks; link-- {
		c := &h.chunks[link-1]
		if c.state < reusable || c.family == released {
			h.release(h.chunks[link:end])
			end = link - 1
		}
		if c.state == live || c.state >= reusable {
			continue
		}
		if c.state++; c.state == reusable {
			h.space.ClearASan(uint64(c.addr), uint64(c.class)*Alignment) // the program may have left parts of it poisoned
			head := &h.reusable[c.class]
			c.state, *head, h.reuses = reusable+chunkState(*head), uint32(link), true
		}
	}
	h.release(h.chunks[h.oldChunks:end])
	h.usage.Bytes += sweepInterval - h.untilSweep
	h.untilSweep = sweepInterval
}

// release takes neighbours that nothing has wanted since the last sweep. A buffer that keeps growing leaves many behind.
func (h *Heap) release(chunks []chunk) {
	if len(chunks) == 0 {
		return
	}
	last := chunks[len(chunks)-1]
	if start, end := uint64(chunks[0].addr), uint64(last.addr)+uint64(last.class)*Alignment; end-start >= releaseSize {
		h.space.ReleaseScratch(start, end-start)
		for i := range chunks {
			chunks[i].family = released
		}
		h.hasReleased = true
	}
}

// handOut also zeroes the redzones from start to end, so that nothing a run can read depends on earlier runs.
func (h *Heap) handOut(start, addr, size, end, filled uint64) {
	data, _ := h.space.Writable(start, end-start)
	clear(data[addr-start+filled:])
	if addr > start {
		clear(data[:addr-start])
		h.space.FillShadow(start, addr-start, mem.Redzone)
	}
	h.space.FillShadow(addr, size, 0)
	h.space.FillShadow(addr+size, end-addr-size, mem.Redzone)
}

// chunkBefore returns the index of the last chunk that starts at or before an address, or -1.
func (h *Heap) chunkBefore(addr uint64) int {
	low, high := 0, int(h.count)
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
	} else if index = int(h.numbers[(addr-mem.ArenaBase)/Alignment]); index < int(h.count) {
		o = h.chunks[index].object()
	}
	switch {
	case o.Addr == 0 || o.Addr != addr:
		err = ErrBadFree
	case o.Freed:
		err = ErrDoubleFree
	}
	return o, index, err
}

// SetFamily changes the family of the object that Alloc has just returned.
func (h *Heap) SetFamily(addr uint64, family Family) {
	if _, index, _ := h.find(addr); inArena(addr) {
		h.chunks[index].family = family
	} else {
		h.large[index].Family = family
	}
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
	h.chunks[index].state = freed
	h.space.FillShadow(addr, o.Size, mem.Freed)
	if index < int(h.oldChunks) {
		h.freedSince[h.freedOld] = uint32(index)
		h.freedOld++
	} else if o.Size >= mem.PageSize && !h.spacious && !h.reuses && h.savedTop != 0 {
		h.poisoned = append(h.poisoned, mem.Span{Addr: addr, Size: o.Size})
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
	if h.count == 0 || addr > h.top+growStep {
		return Object{}, false
	}
	index := h.chunkBefore(addr)
	below, above := h.chunks[max(index, 0)].object(), h.chunks[min(index+1, int(h.count)-1)].object()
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
	h.space.KeepScratch(mem.ArenaBase, h.top-mem.ArenaBase)
	h.savedTop, h.savedLarge, h.oldChunks, h.spreadUntil = h.top, slices.Clone(h.large), h.count, h.count+spreadObjects
	h.forgetFreed()
}

// forgetFreed gives up on reusing what is freed now.
func (h *Heap) forgetFreed() {
	if h.reuses {
		clear(h.reusable[:])
	}
	h.untilSweep, h.reuses, h.hasReleased = sweepInterval, false, false
}

// keptEnd is where Restore cuts the arena back to.
func (h *Heap) keptEnd() uint64 {
	kept := uint64(keptArena)
	if h.spacious || h.hasReleased {
		kept /= 5 // such a machine makes few runs, and such a run is rare
	}
	return (max(h.savedTop, mem.ArenaBase) + kept) &^ (growStep - 1)
}

// Restore returns to the snapshot, along with the space's Restore.
func (h *Heap) Restore() {
	if keep := h.keptEnd(); h.frontier > keep {
		h.space.UnmapScratch(keep, h.frontier-keep)
		h.frontier, h.top = keep, min(h.top, keep)
	}
	h.poisonUsed()
	for _, index := range h.freedSince[:h.freedOld] {
		h.chunks[index].state = live
	}
	h.count, h.freedOld, h.top = h.oldChunks, 0, h.savedTop
	h.large, h.usage = append(h.large[:0], h.savedLarge...), Usage{}
	h.forgetFreed()
}

// poisonUsed poisons the part of the arena that this run has used.
func (h *Heap) poisonUsed() {
	if h.reuses {
		h.poisoned = h.poisoned[:0] // they may be in use again
	}
	slices.SortFunc(h.poisoned, func(a, b mem.Span) int { return cmp.Compare(a.Addr, b.Addr) })
	from := h.savedTop
	h.poisoned = append(h.poisoned, mem.Span{Addr: h.top})
	for _, skipped := range h.poisoned {
		if to := min(skipped.Addr, h.top); from < to {
			h.space.FillShadow(from, to-from, mem.Redzone)
		}
		from = skipped.Addr + skipped.Size
	}
	h.poisoned = h.poisoned[:0]
}
