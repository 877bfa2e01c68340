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
	UseAfterReturn Kind = "use after return"
	Mismatch       Kind = "mismatched free"
	Overlap        Kind = "overlapping arguments"
)

// The kinds that only an optional check shows.
const (
	Leak          Kind = "memory leak"
	Uninitialized Kind = "use of uninitialized memory"
	Timeout       Kind = "timeout"
	OutOfMemory   Kind = "oversized allocation"
)

// The kinds that leave no trace in an ordinary build.
const (
	// Undefined is what only UBSan sees, such as a signed overflow.
	Undefined     Kind = "undefined behaviour"
	UseAfterScope Kind = "use after scope"
	// Poisoned is an access to memory that the program has told AddressSanitizer is off limits.
	Poisoned Kind = "use of poisoned memory"
)

// The kinds that no run shows.
const (
	DataRace Kind = "data race"
	// Unchecked is any other, such as an analyzer's remark on style.
	Unchecked Kind = "unchecked error"
)

// NullPage bounds the addresses that count as a null pointer plus an offset: Linux maps nothing below it.
const NullPage = 1 << 16

// Redzone is the least that AddressSanitizer guards on each side of a heap object. It may miss an access that starts further out.
const Redzone = 16

var (
	// UBSan stops some bad accesses just before they happen.
	badIndexes     = []string{"out-of-bounds-index", "insufficient-object-size"}
	nullUses       = []string{"null-pointer-use", "invalid-null-argument", "type-mismatch"}
	stackOverflows = []string{"stack-buffer-overflow", "stack-buffer-underflow", "dynamic-stack-buffer-overflow"}
	badAccesses    = slices.Concat(stackOverflows, badIndexes, []string{
		"SEGV", "BUS", "heap-buffer-overflow", "heap-use-after-free", "global-buffer-overflow", "stack-overflow",
		"stack-use-after-return", "stack-use-after-scope", "use-after-poison", "container-overflow", "negative-size-param", "unknown-crash",
		"intra-object-overflow",
	})
	mismatches = []string{"alloc-dealloc-mismatch", "new-delete-type-mismatch"}
	overlaps   = []string{"memcpy-param-overlap", "strcpy-param-overlap", "strncpy-param-overlap", "strcat-param-overlap", "strncat-param-overlap"}
	// undefined has UBSan's other names.
	undefined = []string{
		"undefined-behavior", "signed-integer-overflow", "unsigned-integer-overflow", "invalid-shift-base", "invalid-shift-exponent",
		"float-cast-overflow", "implicit-unsigned-integer-truncation", "implicit-signed-integer-truncation", "implicit-integer-sign-change",
		"implicit-signed-integer-truncation-or-sign-change", "pointer-overflow", "nullptr-with-offset", "nullptr-with-nonzero-offset",
		"nullptr-after-nonzero-offset", "misaligned-pointer-use", "alignment-assumption", "invalid-builtin-use", "invalid-bool-load",
		"invalid-enum-load", "invalid-null-return", "non-positive-vla-index", "unreachable-call", "missing-return",
		"function-type-mismatch", "dynamic-type-mismatch", "cfi-bad-type", "shift-out-of-bounds", "implicit-conversion", "load-invalid-value",
	}
	divisions = []string{"integer-divide-by-zero", "float-divide-by-zero", "divrem-overflow"}
	// ubsanNames has them all. A trap or the minimal runtime may tell only the group of checks, such as "type-mismatch".
	ubsanNames = slices.Concat(undefined, badIndexes, nullUses, divisions)
)

// IsUndefinedBehaviour reports whether a name is one of UBSan's.
func IsUndefinedBehaviour(name string) bool { return slices.Contains(ubsanNames, name) }

// agreeing lists for each kind the errors that the same bug may show as, by AddressSanitizer's names.
// Where a stray pointer lands depends on the allocator, so an overflow may also be a plain fault.
var agreeing = map[Kind][]string{
	HeapOverflow:    {"heap-buffer-overflow", "SEGV", "BUS"},
	StackOverwrite:  slices.Concat(stackOverflows, badIndexes, []string{"SEGV", "ABRT"}),
	GlobalOverflow:  badAccesses,
	UseAfterFree:    {"heap-use-after-free"},
	NullDereference: append([]string{"SEGV"}, nullUses...),
	BadAccess:       slices.Concat(badAccesses, nullUses),
	DoubleFree:      {"double-free"},
	BadFree:         {"bad-free", "double-free"},
	StackExhaustion: {"stack-overflow"},
	Division:        append([]string{"FPE", "signed-integer-overflow"}, divisions...), // the least number divided by -1 overflows
	Abort:           {"ABRT", "panic", "double-free", "bad-free", "heap-buffer-overflow", "stack-buffer-overflow"},
	Assertion:       {"ABRT", "panic", "ILL", "TRAP"},
	Panic:           {"panic", "ABRT"},
	HeapCorruption:  {"heap-buffer-overflow", "heap-use-after-free", "double-free", "bad-free"},
	Trap:            append([]string{"ILL", "TRAP"}, ubsanNames...), // its checks may trap
	UseAfterReturn:  {"stack-use-after-return"},
	Mismatch:        mismatches,
	Overlap:         overlaps,
	Leak:            {"memory-leak"},
	Uninitialized:   {"use-of-uninitialized-value"},
	Timeout:         {"timeout"},
	OutOfMemory:     {"out-of-memory"},
	Undefined:       append([]string{"ILL"}, ubsanNames...),              // ILL where nothing says that a trap is UBSan's
	UseAfterScope:   {"stack-use-after-scope", "stack-use-after-return"}, // inlining makes a scope of a function
	Poisoned:        {"use-after-poison", "container-overflow"},
}

// Checked reports whether a run of some build can show the kind.
func (k Kind) Checked() bool { return k == Any || agreeing[k] != nil }

// Optional returns the name of the error that the kind shows as, if only an optional check reports that, or else "".
func (k Kind) Optional() string {
	if slices.Contains([]Kind{Leak, Uninitialized, Timeout, OutOfMemory}, k) {
		return agreeing[k][0]
	}
	return ""
}

// IsRecoverable reports whether the kind damages nothing, so that the errors after it do not follow from it.
func (k Kind) IsRecoverable() bool {
	return slices.Contains([]Kind{Leak, Uninitialized, Mismatch, Overlap}, k)
}

// ConcernsVariable reports whether the kind is a bad access to a local or a global, which has no redzone in an ordinary build.
func (k Kind) ConcernsVariable() bool {
	return k == StackOverwrite || k == GlobalOverflow || k == UseAfterReturn
}

// IsAccess reports whether the kind is a bad read or write.
func (k Kind) IsAccess() bool {
	return slices.Contains([]Kind{HeapOverflow, StackOverwrite, GlobalOverflow, UseAfterFree, NullDereference, BadAccess, UseAfterReturn, UseAfterScope, Poisoned}, k)
}

// Admits reports whether an error, given by AddressSanitizer's name and its address, can be a bug of this kind.
func (k Kind) Admits(name string, addr uint64) bool {
	null := addr < NullPage
	if name == "SEGV" && (k == NullDereference && !null || k == HeapOverflow && null) {
		return false
	}
	return k == Any || slices.Contains(agreeing[k], name)
}
