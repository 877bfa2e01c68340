package jit

import (
	"encoding/binary"
	"math/bits"

	"symfuzz/internal/x86"
)

// label is an offset in the code cache.
type label uint32

// asm appends x86-64 code to one section of the code cache. Operand sizes are in bytes.
type asm struct {
	code []byte // the whole cache
	pos  label
}

// noReg stands for an absent base or index.
const noReg x86.GPR = 0xff

// operand is a register or a memory reference.
type operand struct {
	memory bool
	gs     bool // relative to the guest's base
	addr32 bool // the address wraps at 32 bits
	base   x86.GPR
	index  x86.GPR
	scale  uint8
	disp   int32
}

func reg(r x86.GPR) operand { return operand{base: r, index: noReg} }

func at(base x86.GPR, disp int32) operand {
	return operand{memory: true, base: base, index: noReg, disp: disp}
}

func (o operand) plus(disp int32) operand { o.disp += disp; return o }
func (o operand) inGS() operand           { o.gs = true; return o }

func (o operand) indexed(index x86.GPR, scale uint8) operand {
	o.index, o.scale = index, scale
	return o
}

func (a *asm) bytes(b ...byte) { a.pos += label(copy(a.code[a.pos:], b)) }

func (a *asm) imm32(v int32) {
	binary.LittleEndian.PutUint32(a.code[a.pos:], uint32(v))
	a.pos += 4
}

// setImm32 changes the immediate of the instruction that ends at a label.
func (a *asm) setImm32(end label, v int32) { binary.LittleEndian.PutUint32(a.code[end-4:], uint32(v)) }

func fitsInt8(v int32) bool { return v == int32(int8(v)) }

// encode emits an instruction with a ModRM byte, whose reg field holds a register or an opcode extension.
func (a *asm) encode(size int, field x86.GPR, rm operand, opcode ...byte) {
	a.addressPrefixes(rm)
	if size == 2 {
		a.bytes(x86.PrefixDataSize)
	}
	rex := byte(field>>3)*x86.RexR | rm.rex()
	if size == 8 {
		rex |= x86.RexW
	}
	if rex != 0 {
		a.bytes(x86.PrefixREX | rex)
	}
	a.bytes(opcode...)
	a.modRM(byte(field), rm)
}

// inOpcode emits an instruction that has its register in the low bits of its opcode.
func (a *asm) inOpcode(opcode byte, r x86.GPR) {
	if r >= x86.R8 {
		a.bytes(x86.PrefixREX | x86.RexB)
	}
	a.bytes(opcode | byte(r&7))
}

func (a *asm) addressPrefixes(rm operand) {
	if rm.gs {
		a.bytes(x86.PrefixGS)
	}
	if rm.addr32 {
		a.bytes(x86.PrefixAddrSize)
	}
}

func (o operand) rex() (rex byte) {
	if o.base != noReg && o.base >= x86.R8 {
		rex |= x86.RexB
	}
	if o.index != noReg && o.index >= x86.R8 {
		rex |= x86.RexX
	}
	return rex
}

func (a *asm) modRM(field byte, rm operand) {
	const (
		noDisp, disp8, disp32, direct = 0 << 6, 1 << 6, 2 << 6, 3 << 6
		useSIB, noIndex, noBase       = 4, 4, 5
	)
	field = field & 7 << 3
	base, index := byte(rm.base&7), byte(noIndex<<3)
	if rm.index != noReg {
		index = byte(bits.TrailingZeros8(rm.scale))<<6 | byte(rm.index&7)<<3
	}
	mod := byte(disp32)
	switch {
	case !rm.memory:
		a.bytes(direct | field | base)
		return
	case rm.base == noReg:
		a.bytes(noDisp|field|useSIB, index|noBase)
		a.imm32(rm.disp)
		return
	case rm.disp == 0 && base != noBase:
		mod = noDisp
	case fitsInt8(rm.disp):
		mod = disp8
	}
	if rm.index != noReg || base == useSIB {
		a.bytes(mod|field|useSIB, index|base)
	} else {
		a.bytes(mod | field | base)
	}
	switch mod {
	case disp8:
		a.bytes(byte(rm.disp))
	case disp32:
		a.imm32(rm.disp)
	}
}

// sized returns the byte form of an opcode for size 1, and the next opcode otherwise.
func sized(opcode byte, size int) byte {
	if size == 1 {
		return opcode
	}
	return opcode + 1
}

// aluOp selects among the eight arithmetic instructions that share their encodings.
type aluOp byte

const (
	opAdd aluOp = 0
	opAnd aluOp = 4
	opSub aluOp = 5
	opCmp aluOp = 7
)

func (a *asm) Load(size int, dst x86.GPR, src operand)  { a.encode(size, dst, src, sized(0x8a, size)) }
func (a *asm) Store(size int, dst operand, src x86.GPR) { a.encode(size, src, dst, sized(0x88, size)) }
func (a *asm) Lea(size int, dst x86.GPR, src operand)   { a.encode(size, dst, src, 0x8d) }
func (a *asm) Xchg(r x86.GPR, other operand)            { a.encode(8, r, other, 0x87) }
func (a *asm) Inc(size int, dst operand)                { a.encode(size, 0, dst, sized(0xfe, size)) }
func (a *asm) JmpTo(target operand)                     { a.encode(4, 4, target, 0xff) }
func (a *asm) CallTo(target operand)                    { a.encode(4, 2, target, 0xff) }
func (a *asm) Xor(size int, dst operand, src x86.GPR)   { a.encode(size, src, dst, sized(0x30, size)) }
func (a *asm) Push(src x86.GPR)                         { a.inOpcode(0x50, src) }
func (a *asm) Pop(dst x86.GPR)                          { a.inOpcode(0x58, dst) }
func (a *asm) Ret()                                     { a.bytes(0xc3) }
func (a *asm) Nop()                                     { a.bytes(opcodeNop) }

// Setcc stores 1 or 0 in a byte of memory.
func (a *asm) Setcc(cond x86.Cond, dst operand) { a.encode(1, 0, dst, 0x0f, 0x90|byte(cond)) }

// LoadZX loads up to 8 bytes, zero-extended.
func (a *asm) LoadZX(size int, dst x86.GPR, src operand) {
	if size >= 4 {
		a.Load(size, dst, src)
		return
	}
	a.encode(4, dst, src, 0x0f, sized(0xb6, size))
}

// StoreImm stores 1, 4 or 8 bytes.
func (a *asm) StoreImm(size int, dst operand, v int32) {
	a.encode(size, 0, dst, sized(0xc6, size))
	if size == 1 {
		a.bytes(byte(v))
	} else {
		a.imm32(v)
	}
}

func (a *asm) ALU(op aluOp, size int, dst x86.GPR, src operand) {
	a.encode(size, dst, src, sized(byte(op)<<3|2, size))
}

// ALUImm needs an operand of 4 or 8 bytes unless v fits in one.
func (a *asm) ALUImm(op aluOp, size int, dst operand, v int32) {
	switch {
	case size == 1:
		a.encode(size, x86.GPR(op), dst, 0x80)
	case fitsInt8(v):
		a.encode(size, x86.GPR(op), dst, 0x83)
	default:
		a.encode(size, x86.GPR(op), dst, 0x81)
		a.imm32(v)
		return
	}
	a.bytes(byte(v))
}

func (a *asm) LoadImm64(dst x86.GPR, v uint64) {
	a.bytes(x86.PrefixREX|x86.RexW|byte(dst>>3), 0xb8|byte(dst&7))
	a.imm32(int32(v))
	a.imm32(int32(v >> 32))
}

// LeaLabel loads a label's host address, and returns the end of the instruction.
func (a *asm) LeaLabel(dst x86.GPR, of label) label {
	const ripRelative = 5
	a.bytes(x86.PrefixREX|x86.RexW|byte(dst>>3)*x86.RexR, 0x8d, byte(dst&7)<<3|ripRelative)
	return a.rel32(of)
}

func (a *asm) Bswap(r x86.GPR) { a.bytes(x86.PrefixREX|x86.RexW|byte(r>>3), 0x0f, 0xc8|byte(r&7)) }

// Lengths of the near jumps.
const (
	jmpLen = 5
	jccLen = 6
)

// Jmp, Jcc and Call return the end of the instruction, which is what patch takes.
func (a *asm) Jmp(to label) label  { a.bytes(0xe9); return a.rel32(to) }
func (a *asm) Call(to label) label { a.bytes(0xe8); return a.rel32(to) }

func (a *asm) Jcc(cond x86.Cond, to label) label {
	a.bytes(0x0f, 0x80|byte(cond))
	return a.rel32(to)
}

func (a *asm) rel32(to label) label {
	a.pos += 4
	a.patch(a.pos, to)
	return a.pos
}

func (a *asm) patch(end, to label) { a.setImm32(end, int32(to-end)) }

// destination reads back where the jump that ends at a label goes.
func (a *asm) destination(end label) label {
	return end + label(binary.LittleEndian.Uint32(a.code[end-4:]))
}

// JmpUnlessZero jumps if ECX (size 4) or RCX (size 8) is not zero. It leaves the flags alone.
func (a *asm) JmpUnlessZero(size int, to label) {
	if size == 4 {
		a.bytes(x86.PrefixAddrSize)
	}
	a.bytes(opcodeJrcxz, jmpLen)
	a.Jmp(to)
}

// JmpIfShort takes a branch that has only a short form, such as jrcxz or loop, to a distant label.
func (a *asm) JmpIfShort(to label, opcode ...byte) label {
	const shortJmp, shortJmpLen = 0xeb, 2
	a.bytes(opcode...)
	a.bytes(shortJmpLen, shortJmp, jmpLen)
	return a.Jmp(to)
}

func (a *asm) Shl(size int, dst operand, count byte) { a.shift(4, size, dst, count) }
func (a *asm) Shr(size int, dst operand, count byte) { a.shift(5, size, dst, count) }

func (a *asm) shift(extension x86.GPR, size int, dst operand, count byte) {
	a.encode(size, extension, dst, sized(0xc0, size))
	a.bytes(count)
}

const opcodeNop, opcodeJrcxz = 0x90, 0xe3

// Rewritten emits a guest instruction with another memory operand, whose registers must be among the first eight.
func (a *asm) Rewritten(inst *x86.Inst, rm operand) {
	raw, l := inst.Bytes(), inst.Layout
	a.prefixes(inst, rm)
	head := a.pos
	a.bytes(raw[l.Prefixes:l.ModRM]...)
	const vexNoXB = 0x60 // the X and B bits are inverted
	switch {
	case l.VEX == 3:
		a.code[head+1] |= vexNoXB
	case l.VEX == 0 && l.Opcode > l.Prefixes:
		a.code[head] &^= x86.RexX | x86.RexB
	}
	a.modRM(raw[l.ModRM]>>3, rm)
	a.bytes(raw[l.Rest:]...)
}

// Confined emits a guest instruction whose memory operand now wraps at 32 bits, inside the guest.
func (a *asm) Confined(inst *x86.Inst) {
	a.prefixes(inst, operand{gs: true, addr32: true})
	a.bytes(inst.Bytes()[inst.Layout.Prefixes:]...)
}

// prefixes emits the addressing prefixes of rm in place of the instruction's own.
func (a *asm) prefixes(inst *x86.Inst, rm operand) {
	a.addressPrefixes(rm)
	for _, prefix := range inst.Bytes()[:inst.Layout.Prefixes] {
		if !x86.IsSegmentPrefix(prefix) && prefix != x86.PrefixAddrSize {
			a.bytes(prefix)
		}
	}
}
