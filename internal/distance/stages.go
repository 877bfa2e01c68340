package distance

import (
	"slices"

	"symfuzz/internal/cfg"
)

// Distances to a site count the decisions that an input must get right on the way.
const (
	branchCost = 1
	// stepCost and callCost only order the blocks between two decisions. A power of two keeps sums exact.
	stepCost = 1.0 / 16
	callCost = 1.0 / 4
	// openCost makes a call that merely might lead to the site lose to a known path of ordinary length.
	openCost = 32
	// unlikelyCost replaces openCost for a function that has known callers, and so is more likely entered by those.
	unlikelyCost = 4 * openCost
	// farCost is for a site that can be reached, but by no path that the graph shows.
	farCost = 1024
)

// stage is the guide to one site of a target. It holds only blocks from which the later sites can follow in order.
type stage struct {
	down     field // to the site, without returning from the block's function
	anywhere field // to the site, with returns to any caller
	anytime  bool  // a thread or a handler can reach the site, wherever the program is
}

// stagesAfter returns the stages that are left once some of a target's sites have run. After all
// of them there is still one, since a path past the last site's entry may not yet have faulted.
func (g *Guide) stagesAfter(target, passed int) []stage {
	a := g.aims[target]
	if passed >= len(a.goals) {
		return a.beyond.get(&g.updating, func() []stage { return []stage{newStage(g.graph, a.code, nil)} })
	}
	return a.stages.get(&g.updating, func() []stage {
		stages := make([]stage, len(a.goals))
		// Every block on a path to one site is also on a path to the next. So, working backward, each
		// stage is confined to the one after it: the paper's intersection of predecessor sets.
		var within field
		for k, goals := range slices.Backward(a.goals) {
			stages[k] = newStage(g.graph, goals, within)
			if within = stages[k].anywhere; stages[k].anytime {
				within = nil
			}
		}
		return stages
	})[passed:]
}

func newStage(graph *cfg.Graph, goals []cfg.BlockID, within field) stage {
	s := stage{down: descend(graph, goals, nil, len(graph.Blocks))}
	if s.anytime = slices.ContainsFunc(graph.Anytime, s.down.has); s.anytime {
		within = nil // what follows a handler or a thread is not in the graph
	}
	if within != nil {
		s.down = descend(graph, goals, within, len(graph.Blocks))
	}
	s.anywhere = ascend(graph, s.down, within)
	return s
}

// leaveCost is the cost of going from a block to one of its successors.
func leaveCost(graph *cfg.Graph, b cfg.BlockID) float32 {
	if !graph.Blocks[b].Is(cfg.Call) && len(graph.Successors(b))+len(graph.Callees(b)) > 1 {
		return branchCost
	}
	return stepCost
}

// edgeCost is leaveCost, except that getting a callee to throw is a decision too.
func edgeCost(graph *cfg.Graph, from, to cfg.BlockID) float32 {
	if b := &graph.Blocks[from]; b.Is(cfg.Call) && (to != from+1 || !b.Is(cfg.Resumes)) {
		return branchCost
	}
	return leaveCost(graph, from)
}

// descend measures the paths to the goals that enter or pass over calls, but do not return. A nil within allows all blocks.
// It goes no further than the limit's count of blocks.
func descend(graph *cfg.Graph, goals []cfg.BlockID, within field, limit int) field {
	s := newSearch[cfg.BlockID](len(graph.Blocks))
	offerAll := func(blocks []cfg.BlockID, distance float32) {
		for _, b := range blocks {
			if within == nil || within.has(b) {
				s.offer(b, distance)
			}
		}
	}
	offerAll(goals, 0)
	opened := unreachable
	return s.run(func(b cfg.BlockID, distance float32) {
		if limit--; limit < 0 {
			return
		}
		for _, before := range graph.Predecessors(b) {
			offerAll([]cfg.BlockID{before}, distance+edgeCost(graph, before, b))
		}
		offerAll(graph.Callers(b), distance+callCost)
		if graph.IsAddressTaken(b) && distance+guessCost(graph, b) < opened {
			opened = distance + guessCost(graph, b)
			offerAll(graph.OpenBlocks, opened)
		}
	})
}

// guessCost is the cost of entering an address-taken function from an open call.
func guessCost(graph *cfg.Graph, entry cfg.BlockID) float32 {
	if len(graph.Callers(entry)) > 0 {
		return unlikelyCost
	}
	return openCost
}

// returnDistances measures the way from each block out of its function.
func returnDistances(graph *cfg.Graph) field {
	s := newSearch[cfg.BlockID](len(graph.Blocks))
	for b := range graph.Blocks {
		if graph.Blocks[b].Is(cfg.Exits) {
			s.offer(cfg.BlockID(b), stepCost)
		}
	}
	return s.run(func(b cfg.BlockID, distance float32) {
		for _, before := range graph.Predecessors(b) {
			s.offer(before, distance+edgeCost(graph, before, b))
		}
	})
}
