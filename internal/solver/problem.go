package solver

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
	"symfuzz/internal/technique"
)

// problem is one attempt at a query: its goals, and the part of the path that matters so far.
//
// The path is sliced lazily. Its constraints hold under the original input, so one can break only
// if a byte under it changes, and a stage must watch a node before it changes that node's bytes.
// Most queries never pay for more than the constraints on the goal's own bytes.
type problem struct {
	graph
	chain    *Chain
	ctx      context.Context
	query    Query
	deadline time.Time
	random   *rand.Rand

	goals   []*node
	facts   []*node
	climbed bitset // the path's terms already followed up to their constraints
	refuted bool   // the facts contradict each other

	goalVariables int           // the goals' bytes come first in variables
	nearFacts     int           // the facts that mention those bytes come first in facts
	narrowings    int           // counts the times that a node was allowed fewer values
	by            technique.Set // the methods that the present stage has succeeded with
	z3Time        time.Duration

	nextClock int  // the value of work at which to look at the clock again
	late      bool // the deadline has passed, or ctx has ended
}

// clockWork is the work between looks at the clock: about 50 microseconds.
const clockWork = 10_000

// pose starts a new problem in p's memory.
func (p *problem) pose(ctx context.Context, c *Chain, q Query, goals []*expr.Term, deadline time.Time) {
	p.reset(q.Frozen)
	*p = problem{
		graph: p.graph, chain: c, ctx: ctx, query: q, deadline: deadline,
		facts: p.facts[:0], climbed: p.climbed[:0],
		// Seeding from the goal makes the answer a function of the query.
		random: rand.New(rand.NewPCG(goals[0].Hash(), 0)),
	}
	for _, t := range goals {
		n := p.compile(t)
		p.goals = append(p.goals, n)
		p.require(n, exactly(1, 1))
	}
	p.goalVariables = len(p.variables)
	q.Path.index(q.Prefix)
	for _, n := range p.goals {
		p.watch(n)
	}
	p.nearFacts = len(p.facts)
}

// spentWork is counted, but for Z3, whose work only the clock shows.
func (p *problem) spentWork() time.Duration { return evaluationWork*time.Duration(p.work) + p.z3Time }

// expired reports whether the time is up. It is cheap enough for inner loops.
func (p *problem) expired() bool {
	if !p.late && p.work >= p.nextClock {
		p.nextClock = p.work + clockWork
		p.late = p.ctx.Err() != nil || time.Now().After(p.deadline)
	}
	return p.late
}

// watch adds every constraint on the bytes under n.
func (p *problem) watch(n *node) {
	if n.watched || n.constant() {
		return
	}
	n.watched = true
	if !n.isInput() {
		for _, a := range n.args {
			p.watch(a)
		}
		return
	}
	path := p.query.Path
	for _, i := range path.above(n.term, p.query.Prefix, &p.climbed, nil) {
		if !p.refuted && (p.query.Ignore == nil || !p.query.Ignore(i)) {
			p.require(p.compile(path.constraints[i]), exactly(1, 1))
		}
	}
}

// complete adds the whole slice: every constraint that shares a byte with the goals, directly or
// through other constraints.
func (p *problem) complete() {
	for i := 0; i < len(p.variables); i++ {
		p.watch(p.variables[i].node)
	}
}

// require demands that n match want. It splits the demand into the simplest facts that mean the
// same, so that stages can take a conjunction, or an OR of differences, one part at a time.
func (p *problem) require(n *node, want pattern) {
	known := knownBits(n.term)
	if n.constant() {
		known = exactly(n.value, n.width())
	}
	if !want.agrees(known) || !want.agrees(n.need) {
		p.refuted = true
		return
	}
	if want.mask&^(known.mask|n.need.mask) != 0 && !p.split(n, want) {
		p.addFact(n, want)
	}
}

// split passes a demand on to n's operands, if that loses nothing.
func (p *problem) split(n *node, want pattern) bool {
	x, y := n.args[0], n.args[1]
	switch op := n.op(); {
	case op == expr.OpNot:
		p.require(x, want.inverted())
	case op == expr.OpExtract:
		p.require(x, want.up(int(n.term.Imm())))
	case op == expr.OpConcat:
		p.require(y, want.low(y.width()))
		p.require(x, want.down(y.width()))
	case op == expr.OpXor && y.constant():
		p.require(x, masked(want.bits^y.value, want.mask))
	case op == expr.OpEq && want.bits == 1 && y.constant():
		p.require(x, exactly(y.value, y.width()))
	case op == expr.OpOr && want.bits == 0, op == expr.OpAnd && want.bits == want.mask:
		// Recording the demand here too keeps a shared operand from being split again and again.
		p.addFact(n, want)
		p.require(x, want)
		p.require(y, want)
	default:
		return false
	}
	return true
}

func (p *problem) addFact(n *node, want pattern) {
	if n.need.mask == 0 {
		p.facts = append(p.facts, n)
	}
	n.need = n.need.with(want)
	p.judge(n)
	if v := n.only; v != nil {
		// The domain only guides and refutes, so it may stay too large when time is short.
		if !p.expired() {
			v.domain = p.filter(n, v.domain, n.need.has)
			p.refuted = p.refuted || v.domain.size() == 0
		}
		return
	}
	if n.need.mask == expr.Mask(n.width()) {
		p.restrict(n, interval.Point(n.need.bits))
	}
	if isComparison(n.op()) && !n.combines() {
		// A bound on a number is known to inversion from the start; the rest waits for narrow.
		for i, operand := range n.args[:2] {
			p.restrict(operand, outcomeFor(n, i, n.need.bits == 1))
		}
	}
}

func isComparison(op expr.Op) bool { return op == expr.OpEq || op == expr.OpUlt || op == expr.OpSlt }

// possible returns a set that holds n's value in every solution.
func (n *node) possible() interval.Set {
	if n.constant() {
		return interval.Point(n.value)
	}
	if n.allowed != nil {
		return n.allowed
	}
	return interval.Set{n.term.Range()}
}

// holds reports whether the bytes as they stand are a solution.
func (p *problem) holds() bool {
	for _, v := range p.variables {
		if v.changed() {
			p.watch(v.node)
		}
	}
	return !p.refuted && p.solved()
}

// minimize gives back its original value to each changed byte that the solution can do without.
func (p *problem) minimize() {
	for _, v := range p.variables {
		if value := v.node.value; v.changed() && v.domain.has(v.original()) && !p.expired() {
			if p.set(v, v.original()); !p.solved() {
				p.set(v, value)
			}
		}
	}
}

// answer returns the solution that the bytes now make.
func (p *problem) answer() Answer {
	a := Answer{Status: Sat, Input: slices.Clone(p.query.Path.input)}
	for _, v := range p.variables {
		if v.changed() {
			a.Input = grown(a.Input, v.offset())
			a.Input[v.offset()] = byte(v.node.value)
			a.Changed = append(a.Changed, v.offset())
		}
	}
	slices.Sort(a.Changed)
	return a
}
