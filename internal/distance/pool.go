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
	arrivals  []arrival // by block
}

// arrival is how a path came into a block's function. A path is thus traced back in one step for each call, however long its functions are.
type arrival struct {
	call  cfg.BlockID // NoBlock if the entry is a source
	entry cfg.BlockID
}

// SpreadFrom searches forward from the sources.
func (g *Guide) SpreadFrom(sources []cfg.BlockID) *Spread {
	graph := g.graph
	s, arrivals := newSearch[cfg.BlockID](len(graph.Blocks)), make([]arrival, len(graph.Blocks))
	offer := func(via arrival, to cfg.BlockID, distance float32) {
		if to != cfg.NoBlock && distance < s.distances[to] {
			arrivals[to] = via
			s.offer(to, distance)
		}
	}
	for _, b := range sources {
		offer(arrival{cfg.NoBlock, b}, b, 0)
	}
	opened := false
	distances := s.run(func(b cfg.BlockID, distance float32) {
		for _, next := range graph.Successors(b) {
			offer(arrivals[b], next, distance+edgeCost(graph, b, next))
		}
		for _, callee := range graph.Callees(b) {
			offer(arrival{b, callee}, callee, distance+callCost)
		}
		if !opened && graph.Blocks[b].Is(cfg.Open) {
			opened = true
			for _, entry := range graph.AddressTaken {
				offer(arrival{b, entry}, entry, distance+guessCost(graph, entry))
			}
		}
	})
	return &Spread{g, distances, arrivals}
}

// routeTo returns the calls from a source to the nearest entry of a site, or nil.
func (s *Spread) routeTo(target, stage int) (route []Hop) {
	last, distance := cfg.NoBlock, unreachable
	for _, goal := range s.guide.aims[target].goals[stage] {
		if s.distances[goal] < distance {
			last, distance = goal, s.distances[goal]
		}
	}
	for b := last; b != cfg.NoBlock; b = s.arrivals[b].call {
		entry := s.arrivals[b].entry
		guessed := len(route) > 0 && !slices.Contains(s.guide.graph.Callees(b), route[len(route)-1].Entry)
		route = append(route, Hop{entry, b, guessed, float64(distance - s.distances[entry])})
	}
	slices.Reverse(route)
	return route
}

// Nearest returns the source that is nearest to one of a target's sites, and its distance.
func (s *Spread) Nearest(target, stage int) (source cfg.BlockID, distance float64, ok bool) {
	route := s.routeTo(target, stage)
	if route == nil {
		return cfg.NoBlock, 0, false
	}
	return route[0].Entry, route[0].Distance, true
}

// pooledRoute is Route, but does not ask whether the later sites can follow.
func (g *Guide) pooledRoute(target, stage int) []Hop {
	graph := g.graph
	fromMain := g.fromRoots[0].get(&g.updating, func() *Spread { return g.SpreadFrom([]cfg.BlockID{graph.Main}) })
	if route := fromMain.routeTo(target, stage); route != nil {
		return route
	}
	fromOthers := g.fromRoots[1].get(&g.updating, func() *Spread { return g.SpreadFrom(append([]cfg.BlockID{graph.Start}, graph.Anytime...)) })
	return fromOthers.routeTo(target, stage)
}
