package jit

import (
	"symfuzz/internal/x86"
)

// Padding is unused bytes after an array in a stack frame. Generated code fills them when the frame is made,
// and looks at them before it is dropped. That needs no shadow, and so no cleaning up after a longjmp.
type Padding struct {
	Base   x86.GPR // RSP or RBP
	Offset int32
	Size   int // 1 or 4
	// Fill and Verify say what to do before the instruction.
	Fill, Verify bool
}

// PaddingPattern is what padding holds, or its low byte. It is no text, and no small number.
const PaddingPattern = 0x1d9fb5c1

// Pattern returns what intact padding holds.
func (p Padding) Pattern() int32 { return int32(PaddingPattern & (uint64(1)<<(8*p.Size) - 1)) }

// tendPadding leaves the flags alone.
func (t *translator) tendPadding(pc uint64) {
	if t.region.Padding == nil {
		return
	}
	for _, p := range t.region.Padding(pc) {
		place := at(p.Base, p.Offset).confined()
		if p.Fill {
			t.StoreImm(p.Size, place, p.Pattern())
		}
		if p.Verify {
			t.Store(8, spillRCX, x86.RCX)
			t.LoadZX(p.Size, x86.RCX, place)
			t.Lea(4, x86.RCX, at(x86.RCX, -p.Pattern()))
			t.exitUnlessRCXZero(exit{reason: BadPadding, pc: uint32(pc)})
		}
	}
}
