package judge

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
)

// Site is a place in the code: a line, or else a function's entry.
type Site struct {
	Library  string // the start of a library's file name, or "" for the program
	Function string
	File     string // a base name
	Line     int
	// Entry moves a line's site to the entry of the function that holds it.
	Entry bool
}

// offsets returns where a site's instructions lie in an ELF file, counted from its first segment.
func (s Site) offsets(path string) ([]uint64, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var addresses []uint64
	if s.File != "" {
		if addresses, err = statements(file, s.File, s.Line); err != nil {
			return nil, fmt.Errorf("%s: %w; build it with -g", path, err)
		}
	}
	if s.File == "" || s.Entry {
		symbols, err := file.Symbols()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		addresses = entries(symbols, s.Function, addresses)
	}
	first := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if len(addresses) == 0 || first < 0 {
		return nil, fmt.Errorf("%s has no code for %+v; check that it is the right release", path, s)
	}
	for i := range addresses {
		addresses[i] -= file.Progs[first].Vaddr - file.Progs[first].Off
	}
	return addresses, nil
}

// entries returns the addresses of the functions that have a name, or hold one of the addresses.
func entries(symbols []elf.Symbol, name string, addresses []uint64) (found []uint64) {
	for _, symbol := range symbols {
		holds := func(addr uint64) bool { return addr-symbol.Value < symbol.Size }
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Size > 0 && (symbol.Name == name || slices.ContainsFunc(addresses, holds)) {
			found = append(found, symbol.Value)
		}
	}
	return found
}

// statements returns the addresses at which a line's statements begin.
func statements(file *elf.File, name string, line int) (found []uint64, err error) {
	data, err := file.DWARF()
	if err != nil {
		return nil, err
	}
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return found, err
		}
		rows, err := data.LineReader(unit)
		if err != nil {
			return nil, err
		}
		for rows != nil {
			var row dwarf.LineEntry
			if err := rows.Next(&row); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			if row.IsStmt && !row.EndSequence && row.Line == line && row.File != nil && filepath.Base(row.File.Name) == name {
				found = append(found, row.Address)
			}
		}
	}
}
