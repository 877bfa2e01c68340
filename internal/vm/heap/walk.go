package heap

import (
	"cmp"
	"slices"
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
