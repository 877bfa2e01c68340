package program

import "debug/elf"

// Relro returns the variables that are made read-only once the module has started, or an empty range.
func (m *Module) Relro() Range {
	for _, p := range m.file.Progs {
		if p.Type == elf.PT_GNU_RELRO {
			return Range{p.Vaddr, p.Vaddr + p.Memsz}
		}
	}
	return Range{}
}
