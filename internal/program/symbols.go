package program

import (
	"cmp"
	"debug/elf"
	"errors"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// SymbolKind says what a symbol names.
type SymbolKind uint8

// The kinds of symbol.
const (
	Func  SymbolKind = iota
	IFunc            // Addr is a resolver, which returns the function's address
	Object
	TLS // Addr is an offset into the module's thread-local block
)

// Symbol is a name that a module defines.
type Symbol struct {
	Name       string // as the linker sees it, without a version
	Addr, Size uint64
	Kind       SymbolKind
	Exported   bool // other modules can link to it
}

type symbolTable struct {
	defined  []Symbol // in order of address
	imported []string // without weak references, which need no definition
	stripped bool     // it may have the functions of MiniDebugInfo, but has no other symbols that are not exported
}

// Symbols returns the defined symbols of .symtab and .dynsym, in order of address. Callers must not change them.
func (m *Module) Symbols() []Symbol { return m.symbols().defined }

func (m *Module) mentions(name string) bool {
	table := m.symbols()
	return slices.Contains(table.imported, name) ||
		slices.ContainsFunc(table.defined, func(s Symbol) bool { return s.Name == name })
}

func (m *Module) readSymbols() symbolTable {
	var table symbolTable
	read := func(source func() ([]elf.Symbol, error), exported bool) {
		err := guard(func() error {
			symbols, err := source()
			table.add(symbols, exported)
			return err
		})
		if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
			m.report("the symbols", err)
		}
	}
	read(m.file.DynamicSymbols, true)
	if m.file.SectionByType(elf.SHT_SYMTAB) != nil {
		read(m.file.Symbols, false)
	} else if separate, _ := m.debugFile(); separate != nil {
		read(separate.Symbols, false)
	} else {
		read(m.miniDebugSymbols, false)
		table.stripped = true
	}
	// The sort is stable so that, of a symbol in both tables, the exported copy stays.
	slices.SortStableFunc(table.defined, func(a, b Symbol) int {
		if a.Addr != b.Addr {
			return cmp.Compare(a.Addr, b.Addr)
		}
		return strings.Compare(a.Name, b.Name)
	})
	table.defined = slices.CompactFunc(table.defined, func(a, b Symbol) bool { return a.Addr == b.Addr && a.Name == b.Name })
	return table
}

var symbolKinds = map[elf.SymType]SymbolKind{
	elf.STT_FUNC: Func, elf.STT_GNU_IFUNC: IFunc, elf.STT_OBJECT: Object, elf.STT_TLS: TLS,
}

func (t *symbolTable) add(symbols []elf.Symbol, exported bool) {
	t.defined = slices.Grow(t.defined, len(symbols))
	for _, s := range symbols {
		name, _, _ := strings.Cut(s.Name, "@")
		if s.Section == elf.SHN_UNDEF {
			if elf.ST_BIND(s.Info) != elf.STB_WEAK {
				t.imported = append(t.imported, name)
			}
		} else if kind, ok := symbolKinds[elf.ST_TYPE(s.Info)]; ok && name != "" && s.Section != elf.SHN_ABS {
			t.defined = append(t.defined, Symbol{name, s.Value, s.Size, kind, exported})
		}
	}
}

// Extent is a stretch of code that a symbol or the unwinding table marks as a function, or as the cold part of one.
type Extent struct {
	Range
	Symbol     string // "" if it has none
	framed     bool   // it starts with a stack frame already set up
	exceptions uint64 // address of the language-specific data area, or 0
	rules      Range  // where its call frame instructions lie
}

// Cold reports whether this is known to be rarely run code, split off from a function.
func (e Extent) Cold() bool {
	return e.Symbol == "" && e.framed || strings.Contains(e.Symbol, ".cold") && cloneSuffix.MatchString(e.Symbol)
}

// Extents returns the module's extents in order. They do not overlap. Callers must not change them.
func (m *Module) Extents() []Extent { return m.extents() }

// ExtentAt returns the extent that holds addr.
func (m *Module) ExtentAt(addr uint64) (Extent, bool) {
	all := m.extents()
	i := sort.Search(len(all), func(i int) bool { return all[i].End > addr })
	if i == len(all) || !all[i].Contains(addr) {
		return Extent{}, false
	}
	return all[i], true
}

func (m *Module) readExtents() []Extent {
	all := m.readFrames()
	for _, s := range m.Symbols() {
		if s.Kind == Func || s.Kind == IFunc {
			all = append(all, Extent{Range: Range{s.Addr, s.Addr + s.Size}, Symbol: s.Name})
		}
	}
	slices.SortStableFunc(all, func(a, b Extent) int { return cmp.Compare(a.Start, b.Start) })
	code := m.Code()
	var merged []Extent
	for _, e := range all {
		home := slices.IndexFunc(code, func(r Range) bool { return r.Contains(e.Start) })
		if home < 0 || m.InPLT(e.Start) {
			continue
		}
		if n := len(merged); n > 0 && merged[n-1].Start == e.Start {
			merged[n-1].absorb(e)
		} else {
			merged = append(merged, e)
		}
	}
	for i := range merged {
		e := &merged[i]
		limit := code[slices.IndexFunc(code, func(r Range) bool { return r.Contains(e.Start) })].End
		if i+1 < len(merged) {
			limit = min(limit, merged[i+1].Start)
		}
		// Assembly often gives no size, and then runs up to whatever comes next.
		if e.End <= e.Start || e.End > limit {
			e.End = limit
		}
	}
	return merged
}

// absorb merges another description of the same code. Of two aliases, it keeps the
// one that a programmer would write: "malloc" rather than "__libc_malloc".
func (e *Extent) absorb(other Extent) {
	e.End, e.framed = max(e.End, other.End), e.framed || other.framed
	e.exceptions, e.rules = max(e.exceptions, other.exceptions), cmp.Or(e.rules, other.rules)
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	plainer := cmp.Or(underscores(other.Symbol)-underscores(e.Symbol), len(other.Symbol)-len(e.Symbol)) < 0
	if e.Symbol == "" || other.Symbol != "" && plainer {
		e.Symbol = other.Symbol
	}
}

// cloneSuffix matches what GCC and LLVM append to the copies and pieces that they make of a function.
var cloneSuffix = regexp.MustCompile(`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|specialized|__uniq|__part)(\.[0-9]+)*)+$`)

// maxNameBits caps a demangled name at 2^12 bytes; back references let a short symbol expand without bound.
const maxNameBits = 12

// Demangle returns a symbol's name as in the source, with the parameters of a C++ function.
func Demangle(symbol string) string { return demangleWith(symbol, demangle.MaxLength(maxNameBits)) }

// BareName is Demangle without the return type and parameters.
func BareName(symbol string) string {
	return demangleWith(symbol, demangle.MaxLength(maxNameBits), demangle.NoParams)
}

func demangleWith(symbol string, options ...demangle.Option) string {
	if strings.Contains(symbol, ".") {
		symbol = cloneSuffix.ReplaceAllString(symbol, "")
	}
	if !strings.HasPrefix(symbol, "_Z") && !strings.HasPrefix(symbol, "_R") {
		return symbol
	}
	// A name that upsets the demangler is still good as it stands.
	_ = guard(func() error { symbol = demangle.Filter(symbol, options...); return nil })
	return symbol
}
