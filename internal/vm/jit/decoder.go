package jit

import (
	"bytes"
	"slices"
	"sync"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// codePage holds the instructions that start in one page.
type codePage struct {
	addr  uint64
	index [mem.PageSize]uint16 // by offset: the place in insts, from 1
	insts []*x86.Inst
}

const recentPages = 256

// decoder caches the instructions that translations were made from, and notices when they change.
type decoder struct {
	pages  map[uint64]*codePage
	recent [recentPages]*codePage // in front of pages
	stale  bool                   // a mark has changed in translated code
}

func (d *decoder) forgetInstructions() { *d = decoder{pages: map[uint64]*codePage{}} }

// decoded returns the instruction at an address, or nil if that has not been decoded.
func (d *decoder) decoded(addr uint64) *x86.Inst {
	page := d.recent[addr/mem.PageSize%recentPages]
	if page == nil || page.addr != mem.PageDown(addr) {
		if page = d.pages[mem.PageDown(addr)]; page == nil {
			return nil
		}
		d.recent[addr/mem.PageSize%recentPages] = page
	}
	if page.index[addr%mem.PageSize] == 0 {
		return nil
	}
	return page.insts[page.index[addr%mem.PageSize]-1]
}

func (d *decoder) add(inst *x86.Inst) {
	page := d.pages[mem.PageDown(inst.Addr)]
	if page == nil {
		page = &codePage{addr: mem.PageDown(inst.Addr)}
		d.pages[mem.PageDown(inst.Addr)] = page
	}
	page.insts = append(page.insts, inst)
	page.index[inst.Addr%mem.PageSize] = uint16(len(page.insts))
}

// known holds the latest instruction decoded at each address by any CPU. Decoding is most
// of a machine's start-up, and a campaign starts the same program again and again.
var known = struct {
	sync.Mutex
	insts map[uint64]*x86.Inst
}{insts: map[uint64]*x86.Inst{}}

func decodeShared(code []byte, addr uint64) (*x86.Inst, error) {
	known.Lock()
	defer known.Unlock()
	if inst := known.insts[addr]; inst != nil && bytes.HasPrefix(code, inst.Bytes()) {
		return inst, nil
	}
	inst, err := x86.Decode(code, addr)
	if err != nil {
		return nil, err
	}
	known.insts[addr] = &inst
	return &inst, nil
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
	if inst := c.decoded(addr); inst != nil {
		return inst, nil
	}
	code := c.space.RestOfPage(addr)
	if len(code) < x86.MaxLen && c.executable(addr+x86.MaxLen) {
		code, _ = c.space.Readable(addr, x86.MaxLen)
	}
	inst, err := decodeShared(code, addr)
	if err == nil {
		c.add(inst)
	}
	return inst, err
}

func (c *CPU) differs(inst *x86.Inst) bool {
	now, readable := c.space.Readable(inst.Addr, uint64(inst.Len))
	return readable && !bytes.Equal(now, inst.Bytes())
}

// changed reports whether the straight code in a range is no longer what was translated.
func (c *CPU) changed(addr, end uint64) bool {
	for inst := c.decoded(addr); inst != nil && inst.Addr < end; inst = c.decoded(inst.Next()) {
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
			c.stale = c.pages[page] != nil && slices.ContainsFunc(c.pages[page].insts, c.differs)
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
