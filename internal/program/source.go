package program

import (
	"slices"
	"strings"
)

// Frame is a place in the source. Fields are empty when unknown.
type Frame struct {
	Function, File string
	Line, Column   int
}

// Symbolize returns the frames of an instruction, the innermost inlined one first. There is always at least one.
func (m *Module) Symbolize(addr uint64) []Frame {
	var frames []Frame
	var frame Frame
	var s *scope
	if u := m.debug().unitAt(addr); u != nil {
		if r, ok := u.rowAt(addr); ok {
			frame = Frame{File: r.file, Line: int(r.line), Column: int(r.column)}
		}
		s = u.scopes().at(addr)
	}
	for ; s != nil && s.parent != nil; s = s.parent {
		frame.Function = Demangle(s.symbol())
		frames = append(frames, frame)
		frame = s.call
	}
	// GCC gives a C++ function with internal linkage no linkage name, and then the symbol says more.
	e, _ := m.ExtentAt(addr)
	name := e.Symbol
	if s != nil && s.symbol() != "" && (s.linkageName != "" || !strings.HasPrefix(name, "_Z")) {
		name = s.symbol()
	}
	frame.Function = Demangle(name)
	return append(frames, frame)
}

// SourceFiles returns the sorted paths of the files that the line tables name. It is empty without debug information.
func (m *Module) SourceFiles() []string {
	seen := map[string]bool{"": true}
	var files []string
	for _, u := range m.debug().units {
		for _, file := range u.files() {
			if !seen[file] {
				seen[file] = true
				files = append(files, file)
			}
		}
	}
	slices.Sort(files)
	return files
}

// LineCode is code that was compiled from one source line.
type LineCode struct {
	Range         // empty where the compiler marked the line but left it no instruction
	Line      int // counted from 1
	Column    int
	Statement bool // the compiler recommends Start for a breakpoint
	Function  int  // the line on which the function around it is declared, or 0
	// Symbol names that function, and Inlined the one whose body this is if the line calls it. Both may be mangled.
	Symbol, Inlined string
}

// Lines returns all code from one of the SourceFiles. The body of an inlined call also counts for the calling line.
func (m *Module) Lines(file string) []LineCode {
	var lines []LineCode
	for _, u := range m.debug().units {
		if !slices.Contains(u.files(), file) {
			continue
		}
		scopes := u.scopes()
		for _, r := range u.rows() {
			if r.file != file || r.line <= 0 {
				continue
			}
			code := LineCode{Range: r.Range, Line: int(r.line), Column: int(r.column), Statement: r.statement}
			if s := scopes.at(r.Start); s != nil && r.Start < r.End {
				code.Function, code.Symbol = s.line, s.symbol()
			}
			lines = append(lines, code)
		}
		for _, s := range scopes.inlined {
			if s.call.File == file && s.call.Line > 0 {
				for _, r := range s.ranges {
					lines = append(lines, LineCode{Range: r, Line: s.call.Line, Column: s.call.Column, Function: s.parent.line, Symbol: s.parent.symbol(), Inlined: s.symbol()})
				}
			}
		}
	}
	return lines
}

// Inlined is a copy of a function inside another.
type Inlined struct {
	Symbol string // the linkage name if the compiler recorded one, else the plain name
	Ranges []Range
}

// Inlines returns every inlined copy in the module. It decodes all units.
func (m *Module) Inlines() []Inlined {
	var all []Inlined
	for _, u := range m.debug().units {
		for _, s := range u.scopes().inlined {
			all = append(all, Inlined{s.symbol(), s.ranges})
		}
	}
	return all
}
