package vm

import (
	"fmt"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// emulate carries out an instruction that may not run on the host's CPU, given the branch that has just led to it, or 0.
func (m *Machine) emulate(branch uint64) action {
	inst, err := m.Inst()
	if err != nil {
		m.fail(err)
		return pause
	}
	m.noteRoutineCalls()
	if inst.Op == x86asm.SYSCALL {
		return m.syscall(inst)
	}
	if inst.Op == x86asm.UD0 || inst.Op == x86asm.UD1 || inst.Op == x86asm.UD2 {
		m.trap(inst, branch)
		return pause
	}
	m.charge(emulationCost)
	if _, isString := inst.StringSize(); isString && !inst.HasPrefix(x86.PrefixAddrSize) && !inst.HasPrefix(x86.PrefixFS) {
		return m.stringInstruction(inst)
	}
	var buf [2]access
	for _, a := range m.accesses(inst, buf[:0]) {
		if m.touchesSymbolic(a) {
			return m.raise(Event{Kind: Touched})
		}
	}
	m.execute(inst)
	m.regs.RIP = inst.Next()
	return redirect
}

// settableFlags are those that popf changes in the host's CPU.
const settableFlags = x86.Status | x86.DF

func (m *Machine) userFlags() x86.Flags {
	const alwaysSet = 0x202 // bit 1, and interrupts enabled
	return m.regs.Flags&settableFlags | m.regs.InertFlags | alwaysSet
}

func (m *Machine) execute(inst *x86.Inst) {
	gpr, from := &m.regs.GPR, origin{pc: inst.Addr}
	_, _, size, _ := inst.StackAccess()
	push := func(value uint64) {
		m.store(gpr[x86.RSP]-uint64(size), uint64(size), value, from)
		gpr[x86.RSP] -= uint64(size)
	}
	pop := func() uint64 {
		value := m.load(gpr[x86.RSP], uint64(size), from)
		gpr[x86.RSP] += uint64(size)
		return value
	}
	operand, _ := inst.Args[0].(x86asm.Reg)
	switch op := inst.Op; {
	case op == x86asm.CPUID:
		eax, ebx, ecx, edx := m.cpuid(uint32(gpr[x86.RAX]), uint32(gpr[x86.RCX]))
		gpr[x86.RAX], gpr[x86.RBX], gpr[x86.RCX], gpr[x86.RDX] = uint64(eax), uint64(ebx), uint64(ecx), uint64(edx)
	case op == x86asm.XGETBV:
		gpr[x86.RAX], gpr[x86.RDX] = uint64(m.stateComponents()), 0
	case (op == x86asm.XSAVE || op == x86asm.XSAVE64) && m.needsV3:
		data, _ := m.view(access{inst.Address(m.regs), uint64(len(m.regs.FPU)), true}, from)
		copy(data, m.regs.FPU[:])
	case (op == x86asm.XRSTOR || op == x86asm.XRSTOR64) && m.needsV3:
		// The loader uses these to keep the vector registers while it binds a symbol.
		var saved x86.Regs
		data, _ := m.view(access{inst.Address(m.regs), uint64(len(saved.FPU)), false}, from)
		copy(saved.FPU[:], data)
		for n := range 16 {
			m.regs.SetVector(n, saved.Vector(n))
		}
	case op == x86asm.RDTSCP:
		gpr[x86.RCX] = 0
		fallthrough
	case op == x86asm.RDTSC:
		now := m.kernel.Now()
		gpr[x86.RAX], gpr[x86.RDX] = uint64(uint32(now)), now>>32
	case op == x86asm.RDRAND || op == x86.RDSEED:
		const goldenRatio = 0x9e3779b97f4a7c15
		m.regs.Set(operand, m.kernel.Now()*goldenRatio)
		m.regs.Flags = m.regs.Flags&^x86.Status | x86.CF
	case op == x86asm.RDFSBASE:
		m.regs.Set(operand, m.regs.FSBase)
	case op == x86asm.XCHG && operand == x86asm.RBX && inst.Args[1] == x86asm.RBX:
		m.clientRequest(inst.Addr)
	case op == x86asm.XLATB:
		m.regs.Set(x86asm.AL, m.load(gpr[x86.RBX]+m.regs.Get(x86asm.AL), 1, from))
	case op == x86asm.PUSHF || op == x86asm.PUSHFQ:
		push(uint64(m.userFlags()))
	case op == x86asm.POPF || op == x86asm.POPFQ:
		flags := x86.Flags(pop())
		if m.regs.Flags = flags & settableFlags; op == x86asm.POPFQ {
			m.regs.InertFlags = flags & (x86.AC | x86.ID)
		}
	case op == x86asm.PUSH && operand == x86asm.RSP:
		push(gpr[x86.RSP])
	case op == x86asm.POP && operand == x86asm.RSP:
		gpr[x86.RSP] = pop()
	case op == x86asm.ICEBP || op == x86asm.INT && inst.Args[0] == x86asm.Imm(3):
		m.crash(Error{Kind: TRAP}, from)
	case op == x86asm.HLT:
		m.crash(Error{Kind: SEGV, Detail: "the program ran hlt"}, from)
	default:
		m.cannotRun(inst.Addr, "the instruction "+inst.Mnemonic()+" is not supported in this form")
	}
}

// invalidInstruction ends a run at bytes that the decoder does not know. They
// may be an instruction all the same, so this is never the program's error.
func (m *Machine) invalidInstruction() {
	code := m.space.RestOfPage(m.regs.RIP)
	m.cannotRun(m.regs.RIP, fmt.Sprintf("the bytes % x start no known instruction", code[:min(len(code), 8)]))
}

func (m *Machine) cannotRun(pc uint64, why string) {
	loc, ok := m.Locate(pc)
	where := fmt.Sprintf("%#x", pc)
	if ok {
		where = loc.String()
	}
	m.fail(fmt.Errorf("cannot run the code at %s: %s; build the program for -march=x86-64-v3 or lower", where, why))
}
