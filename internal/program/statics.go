package program

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
)

// Statics returns the module's globals and string literals. Callers must not change them.
func (m *Module) Statics() Variables { return m.statics() }

func (m *Module) readStatics() (all Variables) {
	for _, g := range m.Globals() {
		all = append(all, Variable{Name: g.Name, Storage: Static, Start: int64(g.Start), End: int64(g.End), Limit: int64(g.End), Arrays: []ArrayPart{{Size: int64(g.End - g.Start)}}})
	}
	if len(all) > 0 {
		all = append(all, m.literals()...)
	}
	slices.SortFunc(all, func(a, b Variable) int { return cmp.Compare(a.Start, b.Start) })
	for i := range all {
		all[i].Adjoined = i == 0 || all[i-1].End < all[i].Start && all[i].Start-all[i-1].End >= maxGlobalAlignment || m.holdsDataBefore(all, i)
	}
	return all
}

// holdsDataBefore reports whether the gap below a variable is more than padding, as a table of constants is.
func (m *Module) holdsDataBefore(all Variables, i int) bool {
	gap := m.Bytes(uint64(all[i-1].End))
	return !isZero(gap[:min(int64(len(gap)), all[i].Start-all[i-1].End)])
}

func isZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// literals finds the strings among the constants. They have no symbols, and a zero need not end one. So a literal
// is text that the module points at, with only zeros from its end to the next thing that the module points at.
func (m *Module) literals() (all []Variable) {
	section := m.file.Section(".rodata")
	if section == nil || uint64(len(m.Bytes(section.Addr))) < section.Size {
		return nil
	}
	data, extent := m.Bytes(section.Addr)[:section.Size], Range{section.Addr, section.Addr + section.Size}
	starts := []uint64{extent.End}
	for _, g := range m.Globals() {
		starts = append(starts, g.Start)
	}
	for addr := range m.pointers() {
		// The linker lets a string be the end of a longer one.
		if extent.Contains(addr) && (addr == extent.Start || data[addr-extent.Start-1] == 0 || m.endsGlobal(addr)) {
			starts = append(starts, addr)
		}
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	for i, start := range starts[:len(starts)-1] {
		if !extent.Contains(start) || m.GlobalAt(start) != nil {
			continue
		}
		text, rest, ended := bytes.Cut(data[start-extent.Start:starts[i+1]-extent.Start], []byte{0})
		// A wide string or a small number also starts with a character and a zero, but no text follows at once.
		const shortest = 3
		next := data[starts[i+1]-extent.Start:]
		isLongEnough := len(text) >= shortest || len(rest) == 0 && len(next) > 1 && isText(next[:2])
		if end := int64(starts[i+1]); ended && isText(text) && isLongEnough && isZero(rest) && len(rest) < maxGlobalAlignment {
			all = append(all, Variable{Name: string(text), Storage: Literal, Shape: Array, Start: int64(start), End: end, Limit: end, Arrays: []ArrayPart{{0, end - int64(start), 1, 1}}})
		}
	}
	return all
}

func (m *Module) endsGlobal(addr uint64) bool {
	g := m.GlobalAt(addr - 1)
	return g != nil && g.End == addr
}

func isText(data []byte) bool {
	return len(data) > 0 && !slices.ContainsFunc(data, func(b byte) bool { return (b < ' ' || b > '~') && b != '\n' && b != '\t' && b != '\r' })
}

// pointers yields the addresses that the module's code and data seem to take. Code is not decoded, so a few are by chance.
func (m *Module) pointers() iter.Seq[uint64] {
	const lea, modRMMask, fromRIP = 0x8d, 0xc7, 0x05
	return func(yield func(uint64) bool) {
		for _, r := range m.Relocations() {
			if r.Symbol == "" && !yield(r.Addend) {
				return
			}
		}
		for _, part := range slices.Concat(m.Code(), m.Data()) {
			data, isCode := m.Bytes(part.Start), m.executable(part.Start)
			for i := uint64(0); i+4 <= min(part.End-part.Start, uint64(len(data))); i++ {
				value, more := uint64(int32(binary.LittleEndian.Uint32(data[i:]))), true
				switch {
				case isCode && i >= 2 && data[i-2] == lea && data[i-1]&modRMMask == fromRIP:
					more = yield(part.Start + i + 4 + value)
				case m.Fixed && (isCode || (part.Start+i)%wordSize == 0):
					more = yield(value)
				}
				if !more {
					return
				}
			}
		}
	}
}

// Typed returns a copy of a global with the type that the unit of an instruction gives it, or v itself if that does not declare it.
func (m *Module) Typed(v *Variable, user uint64) *Variable {
	d := m.debug()
	u := d.unitAt(user)
	if u == nil || v.Storage != Static {
		return v
	}
	// Compilers add a number or the function's name to a static local's, and C++ adds its scopes.
	parts := strings.FieldsFunc(BareName(v.Name), func(r rune) bool { return r == '.' || r == ':' })
	d.attempt(func() error {
		for _, part := range parts {
			for _, typeAt := range u.scopes().statics[part] {
				if t := d.typeOf(d.entryAt(typeAt)); t.size == v.Size() {
					described := d.variableOf(t)
					v = new(*v)
					v.Shape, v.Arrays = described.Shape, described.Arrays
				}
			}
		}
		return nil
	})
	return v
}

// noteStatic records the type of a variable that lies in no frame.
func (r *scopeReader) noteStatic(entry *dwarf.Entry, inFunction bool) {
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	if inFunction && (len(location) == 0 || location[0] != opAddress && location[0] != opIndexedAddress) {
		return
	}
	name, _ := entry.Val(dwarf.AttrName).(string)
	if typeAt, ok := entry.Val(dwarf.AttrType).(dwarf.Offset); ok && name != "" {
		r.tree.statics[name] = append(r.tree.statics[name], typeAt)
	}
}
