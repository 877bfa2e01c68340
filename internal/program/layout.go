package program

import (
	"cmp"
	"debug/dwarf"
	"slices"

	"symfuzz/internal/x86"
)

// FrameLayout has all the variables that lie in a function's frame, and says how its code comes by their addresses.
type FrameLayout struct {
	Variables Variables
	code      *frameCode
	records   map[int64]bool
}

// FrameLayoutAt returns the layout of the function around an instruction, or nil if its variables' places are unknown.
func (m *Module) FrameLayoutAt(addr uint64) *FrameLayout {
	if function := m.functionAt(addr); function != nil {
		return function.layout()
	}
	return nil
}

// TopAt says where the frame's top lies before an instruction: at a register plus an offset.
func (l *FrameLayout) TopAt(addr uint64) (base x86.GPR, offset int64, ok bool) {
	i, ok := slices.BinarySearchFunc(l.code.steps, addr, func(s frameStep, addr uint64) int { return cmp.Compare(s.from, addr) })
	if !ok {
		return 0, 0, false
	}
	return l.code.steps[i].base, l.code.steps[i].offset, true
}

// Addend returns the constant that was last added to the register to which an instruction adds the frame's base.
// GCC puts part of a variable's offset there.
func (l *FrameLayout) Addend(addr uint64) int64 { return l.code.addends[addr] }

// MayBeTemporary reports whether something of a size could lie in a variable's place. It errs towards no:
// it knows only the unit's structures, and takes a gap that alignment could have left for padding.
func (l *FrameLayout) MayBeTemporary(v *Variable, size int64) bool {
	return l.records[size] || v.Limit-v.End > maxStackPadding
}

func (r *scopeReader) readFrameLayout(function dwarf.Offset, parts []Range) (layout *FrameLayout) {
	r.attempt(func() error {
		locals, base, err := r.readLocals(function)
		if !slices.ContainsFunc(locals, func(v local) bool { return v.placed }) {
			return err
		}
		code := r.module.readFrameCode(parts)
		if code == nil || !code.place(locals, base) {
			return nil
		}
		slices.SortFunc(code.steps, func(a, b frameStep) int { return cmp.Compare(a.from, b.from) })
		layout = &FrameLayout{Variables: code.layOut(locals), code: code, records: r.recordSizes}
		for i := range layout.Variables {
			v := &layout.Variables[i]
			if v.Shape != Scalar && r.listsTemporaries && !mayHideRival(v.Size(), v.Limit-v.Start, locals, r.recordSizes) {
				v.Limit = v.End
			}
			v.Adjoined = code.adjoins(layout.Variables, i)
		}
		return nil
	})
	return layout
}

func (c *frameCode) fenceAt(least int64) int64 {
	next, _ := slices.BinarySearch(c.fences, least)
	return c.fences[min(next, len(c.fences)-1)]
}

// layOut merges the variables that overlap, and limits each by the next fence.
func (c *frameCode) layOut(locals []local) (all Variables) {
	for _, l := range locals {
		v := Variable{Name: l.name, Shape: l.shape(), Start: l.offset, End: l.offset + l.size, Element: l.element}
		if l.size == 0 {
			v.Shape, v.End = Opaque, c.fenceAt(v.Start+1)
		}
		switch last := len(all) - 1; {
		case !l.placed || v.Start >= -wordSize || v.End > -wordSize: // an argument
		case last < 0 || v.Start >= all[last].End:
			all = append(all, v)
		case v.End > all[last].End || v.Shape == Opaque:
			all[last].End, all[last].Shape = max(all[last].End, v.End), Opaque
		}
	}
	for i := range all {
		all[i].Limit = c.fenceAt(all[i].End)
	}
	return all
}

// adjoins reports whether the code uses the bytes just below a variable, or has an address below it, for something with no name.
func (c *frameCode) adjoins(all Variables, i int) bool {
	start, floor := all[i].Start, int64(-maxFrameSize)
	if i > 0 {
		if floor = all[i-1].End; all[i-1].Limit == start && floor < start && all[i-1].Shape != Array {
			return true
		}
	}
	return floor < start && slices.ContainsFunc(c.used, func(s frameSpan) bool {
		return floor < s.start && s.start < start-max(all[i].Element, 1) && s.addressed || floor <= s.start && s.start < start && s.end >= start && !s.addressed
	})
}

func (v varType) shape() Shape {
	switch {
	case v.array:
		return Array
	case v.aggregate:
		return Record
	}
	return Scalar
}
