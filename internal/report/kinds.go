package report

import (
	"slices"

	"symfuzz/internal/errkind"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

// kindInfo explains a kind of finding.
type kindInfo struct {
	meaning string
	cwe     int     // 0 if no entry fits
	score   float64 // code scanning's security-severity: from 7 it is "high", and from 4 "medium"
}

const corruptsMemory, endsProgram, wastesResources = 8.0, 5.5, 4.0

var kinds = map[vm.Kind]kindInfo{
	vm.HeapBufferOverflow:           {"A read or write outside a heap object.", 119, corruptsMemory},
	vm.HeapUseAfterFree:             {"A read or write of a heap object after it was freed.", 416, corruptsMemory},
	vm.DoubleFree:                   {"A heap object was freed twice.", 415, corruptsMemory},
	vm.BadFree:                      {"A pointer was freed that no allocation had returned.", 763, corruptsMemory},
	vm.StackBufferOverflow:          {"A read or write outside a buffer on the stack.", 121, corruptsMemory},
	vm.GlobalBufferOverflow:         {"A read or write outside a global variable.", 119, corruptsMemory},
	vm.StackOverflow:                {"The stack was exhausted.", 674, endsProgram},
	vm.SEGV:                         {"An access through a null or wild pointer.", 119, endsProgram},
	vm.BUS:                          {"An access to mapped memory with nothing behind it.", 0, endsProgram},
	vm.FPE:                          {"A division by zero, or one whose result does not fit.", 369, endsProgram},
	vm.ILL:                          {"An illegal instruction, such as a compiler's trap.", 0, endsProgram},
	vm.TRAP:                         {"A breakpoint instruction.", 0, endsProgram},
	vm.ABRT:                         {"The program aborted, as on a failed assertion.", 617, endsProgram},
	vm.Panic:                        {"Rust code panicked.", 248, endsProgram},
	vm.StackUseAfterReturn:          {"A read or write of a local variable after its function returned.", 562, corruptsMemory},
	vm.UseAfterPoison:               {"A read or write of memory that the program had declared off limits.", 119, corruptsMemory},
	vm.AllocDeallocMismatch:         {"An object was freed by a function that does not go with the one that allocated it.", 762, endsProgram},
	vm.NewDeleteTypeMismatch:        {"An object was deleted as a type of another size.", 762, endsProgram},
	"stack-use-after-scope":         {"A read or write of a local variable outside its scope.", 825, corruptsMemory},
	"stack-buffer-underflow":        {"A read or write before a buffer on the stack.", 124, corruptsMemory},
	"dynamic-stack-buffer-overflow": {"A read or write outside a variable-length array, or memory from alloca.", 121, corruptsMemory},
	"container-overflow":            {"A read or write past a container's size, within its capacity.", 119, corruptsMemory},
	"signed-integer-overflow":       {"A signed result does not fit its type.", 190, endsProgram},
	"integer-divide-by-zero":        {"A division by zero.", 369, endsProgram},
	"out-of-bounds-index":           {"An index outside its array.", 129, corruptsMemory},
	"null-pointer-use":              {"A use of a null pointer.", 476, endsProgram},
	vm.MemoryLeak:                   {"A heap object that was never freed, and that nothing points to when the program ends.", 401, wastesResources},
	vm.UninitializedValue:           {"A branch, an address or a system call depends on memory that was never set.", 457, endsProgram},
	vm.Timeout:                      {"The run did not end within the time limit.", 835, wastesResources},
	vm.MemoryExhausted:              {"The program asked for more memory than the limit.", 789, wastesResources},
}

// infoOf also knows the families of kinds, and has words for a kind from a later version.
func infoOf(kind string) kindInfo {
	switch info, ok := kinds[vm.Kind(kind)]; {
	case ok:
		return info
	case errkind.Overlap.Admits(kind, 0):
		return kindInfo{"The source and the destination of a copy overlap.", 475, endsProgram}
	case errkind.IsUndefinedBehaviour(kind):
		return kindInfo{"Undefined behaviour, which a check of UBSan's caught.", 758, endsProgram}
	}
	return kindInfo{meaning: "An error at run time.", score: endsProgram}
}

// event is a step in the story of a finding.
type event struct {
	Title string
	Stack []store.Frame
}

// events returns the steps of a finding whose stacks are known, the latest first.
func events(f store.FindingSummary) []event {
	title := "The error"
	if vm.Kind(f.Kind) == vm.MemoryLeak {
		title = "Allocated here"
	}
	all := []event{{title, withoutStartUp(f.Stack)}, {"Freed here", withoutStartUp(f.Freed)}, {"Allocated here", withoutStartUp(f.Allocated)}}
	return slices.DeleteFunc(all, func(e event) bool { return len(e.Stack) == 0 })
}
