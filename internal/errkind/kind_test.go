package errkind

import "testing"

func TestAdmits(t *testing.T) {
	for _, test := range []struct {
		kind Kind
		name string
		addr uint64
		want bool
	}{
		{Any, "FPE", 0, true},
		{NullDereference, "SEGV", NullPage - 1, true},
		{NullDereference, "SEGV", NullPage, false},
		{HeapOverflow, "SEGV", NullPage - 1, false},
		{HeapOverflow, "SEGV", NullPage, true},
		{HeapOverflow, "heap-buffer-overflow", 0, true},
		{HeapOverflow, "heap-use-after-free", NullPage, false},
		{BadAccess, "SEGV", 0, true},
		{BadFree, "double-free", 0, true},
		{DoubleFree, "bad-free", 0, false},
		{Undefined, "ILL", 0, true},
		{Leak, "ABRT", 0, false},
		{Leak, "memory-leak", 0, true},
		{Undefined, "invalid-shift-base", 0, true},
		{Division, "integer-divide-by-zero", 0, true},
		{StackOverwrite, "stack-buffer-underflow", 0, true},
		{Overlap, "alloc-dealloc-mismatch", 0, false},
	} {
		if got := test.kind.Admits(test.name, test.addr); got != test.want {
			t.Errorf("%q admits %s at %#x: got %t, want %t", test.kind, test.name, test.addr, got, test.want)
		}
	}
}

func TestClasses(t *testing.T) {
	for _, test := range []struct {
		kind            Kind
		checked, access bool
	}{
		{Any, true, false},
		{UseAfterFree, true, true},
		{DoubleFree, true, false},
		{StackExhaustion, true, false},
		{Undefined, true, false},
		{Leak, true, false},
		{UseAfterScope, true, true},
		{DataRace, false, false},
	} {
		if checked, access := test.kind.Checked(), test.kind.IsAccess(); checked != test.checked || access != test.access {
			t.Errorf("%q: Checked is %t and IsAccess is %t, want %t and %t", test.kind, checked, access, test.checked, test.access)
		}
	}
}
