package cfg

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// unit is a module while its graph is being built.
type unit struct {
	module     *program.Module
	code, data []program.Range
	regions    []region            // in order
	pointers   []pointer           // the words of data that point to code or to a symbol, in order
	cases      map[uint64][]uint64 // the destinations of each jump table, by its address
	tables     []program.Range     // where those tables lie, in order
	taken      []uint64            // sorted addresses of code that instructions or data mention
	objects    []uint64            // sorted addresses of data that instructions mention
	leaders    []uint64            // sorted addresses at which blocks start
	called     []uint64            // sorted destinations of direct calls
}

// pointer is an address in the module, or else a symbol of any module.
type pointer struct {
	at     uint64 // the word of data or the instruction that holds it
	addr   uint64
	symbol string
}

func newUnit(m *program.Module) *unit {
	u := &unit{module: m, code: m.Code(), data: m.Data(), regions: findRegions(m)}
	scanAll(u)
	u.readJumpTables()
	u.findPointers()
	u.taken = append(u.taken, m.Entry)
	for _, p := range u.pointers {
		if p.symbol == "" && !u.inJumpTable(p.at) {
			u.taken = append(u.taken, p.addr)
		}
	}
	for i := range u.regions {
		r := &u.regions[i]
		u.called = append(u.called, r.callees...)
		for _, m := range r.mentions {
			if m.code {
				u.taken = append(u.taken, m.addr)
			} else if m.symbol == "" {
				u.objects = append(u.objects, m.addr)
			}
		}
	}
	u.taken, u.called, u.objects = sortedSet(u.taken), sortedSet(u.called), sortedSet(u.objects)
	u.findLeaders()
	return u
}

func sortedSet[T uint64 | BlockID](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

func has(sorted []uint64, addr uint64) bool {
	_, ok := slices.BinarySearch(sorted, addr)
	return ok
}

func (u *unit) isCode(addr uint64) bool { return anyContains(u.code, addr) }
func (u *unit) isData(addr uint64) bool { return anyContains(u.data, addr) }

func anyContains(ranges []program.Range, addr uint64) bool {
	return slices.ContainsFunc(ranges, func(r program.Range) bool { return r.Contains(addr) })
}

func (u *unit) regionAt(addr uint64) *region {
	i := sort.Search(len(u.regions), func(i int) bool { return u.regions[i].End > addr })
	if i == len(u.regions) || !u.regions[i].Contains(addr) {
		return nil
	}
	return &u.regions[i]
}

// wordAt returns the pointer stored at an address, as it is once the module is loaded.
func (u *unit) wordAt(at uint64) pointer {
	if r, ok := u.module.RelocationAt(at); ok {
		return pointer{at, r.Addend, r.Symbol}
	}
	if data := u.module.Bytes(at); len(data) >= pointerSize {
		return pointer{at: at, addr: binary.LittleEndian.Uint64(data)}
	}
	return pointer{at: at}
}

// findPointers reads the relocations, and in a module with fixed addresses also every aligned word of data.
func (u *unit) findPointers() {
	for _, r := range u.module.Relocations() {
		if r.Kind == program.DataPointer && (r.Symbol != "" || u.isCode(r.Addend)) {
			u.pointers = append(u.pointers, pointer{r.Addr, r.Addend, r.Symbol})
		}
	}
	if !u.module.Fixed {
		return
	}
	for _, r := range u.data {
		data := u.module.Bytes(r.Start)
		for i := -r.Start % pointerSize; i+pointerSize <= r.End-r.Start; i += pointerSize {
			addr := binary.LittleEndian.Uint64(data[i:])
			if _, relocated := u.module.RelocationAt(r.Start + i); u.isCode(addr) && !relocated {
				u.pointers = append(u.pointers, pointer{at: r.Start + i, addr: addr})
			}
		}
	}
	sort.SliceStable(u.pointers, func(i, j int) bool { return u.pointers[i].at < u.pointers[j].at })
}

// readJumpTables needs no bounds check in the code, which optimizers often remove. A table ends
// where the next one starts, or at the first entry that does not point into the function.
func (u *unit) readJumpTables() {
	type use struct {
		*region
		via route
	}
	uses := map[uint64]use{}
	var starts []uint64
	for i := range u.regions {
		r := &u.regions[i]
		for _, t := range r.transfers {
			if t.flow == x86.FlowIndirectJump && (t.via == pointerTable || t.via == relativeTable) {
				uses[t.addr], starts = use{r, t.via}, append(starts, t.addr)
			}
		}
		if r.indirect {
			starts = append(starts, u.possibleTables(r)...)
		}
	}
	starts = append(sortedSet(starts), math.MaxUint64)
	u.cases = map[uint64][]uint64{}
	for i, start := range starts {
		if use, ok := uses[start]; ok && u.isData(start) {
			table := program.Range{Start: start, End: min(starts[i+1], start+uint64(len(u.module.Bytes(start))))}
			if cases, end := u.readCases(table, use.via, use.region); cases != nil {
				u.cases[start], u.tables = cases, append(u.tables, program.Range{Start: start, End: end})
			}
		}
	}
}

// possibleTables returns the data that a region mentions and that starts like a jump table of its own.
func (u *unit) possibleTables(r *region) []uint64 {
	var tables []uint64
	for _, m := range r.mentions {
		if data := u.module.Bytes(m.addr); !m.code && m.symbol == "" && len(data) >= offsetSize && r.Contains(relativeTo(m.addr, data)) {
			tables = append(tables, m.addr)
		}
	}
	return tables
}

func relativeTo(table uint64, entry []byte) uint64 {
	return table + uint64(int32(binary.LittleEndian.Uint32(entry)))
}

func (u *unit) inJumpTable(addr uint64) bool {
	i := sort.Search(len(u.tables), func(i int) bool { return u.tables[i].End > addr })
	return i < len(u.tables) && u.tables[i].Contains(addr)
}

func (u *unit) readCases(table program.Range, via route, home *region) (cases []uint64, end uint64) {
	size := uint64(pointerSize)
	if via == relativeTable {
		size = offsetSize
	}
	local := false
	for end = table.Start; end+size <= table.End; end += size {
		addr := relativeTo(table.Start, u.module.Bytes(end))
		if via == pointerTable {
			addr = u.wordAt(end).addr
		}
		if addr == home.End {
			continue // where Clang points the cases that cannot happen
		}
		r := u.regionAt(addr)
		if r == nil || r != home && !r.Cold() && !home.Cold() && (r.Symbol != "" || !has(r.starts, addr)) {
			break
		}
		local = local || r == home && addr != home.Start
		cases = append(cases, addr)
	}
	if !local {
		return nil, 0 // a table of functions, used for a tail call
	}
	return sortedSet(cases), end
}
