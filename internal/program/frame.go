package program

import (
	"cmp"
	"debug/dwarf"
	"math"
	"slices"

	"symfuzz/internal/x86"
)

// StackFrame gives the bounds of a function's arrays and structures. Offsets are from the
// frame's top, which is the end of the return address, and so are negative.
//
// Debug information does not list all that a frame holds: a compiler puts temporaries between
// variables, and in the place of one that is not in use. So a variable's own end is trusted only
// where nothing else could lie beyond it.
type StackFrame struct {
	Variables []StackVariable
	// Size is the furthest that RSP is known to go below the top.
	Size int64
	// Points has the instructions before which padding comes into the frame, or is about to leave it.
	Points map[uint64]FramePoint
}

// StackVariable is an array or a structure, with any others that take turns in its place.
type StackVariable struct {
	Name         string
	Offset, Size int64
	// Limit is an offset that no correct access passes if it starts in the variable.
	Limit int64
	// Padding is how many bytes after it belong to nothing. If there are any, Limit is its end.
	Padding int64
}

// FramePoint is an instruction before which the frame's top is at Base plus Offset.
type FramePoint struct {
	Base           x86.GPR
	Offset         int64
	Enters, Leaves bool
}

const (
	// RedZone is how far below RSP a function may keep data.
	RedZone = 128
	// maxStackPadding is the most that aligning a variable and the frame can leave.
	maxStackPadding = 24
)

// StackFrameAt returns the frame of the function around an instruction, or nil if no bounds are known in it.
func (m *Module) StackFrameAt(addr uint64) *StackFrame {
	if function := m.functionAt(addr); function != nil && !m.Instrumented() {
		return function.frame()
	}
	return nil
}

func (m *Module) functionAt(addr uint64) *scope {
	if u := m.debug().unitAt(addr); u != nil {
		return u.scopes().functionAt(addr)
	}
	return nil
}

// PaddedFrameAt is StackFrameAt for a frame that has padding. It decodes no unit that cannot have any.
func (m *Module) PaddedFrameAt(addr uint64) *StackFrame {
	if u := m.debug().unitAt(addr); u == nil || !u.listsTemporaries {
		return nil
	}
	if frame := m.StackFrameAt(addr); frame != nil && len(frame.Points) > 0 {
		return frame
	}
	return nil
}

// HasDebugInfo reports whether the module has DWARF, in itself or in a separate file.
func (m *Module) HasDebugInfo() bool { return len(m.debug().units) > 0 }

func (r *scopeReader) readStackFrame(function dwarf.Offset, parts []Range) (frame *StackFrame) {
	r.attempt(func() error {
		locals, base, err := r.readLocals(function)
		if !slices.ContainsFunc(locals, func(v local) bool { return v.placed && v.aggregate }) {
			return err
		}
		code := r.module.readFrameCode(parts)
		if code == nil || !code.place(locals, base) {
			return nil
		}
		frame = &StackFrame{Variables: code.variables(locals), Size: max(code.depth, code.deepest)}
		for i := range frame.Variables {
			if v := &frame.Variables[i]; r.listsTemporaries && code.isPadding(v, locals, r.recordSizes) {
				v.Padding, v.Limit = v.Limit-v.Offset-v.Size, v.Offset+v.Size
			}
		}
		frame.Points = code.points(frame.Variables)
		return nil
	})
	return frame
}

// depthOf returns how far below the frame's top its base lies, given the operation that names that.
func (c *frameCode) depthOf(frameBase byte) (depth int64, known bool) {
	switch frameBase {
	case opRBP:
		return 2 * wordSize, c.hasFramePointer
	case opRSP:
		return c.depth, !c.hasFramePointer && c.depth != 0
	}
	return 0, frameBase == opFrameTop
}

// place makes the variables' offsets relative to the frame's top, and sorts by them.
func (c *frameCode) place(locals []local, frameBase byte) bool {
	depth, known := c.depthOf(frameBase)
	if !known {
		return false
	}
	for i := range locals {
		v := &locals[i]
		v.offset -= depth
		// An inner scalar may be described as a part of something else that has its value.
		if v.placed && (v.array || v.outermost && v.list == nil) {
			c.fences = append(c.fences, v.offset)
		}
	}
	slices.SortStableFunc(locals, func(a, b local) int { return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(b.size, a.size)) })
	slices.Sort(c.fences)
	return true
}

// variables merges those that overlap, and limits each by the next fence.
func (c *frameCode) variables(locals []local) (all []StackVariable) {
	for _, v := range locals {
		last := len(all) - 1
		switch {
		case !v.placed:
		case v.size == 0 && v.aggregate:
			return nil
		case last >= 0 && v.offset < all[last].Offset+all[last].Size:
			all[last].Size = max(all[last].Size, v.offset+v.size-all[last].Offset)
		case v.aggregate:
			all = append(all, StackVariable{Name: v.name, Offset: v.offset, Size: v.size})
		}
	}
	all = slices.DeleteFunc(all, func(v StackVariable) bool { return v.Offset+v.Size > -wordSize }) // arguments
	for i := range all {
		all[i].Limit = c.fenceAt(all[i].Offset + all[i].Size)
	}
	return all
}

// isPadding reports whether nothing can lie between a variable and its limit.
func (c *frameCode) isPadding(v *StackVariable, locals []local, recordSizes map[int64]bool) bool {
	end := v.Offset + v.Size
	overlaps := func(s frameSpan) bool { return s.start < v.Limit && s.end > end }
	if v.Limit == end || v.Limit-end > maxStackPadding || slices.ContainsFunc(c.used, overlaps) {
		return false
	}
	// The function itself fills in a temporary of up to two registers, so that shows in its code.
	const inRegisters = 2 * wordSize
	return !mayHideRival(max(v.Size, inRegisters), v.Limit-v.Offset, nil, recordSizes) && !mayHideRival(v.Size, v.Limit-v.Offset, locals, nil) &&
		!slices.ContainsFunc(locals, func(other local) bool {
			return other.placed && overlaps(frameSpan{start: other.offset, end: other.offset + other.size})
		})
}

// mayHideRival reports whether a temporary, or an array with no known place, could be larger than a variable and fit in its room.
func mayHideRival(size, room int64, locals []local, recordSizes map[int64]bool) bool {
	for rival := range recordSizes {
		if size < rival && rival <= room {
			return true
		}
	}
	return slices.ContainsFunc(locals, func(other local) bool {
		return !other.placed && other.array && (other.size == 0 || size < other.size && other.size <= room)
	})
}

// points returns none if there is no padding, or if a call could write to it.
func (c *frameCode) points(variables []StackVariable) map[uint64]FramePoint {
	lowest := int64(math.MaxInt64)
	for _, v := range variables {
		if v.Padding > 0 {
			lowest = min(lowest, v.Limit)
		}
	}
	if lowest > 0 {
		return nil
	}
	holds := func(s frameStep, below int64) bool { return s.base == x86.RBP || lowest >= -s.offset-below }
	points := map[uint64]FramePoint{}
	for i, s := range c.steps {
		if !holds(s, RedZone) {
			continue
		}
		if s.calls() && !holds(s, 0) {
			return nil
		}
		p := FramePoint{Base: s.base, Offset: s.offset}
		if s.first {
			p.Enters = s.base == x86.RSP && s.offset == wordSize
		} else {
			p.Enters = c.steps[i-1].flow == x86.FlowNext && !holds(c.steps[i-1], RedZone)
		}
		goesOn := s.flow == x86.FlowNext && i+1 < len(c.steps) && !c.steps[i+1].first
		p.Leaves = s.exits || goesOn && !holds(c.steps[i+1], RedZone)
		if p.Enters || p.Leaves {
			points[s.from] = p
		}
	}
	return points
}
