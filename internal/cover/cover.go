// Package cover tells what a corpus runs: its lines and functions, and the fewest of its inputs that run as much.
package cover

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/sourcetree"
	"symfuzz/internal/vm"
)

// Count is of the inputs that ran something.
type Count struct {
	Inputs int
	last   int // the number of the last of them
}

// Function is one of the source's.
type Function struct {
	Count
	Symbol string
	Line   int
}

// File is a source file's lines that have code, and its functions.
type File struct {
	Path      string // on this machine, if it is found
	Lines     map[int]*Count
	Functions map[string]*Function
}

// Lines gathers the coverage of runs, by the program's line tables.
type Lines struct {
	sources *finding.Sources
	files   map[string]*File // by the path that debug information has
	tables  map[*program.Module][]row
	counts  map[program.Location][]*Count // that an instruction raises
	inputs  int
}

type row struct {
	program.Range
	counts []*Count
}

// NewLines returns no coverage of a program and its libraries. Plug-ins join as they run.
func NewLines(prog *program.Program) *Lines {
	l := &Lines{sources: new(finding.Sources), files: map[string]*File{}, tables: map[*program.Module][]row{}, counts: map[program.Location][]*Count{}}
	for _, m := range prog.Modules() {
		l.table(m)
	}
	return l
}

// Add counts the run that has just ended on a machine that lists instructions.
func (l *Lines) Add(m *vm.Machine) {
	l.inputs++
	for _, addr := range m.Result().Ran {
		at, inModule := m.Locate(addr)
		counts, known := l.counts[at]
		if !known && inModule {
			counts = l.countsAt(at)
			l.counts[at] = counts
		}
		for _, c := range counts {
			if c.last != l.inputs {
				c.Inputs, c.last = c.Inputs+1, l.inputs
			}
		}
	}
}

// countsAt takes the row that holds an instruction, and the empty ones that start there.
func (l *Lines) countsAt(at program.Location) (counts []*Count) {
	rows := l.table(at.Module)
	for _, r := range slices.Backward(rows[:sort.Search(len(rows), func(i int) bool { return rows[i].Start > at.Addr })]) {
		if r.Start != at.Addr && !r.Contains(at.Addr) {
			break
		}
		counts = append(counts, r.counts...)
	}
	return counts
}

func (l *Lines) table(m *program.Module) []row {
	rows, known := l.tables[m]
	if known || m.Runtime() {
		return rows
	}
	for _, s := range m.Statements() {
		if (program.Frame{File: s.File}).InStandardLibrary() || strings.HasPrefix(s.File, "/usr/include/") || m.InSanitizer(s.Start) {
			continue
		}
		f, r := l.file(s.File), row{Range: s.Range}
		for _, line := range l.linesOf(m, s) {
			f.Lines[line] = cmp.Or(f.Lines[line], new(Count))
			r.counts = append(r.counts, f.Lines[line])
		}
		// An optimizer may leave a row of a caller's line in an inlined function, which must not put that in the caller's file.
		if s.Symbol != "" && (f.Functions[s.Symbol] != nil || 0 <= s.Line-s.Declared && s.Line-s.Declared <= longestHead) {
			f.Functions[s.Symbol] = cmp.Or(f.Functions[s.Symbol], &Function{Symbol: s.Symbol, Line: s.Declared})
			r.counts = append(r.counts, &f.Functions[s.Symbol].Count)
		}
		rows = append(rows, r)
	}
	l.tables[m] = rows
	return rows
}

// longestHead is how many lines a function's first code may come after its name.
const longestHead = 30

var (
	label   = regexp.MustCompile(`^\s*(case\s.*|\w+):\s*\{?\s*(/[/*].*)?$`)
	returns = regexp.MustCompile(`\breturn\b`)
)

// linesOf charges code to the lines that gcov does. A function's entry counts for its name, its end only if it has no return statement, and a label for what follows it.
func (l *Lines) linesOf(m *program.Module, s program.Statement) []int {
	text := func(line int) string {
		text, _ := l.sources.Line(s.File, line)
		return text
	}
	switch entry, _ := m.EntryOf(s.Start); strings.TrimRight(text(s.Line), " \t") {
	case "{":
		if m.Symbolize(entry)[0].Line == s.Line && s.Declared > 0 {
			return []int{s.Declared}
		}
	case "}":
		for line := s.Declared; 0 < line && line < s.Line; line++ {
			if returns.MatchString(text(line)) {
				return nil
			}
		}
	}
	first := s.Line
	for first-1 > s.Declared && label.MatchString(text(first-1)) {
		first--
	}
	return slices.Compact([]int{first, s.Line})
}

func (l *Lines) file(path string) *File {
	if l.files[path] == nil {
		found := sourcetree.Here().Path(path)
		l.files[found] = cmp.Or(l.files[found], &File{found, map[int]*Count{}, map[string]*Function{}})
		l.files[path] = l.files[found]
	}
	return l.files[path]
}

// Files returns those that have code, in order of path.
func (l *Lines) Files() []*File {
	all := slices.Compact(slices.SortedFunc(maps.Values(l.files), func(a, b *File) int { return cmp.Compare(a.Path, b.Path) }))
	return slices.DeleteFunc(all, func(f *File) bool { return len(f.Lines) == 0 })
}
