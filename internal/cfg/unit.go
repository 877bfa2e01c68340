package cfg

import (
	"encoding/binary"
	"maps"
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
	pointers   []pointer           // in order of where they are stored
	cases      map[uint64][]uint64 // the destinations of each jump table, by its address
	taken      []uint64            // sorted addresses of code that instructions or data mention
	called     []uint64            // sorted destinations of direct calls
}

// pointer is a word of data that points to code, or to a symbol of some module.
type pointer struct {
	at     uint64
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
		if p.symbol == "" {
			u.taken = append(u.taken, p.addr)
		}
	}
	for i := range u.regions {
		r := &u.regions[i]
		u.taken = append(u.taken, r.mentions...)
		for _, t := range r.transfers {
			if isCall(t.flow) && t.via == direct {
				u.called = append(u.called, t.addr)
			}
		}
	}
	u.taken, u.called = sortedSet(u.taken), sortedSet(u.called)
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
	for i := range u.regions {
		for _, t := range u.regions[i].transfers {
			if t.flow == x86.FlowIndirectJump && (t.via == pointerTable || t.via == relativeTable) {
				uses[t.addr] = use{&u.regions[i], t.via}
			}
		}
	}
	u.cases = map[uint64][]uint64{}
	tables := slices.Sorted(maps.Keys(uses))
	for i, start := range tables {
		table := program.Range{Start: start, End: start + uint64(len(u.module.Bytes(start)))}
		if i+1 < len(tables) {
			table.End = min(table.End, tables[i+1])
		}
		if cases := u.readCases(table, uses[start].via, uses[start].region); cases != nil {
			u.cases[start] = cases
		}
	}
}

func (u *unit) readCases(table program.Range, via route, home *region) []uint64 {
	size := uint64(pointerSize)
	if via == relativeTable {
		size = offsetSize
	}
	var cases []uint64
	local := false
	for at := table.Start; at+size <= table.End; at += size {
		addr := table.Start + uint64(int32(binary.LittleEndian.Uint32(u.module.Bytes(at))))
		if via == pointerTable {
			addr = u.wordAt(at).addr
		}
		if addr == home.End {
			continue // where Clang points the cases that cannot happen
		}
		r := u.regionAt(addr)
		if r == nil || r != home && r.Symbol != "" && !r.Cold() && !home.Cold() || !has(r.starts, addr) && r != home && r.gap {
			break
		}
		local = local || r == home && addr != home.Start
		cases = append(cases, addr)
	}
	if !local {
		return nil // a table of functions, used for a tail call
	}
	return sortedSet(cases)
}
