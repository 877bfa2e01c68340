package distance

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"symfuzz/internal/cfg"
	"symfuzz/internal/corpus"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// Meter gives seed distances: how far from a target the run of an input stayed. It works from the run's
// edges, so distances can change during a campaign without running anything again. It is safe for concurrent use.
type Meter struct {
	*Guide

	mu      sync.Mutex
	edges   []coveredEdge // in the order in which they were first taken
	covered map[cfg.BlockID]bool
	nearest map[int][]*edgesByDistance // by target and stage
}

type coveredEdge struct {
	id     vm.EdgeID
	blocks []cfg.BlockID // those that taking it runs
}

// edgesByDistance has the covered edges that lead to a site, the nearest first.
type edgesByDistance struct {
	table   field
	version uint64 // of the guide that the table is from
	seen    int    // of the meter's edges
	sorted  []edgeDistance
}

type edgeDistance struct {
	id       vm.EdgeID
	distance float32
	block    cfg.BlockID
}

// NewMeter returns a meter for a campaign that has run nothing yet.
func NewMeter(g *Guide) *Meter {
	return &Meter{Guide: g, covered: map[cfg.BlockID]bool{}, nearest: map[int][]*edgesByDistance{}}
}

// Cover records an edge that is new to the corpus.
func (m *Meter) Cover(id vm.EdgeID, edge vm.Edge) {
	m.mu.Lock()
	defer m.mu.Unlock()
	blocks := m.graph.Stretch(edge.To, edge.End)
	m.edges = append(m.edges, coveredEdge{id, blocks})
	for _, b := range blocks {
		m.covered[b] = true
	}
}

// Covers reports whether an input has run a target's last site.
func (m *Meter) Covers(target int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	goals := m.aims[target].goals
	return slices.ContainsFunc(goals[len(goals)-1], func(b cfg.BlockID) bool { return m.covered[b] })
}

// Nearest returns the least distance from an entry's code to the target's next site, or +Inf.
func (m *Meter) Nearest(target int, e *corpus.Entry) float64 {
	if e.Progress.Stage(target) >= len(m.aims[target].goals) {
		return 0
	}
	return float64(m.nearestEdge(target, e).distance)
}

// NearestCode returns the block that Nearest measures, unless the entry has passed all sites or has no way to the next.
func (m *Meter) NearestCode(target int, e *corpus.Entry) (program.Location, bool) {
	if e.Progress.Stage(target) < len(m.aims[target].goals) {
		if edge := m.nearestEdge(target, e); edge.distance < unreachable {
			return m.graph.Location(edge.block), true
		}
	}
	return program.Location{}, false
}

// Novelty returns the least distance to a target's last site from the code that an entry was kept for, or +Inf. The functions of a report count as the site.
func (m *Meter) Novelty(index int, e *corpus.Entry) float64 {
	const recountDistance = 12 // in branches, for an edge that is only taken a new number of times
	least, a, extra := math.Inf(1), m.aims[index], 0.0
	if e.NewEdges == nil {
		extra = recountDistance
	}
	for _, at := range e.Novel {
		if slices.ContainsFunc(a.involved, func(f *target.Site) bool { return f.Contains(at) }) {
			return extra
		}
		if d, ok := m.Toward(index, len(a.goals), at, nil); ok {
			least = min(least, d)
		}
		if least == 0 {
			break
		}
	}
	return least + extra
}

func (m *Meter) nearestEdge(target int, e *corpus.Entry) edgeDistance {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, edge := range m.byDistance(target, e.Progress.Stage(target)) {
		if e.Edges.Has(edge.id) {
			return edge
		}
	}
	return edgeDistance{distance: unreachable}
}

func (m *Meter) byDistance(target, stage int) []edgeDistance {
	if m.nearest[target] == nil {
		m.nearest[target] = make([]*edgesByDistance, len(m.aims[target].goals))
	}
	n := m.nearest[target][stage]
	if version := m.Version(); n == nil || n.version != version {
		n = &edgesByDistance{table: m.siteTable(target, stage), version: version}
		m.nearest[target][stage] = n
	}
	for ; n.seen < len(m.edges); n.seen++ {
		edge := edgeDistance{id: m.edges[n.seen].id, distance: unreachable}
		for _, b := range m.edges[n.seen].blocks {
			if n.table[b] < edge.distance {
				edge.distance, edge.block = n.table[b], b
			}
		}
		if edge.distance < unreachable {
			at, _ := slices.BinarySearchFunc(n.sorted, edge, func(x, y edgeDistance) int { return cmp.Compare(x.distance, y.distance) })
			n.sorted = slices.Insert(n.sorted, at, edge)
		}
	}
	return n.sorted
}

// Mean is the paper's formula 4: the mean of a block distance over the blocks of an entry's run, each counted once.
// Blocks with no distance are left out, and an entry with none has +Inf.
func (m *Meter) Mean(e *corpus.Entry, distance func(program.Location) (float64, bool)) float64 {
	m.mu.Lock()
	edges := m.edges
	m.mu.Unlock()
	var blocks []cfg.BlockID
	for _, edge := range edges {
		if e.Edges.Has(edge.id) {
			blocks = append(blocks, edge.blocks...)
		}
	}
	slices.Sort(blocks)
	var sum, count float64
	for _, b := range slices.Compact(blocks) {
		if d, ok := distance(m.graph.Location(b)); ok {
			sum, count = sum+d, count+1
		}
	}
	if count == 0 {
		return math.Inf(1)
	}
	return sum / count
}
