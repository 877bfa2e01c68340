package campaign

import (
	"hash/maphash"
	"math"
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/guide"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
	"symfuzz/internal/x86"
)

// describe adds to a summary what the survey knows: the coverage over time, and each target's verdict.
func (s *survey) describe(summary *store.Summary, status Status, sources *sourceFiles) {
	var blockers []symex.Blocker
	if status.Solver != nil {
		blockers = status.Solver.Blockers
	}
	s.measurePooled(false)
	for i, state := range status.Targets {
		// The lock is taken for one target at a time, so that workers never wait for long.
		s.mu.Lock()
		s.refresh()
		s.judge(&summary.Targets[i], i, state, blockers, sources)
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	summary.Coverage = thinned(s.coverage)
}

func (s *survey) judge(t *store.TargetSummary, target int, state TargetState, blockers []symex.Blocker, sources *sourceFiles) {
	s.measure(target)
	f := &s.fronts[target]
	t.Sites, t.Approach = s.sites(target, state.Stage, sources), thinned(f.history)
	switch {
	case state.Exposed:
		t.Verdict = store.Exposed
	case state.Reached:
		t.Verdict = store.Reached
	case len(t.Sites[state.Stage].Path) == 0:
		t.Verdict = store.NoPath
		return
	default:
		t.Verdict = store.NotReached
	}
	if state.Reached {
		t.Distance, t.Approach = new(0.0), extend(t.Approach, state.ReachedBy, 0)
		return
	}
	if !math.IsInf(f.distance, 1) {
		t.Distance = new(t.Approach[len(t.Approach)-1].Value)
		t.Blocker = s.coverageBlocker(f, sources)
	}
	if i := slices.IndexFunc(blockers, func(b symex.Blocker) bool { return b.Target == target && s.stillBlocks(f, b) }); i >= 0 {
		b := blockers[i]
		spans := store.Spans(b.Bytes)
		t.Blocker = &store.Blocker{
			Frame: sources.place(b.Where.Location), Branch: true, Input: s.names[maphash.Bytes(s.seed, b.Input)],
			Bytes: spans, Sample: store.NewSample(b.Input, spans),
		}
	}
}

// stillBlocks reports whether coverage bears out the solver, which may not have seen the latest inputs.
func (s *survey) stillBlocks(f *front, b symex.Blocker) bool {
	graph := s.guide.Graph()
	block := graph.BlockAt(b.Where.Location)
	if s.guide.Pooled() || b.Stage != f.stage || block == cfg.NoBlock {
		return false
	}
	return block == f.nearest.block || slices.ContainsFunc(graph.Successors(block), func(next cfg.BlockID) bool { return !f.trail.blocks[next] })
}

// coverageBlocker returns the end of the nearest block that has run. Whatever is nearer has not.
func (s *survey) coverageBlocker(f *front, sources *sourceFiles) *store.Blocker {
	graph := s.guide.Graph()
	block := f.nearest.block
	return &store.Blocker{
		Frame: sources.place(lastInstruction(graph, block)), Input: f.nearest.by.Name,
		Branch: len(graph.Successors(block)) > 1 && !graph.Blocks[block].Is(cfg.Call),
	}
}

func lastInstruction(graph *cfg.Graph, block cfg.BlockID) program.Location {
	at := graph.Location(block)
	for {
		inst, err := x86.Decode(at.Module.Bytes(at.Addr), at.Addr)
		if err != nil || inst.Next() >= graph.Blocks[block].End() {
			return at
		}
		at.Addr = inst.Next()
	}
}

// sites describes a target's sites, of which the first few have run.
func (s *survey) sites(target, stage int, sources *sourceFiles) (sites []store.SiteSummary) {
	f, graph := &s.fronts[target], s.guide.Graph()
	for i, site := range s.targets[target].Sites {
		if len(f.routes) == i {
			f.routes = append(f.routes, s.guide.Route(target, i))
		}
		route, entry := f.routes[i], site.Entries[0]
		for _, at := range site.Entries {
			if len(route) > 0 && graph.BlockAt(at) == route[len(route)-1].Block {
				entry = at
			}
		}
		inputs := &s.all
		if i >= stage {
			inputs = f.trail
		}
		sites = append(sites, store.SiteSummary{
			Spec: site.Spec, Reached: i < stage, Place: sources.place(entry), Path: s.path(route, entry, i < stage, inputs),
		})
	}
	return sites
}

// path lists the functions of a route, inlined ones too, and says how far along it some inputs got.
func (s *survey) path(route []guide.Hop, entry program.Location, reached bool, inputs *trail) (path []store.Hop) {
	graph := s.guide.Graph()
	var sure bool // that the next function was called from this one
	for i, hop := range slices.Backward(route) {
		at, passed := entry, reached
		if i < len(route)-1 {
			at, passed = lastInstruction(graph, hop.Block), inputs.blocks[hop.Block] || sure && !hop.Guessed
		}
		// What ran before the first look at the input leaves no coverage. So the outermost function
		// always counts, and so does the only call of a function that ran.
		entered := i == 0 || passed || inputs.functions[graph.Blocks[hop.Block].Function]
		sure = entered && len(graph.Callers(graph.FunctionOf(hop.Block).Entry)) == 1
		for depth, frame := range at.Module.Symbolize(at.Addr) {
			path = append(path, store.Hop{Frame: newFrame(frame, at), Entered: entered, Passed: passed, Guessed: hop.Guessed && depth == 0})
		}
	}
	slices.Reverse(path)
	return path
}
