package heap

import (
	"slices"

	"symfuzz/internal/vm/mem"
)

// Clear empties a heap that has no snapshot, along with its space's Clear. It spreads the next objects if spread is set.
func (h *Heap) Clear(spread bool) {
	h.space.FillShadow(mem.ArenaBase, h.top-mem.ArenaBase, mem.Redzone)
	h.count, h.top, h.spreadUntil, h.large, h.savedLarge, h.usage = 0, mem.ArenaBase+maxRedzone, 0, nil, nil, Usage{}
	if h.forgetFreed(); spread {
		h.spreadUntil = spreadObjects
	}
	if keep := h.keptEnd(); h.frontier > keep {
		h.space.UnmapScratch(keep, h.frontier-keep)
		h.frontier = keep
	}
}

// CopyFrom makes a heap that has no snapshot the same as another, along with its space's CopyFrom.
func (h *Heap) CopyFrom(src *Heap) {
	for h.Clear(false); h.frontier < src.top; {
		h.grow()
	}
	h.space.CopyArena(src.space, mem.ArenaBase, src.top-mem.ArenaBase)
	h.count, h.top, h.untilSweep, h.spreadUntil = src.count, src.top, src.untilSweep, src.spreadUntil
	for i, c := range src.chunks[:src.count] {
		h.chunks[i], h.numbers[(c.addr-mem.ArenaBase)/Alignment] = c, uint32(i)
	}
	if h.reuses = src.reuses; h.reuses {
		h.reusable = src.reusable
	}
	h.large, h.savedLarge = slices.Clone(src.large), slices.Clone(src.large)
}
