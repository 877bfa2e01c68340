package target

import (
	"fmt"
	"slices"
	"sort"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

func (r *resolver) resolveAddress(s spec, m *program.Module) (Site, error) {
	if !slices.ContainsFunc(m.Code(), func(code program.Range) bool { return code.Contains(s.addr) }) {
		return Site{}, fmt.Errorf("%s has no code there; give the address as objdump -d prints it, not as it was at run time, "+
			"with libname.so! before it if it is in a library", quote(m.Name))
	}
	insts := decode(m, regionAt(m, s.addr, program.Range{Start: s.addr, End: s.addr + 1}))
	i, ok := instructionAt(insts, s.addr)
	if !ok {
		return Site{}, fmt.Errorf("%s has no valid instruction there; check the address with objdump -d", quote(m.Name))
	}
	inst := &insts[i]
	if inst.Addr != s.addr {
		r.note(s, "the address is inside an instruction; aiming at its start, %#x", inst.Addr)
	}
	return newSite(s, m, []uint64{inst.Addr}, []program.Range{{Start: inst.Addr, End: inst.Next()}}), nil
}

// regionAt returns the extent that holds addr, or the fallback for code that has none.
func regionAt(m *program.Module, addr uint64, fallback program.Range) program.Range {
	if e, ok := m.ExtentAt(addr); ok {
		return e.Range
	}
	return fallback
}

// decode returns the instructions that start in a region, passing over bytes that are none.
func decode(m *program.Module, region program.Range) []x86.Inst {
	var insts []x86.Inst
	code := m.Bytes(region.Start)
	for at := uint64(0); at < min(region.End-region.Start, uint64(len(code))); {
		inst, err := x86.Decode(code[at:], region.Start+at)
		if err != nil {
			at++
			continue
		}
		insts = append(insts, inst)
		at += uint64(inst.Len)
	}
	return insts
}

// instructionAt returns the index of the instruction that holds addr.
func instructionAt(insts []x86.Inst, addr uint64) (int, bool) {
	i := sort.Search(len(insts), func(i int) bool { return insts[i].Next() > addr })
	return i, i < len(insts) && insts[i].Addr <= addr
}
