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
	// Shared says that one of them takes turns in its place, with its Sharers or perhaps with a temporary.
	Shared  bool
	code    *frameCode
	records map[int64]bool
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

// Allocation is a way to make room on the stack for alloca and for arrays of variable length.
type Allocation uint8

// The ways.
const (
	NoAllocation Allocation = iota
	// SubtractsFromRSP is GCC's: the block starts at RSP as it is afterwards.
	SubtractsFromRSP
	// MovesToRSP is Clang's: it subtracts from a copy of RSP, and moves the result back.
	MovesToRSP
)

// Allocation says how the function makes room of a size that is known only when it runs.
func (l *FrameLayout) Allocation() Allocation { return l.code.allocation }

// ProbesStack reports whether the function takes large steps down the stack a page at a time.
func (l *FrameLayout) ProbesStack() bool { return l.code.probes }

func (r *scopeReader) readFrameLayout(function dwarf.Offset, parts []Range) (layout *FrameLayout) {
	r.attempt(func() error {
		locals, base, err := r.readLocals(function)
		code := r.module.readFrameCode(parts)
		if code == nil || err != nil {
			return err
		}
		r.placeByLists(locals, code, base)
		if !code.place(locals, base) || code.allocation == NoAllocation && !slices.ContainsFunc(locals, func(v local) bool { return v.placed }) {
			return nil
		}
		layout = &FrameLayout{Variables: r.layOut(code, locals), code: code, records: r.recordSizes}
		limit := func(v *Variable) {
			if v.Shape != Scalar && r.listsTemporaries && !mayHideRival(v.Size(), v.Limit-v.Start, locals, r.recordSizes) {
				v.Limit = v.End
			}
		}
		for i := range layout.Variables {
			v := &layout.Variables[i]
			v.Sharers = code.distinctSharers(v)
			for j := range v.Sharers {
				v.Sharers[j].Limit = v.Limit
				limit(&v.Sharers[j])
			}
			limit(v)
			v.Adjoined = code.adjoins(layout.Variables, i)
			layout.Shared = layout.Shared || v.Sharers != nil || v.Scope != nil && v.Limit > v.End
		}
		slices.SortFunc(code.steps, func(a, b frameStep) int { return cmp.Compare(a.from, b.from) })
		return nil
	})
	return layout
}

func (c *frameCode) fenceAt(least int64) int64 {
	next, _ := slices.BinarySearch(c.fences, least)
	return c.fences[min(next, len(c.fences)-1)]
}

// layOut merges the variables that overlap, and limits each by the next fence.
func (r *scopeReader) layOut(code *frameCode, locals []local) (all Variables) {
	for _, l := range locals {
		if !l.placed {
			continue
		}
		v := r.variableOf(l.varType)
		if v.Name, v.Start, v.End = l.name, l.offset, l.offset+l.size; l.size == 0 {
			v.End = code.fenceAt(v.Start + 1)
		}
		if l.block != nil {
			v.Scope, _ = r.codeRanges(l.block) // with none, it may be live anywhere
		}
		switch last := len(all) - 1; {
		case v.Start >= -wordSize || v.End > -wordSize: // an argument
			continue
		case last < 0 || v.Start >= all[last].End:
			v.Sharers = []Variable{v}
			all = append(all, v)
			continue
		case v.End > all[last].End || v.Shape == Opaque:
			all[last].End, all[last].Shape = max(all[last].End, v.End), Opaque
		default:
			all[last].Sharers = append(all[last].Sharers, v)
			all[last].Arrays = slices.Concat(v.Arrays, all[last].Arrays)
		}
		if place := &all[len(all)-1]; place.Scope == nil || v.Scope == nil {
			place.Scope = nil
		} else {
			place.Scope = slices.Concat(place.Scope, v.Scope)
		}
	}
	for i := range all {
		all[i].Limit = code.fenceAt(all[i].End)
	}
	return all
}

// distinctSharers returns the locals in a place, the largest first, if their scopes tell which one an instruction means.
// A scalar may be described as a part of something else that has its value, and so does not count.
func (c *frameCode) distinctSharers(v *Variable) []Variable {
	all := slices.DeleteFunc(v.Sharers, func(s Variable) bool { return s.Size() < v.Size() && (s.Shape == Scalar || s.Start != v.Start) })
	if len(all) < 2 || v.Shape == Opaque || all[len(all)-1].Size() == v.Size() {
		return nil
	}
	for i, smaller := range all {
		for _, larger := range all[:i] {
			if larger.Size() > smaller.Size() && (larger.Scope == nil || c.merges(larger.Scope, smaller.Scope)) {
				all[i].Scope = nil
			}
		}
	}
	return all
}

// merges reports whether code from another scope runs on into the midst of one, as when a compiler keeps one copy of two like tails.
func (c *frameCode) merges(other, scope []Range) bool {
	fromInside, fromOther := map[uint64]bool{}, map[uint64]bool{}
	for _, s := range c.steps {
		for _, to := range s.successors {
			if to != 0 && anyContains(scope, to) {
				fromInside[to] = fromInside[to] || anyContains(scope, s.from)
				if fromOther[to] = fromOther[to] || anyContains(other, s.from) && !anyContains(scope, s.from); fromInside[to] && fromOther[to] {
					return true
				}
			}
		}
	}
	return false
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
		return floor < s.start && s.start < start-max(all[i].Element(), 1) && s.addressed || floor <= s.start && s.start < start && s.end >= start && !s.addressed
	})
}
