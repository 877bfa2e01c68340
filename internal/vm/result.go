package vm

import (
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
	"symfuzz/internal/suppress"
	"symfuzz/internal/vm/jit"
)

// End says how a run ended.
type End uint8

// The ways in which a run ends.
const (
	Exited      End = iota // with Status; 128 plus the signal's number if it killed itself with one that is no error
	Crashed                // at an error after which it cannot go on
	Hung                   // past the loop limit or the timeout, or with every thread waiting
	OutOfMemory            // the machine refused memory that a native run might have had
	Interrupted            // by Interrupt or Config.Cancel
	Failed                 // the machine cannot go on; see Failure
)

// Result is what happened in one run.
type Result struct {
	End     End
	Status  int
	Failure error
	// Refusal is the latest thing that the machine could not grant, with its remedy, or "".
	Refusal string
	// Idle says that the run has ended because the input was used up, while the program waited for more.
	Idle bool
	// Rejected says that a harness has returned -1, to keep the input out of the corpus.
	Rejected bool
	// Errors are in order. A Fast machine goes on after those that it can, so there may be some however the run ended.
	Errors []Error
	// Suppressed has the rules that have covered other errors. A run may crash at one, and so end with no Errors.
	Suppressed []*suppress.Rule
	// StrayWrite says that one of those was a write, which may have done damage.
	StrayWrite bool
	// Ran has the addresses of the instructions that ran outside the runtime libraries, start-up's included. Some may repeat.
	Ran []uint64
	// Hits are the edges taken outside the runtime libraries.
	Hits []Hit
	// Suspect says that a watched instruction has used a place near the edge of a variable, for the first time on this machine.
	Suspect bool
	// Stages says, for each target, how many of its sites ran in order.
	Stages []int
	// Started lists the targets for which that is not 0, in order.
	Started []int
	// InContext has an element for each of Config.Contexts.
	InContext []bool
	// Cost measures the run's work, in about nanoseconds. The same input always costs the same.
	Cost uint64
	// Peak is the highest loop limit at which the run could have hung.
	Peak uint32
	// StackDepth is how many bytes of the main stack were in use at the end, or with Config.LogComparisons at the deepest call.
	StackDepth uint64
	// InputRead is the end of the last input byte that the program was given.
	InputRead int
}

// Kind is AddressSanitizer's name for an error.
type Kind string

// The kinds of error.
const (
	HeapBufferOverflow   Kind = "heap-buffer-overflow"
	HeapUseAfterFree     Kind = "heap-use-after-free"
	DoubleFree           Kind = "double-free"
	BadFree              Kind = "bad-free"
	StackBufferOverflow  Kind = "stack-buffer-overflow"
	GlobalBufferOverflow Kind = "global-buffer-overflow"
	StackOverflow        Kind = "stack-overflow"
	SEGV                 Kind = "SEGV"
	BUS                  Kind = "BUS"
	FPE                  Kind = "FPE"
	ILL                  Kind = "ILL"
	TRAP                 Kind = "TRAP"
	ABRT                 Kind = "ABRT"
	Panic                Kind = "panic" // Rust's
	StackUseAfterReturn  Kind = "stack-use-after-return"
	UseAfterPoison       Kind = "use-after-poison"
)

// Kinds that only a build with AddressSanitizer shows. Its shadow names more.
const (
	NegativeSizeParam Kind = "negative-size-param"
	UnknownCrash      Kind = "unknown-crash"
)

// The kinds that break a rule of the C or C++ library, which the machine's own functions do not depend on.
const (
	AllocDeallocMismatch  Kind = "alloc-dealloc-mismatch"
	NewDeleteTypeMismatch Kind = "new-delete-type-mismatch"
	MemcpyParamOverlap    Kind = "memcpy-param-overlap"
	StrcpyParamOverlap    Kind = "strcpy-param-overlap"
	StrncpyParamOverlap   Kind = "strncpy-param-overlap"
	StrcatParamOverlap    Kind = "strcat-param-overlap"
	StrncatParamOverlap   Kind = "strncat-param-overlap"
)

// The kinds that only an optional check reports.
const (
	MemoryLeak         Kind = "memory-leak"
	UninitializedValue Kind = "use-of-uninitialized-value"
	Timeout            Kind = "timeout"
	MemoryExhausted    Kind = "out-of-memory"
)

// IsRecoverable reports whether an error of the kind damages nothing, so that the errors after it are errors in their own right.
func (k Kind) IsRecoverable() bool {
	return k == MemoryLeak || k == UninitializedValue || k == AllocDeallocMismatch || k == NewDeleteTypeMismatch ||
		strings.HasSuffix(string(k), "-param-overlap") || errkind.IsUndefinedBehaviour(string(k))
}

// IsSignal reports whether the kind says only how the program died, and not what it did wrong.
func (k Kind) IsSignal() bool {
	return k == SEGV || k == BUS || k == FPE || k == ILL || k == TRAP || k == ABRT || k == Panic
}

// Error is a fault of the program.
type Error struct {
	Kind Kind
	// Addr is the first bad byte of an access of Size bytes, or the pointer of a bad free.
	// Size is 0 for an error that is no access.
	Write      bool
	Addr, Size uint64
	// Function is the replaced function in which it happened, or "".
	Function string
	// Stack is innermost first. Each address lies inside the faulting or the calling
	// instruction. Code outside any module has a nil Module.
	Stack []program.Location
	// Object is the heap object concerned, or nil.
	Object *Object
	// Detail is a sentence that adds to the kind, or "".
	Detail string
	// Time is that of a Clocked machine. A leak has that of its allocation, and only from Explain.
	Time uint64
}

// Object is a block on the heap. Only Explain fills in the stacks and the times.
type Object struct {
	Addr, Size            uint64
	Freed                 bool
	AllocStack, FreeStack []program.Location
	AllocTime, FreeTime   uint64
}

type (
	// EdgeID numbers edges densely, from 1.
	EdgeID = jit.EdgeID
	// Hit says how often a run took an edge.
	Hit = jit.Hit
	// EdgeTable gives edges their ids. Its zero value is ready, and machines may share one.
	EdgeTable = jit.EdgeTable
)

// Edge is a transfer of control. From is the branch, jump or call, and is zero if that is indirect.
// Code runs straight from To, through any calls, up to the file address End.
type Edge struct {
	From, To program.Location
	End      uint64
}
