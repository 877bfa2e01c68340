package cfg

import (
	"sort"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// This file works backward from an indirect call or jump to learn how its destination is computed.

// destination says how a transfer finds where to go.
type destination struct {
	via  route
	addr uint64
}

type route uint8

const (
	unknown       route = iota
	direct              // to addr
	slot                // to the pointer stored at addr
	pointerTable        // to one of the pointers in a table at addr
	relativeTable       // to addr plus one of the 32-bit offsets in a table there
	virtual             // to the pointer at offset addr of a table that an object points to
)

const (
	pointerSize = 8
	offsetSize  = 4
	// maxDepth is the longest chain of definitions followed. GCC's unoptimized switch needs six.
	maxDepth = 8
	// maxSearch is how many instructions are searched for a definition. The base of a
	// jump table may be set before a long loop; the bound keeps the analysis linear.
	maxSearch = 1024
)

// value is a sum: offset, plus what was loaded from memory, plus anything else if it varies.
type value struct {
	offset   uint64
	anchored bool   // offset is an address in the module's data
	loaded   *value // the address loaded from, or nil
	size     int    // of that load
	varies   bool
}

var anything = value{varies: true}

func (v value) constant() bool { return v.loaded == nil && !v.varies }

func (v value) plus(w value) value {
	v.offset, v.anchored, v.varies = v.offset+w.offset, v.anchored || w.anchored, v.varies || w.varies
	if v.loaded == nil {
		v.loaded, v.size = w.loaded, w.size
	} else if w.loaded != nil {
		v.loaded, v.varies = nil, true
	}
	return v
}

func (v value) destination() destination {
	from := v.loaded
	switch {
	case v.constant():
		return destination{direct, v.offset}
	case v.varies:
	case v.size == offsetSize && from.anchored && from.offset == v.offset:
		return destination{relativeTable, from.offset}
	case v.size != pointerSize || v.offset != 0:
	case from.constant():
		return destination{slot, from.offset}
	case from.anchored:
		return destination{pointerTable, from.offset}
	case !from.varies && from.size == pointerSize && from.loaded.offset == 0:
		return destination{virtual, from.offset}
	}
	return destination{}
}

func (s *scanner) number(n uint64) value {
	return value{offset: n, anchored: s.module.Fixed && s.isData(n)}
}

// operand returns the value of the nth operand as instruction i starts.
func (s *scanner) operand(i, n, depth int) value {
	inst := &s.insts[i]
	switch arg := inst.Args[n].(type) {
	case x86asm.Imm:
		return s.number(uint64(arg))
	case x86asm.Reg:
		return s.register(i, arg, depth)
	case x86asm.Mem:
		from := s.address(i, arg, depth)
		return value{loaded: &from, size: inst.MemBytes}
	}
	return anything
}

func (s *scanner) address(i int, mem x86asm.Mem, depth int) value {
	if mem.Base == x86asm.RIP {
		addr := s.insts[i].Next() + uint64(mem.Disp)
		return value{offset: addr, anchored: s.isData(addr)}
	}
	v := s.number(uint64(mem.Disp))
	v.varies = mem.Segment != 0 || mem.Index != 0 && mem.Scale > 1
	if mem.Base != 0 {
		v = v.plus(s.register(i, mem.Base, depth))
	}
	if mem.Index != 0 && mem.Scale == 1 {
		v = v.plus(s.register(i, mem.Index, depth))
	}
	return v
}

// register returns the value of a register as instruction i starts.
func (s *scanner) register(i int, name x86asm.Reg, depth int) value {
	reg, _, size, ok := x86.Locate(name)
	if !ok || size < offsetSize || reg == x86.RSP || depth == 0 {
		return anything
	}
	definitions := s.definitions(i, reg)
	if len(definitions) == 0 {
		return anything
	}
	if len(definitions) == 1 {
		return s.result(definitions[0], depth-1)
	}
	// Several definitions say something only if they set the same constant, which takes no further look.
	v := s.result(definitions[0], 0)
	for _, d := range definitions[1:] {
		if !v.constant() || s.result(d, 0) != v {
			return anything
		}
	}
	return v
}

// result returns what instruction i leaves in the register that it writes.
func (s *scanner) result(i, depth int) value {
	inst := &s.insts[i]
	if inst.Op == x86asm.CDQE {
		return s.register(i, x86asm.EAX, depth)
	}
	if inst.Size(0) < offsetSize {
		return anything
	}
	switch inst.Op {
	case x86asm.MOV, x86asm.MOVSXD:
		return s.operand(i, 1, depth)
	case x86asm.ADD:
		return s.operand(i, 0, depth).plus(s.operand(i, 1, depth))
	case x86asm.LEA:
		if mem, ok := inst.Memory(); ok {
			return s.address(i, mem, depth)
		}
	}
	return anything
}

// definitions returns the instructions whose write of reg may reach instruction start, or nil if some
// path brings an unknown value. A path that ends at code with no visible way in, such as a case of the
// very jump table in question, is taken to agree with the others.
func (s *scanner) definitions(start int, reg x86.GPR) []int {
	// Nearly always, the definition is a few instructions up, with no way around it.
	i := start
	for ; i > 0 && s.insts[i-1].Flow() == x86.FlowNext && s.jumpsInto(i) == nil; i-- {
		if writes(&s.insts[i-1], reg) {
			return []int{i - 1}
		}
	}
	var found []int
	seen := map[int]bool{}
	for work := []int{i}; len(work) > 0; work = work[1:] {
		at := work[0]
		if at == 0 || len(seen) > maxSearch {
			return nil
		}
		before := s.jumpsInto(at)
		if previous := &s.insts[at-1]; fallsThrough(previous.Flow()) && !clobbers(previous, reg, len(before) > 0) {
			before = append(before[:len(before):len(before)], at-1)
		}
		for _, p := range before {
			if seen[p] {
				continue
			}
			if seen[p] = true; writes(&s.insts[p], reg) {
				found = append(found, p)
			} else {
				work = append(work, p)
			}
		}
	}
	return found
}

// clobbers reports whether to ignore a call just before a label. If the label's code reads a register that calls
// neither preserve nor return, then either the callee does not return, or the jumps to the label tell the value too.
func clobbers(inst *x86.Inst, reg x86.GPR, label bool) bool {
	return label && inst.Flow().IsCall() && reg != x86.RAX && !calleeSaved(reg)
}

func calleeSaved(reg x86.GPR) bool { return reg == x86.RBX || reg == x86.RBP || reg >= x86.R12 }

func (s *scanner) jumpsInto(i int) []int {
	if len(s.jumpsTo) > 0 {
		return s.jumpsTo[i]
	}
	s.jumpsTo = append(s.jumpsTo, make([][]int, len(s.insts))...)
	for j := range s.insts {
		if inst := &s.insts[j]; inst.Flow() == x86.FlowJump || inst.Flow() == x86.FlowBranch {
			addr := inst.Target()
			if to := sort.Search(len(s.insts), func(k int) bool { return s.insts[k].Addr >= addr }); to < len(s.insts) && s.insts[to].Addr == addr {
				s.jumpsTo[to] = append(s.jumpsTo[to], j)
			}
		}
	}
	return s.jumpsTo[i]
}

// writes reports whether an instruction may change a register.
func writes(inst *x86.Inst, reg x86.GPR) bool {
	if _, ok := inst.StringSize(); ok {
		return reg == x86.RAX || reg == x86.RCX || reg == x86.RSI || reg == x86.RDI
	}
	switch inst.Op {
	case x86asm.CALL:
		// Code that reads any other register after a call relies on the callee to keep it, as GCC does with callees that it can see.
		return reg == x86.RAX || reg == x86.RDX
	case x86asm.SYSCALL:
		return reg == x86.RAX || reg == x86.RCX || reg == x86.R11
	case x86asm.CBW, x86asm.CWDE, x86asm.CDQE:
		return reg == x86.RAX
	case x86asm.CWD, x86asm.CDQ, x86asm.CQO:
		return reg == x86.RDX
	case x86asm.CPUID:
		return reg <= x86.RBX
	case x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.CMPXCHG, x86asm.RDTSC:
		if (inst.Op != x86asm.IMUL || inst.Args[1] == nil) && (reg == x86.RAX || reg == x86.RDX) {
			return true
		}
	}
	for n, arg := range inst.Args[:2] {
		if name, ok := arg.(x86asm.Reg); ok && inst.ArgAccess(n)&x86.Write != 0 {
			if written, _, _, ok := x86.Locate(name); ok && written == reg {
				return true
			}
		}
	}
	return false
}
