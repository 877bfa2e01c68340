package distance

import (
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// BlockDistance is the paper's distance from a block to the target function, by its formulas 1 to 3.
func (g *Guide) BlockDistance(target int, loc program.Location) (float64, bool) {
	a := g.aims[target]
	return a.paper.get(&g.updating, func() field { return paperDistances(g.graph, a.functions) }).at(g.graph.BlockAt(loc))
}

// FunctionDistances returns the paper's call-graph distance for each function that leads to the target function.
func (g *Guide) FunctionDistances(target int) map[cfg.FuncID]int {
	distances := map[cfg.FuncID]int{}
	for f, distance := range newCallDistances(g.graph, g.aims[target].functions).functions {
		if distance < unreachable {
			distances[cfg.FuncID(f)] = int(distance)
		}
	}
	return distances
}

// callDistances is the number of calls from each function to the nearest of some target functions.
type callDistances struct {
	graph     *cfg.Graph
	functions field
	// open is the distance of the nearest function that an open call may enter. It is
	// unreachable, and such calls do not count, when known calls lead from the start to a target.
	open float32
}

func newCallDistances(graph *cfg.Graph, targets []cfg.FuncID) callDistances {
	c := searchCalls(graph, targets, false)
	if graph.Start == cfg.NoBlock || c.functions[graph.Blocks[graph.Start].Function] == unreachable {
		return searchCalls(graph, targets, true)
	}
	return c
}

func searchCalls(graph *cfg.Graph, targets []cfg.FuncID, throughOpen bool) callDistances {
	c := callDistances{graph: graph, open: unreachable}
	s := newSearch[cfg.FuncID](len(graph.Functions))
	offerAll := func(calls []cfg.BlockID, distance float32) {
		for _, call := range calls {
			s.offer(graph.Blocks[call].Function, distance)
		}
	}
	for _, f := range targets {
		s.offer(f, 0)
	}
	c.functions = s.run(func(f cfg.FuncID, distance float32) {
		for b := range graph.Functions[f].Blocks() {
			offerAll(graph.Callers(b), distance+1)
		}
		if throughOpen && c.open == unreachable && graph.IsAddressTaken(graph.Functions[f].Entry) {
			c.open = distance
			offerAll(graph.OpenBlocks, distance+1)
		}
	})
	return c
}

// ofCallee returns the least distance of the functions that a block calls.
func (c *callDistances) ofCallee(b cfg.BlockID) float32 {
	least := unreachable
	if c.graph.Blocks[b].Is(cfg.Open) {
		least = c.open
	}
	for _, callee := range c.graph.Callees(b) {
		least = min(least, c.functions[c.graph.Blocks[callee].Function])
	}
	return least
}

func paperDistances(graph *cfg.Graph, targets []cfg.FuncID) field {
	calls := newCallDistances(graph, targets)
	s := newSearch[cfg.BlockID](len(graph.Blocks))
	for i := range graph.Blocks {
		b, f := cfg.BlockID(i), graph.Blocks[i].Function
		if slices.Contains(targets, f) || calls.ofCallee(b) < unreachable {
			s.offer(b, calls.functions[f])
		}
	}
	return s.run(func(b cfg.BlockID, distance float32) {
		for _, before := range graph.Predecessors(b) {
			s.offer(before, distance+1/float32(len(graph.Successors(before))))
		}
	})
}
