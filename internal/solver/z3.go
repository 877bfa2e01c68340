package solver

import (
	"slices"
	"time"

	"symfuzz/internal/solver/z3"
	"symfuzz/internal/technique"
)

var smt = technique.New("z3")

// askZ3 frees the goal's bytes alone at first: that query is small, and its answer changes little.
// If it has no answer, the other bytes of the same facts are freed, which is enough to refute most
// goals. Only then does the whole slice go to Z3. A time-out ends it all, as each query is harder
// than the one before.
func (p *problem) askZ3() Status {
	p.complete()
	near := p.facts[:p.nearFacts]
	if slices.ContainsFunc(p.variables[p.goalVariables:], func(v *variable) bool { return !v.pinned() }) {
		if status := p.check(near, p.variables[:p.goalVariables]); status != Unsat {
			return status
		}
	}
	if len(p.facts) > 2*len(near) {
		if status := p.check(near, p.variables); status != Sat || p.holds() {
			return status
		}
		p.restore()
	}
	return p.check(p.facts, p.variables)
}

// pinned reports whether the facts leave the byte no value but its original one.
func (v *variable) pinned() bool { return v.domain.size() == 1 && v.domain.has(v.original()) }

func (p *problem) check(facts []*node, free []*variable) Status {
	limit := time.Until(p.deadline)
	if limit <= 0 {
		return Unknown
	}
	stated := make([]z3.Fact, len(facts))
	for i, n := range facts {
		stated[i] = z3.Fact{Term: n.term, Mask: n.need.mask, Bits: n.need.bits}
	}
	unknowns := map[int]*variable{}
	for _, v := range free {
		if !v.pinned() {
			unknowns[v.offset()] = v
		}
	}
	reply, err := p.chain.z3.Check(p.ctx, stated, func(offset int) bool { return unknowns[offset] != nil }, limit)
	p.z3Time += limit - time.Until(p.deadline)
	switch {
	case err != nil && p.ctx.Err() == nil:
		p.chain.tally.countFailure(err)
		return Unknown
	case err != nil || reply.Verdict == z3.Unknown:
		return Unknown
	case reply.Verdict == z3.Unsat:
		return Unsat
	}
	for offset, value := range reply.Model {
		if v := unknowns[offset]; v != nil {
			p.set(v, uint64(value))
		}
	}
	return Sat
}
