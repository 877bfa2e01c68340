// Package cfg recovers control-flow graphs and the call graph from machine code.
//
// The graph errs toward too many paths, since its users give up on code that has none to a target.
// A call whose callee is not certain is marked Open, and may go to any function whose address is taken.
package cfg

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// BlockID and FuncID index a Graph's Blocks and Functions.
type (
	BlockID int32
	FuncID  int32
)

// NoBlock stands for code outside the graph.
const NoBlock BlockID = -1

// Block is code that is entered only at its start. A call ends a block.
type Block struct {
	Start    uint64
	Size     uint32
	Function FuncID
	Flags    Flags
}

// End returns the address after the block.
func (b *Block) End() uint64 { return b.Start + uint64(b.Size) }

// Is reports whether the block has any of the flags.
func (b *Block) Is(flags Flags) bool { return b.Flags&flags != 0 }

// Flags describes how a block ends, and what may follow it.
type Flags uint16

// The flags of a block.
const (
	Call     Flags = 1 << iota // ends in a call
	TailCall                   // may jump into another function
	Indirect                   // the destination comes from a register or from memory
	Open                       // besides its Callees, may enter any function that is AddressTaken
	Callback                   // calls a runtime function, which may enter the callees any number of times
	Resumes                    // the call may return, to the block's first successor
	Exits                      // the function may return here, itself or through a tail call
	Throws                     // the callee may leave by an exception or longjmp
	Unwinds                    // a block that Throws can be reached from here
	taken                      // the block is in AddressTaken
)

// Function is an entry and the blocks that belong to it.
type Function struct {
	Module *program.Module
	Entry  BlockID
	Symbol string // "" if it has none
	parts  []span // its main body and any cold parts
}

// span is the blocks from first up to, but without, end.
type span struct{ first, end BlockID }

// Blocks iterates over the function's blocks.
func (f *Function) Blocks() iter.Seq[BlockID] {
	return func(yield func(BlockID) bool) {
		for _, part := range f.parts {
			for b := part.first; b < part.end; b++ {
				if !yield(b) {
					return
				}
			}
		}
	}
}

// Graph covers a program and its libraries. It is safe for concurrent use; callers must not change its slices.
type Graph struct {
	Blocks    []Block // by module, and in order of address within each
	Functions []Function
	Modules   []*program.Module

	Start BlockID // the program's entry point, or NoBlock
	Main  BlockID // what Start passes to the C library as main, or NoBlock

	AddressTaken []BlockID // sorted entries of the functions that an Open block may enter
	OpenBlocks   []BlockID
	Anytime      []BlockID // sorted entries of the functions that may run uncalled: threads, and signal and exit handlers

	spans        []span // parallel to Modules
	jumps, calls relation
	imports      map[BlockID]string // the runtime function that a block calls

	learning sync.Mutex
	learned  atomic.Pointer[learnedEdges] // replaced, never changed, so that readers need no lock
}

// relation is a set of edges, indexed from both ends.
type relation struct{ forward, backward adjacency }

// adjacency stores every block's neighbours in one slice.
type adjacency struct {
	offsets    []int32
	neighbours []BlockID
}

func (a *adjacency) of(b BlockID) []BlockID {
	return a.neighbours[a.offsets[b]:a.offsets[b+1]:a.offsets[b+1]]
}

type edge struct{ from, to BlockID }

func newRelation(blocks int, edges []edge) relation {
	return relation{
		forward:  newAdjacency(blocks, edges, func(e edge) (BlockID, BlockID) { return e.from, e.to }),
		backward: newAdjacency(blocks, edges, func(e edge) (BlockID, BlockID) { return e.to, e.from }),
	}
}

// newAdjacency is a counting sort, which keeps each block's neighbours in the order of the edges.
func newAdjacency(blocks int, edges []edge, ends func(edge) (key, neighbour BlockID)) adjacency {
	a := adjacency{make([]int32, blocks+1), make([]BlockID, len(edges))}
	for _, e := range edges {
		key, _ := ends(e)
		a.offsets[key]++
	}
	for b := range blocks {
		a.offsets[b+1] += a.offsets[b]
	}
	for _, e := range slices.Backward(edges) {
		key, neighbour := ends(e)
		a.offsets[key]--
		a.neighbours[a.offsets[key]] = neighbour
	}
	return a
}

// learnedEdges holds the edges seen at run time.
type learnedEdges struct {
	successors, predecessors, callees, callers map[BlockID][]BlockID
}

func withLearned(static, learned []BlockID) []BlockID {
	if learned == nil {
		return static
	}
	return slices.Concat(static, learned)
}

// Successors returns the distinct blocks of the same function that may run next.
func (g *Graph) Successors(b BlockID) []BlockID {
	return withLearned(g.jumps.forward.of(b), g.learned.Load().successors[b])
}

// Predecessors is the reverse of Successors.
func (g *Graph) Predecessors(b BlockID) []BlockID {
	return withLearned(g.jumps.backward.of(b), g.learned.Load().predecessors[b])
}

// Callees returns the blocks that a call or tail call is known to enter. They are nearly always entries of functions.
func (g *Graph) Callees(b BlockID) []BlockID {
	return withLearned(g.calls.forward.of(b), g.learned.Load().callees[b])
}

// CalleeName returns the symbol of the function that a block is sure to call, in the graph or outside it, or "".
// Where an IFUNC chooses among versions of a function, it names one of them.
func (g *Graph) CalleeName(b BlockID) string {
	if name, ok := g.imports[b]; ok {
		return name
	}
	if callees := g.calls.forward.of(b); len(callees) > 0 && !g.Blocks[b].Is(Open) {
		return g.FunctionOf(callees[0]).Symbol
	}
	return ""
}

// Callers is the reverse of Callees.
func (g *Graph) Callers(b BlockID) []BlockID {
	return withLearned(g.calls.backward.of(b), g.learned.Load().callers[b])
}

// Handlers returns where control goes in the caller when a call ends by an exception or longjmp.
func (g *Graph) Handlers(call BlockID) []BlockID {
	if g.Blocks[call].Is(Resumes) {
		return g.jumps.forward.of(call)[1:]
	}
	return g.jumps.forward.of(call)
}

// IsAddressTaken reports whether an Open block may enter b.
func (g *Graph) IsAddressTaken(b BlockID) bool { return g.Blocks[b].Is(taken) }

// FunctionOf returns the function that a block belongs to.
func (g *Graph) FunctionOf(b BlockID) *Function { return &g.Functions[g.Blocks[b].Function] }

// Location returns where a block starts.
func (g *Graph) Location(b BlockID) program.Location {
	return program.Location{Module: g.FunctionOf(b).Module, Addr: g.Blocks[b].Start}
}

// Instructions decodes a block.
func (g *Graph) Instructions(b BlockID) (insts []x86.Inst) {
	at := g.Location(b)
	for inst := range at.Module.Instructions(program.Range{Start: at.Addr, End: g.Blocks[b].End()}) {
		insts = append(insts, *inst)
	}
	return insts
}

// LastInstruction returns where the instruction that ends a block lies.
func (g *Graph) LastInstruction(b BlockID) program.Location {
	at := g.Location(b)
	if insts := g.Instructions(b); insts != nil {
		at.Addr = insts[len(insts)-1].Addr
	}
	return at
}

// Branches reports whether a block ends in a choice among its successors.
func (g *Graph) Branches(b BlockID) bool { return len(g.Successors(b)) > 1 && !g.Blocks[b].Is(Call) }

// BlockAt returns the block that holds an address, or NoBlock.
func (g *Graph) BlockAt(loc program.Location) BlockID {
	for b := range g.BlocksIn(loc.Module, program.Range{Start: loc.Addr, End: loc.Addr + 1}) {
		return b
	}
	return NoBlock
}

// BlocksIn iterates over the blocks that overlap a range.
func (g *Graph) BlocksIn(m *program.Module, r program.Range) iter.Seq[BlockID] {
	return func(yield func(BlockID) bool) {
		i := slices.Index(g.Modules, m)
		if i < 0 {
			return
		}
		s := g.spans[i]
		blocks := g.Blocks[s.first:s.end]
		b := s.first + BlockID(sort.Search(len(blocks), func(i int) bool { return blocks[i].End() > r.Start }))
		for b < s.end && g.Blocks[b].Start < r.End && yield(b) {
			b++
		}
	}
}

// Stretch returns the blocks that run when control goes straight from an instruction, through calls, to the address end.
// It stops at a call that does not return, since what follows may be another function.
func (g *Graph) Stretch(from program.Location, end uint64) (blocks []BlockID) {
	for b := range g.BlocksIn(from.Module, program.Range{Start: from.Addr, End: max(end, from.Addr+1)}) {
		if blocks = append(blocks, b); g.Blocks[b].Is(Call) && !g.Blocks[b].Is(Resumes) {
			break
		}
	}
	return blocks
}

// AddEdge records that the indirect call or jump at from went to another instruction.
// It returns the edge's blocks, and whether the edge is new.
func (g *Graph) AddEdge(from, to program.Location) (source, destination BlockID, added bool) {
	a, b := g.BlockAt(from), g.BlockAt(to)
	if a == NoBlock || b == NoBlock || !g.Blocks[a].Is(Indirect) {
		return a, b, false
	}
	g.learning.Lock()
	defer g.learning.Unlock()
	if slices.Contains(g.Callees(a), b) || slices.Contains(g.Successors(a), b) {
		return a, b, false
	}
	edges := *g.learned.Load()
	if !g.Blocks[a].Is(Call) && g.Blocks[a].Function == g.Blocks[b].Function {
		edges.successors, edges.predecessors = extended(edges.successors, a, b), extended(edges.predecessors, b, a)
	} else {
		edges.callees, edges.callers = extended(edges.callees, a, b), extended(edges.callers, b, a)
	}
	g.learned.Store(&edges)
	return a, b, true
}

func extended(old map[BlockID][]BlockID, key, neighbour BlockID) map[BlockID][]BlockID {
	m := map[BlockID][]BlockID{}
	maps.Copy(m, old)
	m[key] = append(slices.Clip(m[key]), neighbour)
	return m
}
