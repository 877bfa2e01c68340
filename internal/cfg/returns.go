package cfg

import "slices"

// settleReturns finds the calls that never return, drops the edges past them, and indexes what is left.
func (b *builder) settleReturns() {
	b.jumps, b.calls = newRelation(len(b.Blocks), b.jumpEdges), newRelation(len(b.Blocks), b.callEdges)
	returns := b.findReturning()
	b.jumpEdges, b.callEdges = b.jumpEdges[:0], b.callEdges[:0]
	var handlers []BlockID
	for i := range b.Blocks {
		id, block := BlockID(i), &b.Blocks[i]
		comesBack := b.comesBack(id, returns)
		if block.Is(TailCall) && comesBack {
			block.Flags |= Exits
		}
		handlers = sortedSet(append(handlers[:0], b.Handlers(id)...))
		if block.Is(Resumes) && comesBack {
			b.jumpEdges = append(b.jumpEdges, edge{id, id + 1})
		} else {
			block.Flags &^= Resumes
		}
		for _, to := range handlers {
			if to != id+1 || !block.Is(Resumes) {
				b.jumpEdges = append(b.jumpEdges, edge{id, to})
			}
		}
		for _, to := range sortedSet(append(handlers[:0], b.Callees(id)...)) {
			b.callEdges = append(b.callEdges, edge{id, to})
		}
		if block.Is(Open) {
			b.OpenBlocks = append(b.OpenBlocks, id)
		}
	}
	b.jumps, b.calls = newRelation(len(b.Blocks), b.jumpEdges), newRelation(len(b.Blocks), b.callEdges)
	b.markUnwinding()
}

// comesBack reports whether the callee of a block may return, given the blocks known to lead to a return.
func (b *builder) comesBack(id BlockID, returns []bool) bool {
	return b.leaves[id] || slices.ContainsFunc(b.Callees(id), func(to BlockID) bool { return returns[to] })
}

// findReturning marks the blocks from which their function can return. It grows
// the set from nothing, so functions that only call each other do not return.
func (b *builder) findReturning() []bool {
	returns := make([]bool, len(b.Blocks))
	leads := func(to BlockID) bool { return returns[to] }
	b.spread(func(id BlockID) bool {
		if returns[id] {
			return false
		}
		block := &b.Blocks[id]
		onward := block.Is(TailCall) || block.Is(Resumes) && returns[id+1]
		returns[id] = block.Is(Exits) || onward && b.comesBack(id, returns) || slices.ContainsFunc(b.Handlers(id), leads)
		return returns[id]
	})
	return returns
}

// markUnwinding spreads Throws and Unwinds. A handler is not trusted to stop an exception: it may be for another type.
func (b *builder) markUnwinding() {
	unwinds := func(id BlockID) bool { return b.Blocks[id].Is(Unwinds) }
	b.spread(func(id BlockID) bool {
		block, before := &b.Blocks[id], unwinds(id)
		if !block.Is(Throws) && slices.ContainsFunc(b.Callees(id), unwinds) {
			block.Flags |= Throws
		}
		if !before && (block.Is(Throws) || slices.ContainsFunc(b.Successors(id), unwinds)) {
			block.Flags |= Unwinds
		}
		return unwinds(id) != before
	})
}

// spread finds a fixed point. It updates every block, and again the predecessors and callers of each that changes.
func (b *builder) spread(update func(BlockID) (changed bool)) {
	var work []BlockID
	for i := range b.Blocks {
		for work = append(work, BlockID(i)); len(work) > 0; {
			id := work[len(work)-1]
			if work = work[:len(work)-1]; update(id) {
				work = append(append(work, b.Predecessors(id)...), b.Callers(id)...)
			}
		}
	}
}
