package vm

import (
	"fmt"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// overlapKinds names the error of each function that C forbids to copy onto its own source.
// AddressSanitizer leaves out some, which compilers use in the place of those that it names.
var overlapKinds = map[Func]Kind{
	"memcpy": MemcpyParamOverlap, "mempcpy": MemcpyParamOverlap,
	"strcpy": StrcpyParamOverlap, "stpcpy": StrcpyParamOverlap, "wcscpy": StrcpyParamOverlap,
	"strncpy": StrncpyParamOverlap, "stpncpy": StrncpyParamOverlap,
	"strcat": StrcatParamOverlap, "strncat": StrncatParamOverlap,
}

// RequireApart passes over the runtime's own calls, since it knows how its functions copy.
func (c *checkedMemory) RequireApart(to, from mem.Span) {
	if to.Size == 0 || from.Size == 0 || to.Addr-from.Addr >= from.Size && from.Addr-to.Addr >= to.Size {
		return
	}
	m := (*Machine)(c)
	returnTo, _ := m.space.Load64(m.regs.GPR[x86.RSP])
	if caller, ok := m.Locate(returnTo - 1); ok && caller.Module.RuntimeAt(caller.Addr) {
		return
	}
	m.report(overlapError(m.function, to, from), m.inCall())
}

func overlapError(function Func, to, from mem.Span) Error {
	detail := fmt.Sprintf("the %d bytes at %#x overlap their source, the %d bytes at %#x", to.Size, to.Addr, from.Size, from.Addr)
	return Error{Kind: overlapKinds[function], Addr: max(to.Addr, from.Addr), Detail: detail}
}

// isOldMemcpy reports whether a symbol is a memcpy that promises to work as memmove: glibc's
// version from before 2.14, which stands beside today's, or one that has memmove's address.
func isOldMemcpy(module *program.Module, symbol program.Symbol) bool {
	return symbol.Name == "memcpy" && slices.ContainsFunc(module.Symbols(), func(other program.Symbol) bool {
		return other.Name == "memmove" && other.Addr == symbol.Addr || other.Name == "memcpy" && other.Kind == program.IFunc && symbol.Kind == program.Func
	})
}
