package semantics

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// lookahead bounds the instructions read to find the live registers at one address. A
// register whose fate is still open then counts as live, which costs time but no precision.
const lookahead = 128

// code decodes the guest's instructions, and finds out which registers they still need.
// It lasts from run to run.
type code struct {
	m       *vm.Machine
	decoded map[uint64]*instruction
	// afterCall holds the registers that count as live after any call. A handler of
	// exceptions may read those that are callee-saved, and no branch shows the way to it.
	afterCall regSet
}

// at returns the instruction at addr, or nil if there is none.
func (c *code) at(addr uint64) *instruction {
	text, ok := c.m.Memory().Readable(addr, x86.MaxLen)
	if !ok {
		text, _ = c.m.Memory().Readable(addr, min(x86.MaxLen, mem.PageSize-addr%mem.PageSize))
	}
	// A library that is loaded during a run may lie where another did in the last one.
	if i := c.decoded[addr]; i != nil && bytes.HasPrefix(text, i.Bytes()) {
		return i
	}
	decoded, err := x86.Decode(text, addr)
	if err != nil {
		return nil
	}
	i := analyze(decoded)
	c.decoded[addr] = i
	return i
}

// live returns the registers whose values code from addr on may read.
func (c *code) live(addr uint64) regSet {
	if i := c.at(addr); i != nil {
		return c.liveAt(i)
	}
	return 0
}

func (c *code) liveAt(i *instruction) regSet {
	if !i.liveKnown {
		search := liveSearch{code: c, seen: map[uint64]regSet{}}
		search.follow(i.Addr, allGeneral|allVectors|allFlags)
		i.live, i.liveKnown = search.live, true
	}
	return i.live
}

type liveSearch struct {
	*code
	seen  map[uint64]regSet
	steps int
	live  regSet
	// inCallee is set while a call is followed. What reaches the callee's return is needed only if the caller reads it.
	inCallee bool
}

// follow walks every path from addr until each open register has been read or overwritten.
func (s *liveSearch) follow(addr uint64, open regSet) {
	for {
		open &^= s.seen[addr] | s.live
		i := s.at(addr)
		if open == 0 || i == nil {
			return
		}
		s.seen[addr] |= open
		if s.steps++; i.liveKnown && !s.inCallee {
			s.live |= open & i.live
			return
		} else if s.steps > lookahead {
			s.live |= open
			return
		}
		s.live |= open & i.uses
		open &^= i.defs
		if addr, open = s.leave(i, open); open == 0 {
			return
		}
	}
}

// leave returns where the walk goes on after an instruction, and with which registers.
func (s *liveSearch) leave(i *instruction, open regSet) (uint64, regSet) {
	switch i.Flow() {
	case x86.FlowBranch:
		// Flags die within a few instructions on both sides, so they go first, before one side spends the budget.
		s.follow(i.Next(), open&allFlags)
		s.follow(i.Target(), open)
	case x86.FlowJump:
		return i.Target(), open
	case x86.FlowCall, x86.FlowIndirectCall:
		s.enter(i, open)
		s.live |= open & s.afterCall
		open &= s.survivors(i)
	case x86.FlowReturn:
		// What else the caller needs was parked at the call.
		if !s.inCallee {
			s.live |= open & resultRegs
		}
		open = 0
	case x86.FlowIndirectJump:
		s.live |= open &^ allFlags
		open = 0
	case x86.FlowStop:
		open = 0
	}
	return i.Next(), open
}

// enter finds which open registers a call passes as arguments that may be read.
func (s *liveSearch) enter(call *instruction, open regSet) {
	if !s.callsLocally(call) {
		s.live |= open & argumentRegs
		return
	}
	callee := liveSearch{s.code, map[uint64]regSet{}, s.steps, s.live, true}
	callee.follow(call.Target(), open&argumentRegs)
	s.steps, s.live = callee.steps, callee.live
}

// crossing returns the registers that the callee may read, and those that the caller may need afterwards.
func (c *code) crossing(call *instruction) (passed, needed regSet) {
	if !call.crossingKnown {
		search := liveSearch{code: c}
		search.enter(call, argumentRegs)
		call.passed, call.needed, call.crossingKnown = search.live, c.survivors(call)&c.live(call.Next())|c.afterCall, true
	}
	return call.passed, call.needed
}

// survivors returns the registers that a caller may rely on after a call. A compiler that
// sees the callee (gcc's -fipa-ra) keeps values in any register that the callee leaves alone.
func (c *code) survivors(call *instruction) regSet {
	if c.callsLocally(call) {
		return allGeneral | allVectors
	}
	return calleeSaved
}

// callsLocally reports whether a call is direct, and not to a PLT entry.
func (c *code) callsLocally(call *instruction) bool {
	if call.Flow() != x86.FlowCall {
		return false
	}
	first := c.at(call.Target())
	if first != nil && first.Op == x86asm.NOP { // endbr64
		first = c.at(first.Next())
	}
	return first != nil && first.Flow() != x86.FlowIndirectJump
}
