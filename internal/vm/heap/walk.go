package heap

import (
	"cmp"
	"slices"

	"symfuzz/internal/vm/mem"
)

// Live appends the objects that are not freed, in order of address.
func (h *Heap) Live(objects []Object) []Object {
	for _, c := range h.chunks[:h.count] {
		if c.state == live {
			objects = append(objects, c.object())
		}
	}
	small := len(objects)
	for _, o := range h.large {
		if !o.Freed {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects[small:], func(a, b Object) int { return cmp.Compare(a.Addr, b.Addr) })
	return objects
}

// InSnapshot reports whether an object was allocated before the snapshot was taken.
func (h *Heap) InSnapshot(o Object) bool {
	if inArena(o.Addr) {
		return o.Addr < h.savedTop
	}
	return slices.Contains(h.savedLarge, o)
}

// Owns reports whether an address lies in memory that objects are taken from.
func (h *Heap) Owns(addr uint64) bool { return inArena(addr) || h.largeAt(addr) >= 0 }

// Usage measures what a run has asked of the heap. It does not depend on earlier runs.
type Usage struct {
	Chunks, Bytes uint64 // handed out in the arena, with their redzones; a chunk that is reused counts only for its bytes
	FreedOld      uint64 // objects of the snapshot
	FreshPages    uint64 // that the host has had to provide
}

// Usage returns that since Restore.
func (h *Heap) Usage() Usage {
	u := h.usage
	u.Chunks, u.Bytes, u.FreedOld = h.count-h.oldChunks, u.Bytes+sweepInterval-h.untilSweep, h.freedOld
	u.FreshPages += (max(h.top, h.keptEnd()) - h.keptEnd()) / mem.PageSize * 2 // with their shadow
	for _, o := range h.large {
		if !o.Freed && !h.InSnapshot(o) {
			u.FreshPages += h.space.Touched(o.Addr, o.Size)
		}
	}
	return u
}
