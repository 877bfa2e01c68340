package deep

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// none stands for an absent base or index.
const none x86.GPR = 0xff

// address is a memory operand.
type address struct {
	base, index  x86.GPR
	scale        uint8
	displacement int64
	// source is that of a frame's base or a fixed address in it, or 0. Base is none if it is the frame's.
	source sourceID
}

func registerOf(name x86asm.Reg) x86.GPR {
	if reg, _, _, ok := x86.Locate(name); ok {
		return reg
	}
	return none
}

func (b *builder) isFrameBase(reg x86.GPR) bool { return b.layout != nil && reg == b.frameBase }

func (b *builder) describeAddress() {
	m, ok := b.inst.Memory()
	isLEA := b.inst.Op == x86asm.LEA
	if !ok || !isLEA && b.inst.Access() == x86.NoAccess || m.Index >= x86asm.X0 {
		return
	}
	a := &b.address
	*a = address{base: registerOf(m.Base), index: registerOf(m.Index), scale: m.Scale, displacement: m.Disp}
	if a.scale == 1 && b.isFrameBase(a.index) {
		a.base, a.index = a.index, a.base
	}
	// A fixed place is right by construction, and is often a temporary's.
	if !isLEA && a.index == none && (a.base == none || a.base == x86.RSP || b.isFrameBase(a.base)) {
		return
	}
	switch {
	case b.module == nil || m.Segment != 0:
	case b.isFrameBase(a.base):
		a.source, a.base = b.frameSource(m.Disp, isLEA && a.index != none && m.Disp == 0), none
	case m.Base == x86asm.RIP:
		a.source = b.staticSource(b.inst.Next()+uint64(m.Disp), b.function, b.inst.Addr)
	case b.module.Fixed:
		a.source = b.staticSource(uint64(m.Disp), b.function, b.inst.Addr)
	}
	if b.accesses = !isLEA; b.accesses {
		b.entry.Address = b.inst
	}
}

// parts returns the shadows of an address's base and index.
func (c *Checker) parts(a *address) (base, index cell) {
	if a.base != none {
		base = c.gpr[a.base]
	}
	if a.index != none {
		if index = c.gpr[a.index]; a.scale > 1 {
			index.tag = scaled(index.tag)
		}
	}
	return base, index
}

// addressTag is the tag of an address without its displacement, unless that is part of its source.
func (c *Checker) addressTag(o *op, r *jit.Record, base, index tag) tag {
	t := base
	if o.address.index != none {
		t = sum(base, index)
	}
	if id := o.address.source; id != 0 {
		return sum(c.pointerFrom(id, o, r), t)
	}
	return t
}
