package cfg

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// region is an extent, or the code between two, with what decoding found in it.
// Compilers for x86-64 keep data out of the code, so a linear sweep finds every instruction.
type region struct {
	program.Extent
	gap       bool       // no symbol or unwinding record describes it
	transfers []transfer // in order
	starts    []uint64   // the first instruction, and the one after each transfer, padding aside
	mentions  []mention  // in order
	callees   []uint64   // where its direct calls go
	indirect  bool       // it has a call or jump with an unknown destination
	pads      []program.LandingPad
}

// mention is an instruction that takes an address.
type mention struct {
	pointer
	code bool // the address is of this module's code; otherwise it is of data, or of a symbol
}

// transfer is an instruction that ends a block.
type transfer struct {
	end  uint64 // the address after it
	flow x86.Flow
	destination
}

// findRegions covers a module's code, except for the PLT and a sanitizer's runtime.
func findRegions(m *program.Module) []region {
	var regions []region
	code := m.Code()
	slices.SortFunc(code, func(a, b program.Range) int { return cmp.Compare(a.Start, b.Start) })
	extents := m.Extents()
	var at uint64
	gapTo := func(end uint64) {
		if at < end {
			regions = append(regions, region{Extent: program.Extent{Range: program.Range{Start: at, End: end}}, gap: true})
			at = end
		}
	}
	for _, section := range code {
		if m.InPLT(section.Start) {
			continue
		}
		at = max(at, section.Start)
		for ; len(extents) > 0 && extents[0].Start < section.End; extents = extents[1:] {
			if e := extents[0]; e.Start >= at {
				gapTo(e.Start)
				if at = e.End; !m.InSanitizer(e.Start) {
					regions = append(regions, region{Extent: e})
				}
			}
		}
		gapTo(section.End)
	}
	return regions
}

// scanAll decodes the regions on every core; this is most of the work of building a graph.
func scanAll(u *unit) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			s := scanner{unit: u}
			for i := next.Add(1) - 1; i < int64(len(u.regions)); i = next.Add(1) - 1 {
				s.scan(&u.regions[i])
			}
		})
	}
	workers.Wait()
}

// scanner decodes one region at a time.
type scanner struct {
	*unit
	insts   []x86.Inst
	jumpsTo [][]int // parallel to insts, the jumps to each; empty until first needed
}

// maxBatch bounds the instructions held at once. Only a module with no
// unwinding table has regions this long, and they hold many functions.
const maxBatch = 1 << 17

func (s *scanner) scan(r *region) {
	r.pads = s.module.LandingPads(r.Extent)
	code := s.module.Bytes(r.Start)[:r.End-r.Start]
	s.insts = s.insts[:0]
	reached, starts := !r.gap, true
	for addr := r.Start; addr < r.End; {
		inst, err := x86.Decode(code[addr-r.Start:], addr)
		if err != nil {
			addr++ // the sweep falls into step again within a few instructions
			continue
		}
		addr = inst.Next()
		if !reached && padding(&inst) {
			continue
		}
		if starts {
			r.starts = append(r.starts, inst.Addr)
		}
		flow := inst.Flow()
		reached, starts = fallsThrough(flow), flow != x86.FlowNext
		if s.insts = append(s.insts, inst); len(s.insts) == maxBatch {
			s.digest(r)
		}
	}
	s.digest(r)
}

// digest keeps what the graph needs of the decoded instructions, and drops them.
func (s *scanner) digest(r *region) {
	s.jumpsTo = s.jumpsTo[:0]
	for i := range s.insts {
		inst := &s.insts[i]
		t := transfer{end: inst.Next(), flow: inst.Flow()}
		switch t.flow {
		case x86.FlowNext:
			s.noteMentions(r, inst)
			continue
		case x86.FlowBranch, x86.FlowJump, x86.FlowCall:
			t.destination = destination{direct, inst.Target()}
		case x86.FlowIndirectJump, x86.FlowIndirectCall:
			t.destination = s.operand(i, 0, maxDepth).destination()
		case x86.FlowReturn, x86.FlowStop:
		}
		if t.flow.IsCall() && t.via == direct {
			r.callees = append(r.callees, t.addr)
		}
		r.indirect = r.indirect || t.via == unknown && (t.flow == x86.FlowIndirectCall || t.flow == x86.FlowIndirectJump)
		r.transfers = append(r.transfers, t)
	}
	s.insts = s.insts[:0]
}

func (s *scanner) noteMentions(r *region, inst *x86.Inst) {
	note := func(addr uint64, symbol string) {
		if code := symbol == "" && s.isCode(addr); code || symbol != "" || s.isData(addr) {
			r.mentions = append(r.mentions, mention{pointer{inst.Addr, addr, symbol}, code})
		}
	}
	if mem, ok := inst.Memory(); ok && mem.Base == x86asm.RIP {
		addr := inst.Next() + uint64(mem.Disp)
		if inst.Op == x86asm.LEA {
			note(addr, "")
		} else if slot, ok := s.module.RelocationAt(addr); ok && slot.Kind != program.DataPointer {
			note(slot.Addend, slot.Symbol)
		}
	} else if ok && s.module.Fixed && (mem.Base != 0 || mem.Index != 0) && s.isData(uint64(mem.Disp)) {
		note(uint64(mem.Disp), "")
	}
	if s.module.Fixed && (inst.Op == x86asm.MOV || inst.Op == x86asm.PUSH || inst.Op == x86asm.ADD) {
		for _, arg := range inst.Args[:2] {
			if imm, ok := arg.(x86asm.Imm); ok {
				note(uint64(imm), "")
			}
		}
	}
}

func padding(inst *x86.Inst) bool {
	if inst.Op == x86asm.NOP {
		return !inst.HasPrefix(x86.PrefixRep) // endbr64 decodes as a no-op, but marks an entry
	}
	const int3 = 0xcc
	code := inst.Bytes()
	return code[0] == int3 || code[0] == 0 && code[1] == 0
}

func fallsThrough(flow x86.Flow) bool {
	return flow == x86.FlowNext || flow == x86.FlowBranch || flow.IsCall()
}
