// Package errkind has the kinds of bug that tools report, and says which errors of a run each can show as.
package errkind

import "slices"

// Kind is what a tool could tell of an error. Tools differ in how much that is: a debugger's
// SIGSEGV is any of several errors to a memory checker.
type Kind string

// The kinds of bug that a run can show.
const (
	Any             Kind = ""
	HeapOverflow    Kind = "heap overflow"
	StackOverwrite  Kind = "stack buffer overflow"
	GlobalOverflow  Kind = "global buffer overflow"
	UseAfterFree    Kind = "use after free"
	NullDereference Kind = "null dereference"
	BadAccess       Kind = "invalid access"
	DoubleFree      Kind = "double free"
	BadFree         Kind = "invalid free"
	StackExhaustion Kind = "stack exhaustion"
	Division        Kind = "division error"
	Abort           Kind = "abort"
	Assertion       Kind = "failed assertion"
	Panic           Kind = "panic"
	Trap            Kind = "trap"
	// HeapCorruption is the allocator's complaint of damage that was done earlier.
	HeapCorruption Kind = "heap corruption"
)

// The kinds that leave no trace in an ordinary build.
const (
	Leak          Kind = "memory leak"
	Uninitialized Kind = "use of uninitialized memory"
	DataRace      Kind = "data race"
	Timeout       Kind = "timeout"
	OutOfMemory   Kind = "oversized allocation"
	// Undefined is what only UBSan sees, such as a signed overflow.
	Undefined Kind = "undefined behaviour"
	// Misuse is what only AddressSanitizer sees, such as a use after return or a mismatched delete.
	Misuse Kind = "misuse of memory"
	// Unchecked is any other, such as an analyzer's remark on style.
	Unchecked Kind = "unchecked error"
)

// NullPage bounds the addresses that count as a null pointer plus an offset: Linux maps nothing below it.
const NullPage = 1 << 16

// Redzone is the least that AddressSanitizer guards on each side of a heap object. It may miss an access that starts further out.
const Redzone = 16

var badAccesses = []string{"SEGV", "BUS", "heap-buffer-overflow", "heap-use-after-free", "stack-buffer-overflow", "global-buffer-overflow", "stack-overflow"}

// agreeing lists for each kind the errors that the same bug may show as, by AddressSanitizer's names.
// Where a stray pointer lands depends on the allocator, so an overflow may also be a plain fault.
var agreeing = map[Kind][]string{
	HeapOverflow:    {"heap-buffer-overflow", "SEGV", "BUS"},
	StackOverwrite:  {"stack-buffer-overflow", "SEGV", "ABRT"},
	GlobalOverflow:  badAccesses,
	UseAfterFree:    {"heap-use-after-free"},
	NullDereference: {"SEGV"},
	BadAccess:       badAccesses,
	DoubleFree:      {"double-free"},
	BadFree:         {"bad-free", "double-free"},
	StackExhaustion: {"stack-overflow"},
	Division:        {"FPE"},
	Abort:           {"ABRT", "panic", "double-free", "bad-free", "heap-buffer-overflow", "stack-buffer-overflow"},
	Assertion:       {"ABRT", "panic", "ILL", "TRAP"},
	Panic:           {"panic", "ABRT"},
	HeapCorruption:  {"heap-buffer-overflow", "heap-use-after-free", "double-free", "bad-free"},
	Trap:            {"ILL", "TRAP"},
	Undefined:       {"ILL"}, // in a build whose checks trap
}

// Checked reports whether a run of an ordinary build can show the kind.
func (k Kind) Checked() bool { return k == Any || k != Undefined && agreeing[k] != nil }

// IsAccess reports whether the kind is a bad read or write.
func (k Kind) IsAccess() bool {
	return slices.Contains([]Kind{HeapOverflow, StackOverwrite, GlobalOverflow, UseAfterFree, NullDereference, BadAccess}, k)
}

// Admits reports whether an error, given by AddressSanitizer's name and its address, can be a bug of this kind.
func (k Kind) Admits(name string, addr uint64) bool {
	null := addr < NullPage
	if name == "SEGV" && (k == NullDereference && !null || k == HeapOverflow && null) {
		return false
	}
	return k == Any || slices.Contains(agreeing[k], name)
}
