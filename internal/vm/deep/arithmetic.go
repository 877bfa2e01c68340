package deep

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// rule is an operation on two integers.
type rule struct {
	// tag gives the result's. If it is nil, the first operand keeps its own.
	tag func(a, b tag, r *jit.Record) tag
	// unset is called if either operand has unset bits. If it is nil, the result counts as set.
	unset    func(x, y partial) (uint64, conditions)
	compares bool // it writes only the flags
}

func (b *builder) arithmetic() bool {
	args := b.inst.Args
	if args[0] == nil {
		return false
	}
	size := uint32(b.inst.Size(0))
	mix := func(x, y tag, _ *jit.Record) tag { return mixed(x, y, size) }
	scale := func(x, y tag, _ *jit.Record) tag { return sum(scaled(x), scaled(y)) }
	negate := func(x, _ tag, _ *jit.Record) tag { return negation(x) }
	value, hasConstant := args[1].(x86asm.Imm)
	if factor, _ := args[2].(x86asm.Imm); factor < 0 || value < 0 && (b.inst.Op == x86asm.OR || b.inst.Op == x86asm.XOR) {
		mix = func(x, _ tag, _ *jit.Record) tag { return negation(scaled(x)) }
		scale = mix
	}
	c, o, same := b.Checker, b.op, args[0] == args[1]
	switch op := b.inst.Op; {
	case same && (op == x86asm.XOR || op == x86asm.SUB):
		b.binary(rule{tag: func(tag, tag, *jit.Record) tag { return constant }})
	case op == x86asm.ADD && hasConstant:
		b.binary(rule{tag: b.constantRule(int64(value)), unset: unsetSum})
	case op == x86asm.SUB && hasConstant:
		b.binary(rule{tag: b.constantRule(-int64(value)), unset: unsetDifference})
	case op == x86asm.OR && hasConstant && 0 <= value && value < maxAlignment: // how compilers add to an aligned pointer
		b.binary(rule{tag: b.constantRule(int64(value)), unset: unsetOr})
	case op == x86asm.ADD && same:
		b.binary(rule{tag: scale, unset: func(x, _ partial) (uint64, conditions) { return x.unset << 1, 0 }})
	case op == x86asm.ADD:
		b.binary(rule{tag: func(x, y tag, _ *jit.Record) tag { return c.plus(x, y, o) }, unset: unsetSum})
	case op == x86asm.SUB:
		b.logValues()
		subtract := func(x, y tag, r *jit.Record) tag { return c.movedBy(o, c.difference(x, y, r.Values[1]&sizeMask(size))) }
		b.binary(rule{tag: subtract, unset: unsetDifference})
	case op == x86asm.INC:
		b.unary(rule{unset: unsetSum}, 1)
	case op == x86asm.DEC:
		b.unary(rule{unset: unsetSum}, ^uint64(0))
	case op == x86asm.NEG:
		b.unary(rule{tag: negate, unset: func(x, zero partial) (uint64, conditions) { return unsetDifference(zero, x) }}, 0)
	case op == x86asm.NOT:
		b.unary(rule{tag: negate, unset: func(x, _ partial) (uint64, conditions) { return x.unset, 0 }}, 0)
	case op == x86asm.BSWAP:
		b.unary(rule{tag: mix, unset: unsetSwap}, 0)
	case op == x86asm.CMP && !same:
		b.binary(rule{unset: unsetDifference, compares: true})
		b.followEquality()
	case op == x86asm.TEST:
		b.binary(rule{unset: unsetAnd, compares: true})
	case op == x86asm.BT && (hasConstant || b.inst.Access() == x86.NoAccess):
		b.binary(rule{unset: unsetBit, compares: true})
	case op == x86asm.SBB && same:
		b.borrowMask()
	case op == x86asm.SHL, op == x86asm.IMUL && args[1] != nil && args[2] == nil:
		b.binary(rule{tag: scale, unset: unsetRules[op]})
	case op == x86asm.IMUL && args[2] != nil:
		b.entry.Values[0] = args[1]
		b.apply(rule{tag: scale, unset: unsetProduct}, b.operand(0), b.operand(1), b.operand(2))
	case unsetRules[op] != nil && args[1] != nil:
		b.binary(rule{tag: mix, unset: unsetRules[op]})
	case (op == x86asm.MUL || op == x86asm.IMUL || op == x86asm.DIV || op == x86asm.IDIV) && size >= 4:
		b.wide(size)
	default:
		return false
	}
	return true
}

// maxAlignment is the most that a compiler gives a variable unasked.
const maxAlignment = 32

// constantRule is nil where no pointer is made, so that the instruction needs no record.
func (b *builder) constantRule(by int64) func(x, y tag, r *jit.Record) tag {
	c, o := b.Checker, b.op
	if b.module == nil || b.inst.Size(0) != wordSize && !b.module.Fixed {
		return nil
	}
	b.entry.Values[0] = b.inst.Args[0]
	return func(x, y tag, r *jit.Record) tag {
		switch {
		case y != constant && by > 0:
			return c.plus(x, y, o)
		case y != constant:
			return doubtful
		case x.kind() == pointer:
			return c.addConstant(x, r.Values[0], by, o)
		}
		return lessConstant(x, by, 1)
	}
}

// difference is the tag of x less y, which has a value.
func (c *Checker) difference(x, y tag, value uint64) tag {
	switch {
	case x.kind() == pointer && y.kind() == pointer:
		if x.top() == y.top() && (x.source() == y.source() || c.haveOneVariable(x, y)) {
			return negated
		}
		return doubtful
	case y.kind() == pointer && x == constant:
		return negation(y)
	case y.isAddress() || x.kind() != pointer && x.isAddress():
		return doubtful
	case x.kind() != pointer:
		return negated
	case y == choice || mem.MinAddr <= value && value < mem.Limit: // a pointer to the heap, or one whose tag is lost
		return doubtful
	}
	return x | indexed | countedBack
}

// followEquality is for a comparison of two pointers to locals. Once a loop's pointer has reached the end
// of one variable, the compiler may go on to use it as the start of the next.
func (b *builder) followEquality() {
	c, left, right := b.Checker, b.operand(0), b.operand(1)
	if b.layout == nil || left.size != wordSize || right.kind == immediate || !b.branchesOnEquality() {
		return
	}
	b.logValues()
	b.andThen(func(r *jit.Record) {
		x, y := c.read(&left, r), c.read(&right, r)
		if r.Values[0] != r.Values[1] || x.tag.kind() != pointer || y.tag.kind() != pointer || x.tag.top() == 0 {
			return
		}
		if c.isUnmoved(y.tag, r.Values[1]) {
			c.write(&left, r, y)
		} else if c.isUnmoved(x.tag, r.Values[0]) {
			c.write(&right, r, x)
		}
	})
}

func (b *builder) branchesOnEquality() bool {
	const furthest = 4 // moves may be scheduled in between
	for pc, n := b.inst.Next(), 0; n < furthest; n++ {
		inst, err := b.host.Decode(pc)
		if err != nil {
			return false
		}
		if inst.Flow() != x86.FlowNext {
			return inst.Op == x86asm.JE || inst.Op == x86asm.JNE
		}
		pc = inst.Next()
	}
	return false
}

func (c *Checker) haveOneVariable(x, y tag) bool {
	v, w := c.variableOf(x), c.variableOf(y)
	return v != nil && w != nil && v.Start == w.Start && c.all[x.source()].module == c.all[y.source()].module
}

func (b *builder) binary(rule rule) {
	if b.uninitialized && rule.unset != nil {
		b.logValues()
	}
	b.apply(rule, b.operand(0), b.operand(0), b.valueOperand(1, true))
}

func (b *builder) unary(rule rule, constant uint64) {
	if b.uninitialized {
		b.logValues()
	}
	b.apply(rule, b.operand(0), b.operand(0), operand{size: wordSize, constant: constant})
}

func (b *builder) apply(rule rule, dst, left, right operand) {
	c, o := b.Checker, b.op
	if !c.uninitialized && rule.tag == nil {
		return
	}
	_, written := b.inst.Flags()
	b.step = func(r *jit.Record) {
		x, y := c.read(&left, r), c.take(&right, o, r)
		v, f := cell{tag: x.tag}, flags{}
		if rule.tag != nil {
			v.tag = rule.tag(x.tag, y.tag, r)
		}
		if x.unset|y.unset != 0 && rule.unset != nil {
			mask := sizeMask(dst.size)
			v.origin = blame(x, y)
			v.unset, f.unset = rule.unset(partial{left.value(r, 0) & mask, x.unset, mask}, partial{right.value(r, 1) & mask, y.unset, mask})
			f.origin = v.origin
		}
		if written != 0 {
			c.flags = f.only(written)
		}
		if !rule.compares {
			c.write(&dst, r, v)
		}
	}
}

// borrowMask builds sbb of a register from itself.
func (b *builder) borrowMask() {
	c, dst := b.Checker, b.operand(0)
	b.step = func(r *jit.Record) {
		v := cell{tag: choice}
		if c.flags.has(x86.CondB) {
			v.unset, v.origin = ^uint64(0), c.flags.origin
		}
		c.write(&dst, r, v)
		c.flags = flags{}
	}
}

// wide builds the multiplications and divisions that write RAX and RDX.
func (b *builder) wide(size uint32) {
	c, src, low, high := b.Checker, b.operand(0), gpr(x86.RAX, size), gpr(x86.RDX, size)
	o, divides := b.op, b.inst.Op == x86asm.DIV || b.inst.Op == x86asm.IDIV
	b.step = func(r *jit.Record) {
		var v cell
		// A small unset part, as of a bit field, may not reach the part of the result that is used.
		if x, y := c.read(&low, r), c.read(&src, r); divides && byte(y.unset) == 0xff {
			c.reportUse(AsDivisor, y.origin, o, r)
		} else if byte(x.unset) == 0xff || byte(y.unset) == 0xff {
			v.unset, v.origin = ^uint64(0), blame(x, y)
		}
		c.write(&low, r, v)
		c.write(&high, r, v)
		c.flags = flags{}
	}
}
