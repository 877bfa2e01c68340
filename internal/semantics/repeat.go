package semantics

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// stringKind returns movs, stos, lods, cmps or scas.
func (i *instruction) stringKind() string { return i.name[:len("movs")] }

func (i *instruction) repeats() bool {
	return i.HasPrefix(x86.PrefixRep) || i.HasPrefix(x86.PrefixRepNE)
}

func (i *instruction) stringRegisters() (uses, defs regSet) {
	switch i.stringKind() {
	case "movs", "cmps":
		uses, defs = rsi|rdi, rsi|rdi
	case "stos", "scas":
		uses, defs = rdi|rax, rdi
	default:
		uses, defs = rsi|rax, rsi|rax
	}
	if i.repeats() {
		return uses | rcx, defs | rcx
	}
	return uses, defs
}

// stringOp models a whole string instruction, with its pointers and its count pinned.
func (s *step) stringOp() {
	size, count := uint64(s.inst.MemBytes), s.word(1)
	if s.inst.repeats() {
		count = s.register(x86.RCX)
	}
	kind, length := s.inst.stringKind(), s.Mul(count, s.word(size))
	scans := kind == "cmps" || kind == "scas"
	if scans {
		length = s.word(size) // it ends where the data says
	}
	var from, to uint64
	if s.inst.defs&rsi != 0 {
		from = s.stringOperand(x86.RSI, length, false)
	}
	if s.inst.defs&rdi != 0 {
		to = s.stringOperand(x86.RDI, length, !scans)
	}
	s.pinLength(s.site, length, from)
	n := s.pin(s.site, PinLength, count)
	switch {
	case scans:
		s.compareStrings(from, to, n)
	case n == 0:
	case kind == "lods":
		s.set(sized(x86.RAX, 8*int(size)), s.load(from+(n-1)*s.stride(), int(size)))
	case kind == "movs":
		s.moveString(s.lowest(from, n), s.lowest(to, n), n*size)
	default:
		s.fillString(s.lowest(to, n), n)
	}
}

// stride is what a string instruction adds to its pointers, modulo 2^64.
func (s *step) stride() uint64 {
	if s.cpu.Flags&x86.DF != 0 {
		return -uint64(s.inst.MemBytes)
	}
	return uint64(s.inst.MemBytes)
}

// lowest returns the lowest address of n elements from addr on.
func (s *step) lowest(addr, n uint64) uint64 { return min(addr, addr+(n-1)*s.stride()) }

func (s *step) stringOperand(reg x86.GPR, length *expr.Term, write bool) uint64 {
	addr := s.register(reg)
	if s.cpu.Flags&x86.DF != 0 {
		s.report(s.Sub(s.Add(addr, s.word(uint64(s.inst.MemBytes))), length), length, write)
	} else {
		s.report(addr, length, write)
	}
	return s.pin(s.site, PinAddress, addr)
}

func (s *step) moveString(from, to, n uint64) {
	if !s.memory.marked(from, n) {
		return
	} else if n > maxLoaded {
		s.concretize(s.site, tooMuchData)
		return
	}
	cells := s.memory.cells(from, n)
	// Copying forward onto itself repeats the start, which decompressors rely on.
	if gap := to - from; gap < n && s.cpu.Flags&x86.DF == 0 && gap >= uint64(s.inst.MemBytes) {
		for i := gap; i < uint64(len(cells)); i++ {
			cells[i] = cells[i-gap]
		}
	}
	s.storeAddr, s.stored = to, cells
}

func (s *step) fillString(to, n uint64) {
	size := s.inst.MemBytes
	value := s.get(sized(x86.RAX, 8*size))
	if symbolic(value) && n <= maxFill {
		split(s.buffer[:size], value)
		s.storeAddr, s.stored = to, slices.Repeat(s.buffer[:size], int(n))
	} else if symbolic(value) {
		s.concretize(s.site, s.inst.Mnemonic())
	}
}

// compareStrings models cmps and scas. Each element but the last is assumed to let the instruction go on.
// The last sets the flags: if they are changed so that it would go on too, the next run shows the rest.
func (s *step) compareStrings(from, to, n uint64) {
	size := s.inst.MemBytes
	s.keepFlags()
	for ; n > 0; n-- {
		x := s.get(sized(x86.RAX, 8*size))
		if s.inst.stringKind() == "cmps" {
			x = s.load(from, size)
		}
		if _, ok := s.m.Memory().Readable(to, uint64(size)); !ok {
			return
		}
		y := s.load(to, size)
		goesOn := s.Eq(x, y)
		if s.inst.HasPrefix(x86.PrefixRepNE) {
			goesOn = s.Not(goesOn)
		}
		if n == 1 || !holds(goesOn) {
			s.subtract(x86.Status, x, y)
			return
		}
		s.assume(Assumption{Site: s.site, Cond: goesOn, Kind: Shape})
		from, to = from+s.stride(), to+s.stride()
	}
}
