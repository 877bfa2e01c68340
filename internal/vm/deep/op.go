package deep

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// op is what an instruction does to the shadows.
type op struct {
	inst *x86.Inst
	code
	address  address
	accesses bool // at an address that is not fixed
	step     func(r *jit.Record)

	walk      walk
	displaced [2]sourceID // the last source to which the instruction added its constant, and what that gave
}

// code is what is known of the function around an instruction.
type code struct {
	module   *program.Module // nil unless its variables are checked
	bias     uint64
	function uint64 // its address, or 0
	isCold   bool   // it is a part that was split off from another
	layout   *program.FrameLayout
	// The frame's top lies at this register plus this offset.
	frameBase   x86.GPR
	frameOffset int64
	// inLoader is set in the dynamic loader, whose string functions read past the end.
	inLoader bool
}

// Entry implements jit.Logger.
func (c *Checker) Entry(inst *x86.Inst) jit.Entry {
	e, known := c.numbers[inst]
	if known {
		return e
	}
	b := builder{Checker: c, op: &op{inst: inst, code: c.codeAt(inst.Addr)}}
	if b.build(); b.accesses || b.step != nil {
		b.entry.Op, c.ops = uint32(len(c.ops)), append(c.ops, b.op)
	}
	c.numbers[inst] = b.entry
	return b.entry
}

func (c *Checker) codeAt(pc uint64) (at code) {
	loc, ok := c.host.Locate(pc)
	if !ok || !c.host.Checks(loc.Module) {
		return code{inLoader: ok && strings.HasPrefix(loc.Module.Soname, "ld-linux")}
	}
	at.module, at.bias = loc.Module, pc-loc.Addr
	if extent, ok := loc.Module.ExtentAt(loc.Addr); ok {
		at.function, at.isCold = extent.Start+at.bias, extent.Cold()
	}
	if layout := loc.Module.FrameLayoutAt(loc.Addr); layout != nil {
		if at.frameBase, at.frameOffset, ok = layout.TopAt(loc.Addr); ok {
			at.layout = layout
		}
	}
	return at
}

// builder makes the op of one instruction.
type builder struct {
	*Checker
	*op
	entry jit.Entry
}

func (b *builder) build() {
	b.describeAddress()
	if !b.transfer() && !b.stackPointer() && !b.move() && !b.arithmetic() && !b.vector() {
		b.unknown()
	}
	b.followAllocation()
	b.followInlinedCopy()
}

// andThen adds to what the instruction does.
func (b *builder) andThen(more func(r *jit.Record)) {
	first := b.step
	if b.step = more; first != nil {
		b.step = func(r *jit.Record) { first(r); more(r) }
	}
}

// unknown takes all that an instruction writes to be plain and set, which can hide an error but not invent one.
func (b *builder) unknown() {
	c, changed := b.Checker, b.inst.ChangedRegisters()
	_, written := b.inst.Flags()
	setsFlags := written != 0 && c.uninitialized
	size, vector := uint32(0), -1
	if b.inst.Access()&x86.Write != 0 {
		size, b.entry.Address = uint32(b.inst.MemBytes), b.inst
	}
	if name, _ := b.inst.Args[0].(x86asm.Reg); isVector(name) {
		vector = int(b.operand(0).reg)
	}
	if changed == 0 && size == 0 && vector < 0 && !setsFlags {
		return
	}
	b.step = func(r *jit.Record) {
		if c.fill(r.Addr, size, clean); vector >= 0 {
			c.vectors[vector] = [4]cell{}
		}
		if c.Clear(changed); setsFlags {
			c.flags = flags{}
		}
	}
}

type operandKind uint8

const (
	immediate operandKind = iota
	register
	inVector
	inMemory
	onStack
)

// operand is a place that has a shadow, or an immediate.
type operand struct {
	kind    operandKind
	reg     x86.GPR // or the number of a vector register
	lane    uint32  // the word of a vector that is meant
	size    uint32
	shift   uint32 // 8 for AH and its like
	inFrame bool
	// constant is an immediate's value, or an offset from the record's address or stack pointer.
	constant uint64
	// A register that is the frame's base, and an immediate that is an address, are sources of pointers.
	source sourceID
}

func isVector(name x86asm.Reg) bool {
	return x86asm.X0 <= name && name <= x86asm.X15 || x86asm.Y0 <= name && name <= x86asm.Y15
}

func (b *builder) operand(n int) operand {
	size := uint32(b.inst.Size(n))
	switch arg := b.inst.Args[n].(type) {
	case x86asm.Imm:
		return operand{size: wordSize, constant: uint64(arg)}
	case x86asm.Mem:
		b.entry.Address = b.inst
		return operand{kind: inMemory, size: size, inFrame: arg.Index == 0 && (arg.Base == x86asm.RSP || arg.Base == x86asm.RBP)}
	case x86asm.Reg:
		if reg, offset, _, ok := x86.Locate(arg); ok {
			return operand{kind: register, reg: reg, size: size, shift: 8 * uint32(offset)}
		} else if isVector(arg) && size == 16 {
			return operand{kind: inVector, reg: x86.GPR(arg - x86asm.X0), size: size}
		} else if isVector(arg) {
			return operand{kind: inVector, reg: x86.GPR(arg - x86asm.Y0), size: size}
		}
	}
	return operand{size: wordSize} // an MMX register has no shadow
}

func gpr(reg x86.GPR, size uint32) operand { return operand{kind: register, reg: reg, size: size} }

func stackSlot(offset int64) operand {
	return operand{kind: onStack, size: wordSize, constant: uint64(offset)}
}

// logValues has the first two operands' values recorded.
func (b *builder) logValues() {
	for n := range b.entry.Values {
		if kind := b.operand(n).kind; kind == register || kind == inMemory {
			b.entry.Values[n] = b.inst.Args[n]
		}
	}
}

// value returns that of the nth operand, if it was recorded.
func (o *operand) value(r *jit.Record, n int) uint64 {
	if o.kind == immediate {
		return o.constant
	}
	return r.Values[n] >> o.shift & sizeMask(o.size)
}

func (c *Checker) read(o *operand, r *jit.Record) cell {
	switch o.kind {
	case register:
		v := c.gpr[o.reg]
		if v.unset = v.unset >> o.shift & sizeMask(o.size); o.size < 4 && v.tag != choice {
			v.tag = plain
		}
		return v
	case inVector:
		v := c.vectors[o.reg][o.lane]
		v.unset &= sizeMask(o.size)
		return v
	case inMemory:
		return c.load(r.Addr+uint32(o.constant), o.size)
	case onStack:
		return c.load(r.SP+uint32(o.constant), o.size)
	}
	return cell{tag: constant}
}

// write keeps the rest of a register as the CPU does. A guest's pointer fits in half of one.
func (c *Checker) write(o *operand, r *jit.Record, v cell) {
	switch o.kind {
	case register:
		if v.unset &= sizeMask(o.size); o.size < 4 {
			v = merge(c.gpr[o.reg], v, o)
		}
		c.gpr[o.reg] = v
	case inVector:
		if v.unset &= sizeMask(o.size); o.size < wordSize {
			v = merge(c.vectors[o.reg][o.lane], v, o)
		}
		c.vectors[o.reg][o.lane] = v
	case inMemory:
		v.tag = v.tag.stored(o.inFrame)
		c.store(r.Addr+uint32(o.constant), o.size, v)
	case onStack:
		v.tag = v.tag.stored(true)
		c.store(r.SP+uint32(o.constant), o.size, v)
	}
}

func merge(old, part cell, o *operand) cell {
	return cell{mixed(part.tag, plain, o.size), old.unset&^(sizeMask(o.size)<<o.shift) | part.unset<<o.shift, blame(part, old)}
}
