package target

import (
	"maps"
	"math"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
)

// Counterpart is what another build has in the place of a line.
type Counterpart struct {
	Function *Site // nil if it lacks the function
	File     string
	// Lines has the same line if Kept is set. Otherwise it has those that an edit around the line has replaced, if any.
	Lines []int
	Kept  bool
}

// Builds relates the lines of two builds of a program. It goes by their code, since one's source may have been overwritten by the other's.
// It is for one goroutine at a time.
type Builds struct{ from, to *resolver }

// Compare returns the relation from one build to another.
func Compare(from, to *program.Program) Builds { return Builds{newResolver(from), newResolver(to)} }

// Reversed returns the relation back.
func (b Builds) Reversed() Builds { return Builds{b.to, b.from} }

// Counterpart takes a frame in one of the first build's modules.
func (b Builds) Counterpart(m *program.Module, f program.Frame) (c Counterpart) {
	if c.Function = b.to.functions(f.Function); c.Function == nil || f.Line == 0 {
		return c
	}
	for _, entry := range c.Function.Entries {
		for _, theirs := range entry.Module.Symbolize(entry.Addr) {
			if SameFunction(theirs.Function, f.Function) && (c.File == "" || commonTail(theirs.File, f.File) > commonTail(c.File, f.File)) {
				c.File = theirs.File
			}
		}
	}
	ours, theirs := b.from.shapes(sourceFile{m, f.File}, f.Function), b.to.shapes(sourceFile{c.Function.Module, c.File}, f.Function)
	// The line lies between two pairs of lines that both builds have, or is in one.
	after, before := 0, math.MaxInt
	for _, pair := range alignShapes(ours, theirs) {
		if pair[0] == f.Line {
			c.Lines, c.Kept = []int{pair[1]}, true
			return c
		} else if pair[0] < f.Line {
			after = max(after, pair[1])
		} else {
			before = min(before, pair[1])
		}
	}
	for _, s := range theirs {
		if after < s.line && s.line < before {
			c.Lines = append(c.Lines, s.line)
		}
	}
	return c
}

// SameFunction reports whether two frames' names are of one function, whose parameters or class may have changed.
func SameFunction(a, b string) bool {
	return a == b || identifier(a) != "" && identifier(a) == identifier(b)
}

// shape is what the code of a line tells of its text.
type shape struct {
	line    int
	columns map[int]bool // from the first
	indent  int
	ops     map[x86asm.Op]bool
}

// shapes returns those of a function's lines, in order.
func (r *resolver) shapes(file sourceFile, function string) (all []shape) {
	code, belongs := map[int][]program.LineCode{}, newCache(func(symbol string) bool { return SameFunction(program.Demangle(symbol), function) })
	for _, l := range r.lines(file) {
		if l.Start < l.End && belongs(l.Symbol) {
			code[l.Line] = append(code[l.Line], l)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(code)) {
		s := shape{line: line, columns: map[int]bool{}, ops: map[x86asm.Op]bool{}}
		s.indent = slices.MinFunc(code[line], func(a, b program.LineCode) int { return a.Column - b.Column }).Column
		for _, l := range code[line] {
			s.columns[l.Column-s.indent] = true
			for inst := range file.module.Instructions(l.Range) {
				s.ops[inst.Op] = true
			}
		}
		all = append(all, s)
	}
	return all
}

// likeness is Jaccard's index of two sets.
func likeness[T comparable](a, b map[T]bool) float64 {
	shared := 0
	for member := range a {
		if b[member] {
			shared++
		}
	}
	return float64(shared) / float64(max(len(a)+len(b)-shared, 1))
}

// alignShapes returns the pairs of lines in the best common subsequence. An optimizer changes a line's code
// for reasons elsewhere, so lines need only be alike. Of several that are, equal indents and equal gaps decide.
func alignShapes(a, b []shape) (pairs [][2]int) {
	const leastAlike, hint = 1.25, 0.25
	score := func(i, j int) float64 {
		total := likeness(a[i].columns, b[j].columns) + likeness(a[i].ops, b[j].ops)
		if total < leastAlike {
			return math.Inf(-1)
		}
		for _, agrees := range []bool{
			a[i].indent == b[j].indent,
			i > 0 && j > 0 && a[i].line-a[i-1].line == b[j].line-b[j-1].line,
			i+1 < len(a) && j+1 < len(b) && a[i+1].line-a[i].line == b[j+1].line-b[j].line,
		} {
			if agrees {
				total += hint
			}
		}
		return total
	}
	best := make([][]float32, len(a)+1) // of the lines from i and from j on
	for i := len(a); i >= 0; i-- {
		best[i] = make([]float32, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+float32(score(i, j)))
		}
	}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch best[i][j] {
		case best[i+1][j+1] + float32(score(i, j)):
			pairs, i, j = append(pairs, [2]int{a[i].line, b[j].line}), i+1, j+1
		case best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return pairs
}

// Target aims at an error of a kind in the counterpart, or in what that calls. It reports false if there is nothing to aim at.
func (b Builds) Target(c Counterpart, kind string) (Target, bool) {
	if c.Function == nil {
		return Target{}, false
	}
	site := *c.Function
	if c.File != "" && !errkind.HasNoLine(kind) {
		var err error
		if site, err = b.to.lineSite(spec{text: site.Spec}, sourceFile{site.Module, c.File}, c.Lines...); err != nil {
			return Target{}, false
		}
	}
	t := Target{Spec: site.Spec, Sites: []Site{site}, Extent: WithinSite, Kind: errkind.Narrowest(kind)}
	t.Recurs = t.Kind == errkind.StackExhaustion
	return t, true
}
