package deep

import (
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// sourceID numbers the sources from 1.
type sourceID uint32

// source is an instruction, or a word of data, that makes a pointer out of a constant.
//
// The constant need not lie in the variable that is meant: it may be its end, which is also the
// start of the next, or a compiler may have folded into it a part of an index.
type source struct {
	place
	// open is set while the constant is only the frame's base, to which an index has been added.
	open bool
	// dynamic is set for a copy of RSP in a function that uses alloca. Its pointers have that value in place of a frame's top.
	dynamic bool
	parent  *source // that it was derived from, by adding a constant

	// These are found at the first access.
	resolved bool
	meant    []*program.Variable // that it may stand for
	anchor   *program.Variable   // the one of them that has an array in whose first element it lies, or just before that

	// bound is the variable that the first access of a run was in.
	bound    *program.Variable
	boundRun uint32
	isBound  bool // even if that access was in none
}

// place is a constant in a frame or among a module's statics, as a function has it.
type place struct {
	module   *program.Module
	bias     uint64               // for a static
	layout   *program.FrameLayout // for a local
	at       int64
	function uint64
	pc       uint64 // of the instruction, or the address of the word
}

type sources struct {
	all      []*source
	byPlace  map[place]sourceID
	byParent map[derivation]sourceID
	typed    map[typing]*program.Variable
}

// typing is a global as a function sees it.
type typing struct {
	global   *program.Variable
	function uint64
}

type derivation struct {
	parent sourceID
	by     int64
}

func newSources() sources {
	return sources{[]*source{nil}, map[place]sourceID{}, map[derivation]sourceID{}, map[typing]*program.Variable{}}
}

// add returns 0 once there are more than a tag can tell apart.
func (ss *sources) add(s *source) sourceID {
	if len(ss.all) == 1<<sourceBits {
		return 0
	}
	ss.all = append(ss.all, s)
	return sourceID(len(ss.all) - 1)
}

// frameSource returns the source of an instruction that adds a displacement to the frame's base.
func (b *builder) frameSource(displacement int64, open bool) sourceID {
	at := displacement + b.layout.Addend(b.inst.Addr-b.bias) - b.frameOffset
	return b.add(&source{place: place{module: b.module, layout: b.layout, at: at, function: b.function, pc: b.inst.Addr}, open: open})
}

// staticSource returns the source for an address, or 0 if that is not among any module's statics.
func (c *Checker) staticSource(addr, function, pc uint64) sourceID {
	module, bias := c.host.ModuleAround(addr)
	if module == nil {
		return 0
	}
	p := place{module: module, bias: bias, at: int64(addr - bias), function: function, pc: pc}
	if c.byPlace[p] == 0 {
		c.byPlace[p] = c.add(&source{place: p})
	}
	return c.byPlace[p]
}

// ScanData tags the pointers that the linker and the loader have put in a module's data.
func (c *Checker) ScanData(module *program.Module, bias uint64) {
	for _, part := range module.Data() {
		for addr := (part.Start + bias + wordSize - 1) &^ (wordSize - 1); addr+wordSize <= part.End+bias; addr += wordSize {
			if value, _ := c.host.Load64(addr); value != 0 && value>>32 == 0 {
				if s := c.staticSource(value, 0, addr); s != 0 {
					c.store(uint32(addr), wordSize, cell{tag: pointer.withSource(s)})
				}
			}
		}
	}
}

// pointerFrom returns the tag of what a source gives now.
func (c *Checker) pointerFrom(id sourceID, o *op, r *jit.Record) tag {
	if c.all[id].layout == nil {
		return pointer.withSource(id)
	}
	top := o.frameTop(r)
	if top%wordSize != 0 {
		return plain
	}
	if c.all[id].dynamic {
		return framePointer(id, r.SP, c.serialOf(top))
	}
	return framePointer(id, top, c.serialOf(top))
}

func (o *op) frameTop(r *jit.Record) uint32 {
	if o.frameBase == x86.RSP {
		return r.SP + uint32(o.frameOffset)
	}
	return r.BP + uint32(o.frameOffset)
}

// serialOf returns the serial number of the call that made a frame.
func (c *Checker) serialOf(top uint32) uint32 {
	slot := top - wordSize
	call := c.load(slot, wordSize).tag
	if !call.isReturnAt(slot) { // a signal handler's frame, or a thread's first
		c.calls++
		call = returnTag(slot, 0, c.calls)
		c.store(slot, wordSize, cell{tag: call})
	}
	return call.serial()
}

// isOwnedBy reports whether an instruction may be in the function that has the source.
func (s *source) isOwnedBy(o *op) bool {
	return s.function != 0 && (s.function == o.function || o.isCold)
}

// base returns the address that a pointer's places are relative to.
func (s *source) base(t tag) int64 { return int64(t.top()) + int64(s.bias) }

// displace adds an instruction's constant to a pointer. Within the function that made the pointer, the
// compiler knows its value, and may get from one variable to another in this way.
func (c *Checker) displace(t tag, by int64, o *op) tag {
	id := t.source()
	if o.displaced[0] != id {
		o.displaced = [2]sourceID{id, id}
		if s := c.all[id]; s.function == o.function && s.function != 0 {
			o.displaced[1] = c.derive(id, by)
		}
	}
	if o.displaced[1] == 0 {
		return doubtful
	}
	return t.withSource(o.displaced[1])
}

func (c *Checker) derive(id sourceID, by int64) sourceID {
	// maxDerivations ends a loop that walks through nameless memory.
	const maxDerivations = 3
	s, depth := c.all[id], 0
	if _, holder, _ := s.variables().Around(s.at); by == 0 || !s.open && holder != nil && holder.Contains(s.at+by) {
		return id
	}
	for older := s; older != nil; older = older.parent {
		if depth++; depth > maxDerivations {
			return 0
		}
	}
	key := derivation{id, by}
	if c.byParent[key] == 0 {
		derived := &source{place: s.place}
		if derived.at += by; !s.open {
			derived.parent = s
		}
		c.byParent[key] = c.add(derived)
	}
	return c.byParent[key]
}

func (s *source) variables() program.Variables {
	if s.layout != nil {
		return s.layout.Variables
	}
	return s.module.Statics()
}

// around is Variables.Around, with the types that the source's unit gives to globals.
func (c *Checker) around(s *source, at int64) (before, holder, after *program.Variable) {
	typed := func(v *program.Variable) *program.Variable {
		if v == nil || v.Storage != program.Static {
			return v
		}
		// Each unit may know less or more, and an error must not depend on which asked first.
		return c.typedIn(s, v)
	}
	before, holder, after = s.variables().Around(at)
	return typed(before), typed(holder), typed(after)
}

func (c *Checker) typedIn(s *source, v *program.Variable) *program.Variable {
	key := typing{v, s.function}
	if c.typed[key] == nil {
		c.typed[key] = s.module.Typed(v, s.pc-s.bias)
	}
	return c.typed[key]
}

// resolve finds what a source may stand for: the variable that it lies in, one that it lies
// less than an element past, and one that it lies an element before.
func (c *Checker) resolve(s *source) {
	if s.resolved {
		return
	}
	s.resolved = true
	before, holder, _ := c.around(s, s.at)
	if holder != nil {
		s.meant = append(s.meant, holder)
		if part := holder.ArrayAt(s.at); part != nil && s.at-holder.Start-part.Offset < max(part.Element, 1) {
			s.anchor = holder
		}
	}
	if before != nil && s.at-before.End < max(before.Element(), 1) && before.Shape != program.Scalar {
		s.meant = append(s.meant, before)
	}
	after := c.arrayAfter(s)
	if after != nil {
		if s.meant = append(s.meant, after); s.layout != nil && (holder == nil || len(holder.Arrays) == 0) {
			s.anchor = after
		}
	}
	if s.parent != nil {
		c.resolve(s.parent)
		if s.meant = append(s.meant, s.parent.meant...); after != nil && s.parent.anchor == after {
			s.anchor = after
		}
	}
}

// arrayAfter returns the variable that starts with an array which the source lies one element before, or nil.
func (c *Checker) arrayAfter(s *source) *program.Variable {
	const furthest = 4 // smaller variables may lie in between
	for at, n := s.at, 0; n < furthest; n++ {
		_, _, after := c.around(s, at)
		if after == nil {
			return nil
		}
		if part, gap := after.ArrayAt(after.Start), after.Start-s.at; part != nil && gap <= part.Element && gap%max(part.Cell, 1) == 0 {
			return after
		}
		at = after.Start
	}
	return nil
}

func (s *source) means(v *program.Variable) bool {
	return slices.ContainsFunc(s.meant, func(other *program.Variable) bool { return other.Start == v.Start })
}

// boundIn returns the variable that a source is bound to, and whether a run or the start-up has used it at all.
func (s *source) boundIn(run uint32) (*program.Variable, bool) {
	if s.isBound && (s.boundRun == run || s.boundRun == 0) {
		return s.bound, true
	}
	return nil, false
}

func (s *source) bind(v *program.Variable, run uint32) {
	if _, used := s.boundIn(run); !used {
		s.bound, s.boundRun, s.isBound = v, run, true
	}
}

// variableOf returns the variable that a pointer is best thought to be for, or nil.
func (c *Checker) variableOf(t tag) *program.Variable {
	s := c.all[t.source()]
	if v, used := s.boundIn(c.run); used {
		return v
	}
	if c.resolve(s); len(s.meant) == 1 {
		return s.meant[0]
	}
	return nil
}
