package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/distance"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
)

// Analysis is what static analysis says of a program and its targets.
type Analysis struct {
	Format   int              `json:"format"`
	Program  string           `json:"program"`
	Modules  []moduleSummary  `json:"modules"`
	Targets  []targetAnalysis `json:"targets"`
	Suspects *suspectList     `json:"suspects,omitempty"` // when there is no target

	graph *cfg.Graph
}

type moduleSummary struct {
	Name      string   `json:"name"`
	Path      string   `json:"path"`
	Analyzed  bool     `json:"analyzed"`
	TooLarge  bool     `json:"too_large,omitempty"` // to rank along with the modules before it
	Functions int      `json:"functions"`
	Blocks    int      `json:"blocks"`
	Switches  int      `json:"jump_tables"`
	OpenCalls int      `json:"open_calls"`
	Problems  []string `json:"problems,omitempty"`
}

type targetAnalysis struct {
	Spec      string             `json:"spec"`
	Reachable bool               `json:"reachable"`
	Sites     []siteAnalysis     `json:"sites"`
	Functions []functionDistance `json:"functions"` // those that lead to the target function, nearest first; none for a long list
}

type siteAnalysis struct {
	Spec    string  `json:"spec"`
	Entries []entry `json:"entries"`
	Path    []hop   `json:"path"` // empty if there is none
}

// place is an instruction, with its innermost source frame.
type place struct {
	Module   string `json:"module"`
	Address  string `json:"address"`
	Function string `json:"function,omitempty"`
	Location string `json:"location,omitempty"`
}

type entry struct {
	place
	InLoop bool `json:"in_loop"`
}

type hop struct {
	place
	// Call is "direct", "indirect" for a call through a table or the runtime that is known to have this callee among
	// others, or "possible" for one that could go to any address-taken function. It is empty for the site itself.
	Call string `json:"call,omitempty"`
	// Distance is to the site, from the entry of the hop's function.
	Distance float64 `json:"distance"`

	function cfg.FuncID
}

// The kinds of call on a path.
const (
	directCall   = "direct"
	indirectCall = "indirect"
	possibleCall = "possible"
)

type functionDistance struct {
	place
	Calls         int      `json:"calls"`          // the paper's function distance
	BlockDistance *float64 `json:"block_distance"` // the paper's, for its entry

	id cfg.FuncID
}

// Analyze gathers the sites, call paths and distances of the targets that a guide was made for.
func Analyze(prog *program.Program, targets []target.Target, g *distance.Guide) *Analysis {
	a := &Analysis{Format: 1, Program: prog.Path, Targets: []targetAnalysis{}, graph: g.Graph()}
	cyclic := map[*cfg.Function]map[cfg.BlockID]bool{}
	inLoop := func(b cfg.BlockID) bool {
		f := a.graph.FunctionOf(b)
		if cyclic[f] == nil {
			cyclic[f] = a.graph.Cyclic(f)
		}
		return cyclic[f][b]
	}
	for i, t := range targets {
		analysis := targetAnalysis{Spec: t.Spec, Reachable: true, Functions: functionDistances(g, i)}
		for stage := range t.Sites {
			site := analyzeSite(g, i, stage, &t.Sites[stage], inLoop)
			analysis.Reachable = analysis.Reachable && len(site.Path) > 0
			analysis.Sites = append(analysis.Sites, site)
		}
		a.Targets = append(a.Targets, analysis)
	}
	for _, m := range prog.Modules() {
		a.Modules = append(a.Modules, summarizeModule(a.graph, m))
	}
	return a
}

func summarizeModule(graph *cfg.Graph, m *program.Module) moduleSummary {
	s := moduleSummary{Name: m.Name, Path: m.Path, Analyzed: slices.Contains(graph.Modules, m), Problems: m.Problems()}
	for i := range graph.Functions {
		f := &graph.Functions[i]
		if f.Module != m {
			continue
		}
		s.Functions++
		for b := range f.Blocks() {
			s.Blocks++
			if block := &graph.Blocks[b]; block.Is(cfg.Open) {
				s.OpenCalls++
			} else if block.Is(cfg.Indirect) && !block.Is(cfg.Call) && len(graph.Successors(b)) > 0 {
				s.Switches++
			}
		}
	}
	return s
}

func analyzeSite(g *distance.Guide, index, stage int, site *target.Site, inLoop func(cfg.BlockID) bool) siteAnalysis {
	graph := g.Graph()
	s := siteAnalysis{Spec: site.Spec, Path: []hop{}}
	for _, loc := range site.Entries {
		b := graph.BlockAt(loc)
		s.Entries = append(s.Entries, entry{sourcePlace(loc), b != cfg.NoBlock && inLoop(b)})
	}
	route := g.Route(index, stage)
	for i, step := range route {
		block, function := &graph.Blocks[step.Block], graph.FunctionOf(step.Block)
		at := program.Location{Module: function.Module, Addr: block.End() - 1}
		h := hop{function: block.Function, Call: directCall}
		switch {
		case i == len(route)-1:
			h.Call, at = "", site.Entries[slices.IndexFunc(site.Entries, func(e program.Location) bool { return graph.BlockAt(e) == step.Block })]
		case step.Guessed:
			h.Call = possibleCall
		case block.Is(cfg.Open | cfg.Callback):
			h.Call = indirectCall
		}
		// A path is made of real calls, so each hop shows the function that others are inlined into.
		frames := at.Module.Symbolize(at.Addr)
		h.place = newPlace(graph.Location(step.Block), frames[len(frames)-1])
		h.Distance = step.Distance
		s.Path = append(s.Path, h)
	}
	return s
}

func functionDistances(g *distance.Guide, index int) []functionDistance {
	functions := []functionDistance{}
	if g.Pooled() {
		return functions
	}
	graph, calls := g.Graph(), g.FunctionDistances(index)
	for _, id := range slices.SortedFunc(maps.Keys(calls), func(a, b cfg.FuncID) int { return cmp.Or(calls[a]-calls[b], int(a-b)) }) {
		f := functionDistance{place: functionPlace(graph, id), Calls: calls[id], id: id}
		if distance, ok := g.BlockDistance(index, graph.Location(graph.Functions[id].Entry)); ok {
			f.BlockDistance = &distance
		}
		functions = append(functions, f)
	}
	return functions
}

func newPlace(loc program.Location, frame program.Frame) place {
	p := place{Module: loc.Module.Name, Address: fmt.Sprintf("%#x", loc.Addr), Function: frame.Function}
	if frame.Line > 0 {
		p.Location = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
	}
	return p
}

func sourcePlace(loc program.Location) place { return newPlace(loc, loc.Module.Symbolize(loc.Addr)[0]) }

// functionPlace uses the symbol alone: there may be a great many functions, and their debug information is costly.
func functionPlace(graph *cfg.Graph, id cfg.FuncID) place {
	f := &graph.Functions[id]
	return newPlace(graph.Location(f.Entry), program.Frame{Function: program.Demangle(f.Symbol)})
}

// name is the function's name, or else a spec for its address.
func (p place) name() string { return cmp.Or(p.Function, p.Module+"!"+p.Address) }

// WriteJSON writes the whole analysis.
func (a *Analysis) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(a)
}
