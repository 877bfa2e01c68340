package vm

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// Many harnesses build a parser or an interpreter before they look at their arguments. For Config.DeferSnapshot, the harness is
// called with placeholders, and stepped for as long as it only copies them whole. Each run then fills in the copies.

const (
	// The placeholders are no address, no text and no constant that a program would have.
	dataPlaceholder, sizePlaceholder uint64 = 0xd3a7_9c41_e5b8_f2c6, 0xb9e4_d7a2_8cf1_93e7
	// maxDeferral bounds the steps, at a few tenths of a second.
	maxDeferral = 1 << 20
)

// deferrableCalls has the number of arguments of the system calls that set-up code makes, and that read no memory but a path.
var deferrableCalls = map[uint64]int{
	unix.SYS_TIME: 1, unix.SYS_CLOCK_GETTIME: 2, unix.SYS_GETTIMEOFDAY: 2, unix.SYS_GETRANDOM: 3, unix.SYS_GETPID: 0,
	unix.SYS_OPENAT: 3, unix.SYS_NEWFSTATAT: 4, unix.SYS_FSTAT: 2, unix.SYS_READ: 3, unix.SYS_LSEEK: 3, unix.SYS_CLOSE: 1,
	unix.SYS_MMAP: 6, unix.SYS_MUNMAP: 2, unix.SYS_FUTEX: 3,
}

// deferral is what a machine knows of the placeholders.
type deferral struct {
	deferred bool
	holders  []uint64 // the places in memory to which one was copied
}

func isPlaceholder(word uint64) bool { return word == dataPlaceholder || word == sizePlaceholder }

// deferSnapshot runs on from the driver's request for the input.
func (m *Machine) deferSnapshot() {
	m.deferred = true
	m.Step()
	var buf [2]access
	for steps := 0; steps < maxDeferral && !m.ended; steps++ {
		inst, err := m.Inst()
		if err != nil || m.needsInput(inst) {
			break
		}
		accesses := m.accesses(inst, buf[:0])
		m.Step()
		m.holders = slices.DeleteFunc(m.holders, func(addr uint64) bool { return !m.hasPlaceholderAt(addr) })
		for _, a := range accesses {
			for addr := a.addr; a.write && addr+pointerSize <= a.addr+a.size; addr += pointerSize {
				if m.hasPlaceholderAt(addr) && !slices.Contains(m.holders, addr) {
					m.holders = append(m.holders, addr)
				}
			}
		}
	}
	// Filling in the frames of calls that are over would only make more pages dirty.
	sp := m.regs.GPR[x86.RSP]
	m.holders = slices.DeleteFunc(m.holders, func(addr uint64) bool { return addr < sp-program.RedZone && isMainStack(addr) && isMainStack(sp) })
}

func (m *Machine) hasPlaceholderAt(addr uint64) bool {
	word, _ := m.space.Load64(addr)
	return isPlaceholder(word)
}

// needsInput reports whether the instruction at RIP may do more with a placeholder than to copy or overwrite it.
func (m *Machine) needsInput(inst *x86.Inst) bool {
	gpr := &m.regs.GPR
	if number, replaced := m.cpu.Replacement(m.regs.RIP); replaced && number < resolverBit {
		return m.callNeedsInput(m.replacement(int(number)))
	}
	if size, isString := inst.StringSize(); isString {
		op := stringOp{opcode: inst.Bytes()[inst.Layout.Opcode] &^ 1, size: uint64(size), count: max(gpr[x86.RCX], 1), backward: m.regs.Flags&x86.DF != 0}
		return m.anyHoldsPlaceholder(x86.RCX, x86.RDI) || op.opcode != movs && m.anyHoldsPlaceholder(x86.RAX) ||
			op.usesSource() && (m.anyHoldsPlaceholder(x86.RSI) || m.readsPlaceholder(op.extent(gpr[x86.RSI]), false)) ||
			(op.opcode == cmps || op.opcode == scas) && m.readsPlaceholder(op.extent(gpr[x86.RDI]), false)
	}
	if inst.Op == x86asm.SYSCALL {
		arguments, known := deferrableCalls[gpr[x86.RAX]]
		return !known || m.anyHoldsPlaceholder([]x86.GPR{x86.RDI, x86.RSI, x86.RDX, x86.R10, x86.R8, x86.R9}[:arguments]...)
	}
	operand, _ := inst.Memory()
	if inst.Op != x86asm.NOP && (isPlaceholder(m.regs.Get(operand.Base)) || isPlaceholder(m.regs.Get(operand.Index))) {
		return true
	}
	copies := copiesWords(inst)
	var buf [2]access
	for _, a := range m.accesses(inst, buf[:0]) {
		if !a.write && m.readsPlaceholder(a, copies) {
			return true
		}
	}
	return !copies && m.usesPlaceholder(inst)
}

// callNeedsInput is needsInput for a replaced function.
func (m *Machine) callNeedsInput(r *replacement) bool {
	gpr := &m.regs.GPR
	a, b, n := gpr[x86.RDI], gpr[x86.RSI], gpr[x86.RDX]
	switch r.name {
	case "malloc", "free", "strlen":
		return isPlaceholder(a)
	case "calloc", "strcpy", "strcmp", "strchr":
		return isPlaceholder(a) || isPlaceholder(b)
	case "realloc":
		old, _ := m.heap.Lookup(a)
		return isPlaceholder(a) || isPlaceholder(b) || m.readsPlaceholder(access{addr: old.Addr, size: old.Size}, false)
	}
	if m.anyHoldsPlaceholder(x86.RDI, x86.RSI, x86.RDX) || r.symbol != string(r.name) && m.anyHoldsPlaceholder(x86.RCX) {
		return true
	}
	return r.name != "memset" && strings.Contains(string(r.name), "mem") &&
		(m.readsPlaceholder(access{addr: a, size: n}, false) || m.readsPlaceholder(access{addr: b, size: n}, false))
}

func (m *Machine) anyHoldsPlaceholder(regs ...x86.GPR) bool {
	return slices.ContainsFunc(regs, func(r x86.GPR) bool { return isPlaceholder(m.regs.GPR[r]) })
}

// readsPlaceholder reports whether an access touches one. If it copies words, only a part of one counts.
func (m *Machine) readsPlaceholder(a access, copies bool) bool {
	return slices.ContainsFunc(m.holders, func(addr uint64) bool {
		touches := addr-a.addr < a.size || a.addr-addr < pointerSize
		return touches && (!copies || (addr-a.addr)%pointerSize != 0)
	})
}

// copiesWords reports whether an instruction only moves whole words about.
func copiesWords(inst *x86.Inst) bool {
	switch inst.Op {
	case x86asm.MOV, x86asm.PUSH, x86asm.POP:
		return inst.Size(0) == pointerSize
	case x86asm.MOVQ, x86asm.MOVUPS, x86asm.MOVAPS, x86asm.MOVDQU, x86asm.MOVDQA, x86asm.PUNPCKLQDQ, x86asm.MOVLHPS, x86asm.MOVHPS:
		return !slices.ContainsFunc(inst.Args[:], func(arg x86asm.Arg) bool { r, ok := arg.(x86asm.Reg); return ok && x86asm.M0 <= r && r <= x86asm.M7 })
	case x86asm.LEAVE:
		return true
	}
	return false
}

// usesPlaceholder reports whether an instruction may read one from a register.
func (m *Machine) usesPlaceholder(inst *x86.Inst) bool {
	read, used := inst.Args[:], inst.ChangedRegisters()
	switch inst.Op {
	case x86asm.NOP:
		return false
	case x86asm.XOR, x86asm.XORPS, x86asm.PXOR:
		if inst.Args[0] == inst.Args[1] && inst.Size(0) >= 4 {
			return false
		}
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA:
		if inst.Size(0) >= 4 {
			read, used = read[1:], 0
		}
	case x86asm.MULX, x86asm.JRCXZ, x86asm.JECXZ, x86asm.SAHF, x86asm.PCMPESTRI, x86asm.PCMPESTRM, x86asm.VPCMPESTRI, x86asm.VPCMPESTRM, x86asm.FXSAVE, x86asm.FXSAVE64:
		return true
	}
	for _, arg := range read {
		name, _ := arg.(x86asm.Reg)
		if r, _, _, ok := x86.Locate(name); ok {
			used |= 1 << r
		} else if x86asm.X0 <= name && name <= x86asm.X15 && m.vectorHoldsPlaceholder(int(name-x86asm.X0)) ||
			x86asm.Y0 <= name && name <= x86asm.Y15 && m.vectorHoldsPlaceholder(int(name-x86asm.Y0)) {
			return true
		}
	}
	for r, word := range m.regs.GPR {
		if isPlaceholder(word) && used.Has(x86.GPR(r)) {
			return true
		}
	}
	return false
}

func (m *Machine) vectorHoldsPlaceholder(n int) bool {
	v := m.regs.Vector(n)
	return isPlaceholder(binary.LittleEndian.Uint64(v[:])) || isPlaceholder(binary.LittleEndian.Uint64(v[pointerSize:]))
}

// fillPlaceholders gives a run its input.
func (m *Machine) fillPlaceholders() {
	data, size := m.placeInput(0)
	filled := func(word uint64) uint64 {
		switch word {
		case dataPlaceholder:
			return data
		case sizePlaceholder:
			return size
		}
		return word
	}
	for r, word := range m.regs.GPR {
		m.regs.GPR[r] = filled(word)
	}
	const vectorBytes = 16 * 16
	for lanes := m.regs.FPU[x86.XMMOffset:][:vectorBytes]; len(lanes) > 0; lanes = lanes[pointerSize:] {
		if word := binary.LittleEndian.Uint64(lanes); isPlaceholder(word) {
			binary.LittleEndian.PutUint64(lanes, filled(word))
		}
	}
	for _, addr := range m.holders {
		word, _ := m.space.Load64(addr)
		m.space.Store64(addr, filled(word))
	}
}
