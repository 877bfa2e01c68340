package jit

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// decoder caches the instructions that translations were made from, and notices when they change.
type decoder struct {
	insts map[uint32]*x86.Inst
	pages map[uint64][]*x86.Inst // by the page in which they start
	stale bool                   // a mark has changed in translated code
}

func (d *decoder) reset() {
	*d = decoder{insts: map[uint32]*x86.Inst{}, pages: map[uint64][]*x86.Inst{}}
}

func (c *CPU) executable(addr uint64) bool {
	perm, _ := c.space.Perm(addr)
	return perm&mem.Exec != 0
}

// Decode returns the instruction at an address, which the caller must not change.
func (c *CPU) Decode(addr uint64) (*x86.Inst, error) {
	if !c.executable(addr) {
		return nil, x86.ErrInvalid
	}
	if inst, ok := c.insts[uint32(addr)]; ok {
		return inst, nil
	}
	code := c.space.RestOfPage(addr)
	if len(code) < x86.MaxLen && c.executable(addr+x86.MaxLen) {
		code, _ = c.space.Readable(addr, x86.MaxLen)
	}
	inst, err := x86.Decode(code, addr)
	if err != nil {
		return nil, err
	}
	c.insts[uint32(addr)] = &inst
	c.pages[mem.PageDown(addr)] = append(c.pages[mem.PageDown(addr)], &inst)
	return &inst, nil
}

func (c *CPU) differs(inst *x86.Inst) bool {
	now, readable := c.space.Readable(inst.Addr, uint64(inst.Len))
	return readable && !bytes.Equal(now, inst.Bytes())
}

// changed reports whether the straight code in a range is no longer what was translated.
func (c *CPU) changed(addr, end uint64) bool {
	for inst := c.insts[uint32(addr)]; inst != nil && inst.Addr < end; inst = c.insts[uint32(inst.Next())] {
		if c.differs(inst) {
			return true
		}
	}
	return false
}

// dropStaleCode flushes if memory has become executable with other code than before.
// A library that every run loads at the same place keeps its translations.
func (c *CPU) dropStaleCode() {
	for _, span := range c.space.NewCode() {
		for page := span.Addr; page < span.Addr+span.Size && !c.stale; page += mem.PageSize {
			for _, inst := range c.pages[page] {
				c.stale = c.stale || c.differs(inst)
			}
		}
	}
	if c.stale {
		c.flush()
	}
}

// lookahead is how many instructions the search for a use of the flags may visit.
const lookahead = 32

// flagsLive reports whether the status flags might be read, from pc on, before
// they are written. Like the ABI, it takes calls and returns to clobber them.
func (c *CPU) flagsLive(pc uint64) bool {
	budget := lookahead
	return c.mayRead(pc, x86.Status, &budget)
}

func (c *CPU) mayRead(pc uint64, flags x86.Flags, budget *int) bool {
	for ; flags != 0; *budget-- {
		if c.marks[uint32(pc)].replaced {
			return false
		}
		inst, err := c.Decode(pc)
		if err != nil || *budget <= 0 {
			return true
		}
		read, written := inst.Flags()
		if read&flags != 0 {
			return true
		}
		flags &^= written
		pc = inst.Next()
		switch inst.Flow() {
		case x86.FlowCall, x86.FlowIndirectCall, x86.FlowReturn, x86.FlowStop:
			return false
		case x86.FlowIndirectJump:
			return !throughGOT(inst)
		case x86.FlowJump:
			pc = inst.Target()
		case x86.FlowBranch:
			if *budget--; c.mayRead(inst.Target(), flags, budget) {
				return true
			}
		}
	}
	return false
}

// throughGOT reports whether an indirect transfer takes its target from a fixed place, as a call to a library does.
func throughGOT(inst *x86.Inst) bool {
	m, ok := inst.Memory()
	return ok && m.Base == x86asm.RIP && m.Segment == 0
}
