package jit

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// translatable reports whether an instruction may run on the host's CPU. The rule is an
// allowlist over the opcode map: what is not known to stay within general, vector and x87
// registers and its one memory operand stops as Emulate. So does whatever would tell the
// guest something of the host, such as cpuid and rdtsc.
func translatable(inst *x86.Inst) bool {
	const addedBytes = 3 // two prefixes and a SIB byte
	m, hasMemory := inst.Memory()
	switch {
	case inst.Op == x86asm.NOP:
		return true
	case m.Segment == x86asm.GS, m.Segment != 0 && (m.Index >= x86asm.X0 || inst.Layout.Rest == 0):
		return false
	case hasMemory && inst.Len+addedBytes > x86.MaxLen && inst.Layout.Prefixes > 2:
		return false
	case (inst.Op == x86asm.PUSH || inst.Op == x86asm.POP) && inst.OperandIndex(x86.RSP) >= 0:
		return false
	case inst.Op == x86asm.XCHG && inst.Args[0] == x86asm.RBX && inst.Args[1] == x86asm.RBX:
		return false // it ends a request to Valgrind
	case inst.Flow() == x86.FlowStop, inst.Op == x86asm.XBEGIN, inst.Op == x86asm.XABORT:
		return false
	case inst.Flow() != x86.FlowNext && inst.HasPrefix(x86.PrefixDataSize) && inst.Layout.REX&x86.RexW == 0:
		return false // a 16-bit transfer, on which CPUs disagree
	}
	opcode := inst.Bytes()[inst.Layout.Opcode:inst.Layout.ModRM]
	switch {
	case inst.Layout.VEX != 0:
		return inst.Layout.VEX <= 3 && inst.Op != x86asm.VMASKMOVDQU && !usesRegister(inst, x86asm.K0, x86asm.K7)
	case len(opcode) == 1:
		return oneByteOpcodes.has(opcode[0])
	case len(opcode) == 3:
		return inst.Op != x86asm.INVPCID
	}
	switch inst.Op {
	case x86asm.LDMXCSR, x86asm.STMXCSR, x86asm.LFENCE, x86asm.MFENCE, x86asm.SFENCE, x86asm.CLFLUSH,
		x86asm.FXSAVE, x86asm.FXSAVE64, x86asm.FXRSTOR, x86asm.FXRSTOR64, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		return true
	}
	return twoByteOpcodes.has(opcode[1])
}

func usesRegister(inst *x86.Inst, first, last x86asm.Reg) bool {
	for _, arg := range inst.Args {
		if r, ok := arg.(x86asm.Reg); ok && first <= r && r <= last {
			return true
		}
	}
	return false
}

// usesWideFPU reports whether an instruction uses floating-point or vector state beyond XMM0 to XMM15 and the two control words.
func usesWideFPU(inst *x86.Inst) bool {
	const x87 = 0xd8 // and the seven opcodes after it
	switch inst.Op {
	case x86asm.FLDCW, x86asm.FNSTCW:
		return false
	case x86asm.FXSAVE, x86asm.FXSAVE64, x86asm.FXRSTOR, x86asm.FXRSTOR64:
		return true
	}
	return inst.Layout.VEX == 0 && inst.Bytes()[inst.Layout.Opcode]&^7 == x87 ||
		usesRegister(inst, x86asm.M0, x86asm.M7) || usesRegister(inst, x86asm.Y0, x86asm.Y31)
}

// opcodeRanges lists inclusive ranges of opcodes.
type opcodeRanges [][2]byte

func (ranges opcodeRanges) has(opcode byte) bool {
	for _, r := range ranges {
		if r[0] <= opcode && opcode <= r[1] {
			return true
		}
	}
	return false
}

var oneByteOpcodes = opcodeRanges{
	{0x00, 0x3d}, // arithmetic; the rest of these rows does not decode in 64-bit mode
	{0x50, 0x5f}, // push, pop
	{0x63, 0x63}, // movsxd
	{0x68, 0x6b}, // push, imul
	{0x70, 0x8b}, // jcc, arithmetic, test, xchg, mov
	{0x8d, 0x8d}, // lea
	{0x8f, 0x99}, // pop, xchg, cdqe, cqo
	{0x9b, 0x9b}, // fwait
	{0x9e, 0xa3}, // sahf, lahf, mov
	{0xa8, 0xa9}, // test
	{0xb0, 0xc3}, // mov, shifts, ret
	{0xc6, 0xc7}, // mov
	{0xc9, 0xc9}, // leave
	{0xd0, 0xd3}, // shifts
	{0xd8, 0xe3}, // x87, loop, jrcxz
	{0xe8, 0xe9}, // call, jmp
	{0xeb, 0xeb}, // jmp
	{0xf5, 0xf9}, // cmc, multiplication and division, clc, stc
	{0xfc, 0xff}, // cld, std, inc, dec, call, jmp, push
}

// twoByteOpcodes follow 0F.
var twoByteOpcodes = opcodeRanges{
	{0x0d, 0x0d}, // prefetchw
	{0x10, 0x18}, // SSE moves, prefetch
	{0x28, 0x2f}, // SSE moves, conversions, comparisons
	{0x40, 0x77}, // cmovcc, SSE, MMX
	{0x7c, 0x9f}, // SSE, jcc, setcc
	{0xa3, 0xa5}, // bt, shld
	{0xab, 0xad}, // bts, shrd
	{0xaf, 0xb1}, // imul, cmpxchg
	{0xb3, 0xb3}, // btr
	{0xb6, 0xb8}, // movzx, popcnt
	{0xba, 0xc6}, // bit tests and scans, movsx, xadd, SSE
	{0xc8, 0xf6}, // bswap, SSE
	{0xf8, 0xfe}, // SSE; F7 is maskmov, which writes through RDI
}
