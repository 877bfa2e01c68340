package verdict

import (
	"math"
	"slices"

	"symfuzz/internal/distance"
	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
	"symfuzz/internal/triage"
)

// Describe adds to a summary the coverage over time, and each target's verdict.
func (s *Survey) Describe(summary *store.Summary, states []TargetState, findings []triage.Found, solver *symex.Stats, final bool) {
	s.measurePooled(final)
	for i, state := range states {
		// The lock is taken for one target at a time, so that workers never wait for long.
		s.mu.Lock()
		s.refresh()
		s.judge(&summary.Targets[i], i, state, solver)
		s.mu.Unlock()
		s.compare(&summary.Targets[i], i, findings)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	summary.Coverage = thinned(s.history)
}

func (s *Survey) judge(t *store.TargetSummary, target int, state TargetState, solver *symex.Stats) {
	s.measure(target)
	f := &s.frontiers[target]
	t.Sites, t.Approach = s.sites(target, state.Stage), thinned(f.history)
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
	} else if !math.IsInf(f.distance, 1) {
		t.Distance = new(t.Approach[len(t.Approach)-1].Value)
	}
	if !state.Exposed {
		s.findBlocker(t, target, state, solver)
	}
}

// compare says how the findings differ from what a target describes.
func (s *Survey) compare(t *store.TargetSummary, index int, findings []triage.Found) {
	target := &s.targets[index]
	if t.Exposed != nil {
		t.Moved = movedLine(target.Reported, index, findings)
		return
	}
	if t.Needs = target.Needs; s.guide.Pooled() {
		return
	}
	for _, f := range findings {
		if len(f.Targets) > 0 {
			continue // it exposes another target, and so is accounted for
		}
		if differences := f.Near(target); differences != nil && (t.Near == nil || len(differences) < len(t.Near.Differs)) {
			site := f.Site()
			t.Near = &store.NearMatch{Kind: string(f.Kind), Place: site.Stored(), Input: f.Item.Name}
			for _, d := range differences {
				t.Near.Differs = append(t.Near.Differs, string(d))
			}
		}
	}
}

// movedLine returns nil unless all the findings that expose a target lie off the line that its report gives.
func movedLine(reported string, target int, findings []triage.Found) *store.MovedLine {
	if reported == "" {
		return nil
	}
	exposing := slices.DeleteFunc(slices.Clone(findings), func(f triage.Found) bool { return !slices.Contains(f.Targets, target) })
	if len(exposing) == 0 || slices.ContainsFunc(exposing, func(f triage.Found) bool { return f.Passes(reported) }) {
		return nil
	}
	return &store.MovedLine{Reported: reported, Found: exposing[0].Site().Source()}
}

// sites describes a target's sites, of which the first few have run.
func (s *Survey) sites(target, stage int) (sites []store.SiteSummary) {
	f, graph := &s.frontiers[target], s.guide.Graph()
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
			inputs = f.coverage
		}
		sites = append(sites, store.SiteSummary{
			Spec: site.Spec, Reached: i < stage, Place: s.sources.Place(entry), Path: s.path(route, entry, i < stage, inputs),
		})
	}
	return sites
}

// path lists the functions of a route, inlined ones too, and says how far along it some inputs got.
func (s *Survey) path(route []distance.Hop, entry program.Location, reached bool, inputs *coverage) (path []store.Hop) {
	graph := s.guide.Graph()
	var sure bool // that the next function was called from this one
	for i, hop := range slices.Backward(route) {
		at, passed := entry, reached
		if i < len(route)-1 {
			at, passed = graph.LastInstruction(hop.Block), inputs.Ran(hop.Block) || sure && !hop.Guessed
		}
		// What ran before the first look at the input leaves no coverage. So the outermost function
		// always counts, and so does the only call of a function that ran.
		entered := i == 0 || passed || inputs.functions[graph.Blocks[hop.Block].Function]
		sure = entered && len(graph.Callers(graph.FunctionOf(hop.Block).Entry)) == 1
		for depth, frame := range at.Module.Symbolize(at.Addr) {
			path = append(path, store.Hop{Frame: finding.Frame{Frame: frame, At: at}.Stored(), Entered: entered, Passed: passed, Guessed: hop.Guessed && depth == 0})
		}
	}
	slices.Reverse(path)
	return path
}
