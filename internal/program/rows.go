package program

import (
	"cmp"
	"slices"
)

// Statement is a row of a line table at which a statement begins.
type Statement struct {
	Range // empty where the compiler left it no instruction of its own
	File  string
	Line  int
	// Symbol names the function that it is in, which is declared on the line Declared. They are zero if the row is empty or in none.
	Symbol   string
	Declared int
}

// Statements returns all of the module's, in order of address. It decodes every unit.
func (m *Module) Statements() (all []Statement) {
	for _, u := range m.debug().units {
		for _, r := range u.rows() {
			if !r.statement || r.line <= 0 {
				continue
			}
			each := Statement{Range: r.Range, File: r.file, Line: int(r.line)}
			if s := u.scopes().at(r.Start); s != nil && r.Start < r.End {
				each.Symbol, each.Declared = s.symbol(), s.line
			}
			all = append(all, each)
		}
	}
	slices.SortStableFunc(all, func(a, b Statement) int { return cmp.Compare(a.Start, b.Start) })
	return all
}
