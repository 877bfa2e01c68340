package rank

import (
	"math"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// This file follows one instruction's effect on the state.

// fresh returns a number that nothing is known of, named after the current instruction.
func (r *reader) fresh(variant x86.GPR, t traits) value {
	return unknown(nameOf(r.inst.Addr, uint64(variant)), t, math.MaxUint64)
}

// number tells addresses from other constants, which only a module at a fixed address mixes up.
func (r *reader) number(n int64) value {
	if r.module.Fixed && r.inImage(r.module, uint64(n)) {
		return pointerTo(inImage, imageName, n)
	}
	return constant(n)
}

func (r *reader) register(reg x86asm.Reg) value {
	gpr, offset, size, ok := x86.Locate(reg)
	switch {
	case !ok:
		return r.fresh(0, 0)
	case offset > 0:
		return derive('h', r.regs[gpr], value{}, integer, maxOf(1))
	}
	return r.regs[gpr].cut(size)
}

func (r *reader) addressOf(m x86asm.Mem) value {
	switch {
	case m.Base == x86asm.RIP:
		return pointerTo(inImage, imageName, int64(r.inst.Next())+m.Disp)
	case m.Segment != 0:
		return pointerTo(elsewhere, nameOf(uint64(m.Segment)), m.Disp)
	}
	v := constant(0)
	if m.Base != 0 {
		v = r.register(m.Base)
	}
	if m.Index != 0 && m.Index == m.Base {
		v = v.times(constant(int64(m.Scale) + 1))
	} else if m.Index != 0 {
		v = v.plus(r.register(m.Index).times(constant(int64(m.Scale))))
	}
	return v.plus(r.number(m.Disp))
}

// fieldAt says which field an address is, if it is not the function's own.
func fieldAt(at value) (field, bool) {
	return field{at.region == inImage, at.offset}, at.region != inFrame
}

func (r *reader) load(at value, size int) value {
	if i := r.cellAt(at.address()); i >= 0 {
		return r.cells[i].value.cut(size)
	}
	v := unknown(nameOf(uint64(at.name), uint64(at.offset), 'm'), 0, math.MaxUint64)
	if at.name != frameName {
		v.traits |= loaded
	}
	if size <= 2 {
		v.traits |= fromBytes
	}
	v.from = at.address()
	v.home, v.hasHome = fieldAt(at)
	return v.cut(size)
}

func (r *reader) operand(n int) value {
	switch arg := r.inst.Args[n].(type) {
	case x86asm.Imm:
		return r.number(int64(arg))
	case x86asm.Reg:
		return r.register(arg)
	case x86asm.Mem:
		return r.load(r.addressOf(arg), r.inst.MemBytes)
	}
	return r.fresh(0, 0)
}

// assign writes the first operand.
func (r *reader) assign(v value) {
	switch arg := r.inst.Args[0].(type) {
	case x86asm.Reg:
		if gpr, _, size, ok := x86.Locate(arg); ok {
			r.regs[gpr] = v.cut(size)
		}
	case x86asm.Mem:
		at := r.addressOf(arg)
		r.noteStore(at, v)
		r.store(at.address(), v.cut(r.inst.MemBytes))
	}
}

// compute assigns the result of arithmetic.
func (r *reader) compute(v value) {
	const narrowSize = 4
	if r.inst.Size(0) <= narrowSize && v.limit > maxOf(narrowSize) {
		v.traits |= narrowed
	}
	r.assign(v)
}

func (r *reader) moveStack(by int64) { r.regs[x86.RSP] = r.regs[x86.RSP].plusConstant(by) }

func (r *reader) step() {
	inst := r.inst
	if m, ok := inst.Memory(); ok && inst.Access() != x86.NoAccess {
		r.access(m)
	}
	switch inst.Op {
	case x86asm.NOP, x86asm.CALL, x86asm.JMP, x86asm.RET:
	case x86asm.MOV, x86asm.MOVZX:
		r.assign(r.operand(1))
	case x86asm.MOVSX, x86asm.MOVSXD:
		r.assign(extended(r.operand(1), inst.Size(1)))
	case x86asm.CDQE:
		r.regs[x86.RAX] = extended(r.register(x86asm.EAX), 4)
	case x86asm.PUSH:
		r.moveStack(-pointerSize)
	case x86asm.POP:
		r.moveStack(pointerSize)
		r.assign(r.fresh(0, 0))
	case x86asm.CMP, x86asm.TEST:
		r.compare(r.operand(0), r.operand(1))
	case x86asm.DIV, x86asm.IDIV:
		r.divide()
	default:
		if !r.arithmetic() {
			r.other()
		}
	}
}

func extended(v value, size int) value {
	if !v.constant() && v.limit > maxOf(size)/2 {
		v.traits |= signed
	}
	return v
}

// arithmetic follows the instructions that compute sizes and addresses, and reports whether this is one.
func (r *reader) arithmetic() bool {
	inst := r.inst
	switch inst.Op {
	case x86asm.LEA:
		m, _ := inst.Memory()
		r.compute(r.addressOf(m))
	case x86asm.ADD:
		if inst.Args[0] == inst.Args[1] {
			r.compute(r.operand(0).times(constant(2)))
		} else {
			r.compute(r.operand(0).plus(r.operand(1)))
		}
	case x86asm.INC:
		r.compute(r.operand(0).plusConstant(1))
	case x86asm.DEC:
		r.compute(r.operand(0).plusConstant(-1))
	case x86asm.IMUL:
		if inst.Args[1] == nil {
			return false
		}
		if inst.Args[2] != nil {
			r.compute(r.operand(1).times(r.operand(2)))
		} else {
			r.compute(r.operand(0).times(r.operand(1)))
		}
	case x86asm.BSWAP, x86asm.ROL, x86asm.ROR, x86asm.MOVBE:
		source := 0
		if inst.Op == x86asm.MOVBE {
			source = 1
		}
		r.assign(derive('b', r.operand(source), value{}, fromBytes|integer, math.MaxUint64))
	case x86asm.SUB, x86asm.XOR, x86asm.OR, x86asm.AND, x86asm.SHL, x86asm.SHR, x86asm.SAR:
		r.compute(binary(inst.Op, r.operand(0), r.operand(1)))
	default:
		return false
	}
	return true
}

func binary(op x86asm.Op, a, b value) value {
	const shiftMask = 63
	limit, t := a.limit, integer
	switch {
	case op == x86asm.SUB && a.name == b.name, op == x86asm.XOR && a.address() == b.address():
		return constant(a.offset - b.offset)
	case op == x86asm.SUB && b.constant():
		return a.plusConstant(-b.offset)
	case op == x86asm.AND && b.constant() && b.offset < 0:
		return a // aligning changes little
	case op == x86asm.SHL && b.constant():
		return a.times(constant(1 << (b.offset & shiftMask)))
	case op == x86asm.SHL:
		limit, t = math.MaxUint64, t|multiplied
	case op == x86asm.SUB && a.region > elsewhere && b.region == nowhere:
		return a.plus(derive('-', b, value{}, subtracted|integer, math.MaxUint64))
	case op == x86asm.SUB:
		t |= subtracted
	case op == x86asm.AND:
		limit = min(a.limit, b.limit)
	case op == x86asm.XOR || op == x86asm.OR:
		limit = max(a.limit, b.limit) | min(a.limit, b.limit)
		// Bytes that are shifted together make a number, and no product.
		a.traits, b.traits = a.traits&^(multiplied|narrowed), b.traits&^(multiplied|narrowed)
	case b.constant():
		limit >>= b.offset & shiftMask
	}
	if a.constant() && b.constant() {
		return constant(int64(limit)) // exact for a shift, and a bound otherwise
	}
	return derive(uint64(op), a, b, t, limit)
}

// other forgets what any other instruction writes.
func (r *reader) other() {
	inst := r.inst
	if _, conditional := inst.Cond(); conditional && inst.Flow() == x86.FlowNext {
		if inst.Args[1] == nil {
			r.assign(unknown(nameOf(inst.Addr), integer, 1))
			return
		}
		v := either(r.operand(0), r.operand(1), nameOf(inst.Addr))
		v.traits |= clamped
		r.assign(v)
		return
	}
	changed := inst.ChangedRegisters()
	if _, ok := inst.StringSize(); ok {
		r.repeat()
		changed = 1<<x86.RCX | 1<<x86.RSI | 1<<x86.RDI
	}
	if inst.Access()&x86.Write != 0 {
		m, _ := inst.Memory()
		// A vector store may clear several pointers at once.
		for at, n := r.addressOf(m), 0; n < min(inst.MemBytes, 4*pointerSize); n += pointerSize {
			r.noteStore(at.plusConstant(int64(n)), value{})
			r.store(at.plusConstant(int64(n)).address(), unknown(nameOf(inst.Addr, uint64(n)), 0, math.MaxUint64))
		}
	}
	for reg := range x86.R15 + 1 {
		if changed.Has(reg) && reg != x86.RSP {
			r.regs[reg] = r.fresh(reg, 0)
		}
	}
}
