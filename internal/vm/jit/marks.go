package jit

import (
	"slices"

	"symfuzz/internal/x86"
)

// mark is what the caller has asked for at one address.
type mark struct {
	replaced   bool
	breakpoint bool
	probes     []Probe
	counts     []int // the slots that count a call while it is under way
	watch      int   // its slot plus one, or 0
	Replacement
}

// Replacement describes a function that the caller carries out.
type Replacement struct {
	// Number is the Target of the stop.
	Number uint32
	// Shortcut, unless it is 0, is the host address of a routine that a Fast CPU tries first.
	// It is entered with the function's arguments, and mem.Space.Base in R10. It may change
	// the caller-saved registers that hold no argument, and leaves by a jump to R11: with CF clear if
	// it has done the work, or set to decline. A fault declines too. It must not use the stack.
	Shortcut uint64
	// MayDecline lets the caller set CF before Continue, to run the function's own code. It must otherwise clear it.
	MayDecline bool
}

// MaxProbes is the number of probe slots.
const MaxProbes = 1 << 16

// Probe sets a slot of Probes to 1 when its instruction is about to run.
type Probe struct {
	Slot int
	// After makes it do so only once the slot before is set.
	After bool
	// Within makes it do so only while that many slots before it are all above zero.
	Within int
}

// Probes returns the first n probe slots.
func (c *CPU) Probes(n int) []byte { return c.state.probes[:n] }

// AddProbe adds a probe at an address.
func (c *CPU) AddProbe(addr uint64, p Probe) {
	m := c.marks[uint32(addr)]
	if slices.Contains(m.probes, p) {
		return
	}
	// Later slots go first, so that one pass over an address advances a sequence by one.
	m.probes = append(m.probes, p)
	slices.SortFunc(m.probes, func(a, b Probe) int { return b.Slot - a.Slot })
	c.setMark(addr, m)
}

// CountCall makes a call raise a slot of Probes by one until it returns. A call that is left by longjmp or an exception stays counted.
func (c *CPU) CountCall(addr uint64, slot int) {
	if m := c.marks[uint32(addr)]; !slices.Contains(m.counts, slot) {
		m.counts = append(m.counts, slot)
		c.setMark(addr, m)
	}
}

// countCall clobbers the flags, as a call may.
func (t *translator) countCall(call *x86.Inst, op aluOp) {
	for _, slot := range t.cpu.marks[uint32(call.Addr)].counts {
		t.ALUImm(op, 1, probesField.plus(int32(slot)), 1)
	}
}

// Replace makes a call to an address stop as Replaced.
func (c *CPU) Replace(addr uint64, r Replacement) {
	if m := c.marks[uint32(addr)]; !m.replaced || m.Replacement != r {
		m.replaced, m.Replacement = true, r
		c.setMark(addr, m)
	}
}

// Replacement returns the number that Replace gave an address.
func (c *CPU) Replacement(addr uint64) (uint32, bool) {
	m := c.marks[uint32(addr)]
	return m.Number, m.replaced && addr>>32 == 0
}

// SetBreakpoint sets or clears a breakpoint. It takes effect with the next Run.
func (c *CPU) SetBreakpoint(addr uint64, on bool) {
	if m := c.marks[uint32(addr)]; m.breakpoint != on {
		m.breakpoint = on
		c.setMark(addr, m)
	}
}

func (c *CPU) setMark(addr uint64, m mark) {
	c.marks[uint32(addr)], c.marksVersion, c.marksOf = m, c.marksVersion+1, nil
	if c.decoded(addr) != nil {
		c.stale = true
	}
}

// probe needs no branch and no flags: slots only ever rise, so copying the one before is enough.
func (t *translator) probe(p Probe) {
	slot := probesField.plus(int32(p.Slot))
	if p.Within > 0 {
		t.probeWithin(slot, p.Within)
		return
	}
	if !p.After {
		t.StoreImm(1, slot, 1)
		return
	}
	t.Store(8, spillRCX, x86.RCX)
	t.LoadZX(1, x86.RCX, slot.plus(-1))
	t.Store(1, slot, x86.RCX)
	t.Load(8, x86.RCX, spillRCX)
}

// probeWithin leaves the flags alone.
func (t *translator) probeWithin(slot operand, before int) {
	t.Store(8, spillRCX, x86.RCX)
	var skips []label
	for i := range int32(before) {
		t.LoadZX(1, x86.RCX, slot.plus(-1-i))
		skips = append(skips, t.JmpIfShort(0, opcodeJrcxz))
	}
	t.StoreImm(1, slot, 1)
	for _, skip := range skips {
		t.patch(skip, t.pos)
	}
	t.Load(8, x86.RCX, spillRCX)
}
