// Package rank finds the places in machine code where bugs are likeliest, for a campaign that was given no target.
//
// It reads one function at a time, and is neither sound nor complete: a site is a place to look, never
// a warning. So it only ever shifts effort, and code that it passes over is still fuzzed and solved.
package rank

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// Kind says what a site does.
type Kind string

// The kinds of site.
const (
	Copy       Kind = "copy"
	Format     Kind = "format"
	Free       Kind = "free"
	Allocation Kind = "allocation"
	Index      Kind = "index"
	Divisor    Kind = "divisor"
)

// Site is a suspicious instruction.
type Site struct {
	Kind  Kind
	At    program.Location
	Frame program.Frame // the innermost that is not from a standard header
	// Blocks has the block of At, and then those of the same kind of site on the same source line, as in an unrolled loop.
	Blocks []cfg.BlockID
	// Score is the sum of the reasons' points. Ten more make a site twice as interesting.
	Score   int
	Reasons []string
	// Use is an instruction that may use what a Free site released. Its Module is nil if none is known.
	Use program.Location

	counter name // of the loop that moves an Index site along
}

// because adds a reason.
func (s *Site) because(points int, reason string) {
	s.Score += points
	s.Reasons = append(s.Reasons, reason)
}

// Ranking is a program's suspicious sites.
type Ranking struct {
	Graph *cfg.Graph
	Sites []Site // the highest score first
	// Cut says that there were more than MaxSites.
	Cut bool
	// Read counts the functions that were read, and Unread those left out of a very large program.
	Read, Unread int
	// Omitted has the libraries that such a program's graph leaves out.
	Omitted []*program.Module

	sitesIn map[cfg.BlockID][]int
}

const (
	// MaxSites bounds a ranking, and with it the debug information that is read.
	MaxSites = 1000
	// maxCode bounds the bytes of code in the graph, to a second or two of work. The executable itself may have maxMainCode.
	maxCode, maxMainCode = 6 << 20, 24 << 20
	// maxBlocks bounds the code that is read, to about a second's work. What is nearest to main goes first.
	maxBlocks = 200_000
	// maxFunctionBlocks leaves out generated functions, whose states would take too much memory.
	maxFunctionBlocks = 20_000
)

// Rank finds the suspicious sites in the functions that a program can reach, in itself and in its libraries.
func Rank(prog *program.Program) (*Ranking, error) {
	size := codeSize(prog.Main)
	if size > maxMainCode {
		return nil, fmt.Errorf("%s has %d MiB of code, and at most %d are ranked; name a site with --target", prog.Main.Name, size>>20, maxMainCode>>20)
	}
	var omitted []*program.Module
	within := *prog
	within.Libraries = slices.DeleteFunc(slices.Clone(prog.Libraries), func(m *program.Module) bool {
		switch {
		case m.Runtime():
		case size+codeSize(m) > maxCode:
			omitted = append(omitted, m)
			return true
		default:
			size += codeSize(m)
		}
		return false
	})
	graph, err := cfg.Build(&within)
	if err != nil {
		return nil, err
	}
	r := rankGraph(graph)
	r.Omitted = omitted
	return r, nil
}

func codeSize(m *program.Module) (size uint64) {
	for _, r := range m.Code() {
		size += r.End - r.Start
	}
	return size
}

func rankGraph(graph *cfg.Graph) *Ranking {
	r := &Ranking{Graph: graph}
	var chosen []reached
	blocks := 0
	for _, f := range reachable(graph) {
		size := countBlocks(&graph.Functions[f.id])
		if blocks > maxBlocks || size > maxFunctionBlocks {
			r.Unread++
			continue
		}
		chosen, blocks = append(chosen, f), blocks+size
	}
	r.Read = len(chosen)

	lib := newLibrary(graph)
	lib.findWrappers(chosen)
	results := readAll(lib, chosen)
	pointers := newPointerIndex(results)
	var sites []Site
	for i := range results {
		for _, s := range append(results[i].sites, pointers.judge(graph, &results[i])...) {
			if chosen[i].guessed {
				s.because(-5, "no known call leads to its function")
			}
			sites = append(sites, s)
		}
	}
	slices.SortStableFunc(sites, func(a, b Site) int { return cmp.Compare(b.Score, a.Score) })
	r.keepBest(sites)
	r.indexSites()
	return r
}

func countBlocks(f *cfg.Function) (n int) {
	for range f.Blocks() {
		n++
	}
	return n
}

func readAll(lib *library, functions []reached) []notes {
	results := make([]notes, len(functions))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			r := reader{library: lib}
			for i := next.Add(1) - 1; i < int64(len(functions)); i = next.Add(1) - 1 {
				results[i] = r.read(functions[i].id)
			}
		})
	}
	workers.Wait()
	return results
}

// standardTemplate matches the symbols in the namespace std, for modules with no debug information to tell.
var standardTemplate = regexp.MustCompile(`^_Z(NK?)?St`)

// keepBest takes the first sites that are the program's own code, and folds those of one source line into one.
func (r *Ranking) keepBest(sites []Site) {
	type line struct {
		kind   Kind
		file   string
		number int
	}
	first := map[line]int{}
	for _, s := range sites {
		if len(r.Sites) == MaxSites {
			r.Cut = true
			return
		}
		if standardTemplate.MatchString(r.Graph.FunctionOf(s.Blocks[0]).Symbol) || s.At.Module.RuntimeAt(s.At.Addr) {
			continue
		}
		s.Frame = OwnFrame(s.At)
		key := line{s.Kind, s.Frame.File, s.Frame.Line}
		if i, ok := first[key]; ok && key.number > 0 {
			r.Sites[i].Blocks = append(r.Sites[i].Blocks, s.Blocks...)
			continue
		}
		first[key] = len(r.Sites)
		r.Sites = append(r.Sites, s)
	}
}

// OwnFrame returns an instruction's innermost source frame that is not from a standard header.
func OwnFrame(at program.Location) program.Frame {
	frames := at.Module.Symbolize(at.Addr)
	return frames[max(0, slices.IndexFunc(frames, func(f program.Frame) bool { return !f.InStandardLibrary() }))]
}

// reached is a function that the program may run.
type reached struct {
	id      cfg.FuncID
	guessed bool // only a call through an unknown pointer leads there
}

// reachable lists functions breadth first from the program's entries.
func reachable(graph *cfg.Graph) []reached {
	var found []reached
	seen := make([]bool, len(graph.Functions))
	add := func(entries []cfg.BlockID, guessed bool) {
		for _, entry := range entries {
			if entry == cfg.NoBlock {
				continue
			}
			if id := graph.Blocks[entry].Function; !seen[id] && !linkedInRuntime(graph.Functions[id].Symbol) {
				seen[id], found = true, append(found, reached{id, guessed})
			}
		}
	}
	next := 0
	for round, roots := range [][]cfg.BlockID{slices.Concat([]cfg.BlockID{graph.Main, graph.Start}, graph.Anytime), graph.AddressTaken} {
		for add(roots, round > 0); next < len(found); next++ {
			for b := range graph.Functions[found[next].id].Blocks() {
				add(graph.Callees(b), round > 0)
			}
		}
	}
	return found
}

// linkedInRuntime recognizes the C library in a static program by its symbols, since it may have no debug information.
func linkedInRuntime(symbol string) bool {
	_, known := roleOf(symbol)
	return known || slices.ContainsFunc([]string{"__", "_IO_", "_dl_", "_nl_", "_int_", "_Unwind_"}, func(prefix string) bool {
		return strings.HasPrefix(symbol, prefix)
	})
}
