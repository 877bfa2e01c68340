package goal

import (
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/mem"
)

const (
	redzone = errkind.Redzone
	// wildDistance from any valid address, an access faults wherever the kernel puts the program's memory.
	wildDistance = 1 << 30
	// longestCopy keeps a solved length from being one that takes long or looks negative.
	longestCopy = 1 << 24
	// pointerSize is also the size of a return address.
	pointerSize = 8
	// maxFreed is how many freed objects an address is tried against, since each takes a query.
	maxFreed = 4
)

// access is a use of memory at a site, with what lay around it at the time.
type access struct {
	semantics.Access
	b *expr.Builder
	// start and end bound its heap object or its variable. End is nil if it has none.
	start  uint64
	end    *expr.Term
	inHeap bool
	// returnSlot holds the next return address above a write to the stack, or is 0.
	returnSlot uint64
	// freed has freed objects that the address could be taken from.
	freed []uint64
}

// BadAccess looks at the machine, which stands before an access. It returns what lists the ways in which that could fail.
func BadAccess(b *expr.Builder, machine *vm.Machine, tracer *semantics.Tracer, event semantics.Access) func() []Goal {
	a, addr := &access{Access: event, b: b}, event.Addr.Value()
	if bounds, ok := machine.Variable(addr); ok {
		a.start, a.end = bounds.Start, a.word(bounds.End)
	} else if object, ok := machine.Object(addr); ok && addr-object.Addr <= object.Size {
		size, symbolic := tracer.ObjectSize(object.Addr)
		if !symbolic {
			size = a.word(object.Size)
		}
		a.start, a.end, a.inHeap = object.Addr, a.b.Add(a.word(object.Addr), size), true
	}
	if !a.inHeap && event.Write && addr >= mem.StackTop-mem.StackSize {
		a.returnSlot, _ = machine.ReturnSlot(addr)
	}
	for _, pointer := range selectable(event.Addr, 0) {
		if object, ok := machine.Object(pointer); ok && object.Freed && pointer-object.Addr < object.Size && len(a.freed) < maxFreed {
			a.freed = append(a.freed, pointer)
		}
	}
	return a.goals
}

// selectable returns the constants that an address is chosen from, by a conditional move or from a table.
func selectable(t *expr.Term, depth int) (values []uint64) {
	const maxDepth, maxEntries = 6, 256 // a few conditional moves, or a table that a byte indexes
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

// goals puts first those that AddressSanitizer is sure to confirm.
func (a *access) goals() []Goal {
	var goals []Goal
	if a.end != nil {
		goals = append(goals, a.crossing(a.end, 1), Goal{Cond: within(a.b, a.Addr, a.start-redzone, a.start-1)})
	}
	if a.returnSlot != 0 {
		goals = append(goals, a.crossing(a.word(a.returnSlot), pointerSize))
	}
	for _, pointer := range a.freed {
		goals = append(goals, Goal{Cond: within(a.b, a.Addr, pointer, pointer+max(a.Addr.Value()-a.start, redzone))})
	}
	goals = append(goals, Wild(a.b, a.Addr)...)
	if a.inHeap {
		outside := a.b.Or(a.b.Ult(a.Addr, a.word(a.start)), a.b.Ule(a.end, a.Addr))
		near := func(distance uint64) *expr.Term { return a.b.Ult(a.b.Sub(a.Addr, a.end), a.word(distance)) }
		goals = append(goals, Goal{outside, []*expr.Term{near(4 * redzone), near(mem.PageSize)}})
	} else {
		goals = append(goals, Goal{Cond: within(a.b, a.Size, max(2*a.Size.Value(), longestCopy/16), longestCopy)})
	}
	for i := range goals {
		goals[i].Cond = a.b.And(goals[i].Cond, within(a.b, a.Size, 1, longestCopy))
	}
	return goals
}

// crossing is the goal that the access starts no later than just past an edge, and ends past it: at best, by the given count of bytes.
func (a *access) crossing(edge *expr.Term, by uint64) Goal {
	b := a.b
	beyond := b.Sub(b.Add(a.Addr, a.Size), edge)
	starts := b.And(b.Ult(a.Addr, b.Add(edge, a.word(redzone))), b.Ule(a.word(a.start), a.Addr))
	return Goal{
		Cond:   b.And(starts, within(b, beyond, 1, longestCopy)),
		Prefer: []*expr.Term{within(b, beyond, by, pointerSize), within(b, beyond, by, 4*redzone)},
	}
}

// Wild asks for a null pointer, or one far from any memory.
func Wild(b *expr.Builder, addr *expr.Term) []Goal {
	offset := b.Sub(addr, b.Const(addr.Value(), 64))
	beyondGuest := b.Ule(b.Const(mem.Limit, 64), addr)
	return []Goal{
		{Cond: within(b, addr, 0, mem.PageSize-1)},
		{Cond: b.And(beyondGuest, within(b, offset, wildDistance, 1<<64-wildDistance))},
	}
}
