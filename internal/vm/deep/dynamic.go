package deep

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file follows alloca and arrays of variable length. Compilers add 15 to the size and round it down, so the
// exact size shows just before that. GCC adds 8 more if it then aligns the start to 16 bytes.

const (
	stackAlignment = 16
	alignmentSlack = 8
	// maxBlocks bounds those that are checked at one time.
	maxBlocks = 64
)

// block is what one allocation has made.
type block struct {
	// mark is the value of RSP that its pointers are derived from: its start under GCC, and the end of its room under Clang.
	mark, start, size uint32
	top, serial       uint32 // of its frame
	layout            *program.FrameLayout
	hasSlack          bool // its size may still hold alignmentSlack
}

// rounding is the last size that was rounded down.
type rounding struct {
	value uint64
	// position tells the compiler's own rounding from the program's, since it is that of the allocation.
	position *program.Frame
}

func (b *builder) allocates(way program.Allocation) bool {
	return b.layout != nil && b.frameBase == x86.RBP && b.layout.Allocation() == way
}

func (b *builder) dynamicSource() sourceID {
	return b.add(&source{place: place{module: b.module, layout: b.layout, pc: b.inst.Addr}, dynamic: true, resolved: true})
}

// followAllocation adds to the instructions that round a size, move RSP by it, or align a block's start.
func (b *builder) followAllocation() {
	if b.layout == nil || b.layout.Allocation() == program.NoAllocation || b.inst.Args[0] == nil || b.inst.Size(0) != wordSize {
		return
	}
	c, o, inst, subtracts := b.Checker, b.op, b.inst, b.allocates(program.SubtractsFromRSP)
	position := &b.module.Symbolize(inst.Addr - b.bias)[0]
	value, isImmediate := inst.Args[1].(x86asm.Imm)
	switch toRSP := inst.Args[0] == x86asm.RSP && b.frameBase == x86.RBP; {
	case toRSP && inst.Op == x86asm.SUB && !isImmediate:
		b.andThen(func(r *jit.Record) { c.allocate(o, r, position, r.SP-uint32(r.Values[1]), r.Values[1]) })
	case toRSP && inst.Op == x86asm.MOV && inst.Args[1] != x86asm.RBP:
		b.logValues()
		from := b.operand(1)
		b.andThen(func(r *jit.Record) {
			if t, sp := c.read(&from, r).tag, uint32(r.Values[1]); sp >= r.SP {
				c.release(r.SP, sp)
			} else if !subtracts && t.kind() == pointer && t.top() == r.SP {
				c.allocate(o, r, position, r.SP, uint64(r.SP-sp))
			}
		})
	case inst.Op == x86asm.DIV:
		b.entry.Values[0] = x86asm.RAX
		b.andThen(func(r *jit.Record) { c.rounded = rounding{r.Values[0], position} })
	case inst.Op == x86asm.AND && value == -stackAlignment, inst.Op == x86asm.SHR && 1<<(value&63) == stackAlignment:
		b.logValues()
		b.andThen(func(r *jit.Record) { c.rounded = rounding{r.Values[0], position} })
	}
	if subtracts && inst.Args[0] != x86asm.RSP {
		b.followAlignment(int64(value))
	}
}

// followAlignment tags the result of the masks and shifts by which GCC aligns a block's start.
func (b *builder) followAlignment(operand int64) {
	var result func(r *jit.Record) uint32
	var alignment int64
	switch a := b.address; {
	case b.inst.Op == x86asm.AND && operand < 0:
		b.logValues()
		result, alignment = func(r *jit.Record) uint32 { return uint32(r.Values[0]) & uint32(operand) }, -operand
	case b.inst.Op == x86asm.SHL && operand > 0:
		b.logValues()
		result, alignment = func(r *jit.Record) uint32 { return uint32(r.Values[0] << operand) }, 1<<operand
	case b.inst.Op == x86asm.ADD && b.inst.Args[0] == b.inst.Args[1]:
		b.logValues()
		result = func(r *jit.Record) uint32 { return 2 * uint32(r.Values[0]) }
	case b.inst.Op == x86asm.LEA && a.base == none && a.source == 0 && a.displacement == 0:
		b.entry.Address = b.inst
		result = func(r *jit.Record) uint32 { return r.Addr }
	default:
		return
	}
	c, o, dst, id := b.Checker, b.op, b.operand(0), b.dynamicSource()
	b.andThen(func(r *jit.Record) {
		v := c.read(&dst, r)
		if v.tag != doubtful || id == 0 {
			return
		}
		v.tag = framePointer(id, result(r), c.serialOf(o.frameTop(r)))
		if found := c.blockOf(v.tag); found != nil && found.start == result(r) {
			if c.write(&dst, r, v); alignment == stackAlignment && found.hasSlack {
				found.size, found.hasSlack = found.size-alignmentSlack, false
			}
		}
	})
}

// allocate follows a step of RSP down by an amount.
func (c *Checker) allocate(o *op, r *jit.Record, position *program.Frame, mark uint32, amount uint64) {
	size, rounded := amount, c.rounded
	c.rounded = rounding{}
	steps := rounded.value &^ (stackAlignment - 1)
	// With probes, whole pages have been taken by now, and the last step is the rest.
	isExact := rounded.position != nil && *rounded.position == *position && position.Line != 0 &&
		(steps == amount || o.layout.ProbesStack() && steps%program.StackProbeInterval == amount)
	if isExact {
		size = rounded.value - (stackAlignment - 1)
	}
	if amount == 0 || size > mem.StackSize || !isExact && o.layout.ProbesStack() {
		return
	}
	c.release(r.SP-min(r.SP, mem.StackSize), r.SP)
	top := o.frameTop(r)
	c.blocks = append(c.blocks[max(0, len(c.blocks)+1-maxBlocks):], block{
		mark: mark, start: r.SP - uint32(amount), size: uint32(size), top: top, serial: c.serialOf(top), layout: o.layout,
		hasSlack: isExact && size >= alignmentSlack,
	})
}

// release forgets the blocks that start in a range.
func (c *Checker) release(from, to uint32) {
	c.blocks = slices.DeleteFunc(c.blocks, func(b block) bool { return from <= b.start && b.start < to })
}

// blockOf returns the block that a pointer from a dynamic source is for, or nil.
func (c *Checker) blockOf(t tag) *block {
	for i := len(c.blocks) - 1; i >= 0; i-- {
		if b := &c.blocks[i]; b.mark == t.top() && b.serial == t.serial() && b.layout == c.all[t.source()].layout {
			return b
		}
	}
	return nil
}

func (c *Checker) judgeDynamic(a *access) (Error, bool) {
	b := c.blockOf(a.pointer)
	if b == nil {
		return Error{}, false
	}
	start := int64(b.start) - int64(b.mark)
	v, isLive := program.Variable{Storage: program.Dynamic, Shape: program.Array, Start: start, End: start + int64(b.size)}, c.isLiveFrame(b.top, b.serial)
	switch inside := a.liesIn(&v); {
	case inside && !isLive:
		return a.fault(UseAfterReturn, new(v)), true
	case inside || !isLive || a.distanceFrom(&v) >= nearBound || c.isOverread(&v, a):
		return Error{}, false
	}
	return a.fault(OutOfBounds, new(v)), true
}
