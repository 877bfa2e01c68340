package jit

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// cleared is a range of displacements from some registers that the block has already checked.
// Two clean bytes that are closer than a redzone is wide have only clean bytes between them,
// so Fast mode need not check every access. Exact mode must, since any byte may be symbolic.
type cleared struct {
	base, index x86.GPR
	scale       uint8
	low, high   int64
}

// ExpectNarrowRedzones makes Fast mode check every access but those to a frame, from the next Run on,
// since from now on a single byte may be poisoned, and in a global too.
func (c *CPU) ExpectNarrowRedzones() {
	c.stale = c.stale || !c.narrowRedzones && c.mode == Fast
	c.narrowRedzones = true
}

// unclearedPart returns the offsets within an access that still need a check, and notes the access as checked.
func (t *translator) unclearedPart(addr operand, size int) (from, to int) {
	const word = 8
	low, high := int64(addr.disp), int64(addr.disp)+int64(size)
	for i := range t.cleared {
		c := &t.cleared[i]
		if c.base != addr.base || c.index != addr.index || c.scale != addr.scale {
			continue
		}
		switch {
		case c.low <= low && high <= c.high:
			return 0, 0
		case c.low <= low && high-c.high <= mem.MinRedzone:
			c.high = high
			return max(0, size-word), size
		case high <= c.high && c.low-low <= mem.MinRedzone:
			c.low = low
			return 0, min(size, word)
		}
	}
	t.cleared = append(t.cleared, cleared{addr.base, addr.index, addr.scale, low, high})
	return 0, size
}

// forgetCleared drops the ranges whose registers an instruction changes. A call may free anything.
func (t *translator) forgetCleared(inst *x86.Inst) {
	changed := inst.ChangedRegisters()
	if inst.Flow() != x86.FlowNext {
		t.cleared = t.cleared[:0]
	}
	step, isImm := inst.Args[1].(x86asm.Imm)
	advances := isImm && inst.Op == x86asm.ADD && inst.Size(0) == 8
	for i := range t.cleared {
		if c := &t.cleared[i]; advances && changed.Has(c.base) {
			c.low, c.high = c.low-int64(step), c.high-int64(step)
		}
	}
	t.cleared = slices.DeleteFunc(t.cleared, func(c cleared) bool {
		return changed.Has(c.base) && !advances || changed.Has(c.index)
	})
}
