package verdict

import (
	"hash/maphash"
	"math"
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/distance"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
	"symfuzz/internal/symex/search"
	"symfuzz/internal/target"
)

// findBlocker says what stands between the inputs and a target that is not exposed.
func (s *Survey) findBlocker(t *store.TargetSummary, index int, state TargetState, solver *symex.Stats) {
	graph, f := s.guide.Graph(), &s.frontiers[index]
	inputs := f.coverage
	var solved *search.Blocker
	caller, block := s.missingCall(&s.targets[index], state.Stage)
	if caller != nil && slices.ContainsFunc(s.targets[index].Sites[state.Sites-1].Entries, s.ran) {
		t.MissingCaller = caller.Spec
	}
	i := slices.IndexFunc(solver.Blockers, func(b search.Blocker) bool { return b.Target == index && s.stillBlocks(f, b) })
	switch {
	case block != cfg.NoBlock:
		inputs = &s.all
	case state.Reached:
		return
	case i >= 0:
		solved, block = &solver.Blockers[i], graph.BlockAt(solver.Blockers[i].Where.Location)
	case !math.IsInf(f.distance, 1):
		block = f.nearest.block // whatever is nearer has not run
	default:
		return
	}
	b := &store.Blocker{Frame: s.sources.Place(graph.LastInstruction(block)), Branch: solved != nil || graph.Branches(block)}
	if deciding, ok := s.deciding(block, inputs); ok {
		test := b.Frame
		if b.Frame = s.sources.Place(deciding.At); b.File != test.File || b.Line != test.Line || b.Line == 0 {
			test.Source, b.TestedAt = nil, &test
		}
		// A condition that is no branch shows its bytes at the test of its result.
		if deciding.Toward != cfg.NoBlock {
			solved, block, b.Branch = nil, deciding.Block, graph.Branches(deciding.Block)
		}
	}
	if by := inputs.blocks[block]; by != nil {
		b.Input = by.Name
	}
	if branch, ok := solver.Branches[graph.LastInstruction(block)]; solved == nil && ok {
		solved = &branch
	}
	if solved != nil {
		b.Input, b.Bytes = s.nameOf(solved.Input), store.Spans(solved.Bytes)
		b.Sample = store.NewSample(solved.Input, b.Bytes)
	}
	t.Blocker = b
}

// nameOf saves an input that no file holds, such as one that was trimmed, since a verdict's offsets count in it.
func (s *Survey) nameOf(input []byte) string {
	key := maphash.Bytes(s.seed, input)
	if s.names[key] == "" {
		s.names[key] = s.save(input)
	}
	return s.names[key]
}

// deciding is left out for a long list of targets, whose verdicts are all made anew each second.
func (s *Survey) deciding(branch cfg.BlockID, inputs *coverage) (distance.Obstacle, bool) {
	if s.guide.Pooled() {
		return distance.Obstacle{}, false
	}
	return s.guide.Deciding(branch, inputs)
}

func (s *Survey) ran(at program.Location) bool {
	graph := s.guide.Graph()
	b := graph.BlockAt(at)
	return s.all.Ran(b) || b != cfg.NoBlock && slices.ContainsFunc(s.underWay, func(call program.Location) bool { return graph.BlockAt(call) == b })
}

// missingCall returns the outermost of a report's callers that has never gone on toward the target,
// and the block that keeps it from that, unless it has not even been entered. The distance to
// the next site cannot tell, since other callers may lead there all the time.
func (s *Survey) missingCall(t *target.Target, stage int) (*target.Caller, cfg.BlockID) {
	isCaller := func(c target.Caller) bool { return c.Spec == t.Sites[stage].Spec }
	if stage < len(t.Sites)-1 && !slices.ContainsFunc(t.Callers, isCaller) {
		return nil, cfg.NoBlock // an earlier step, such as a free, comes first
	}
	for i, caller := range slices.Backward(t.Callers) {
		if len(caller.Calls) == 0 || slices.ContainsFunc(caller.Calls, s.ran) {
			continue
		}
		var calls []cfg.BlockID
		for _, at := range caller.Calls {
			if b := s.guide.Graph().BlockAt(at); b != cfg.NoBlock {
				calls = append(calls, b)
			}
		}
		if o, ok := s.guide.Frontier(calls, &s.all); ok {
			return &t.Callers[i], o.Block
		}
		return &t.Callers[i], cfg.NoBlock
	}
	return nil, cfg.NoBlock
}

// stillBlocks reports whether coverage bears out the solver, which may not have seen the latest inputs.
func (s *Survey) stillBlocks(f *frontier, b search.Blocker) bool {
	graph := s.guide.Graph()
	block := graph.BlockAt(b.Where.Location)
	if s.guide.Pooled() || b.Stage != f.stage || block == cfg.NoBlock {
		return false
	}
	return block == f.nearest.block || slices.ContainsFunc(graph.Successors(block), func(next cfg.BlockID) bool { return !f.coverage.Ran(next) })
}
