package finding

import (
	"math"
	"slices"
	"time"

	"symfuzz/internal/vm"
)

const (
	// redzone is the least that AddressSanitizer guards beside a heap object.
	redzone = 16
	// nullPage bounds the addresses that fault under any allocator.
	nullPage = 1 << 16
	// approachBudget is the work that one search for a nearer access may take.
	approachBudget = 40 * time.Millisecond
)

// Doubt says how likely an error is to go unseen under another allocator, such as AddressSanitizer's:
// 0 for one that does not depend on the heap's layout, and more the further an access lands from an
// object. A far access that hits a gap here may hit a live object there.
func Doubt(e *vm.Error) uint64 {
	o := e.Object
	switch {
	case e.Kind == vm.SEGV && e.Addr >= nullPage:
		return math.MaxUint64
	case e.Kind == vm.HeapUseAfterFree:
		return 1 // a stray index can land in freed memory too
	case e.Kind != vm.HeapBufferOverflow:
		return 0
	case o == nil:
		return math.MaxUint64
	}
	end, gap := o.Addr+o.Size, uint64(0)
	switch {
	case o.Size == 0 && e.Addr == end && e.Size <= 1:
		gap = redzone // AddressSanitizer gives an empty object one byte
	case e.Addr >= end:
		gap = e.Addr - end
	case e.Addr < o.Addr:
		gap = o.Addr - e.Addr - 1
	case e.Function == "":
		gap = redzone // it checks only where an instruction's access starts
	}
	if gap < redzone && !o.Freed {
		return 0
	}
	return max(gap, 2)
}

// Firm reports whether a finding is likely to show at the same line under any allocator. A bad pointer that
// an inlined function is given is not: it may have come from another object, by a stray index in the caller.
func (f *Finding) Firm() bool {
	inlined := len(f.Stack) > 1 && f.Stack[0].At == f.Stack[1].At
	return f.Doubt <= 1 && (f.Kind != vm.SEGV || !inlined)
}

// Approach looks briefly for a variant of an input whose bad access, by the same instruction and
// callers, lands just outside its object. It returns the input itself if there is none better.
//
// An access that seems near may have jumped to the edge of another object. So it also lowers the
// bytes that move the address as far as the error persists, which finds the first bad index.
func (t *Triage) Approach(input []byte) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.machine.SetLoopLimit(0)
	result := t.machine.Run(input)
	if len(result.Errors) == 0 {
		return input
	}
	e := &result.Errors[0]
	if e.Kind != vm.HeapBufferOverflow && Doubt(e) == 0 {
		return input
	}
	s := search{machine: t.machine, stack: hashStack(e.Stack), stages: slices.Clone(result.Stages), best: slices.Clone(input), access: accessOf(e)}
	limitLoops(t.machine, result)
	s.run()
	return s.best
}

// access is where a bad access landed.
type access struct {
	addr, doubt uint64
	underflow   bool
}

func accessOf(e *vm.Error) access {
	return access{addr: e.Addr, doubt: Doubt(e), underflow: e.Object != nil && e.Addr < e.Object.Addr}
}

// search is the state of one Approach.
type search struct {
	machine *vm.Machine
	stack   uint64 // the error's stack and the run's stages, which every variant must keep
	stages  []int
	work    time.Duration

	best   []byte
	access access // that best makes
}

// run treats each stretch of bytes that move the address as one integer field.
// It goes backward, since the last bytes that a program read tend to be the ones it faulted on.
func (s *search) run() {
	const widestField = 8
	for end := len(s.best); end > 0 && s.work < approachBudget; {
		start := end
		for start > 0 && end-start < widestField && s.moves(start-1) {
			start--
		}
		for at := start; at < end; at++ {
			if s.access.doubt > 0 && end-start > 1 {
				small := slices.Clone(s.best)
				clear(small[start:end])
				s.sweep(small, at)
			}
			s.sweep(slices.Clone(s.best), at)
		}
		end = min(start, end-1)
	}
}

// moves reports whether changing a byte moves the access. It tries several values, since some land in live objects.
func (s *search) moves(at int) bool {
	original := s.best[at]
	defer func() { s.best[at] = original }()
	for _, value := range []byte{original - 1, original + 1, original/2 + 2} {
		s.best[at] = value
		if a, ok := s.try(s.best); ok && a.addr != s.access.addr {
			return true
		}
	}
	return false
}

// sweep tries each value of one byte, and takes the lowest of those with the least doubt.
func (s *search) sweep(variant []byte, at int) {
	const smallNegative = 0xf0
	original := variant[at]
	if s.access.doubt == 0 && s.access.underflow && original >= smallNegative {
		return // lowering a negative index would move it away
	}
	for value := range math.MaxUint8 + 1 {
		variant[at] = byte(value)
		if s.access.doubt == 0 && variant[at] >= s.best[at] {
			return
		}
		if a, ok := s.try(variant); ok && (a.doubt < s.access.doubt || a.doubt == 0) {
			copy(s.best, variant)
			s.access = a
		}
	}
}

func (s *search) try(variant []byte) (access, bool) {
	if s.work >= approachBudget {
		return access{}, false
	}
	result := s.machine.Run(variant)
	s.work += time.Duration(result.Cost) + time.Microsecond
	if len(result.Errors) == 0 || result.End == vm.OutOfMemory || !slices.Equal(result.Stages, s.stages) {
		return access{}, false
	}
	e := &result.Errors[0]
	// A null pointer at the same instruction is another bug, and no better an example of this one.
	return accessOf(e), hashStack(e.Stack) == s.stack && (e.Kind == vm.HeapBufferOverflow || Doubt(e) > 0)
}
