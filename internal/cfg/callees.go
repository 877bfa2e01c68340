package cfg

import (
	"math"
	"slices"
	"sort"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// callee is where a call or a jump may go.
type callee struct {
	blocks  []BlockID
	runtime string // the symbol, if it is a function outside the graph
	open    bool   // it may also go elsewhere
}

// maxCandidates bounds the guesses for one indirect call. More say little
// beyond "any address-taken function", and would make the graph quadratic.
const maxCandidates = 256

// resolve finds the callee of a destination, other than the cases of a jump table.
func (b *builder) resolve(u *unit, d destination) callee {
	key := unitDestination{u, d}
	c, ok := b.resolved[key]
	if ok {
		return c
	}
	b.resolved[key] = callee{open: true} // ends a cycle of stubs in a damaged file
	switch d.via {
	case direct:
		c = b.calleeAt(u, d.addr)
	case slot:
		c = b.calleeInSlot(u, d.addr)
	case pointerTable:
		c = guess(b.tableEntries(u, d.addr))
	case virtual:
		c = guess(b.virtuals[d.addr])
	case unknown, relativeTable:
		c = guess(nil)
	}
	b.resolved[key] = c
	return c
}

type unitDestination struct {
	*unit
	destination
}

// guess stays open: a table may be written to, or an object be of a class from elsewhere.
func guess(candidates []BlockID) callee {
	if len(candidates) > maxCandidates {
		candidates = nil
	}
	return callee{blocks: candidates, open: true}
}

func (b *builder) calleeAt(u *unit, addr uint64) callee {
	if block := b.blockAt(u, addr); block != NoBlock {
		return callee{blocks: []BlockID{block}}
	}
	if name, ok := u.module.SanitizerFunctionAt(addr); ok {
		return callee{runtime: name}
	}
	// A PLT stub jumps through its slot, after an endbr64 if it has one.
	for u.module.InPLT(addr) {
		inst, err := x86.Decode(u.module.Bytes(addr), addr)
		if mem, ok := inst.Memory(); err == nil && ok && inst.Op == x86asm.JMP && mem.Base == x86asm.RIP {
			return b.resolve(u, destination{slot, inst.Next() + uint64(mem.Disp)})
		}
		if err != nil || inst.Flow() != x86.FlowNext {
			break
		}
		addr = inst.Next()
	}
	return callee{open: true}
}

func (b *builder) calleeInSlot(u *unit, at uint64) callee {
	r, relocated := u.module.RelocationAt(at)
	if relocated && r.Kind == program.Computed {
		return b.versions(u, r.Addend)
	}
	c := b.calleeOf(u, u.wordAt(at))
	if !relocated || r.Kind == program.DataPointer {
		return guess(c.blocks) // a variable, which holds that pointer only at first
	}
	return c
}

func (b *builder) calleeOf(u *unit, p pointer) callee {
	if p.symbol == "" {
		return b.resolve(u, destination{direct, p.addr})
	}
	export, ok := b.exports[p.symbol]
	switch {
	case !ok:
		return callee{runtime: p.symbol}
	case export.kind == program.Object:
		return callee{open: true}
	case export.kind == program.IFunc:
		return b.versions(export.unit, export.addr)
	}
	return b.resolve(export.unit, destination{direct, export.addr})
}

// versions returns the functions that an IFUNC resolver chooses from.
func (b *builder) versions(u *unit, resolver uint64) callee {
	var c callee
	if r := u.regionAt(resolver); r != nil {
		c.blocks = b.mentioned(u, r.mentions)
	}
	c.open = c.blocks == nil
	return c
}

// mentioned returns the functions whose addresses some instructions take.
func (b *builder) mentioned(u *unit, mentions []mention) []BlockID {
	var entries []BlockID
	for _, m := range mentions {
		entries = append(entries, b.entries(u, m.pointer)...)
	}
	return sortedSet(entries)
}

func (r *region) mentionsIn(block *Block) []mention {
	from := func(addr uint64) int {
		return sort.Search(len(r.mentions), func(i int) bool { return r.mentions[i].at >= addr })
	}
	return r.mentions[from(block.Start):from(block.End())]
}

// nearbyCallees guesses where a region's calls through unknown pointers go: to the functions of the tables
// that it mentions, or that a look-up function mentions for it. A function that makes such calls itself is not one.
func (b *builder) nearbyCallees(u *unit, r *region) callee {
	if c, ok := b.nearby[r]; ok {
		return c
	}
	entries := b.inTables(u, r)
	for _, addr := range sortedSet(r.callees) {
		for _, block := range b.resolve(u, destination{direct, addr}).blocks {
			if helper := u.regionAt(b.Blocks[block].Start); b.FunctionOf(block).Module == u.module && !helper.indirect && len(helper.callees) <= maxHelperCalls {
				entries = append(entries, b.inTables(u, helper)...)
			}
		}
	}
	b.nearby[r] = guess(sortedSet(entries))
	return b.nearby[r]
}

// maxHelperCalls allows a look-up function to compare names and report a failure, but to do little else.
const maxHelperCalls = 3

// inTables returns the functions in the data that a region mentions.
func (b *builder) inTables(u *unit, r *region) []BlockID {
	var entries []BlockID
	for _, m := range r.mentions {
		home, addr := u, m.addr
		if export, ok := b.exports[m.symbol]; ok && export.kind == program.Object {
			home, addr = export.unit, export.addr
		} else if m.code || m.symbol != "" {
			continue
		}
		entries = append(entries, b.resolve(home, destination{pointerTable, addr}).blocks...)
	}
	return entries
}

// entries returns the functions that a pointer stands for. One to a label within a function gives none.
func (b *builder) entries(u *unit, p pointer) []BlockID {
	if p.symbol != "" || u.module.InPLT(p.addr) {
		return b.calleeOf(u, p).blocks
	}
	if block := b.blockAt(u, p.addr); block != NoBlock && b.Blocks[block].Start == p.addr && b.FunctionOf(block).Entry == block {
		return []BlockID{block}
	}
	return nil
}

// maxRecordSize is the largest record that a table with no symbol is expected to hold.
const maxRecordSize = 128

// tableEntries returns the functions in the array at addr, whose elements may be records. Without a symbol
// to give its size, it ends at the next address after its first record that the code mentions.
func (b *builder) tableEntries(u *unit, addr uint64) []BlockID {
	pointers := u.pointers[sort.Search(len(u.pointers), func(i int) bool { return u.pointers[i].at >= addr }):]
	if len(pointers) == 0 {
		return nil
	}
	symbols := u.module.Symbols()
	var end uint64
	if i := sort.Search(len(symbols), func(i int) bool { return symbols[i].Addr > addr }) - 1; i >= 0 {
		end = symbols[i].Addr + symbols[i].Size
	}
	reach := end
	if end <= addr {
		end, reach = math.MaxUint64, addr+maxRecordSize
		if i, _ := slices.BinarySearch(u.objects, pointers[0].at+1); i < len(u.objects) {
			end = u.objects[i]
		}
	}
	var entries []BlockID
	for _, p := range pointers {
		if p.at >= min(end, reach) || len(entries) > maxCandidates {
			break
		}
		entries, reach = append(entries, b.entries(u, p)...), max(reach, p.at+maxRecordSize)
	}
	if len(entries) > maxCandidates {
		return nil
	}
	return sortedSet(entries)
}

// findVirtuals lists the functions at each offset of any virtual table. In the Itanium C++ ABI, a
// table's functions follow the offset to the top of the object, never positive, and a pointer to its type.
func (b *builder) findVirtuals() {
	const maxObjectSize = 1 << 20
	for _, u := range b.units {
		var table, next uint64 // where the current table starts, or 0, and where it would go on
		for _, p := range u.pointers {
			if strings.HasPrefix(p.symbol, "_ZT") && !strings.HasPrefix(p.symbol, "_ZTh") && !strings.HasPrefix(p.symbol, "_ZTv") {
				continue // type information, rather than a function or a thunk
			}
			if p.at != next {
				table = 0
				top, kind := u.wordAt(p.at-2*pointerSize), u.wordAt(p.at-pointerSize)
				if top.symbol == "" && -top.addr < maxObjectSize && (kind.addr == 0 || u.isData(kind.addr)) {
					table = p.at
				}
			}
			if next = p.at + pointerSize; table != 0 {
				b.virtuals[p.at-table] = append(b.virtuals[p.at-table], b.entries(u, p)...)
			}
		}
	}
	for offset, entries := range b.virtuals {
		b.virtuals[offset] = sortedSet(entries)
	}
}
