package symex

import (
	"context"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
)

// selection is an equality on a field that the compiler has turned into a flag or a conditional
// move. It is no part of the path, and yet a later branch may not even show until it has been met.
type selection struct {
	event
	equality *expr.Term
	field    span
	// round counts the other values with which the place was passed before.
	round int
}

func (s selection) met() bool { return s.equality.Value() == 1 }

func (s selection) choice(state uint64) choice { return choice{s.spot, 1, s.round, state} }

func (r *recorder) Select(s semantics.Selection) {
	const leastWidth = 16
	equality := positive(s.Cond)
	if equality.Op() != expr.OpEq || equality.Arg(0).Width() < leastWidth || !r.withinBudget() {
		return
	}
	field := r.spans.of(equality)
	if field.len() < 2 || field.len() > maxField || field.hi > len(r.input) {
		return
	}
	ev := r.event(s.Site)
	if ev.spot.inRuntime || !r.admits(mix(ev.spot.place, uint64(selectTask))) {
		return
	}
	now := selection{event: ev, equality: equality, field: field}
	for _, earlier := range r.selections {
		if earlier.spot.place != ev.spot.place || !earlier.met() {
			continue
		}
		if now.met() && slices.Equal(r.input[earlier.field.lo:earlier.field.hi], r.input[field.lo:field.hi]) {
			now.round = earlier.round
			break
		}
		now.round = max(now.round, earlier.round+1)
	}
	r.selections = append(r.selections, now)
}

func (p *planner) planSelections() {
	for _, s := range p.selections {
		if s.met() {
			continue
		}
		b := p.compass.toward(s.spot, s.spot.pc, false)
		t := &task{kind: selectTask, at: s.at, target: b.target, choice: s.choice(p.before[s.at].state)}
		t.edit = func() []byte {
			// A cheap query ends by itself within milliseconds.
			q := solver.Query{Path: p.path, Prefix: len(p.steps), Goal: s.equality, Budget: firstBudget, Strict: true, Cheap: true}
			return p.solver.Solve(context.Background(), q).Input
		}
		t.line = mix(t.choice.key(), s.spot.progress)
		t.novelty = p.noveltyOf(t)
		t.cost = b.cost + t.novelty.cost() + passedCost
		p.rate(t, p.merits.after(t.choice, true, s.field.lo))
		p.offer(t, p.question(selectTask, len(p.steps), mix(s.equality.Hash(), uint64(p.merits.total))))
	}
}
