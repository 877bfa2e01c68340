package search

import (
	"maps"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/symex/trace"
)

const (
	// listedBytes is how many offsets a Blocker lists. More would not help a reader.
	listedBytes = 64
	// listedBranches bounds the untaken branches that are remembered, since each holds on to an input.
	listedBranches = 1024
)

// Blocker is a branch on the input with a way that no run has taken.
type Blocker struct {
	Target int `json:"target"`
	// Stage is how many of the target's sites had run.
	Stage int   `json:"stage"`
	Where Place `json:"where"`
	// Bytes has the offsets of the input's bytes that the branch tests, or of the first of them.
	Bytes []int `json:"bytes"`
	// Input is the input that those offsets are in.
	Input []byte `json:"-"`

	cost float64
	key  uint64 // is explored once a run gets through
}

// Place is an instruction. In JSON it is written in the form that a target takes.
type Place struct{ program.Location }

// MarshalText implements encoding.TextMarshaler.
func (p Place) MarshalText() ([]byte, error) {
	if p.Module == nil {
		return []byte("generated code"), nil
	}
	return []byte(p.String()), nil
}

type blockers struct {
	byTarget map[int]Blocker
	byBranch map[program.Location]Blocker
}

// noteBlocker lists a choice that no run has made. If it leads toward a target, it may be the one that blocks the way there.
func (p *plan) noteBlocker(t *Task, h heading, cond *expr.Term, leadsNearer bool) {
	if h.target == trace.NoTarget || t.novelty > newContext {
		return
	}
	describe := func() Blocker {
		offsets := expr.Inputs(cond)
		return Blocker{h.target, h.stage, Place{t.Choice.Location}, offsets[:min(len(offsets), listedBytes)], p.Input, h.cost, t.Choice.keys()[newContext]}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.byBranch[t.Choice.Location]; !ok && len(p.byBranch) < listedBranches {
		p.byBranch[t.Choice.Location] = describe()
	}
	if known, ok := p.byTarget[h.target]; leadsNearer && !h.lost && (!ok || known.cost > h.cost || p.explored.Has(known.key)) {
		p.byTarget[h.target] = describe()
	}
}

// Blockers returns the nearest blocker of each target that has one, and the first that was seen at each branch.
func (s *Searcher) Blockers() (nearest []Blocker, byBranch map[program.Location]Blocker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, target := range slices.Sorted(maps.Keys(s.byTarget)) {
		if b := s.byTarget[target]; s.Focus.Weight(target) > 0 && !s.explored.Has(b.key) {
			nearest = append(nearest, b)
		}
	}
	return nearest, maps.Clone(s.byBranch)
}
