package cfg

import (
	"slices"

	"symfuzz/internal/x86"
)

// linker adds the edges of one function at a time.
type linker struct {
	*builder
	unit *unit

	// Of the current function:
	firstEdge int       // its first entry in jumpEdges
	lost      []BlockID // indirect jumps with no known table
	revisited []BlockID // where longjmp may come back to
}

func (b *builder) link() {
	b.leaves = make([]bool, len(b.Blocks))
	l := &linker{builder: b}
	partOf := map[BlockID]*part{}
	for i := range b.parts {
		partOf[b.parts[i].first] = &b.parts[i]
	}
	for i := range b.Functions {
		f := &b.Functions[i]
		l.firstEdge, l.lost, l.revisited = len(b.jumpEdges), nil, nil
		for _, s := range f.parts {
			p := partOf[s.first]
			l.unit = p.unit
			for block := s.first; block < s.end; block++ {
				l.linkBlock(p, block)
			}
		}
		l.linkLostJumps(f)
		l.linkLongjmps(f)
	}
	l.linkStart()
	b.endings, b.parts = nil, nil
}

func (l *linker) linkBlock(p *part, id BlockID) {
	block, t := &l.Blocks[id], l.endings[id]
	switch t.flow {
	case x86.FlowReturn:
		block.Flags |= Exits
	case x86.FlowNext:
		l.fallThrough(p, id)
	case x86.FlowBranch:
		if l.fallThrough(p, id); t.addr != t.end {
			l.jump(p, id, t.addr)
		}
	case x86.FlowJump:
		l.jump(p, id, t.addr)
	case x86.FlowIndirectJump:
		l.indirectJump(p, id, t.destination)
	case x86.FlowCall, x86.FlowIndirectCall:
		l.call(p, id, t)
	case x86.FlowStop:
	}
}

func (l *linker) fallThrough(p *part, id BlockID) {
	end := l.Blocks[id].End()
	if id+1 < p.end {
		l.jumpEdges = append(l.jumpEdges, edge{id, id + 1})
	} else if l.blockAt(l.unit, end) != NoBlock {
		l.jump(p, id, end)
	}
}

// jump adds an edge within the function, or else a tail call.
func (l *linker) jump(p *part, id BlockID, addr uint64) {
	if to := l.nearbyBlock(p, addr); to != NoBlock && l.Blocks[to].Function == l.Blocks[id].Function {
		l.jumpEdges = append(l.jumpEdges, edge{id, to})
		return
	}
	l.Blocks[id].Flags |= TailCall
	l.enter(p, id, l.resolve(l.unit, destination{direct, addr}))
}

// nearbyBlock is blockAt, but quick for an address within the part.
func (l *linker) nearbyBlock(p *part, addr uint64) BlockID {
	i, ok := slices.BinarySearchFunc(l.Blocks[p.first:p.end], addr, func(b Block, addr uint64) int { return int(int64(b.Start - addr)) })
	if ok {
		return p.first + BlockID(i)
	}
	return l.blockAt(l.unit, addr)
}

func (l *linker) indirectJump(p *part, id BlockID, d destination) {
	l.Blocks[id].Flags |= Indirect
	if cases := l.unit.cases[d.addr]; cases != nil && (d.via == pointerTable || d.via == relativeTable) {
		for _, addr := range cases {
			l.jump(p, id, addr)
		}
		return
	}
	if d.via == direct {
		l.jump(p, id, d.addr)
		return
	}
	l.Blocks[id].Flags |= TailCall
	c := l.callee(p, d)
	if l.enter(p, id, c); c.open {
		l.lost = append(l.lost, id)
	}
}

func (l *linker) call(p *part, id BlockID, t transfer) {
	block := &l.Blocks[id]
	block.Flags |= Call
	if t.flow == x86.FlowIndirectCall {
		block.Flags |= Indirect
	}
	does := l.enter(p, id, l.callee(p, t.destination))
	// A call that ends its part is one that the compiler knew does not return.
	if id+1 < p.end {
		block.Flags |= Resumes
		l.jumpEdges = append(l.jumpEdges, edge{id, id + 1})
		if does&returnsTwice != 0 {
			l.revisited = append(l.revisited, id+1)
		}
	}
	for _, pad := range p.region.pads {
		if pad.Contains(t.end - 1) {
			if to := l.blockAt(l.unit, pad.Pad); to != NoBlock && l.Blocks[to].Function == block.Function {
				l.jumpEdges = append(l.jumpEdges, edge{id, to})
			}
			break
		}
	}
}

func (l *linker) callee(p *part, d destination) callee {
	if d.via == unknown && !p.region.gap {
		return l.nearbyCallees(l.unit, p.region)
	}
	return l.resolve(l.unit, d)
}

// enter adds the edges from a call or tail call to its callee, and returns what is known of the callee by its name.
func (l *linker) enter(p *part, id BlockID, c callee) behaviour {
	block := &l.Blocks[id]
	does := behaviourOf(c.runtime)
	if c.runtime != "" {
		l.imports[id] = c.runtime
		l.leaves[id] = l.leaves[id] || does&neverReturns == 0
	} else if len(c.blocks) == 1 && !c.open {
		// The runtime may be linked in. Its code tells the rest, and the name may be the program's own.
		does = behaviours[l.FunctionOf(c.blocks[0]).Symbol] & (throws | callsLater | returnsTwice)
	}
	callees := c.blocks
	if does&(callsBack|callsLater) != 0 {
		callees = slices.Concat(callees, l.callbacks(p.region, block, does))
	}
	if does&callsBack != 0 {
		block.Flags |= Callback | Open
	}
	if c.open {
		block.Flags |= Open | Throws
		l.leaves[id] = true
	}
	if does&throws != 0 {
		block.Flags |= Throws
	}
	l.findsSymbols = l.findsSymbols || does&findsSymbols != 0
	for _, to := range callees {
		l.callEdges = append(l.callEdges, edge{id, to})
	}
	return does
}

// callbacks returns the functions that a call passes to the runtime: those whose addresses
// it takes as it sets up its arguments, or failing that anywhere in the calling function.
func (l *linker) callbacks(r *region, call *Block, does behaviour) []BlockID {
	if behaviours[r.Symbol]&callsLater != 0 {
		return nil // a wrapper such as atexit, whose own callers say what is registered
	}
	isFunction := func(m mention) bool { return m.code || m.symbol != "" }
	mentions := r.mentionsIn(call)
	if !slices.ContainsFunc(mentions, isFunction) && does&virtualOnly == 0 {
		mentions = r.mentions
	}
	entries := l.mentioned(l.unit, mentions)
	if does&callsLater != 0 {
		l.Anytime = append(l.Anytime, entries...)
		l.anyHandler = l.anyHandler || (entries == nil && !slices.ContainsFunc(r.mentionsIn(call), isFunction)) || does&virtualOnly != 0
	}
	return guess(entries).blocks
}

// linkLostJumps lets a jump with no known table go to any label that nothing else leads to, that is in another table, or whose address is taken.
func (l *linker) linkLostJumps(f *Function) {
	if l.lost == nil {
		return
	}
	entered, tabled := map[BlockID]bool{}, map[BlockID]bool{}
	for _, e := range l.jumpEdges[l.firstEdge:] {
		from := &l.Blocks[e.from]
		entered[e.to], tabled[e.to] = true, tabled[e.to] || from.Is(Indirect) && !from.Is(Call)
	}
	for block := range f.Blocks() {
		if block != f.Entry && (!entered[block] || tabled[block] || has(l.unit.taken, l.Blocks[block].Start)) {
			for _, jump := range l.lost[:min(len(l.lost), maxCandidates)] {
				l.jumpEdges = append(l.jumpEdges, edge{jump, block})
			}
		}
	}
}

// linkLongjmps treats the code after a setjmp as a handler for every call in the function.
func (l *linker) linkLongjmps(f *Function) {
	for _, to := range l.revisited {
		for block := range f.Blocks() {
			if l.Blocks[block].Is(Call) {
				l.jumpEdges = append(l.jumpEdges, edge{block, to})
			}
		}
	}
}

// linkStart adds what the C library calls on behalf of the start-up code.
func (l *linker) linkStart() {
	if l.Start == NoBlock {
		return
	}
	entries := []BlockID{l.Main}
	for _, u := range l.units {
		for _, addr := range u.module.Constructors() {
			entries = append(entries, l.entries(u, pointer{addr: addr})...)
		}
	}
	l.Blocks[l.Start].Flags |= Callback
	for _, to := range sortedSet(entries) {
		if to != NoBlock {
			l.callEdges = append(l.callEdges, edge{l.Start, to})
		}
	}
}
