package intake

import "slices"

// Kind is what a tool could tell of an error. Tools differ in how much that is: a debugger's
// SIGSEGV is any of several errors to a memory checker.
type Kind string

// The kinds of bug.
const (
	Any             Kind = ""
	HeapOverflow    Kind = "heap overflow"
	StackOverwrite  Kind = "stack buffer overflow"
	UseAfterFree    Kind = "use after free"
	NullDereference Kind = "null dereference"
	BadAccess       Kind = "invalid access"
	DoubleFree      Kind = "double free"
	BadFree         Kind = "invalid free"
	StackExhaustion Kind = "stack exhaustion"
	Division        Kind = "division error"
	Abort           Kind = "abort"
	Trap            Kind = "trap"
	// HeapCorruption is the allocator's complaint of damage that was done earlier.
	HeapCorruption Kind = "heap corruption"
	// Unchecked is an error that leaves no trace in an ordinary build, such as a signed overflow or a leak.
	Unchecked Kind = "unchecked error"
)

// NullPage bounds the addresses that count as a null pointer plus an offset: Linux maps nothing below it.
const NullPage = 1 << 16

// agreeing lists for each kind the errors that the same bug may show as, by AddressSanitizer's names.
// Where a stray pointer lands depends on the allocator, so an overflow may also be a plain fault.
var agreeing = map[Kind][]string{
	HeapOverflow:    {"heap-buffer-overflow", "SEGV", "BUS"},
	StackOverwrite:  {"stack-buffer-overflow", "SEGV", "ABRT"},
	UseAfterFree:    {"heap-use-after-free"},
	NullDereference: {"SEGV"},
	BadAccess:       {"SEGV", "BUS", "heap-buffer-overflow", "heap-use-after-free", "stack-buffer-overflow", "global-buffer-overflow", "stack-overflow"},
	DoubleFree:      {"double-free"},
	BadFree:         {"bad-free", "double-free"},
	StackExhaustion: {"stack-overflow"},
	Division:        {"FPE"},
	Abort:           {"ABRT", "double-free", "bad-free", "heap-buffer-overflow", "stack-buffer-overflow"},
	HeapCorruption:  {"heap-buffer-overflow", "heap-use-after-free", "double-free", "bad-free"},
	Trap:            {"ILL", "TRAP"},
}

// Admits reports whether an error, given by AddressSanitizer's name and its address, can be a bug of this kind.
func (k Kind) Admits(name string, addr uint64) bool {
	null := addr < NullPage
	if name == "SEGV" && (k == NullDereference && !null || k == HeapOverflow && null) {
		return false
	}
	return k == Any || slices.Contains(agreeing[k], name)
}

// signalKinds has the signals that stand for an error.
var signalKinds = map[string]Kind{
	"SEGV": BadAccess, "BUS": BadAccess, "FPE": Division, "ABRT": Abort, "ILL": Trap, "TRAP": Trap,
}
