// Package distance measures how far code and inputs are from each target, says which code can still get there,
// and chooses the targets that get effort.
package distance

import (
	"slices"
	"sync"
	"sync/atomic"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
)

// Guide answers questions about a graph and its targets, which are named by their index.
// Each table is computed on first use; after that a query is a binary search and takes no lock.
// It is safe for concurrent use.
type Guide struct {
	graph     *cfg.Graph
	aims      []*aim
	toReturn  lazy[field]
	pooled    bool
	fromRoots [2]lazy[*Spread] // for pooled targets: from main, and from the other entries
	version   atomic.Uint64
	// updating keeps an edge from being added while a table is computed, which might then miss it.
	updating sync.Mutex
}

// aim is a target in terms of blocks.
type aim struct {
	goals     [][]cfg.BlockID // by site, the blocks of its entries
	code      []cfg.BlockID   // every block of the last site
	involved  []*target.Site
	functions []cfg.FuncID // those that hold the last site, sorted

	stages lazy[[]stage] // one for each site
	beyond lazy[[]stage] // one for all the code of the last site
	paper  lazy[field]
	aflgo  lazy[field]
}

// lazy is a table that is dropped when the graph changes.
type lazy[T any] struct{ value atomic.Pointer[T] }

func (l *lazy[T]) get(lock *sync.Mutex, compute func() T) T {
	if value := l.value.Load(); value != nil {
		return *value
	}
	lock.Lock()
	defer lock.Unlock()
	if value := l.value.Load(); value != nil {
		return *value
	}
	value := compute()
	l.value.Store(&value)
	return value
}

// drop reports whether there was a table to drop.
func (l *lazy[T]) drop() bool { return l.value.Swap(nil) != nil }

// New returns a guide to the targets. The graph must cover their modules.
func New(graph *cfg.Graph, targets []target.Target) *Guide {
	g := &Guide{graph: graph, pooled: pools(graph, len(targets))}
	for _, t := range targets {
		a := &aim{involved: t.Involved}
		for i := range t.Sites {
			a.goals = append(a.goals, entryBlocks(graph, &t.Sites[i]))
		}
		last := len(t.Sites) - 1
		a.functions = functionsOf(graph, a.goals[last])
		a.code = codeBlocks(graph, &t.Sites[last])
		g.aims = append(g.aims, a)
	}
	return g
}

// ToBlocks returns a pooled guide whose targets are each any one of some blocks.
func ToBlocks(graph *cfg.Graph, targets [][]cfg.BlockID) *Guide {
	g := &Guide{graph: graph, pooled: true}
	for _, blocks := range targets {
		g.aims = append(g.aims, &aim{goals: [][]cfg.BlockID{blocks}})
	}
	return g
}

func entryBlocks(graph *cfg.Graph, site *target.Site) []cfg.BlockID {
	var blocks []cfg.BlockID
	for _, entry := range site.Entries {
		if b := graph.BlockAt(entry); b != cfg.NoBlock {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func codeBlocks(graph *cfg.Graph, site *target.Site) []cfg.BlockID {
	blocks := entryBlocks(graph, site)
	for _, r := range site.Code {
		blocks = slices.AppendSeq(blocks, graph.BlocksIn(site.Module, r))
	}
	return blocks
}

func functionsOf(graph *cfg.Graph, blocks []cfg.BlockID) []cfg.FuncID {
	var functions []cfg.FuncID
	for _, b := range blocks {
		functions = append(functions, graph.Blocks[b].Function)
	}
	slices.Sort(functions)
	return slices.Compact(functions)
}

// Graph returns the graph that the guide measures.
func (g *Guide) Graph() *cfg.Graph { return g.graph }

// Version changes whenever a distance may have.
func (g *Guide) Version() uint64 { return g.version.Load() }

// IndirectCalls adds the calls that runs make through pointers to the graph.
var IndirectCalls = technique.New("indirect-calls")

// Learn adds an indirect call or jump that a run made, and reports whether any distance may have changed.
func (g *Guide) Learn(from, to program.Location) (changed bool) {
	g.updating.Lock()
	defer g.updating.Unlock()
	source, destination, added := g.graph.AddEdge(from, to)
	if !added {
		return false
	}
	for i := range g.fromRoots {
		g.fromRoots[i].drop()
	}
	jump := slices.Contains(g.graph.Successors(source), destination)
	if jump {
		g.toReturn.drop()
	}
	for _, a := range g.aims {
		// A new jump changes an out-degree. A new call matters only if the callee leads to a
		// site, or if the callee's return gives it a way there that it lacked.
		if !jump && !a.shortenedBy(g.graph, source, destination) {
			continue
		}
		for _, dropped := range []bool{a.stages.drop(), a.beyond.drop(), a.paper.drop(), a.aflgo.drop()} {
			changed = changed || dropped
		}
	}
	if changed {
		g.version.Add(1)
	}
	return changed
}

func (a *aim) shortenedBy(graph *cfg.Graph, call, callee cfg.BlockID) bool {
	for _, table := range []*lazy[field]{&a.paper, &a.aflgo} {
		if f := table.value.Load(); f != nil && f.has(callee) {
			return true
		}
	}
	shortened := func(s stage) bool {
		return s.down[callee]+callCost < s.down[call] || s.anywhere.has(call) && !s.anywhere.has(callee) && !graph.IsAddressTaken(callee)
	}
	for _, table := range []*lazy[[]stage]{&a.stages, &a.beyond} {
		if stages := table.value.Load(); stages != nil && slices.ContainsFunc(*stages, shortened) {
			return true
		}
	}
	return false
}
