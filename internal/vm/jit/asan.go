package jit

import (
	"math"
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// GranuleShift turns an address into the number of its byte in AddressSanitizer's shadow.
var GranuleShift = byte(bits.TrailingZeros(mem.ASanGranule))

// NamesASanShadow reports whether an instruction has the start of AddressSanitizer's shadow in its displacement.
func NamesASanShadow(inst *x86.Inst) bool {
	m, ok := inst.Memory()
	return ok && m.Segment == 0 && m.Base != x86asm.RIP && isASanOffset(m.Disp)
}

func isASanOffset(disp int64) bool { return mem.ASanOffset <= disp && disp <= math.MaxInt32 }

// intercept checks the first granule of an access. A function's own frame has no redzones, and
// the rare access before which the flags are live goes unchecked.
func (c *checker) intercept(inst *x86.Inst) {
	addr, direct := directAddress(inst)
	if !c.region.Intercepted || c.keepFlags || !direct || addr.base == x86.RSP || addr.base == noReg {
		return
	}
	c.Store(8, spillRCX, x86.RCX)
	c.Lea(8, x86.RCX, addr)
	c.ALUImm(opCmp, 8, reg(x86.RCX), mem.Limit)
	c.spilled = append(c.spilled, c.Jcc(x86.CondAE, 0))
	c.Shr(4, reg(x86.RCX), GranuleShift)
	c.ALUImm(opCmp, 1, at(x86.RCX, mem.ASanOffset).inGS(), 0)
	c.spilled = append(c.spilled, c.Jcc(x86.CondNE, 0))
	c.Load(8, x86.RCX, spillRCX)
}
