package deep

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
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
	case a.base == x86.RSP && b.allocates(program.SubtractsFromRSP) && -stackAlignment < m.Disp && m.Disp < stackAlignment && b.inst.Op != x86asm.OR:
		a.source, a.base = b.dynamicSource(), none // an or is a stack probe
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
	base.tag, index.tag = constant, constant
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
		t = c.plus(base, index, o)
	}
	switch id := o.address.source; {
	case id == 0:
		return t
	case o.address.base == none && o.address.index == none:
		return c.pointerFrom(id, o, r)
	default:
		return c.plus(c.pointerFrom(id, o, r), t, o)
	}
}

// plus is the tag of a sum of two registers.
func (c *Checker) plus(x, y tag, o *op) tag {
	switch {
	case x.kind() == pointer && y.kind() == negatedPointer:
		return c.difference(x, y.withKind(pointer), 0)
	case y.kind() == pointer && x.kind() == negatedPointer:
		return c.plus(y, x, o)
	}
	return c.movedBy(o, sum(x, y))
}

// movedBy marks a pointer that an instruction has moved, if that is in the function which made it.
func (c *Checker) movedBy(o *op, t tag) tag {
	if t.kind() == pointer && c.all[t.source()].isOwnedBy(o) {
		return t | movedByOwner
	}
	return t
}
