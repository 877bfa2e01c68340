package intake

import "symfuzz/internal/errkind"

// signalKinds has the signals that stand for an error.
var signalKinds = map[string]errkind.Kind{
	"SEGV": errkind.BadAccess, "BUS": errkind.BadAccess, "FPE": errkind.Division, "ABRT": errkind.Abort, "ILL": errkind.Trap, "TRAP": errkind.Trap,
}

// namedKinds has the names that the sanitizers on every platform, libFuzzer and ClusterFuzz give errors, in lower case.
var namedKinds = func() map[string]errkind.Kind {
	kinds := map[string]errkind.Kind{}
	for kind, names := range map[errkind.Kind][]string{
		errkind.HeapOverflow:    {"heap-buffer-overflow"},
		errkind.StackOverwrite:  {"stack-buffer-overflow", "stack-buffer-underflow", "dynamic-stack-buffer-overflow"},
		errkind.GlobalOverflow:  {"global-buffer-overflow", "global-overflow"},
		errkind.UseAfterFree:    {"heap-use-after-free", "use-after-free"},
		errkind.NullDereference: {"null-dereference", "null-pointer-use"},
		errkind.BadAccess: {"segv", "bus", "access-violation", "in-page-error", "tag-mismatch", "unknown", "unknown-crash", "wild-addr",
			"negative-size-param", "index-out-of-bounds", "object-size", "out-of-bounds-index", "insufficient-object-size"},
		errkind.DoubleFree:      {"double-free", "heap-double-free"},
		errkind.BadFree:         {"bad-free", "invalid-free"},
		errkind.StackExhaustion: {"stack-overflow"},
		errkind.Division:        {"fpe", "int-divide-by-zero", "int-overflow", "divide-by-zero", "floating-point-exception", "integer-divide-by-zero"},
		errkind.Abort:           {"abrt"},
		errkind.Assertion:       {"assert", "check", "dcheck"},
		errkind.Panic:           {"panic"},
		errkind.Trap:            {"ill", "trap", "illegal-instruction", "breakpoint"},
		errkind.HeapCorruption:  {"allocation-tail-overwritten"},
		errkind.Leak:            {"direct-leak", "indirect-leak", "memory-leak"},
		errkind.Uninitialized:   {"use-of-uninitialized-value"},
		errkind.DataRace:        {"data-race"},
		errkind.Timeout:         {"timeout"},
		errkind.OutOfMemory:     {"out-of-memory", "allocation-size-too-big", "calloc-overflow", "rss-limit-exceeded"},
		errkind.Undefined: {"undefined-behavior", "integer-overflow", "signed-integer-overflow", "undefined-shift", "float-cast-overflow",
			"misaligned-address", "pointer-overflow", "invalid-bool-value", "invalid-enum-value", "non-positive-vla-bound-value"},
		errkind.UseAfterReturn: {"stack-use-after-return"},
		errkind.UseAfterScope:  {"stack-use-after-scope"},
		errkind.Poisoned:       {"use-after-poison", "container-overflow"},
		errkind.Mismatch:       {"alloc-dealloc-mismatch", "new-delete-type-mismatch"},
		errkind.Overlap:        {"memcpy-param-overlap", "strcpy-param-overlap", "strncpy-param-overlap", "strcat-param-overlap", "strncat-param-overlap"},
	} {
		for _, name := range names {
			kinds[name] = kind
		}
	}
	return kinds
}()
