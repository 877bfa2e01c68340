package program

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
)

// The dynamic section is read through the program headers, as the loader reads it, so a file needs no section headers.

const (
	wordSize   = 8
	symbolSize = 24 // of an Elf64_Sym
	// Packed relative relocations, which debug/elf does not name.
	tagRelrSize elf.DynTag = 35
	tagRelr     elf.DynTag = 36
)

func (m *Module) readDynamic() map[elf.DynTag][]uint64 {
	tags := map[elf.DynTag][]uint64{}
	for _, p := range m.file.Progs {
		if p.Type != elf.PT_DYNAMIC {
			continue
		}
		for c := m.cursor(p.Vaddr); c.more(); {
			tag, value := elf.DynTag(c.uint(wordSize)), c.uint(wordSize)
			if tag == elf.DT_NULL {
				break
			}
			tags[tag] = append(tags[tag], value)
		}
	}
	return tags
}

func (m *Module) dynamicValue(tag elf.DynTag) uint64 {
	if values := m.dynamic[tag]; len(values) > 0 {
		return values[0]
	}
	return 0
}

func (m *Module) dynamicString(offset uint64) string {
	return m.cursor(m.dynamicValue(elf.DT_STRTAB) + offset).string()
}

func (m *Module) dynamicStrings(tag elf.DynTag) []string {
	var texts []string
	for _, offset := range m.dynamic[tag] {
		texts = append(texts, m.dynamicString(offset))
	}
	return texts
}

// SpareDynamicEntry returns, for a module that needs no library, the file offset of an entry that the loader does not use.
func (m *Module) SpareDynamicEntry() (uint64, bool) {
	const entrySize = 16
	for _, p := range m.file.Progs {
		if p.Type != elf.PT_DYNAMIC || len(m.dynamic[elf.DT_NEEDED]) > 0 {
			continue
		}
		var entry elf.Dyn64
		for r, at := p.Open(), p.Off; binary.Read(r, binary.LittleEndian, &entry) == nil; at += entrySize {
			if entry.Tag == int64(elf.DT_SYMENT) {
				return at, true
			}
		}
	}
	return 0, false
}

// Dynamic returns the address of the dynamic section, or 0.
func (m *Module) Dynamic() uint64 {
	if i := slices.IndexFunc(m.file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_DYNAMIC }); i >= 0 {
		return m.file.Progs[i].Vaddr
	}
	return 0
}

// interpreter returns the path of the dynamic loader, or "" for a static program.
func (m *Module) interpreter() string {
	for _, p := range m.file.Progs {
		if p.Type == elf.PT_INTERP {
			return m.cursor(p.Vaddr).string()
		}
	}
	return ""
}

// Relocation is a pointer that the loader fills in.
type Relocation struct {
	Addr   uint64 // where the pointer is stored
	Symbol string // what it points to, or "" for an address in this module
	Addend uint64 // that address, or an offset from the symbol
	Kind   RelocationKind
}

// RelocationKind says what a pointer is for.
type RelocationKind uint8

// The kinds of relocation.
const (
	DataPointer RelocationKind = iota // part of the program's own data
	GOTSlot                           // read by code that calls the symbol or takes its address
	Computed                          // the answer of the IFUNC resolver at Addend
)

// Relocations returns the module's pointers, in order of address.
func (m *Module) Relocations() []Relocation { return m.relocations() }

// RelocationAt returns the pointer that is stored at addr.
func (m *Module) RelocationAt(addr uint64) (Relocation, bool) {
	all := m.relocations()
	i, ok := slices.BinarySearchFunc(all, addr, func(r Relocation, addr uint64) int { return cmp.Compare(r.Addr, addr) })
	if !ok {
		return Relocation{}, false
	}
	return all[i], true
}

func (m *Module) readRelocations() []Relocation {
	table := func(start, size elf.DynTag) cursor {
		return m.cursor(m.dynamicValue(start)).take(m.dynamicValue(size))
	}
	all := slices.Concat(
		m.readRela(table(elf.DT_RELA, elf.DT_RELASZ)), //nolint:misspell // ELF's own name
		m.readRela(table(elf.DT_JMPREL, elf.DT_PLTRELSZ)),
		m.readRelr(table(tagRelr, tagRelrSize)),
	)
	// A static program applies its own IFUNC relocations, and has no dynamic section to list them.
	if s := m.file.Section(".rela.plt"); s != nil && len(m.dynamic) == 0 {
		all = m.readRela(m.cursor(s.Addr).take(s.Size))
	}
	// Rust calls even its own functions through the GOT, where the linker leaves plain relative relocations.
	if got := m.file.Section(".got"); got != nil {
		for i, r := range all {
			if r.Kind == DataPointer && r.Addr-got.Addr < got.Size {
				all[i].Kind = GOTSlot
			}
		}
	}
	slices.SortFunc(all, func(a, b Relocation) int { return cmp.Compare(a.Addr, b.Addr) })
	return all
}

func (m *Module) readRela(c cursor) []Relocation {
	var all []Relocation
	for c.more() {
		addr, info, addend := c.uint(wordSize), c.uint(wordSize), c.uint(wordSize)
		r := Relocation{Addr: addr, Addend: addend}
		switch elf.R_X86_64(elf.R_TYPE64(info)) {
		case elf.R_X86_64_RELATIVE, elf.R_X86_64_64:
		case elf.R_X86_64_GLOB_DAT, elf.R_X86_64_JMP_SLOT:
			r.Kind = GOTSlot
		case elf.R_X86_64_IRELATIVE:
			r.Kind = Computed
		default:
			continue
		}
		if index := uint64(elf.R_SYM64(info)); index != 0 {
			r.Symbol = m.dynamicString(m.cursor(m.dynamicValue(elf.DT_SYMTAB) + index*symbolSize).uint(4))
		}
		all = append(all, r)
	}
	if c.failed {
		m.report("the relocations", errors.New("they are cut short"))
	}
	return all
}

// readRelr unpacks a list in which an even word is an address, and an odd one a bitmap of the 63 words that follow.
func (m *Module) readRelr(c cursor) []Relocation {
	const bitmapWords = 63
	var all []Relocation
	add := func(addr uint64) {
		all = append(all, Relocation{Addr: addr, Addend: m.cursor(addr).uint(wordSize)})
	}
	var next uint64
	for c.more() {
		word := c.uint(wordSize)
		if word&1 == 0 {
			add(word)
			next = word + wordSize
			continue
		}
		for i := range uint64(bitmapWords) {
			if word>>(i+1)&1 != 0 {
				add(next + i*wordSize)
			}
		}
		next += bitmapWords * wordSize
	}
	return all
}

// Constructors returns the addresses of the functions that run before main.
func (m *Module) Constructors() []uint64 { return m.functionArray(elf.SHT_INIT_ARRAY) }

// Destructors returns the addresses of the functions that run at exit.
func (m *Module) Destructors() []uint64 { return m.functionArray(elf.SHT_FINI_ARRAY) }

func (m *Module) functionArray(kind elf.SectionType) []uint64 {
	s := m.file.SectionByType(kind)
	if s == nil {
		return nil
	}
	var functions []uint64
	for c := m.cursor(s.Addr).take(s.Size); c.more(); {
		r, relocated := m.RelocationAt(c.addr)
		if word := c.uint(wordSize); !relocated {
			functions = append(functions, word)
		} else if r.Symbol == "" {
			functions = append(functions, r.Addend)
		}
	}
	return functions
}

// PointerAt returns the address in the module that the word at an address holds once it is loaded, if it can be one.
func (m *Module) PointerAt(addr uint64) (uint64, bool) {
	if r, ok := m.RelocationAt(addr); ok {
		return r.Addend, r.Symbol == ""
	}
	c := m.cursor(addr)
	return c.uint(wordSize), m.Fixed
}
