// Package pool keeps the blocks that a program's own allocators describe with Valgrind's client requests.
package pool

import (
	"maps"
	"slices"
)

// Memory is told which bytes the program may access.
type Memory interface {
	Forbid(addr, size uint64)
	// Allow also says whether the bytes count as set.
	Allow(addr, size uint64, defined bool)
}

// Block is an object of such an allocator.
type Block struct {
	Addr, Size uint64
	Freed      bool
	redzone    uint64
	// nested says that two layers of allocators have described one address, so each may free it.
	nested bool
}

// Blocks stands for the pool of VALGRIND_MALLOCLIKE_BLOCK. A real pool goes by any address, and none is this one.
const Blocks = 1<<64 - 1

// autoFree is the flag of a pool whose blocks take those of Blocks inside them along when they are freed.
const autoFree = 1

type pool struct {
	redzone, flags uint64
	zeroed         bool
	blocks         map[uint64]Block
}

// Registry holds the pools by their anchors. Its zero value is empty.
type Registry struct {
	pools, saved map[uint64]pool
	changed      bool // pools is no longer saved itself, but a copy
}

// Snapshot makes the present state the one that Restore returns to.
func (r *Registry) Snapshot() { r.saved, r.changed = r.pools, false }

// Restore returns to the snapshot.
func (r *Registry) Restore() { r.pools, r.changed = r.saved, false }

// edit returns a pool whose blocks may be changed.
func (r *Registry) edit(anchor uint64) (pool, bool) {
	if !r.changed {
		r.pools, r.changed = map[uint64]pool{Blocks: {blocks: map[uint64]Block{}}}, true
		for each, p := range r.saved {
			p.blocks = maps.Clone(p.blocks)
			r.pools[each] = p
		}
	}
	p, ok := r.pools[anchor]
	return p, ok
}

// Exists reports whether a pool has an anchor.
func (r *Registry) Exists(anchor uint64) bool { _, ok := r.pools[anchor]; return ok }

// Create adds an empty pool.
func (r *Registry) Create(anchor, redzone uint64, zeroed bool, flags uint64) {
	r.edit(anchor)
	r.pools[anchor] = pool{redzone, flags, zeroed, map[uint64]Block{}}
}

// Destroy frees a pool's blocks, and forgets it.
func (r *Registry) Destroy(m Memory, anchor uint64) {
	r.Trim(m, anchor, 0, 0)
	if anchor != Blocks {
		delete(r.pools, anchor)
	}
}

// Move gives a pool another anchor.
func (r *Registry) Move(from, to uint64) {
	if p, ok := r.edit(from); ok && from != Blocks {
		delete(r.pools, from)
		r.pools[to] = p
	}
}

// Malloc adds a block to Blocks.
func (r *Registry) Malloc(m Memory, addr, size, redzone uint64, zeroed bool) {
	p, _ := r.edit(Blocks)
	p.add(m, Block{Addr: addr, Size: size, redzone: redzone}, zeroed)
}

// Alloc adds a block to a pool.
func (r *Registry) Alloc(m Memory, anchor, addr, size uint64) {
	if p, ok := r.edit(anchor); ok {
		p.add(m, Block{Addr: addr, Size: size, redzone: p.redzone}, p.zeroed)
	}
}

func (p pool) add(m Memory, b Block, zeroed bool) {
	if b.Addr == 0 {
		return
	}
	old, known := p.blocks[b.Addr]
	b.nested = known && !old.Freed
	p.blocks[b.Addr] = b
	m.Forbid(b.Addr-b.redzone, b.redzone)
	m.Forbid(b.Addr+b.Size, b.redzone)
	m.Allow(b.Addr, b.Size, zeroed)
}

// Resize changes the size of one of Blocks, in its place.
func (r *Registry) Resize(m Memory, addr, oldSize, size, redzone uint64) {
	p, _ := r.edit(Blocks)
	b, ok := p.blocks[addr]
	if !ok || b.Freed || b.Size != oldSize {
		return
	}
	b.Size, b.redzone = size, redzone
	p.blocks[addr] = b
	if size > oldSize {
		m.Allow(addr+oldSize, size-oldSize, false)
	}
	m.Forbid(addr+size, max(size, oldSize)-size+redzone)
}

// Change records that a block has moved, or has another size. The program itself says what may be accessed.
func (r *Registry) Change(anchor, from, to, size uint64) {
	p, _ := r.edit(anchor)
	if b, ok := p.blocks[from]; ok {
		delete(p.blocks, from)
		b.Addr, b.Size = to, size
		p.blocks[to] = b
	}
}

// Free frees a block, and reports whether that has been done before.
func (r *Registry) Free(m Memory, anchor, addr uint64) (again bool) {
	p, _ := r.edit(anchor)
	b, ok := p.blocks[addr]
	if !ok || b.Freed {
		return ok && !b.nested
	}
	if p.flags&autoFree != 0 {
		for _, inner := range r.pools[Blocks].blocks {
			if inner.Addr-addr < b.Size {
				r.Free(m, Blocks, inner.Addr)
			}
		}
	}
	b.Freed = true
	p.blocks[addr] = b
	m.Forbid(addr, b.Size)
	return false
}

// Trim frees what a pool's blocks have outside a range.
func (r *Registry) Trim(m Memory, anchor, addr, size uint64) {
	p, _ := r.edit(anchor)
	for _, b := range p.blocks {
		start, end := max(b.Addr, addr), min(b.Addr+b.Size, addr+size)
		switch {
		case b.Freed || start == b.Addr && end == b.Addr+b.Size:
		case start >= end:
			r.Free(m, anchor, b.Addr)
		default:
			m.Forbid(b.Addr, start-b.Addr)
			m.Forbid(end, b.Addr+b.Size-end)
			r.Change(anchor, b.Addr, start, end-start)
		}
	}
}

// reach is how far past its redzone an access is still blamed on a block: one step of the usual alignment.
const reach = 16

// Nearest returns the smallest freed block that holds an address, or else the closest live one beside it.
func (r *Registry) Nearest(addr uint64) (best Block, found bool) {
	var least [3]uint64
	for _, p := range r.pools {
		for _, b := range p.blocks {
			inside, distance := addr-b.Addr < b.Size, min(b.Addr-addr, addr-b.Addr-b.Size)
			rank := [3]uint64{0, b.Size, b.Addr} // the address makes the choice the same every time
			if !b.Freed {
				rank = [3]uint64{1, distance, b.Addr}
			}
			if inside == b.Freed && (inside || distance < b.redzone+reach) && (!found || slices.Compare(rank[:], least[:]) < 0) {
				best, least, found = b, rank, true
			}
		}
	}
	return best, found
}

// Clone returns a registry with the same pools, and no snapshot.
func (r *Registry) Clone() Registry {
	c := Registry{saved: r.pools}
	if r.pools != nil {
		c.edit(Blocks)
	}
	return c
}
