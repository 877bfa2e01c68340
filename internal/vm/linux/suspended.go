package linux

import (
	"iter"

	"symfuzz/internal/x86"
)

// Suspended yields the registers of every thread but the running one.
func (k *Kernel) Suspended() iter.Seq[*x86.Regs] {
	return func(yield func(*x86.Regs) bool) {
		for i := range k.threads {
			if i != k.current && !yield(&k.threads[i].regs) {
				return
			}
		}
	}
}
