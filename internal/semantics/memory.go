package semantics

import (
	"symfuzz/internal/expr"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/mem"
)

// cell is one byte of memory or of a vector register. It names a byte of a wider term
// rather than holding an 8-bit one, so that moving data builds no terms.
type cell struct {
	term  *expr.Term // nil for a concrete byte
	index uint8      // which byte of term, from the lowest
	value byte
}

// split spreads a term over cells, one for each of its bytes.
func split(cells []cell, term *expr.Term) {
	value := term.Value()
	if term.IsConst() {
		term = nil
	}
	for i := range cells {
		cells[i] = cell{term, uint8(i), byte(value >> (8 * i))}
	}
}

// join returns the little-endian number in one to eight cells.
func join(b *expr.Builder, cells []cell) *expr.Term {
	first, value, n := cells[0], uint64(cells[0].value), 1
	for n < len(cells) && cells[n].term == first.term && (first.term == nil || cells[n].index == first.index+uint8(n)) {
		value |= uint64(cells[n].value) << (8 * n)
		n++
	}
	var low *expr.Term
	if first.term == nil {
		low = b.Const(value, 8*n)
	} else {
		low = b.Extract(first.term, 8*int(first.index), 8*n)
	}
	if n == len(cells) {
		return low
	}
	return b.Concat(join(b, cells[n:]), low)
}

func anySymbolic(cells []cell) bool {
	for _, c := range cells {
		if c.term != nil {
			return true
		}
	}
	return false
}

// agree reports whether the symbolic cells have the values that the CPU computed.
func agree(cells []cell, actual []byte) bool {
	for i, c := range cells {
		if c.term != nil && c.value != actual[i] {
			return false
		}
	}
	return true
}

// inputRange returns the input bytes that cells hold, if they are one unchanged run of them.
func inputRange(b *expr.Builder, cells []cell) (Range, bool) {
	var r Range
	for i := range cells {
		term := join(b, cells[i:i+1])
		if i == 0 {
			r = Range{int(term.Imm()), len(cells)}
		}
		if term.Op() != expr.OpInput || int(term.Imm()) != r.Offset+i {
			return Range{}, false
		}
	}
	return r, len(cells) > 0
}

const (
	// chunkSize is small because symbolic bytes are scattered: a few in each stack frame and heap object.
	chunkSize = 256
	// redZone is how much below the stack pointer a function may use, in the System V ABI.
	redZone = 128
)

// memory holds the terms of symbolic bytes. The machine's marks are the truth about which
// bytes those are, since system calls and replaced functions clear marks and not cells.
type memory struct {
	m      *vm.Machine
	chunks map[uint64]*[chunkSize]cell
	// stackLow is at or below each marked byte of the main stack.
	stackLow uint64
	// loaded counts the bytes that were loaded since everything was last concrete.
	loaded int
}

func (s *memory) reset() {
	clear(s.chunks)
	s.stackLow, s.loaded = mem.StackTop, 0
}

// chunk returns the cells from addr to the end of its chunk.
func (s *memory) chunk(addr uint64) []cell {
	c := s.chunks[addr/chunkSize]
	if c == nil {
		c = new([chunkSize]cell)
		s.chunks[addr/chunkSize] = c
	}
	return c[addr%chunkSize:]
}

// marked reports whether any of n bytes may be symbolic. The range may be wild.
func (s *memory) marked(addr, n uint64) bool {
	return n > 0 && addr < mem.Limit && n <= mem.Limit-addr && s.m.Marked(addr, n)
}

// load fills cells from addr on. Unreadable memory gives zeros and false.
func (s *memory) load(cells []cell, addr uint64) bool {
	data, ok := s.m.Memory().Readable(addr, uint64(len(cells)))
	if !ok {
		clear(cells)
		return false
	}
	s.loaded += len(cells)
	var stored []cell
	for i, value := range data {
		at := addr + uint64(i)
		if i == 0 || at%chunkSize == 0 {
			stored = nil
			if c := s.chunks[at/chunkSize]; c != nil {
				stored = c[:]
			}
		}
		cells[i] = cell{value: value}
		if stored != nil {
			if c := stored[at%chunkSize]; c.term != nil && c.value == value && s.m.Marked(at, 1) {
				cells[i] = c
			}
		}
	}
	return true
}

// cells returns n bytes from addr on, or nil if they cannot be read.
func (s *memory) cells(addr, n uint64) []cell {
	if _, ok := s.m.Memory().Readable(addr, n); !ok {
		return nil
	}
	cells := make([]cell, n)
	s.load(cells, addr)
	return cells
}

// store records cells for bytes that the machine has already written.
func (s *memory) store(addr uint64, cells []cell) {
	for len(cells) > 0 {
		symbolic, n := cells[0].term != nil, 1
		for n < len(cells) && (cells[n].term != nil) == symbolic {
			n++
		}
		if symbolic {
			for done := 0; done < n; {
				done += copy(s.chunk(addr+uint64(done)), cells[done:n])
			}
			s.mark(addr, uint64(n))
		} else {
			s.m.Unmark(addr, uint64(n))
		}
		addr, cells = addr+uint64(n), cells[n:]
	}
}

func (s *memory) mark(addr, n uint64) {
	s.m.Mark(addr, n)
	if onMainStack(addr) {
		s.stackLow = min(s.stackLow, addr)
	}
}

// erase makes n bytes concrete.
func (s *memory) erase(addr, n uint64) {
	if s.marked(addr, n) {
		s.m.Unmark(addr, n)
	}
}

// eraseAll makes every byte concrete.
func (s *memory) eraseAll() {
	for number := range s.chunks {
		s.erase(number*chunkSize, chunkSize)
	}
	clear(s.chunks)
	s.loaded = 0
}

// eraseDeadStack makes the frames of finished calls concrete, or each later call that
// reused them would leave translated code once for every slot.
func (s *memory) eraseDeadStack(sp uint64) {
	if top := sp - redZone; onMainStack(top) && s.stackLow < top {
		s.m.Unmark(s.stackLow, top-s.stackLow)
		s.stackLow = top
	}
}

func onMainStack(addr uint64) bool {
	return mem.StackTop-mem.StackSize <= addr && addr < mem.StackTop
}
