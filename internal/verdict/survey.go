// Package verdict follows how near the corpus has come to each target, and says what stood in the way.
package verdict

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/cfg"
	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// TargetState says how far the campaign has got with a target. Times count from its first start.
type TargetState struct {
	Spec         string
	Stage, Sites int // how many of its sites have run in order, and how many it has
	Reached      bool
	ReachedBy    store.Item
	Exposed      bool
	ExposedAt    time.Duration
}

// Survey has the evidence for the verdicts. Workers only add to its coverage; distances are
// taken when a summary is asked for. It is safe for concurrent use.
type Survey struct {
	sources *finding.Sources
	guide   *distance.Guide // nil without targets
	targets []target.Target
	// underWay has the calls that runs start in. No coverage shows them, since they came before the first look at the input.
	underWay []program.Location
	save     func(input []byte) string

	mu        sync.Mutex
	all       coverage
	frontiers []frontier // by target
	version   uint64     // of the guide, when the frontiers were measured
	edges     int
	history   []store.Point // of edges
	seed      maphash.Seed
	names     map[uint64]string // of the kept inputs, by the hash of their content

	pooledSteps int // how many steps of all measurePooled has seen
	pooledDue   time.Time
}

// coverage is the blocks that some set of inputs has run, in the order in which they first did.
type coverage struct {
	steps     []step
	blocks    map[cfg.BlockID]*store.Item // by the first input that ran each
	edges     map[[2]cfg.BlockID]bool
	functions map[cfg.FuncID]bool
}

type step struct {
	block cfg.BlockID
	by    *store.Item
}

// frontier is how far inputs have got with one target.
type frontier struct {
	edges    corpus.EdgeSet // that coverage has
	stage    int
	coverage *coverage // of the inputs that ran that many of its sites
	measured int       // how many of the coverage's steps
	nearest  step
	distance float64 // from there to the next site
	history  []store.Point
	routes   [][]distance.Hop // by site; nil until asked for
}

// NewSurvey takes the calls that runs start in, and a function that puts an input in the queue and returns its name.
func NewSurvey(focus *distance.Focus, targets []target.Target, sources *finding.Sources, underWay []program.Location, save func([]byte) string) *Survey {
	s := &Survey{sources: sources, targets: targets, underWay: underWay, save: save, all: newCoverage(), seed: maphash.MakeSeed(), names: map[uint64]string{}}
	if len(targets) > 0 {
		s.guide = focus.Guide
	}
	for range targets {
		s.frontiers = append(s.frontiers, frontier{coverage: &s.all, distance: math.Inf(1)})
	}
	return s
}

func newCoverage() coverage {
	return coverage{blocks: map[cfg.BlockID]*store.Item{}, edges: map[[2]cfg.BlockID]bool{}, functions: map[cfg.FuncID]bool{}}
}

// Ran and Took make a coverage a distance.Coverage.
func (t *coverage) Ran(b cfg.BlockID) bool         { return t.blocks[b] != nil }
func (t *coverage) Took(from, to cfg.BlockID) bool { return t.edges[[2]cfg.BlockID{from, to}] }

func (t *coverage) add(graph *cfg.Graph, edge vm.Edge, by *store.Item) {
	// No edge leads to the code that a run starts in, which follows the first look at the input and
	// often holds the first check of it. So the edge's source counts, and all that alone leads there.
	if edge.From.Module != nil {
		source := graph.BlockAt(edge.From)
		t.edges[[2]cfg.BlockID{source, graph.BlockAt(edge.To)}] = true
		for b := source; b != cfg.NoBlock && t.mark(graph, b, by); {
			before := graph.Predecessors(b)
			if len(before) != 1 || graph.FunctionOf(b).Entry == b {
				break
			}
			b = before[0]
		}
	}
	// The edge's code runs on through calls, but the program's own function may exit or crash. So what
	// follows one waits for the next edge to vouch for it, unless that is indirect and so has no source.
	code := graph.Stretch(edge.To, edge.End)
	for i, b := range code {
		t.mark(graph, b, by)
		if len(graph.Callees(b)) > 0 && !slices.ContainsFunc(code[i+1:], func(b cfg.BlockID) bool { return graph.Blocks[b].Is(cfg.Indirect) }) {
			break
		}
	}
}

// mark reports whether the block is new to the coverage.
func (t *coverage) mark(graph *cfg.Graph, b cfg.BlockID, by *store.Item) bool {
	if t.Ran(b) {
		return false
	}
	t.blocks[b], t.functions[graph.Blocks[b].Function] = by, true
	t.steps = append(t.steps, step{b, by})
	return true
}

// Kept records a new entry of the corpus.
func (s *Survey) Kept(item store.Item, run *fuzz.Run, e *corpus.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(e.NewEdges) > 0 {
		s.edges += len(e.NewEdges)
		s.history = extend(s.history, item, float64(s.edges))
	}
	if s.guide == nil {
		return
	}
	s.names[maphash.Bytes(s.seed, run.Input)] = item.Name
	for _, edge := range e.NewEdges {
		s.all.add(s.guide.Graph(), edge, &item)
	}
	for _, p := range e.Progress {
		i, stage, f := p.Target, p.Stage, &s.frontiers[p.Target]
		if stage > f.stage {
			s.measure(i)
			if f.stage, f.measured, f.distance = stage, 0, math.Inf(1); !s.guide.Pooled() {
				f.coverage, f.edges = new(newCoverage()), nil
			}
		}
		if stage == f.stage && !s.guide.Pooled() && stage < len(s.targets[i].Sites) {
			for _, hit := range run.Result.Hits {
				if !f.edges.Has(hit.Edge) {
					f.coverage.add(s.guide.Graph(), run.Machine.Edge(hit.Edge), &item)
				}
			}
			f.edges.Merge(e.Edges)
		}
	}
}

// refresh starts the measuring over if the guide has learned something.
func (s *Survey) refresh() {
	if s.guide == nil || s.guide.Pooled() || s.guide.Version() == s.version {
		return
	}
	s.version = s.guide.Version()
	for i := range s.frontiers {
		f := &s.frontiers[i]
		f.measured, f.distance, f.routes = 0, math.Inf(1), nil
	}
}

// measure brings a target's frontier up to date with its coverage.
func (s *Survey) measure(target int) {
	if s.guide.Pooled() {
		return
	}
	f := &s.frontiers[target]
	again := f.measured == 0 && len(f.history) > 0
	for _, next := range f.coverage.steps[f.measured:] {
		if d, ok := s.guide.SiteDistance(target, f.stage, s.guide.Graph().Location(next.block)); ok && d < f.distance {
			if f.nearest, f.distance = next, d; !again {
				f.history = extend(f.history, *next.by, d)
			}
		}
	}
	if f.measured = len(f.coverage.steps); again && !math.IsInf(f.distance, 1) {
		f.history = extend(f.history, *f.nearest.by, f.distance)
	}
}

// extend adds the value that an input brought to a series. Time never runs backward in one.
func extend(series []store.Point, by store.Item, value float64) []store.Point {
	point := store.Point{Time: store.Seconds(by.Time), Value: math.Round(value*10) / 10}
	if last := len(series) - 1; last >= 0 {
		if series[last].Value == point.Value {
			return series
		}
		if series[last].Time >= point.Time {
			series[last].Value = point.Value
			return series
		}
	}
	return append(series, point)
}

// thinned returns a copy of a series with few enough points for a summary, the first and the last among them.
func thinned(series []store.Point) []store.Point {
	const most = 100 // finer steps would not show in a plot
	if len(series) <= most {
		return slices.Clone(series)
	}
	few := make([]store.Point, most)
	for i := range few {
		few[i] = series[i*(len(series)-1)/(most-1)]
	}
	return few
}
