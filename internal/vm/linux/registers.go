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

// Thread is what a debugger sees of one.
type Thread struct {
	ID   int32
	Regs *x86.Regs
}

// Threads yields those of the running process, the running one first.
func (k *Kernel) Threads() iter.Seq[Thread] {
	return func(yield func(Thread) bool) {
		more := yield(Thread{k.thread().id, k.regs})
		for i := 0; i < len(k.threads) && more; i++ {
			more = i == k.current || yield(Thread{k.threads[i].id, &k.threads[i].regs})
		}
	}
}
