package search

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/semantics"
	"symfuzz/internal/symex/goal"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

var (
	branching = technique.New("branch")     // takes the other side of a branch
	jumping   = technique.New("jump")       // sends an indirect jump or call elsewhere
	unpinning = technique.New("assumption") // changes a pinned value, or the shape of some text
)

// choices plans the other ways of each step. It goes backward, to know how near the run came afterwards.
func (p *plan) choices() {
	worthwhile, visits := p.worthwhileSteps(), p.Visits
	reached := map[int]float64{} // by target: the lowest cost after this step
	for i, s := range slices.Backward(p.Steps) {
		for ; len(visits) > 0 && visits[len(visits)-1].At > i; visits = visits[:len(visits)-1] {
			reached[visits[len(visits)-1].Target] = 0
		}
		made := p.headingAfter(s, s.Way)
		if best, ok := reached[made.target]; !ok || made.cost < best {
			reached[made.target] = made.cost
		}
		if !worthwhile[i] {
			continue
		}
		ways := []uint64{s.Other}
		if s.Jump != nil && len(s.Jump.Others) > 0 {
			ways = s.Jump.Others
		}
		for _, way := range ways {
			// A choice costs nothing more if it leads nearer than the run ever came after it.
			// If both sides rejoin before the site, the run came as near.
			h, detour := p.headingAfter(s, way), asideCost
			if best, ok := reached[h.target]; h.target == trace.NoTarget || !ok || h.cost < best {
				detour = 0
			} else if h.cost < made.cost {
				detour = passedCost
			}
			p.choice(i, way, h, detour)
		}
	}
}

// worthwhileSteps bounds loops: it picks each place's first turns, ever fewer of the later ones, and the last.
// A turn in a new state counts as a first turn again.
func (p *plan) worthwhileSteps() []bool {
	type history struct{ turns, last int }
	worthwhile, places := make([]bool, len(p.Steps)), map[uint64]history{}
	for i, s := range p.Steps {
		h := places[s.Place]
		worthwhile[i] = trace.WorthATurn(h.turns+1) || s.Assumed == nil && p.before[h.last].state != p.before[i].state
		places[s.Place] = history{h.turns + 1, i}
	}
	for _, h := range places {
		worthwhile[h.last] = true
	}
	return worthwhile
}

func (p *plan) headingAfter(s trace.Step, way uint64) heading {
	if !s.LeadsToCode(way) {
		return p.toward(s.Context, s.PC, false)
	}
	return p.toward(s.Context, way, s.Jump != nil && s.Jump.Call)
}

func (p *plan) choice(at int, way uint64, h heading, detour float64) {
	s := p.Steps[at]
	cond := p.Terms.Not(s.Cond)
	if s.Jump != nil && s.LeadsToCode(way) {
		cond = goal.Is(p.Terms, s.Jump.Target, way)
	}
	id := expr.Hash(p.before[at].path, s.PC, cond.Hash())
	if way == s.Way || cond.IsConst() || p.planned.Has(id) {
		return
	}
	t := &Task{
		Kind: branching, ID: id, At: at, Choice: Choice{s.Context, way, p.before[at].state}, target: h.target, cost: h.cost + detour,
		Goals: func() []goal.Goal { return []goal.Goal{{Cond: cond}} },
	}
	from, corpus := s.Location, p.Corpus
	to, located := p.tracer.Machine.Locate(way)
	ownCode := located && s.IsOwnChoice() && s.LeadsToCode(way)
	switch {
	case s.Jump != nil:
		t.Kind, from = jumping, program.Location{}
	case s.Assumed != nil && s.Assumed.Kind == semantics.InTable:
		t.Kind, t.cost = unpinning, t.cost+guessCost
	case s.Assumed != nil:
		t.Kind = unpinning
	}
	if s.Assumed != nil || s.InRuntime {
		t.cost += assumedCost
	}
	t.covered = func() bool { return !ownCode || corpus.Covered(from, to) }
	if p.offerChoice(t, p.isWideMatch(cond), p.BytesOf(cond).Start); ownCode {
		p.noteBlocker(t, h, cond, detour == 0)
	}
}
