package x86

import "golang.org/x/arch/x86/x86asm"

// Access says what an instruction does with an operand.
type Access uint8

// The kinds of access.
const (
	NoAccess  Access = 0
	Read      Access = 1
	Write     Access = 2
	ReadWrite        = Read | Write
)

// Memory returns the explicit memory operand. String instructions and the stack's implicit use have none.
func (i *Inst) Memory() (x86asm.Mem, bool) {
	if i.memArg < 0 {
		return x86asm.Mem{}, false
	}
	m, ok := i.Args[i.memArg].(x86asm.Mem)
	return m, ok
}

// Address returns the address of the explicit memory operand.
func (i *Inst) Address(r *Regs) uint64 {
	m, _ := i.Memory()
	addr := r.Get(m.Base) + r.Get(m.Index)*uint64(m.Scale) + uint64(m.Disp)
	if m.Base == x86asm.RIP {
		addr += i.Next()
	}
	if i.HasPrefix(PrefixAddrSize) {
		addr = uint64(uint32(addr))
	}
	if m.Segment == x86asm.FS {
		addr += r.FSBase
	}
	return addr
}

// IsFixedAddress reports whether a memory operand depends on no general-purpose register.
func IsFixedAddress(m x86asm.Mem) bool { return m.Index == 0 && (m.Base == 0 || m.Base == x86asm.RIP) }

// Size returns the size in bytes of the nth operand, or 0 unless it is memory or a general or vector register.
func (i *Inst) Size(n int) int {
	switch arg := i.Args[n].(type) {
	case x86asm.Mem:
		return i.MemBytes
	case x86asm.Reg:
		switch {
		case x86asm.X0 <= arg && arg <= x86asm.X31:
			return 16
		case x86asm.Y0 <= arg && arg <= x86asm.Y31:
			return 32
		}
		_, _, size, _ := Locate(arg)
		return size
	}
	return 0
}

// Access says what the instruction does with its explicit memory operand.
func (i *Inst) Access() Access {
	if i.memArg < 0 {
		return NoAccess
	}
	switch i.Op {
	case x86asm.LEA, x86asm.NOP, x86asm.CLFLUSH,
		x86asm.PREFETCHNTA, x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2, x86asm.PREFETCHW:
		return NoAccess
	}
	return i.ArgAccess(int(i.memArg))
}

// ArgAccess says what the instruction does with its nth operand. It is exact for
// memory; for a register it is exact only about whether that is written.
func (i *Inst) ArgAccess(n int) Access {
	switch {
	case i.Op == x86asm.XCHG || i.Op == x86asm.XADD:
		return ReadWrite
	case i.Op == x86asm.MULX && n == 1:
		return Write
	case n > 0:
		return Read
	}
	switch i.Op {
	case x86asm.ADD, x86asm.ADC, x86asm.SUB, x86asm.SBB, x86asm.AND, x86asm.OR, x86asm.XOR,
		x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.NOT, x86asm.BTS, x86asm.BTR, x86asm.BTC,
		x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ROL, x86asm.ROR, x86asm.RCL, x86asm.RCR, x86asm.SHLD, x86asm.SHRD,
		x86asm.CMPXCHG, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		return ReadWrite
	case x86asm.IMUL:
		if i.Args[1] != nil {
			return ReadWrite
		}
		return Read
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PUSH, x86asm.CALL, x86asm.JMP, x86asm.MUL, x86asm.DIV, x86asm.IDIV,
		x86asm.LDMXCSR, x86asm.VLDMXCSR, x86asm.FXRSTOR, x86asm.FXRSTOR64, x86asm.XRSTOR, x86asm.XRSTOR64,
		x86asm.FLD, x86asm.FILD, x86asm.FBLD, x86asm.FLDCW, x86asm.FLDENV, x86asm.FRSTOR,
		x86asm.FADD, x86asm.FSUB, x86asm.FSUBR, x86asm.FMUL, x86asm.FDIV, x86asm.FDIVR, x86asm.FCOM, x86asm.FCOMP,
		x86asm.FIADD, x86asm.FISUB, x86asm.FISUBR, x86asm.FIMUL, x86asm.FIDIV, x86asm.FIDIVR, x86asm.FICOM, x86asm.FICOMP:
		return Read
	}
	return Write
}

// StringSize returns the element size of movs, stos, lods, cmps or scas.
func (i *Inst) StringSize() (int, bool) {
	switch i.Op {
	case x86asm.MOVSB, x86asm.STOSB, x86asm.LODSB, x86asm.CMPSB, x86asm.SCASB:
		return 1, true
	case x86asm.MOVSW, x86asm.STOSW, x86asm.LODSW, x86asm.CMPSW, x86asm.SCASW:
		return 2, true
	case x86asm.MOVSD, x86asm.STOSD, x86asm.LODSD, x86asm.CMPSD, x86asm.SCASD:
		return 4, true
	case x86asm.MOVSQ, x86asm.STOSQ, x86asm.LODSQ, x86asm.CMPSQ, x86asm.SCASQ:
		return 8, true
	}
	return 0, false
}

// StackAccess returns what a push, pop, call, ret or leave does to the stack: at an offset from which register.
func (i *Inst) StackAccess() (base GPR, offset int64, size int, access Access) {
	size = 8
	if i.HasPrefix(PrefixDataSize) && i.Layout.REX&RexW == 0 {
		size = 2
	}
	switch i.Op {
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFQ:
		return RSP, int64(-size), size, Write
	case x86asm.POP, x86asm.POPF, x86asm.POPFQ:
		return RSP, 0, size, Read
	case x86asm.CALL:
		return RSP, -8, 8, Write
	case x86asm.RET:
		return RSP, 0, 8, Read
	case x86asm.LEAVE:
		return RBP, 0, 8, Read
	}
	return 0, 0, 0, NoAccess
}

// Names reports whether a register, at any width, is an operand or is part of one's address.
func (i *Inst) Names(reg GPR) bool {
	m, _ := i.Memory()
	return i.OperandIndex(reg) >= 0 || isReg(m.Base, reg) || isReg(m.Index, reg)
}

// OperandIndex returns the position of the first operand that is a register, at any width, or -1.
func (i *Inst) OperandIndex(reg GPR) int {
	for n, arg := range i.Args {
		if name, ok := arg.(x86asm.Reg); ok && isReg(name, reg) {
			return n
		}
	}
	return -1
}

func isReg(name x86asm.Reg, reg GPR) bool {
	found, _, _, ok := Locate(name)
	return ok && found == reg
}

// RegSet is a set of general-purpose registers.
type RegSet uint16

// Has reports whether a register is in the set.
func (s RegSet) Has(r GPR) bool { return s>>r&1 != 0 }

// ChangedRegisters returns the general-purpose registers that the instruction may write, and perhaps more.
func (i *Inst) ChangedRegisters() (changed RegSet) {
	if _, isString := i.StringSize(); isString {
		return ^changed
	}
	switch i.Op {
	case x86asm.SYSCALL, x86asm.CPUID, x86asm.RDTSC, x86asm.RDTSCP, x86asm.XGETBV, x86asm.XLATB, x86asm.ENTER, x86asm.LEAVE:
		return ^changed
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.CWD, x86asm.CDQ, x86asm.CQO, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		changed = 1<<RAX | 1<<RDX
	case x86asm.IMUL:
		if i.Args[1] == nil {
			changed = 1<<RAX | 1<<RDX
		}
	case x86asm.CBW, x86asm.CWDE, x86asm.CDQE, x86asm.LAHF, x86asm.CMPXCHG:
		changed = 1 << RAX
	case x86asm.LOOP, x86asm.LOOPE, x86asm.LOOPNE, x86asm.PCMPESTRI, x86asm.PCMPISTRI, x86asm.VPCMPESTRI, x86asm.VPCMPISTRI:
		changed = 1 << RCX
	}
	if _, _, _, access := i.StackAccess(); access != NoAccess {
		changed |= 1 << RSP
	}
	for n, arg := range i.Args {
		if name, ok := arg.(x86asm.Reg); ok && i.ArgAccess(n)&Write != 0 {
			if reg, _, _, ok := Locate(name); ok {
				changed |= 1 << reg
			}
		}
	}
	return changed
}
