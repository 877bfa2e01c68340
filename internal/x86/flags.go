package x86

import "golang.org/x/arch/x86/x86asm"

// Flags holds bits of RFLAGS.
type Flags uint64

// The flags that user code works with.
const (
	CF Flags = 1 << 0
	PF Flags = 1 << 2
	AF Flags = 1 << 4
	ZF Flags = 1 << 6
	SF Flags = 1 << 7
	DF Flags = 1 << 10
	OF Flags = 1 << 11
	AC Flags = 1 << 18
	ID Flags = 1 << 21

	// Status is the set of flags that arithmetic sets.
	Status = CF | PF | AF | ZF | SF | OF
)

// Flags returns the status flags that the instruction reads, and those that it
// may write or leave undefined. One that is written only for some operands, as
// by a shift whose count may be zero, also counts as read.
func (i *Inst) Flags() (read, written Flags) {
	if cond, ok := i.Cond(); ok {
		return cond.Reads(), 0
	}
	switch i.Op {
	case x86asm.ADD, x86asm.SUB, x86asm.CMP, x86asm.NEG, x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.TEST,
		x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.XADD, x86asm.CMPXCHG,
		x86asm.BSF, x86asm.BSR, x86asm.TZCNT, x86asm.LZCNT, x86asm.POPCNT, x86asm.RDRAND, RDSEED,
		x86asm.ANDN, x86asm.BEXTR, x86asm.BLSI, x86asm.BLSMSK, x86asm.BLSR, x86asm.BZHI,
		x86asm.COMISS, x86asm.COMISD, x86asm.UCOMISS, x86asm.UCOMISD,
		x86asm.VCOMISS, x86asm.VCOMISD, x86asm.VUCOMISS, x86asm.VUCOMISD,
		x86asm.FCOMI, x86asm.FCOMIP, x86asm.FUCOMI, x86asm.FUCOMIP,
		x86asm.PTEST, x86asm.VPTEST, x86asm.VTESTPS, x86asm.VTESTPD,
		x86asm.PCMPESTRI, x86asm.PCMPESTRM, x86asm.PCMPISTRI, x86asm.PCMPISTRM,
		x86asm.VPCMPESTRI, x86asm.VPCMPESTRM, x86asm.VPCMPISTRI, x86asm.VPCMPISTRM,
		x86asm.POPF, x86asm.POPFQ:
		return 0, Status
	case x86asm.ADC, x86asm.SBB:
		return CF, Status
	case x86asm.INC, x86asm.DEC:
		return 0, Status &^ CF
	case x86asm.BT, x86asm.BTS, x86asm.BTR, x86asm.BTC:
		return 0, Status &^ ZF
	case x86asm.SHL, x86asm.SHR, x86asm.SAR:
		return i.shiftFlags(i.Args[1], Status)
	case x86asm.SHLD, x86asm.SHRD:
		return i.shiftFlags(i.Args[2], Status)
	case x86asm.ROL, x86asm.ROR:
		return i.shiftFlags(i.Args[1], CF|OF)
	case x86asm.RCL, x86asm.RCR:
		return CF | OF, CF | OF
	case ADCX, x86asm.CMC:
		return CF, CF
	case ADOX:
		return OF, OF
	case x86asm.CLC, x86asm.STC:
		return 0, CF
	case x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		return 0, ZF
	case x86asm.SAHF:
		return 0, Status &^ OF
	case x86asm.LAHF:
		return Status &^ OF, 0
	case x86asm.LOOPE, x86asm.LOOPNE:
		return ZF, 0
	case x86asm.FCMOVB, x86asm.FCMOVBE, x86asm.FCMOVE, x86asm.FCMOVU,
		x86asm.FCMOVNB, x86asm.FCMOVNBE, x86asm.FCMOVNE, x86asm.FCMOVNU:
		return CF | ZF | PF, 0
	case x86asm.PUSHF, x86asm.PUSHFQ:
		return Status, 0
	case x86asm.CMPSB, x86asm.CMPSW, x86asm.CMPSD, x86asm.CMPSQ, x86asm.SCASB, x86asm.SCASW, x86asm.SCASD, x86asm.SCASQ:
		return Status, Status
	}
	return 0, 0
}

func (i *Inst) shiftFlags(count x86asm.Arg, affected Flags) (read, written Flags) {
	imm, ok := count.(x86asm.Imm)
	switch {
	case !ok:
		return affected, affected
	case imm&31 == 0 && (i.DataSize != 64 || imm&63 == 0 || i.Size(0) != 8):
		return 0, 0
	}
	return 0, affected
}
