package distance

import "symfuzz/internal/cfg"

// departure is a way out of a function.
type departure int32

const (
	byReturn departure = iota
	byThrow
	departures
)

// ascent extends distances to paths that first leave their function, for any of its callers.
// Its nodes are the blocks, and then each departure of each function.
type ascent struct {
	*search[cfg.BlockID]
	graph  *cfg.Graph
	within field
	opened [departures]float32 // the least distance offered to all address-taken functions
}

func ascend(graph *cfg.Graph, down, within field) field {
	blocks := len(graph.Blocks)
	a := ascent{
		search: newSearch[cfg.BlockID](blocks + int(departures)*len(graph.Functions)),
		graph:  graph, within: within, opened: [departures]float32{unreachable, unreachable},
	}
	for b, distance := range down {
		a.offer(cfg.BlockID(b), distance)
	}
	return a.run(func(n cfg.BlockID, distance float32) {
		if rest := departure(n) - departure(blocks); rest >= 0 {
			a.visitDeparture(&graph.Functions[rest/departures], rest%departures, distance)
		} else {
			a.visitBlock(n, distance)
		}
	})[:blocks]
}

func (a *ascent) offerBlock(b cfg.BlockID, distance float32) {
	if a.within == nil || a.within.has(b) {
		a.offer(b, distance)
	}
}

func (a *ascent) visitBlock(b cfg.BlockID, distance float32) {
	for _, before := range a.graph.Predecessors(b) {
		a.offerBlock(before, distance+edgeCost(a.graph, before, b))
		call := &a.graph.Blocks[before]
		if call.Is(cfg.Resumes) && b == before+1 {
			a.offerCallees(before, byReturn, distance)
		} else if call.Is(cfg.Call) {
			a.offerCallees(before, byThrow, distance)
		}
	}
	if a.graph.Blocks[b].Is(cfg.Callback) {
		a.offerCallees(b, byReturn, distance) // after one callback, the runtime may make another
	}
}

func (a *ascent) visitDeparture(f *cfg.Function, how departure, distance float32) {
	for b := range f.Blocks() {
		if block := &a.graph.Blocks[b]; how == byReturn && block.Is(cfg.Exits) || how == byThrow && block.Is(cfg.Throws) {
			a.offerBlock(b, distance+stepCost)
			a.offerCallees(b, how, distance)
		}
	}
}

// offerCallees says how far the site is once a callee of the block has departed.
func (a *ascent) offerCallees(call cfg.BlockID, how departure, distance float32) {
	offer := func(entries []cfg.BlockID, distance float32) {
		for _, entry := range entries {
			if call == a.graph.Start && entry == a.graph.Main {
				continue // nothing is started after main
			}
			function := departure(a.graph.Blocks[entry].Function)
			a.offer(cfg.BlockID(len(a.graph.Blocks))+cfg.BlockID(function*departures+how), distance)
		}
	}
	offer(a.graph.Callees(call), distance)
	if a.graph.Blocks[call].Is(cfg.Open) && distance < a.opened[how] {
		a.opened[how] = distance
		offer(a.graph.AddressTaken, distance+openCost)
	}
}
