package semantics

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// instruction is a decoded instruction with what the tracer needs to know of it.
type instruction struct {
	x86.Inst
	// name is the mnemonic, without the v of an AVX form.
	name string
	// model computes the instruction's terms. It is nil if the instruction has none.
	model func(*step)
	// uses holds the registers that are read, and defs those that are written. A register
	// that is written only in part, or only sometimes, is in both.
	uses, defs regSet
	// live holds the registers whose values may be needed from here on, once liveKnown.
	live      regSet
	liveKnown bool
	// passed and needed cache code.crossing for a call, once crossingKnown.
	passed, needed regSet
	crossingKnown  bool
}

// models maps mnemonics to their semantics. An SSE entry serves the AVX form too.
var models map[string]func(*step)

// The models reach back to this table through liveness, so it cannot have an initializer.
func init() {
	models = byName(integerModels(), bitModels(), controlModels(), laneModels(), shuffleModels(), floatModels())
}

func wordSet(list string) map[string]bool { return byName(map[string]bool{list: true}) }

var (
	// overwriting instructions do not read their destination. Nor do AVX and BMI forms.
	overwriting = wordSet(`mov movzx movsx movsxd movbe lea pop popcnt lzcnt tzcnt rdrand rdseed
		movaps movups movapd movupd movdqa movdqu lddqu movntdqa movd movq movddup movshdup movsldup
		pshufd pshuflw pshufhw pmovmskb movmskps movmskpd pextrb pextrw pextrd pextrq extractps
		cvtsd2si cvtss2si cvttsd2si cvttss2si cvtdq2ps cvtdq2pd cvtps2pd cvtpd2ps cvttps2dq cvttpd2dq`)
	// comparing instructions do not write their first operand.
	comparing = wordSet("comiss comisd ucomiss ucomisd ptest testps testpd pcmpestri pcmpestrm pcmpistri pcmpistrm")
	// cancelling instructions give a constant when both sources are one register.
	cancelling = wordSet("xor sub pxor xorps xorpd psubb psubw psubd psubq pcmpeqb pcmpeqw pcmpeqd pcmpeqq")
)

func analyze(decoded x86.Inst) *instruction {
	i := &instruction{Inst: decoded, name: decoded.Mnemonic()}
	if i.isVEX() && i.Op != x86asm.VZEROUPPER {
		i.name = strings.TrimPrefix(i.name, "v")
	}
	if i.Op == x86asm.NOP {
		return i
	}
	i.model = i.findModel()
	if _, isString := i.StringSize(); !isString {
		i.addOperands()
	}
	uses, defs := i.implicitRegisters()
	read, written := i.Flags()
	i.uses |= uses | flagSet(read)
	i.defs |= defs | flagSet(written)
	return i
}

func (i *instruction) isVEX() bool { return i.Layout.VEX != 0 }

// firstSource is the operand number of a binary vector operation's left side.
func (i *instruction) firstSource() int {
	if i.isVEX() {
		return 1
	}
	return 0
}

func (i *instruction) isMemory(n int) bool {
	_, ok := i.Args[n].(x86asm.Mem)
	return ok
}

func (i *instruction) isImmediate(n int) bool {
	_, ok := i.Args[n].(x86asm.Imm)
	return ok
}

func (i *instruction) findModel() func(*step) {
	if _, ok := i.StringSize(); ok {
		return (*step).stringOp
	}
	for _, arg := range i.Args {
		if r, ok := arg.(x86asm.Reg); ok && setOf(r) == 0 {
			return nil // x87, MMX, AVX-512 or a segment
		}
	}
	if _, ok := i.Cond(); ok {
		return (*step).conditional
	}
	return models[i.name]
}

func (i *instruction) addOperands() {
	for n, arg := range i.Args {
		switch arg := arg.(type) {
		case x86asm.Mem:
			i.uses |= setOf(arg.Base) | setOf(arg.Index)
		case x86asm.Reg:
			written := i.ArgAccess(n)&x86.Write != 0 && !comparing[i.name]
			if written {
				i.defs |= setOf(arg)
			}
			if !written || !i.overwrites(n) {
				i.uses |= setOf(arg)
			}
		}
	}
	if n := i.firstSource(); cancelling[i.name] && i.Args[n] == i.Args[n+1] && i.Size(0) >= 4 {
		i.uses, i.model = 0, nil
	}
}

// overwrites reports whether the old value of a written register operand has no part in the new one.
func (i *instruction) overwrites(n int) bool {
	switch {
	case i.Size(n) < 4:
		return false
	case i.isVEX():
		return !strings.HasPrefix(i.name, "f") && !strings.Contains(i.name, "gather") // fused multiply-add
	case i.Op == x86asm.MOVSS || i.Op == x86asm.MOVSD_XMM:
		return i.isMemory(1)
	case i.Op == x86asm.IMUL:
		return i.Args[2] != nil
	}
	return overwriting[i.name]
}

func (i *instruction) implicitRegisters() (uses, defs regSet) {
	if _, ok := i.StringSize(); ok {
		return i.stringRegisters()
	}
	switch i.name {
	case "mul", "imul", "div", "idiv":
		switch size := i.Size(0); {
		case i.Args[1] != nil:
			return 0, 0
		case size == 1:
			return rax, rax
		case size > 2 && strings.HasSuffix(i.name, "mul"):
			return rax, rax | rdx
		}
		return rax | rdx, rax | rdx
	case "cbw", "cwde", "cdqe", "cmpxchg", "lahf", "xlatb":
		return rax, rax
	case "cwd":
		return rax | rdx, rdx
	case "cdq", "cqo":
		return rax, rdx
	case "sahf":
		return rax, 0
	case "mulx":
		return rdx, 0
	case "leave":
		return rbp, rbp
	case "jrcxz", "jecxz":
		return rcx, 0
	case "loop", "loope", "loopne":
		return rcx, rcx
	case "cmpxchg8b", "cmpxchg16b":
		return rax | rbx | rcx | rdx, rax | rdx
	case "cpuid":
		return rax, rax | rbx | rcx | rdx
	case "rdtsc", "xgetbv":
		return 0, rax | rdx
	case "rdtscp":
		return 0, rax | rcx | rdx
	case "syscall":
		return rax | rdi | rsi | rdx | r10 | r8 | r9, rax | rcx | r11
	case "pcmpestri", "pcmpistri":
		return 0, rcx
	case "pcmpestrm", "pcmpistrm":
		return 0, xmm0
	case "zeroall", "fxrstor", "fxrstor64", "xrstor", "xrstor64":
		return 0, allVectors
	}
	return 0, 0
}

// stackAccess gives the bytes that the instruction reads or writes through the stack pointer.
func (i *instruction) stackAccess(cpu *x86.Regs) (addr, size uint64, access x86.Access) {
	size, sp := 8, cpu.GPR[x86.RSP]
	if i.DataSize == 16 && (i.Op == x86asm.PUSH || i.Op == x86asm.POP) {
		size = 2
	}
	switch i.Op {
	case x86asm.PUSH, x86asm.PUSHFQ, x86asm.CALL:
		return sp - size, size, x86.Write
	case x86asm.POP, x86asm.POPFQ, x86asm.RET:
		return sp, size, x86.Read
	case x86asm.LEAVE:
		return cpu.GPR[x86.RBP], size, x86.Read
	}
	return 0, 0, x86.NoAccess
}
