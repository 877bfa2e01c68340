package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"symfuzz/internal/cfg"
)

// maxDrawn is about the most functions that Graphviz lays out in seconds, and a person can follow.
const maxDrawn = 200

// drawing is the part of the call graph that is shown.
type drawing struct {
	nodes   map[cfg.FuncID][]string // the specs of the sites in each
	calls   map[[2]cfg.FuncID]callStyle
	omitted map[cfg.FuncID]bool
}

type callStyle struct{ onPath, indirect bool }

// WriteDOT writes the call graph of the functions that lead to the targets, or of all functions if there is none.
func (a *Analysis) WriteDOT(w io.Writer) error {
	d := a.draw()
	var dot strings.Builder
	dot.WriteString("digraph calls {\n\trankdir=LR\n\tnode [shape=box, fontname=monospace]\n")
	if len(d.omitted) > 0 {
		fmt.Fprintf(&dot, "\tlabel=\"%d more functions are left out\"\n", len(d.omitted))
	}
	for _, id := range slices.Sorted(maps.Keys(d.nodes)) {
		style := ""
		if d.nodes[id] != nil {
			style = ", style=filled, fillcolor=mistyrose"
		}
		fmt.Fprintf(&dot, "\tf%d [label=%s%s]\n", id, dotLabel(append([]string{functionPlace(a.graph, id).name()}, d.nodes[id]...)), style)
	}
	for _, call := range slices.SortedFunc(maps.Keys(d.calls), func(x, y [2]cfg.FuncID) int { return slices.Compare(x[:], y[:]) }) {
		fmt.Fprintf(&dot, "\tf%d -> f%d [%s]\n", call[0], call[1], d.calls[call].attributes())
	}
	dot.WriteString("}\n")
	_, err := io.WriteString(w, dot.String())
	return err
}

func (s callStyle) attributes() string {
	attributes := "color=gray50"
	if s.onPath {
		attributes = "color=red3, penwidth=2"
	}
	if s.indirect {
		attributes += ", style=dashed"
	}
	return attributes
}

func (a *Analysis) draw() *drawing {
	d := &drawing{map[cfg.FuncID][]string{}, map[[2]cfg.FuncID]callStyle{}, map[cfg.FuncID]bool{}}
	for _, t := range a.Targets {
		for _, site := range t.Sites {
			d.addPath(site)
		}
	}
	for _, t := range a.Targets {
		for _, f := range t.Functions {
			d.addFunction(f.id)
		}
	}
	if len(a.Targets) == 0 {
		for id := range a.graph.Functions {
			d.addFunction(cfg.FuncID(id))
		}
	}
	for from := range d.nodes {
		d.addCalls(a.graph, from)
	}
	return d
}

func (d *drawing) addPath(site siteAnalysis) {
	for i, h := range site.Path {
		specs := d.nodes[h.function]
		if i+1 < len(site.Path) {
			d.calls[[2]cfg.FuncID{h.function, site.Path[i+1].function}] = callStyle{true, h.Call != directCall}
		} else if !slices.Contains(specs, site.Spec) {
			specs = append(specs, site.Spec)
		}
		d.nodes[h.function] = specs
	}
}

func (d *drawing) addFunction(id cfg.FuncID) {
	if _, drawn := d.nodes[id]; drawn {
		return
	}
	if len(d.nodes) < maxDrawn {
		d.nodes[id] = nil
	} else {
		d.omitted[id] = true
	}
}

func (d *drawing) addCalls(graph *cfg.Graph, from cfg.FuncID) {
	for b := range graph.Functions[from].Blocks() {
		for _, callee := range graph.Callees(b) {
			call := [2]cfg.FuncID{from, graph.Blocks[callee].Function}
			_, drawn := d.nodes[call[1]]
			if _, listed := d.calls[call]; drawn && !listed {
				d.calls[call] = callStyle{indirect: graph.Blocks[b].Is(cfg.Open | cfg.Callback)}
			}
		}
	}
}

// dotEscapes covers the quote, the backslash that starts Graphviz's own escapes, and the entities that it also reads in labels.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotLabel(lines []string) string {
	for i, line := range lines {
		lines[i] = dotEscapes.Replace(Escape(line))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
