package target

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"symfuzz/internal/program"
)

// sourceFile is a source file as one module knows it.
type sourceFile struct {
	module *program.Module
	path   string
}

// absent is the error for a line that has no code in the program.
type absent struct{ error }

func (r *resolver) resolveLine(s spec, modules []*program.Module) (Site, error) {
	file, err := r.findFile(s, modules)
	if err != nil {
		return Site{}, err
	}
	line, err := r.tables(file).nearest(s.line)
	if err != nil {
		return Site{}, absent{err}
	}
	if line != s.line {
		r.note(s, "the line has no code; aiming at line %d, the nearest in its function", line)
	}
	return r.lineSite(s, file, line)
}

// hasCode reports whether the compiler left anything of a line.
func (r *resolver) hasCode(file sourceFile, line int) bool {
	return r.tables(file).byLine[line] != nil
}

// lineSite returns the site of some lines that have code.
func (r *resolver) lineSite(s spec, file sourceFile, lines ...int) (Site, error) {
	var code []program.Range
	var marks []uint64
	var symbol string
	for _, line := range lines {
		for _, l := range r.tables(file).byLine[line] {
			code, symbol = append(code, l.Range), cmp.Or(symbol, l.Symbol)
			if l.Statement || l.Start == l.End {
				marks = append(marks, l.Start)
			}
		}
	}
	code = merge(code)
	entries := findEntries(file.module, code, marks, r.body)
	if entries == nil {
		return Site{}, fmt.Errorf("the line table of %s points at no valid instruction; rebuild it, or aim at an address", quote(file.module.Name))
	}
	// Where the line's work was folded into another line's instruction, that one stands for it.
	for _, addr := range entries {
		if !covers(code, addr) {
			for _, inst := range decode(file.module, program.Range{Start: addr, End: addr + 1}) {
				code = merge(append(code, program.Range{Start: addr, End: inst.Next()}))
			}
		}
	}
	site := newSite(s, file.module, entries, code)
	site.around = symbol
	return site, nil
}

// findFile returns the one file that a spec means.
func (r *resolver) findFile(s spec, modules []*program.Module) (sourceFile, error) {
	files := r.matchFiles(s.file, modules)
	switch {
	case files == nil:
		return sourceFile{}, absent{r.unknownFile(s, modules)}
	case len(files) > 1:
		return sourceFile{}, severalFiles(files)
	case !samePath(s.file, files[0].path):
		r.note(s, "no file has that path; taking %s", quote(files[0].path))
	}
	return files[0], nil
}

// matchFiles returns the files with code whose paths end most like a name. So a base name
// is enough where it is unique, and a path from another machine works too.
func (r *resolver) matchFiles(name string, modules []*program.Module) (best []sourceFile) {
	bestScore, whole := 0, len(components(name))
	for _, m := range modules {
		if bestScore == whole {
			break
		}
		for _, known := range r.files(m) {
			file, score := sourceFile{m, known}, commonTail(name, known)
			if score == 0 || score < bestScore || len(r.lines(file)) == 0 {
				continue
			}
			if known == name {
				return []sourceFile{file}
			}
			if score > bestScore {
				best, bestScore = nil, score
			}
			if !slices.ContainsFunc(best, func(other sourceFile) bool { return other.path == known }) {
				best = append(best, file)
			}
		}
	}
	return best
}

func severalFiles(files []sourceFile) error {
	var paths []string
	for _, file := range files {
		paths = append(paths, file.path)
	}
	return fmt.Errorf("several files match: %s; give more of the path", quoteAll(paths))
}

// samePath reports whether one path is the end of the other.
func samePath(a, b string) bool {
	return commonTail(a, b) == min(len(components(a)), len(components(b)))
}

// cleanPath gives a path from any system the form that debug information has.
func cleanPath(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

func components(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == ".." })
}

// commonTail counts the path components that two names end with.
func commonTail(a, b string) int {
	if path.Base(a) != path.Base(b) {
		return 0
	}
	x, y := components(a), components(b)
	n := 0
	for n < len(x) && n < len(y) && x[len(x)-1-n] == y[len(y)-1-n] {
		n++
	}
	return n
}

func (r *resolver) unknownFile(s spec, modules []*program.Module) error {
	const remedy = "rebuild it with -g and do not strip it, or aim at a function or an address"
	base := path.Base(s.file)
	var names, bare []string
	for _, m := range modules {
		for _, name := range r.files(m) {
			names = append(names, path.Base(name))
		}
		if r.files(m) == nil && (!m.Runtime() || len(modules) == 1) {
			bare = append(bare, m.Name)
		}
	}
	if names == nil && bare != nil {
		return fmt.Errorf("%s has no line information; %s", quote(bare[0]), remedy)
	}
	message := fmt.Sprintf("no code in the program comes from %s", quote(base))
	if near := nearest(base, names); near != nil {
		message += "; the nearest names are " + quoteAll(near)
	}
	if bare != nil {
		message += fmt.Sprintf("; if it is part of a module with no line information (%s), %s", quoteAll(bare), remedy)
	}
	return errors.New(message)
}
