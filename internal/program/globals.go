package program

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
	"sync"
)

// Global is a variable or a constant whose bounds the symbol table gives.
type Global struct {
	Range
	Name string
	// Padding is how many bytes after it seem to be there only to align the next one.
	Padding uint64
	// PaddingIsUsed reports whether the module holds an address in the padding, which may then be
	// an object that has no symbol. It searches the whole module, once.
	PaddingIsUsed func() bool
}

// Globals returns the module's globals in order. They do not overlap. Callers must not change them.
func (m *Module) Globals() []Global { return m.globals() }

// GlobalAt returns the global that holds an address in itself or in its padding, or nil.
func (m *Module) GlobalAt(addr uint64) *Global {
	all := m.globals()
	i := sort.Search(len(all), func(i int) bool { return all[i].End+all[i].Padding > addr })
	if i == len(all) || addr < all[i].Start {
		return nil
	}
	return &all[i]
}

// HasSymbolTable reports whether the module names more than what it exports.
func (m *Module) HasSymbolTable() bool {
	return !m.symbols().stripped && slices.ContainsFunc(m.Symbols(), func(s Symbol) bool { return !s.Exported })
}

// maxGlobalAlignment is the most that compilers give a variable unasked.
const maxGlobalAlignment = 32

// readGlobals leaves out other sections than the usual ones, since programs walk through those as one array.
func (m *Module) readGlobals() (all []Global) {
	if m.runtime || !m.HasSymbolTable() || m.Instrumented() {
		return nil
	}
	var sections []Range
	for _, name := range []string{".rodata", ".data.rel.ro", ".data", ".bss"} {
		if s := m.file.Section(name); s != nil && s.Flags&elf.SHF_ALLOC != 0 {
			sections = append(sections, Range{s.Addr, s.Addr + s.Size})
		}
	}
	slices.SortFunc(sections, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	for i, section := range sections {
		if i == 0 || sections[i-1].End <= section.Start {
			all = append(all, m.globalsIn(section)...)
		}
	}
	return all
}

func (m *Module) globalsIn(section Range) (all []Global) {
	for _, s := range m.Symbols() {
		if s.Kind != Object || !section.Contains(s.Addr) || s.Size == 0 || s.Size > section.End-s.Addr {
			continue
		}
		if last := len(all) - 1; last >= 0 && s.Addr < all[last].End {
			all[last].End = max(all[last].End, s.Addr+s.Size)
		} else {
			all = append(all, Global{Range: Range{s.Addr, s.Addr + s.Size}, Name: s.Name})
		}
	}
	for i := 1; i < len(all); i++ {
		gap := Range{all[i-1].End, all[i].Start}
		size, contents := gap.End-gap.Start, m.Bytes(gap.Start)
		if size == 0 || size >= min(gap.End&-gap.End, maxGlobalAlignment) {
			continue
		}
		if isZero(contents[:min(size, uint64(len(contents)))]) {
			all[i-1].Padding, all[i-1].PaddingIsUsed = size, sync.OnceValue(func() bool { return m.pointsInto(gap) })
		}
	}
	return all
}

// pointsInto errs towards yes: it takes any four bytes for an address, or for the displacement of a lea.
func (m *Module) pointsInto(r Range) bool {
	const lea, modRMMask, fromRIP = 0x8d, 0xc7, 0x05
	if slices.ContainsFunc(m.Relocations(), func(p Relocation) bool { return p.Symbol == "" && r.Contains(p.Addend) }) {
		return true
	}
	for _, part := range slices.Concat(m.Code(), m.Data()) {
		data := m.Bytes(part.Start)
		for i := uint64(0); i+4 <= min(part.End-part.Start, uint64(len(data))); i++ {
			value := uint64(int32(binary.LittleEndian.Uint32(data[i:])))
			if m.Fixed && r.Contains(value) || r.Contains(part.Start+i+4+value) && i >= 2 && data[i-2] == lea && data[i-1]&modRMMask == fromRIP {
				return true
			}
		}
	}
	return false
}
