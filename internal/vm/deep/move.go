package deep

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// valueOperand is operand for one whose value is taken, and so may be a source of pointers.
func (b *builder) valueOperand(n int, open bool) operand {
	o := b.operand(n)
	switch {
	case o.kind == register && o.size == wordSize && b.isFrameBase(o.reg):
		o.source = b.frameSource(0, open)
	case o.kind == register && o.reg == x86.RSP && b.inst.Op == x86asm.MOV && (b.allocates(program.SubtractsFromRSP) || b.allocates(program.MovesToRSP)):
		o.source = b.dynamicSource()
	case o.kind == immediate && b.module != nil && b.module.Fixed:
		o.source = b.staticSource(o.constant, b.function, b.inst.Addr)
	}
	return o
}

func (c *Checker) take(from *operand, o *op, r *jit.Record) cell {
	if from.source != 0 {
		return cell{tag: c.pointerFrom(from.source, o, r)}
	}
	return c.read(from, r)
}

// move builds the instructions that copy an integer.
func (b *builder) move() bool {
	c, o := b.Checker, b.op
	cond, isConditional := b.inst.Cond()
	value, _ := b.inst.Args[1].(x86asm.Imm)
	switch op := b.inst.Op; {
	case op == x86asm.MOV && value < 0 && b.inst.Size(0) == wordSize:
		dst := b.operand(0)
		b.step = func(r *jit.Record) { c.write(&dst, r, cell{tag: negated}) }
	case op == x86asm.MOV, op == x86asm.MOVZX, op == x86asm.MOVNTI:
		dst, src := b.operand(0), b.valueOperand(1, false)
		b.step = func(r *jit.Record) { c.write(&dst, r, c.take(&src, o, r)) }
	case op == x86asm.MOVSX, op == x86asm.MOVSXD:
		b.entry.Values[1] = b.inst.Args[1]
		b.signExtend(b.operand(0), b.operand(1))
	case op == x86asm.CDQE:
		b.entry.Values[1] = x86asm.RAX
		b.signExtend(gpr(x86.RAX, 8), gpr(x86.RAX, 4))
	case op == x86asm.CWDE:
		b.entry.Values[1] = x86asm.RAX
		b.signExtend(gpr(x86.RAX, 4), gpr(x86.RAX, 2))
	case op == x86asm.XCHG:
		x, y := b.operand(0), b.operand(1)
		b.step = func(r *jit.Record) {
			first, second := c.read(&x, r), c.read(&y, r)
			c.write(&x, r, second)
			c.write(&y, r, first)
		}
	case op == x86asm.LEA:
		b.lea()
	case isConditional && b.inst.Args[1] != nil:
		b.cmov(cond)
	case isConditional:
		dst := b.operand(0)
		b.step = func(r *jit.Record) {
			v := cell{tag: choice}
			if c.flags.has(cond) {
				v.unset, v.origin = 1, c.flags.origin
			}
			c.write(&dst, r, v)
		}
	default:
		return false
	}
	return true
}

func (b *builder) signExtend(dst, src operand) {
	c, o := b.Checker, b.op
	b.step = func(r *jit.Record) {
		v, unused := c.read(&src, r), 64-8*src.size
		v.unset = uint64(int64(v.unset<<unused) >> unused)
		switch table := o.walk.pointer; {
		case src.kind == inMemory && src.size == 4 && table.kind() == pointer && table.top() == 0 && o.walk.addr == r.Addr && o.walk.run == c.run:
			v.tag = relative.withSource(table.source())
		case v.tag == constant && int64(src.value(r, 1)<<unused) < 0:
			v.tag = plain // a compiler's own counters are as wide as pointers
		}
		c.write(&dst, r, v)
	}
}

func (b *builder) cmov(cond x86.Cond) {
	c, o, dst, src := b.Checker, b.op, b.operand(0), b.valueOperand(1, false)
	if b.entry.Condition = true; c.uninitialized {
		b.logValues()
	}
	b.step = func(r *jit.Record) {
		v, other := c.read(&dst, r), c.take(&src, o, r)
		if r.Holds {
			v, other = other, v
		}
		if c.flags.has(cond) {
			v.unset, v.origin = v.unset|other.unset|dst.value(r, 0)^src.value(r, 1), c.flags.origin
		}
		c.write(&dst, r, v)
	}
}

func (b *builder) lea() {
	c, o, a, dst := b.Checker, b.op, &b.address, b.operand(0)
	m, _ := b.inst.Memory()
	if a.base != none {
		b.entry.Values[0] = m.Base
	}
	if a.index != none && c.uninitialized {
		b.entry.Values[1] = m.Index
	}
	b.step = func(r *jit.Record) {
		base, index := c.parts(a)
		v := cell{tag: c.addressTag(o, r, base.tag, index.tag)}
		if a.source == 0 && v.tag.kind() == pointer && base.tag.kind() == pointer {
			v.tag = c.addConstant(v.tag, r.Values[0], a.displacement, o)
		} else if dst.size == wordSize {
			v.tag = lessConstant(v.tag, a.displacement, max(int64(a.scale), 1))
		}
		if base.unset|index.unset != 0 {
			v.unset, v.origin = unsetAddress(a, base.unset, index.unset, r), blame(base, index)
		}
		c.write(&dst, r, v)
	}
}

// addConstant is displace for a pointer of a value. Once a variable has been added to it, the compiler no longer knows where it points.
func (c *Checker) addConstant(t tag, value uint64, by int64, o *op) tag {
	if c.all[t.source()].open || c.isUnmoved(t, value) {
		return c.displace(t, by, o)
	}
	return t
}

// isUnmoved reports whether a pointer has the value that its source gave it.
func (c *Checker) isUnmoved(t tag, value uint64) bool {
	s := c.all[t.source()]
	return int64(value) == s.base(t)+s.at
}
