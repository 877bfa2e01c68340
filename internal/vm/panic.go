package vm

import "slices"

// watchPanics makes the machine stop where Rust's panics begin, in a module that has them.
func (m *Machine) watchPanics(in mapping) {
	if in.module.Runtime() {
		return
	}
	for _, symbol := range in.module.Symbols() {
		if symbol.PanicEntry() {
			m.panicEntries = append(m.panicEntries, symbol.Addr+in.bias)
			m.cpu.SetBreakpoint(symbol.Addr+in.bias, true)
		}
	}
	if m.config.Notice != nil && in.module == m.program.Main && !in.module.HasSymbolTable() && in.module.HoldsRustPanics() {
		m.notice("a Rust panic in " + in.module.Name + " is seen only if it aborts, since the file is stripped; build it with -g")
	}
}

// panicked records a panic if one begins at RIP. Printing its message and backtrace takes
// far longer than most runs, so the program goes on only if someone reads what it prints.
func (m *Machine) panicked() bool {
	if !slices.Contains(m.panicEntries, m.regs.RIP) {
		return false
	}
	if m.config.Stderr != nil && len(m.result.Errors) == 0 && m.kernel.Refusal() == "" {
		m.record(Error{Kind: Panic}, origin{})
	} else {
		m.crash(Error{Kind: Panic}, origin{})
	}
	return true
}
