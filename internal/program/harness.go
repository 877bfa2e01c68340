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

// findHarness sets Harness, and Loader for a library.
func (p *Program) findHarness() error {
	p.Harness, _ = p.Main.Function(HarnessFunction)
	if !p.Main.isLibrary() {
		return nil
	}
	if p.Harness == 0 {
		return fmt.Errorf("%q is a shared library that does not define %s; give a program that uses it, and aim at the library with --target %s!FUNCTION",
			p.Main.Path, HarnessFunction, p.Main.Name)
	}
	if p.Main.Instrumented() && !slices.ContainsFunc(p.Main.dynamicStrings(elf.DT_NEEDED), sanitizerLibrary.MatchString) {
		return fmt.Errorf("%q is built with AddressSanitizer, but does not link its runtime; build a program with -fsanitize=fuzzer,address, or add -shared-libasan", p.Main.Path)
	}
	p.Loader = systemLoader
	return nil
}
