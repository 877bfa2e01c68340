package cfg

import (
	"math"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// part is a run of blocks that is either a function or a cold piece of one.
type part struct {
	span
	unit   *unit
	region *region
	owner  int // the part whose function this one belongs to; itself unless it is cold
	owns   bool
}

func (u *unit) findLeaders() {
	leaders := slices.Clone(u.called)
	for _, addr := range u.taken {
		// In a module with fixed addresses, a number may look like a pointer into the middle of an instruction.
		if r := u.regionAt(addr); r != nil && (!u.module.Fixed || r.gap) {
			leaders = append(leaders, addr)
		}
	}
	for _, cases := range u.cases {
		leaders = append(leaders, cases...)
	}
	for i := range u.regions {
		r := &u.regions[i]
		leaders = append(leaders, r.starts...)
		for _, t := range r.transfers {
			if t.via == direct && !t.flow.IsCall() {
				leaders = append(leaders, t.addr)
			}
		}
		for _, p := range r.pads {
			leaders = append(leaders, p.Pad)
		}
	}
	u.leaders = sortedSet(leaders)
}

// addBlocks cuts a unit's regions into blocks and parts.
func (b *builder) addBlocks(u *unit) {
	first := BlockID(len(b.Blocks))
	leaders := u.leaders
	for i := range u.regions {
		r := &u.regions[i]
		from, _ := slices.BinarySearch(leaders, r.Start)
		to, _ := slices.BinarySearch(leaders, r.End)
		b.cutRegion(u, r, leaders[from:to])
	}
	b.Modules = append(b.Modules, u.module)
	b.spans = append(b.spans, span{first, BlockID(len(b.Blocks))})
}

func (b *builder) cutRegion(u *unit, r *region, leaders []uint64) {
	transfers := r.transfers
	for i, start := range leaders {
		id := BlockID(len(b.Blocks))
		// Where symbols do not tell functions apart, calls do.
		if i == 0 || r.Symbol == "" && has(u.called, start) || r.gap && has(u.taken, start) {
			b.parts = append(b.parts, part{span: span{id, id}, unit: u, region: r, owner: len(b.parts)})
		}
		b.parts[len(b.parts)-1].end++

		ending := transfer{end: r.End, flow: x86.FlowNext}
		if i+1 < len(leaders) {
			ending.end = leaders[i+1]
		}
		for len(transfers) > 0 && transfers[0].end <= start {
			transfers = transfers[1:]
		}
		if len(transfers) > 0 && transfers[0].end <= ending.end {
			ending = transfers[0]
		}
		// Function holds the index of the part until the functions are known.
		b.Blocks = append(b.Blocks, Block{Start: start, Size: uint32(min(ending.end-start, math.MaxUint32)), Function: FuncID(len(b.parts) - 1)})
		b.endings = append(b.endings, ending)
	}
	r.transfers, r.starts = nil, nil
}

func (b *builder) blockAt(u *unit, addr uint64) BlockID {
	return b.BlockAt(program.Location{Module: u.module, Addr: addr})
}

// addFunctions makes a function of each part that is not cold, and gives it its cold parts.
func (b *builder) addFunctions() {
	for i := range b.parts {
		b.adoptColdParts(i)
	}
	ids := make([]FuncID, len(b.parts))
	for i, p := range b.parts {
		if p.owner == i {
			ids[i] = FuncID(len(b.Functions))
			b.Functions = append(b.Functions, Function{Module: p.unit.module, Entry: p.first, Symbol: p.region.Symbol, parts: []span{p.span}})
		}
	}
	for i, p := range b.parts {
		id := ids[p.owner]
		if p.owner != i {
			b.Functions[id].parts = append(b.Functions[id].parts, p.span)
		}
		for block := p.first; block < p.end; block++ {
			b.Blocks[block].Function = id
		}
	}
}

// adoptColdParts claims the cold parts that part i jumps to. Without a symbol to say so, a part is
// cold if nothing calls it or takes its address, and the jump to it is not one that a tail call would make.
func (b *builder) adoptColdParts(i int) {
	home := &b.parts[i]
	u := home.unit
	if home.owner != i || home.region.Cold() {
		return
	}
	consider := func(addr uint64, plainJump bool) {
		if home.region.Contains(addr) && !home.region.gap {
			return
		}
		to := b.blockAt(u, addr)
		if to == NoBlock {
			return
		}
		j := int(b.Blocks[to].Function)
		p := &b.parts[j]
		start := b.Blocks[p.first].Start
		hidden := p.region.Symbol == "" && !has(u.called, start) && !has(u.taken, start) && (!plainJump || addr != start)
		if j != i && p.owner == j && !p.owns && (p.region.Cold() || hidden) {
			p.owner, home.owns = i, true
		}
	}
	for _, t := range b.endings[home.first:home.end] {
		switch {
		case t.flow.IsCall():
		case t.via == direct:
			consider(t.addr, t.flow == x86.FlowJump)
		case t.via == pointerTable || t.via == relativeTable:
			for _, addr := range u.cases[t.addr] {
				consider(addr, false)
			}
		}
	}
}
