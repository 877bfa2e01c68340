package jit

import (
	"slices"

	"symfuzz/internal/x86"
)

// CopyFrom gives the CPU another's marks and calls under way, once its space is a copy of that one's. The translations stay its own.
func (c *CPU) CopyFrom(src *CPU) {
	if src.narrowRedzones {
		c.ExpectNarrowRedzones()
	}
	if c.marksOf != src || c.marksAsOf != src.marksVersion {
		c.copyMarks(src)
	}
	// The vector registers that generated code has not used are saved only if it might have.
	c.state.wideFPU = c.state.wideFPU || src.state.wideFPU
	for slot := range c.space.MirrorWords() {
		c.space.SetMirror(slot, 0)
	}
	for slot, word := range src.space.MirrorWords() {
		frame, ok := src.frame(slot, word)
		if !ok || !c.hasRoom() {
			continue
		}
		if c.space.SetMirror(slot, c.hostAddress(c.foreignPad(frame.Return))); frame.Tagged {
			c.TagFrame(Frame{Slot: slot})
		}
	}
}

func (c *CPU) copyMarks(src *CPU) {
	for addr := range c.marks {
		if _, kept := src.marks[addr]; !kept {
			c.setMark(uint64(addr), mark{})
			delete(c.marks, addr)
		}
	}
	for addr, m := range src.marks {
		if !m.equals(c.marks[addr]) {
			m.probes, m.counts = slices.Clone(m.probes), slices.Clone(m.counts)
			c.setMark(uint64(addr), m)
		}
	}
	c.marksOf, c.marksAsOf = src, src.marksVersion
}

func (m mark) equals(other mark) bool {
	return m.replaced == other.replaced && m.breakpoint == other.breakpoint && m.watch == other.watch &&
		m.Replacement == other.Replacement && slices.Equal(m.probes, other.probes) && slices.Equal(m.counts, other.counts)
}

// foreignPad returns where a call that another CPU has translated comes back to. Like a pad after a flush, it always takes its exit.
func (c *CPU) foreignPad(returnTo uint64) label {
	start, ok := c.foreignPads[returnTo]
	if !ok {
		start = c.hot.pos
		t := c.newTranslator(returnTo)
		t.startInstruction(returnTo)
		t.returnPad(&x86.Inst{Addr: returnTo})
		c.divertPad(c.pads[len(c.pads)-1])
		c.pads, c.foreignPads[returnTo] = c.pads[:len(c.pads)-1], start
	}
	return start
}
