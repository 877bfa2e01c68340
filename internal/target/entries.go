package target

import (
	"slices"
	"sort"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// An optimizer scatters a line's instructions. It hoists arithmetic and constants to where they run
// although the line does not, and the line table's statement marks can land there too. But it never
// speculates on an instruction that calls, branches, stores or may fault. So probes go on those,
// and the statement marks serve only for a copy of the line that has none.

// findEntries places probes for the merged ranges of a line or an inlined function.
// The marks are the addresses at which the compiler says that it begins.
func findEntries(m *program.Module, code []program.Range, marks []uint64, bodyOf func(moduleRange) *body) []uint64 {
	var regions []program.Range
	seen := map[program.Range]bool{}
	add := func(r program.Range) {
		if region := regionAt(m, r.Start, r); !seen[region] {
			regions, seen[region] = append(regions, region), true
		}
	}
	for _, r := range code {
		// Merging may have joined the end of one function to the start of the next.
		for ; r.Start < r.End; r.Start = regionAt(m, r.Start, r).End {
			add(r)
		}
	}
	for _, addr := range marks {
		add(program.Range{Start: addr, End: addr + 1})
	}
	var entries []uint64
	marks = slices.Sorted(slices.Values(marks))
	for _, region := range regions {
		entries = append(entries, bodyOf(moduleRange{m, region}).entries(code, marks)...)
	}
	return entries
}

// body is the instructions of one function, with the jumps between them.
type body struct {
	region       program.Range
	insts        []x86.Inst
	jumpsTo      map[int][]int
	framePointer bool // rbp addresses the frame, and is not a general register
}

// prologueLength is how many instructions may come before a function has set up its frame pointer.
const prologueLength = 4

type moduleRange struct {
	module *program.Module
	program.Range
}

// body keeps the large functions and the latest small one. A list has the lines of a function together as a rule.
func (r *resolver) body(at moduleRange) *body {
	const large = 1 << 10
	if at.End-at.Start >= large {
		return r.bodies(at)
	}
	if r.latestBody == nil || r.latestAt != at {
		r.latestBody, r.latestAt = newBody(at), at
	}
	return r.latestBody
}

func newBody(at moduleRange) *body {
	b := &body{region: at.Range, insts: decode(at.module, at.Range), jumpsTo: map[int][]int{}}
	b.framePointer = setsFramePointer(b.insts)
	for i := range b.insts {
		inst := &b.insts[i]
		if flow := inst.Flow(); flow == x86.FlowJump || flow == x86.FlowBranch {
			if to, ok := instructionAt(b.insts, inst.Target()); ok {
				b.jumpsTo[to] = append(b.jumpsTo[to], i)
			}
		}
	}
	return b
}

func setsFramePointer(function []x86.Inst) bool {
	return slices.ContainsFunc(function[:min(len(function), prologueLength)], func(inst x86.Inst) bool {
		return inst.Op == x86asm.MOV && inst.Args[0] == x86asm.RBP && inst.Args[1] == x86asm.RSP
	})
}

// entries takes sorted code and marks, of which it looks only at those in the function.
func (b *body) entries(code []program.Range, marks []uint64) []uint64 {
	var observable, marked, others []int
	for n := sort.Search(len(code), func(n int) bool { return code[n].End > b.region.Start }); n < len(code) && code[n].Start < b.region.End; n++ {
		for i, _ := instructionAt(b.insts, code[n].Start); i < len(b.insts) && b.insts[i].Addr < code[n].End; i++ {
			switch inst := &b.insts[i]; {
			case inst.Addr < code[n].Start || inst.Op == x86asm.NOP: // padding
			case b.observable(inst):
				observable = append(observable, i)
			default:
				others = append(others, i)
			}
		}
	}
	for n, _ := slices.BinarySearch(marks, b.region.Start); n < len(marks) && marks[n] < b.region.End; n++ {
		if i, ok := instructionAt(b.insts, marks[n]); ok && b.insts[i].Addr == marks[n] {
			marked = append(marked, i)
		}
	}
	for _, choice := range [][]int{observable, slices.Compact(marked), others} {
		chosen := map[int]bool{}
		for _, i := range choice {
			chosen[i] = true
		}
		var entries []uint64
		for _, i := range choice {
			if !b.continues(i, chosen) {
				entries = append(entries, b.insts[i].Addr)
			}
		}
		if entries != nil {
			return entries
		}
	}
	return nil
}

// observable reports whether running the instruction needlessly could change what the program does.
func (b *body) observable(inst *x86.Inst) bool {
	switch inst.Flow() {
	case x86.FlowNext:
	case x86.FlowJump:
		return !b.region.Contains(inst.Target())
	case x86.FlowReturn:
		return false // shared by every statement that returns
	default:
		return true
	}
	mem, explicit := inst.Memory()
	switch {
	case inst.Op == x86asm.DIV || inst.Op == x86asm.IDIV || inst.Op == x86asm.SYSCALL:
		return true
	case !explicit: // string instructions have only implicit operands
		return slices.ContainsFunc(inst.Args[:], func(arg x86asm.Arg) bool { _, ok := arg.(x86asm.Mem); return ok })
	case inst.Access() == x86.NoAccess:
		return false
	case mem.Index != 0:
		return true
	case mem.Base == x86asm.RSP || mem.Base == x86asm.RBP && b.framePointer:
		return false
	case mem.Base == x86asm.RIP || mem.Base == 0:
		return inst.Access()&x86.Write != 0
	}
	return true
}

// continues reports whether every path to an instruction comes from a chosen one, with nothing
// observable between. It then needs no probe, and one pass over a line counts once: that
// matters when an ordered target names the line twice.
func (b *body) continues(start int, chosen map[int]bool) bool {
	seen := map[int]bool{}
	for work := []int{start}; len(work) > 0; work = work[1:] {
		before := b.before(work[0])
		if work[0] == 0 || before == nil {
			return false // the function's entry, a case of a jump table, or a landing pad
		}
		for _, i := range before {
			if chosen[i] || seen[i] {
				continue
			}
			if b.observable(&b.insts[i]) {
				return false
			}
			seen[i] = true
			work = append(work, i)
		}
	}
	return true
}

// before returns the instructions that pass control straight to instruction i.
func (b *body) before(i int) []int {
	before := slices.Clone(b.jumpsTo[i])
	// Padding that only a jump leads past is no path.
	previous := i - 1
	for previous > 0 && b.insts[previous].Op == x86asm.NOP && b.jumpsTo[previous] == nil {
		previous--
	}
	if previous >= 0 {
		switch b.insts[previous].Flow() {
		case x86.FlowNext, x86.FlowBranch, x86.FlowCall, x86.FlowIndirectCall:
			before = append(before, i-1)
		}
	}
	return before
}
