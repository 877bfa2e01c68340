package distance

import (
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// aflgoCallWeight is AFLGo's estimate of the blocks between two calls.
const aflgoCallWeight = 10

// AFLGoDistance is the block distance of AFLGo (Böhme and others, CCS 2017), with every site of the target as a target block.
func (g *Guide) AFLGoDistance(target int, loc program.Location) (float64, bool) {
	a := g.aims[target]
	return a.aflgo.get(&g.updating, func() field { return aflgoDistances(g.graph, slices.Concat(a.goals...)) }).at(g.graph.BlockAt(loc))
}

// harmonic returns the inverse of the sum of the inverses, by which AFLGo favours code that leads to several targets.
// An unreachable distance adds nothing, and zero gives zero.
func harmonic(a, b float32) float32 { return 1 / (1/a + 1/b) }

func aflgoDistances(graph *cfg.Graph, goals []cfg.BlockID) field {
	calls := callDistances{graph, newField(len(graph.Functions)), unreachable}
	for _, target := range functionsOf(graph, goals) {
		one := newCallDistances(graph, []cfg.FuncID{target})
		calls.open = harmonic(calls.open, one.open)
		for f, distance := range one.functions {
			calls.functions[f] = harmonic(calls.functions[f], distance)
		}
	}
	// A source is a goal, or a block that calls toward one. Counting its own call keeps the two apart.
	sources := newField(len(graph.Blocks))
	for b := range sources {
		sources[b] = aflgoCallWeight * (1 + calls.ofCallee(cfg.BlockID(b)))
	}
	for _, b := range goals {
		sources[b] = 0
	}
	distances := slices.Clone(sources)
	visited := make([]cfg.BlockID, len(graph.Blocks)) // one more than the source whose search came by last
	for i, base := range sources {
		source := cfg.BlockID(i)
		if !sources.has(source) {
			continue
		}
		visited[source] = source + 1
		for level, steps := []cfg.BlockID{source}, float32(1); len(level) > 0; steps++ {
			var next []cfg.BlockID
			for _, b := range level {
				for _, before := range graph.Predecessors(b) {
					if visited[before] == source+1 {
						continue
					}
					visited[before], next = source+1, append(next, before)
					if !sources.has(before) {
						distances[before] = harmonic(distances[before], base+steps)
					}
				}
			}
			level = next
		}
	}
	return distances
}
