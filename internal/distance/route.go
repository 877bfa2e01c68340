package distance

import (
	"slices"

	"symfuzz/internal/cfg"
)

// Hop is one function on the way to a site.
type Hop struct {
	Entry    cfg.BlockID // where the function is entered
	Block    cfg.BlockID // the call to the next hop, or at the end the site itself
	Guessed  bool        // the call is open, and only may go there
	Distance float64     // from Entry to the site
}

// Route returns the calls on the shortest path to a site, from main if possible, and else from the
// start-up code, a thread or a handler. It is nil if there is no path, with the later sites following.
func (g *Guide) Route(target, stage int) []Hop {
	if g.pooled {
		return g.pooledRoute(target, stage)
	}
	graph, down := g.graph, g.stagesAfter(target, stage)[0].down
	roots := slices.Concat([]cfg.BlockID{graph.Main, graph.Start}, graph.Anytime)
	root := slices.IndexFunc(roots, down.has)
	if root < 0 {
		return nil
	}
	var route []Hop
	entry := roots[root]
	b := entry
	for down[b] > 0 {
		next, cost, hop := cfg.NoBlock, unreachable, (*Hop)(nil)
		consider := func(to cfg.BlockID, step float32, via *Hop) {
			if down[to] < down[b] && down[to]+step < cost {
				next, cost, hop = to, down[to]+step, via
			}
		}
		for _, to := range graph.Successors(b) {
			consider(to, edgeCost(graph, b, to), nil)
		}
		for _, to := range graph.Callees(b) {
			consider(to, callCost, &Hop{entry, b, false, float64(down[entry])})
		}
		if graph.Blocks[b].Is(cfg.Open) {
			guess := &Hop{entry, b, true, float64(down[entry])}
			for _, to := range graph.AddressTaken {
				consider(to, guessCost(graph, to), guess)
			}
		}
		if next == cfg.NoBlock {
			return nil // only if distances grew too large for float32 to tell one step from none
		}
		if b = next; hop != nil {
			route, entry = append(route, *hop), b
		}
	}
	return append(route, Hop{entry, b, false, float64(down[entry])})
}
