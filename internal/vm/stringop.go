package vm

import (
	"encoding/binary"
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// The string instructions, by their opcode without its size bit. Their destination
// takes no segment prefix, so they cannot be confined, and run here.
const (
	movs = 0xa4
	cmps = 0xa6
	stos = 0xaa
	lods = 0xac
	scas = 0xae
)

// stringOp is one execution of a string instruction.
type stringOp struct {
	opcode      byte
	size, count uint64
	backward    bool
	from        origin
}

func (op stringOp) usesSource() bool {
	return op.opcode == movs || op.opcode == cmps || op.opcode == lods
}
func (op stringOp) usesDestination() bool { return op.opcode != lods }

// extent returns the bytes that all elements from an address cover.
func (op stringOp) extent(addr uint64) access {
	size := min(op.count, mem.Limit) * op.size
	if op.backward {
		addr -= size - op.size
	}
	return access{addr: addr, size: size}
}

func (m *Machine) stringInstruction(inst *x86.Inst) action {
	gpr := &m.regs.GPR
	op := stringOp{
		opcode: inst.Bytes()[inst.Layout.Opcode] &^ 1, size: uint64(inst.MemBytes), count: 1,
		backward: m.regs.Flags&x86.DF != 0, from: origin{pc: inst.Addr},
	}
	repeats := inst.HasPrefix(x86.PrefixRep) || inst.HasPrefix(x86.PrefixRepNE)
	if repeats {
		op.count = gpr[x86.RCX]
	}
	reach := op
	if op.opcode == cmps || op.opcode == scas {
		reach.count = min(op.count, mem.PageSize) // these usually stop long before their count
	}
	if op.usesSource() && m.touchesSymbolic(reach.extent(gpr[x86.RSI])) || op.usesDestination() && m.touchesSymbolic(reach.extent(gpr[x86.RDI])) {
		return m.raise(Event{Kind: Touched})
	}

	done := op.count
	if !m.copyAtOnce(op) {
		for done = 0; done < op.count && !m.ended; {
			done++
			if equal, compared := m.stringElement(op); compared && equal == inst.HasPrefix(x86.PrefixRepNE) {
				break
			}
		}
	}
	if repeats {
		gpr[x86.RCX] -= done
	}
	m.regs.RIP = inst.Next()
	return redirect
}

// copyAtOnce carries out a forward stos, or a forward movs that does not read its own output.
func (m *Machine) copyAtOnce(op stringOp) bool {
	gpr := &m.regs.GPR
	source, destination := op.extent(gpr[x86.RSI]), op.extent(gpr[x86.RDI])
	if op.backward || op.opcode != stos && (op.opcode != movs || destination.addr-source.addr < source.size) {
		return false
	}
	destination.write = true
	if m.fillsShadow(op, destination) {
		gpr[x86.RDI] += destination.size
		return true
	}
	if op.opcode == movs {
		from, _ := m.view(source, op.from)
		to, _ := m.view(destination, op.from)
		copy(to, from)
		gpr[x86.RSI] += source.size
	} else {
		var element [8]byte
		binary.LittleEndian.PutUint64(element[:], gpr[x86.RAX])
		to, _ := m.view(destination, op.from)
		for done := copy(to, element[:op.size]); done < len(to); done *= 2 {
			copy(to[done:], to[:done])
		}
	}
	gpr[x86.RDI] += destination.size
	return true
}

func (m *Machine) stringElement(op stringOp) (equal, compared bool) {
	gpr, step := &m.regs.GPR, op.size
	if op.backward {
		step = -step
	}
	accumulator := [...]x86asm.Reg{x86asm.AL, x86asm.AX, x86asm.EAX, x86asm.RAX}[bits.TrailingZeros64(op.size)]
	value := m.regs.Get(accumulator)
	if op.usesSource() {
		value = m.load(gpr[x86.RSI], op.size, op.from)
		gpr[x86.RSI] += step
	}
	switch op.opcode {
	case lods:
		m.regs.Set(accumulator, value)
		return false, false
	case movs, stos:
		m.store(gpr[x86.RDI], op.size, value, op.from)
	default:
		other := m.load(gpr[x86.RDI], op.size, op.from)
		m.regs.Flags = m.regs.Flags&^x86.Status | subtractionFlags(value, other, op.size)
		equal, compared = value == other, true
	}
	gpr[x86.RDI] += step
	return equal, compared
}

// subtractionFlags returns the flags of cmp a, b.
func subtractionFlags(a, b, size uint64) (flags x86.Flags) {
	difference, sign := a-b, uint64(1)<<(8*size-1)
	set := func(flag x86.Flags, on bool) {
		if on {
			flags |= flag
		}
	}
	set(x86.CF, a < b)
	set(x86.PF, bits.OnesCount8(uint8(difference))%2 == 0)
	set(x86.AF, (a^b^difference)&0x10 != 0)
	set(x86.ZF, a == b)
	set(x86.SF, difference&sign != 0)
	set(x86.OF, (a^b)&(a^difference)&sign != 0)
	return flags
}
