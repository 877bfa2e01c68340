package linux

import (
	"iter"

	"symfuzz/internal/x86"
)

// Suspended yields the registers of every thread of the running process that is not running itself.
func (k *Kernel) Suspended() iter.Seq[*x86.Regs] {
	return func(yield func(*x86.Regs) bool) {
		for i := range k.threads {
			regs := &k.threads[i].regs
			if i == k.current {
				regs = k.regs
			}
			if (i != k.current || k.outcome.Kind == Idle) && !yield(regs) {
				return
			}
		}
	}
}
