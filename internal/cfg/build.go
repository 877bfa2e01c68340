package cfg

import (
	"errors"
	"slices"

	"symfuzz/internal/program"
)

// builder holds what is needed only while a Graph is built.
type builder struct {
	*Graph
	units   []*unit
	parts   []part
	endings []transfer // parallel to Blocks

	exports  map[string]export // the first definition of each symbol, as the loader would bind it
	virtuals map[uint64][]BlockID
	resolved map[unitDestination]callee
	nearby   map[*region]callee

	jumpEdges, callEdges []edge
	leaves               []bool // by block: the call may go outside the graph, and come back
	anyHandler           bool   // some function is registered to run later, and it is not known which
	findsSymbols         bool
}

type export struct {
	unit *unit
	addr uint64
	kind program.SymbolKind
}

// Build analyzes a program and its libraries. It leaves out the runtime libraries, except for those in also.
func Build(prog *program.Program, also ...*program.Module) (*Graph, error) {
	b := &builder{
		Graph:    &Graph{Start: NoBlock, Main: NoBlock, imports: map[BlockID]string{}},
		exports:  map[string]export{},
		virtuals: map[uint64][]BlockID{},
		resolved: map[unitDestination]callee{},
		nearby:   map[*region]callee{},
	}
	b.learned.Store(&learnedEdges{})
	blocks := 0
	for _, m := range prog.Modules() {
		if m == prog.Main || !m.Runtime() || slices.Contains(also, m) {
			u := newUnit(m)
			b.units, blocks = append(b.units, u), blocks+len(u.leaders)
		}
	}
	b.Blocks, b.endings = make([]Block, 0, blocks), make([]transfer, 0, blocks)
	for _, u := range b.units {
		b.addBlocks(u)
		b.addExports(u)
	}
	if len(b.Blocks) == 0 {
		return nil, errors.New("the program has no code that can be decoded; check that it is neither damaged nor packed")
	}
	b.addFunctions()
	b.findVirtuals()
	b.findMain(prog.Harness)
	b.link()
	b.findAddressTaken()
	b.settleReturns()
	return b.Graph, nil
}

func (b *builder) addExports(u *unit) {
	for _, s := range u.module.Symbols() {
		if _, bound := b.exports[s.Name]; s.Exported && !bound && s.Kind != program.TLS {
			b.exports[s.Name] = export{u, s.Addr, s.Kind}
		}
	}
}

// findMain takes the last function that the start-up code mentions: glibc and musl both load the first argument last.
// A harness stands for both.
func (b *builder) findMain(harness uint64) {
	u := b.units[0]
	if harness != 0 {
		b.Start = b.blockAt(u, harness)
		b.Main = b.Start
		return
	}
	if b.Start = b.blockAt(u, u.module.Entry); b.Start == NoBlock {
		return
	}
	start := u.regionAt(u.module.Entry)
	for _, m := range start.mentionsIn(&b.Blocks[b.Start]) {
		if entries := b.entries(u, m.pointer); len(entries) == 1 {
			b.Main = entries[0]
		}
	}
	if i := slices.IndexFunc(b.Functions, func(f Function) bool { return f.Symbol == "main" }); i >= 0 {
		b.Main = b.Functions[i].Entry
	}
}

// findAddressTaken leaves out the start-up code's mention of main, through which every open call would lead everywhere.
func (b *builder) findAddressTaken() {
	for _, u := range b.units {
		for i := range u.regions {
			for _, m := range u.regions[i].mentions {
				entries := b.entries(u, m.pointer)
				if !slices.Contains(entries, b.Main) || b.blockAt(u, m.at) != b.Start {
					b.AddressTaken = append(b.AddressTaken, entries...)
				}
			}
		}
		for _, p := range u.pointers {
			b.AddressTaken = append(b.AddressTaken, b.entries(u, p)...)
		}
		for _, addr := range u.module.Destructors() {
			b.Anytime = append(b.Anytime, b.entries(u, pointer{addr: addr})...)
		}
	}
	if b.findsSymbols {
		for name := range b.exports {
			if name != "main" && name != "_start" {
				b.AddressTaken = append(b.AddressTaken, b.entries(b.units[0], pointer{symbol: name})...)
			}
		}
	}
	if b.anyHandler {
		b.Anytime = append(b.Anytime, b.AddressTaken...)
	}
	b.AddressTaken, b.Anytime = sortedSet(b.AddressTaken), sortedSet(b.Anytime)
	for _, entry := range b.AddressTaken {
		b.Blocks[entry].Flags |= taken
	}
}
