package program

import (
	"debug/elf"
	"fmt"
	"slices"
)

// The functions of a libFuzzer-style harness.
const (
	HarnessFunction    = "LLVMFuzzerTestOneInput"
	HarnessInitializer = "LLVMFuzzerInitialize"
	HarnessMutator     = "LLVMFuzzerCustomMutator"
	HarnessCrossOver   = "LLVMFuzzerCustomCrossOver"
	// BuiltInMutator is libFuzzer's own, which those may call.
	BuiltInMutator = "LLVMFuzzerMutate"
)

// Function returns the address of the function that a module defines under a raw symbol name.
func (m *Module) Function(symbol string) (uint64, bool) {
	for _, s := range m.Symbols() {
		if s.Kind == Func && s.Name == symbol {
			return s.Addr, true
		}
	}
	return 0, false
}

// isLibrary tells a shared library from a static position-independent program, which has no loader either.
func (m *Module) isLibrary() bool {
	isProgram := elf.DynFlag1(m.dynamicValue(elf.DT_FLAGS_1))&elf.DF_1_PIE != 0
	return !m.Fixed && !isProgram && m.interpreter() == "" && (m.Entry == 0 || len(m.dynamicStrings(elf.DT_NEEDED)) > 0)
}

// A NoEntryError is for a library with no harness, of which no function was named.
type NoEntryError struct{ Library *Program }

func (e *NoEntryError) Error() string {
	return fmt.Sprintf("%q is a shared library that does not define %s; name one of its functions with --call, or give a program that uses it",
		e.Library.Main.Path, HarnessFunction)
}

// Callee names the function at Harness.
func (p *Program) Callee() string {
	if p.Call != nil {
		return p.Call.Function
	}
	return HarnessFunction
}

// findHarness sets Harness, and Loader for a library.
func (p *Program) findHarness(function string) error {
	if function == "" || function == HarnessFunction {
		p.Harness, _ = p.Main.Function(HarnessFunction)
	} else if err := p.findCall(function); err != nil {
		return err
	}
	if !p.Main.isLibrary() {
		return nil
	}
	if p.Main.Instrumented() && !slices.ContainsFunc(p.Main.dynamicStrings(elf.DT_NEEDED), sanitizerLibrary.MatchString) {
		return fmt.Errorf("%q is built with AddressSanitizer, but does not link its runtime; build a program with -fsanitize=fuzzer,address, or add -shared-libasan", p.Main.Path)
	}
	p.Loader = systemLoader
	return nil
}
