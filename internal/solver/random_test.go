package solver

import (
	"testing"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/expr/exprtest"
)

// seeds returns how many seeds to try, of n in a full run.
func seeds(n uint64) uint64 {
	if testing.Short() {
		return n / 40
	}
	return n
}

// plantedQuery returns a random query that is known to have an answer: its path holds under two
// inputs, and its goal under the second only.
func plantedQuery(seed uint64, size int) (q Query, witness []byte) {
	g := exprtest.New(seed, size)
	r, witness := run{g.Builder, NewPath(g.Bytes())}, g.RandomInput(size)
	for range g.IntN(8) {
		if cond := g.Sample(1, 3).Term; cond.Value() == cond.Eval(witness) {
			r.branch(cond)
		}
	}
	x := g.Sample(g.AnyWidth(), 1+g.IntN(4)).Term
	goal := r.is(x, x.Eval(witness))
	if g.IntN(3) == 0 {
		goal = r.Ule(r.plus(x, -x.Eval(witness)), r.like(x, g.Number(x.Width())))
	}
	q = r.query(goal)
	if frozen := g.IntN(2 * size); frozen < size && witness[frozen] == g.Bytes()[frozen] {
		q.Frozen = func(offset int) bool { return offset == frozen }
	}
	return q, witness
}

func TestPlantedQueriesAreNeverRefuted(t *testing.T) {
	chain, asked, answered := builtIn(), 0, 0
	for seed := range seeds(6000) {
		q, _ := plantedQuery(seed, 2+int(seed%7))
		if q.Goal.Value() == 1 {
			continue
		}
		q.Cheap = true
		a := chain.Solve(t.Context(), q)
		if a.Status == Unsat {
			t.Fatalf("seed %d: stage %v refuted %v", seed, a.By, q.Goal)
		}
		checkAnswer(t, q, a)
		if asked++; a.Status == Sat {
			answered++
		}
	}
	if answered < asked*95/100 {
		t.Errorf("the built-in stages answered only %d of %d", answered, asked)
	}
}

// Most planted queries are answered before these stages run, so they are checked on their own.
func TestInferencesHoldOfASolution(t *testing.T) {
	var p problem
	for seed := range seeds(8000) {
		q, witness := plantedQuery(seed, 2+int(seed%7))
		p.pose(t.Context(), builtIn(), q, []*expr.Term{q.Goal}, time.Now().Add(q.Timeout))
		p.narrow()
		p.restore()
		for _, v := range p.variables {
			p.set(v, uint64(witness[v.offset()]))
		}
		if p.refuted || !p.solved() {
			t.Fatalf("seed %d: lost the solution of %v", seed, q.Goal)
		}
		for _, n := range p.nodes {
			if !n.possible().Has(n.value) || n.isInput() && !n.only.domain.has(n.value) {
				t.Fatalf("seed %d: %v can be %#x, not only %x", seed, n.term, n.value, n.possible())
			}
		}
	}
}

// With Z3 behind them, the stages must give every query on two bytes the verdict of brute force.
func TestVerdictsAgainstBruteForce(t *testing.T) {
	chain := withZ3(t)
	for seed := range seeds(80) {
		g := exprtest.New(seed, 2)
		r := run{g.Builder, NewPath(g.Bytes())}
		for range 4 {
			r.branch(g.Sample(1, 3).Term)
		}
		x := g.Sample(g.AnyWidth(), 3).Term
		q := r.query(r.is(x, x.Eval(g.RandomInput(2))^uint64(g.IntN(2))))
		all := q.Goal
		for _, cond := range r.path.constraints {
			all = r.And(all, cond)
		}
		want := bruteForce(all)
		solve(t, chain, q, want)
		if q.Optimistic = true; want == Unsat {
			solve(t, chain, q, bruteForce(q.Goal))
		}
	}
}

func bruteForce(cond *expr.Term) Status {
	nodes := expr.Nodes(cond)
	values := make([]uint64, cond.ID()+1)
	for input := range uint64(1 << 16) {
		for _, n := range nodes {
			var operands [3]uint64
			for i, a := range n.Args() {
				operands[i] = values[a.ID()]
			}
			if n.Op() == expr.OpInput {
				values[n.ID()] = input >> (8 * n.Imm()) & 0xff
			} else {
				values[n.ID()] = n.Apply(operands[0], operands[1], operands[2])
			}
		}
		if values[cond.ID()] == 1 {
			return Sat
		}
	}
	return Unsat
}
