package symex

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/vm/mem"
)

const (
	// redzone is the least that AddressSanitizer guards on each side of an object. It may miss an access that starts further out.
	redzone = 16
	// wildDistance from any valid address, an access faults wherever the kernel puts the program's memory.
	wildDistance = 1 << 30
	// longestCopy keeps a solved length from being one that takes long or looks negative.
	longestCopy = 1 << 24
	// pointerSize is also the size of a return address.
	pointerSize = 8
	// maxFreed is how many freed objects an address is tried against.
	maxFreed = 4
)

// access is a use of memory at a site, with what lay around it at the time.
type access struct {
	semantics.Access
	b *expr.Builder
	// start and end bound its heap object. End is nil if it has none.
	start uint64
	end   *expr.Term
	// returnSlot holds the next return address above a write to the stack, or is 0.
	returnSlot uint64
	// freed has freed objects that the address could be taken from.
	freed []uint64
}

// inspect looks at the machine, which stands before the access.
func (r *recorder) inspect(event semantics.Access) *access {
	a, addr := &access{Access: event, b: r.terms}, event.Addr.Value()
	if object, ok := r.machine.Object(addr); ok && addr-object.Addr <= object.Size {
		size, symbolic := r.tracer.ObjectSize(object.Addr)
		if !symbolic {
			size = a.word(object.Size)
		}
		a.start, a.end = object.Addr, a.b.Add(a.word(object.Addr), size)
	} else if event.Write && addr >= mem.StackTop-mem.StackSize {
		a.returnSlot, _ = r.machine.ReturnSlot(addr)
	}
	for _, pointer := range selectable(event.Addr, 0) {
		if object, ok := r.machine.Object(pointer); ok && object.Freed && pointer-object.Addr < object.Size && len(a.freed) < maxFreed {
			a.freed = append(a.freed, pointer)
		}
	}
	return a
}

// selectable returns the constants that an address is chosen from, by a conditional move or from a table.
func selectable(t *expr.Term, depth int) (values []uint64) {
	const maxDepth, maxEntries = 6, 256
	switch {
	case t.IsConst():
		return []uint64{t.Value()}
	case t.Op() == expr.OpLookup:
		for i := range min(t.Table().Len(), maxEntries) {
			values = append(values, t.Table().At(uint64(i)))
		}
	case depth < maxDepth:
		for _, arg := range t.Args() {
			values = append(values, selectable(arg, depth+1)...)
		}
	}
	return slices.Compact(values)
}

func (a *access) word(v uint64) *expr.Term { return a.b.Const(v, 64) }

// goals lists the ways in which the access could fail, those that AddressSanitizer is sure to confirm first.
func (a *access) goals() []goal {
	var goals []goal
	if a.end != nil {
		goals = append(goals, a.crossing(a.end, 1), goal{cond: within(a.b, a.Addr, a.start-redzone, a.start-1)})
	}
	if a.returnSlot != 0 {
		goals = append(goals, a.crossing(a.word(a.returnSlot), pointerSize))
	}
	for _, pointer := range a.freed {
		goals = append(goals, goal{cond: within(a.b, a.Addr, pointer, pointer+max(a.Addr.Value()-a.start, redzone))})
	}
	goals = append(goals, wildGoals(a.b, a.Addr)...)
	if a.end != nil {
		outside := a.b.Or(a.b.Ult(a.Addr, a.word(a.start)), a.b.Ule(a.end, a.Addr))
		near := func(distance uint64) *expr.Term { return a.b.Ult(a.b.Sub(a.Addr, a.end), a.word(distance)) }
		goals = append(goals, goal{outside, []*expr.Term{near(4 * redzone), near(mem.PageSize)}})
	} else {
		goals = append(goals, goal{cond: within(a.b, a.Size, max(2*a.Size.Value(), longestCopy/16), longestCopy)})
	}
	for i := range goals {
		goals[i].cond = a.b.And(goals[i].cond, within(a.b, a.Size, 1, longestCopy))
	}
	return goals
}

// crossing is the goal that the access starts no later than just past an edge, and ends past it: at best, by the given count of bytes.
func (a *access) crossing(edge *expr.Term, by uint64) goal {
	b := a.b
	beyond := b.Sub(b.Add(a.Addr, a.Size), edge)
	starts := b.And(b.Ult(a.Addr, b.Add(edge, a.word(redzone))), b.Ule(a.word(a.start), a.Addr))
	return goal{
		cond:   b.And(starts, within(b, beyond, 1, longestCopy)),
		prefer: []*expr.Term{within(b, beyond, by, pointerSize), within(b, beyond, by, 4*redzone)},
	}
}

// wildGoals asks for a null pointer, or one far from any memory.
func wildGoals(b *expr.Builder, addr *expr.Term) []goal {
	offset := b.Sub(addr, b.Const(addr.Value(), 64))
	beyondGuest := b.Ule(b.Const(mem.Limit, 64), addr)
	return []goal{
		{cond: within(b, addr, 0, mem.PageSize-1)},
		{cond: b.And(beyondGuest, within(b, offset, wildDistance, 1<<64-wildDistance))},
	}
}

// shrinkGoals asks for a smaller allocation. It is for use on a path that has
// already used the object, where the same path with less memory is an overflow.
func shrinkGoals(b *expr.Builder, size *expr.Term) []goal {
	if size.Value() < 2 {
		return nil
	}
	// AddressSanitizer turns a size of 0 into 1, so 0 is no use.
	return []goal{{within(b, size, 1, size.Value()-1), []*expr.Term{within(b, size, 1, redzone), within(b, size, 1, size.Value()/2)}}}
}

// wrapGoals asks for a small allocation whose size has overflowed.
func wrapGoals(b *expr.Builder, size *expr.Term) []goal {
	const smallSize = 1 << 16
	return []goal{{
		cond:   b.And(overflows(b, size, 0), within(b, size, 1, smallSize)),
		prefer: []*expr.Term{within(b, size, 1, redzone), within(b, size, 1, 16*redzone)},
	}}
}

// overflows returns the condition that one of the last few operations of a size loses a high bit.
func overflows(b *expr.Builder, t *expr.Term, depth int) *expr.Term {
	const maxDepth = 6
	lost := b.Bool(false)
	if depth == maxDepth {
		return lost
	}
	x, y := t.Arg(0), t.Arg(1)
	switch t.Op() {
	case expr.OpMul:
		lost = b.Not(is(b, b.UMulHigh(x, y), 0))
	case expr.OpAdd:
		if !y.IsConst() || expr.Signed(y.Value(), y.Width()) > 0 { // else it is a subtraction
			lost = b.Ult(t, x)
		}
	case expr.OpExtract: // a truncation, or what is left of a shift
		if top := int(t.Imm()) + t.Width(); t.Imm() == 0 {
			lost = b.Not(is(b, b.Extract(x, top, x.Width()-top), 0))
		}
	case expr.OpConcat, expr.OpSExt, expr.OpSub, expr.OpIte:
	default:
		return lost
	}
	for _, arg := range t.Args() {
		lost = b.Or(lost, overflows(b, arg, depth+1))
	}
	return lost
}

// stretchGoals asks for a much larger value of what a loop's last test compares, which stands for its count.
func stretchGoals(b *expr.Builder, count *expr.Term) []goal {
	const mostTurns = 1 << 16
	now := count.Value()
	more := func(turns uint64) *expr.Term { return within(b, count, now+turns, now+mostTurns) }
	if now > now+mostTurns {
		return nil
	}
	return []goal{{more(1), []*expr.Term{more(4096), more(200), more(32), more(8)}}}
}
