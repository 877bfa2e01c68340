package target

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/program"
)

// fit says how well a symbol matches a spec. Only the best matches count, so
// that "parse" means the function of that name and not also every method.
type fit int

const (
	noFit      fit = iota
	partialFit     // one of the two lacks a class or namespace
	fullFit
)

// functionMatch is the code of the functions that fit best so far.
type functionMatch struct {
	fit     fit
	starts  []uint64
	code    []program.Range
	inlined [][]program.Range
	symbols []string
	chosen  bool // one is an IFUNC, whose code the loader chooses
}

// admit reports whether a symbol that fits so well belongs to the match.
func (f *functionMatch) admit(symbol string, quality fit) bool {
	if quality == noFit || quality < f.fit {
		return false
	}
	if quality > f.fit {
		*f = functionMatch{fit: quality}
	}
	f.symbols = append(f.symbols, symbol)
	return true
}

// bestFunction returns the best match for a name, and its module.
func (r *resolver) bestFunction(name string, modules []*program.Module) (best functionMatch, home *program.Module) {
	fits := newCache(newFunctionName(name).fit)
	for _, m := range modules {
		if best.fit == fullFit || best.fit == partialFit && m.Runtime() {
			break
		}
		if match := r.matchFunction(m, fits); match.fit > best.fit {
			best, home = match, m
		}
	}
	return best, home
}

// site has no entries if the functions have no valid instruction.
func (f *functionMatch) site(s spec, home *program.Module) Site {
	entries := f.starts
	for _, ranges := range f.inlined {
		entries = append(entries, findEntries(home, merge(ranges), nil, newBody)...)
	}
	return newSite(s, home, entries, f.code)
}

func (r *resolver) resolveFunction(s spec, modules []*program.Module) (Site, error) {
	best, home := r.bestFunction(s.function, modules)
	if best.fit == noFit {
		return Site{}, r.unknownFunction(s, modules)
	}
	if best.chosen {
		return Site{}, fmt.Errorf("%s picks one of several versions of it at run time; aim at the line that calls it", quote(home.Name))
	}
	site := best.site(s, home)
	if site.Entries == nil {
		return Site{}, fmt.Errorf("%s has no valid instruction for it; aim at a line or an address", quote(home.Name))
	}
	if names := distinctNames(best.symbols); len(names) > 1 {
		r.note(s, "aiming at all %d functions of that name: %s", len(names), quoteAll(names))
	}
	return site, nil
}

func (r *resolver) matchFunction(m *program.Module, fits func(string) fit) functionMatch {
	var match functionMatch
	for _, symbol := range m.Symbols() {
		if symbol.Kind != program.Func && symbol.Kind != program.IFunc {
			continue
		}
		e, ok := m.ExtentAt(symbol.Addr)
		if !ok || !match.admit(symbol.Name, fits(symbol.Name)) {
			continue
		}
		match.chosen = match.chosen || symbol.Kind == program.IFunc
		match.code = append(match.code, e.Range)
		if !e.Cold() {
			match.starts = append(match.starts, e.Start)
		}
	}
	for _, inlined := range r.inlines(m) {
		if match.admit(inlined.Symbol, fits(inlined.Symbol)) {
			match.code = append(match.code, inlined.Ranges...)
			match.inlined = append(match.inlined, inlined.Ranges)
		}
	}
	return match
}

// distinctNames returns the names of the C++ functions among symbols. C functions that fit one spec all have one name.
func distinctNames(symbols []string) []string {
	var names []string
	for _, symbol := range slices.Compact(slices.Sorted(slices.Values(symbols))) {
		if mangled(symbol) {
			names = append(names, program.Demangle(symbol))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *resolver) unknownFunction(s spec, modules []*program.Module) error {
	var names []string
	for _, m := range modules {
		if m.Runtime() && len(modules) > 1 {
			continue
		}
		for _, e := range m.Extents() {
			names = append(names, e.Symbol)
		}
		for _, inlined := range r.inlines(m) {
			names = append(names, inlined.Symbol)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	spell := program.BareName
	if newFunctionName(s.function).parameters {
		spell = program.Demangle
	}
	for i, name := range names {
		names[i] = spell(name)
	}
	message := "the program has no such function"
	if near := nearest(s.function, names); near != nil {
		message += "; the nearest names are " + quoteAll(near)
	}
	if first := modules[0]; r.files(first) == nil {
		message += fmt.Sprintf("; %s has no debug information, so if the function was inlined or its name stripped, "+
			"rebuild with -g or aim at an address", quote(first.Name))
	}
	return errors.New(message)
}

// functionName is a function spec, prepared for comparing with many symbols.
type functionName struct {
	text       string
	plain      string // without spaces and ABI tags
	parameters bool
	identifier string // the last one before the parameters, which any mangled form spells out; "" for an operator
}

var (
	decoration     = regexp.MustCompile(`\s|\[abi:\w+\]|\(anonymous namespace\)::`)
	lastIdentifier = regexp.MustCompile(`(\w+)(\(.*)?$`)
)

func newFunctionName(text string) functionName {
	name := functionName{text: text, plain: undecorate(text)}
	name.parameters = strings.Contains(strings.Replace(name.plain, "operator()", "", 1), "(")
	if match := lastIdentifier.FindStringSubmatch(withoutTemplates(name.plain)); match != nil && !strings.Contains(text, "operator") {
		name.identifier = match[1]
	}
	return name
}

func undecorate(name string) string {
	if strings.Contains(name, "[abi:") || strings.Contains(name, "(anonymous") {
		return decoration.ReplaceAllString(name, "")
	}
	return strings.Join(strings.Fields(name), "") // far faster, and a large program has 100,000 names
}

func mangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

func (n functionName) fit(symbol string) fit {
	switch {
	case symbol == n.text:
		return fullFit
	case symbol == "" || !strings.Contains(symbol, n.identifier):
		return noFit
	case mangled(n.text): // a clone's symbol extends that of its function
		if program.Demangle(symbol) == program.Demangle(n.text) {
			return fullFit
		}
		return noFit
	case mangled(symbol):
		return n.fitMangled(symbol)
	}
	// Debug information may give a C++ function by its own name alone.
	switch name := undecorate(program.Demangle(symbol)); {
	case name == n.plain || withoutTemplates(name) == n.plain:
		return fullFit
	case withoutTemplates(name) == n.identifier:
		return partialFit
	}
	return noFit
}

func (n functionName) fitMangled(symbol string) fit {
	bare := undecorate(program.BareName(symbol))
	forms := []string{bare, withoutTemplates(bare)}
	if n.parameters {
		full := undecorate(program.Demangle(symbol))
		untyped := full[max(strings.Index(full, bare+"("), 0):] // a template's name starts with its return type
		forms = []string{full, untyped, strings.TrimSuffix(untyped, "const")}
	}
	switch {
	case slices.Contains(forms, n.plain):
		return fullFit
	case slices.ContainsFunc(forms, func(form string) bool { return strings.HasSuffix(form, "::"+n.plain) }):
		return partialFit
	}
	return noFit
}

// withoutTemplates removes template arguments. It stops at "operator", whose angle brackets may be its name.
func withoutTemplates(name string) string {
	var kept strings.Builder
	depth := 0
	for i := range len(name) {
		switch {
		case depth == 0 && strings.HasPrefix(name[i:], "operator"):
			return kept.String() + name[i:]
		case name[i] == '<':
			depth++
		case name[i] == '>' && depth > 0:
			depth--
		case depth == 0:
			kept.WriteByte(name[i])
		}
	}
	return kept.String()
}
