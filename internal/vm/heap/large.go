package heap

import (
	"slices"

	"symfuzz/internal/vm/mem"
)

// A large object has pages of its own, between two inaccessible ones, so it costs
// only what the program touches. Once freed it is inaccessible too, and keeps its
// addresses until they are needed.

func extent(o Object) (addr, size uint64) {
	return o.Addr - mem.PageSize, mem.PageUp(o.Size) + 2*mem.PageSize
}

func (h *Heap) allocLarge(size, align uint64) (uint64, error) {
	align = max(align, mem.PageSize)
	if size > h.space.Room() || align > mem.Limit {
		return 0, ErrOutOfMemory
	}
	need := mem.PageUp(size) + align + mem.PageSize
	start, ok := h.space.FindFree(need)
	for !ok {
		oldest := slices.IndexFunc(h.large, func(o Object) bool { return o.Freed })
		if oldest < 0 {
			return 0, ErrOutOfMemory
		}
		h.space.Unmap(extent(h.large[oldest]))
		h.large = slices.Delete(h.large, oldest, oldest+1)
		start, ok = h.space.FindFree(need)
	}
	o := Object{Addr: (start + align) &^ (align - 1), Size: size}
	addr, span := extent(o)
	if err := h.space.Map(addr, span, 0); err != nil {
		return 0, err
	}
	if err := h.space.Protect(o.Addr, mem.PageUp(size), mem.Read|mem.Write); err != nil {
		return 0, err
	}
	h.space.FillShadow(o.Addr+size, mem.PageUp(size)-size, mem.Redzone)
	h.large = append(h.large, o)
	return o.Addr, nil
}

func (h *Heap) freeLarge(index int) error {
	o := &h.large[index]
	o.Freed = true
	if slices.ContainsFunc(h.savedLarge, func(old Object) bool { return old.Addr == o.Addr }) {
		// Keeping the contents spares Restore a copy.
		return h.space.Protect(o.Addr, mem.PageUp(o.Size), 0)
	}
	h.usage.FreshPages += h.space.Touched(o.Addr, o.Size)
	return h.space.Map(o.Addr, mem.PageUp(o.Size), 0)
}

// largeAt returns the index of the large object whose extent holds an address, or -1.
func (h *Heap) largeAt(addr uint64) int {
	return slices.IndexFunc(h.large, func(o Object) bool {
		start, size := extent(o)
		return addr-start < size
	})
}
