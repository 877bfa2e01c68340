package program

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sort"
	"sync"
)

// maxExpansion bounds a compressed section's claimed size. Deflate cannot exceed 1032 to 1, and DWARF shrinks about 5 to 1.
const maxExpansion = 1032

// maxDebugInfo bounds the sections that are held in memory.
const maxDebugInfo = 1 << 30

// debugInfo indexes a module's DWARF. A unit's lines and scopes are decoded only when an address or a file leads to it.
type debugInfo struct {
	module *Module
	parts
	lines, addresses, oldRanges []byte // the sections .debug_line, .debug_addr and .debug_ranges
	// These give .debug_loc and .debug_loclists, which are read only for a deep run.
	oldLists, lists func() []byte
	units           []*unit
	byAddr          []unitRange // in order of Start
}

type unitRange struct {
	Range
	unit *unit
}

// unit is a compilation unit.
type unit struct {
	files            func() []string // indexed as in the line table; "" where it has no entry
	rows             func() []row    // in order of address
	scopes           func() *scopeTree
	listsTemporaries bool
	trapsOnUndefined bool
}

// row is a row of the line table, with the code up to the next row. Several rows may start at one address; all but the last are empty.
type row struct {
	Range
	file         string
	line, column int32
	statement    bool
}

func (m *Module) readDebugInfo() *debugInfo {
	d := &debugInfo{module: m}
	file, path := m.file, m.Path
	if !hasDWARF(file) {
		if file, path = m.debugFile(); file == nil || !hasDWARF(file) {
			return d
		}
	}
	d.attempt(func() error { return d.load(file, path) })
	slices.SortStableFunc(d.byAddr, func(a, b unitRange) int { return cmp.Compare(a.Start, b.Start) })
	return d
}

// attempt runs a reader, which keeps whatever it decoded before any damage.
func (d *debugInfo) attempt(read func() error) {
	if err := guard(read); err != nil {
		d.module.report("the debug information", err)
	}
}

// load differs from elf.File.DWARF in leaving out the location lists and macros, which are often the largest sections.
func (d *debugInfo) load(file *elf.File, path string) error {
	s := sections{}
	room, err := s.read(file, "", maxDebugInfo, append([]string{"abbrev", "info", "line", "ranges", "str"}, version5Sections...)...)
	if err != nil {
		return err
	}
	later := func(name string) func() []byte {
		return sync.OnceValue(func() (data []byte) {
			d.attempt(func() (err error) { data, err = readSection(file, name, room); return err })
			return data
		})
	}
	d.oldLists, d.lists = later("loc"), later("loclists")
	own, err := s.part()
	if err != nil {
		return err
	}
	d.all, d.lines, d.addresses, d.oldRanges = []*part{own}, s["line"], s["addr"], s["ranges"]
	d.attempt(func() error { return d.loadShared(file, path, room) })
	return d.readUnits(len(own.info))
}

// readSection returns nil if the file has no such section of debug information.
func readSection(file *elf.File, name string, room uint64) ([]byte, error) {
	s := debugSection(file, name)
	switch {
	case s == nil:
		return nil, nil
	case s.Size/maxExpansion > s.FileSize:
		return nil, fmt.Errorf("%s claims an impossible size", s.Name)
	case s.Size > room:
		return nil, fmt.Errorf("it takes more than the limit of %d MiB; keep it only for the files of interest", maxDebugInfo>>20)
	}
	data, err := s.Data()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	return data, nil
}

// readUnits is bounded by the section's size, because debug/dwarf reads a number that is cut short as endless empty entries.
func (d *debugInfo) readUnits(size int) error {
	for r := d.entriesAt(0); ; r.SkipChildren() {
		if size--; size < 0 {
			return errors.New("a unit is cut short")
		}
		entry, err := r.Next()
		if entry == nil {
			return err
		}
		if entry.Tag != dwarf.TagCompileUnit && entry.Tag != dwarf.TagSkeletonUnit {
			continue
		}
		u := &unit{listsTemporaries: listsTemporaries(entry), trapsOnUndefined: trapsOnUndefined(entry)}
		u.files = sync.OnceValue(func() []string { return d.readFiles(entry) })
		u.rows = sync.OnceValue(func() []row { return d.readRows(entry) })
		u.scopes = sync.OnceValue(func() *scopeTree { return d.readScopes(entry, u.files()) })
		d.units = append(d.units, u)
		ranges, err := d.codeRanges(entry)
		if err != nil {
			return err
		}
		for _, r := range ranges {
			d.byAddr = append(d.byAddr, unitRange{r, u})
		}
	}
}

// listsTemporaries reports whether a unit describes the type of each temporary that its code may have.
// C++ leaves classes to other units, and GCC's link-time optimizer leaves all types.
func listsTemporaries(unit *dwarf.Entry) bool {
	const c89, c, c99, c11, c17, c23 = 0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e
	return slices.Contains([]int{c89, c, c99, c11, c17, c23}, number(unit, dwarf.AttrLanguage)) && unit.Val(dwarf.AttrName) != "<artificial>"
}

// codeRanges returns an entry's ranges, without those of code that the linker discarded.
func (d *debugInfo) codeRanges(entry *dwarf.Entry) ([]Range, error) {
	pairs, err := d.ranges(entry)
	var ranges []Range
	for _, p := range pairs {
		if p[0] < p[1] && d.linked(p[0]) {
			ranges = append(ranges, Range{p[0], p[1]})
		}
	}
	return ranges, err
}

// linked reports whether code at addr is in the file. Linkers relocate discarded code to 0 or 1, where the ELF header is.
func (d *debugInfo) linked(addr uint64) bool { return addr >= headerSize && d.module.executable(addr) }

func (d *debugInfo) unitAt(addr uint64) *unit {
	i := sort.Search(len(d.byAddr), func(i int) bool { return d.byAddr[i].Start > addr }) - 1
	if i < 0 || !d.byAddr[i].Contains(addr) {
		return nil
	}
	return d.byAddr[i].unit
}

func (d *debugInfo) readFiles(unit *dwarf.Entry) []string {
	var names []string
	d.attempt(func() error {
		r, err := d.lineReader(unit)
		if r == nil {
			return err
		}
		for _, f := range r.Files() {
			names = append(names, filePath(unit, f))
		}
		return nil
	})
	return names
}

// filePath completes a file's name: debug/dwarf leaves DWARF 5 directories relative to where the compiler ran.
func filePath(unit *dwarf.Entry, f *dwarf.LineFile) string {
	if f == nil {
		return ""
	}
	dir, _ := unit.Val(dwarf.AttrCompDir).(string)
	if own, _ := unit.Val(dwarf.AttrName).(string); path.IsAbs(own) && path.Clean(f.Name) == path.Join(dir, own) {
		return path.Clean(own) // it also puts that folder before an absolute name, as Clang writes for a file elsewhere
	}
	if path.IsAbs(dir) && !path.IsAbs(f.Name) {
		return path.Join(dir, f.Name)
	}
	return path.Clean(f.Name)
}

func (d *debugInfo) readRows(unit *dwarf.Entry) []row {
	var sequences [][]row
	d.attempt(func() error {
		r, err := d.lineReader(unit)
		if r == nil {
			return err
		}
		paths := map[*dwarf.LineFile]string{}
		var rows []row
		for {
			var e dwarf.LineEntry
			if err := r.Next(&e); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if n := len(rows); n > 0 {
				rows[n-1].End = max(e.Address, rows[n-1].Start)
			}
			if e.EndSequence {
				if len(rows) > 0 && d.linked(rows[0].Start) {
					sequences = append(sequences, rows)
				}
				rows = nil
				continue
			}
			if _, ok := paths[e.File]; !ok {
				paths[e.File] = filePath(unit, e.File)
			}
			rows = append(rows, row{Range{Start: e.Address}, paths[e.File], int32(e.Line), int32(e.Column), e.IsStmt})
		}
	})
	return joinSequences(sequences)
}

// joinSequences puts a unit's rows in order of address.
func joinSequences(sequences [][]row) []row {
	slices.SortStableFunc(sequences, func(a, b []row) int { return cmp.Compare(a[0].Start, b[0].Start) })
	var all []row
	for _, rows := range sequences {
		// Empty rows at the very end would seem to describe whatever code comes next.
		for len(rows) > 0 && rows[len(rows)-1].Start == rows[len(rows)-1].End {
			rows = rows[:len(rows)-1]
		}
		all = append(all, rows...)
	}
	return all
}

func (u *unit) rowAt(addr uint64) (row, bool) {
	rows := u.rows()
	i := sort.Search(len(rows), func(i int) bool { return rows[i].Start > addr }) - 1
	if i < 0 || !rows[i].Contains(addr) {
		return row{}, false
	}
	return rows[i], true
}
