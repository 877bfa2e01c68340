package program

import (
	"iter"

	"symfuzz/internal/x86"
)

// Instructions decodes a range of code, up to the first bytes that are no instruction.
func (m *Module) Instructions(r Range) iter.Seq[*x86.Inst] {
	return func(yield func(*x86.Inst) bool) {
		for addr := r.Start; addr < r.End; {
			inst, err := x86.Decode(m.Bytes(addr), addr)
			if err != nil || !yield(&inst) {
				return
			}
			addr = inst.Next()
		}
	}
}
