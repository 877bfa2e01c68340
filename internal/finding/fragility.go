package finding

import (
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/vm"
)

const (
	// UnsetMemory is the least fragility of an error that depends on what memory that the program has not set holds.
	// It is that of an access well past any redzone.
	UnsetMemory = 1 << 8
	// wild is that of an access near no object: more than any distance from one.
	wild = 1 << 63
)

// Fragility says how likely an error is to go unseen under another allocator, such as AddressSanitizer's:
// 0 for one that does not depend on the heap's layout, and more the further an access lands from an
// object. A far access that hits a gap here may hit a live object there.
func Fragility(e *vm.Error) uint64 {
	o := e.Object
	switch {
	case e.Kind == vm.SEGV && e.Addr >= errkind.NullPage:
		return wild
	case e.Kind == vm.HeapUseAfterFree:
		return 1 // a stray index can land in freed memory too
	case e.Kind != vm.HeapBufferOverflow:
		return 0
	case o == nil:
		return wild
	}
	end, gap := o.Addr+o.Size, uint64(0)
	switch {
	case o.Size == 0 && e.Addr == end && e.Size <= 1:
		gap = errkind.Redzone // AddressSanitizer gives an empty object one byte
	case e.Addr >= end:
		gap = e.Addr - end
	case e.Addr < o.Addr:
		gap = o.Addr - e.Addr - 1
	case e.Function == "":
		gap = errkind.Redzone // it checks only where an instruction's access starts
	}
	if gap < errkind.Redzone && !o.Freed {
		return 0
	}
	return max(gap, 2)
}

// BlameUnsetMemory records that the error depends on what memory that the program has not set holds.
func (f *Finding) BlameUnsetMemory() {
	f.Fragility, f.RestsOnUnset = max(f.Fragility, UnsetMemory), true
}

// IsFragile reports whether a finding may not show at the same line under another allocator. That includes a bad pointer
// that an inlined function is given: it may have come from another object, by a stray index in the caller.
func (f *Finding) IsFragile() bool {
	inlined := len(f.Stack) > 1 && f.Stack[0].At == f.Stack[1].At
	return f.Fragility > 1 || f.Kind == vm.SEGV && inlined
}

// Concludes reports whether there is no need to look for a better finding for one of its targets.
func (f *Finding) Concludes(target int) bool {
	return !f.IsFragile() && !slices.Contains(f.Follows, target)
}

// Caveat says why a native run may not show the finding as it is here, or is "".
func (f *Finding) Caveat() string {
	switch {
	case f.Preceded:
		return "an earlier error in the same run may have caused this one, and a sanitizer would stop there"
	case f.AfterStrayWrite && !f.Kind.IsRecoverable():
		return "a suppressed error in the same run wrote where it should not, and may have caused this one"
	case f.RestsOnUnset:
		return "it goes away if memory that the program never set holds other bytes, so it may not recur natively"
	case f.Fragility > 1:
		return "what this access hits depends on where objects lie, so natively it may show as another error, or not recur"
	}
	return ""
}
