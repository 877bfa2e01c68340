package cfg

import (
	"maps"
	"slices"
)

// Loop returns the sorted blocks of the innermost loop around b in its function, or nil.
// It peels cycles from the outside in, so it also copes with loops that have several entries.
func (g *Graph) Loop(b BlockID) []BlockID {
	var loop map[BlockID]bool
	headers := map[BlockID]bool{} // of the loops peeled so far
	for !headers[b] {
		ahead := reachable(b, g.Successors, func(n BlockID) bool { return !headers[n] })
		if !ahead[b] {
			break
		}
		loop = reachable(b, g.Predecessors, func(n BlockID) bool { return ahead[n] })
		before := len(headers)
		for n := range loop {
			if n == g.FunctionOf(n).Entry || slices.ContainsFunc(g.Predecessors(n), func(p BlockID) bool { return !loop[p] }) {
				headers[n] = true
			}
		}
		if len(headers) == before {
			break // dead code, with no way in
		}
	}
	return slices.Sorted(maps.Keys(loop))
}

// Cyclic returns the blocks of a function that lie in some loop. It is Kosaraju's search for strongly connected components.
func (g *Graph) Cyclic(f *Function) map[BlockID]bool {
	var order []BlockID
	left, cyclic := map[BlockID]bool{}, map[BlockID]bool{}
	var visit func(BlockID)
	visit = func(b BlockID) {
		if !left[b] {
			left[b] = true
			for _, next := range g.Successors(b) {
				visit(next)
			}
			order = append(order, b)
		}
	}
	for b := range f.Blocks() {
		visit(b)
	}
	for _, b := range slices.Backward(order) {
		if left[b] {
			for n := range reachable(b, g.Predecessors, func(n BlockID) bool { return left[n] }) {
				left[n], cyclic[n] = false, true
			}
			left[b] = false
		}
	}
	return cyclic
}

// reachable returns the allowed blocks that are one or more steps from start.
func reachable(start BlockID, step func(BlockID) []BlockID, allowed func(BlockID) bool) map[BlockID]bool {
	seen := map[BlockID]bool{}
	for work := []BlockID{start}; len(work) > 0; work = work[1:] {
		for _, n := range step(work[0]) {
			if !seen[n] && allowed(n) {
				seen[n] = true
				work = append(work, n)
			}
		}
	}
	return seen
}
