package distance

import (
	"slices"

	"symfuzz/internal/cfg"
)

// A target's own tables take about a microsecond and 8 bytes for each block of the graph, are made again as the
// graph learns, and are each consulted for every input and every branch. So a long list is pooled: one
// forward search answers a question for all its targets at once, and those in focus get a table of their surroundings.
const (
	fewTargets  = 8  // are never pooled
	manyTargets = 64 // are pooled when there are more
	// maxTableBlocks bounds the blocks of all tables together, for lists in between.
	maxTableBlocks = 2 << 20
	// nearbyBlocks is the size of a pooled target's table, which then takes a fraction of a millisecond.
	nearbyBlocks = 1024
)

func pools(graph *cfg.Graph, targets int) bool {
	return targets > manyTargets || targets > fewTargets && targets*len(graph.Blocks) > maxTableBlocks
}

// Pooled reports whether there are too many targets for each to have distances of its own.
// SiteDistance then knows none, Toward rules nothing out, and Spread stands in for both.
func (g *Guide) Pooled() bool { return g.pooled }

// siteTable has the distances to a site, through calls but without returning.
func (g *Guide) siteTable(target, stage int) field {
	if g.pooled {
		return descend(g.graph, g.aims[target].goals[stage], nil, nearbyBlocks)
	}
	return g.stagesAfter(target, stage)[0].down
}

// Spread holds the shortest paths from some blocks to all others, through calls but without returning.
type Spread struct {
	guide     *Guide
	distances field
	parents   []cfg.BlockID // NoBlock for a source
}

// SpreadFrom searches forward from the sources.
func (g *Guide) SpreadFrom(sources []cfg.BlockID) *Spread {
	graph := g.graph
	s, parents := newSearch[cfg.BlockID](len(graph.Blocks)), make([]cfg.BlockID, len(graph.Blocks))
	offer := func(from, to cfg.BlockID, distance float32) {
		if to != cfg.NoBlock && distance < s.distances[to] {
			parents[to] = from
			s.offer(to, distance)
		}
	}
	for _, b := range sources {
		offer(cfg.NoBlock, b, 0)
	}
	opened := false
	distances := s.run(func(b cfg.BlockID, distance float32) {
		for _, next := range graph.Successors(b) {
			offer(b, next, distance+edgeCost(graph, b, next))
		}
		for _, callee := range graph.Callees(b) {
			offer(b, callee, distance+callCost)
		}
		if !opened && graph.Blocks[b].Is(cfg.Open) {
			opened = true
			for _, entry := range graph.AddressTaken {
				offer(b, entry, distance+guessCost(graph, entry))
			}
		}
	})
	return &Spread{g, distances, parents}
}

// pathTo returns the blocks from a source to the nearest entry of a site and their length, or nil and +Inf.
func (s *Spread) pathTo(target, stage int) ([]cfg.BlockID, float64) {
	var path []cfg.BlockID
	b, distance := cfg.NoBlock, unreachable
	for _, goal := range s.guide.aims[target].goals[stage] {
		if s.distances[goal] < distance {
			b, distance = goal, s.distances[goal]
		}
	}
	for ; b != cfg.NoBlock; b = s.parents[b] {
		path = append(path, b)
	}
	slices.Reverse(path)
	return path, float64(distance)
}

// Nearest returns the source that is nearest to one of a target's sites, and its distance.
func (s *Spread) Nearest(target, stage int) (source cfg.BlockID, distance float64, ok bool) {
	path, distance := s.pathTo(target, stage)
	if path == nil {
		return cfg.NoBlock, 0, false
	}
	return path[0], distance, true
}

// pooledRoute is Route, but does not ask whether the later sites can follow.
func (g *Guide) pooledRoute(target, stage int) (route []Hop) {
	graph := g.graph
	var spread *Spread
	var path []cfg.BlockID
	for i, roots := range [][]cfg.BlockID{{graph.Main}, append([]cfg.BlockID{graph.Start}, graph.Anytime...)} {
		spread = g.fromRoots[i].get(&g.updating, func() *Spread { return g.SpreadFrom(roots) })
		if path, _ = spread.pathTo(target, stage); path != nil {
			break
		}
	}
	if path == nil {
		return nil
	}
	entry, last := path[0], path[len(path)-1]
	hop := func(b cfg.BlockID, guessed bool) Hop {
		return Hop{entry, b, guessed, float64(spread.distances[last] - spread.distances[entry])}
	}
	for i, next := range path[1:] {
		if b := path[i]; !slices.Contains(graph.Successors(b), next) {
			route = append(route, hop(b, !slices.Contains(graph.Callees(b), next)))
			entry = next
		}
	}
	return append(route, hop(last, false))
}
