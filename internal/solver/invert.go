package solver

import (
	"cmp"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

var (
	// inversion is one quick pass of an inverter.
	inversion = technique.New("invert")
	// probing is several longer passes, which also treat arithmetic as a black box.
	probing = technique.New("probe")
)

// inverter makes a broken fact hold by passing the value that it needs down through each operator
// to the input bytes, with the other operands as they are. Facts that break on the way are then
// inverted in turn, within what has been decided. That is how a checksum gets recomputed.
//
// It is a backtracking search. Each method takes the rest of the search as a function, then. It
// returns true with the bytes at a solution, or false with everything as it found it.
type inverter struct {
	*problem
	limit    int    // the value of work at which to give up
	decided  uint64 // the support of the bytes that decisions rest on
	thorough bool   // also treat arithmetic as a black box, which costs more
	shuffle  bool   // make free choices at random
}

const (
	// invertWork is the least work for a pass: about a third of a millisecond. Each node of the
	// problem adds nodeWork, since a change has to flow through it a few times.
	invertWork = 60_000
	nodeWork   = 64
	// factWork is added for each fact that is broken at the start: a sweep over a few bytes.
	factWork = 8_000
	// stepWork is what one step of the search costs, in node evaluations.
	stepWork = 30
)

// passWork is the work for one quick pass.
func (p *problem) passWork() int {
	return invertWork + nodeWork*len(p.nodes) + factWork*len(p.brokenFacts())
}

func (p *problem) invert() Status { return p.pass(inverter{}, p.passWork()) }

// restarts is how many passes begin from random values for the goal's bytes. With the long pass, they take about as long as a query to Z3.
const restarts = 3

// invertThoroughly makes a long pass and then several short ones, because a backtracking search that
// starts badly seldom recovers. Holding an operand as it is can be the bad start: a factor of zero,
// or one that is too small.
func (p *problem) invertThoroughly() Status {
	work := p.passWork()
	status := p.pass(inverter{thorough: true}, 6*work)
	for i := 0; i <= restarts && status == Unknown && !p.expired(); i++ {
		status = p.pass(inverter{thorough: true, shuffle: true}, work)
		for _, v := range p.variables[:p.goalVariables] {
			if status == Unknown {
				p.set(v, v.choiceNear(p.random.Uint64N(256)))
			}
		}
	}
	return status
}

func (p *problem) pass(s inverter, work int) Status {
	s.problem, s.limit = p, p.work+work
	if s.repair() {
		return Sat
	}
	return Unknown
}

// using tries a method, unless its technique is off.
func (s *inverter) using(t technique.Set, method func() bool) bool {
	if !s.chain.counters.Enabled(t) {
		return false
	}
	before, solved := s.spentWork(), method()
	if s.chain.counters.Used(t, s.spentWork()-before); solved {
		s.by |= t
	}
	return solved
}

func (s *inverter) spent() bool {
	s.work += stepWork
	return s.work > s.limit || s.refuted || s.expired()
}

// repair makes every fact hold. It takes inequalities last, as they leave the most choice, and
// otherwise the shallowest first: each link of a chained computation then changes only its own bytes.
func (s *inverter) repair() bool {
	broken := s.brokenFacts()
	if len(broken) == 0 {
		return true
	}
	s.work += len(broken)
	n := slices.MinFunc(broken, func(x, y *node) int {
		return cmp.Or(cmp.Compare(looseness(x), looseness(y)), cmp.Compare(x.term.Depth(), y.term.Depth()))
	})
	s.watch(n)
	return s.match(n, n.need, s.repair)
}

func looseness(fact *node) int {
	if fact.only == nil && isComparison(fact.op()) && (fact.op() != expr.OpEq || fact.need.bits == 0) {
		return 1
	}
	return 0
}

// match makes n's value fit want.
func (s *inverter) match(n *node, want pattern, then func() bool) bool {
	if n.constant() || want.mask == 0 {
		return want.has(n.value) && then()
	}
	if s.spent() || !want.agrees(knownBits(n.term)) || !want.agrees(n.need) || !want.agrees(n.held) {
		return false
	}
	if n.only != nil {
		return s.choose(n, want.has, then)
	}
	want = want.with(n.need).with(n.held)
	if (want.mask|knownBits(n.term).mask) == expr.Mask(n.width()) && !n.possible().Has(want.over(s.value(n))) {
		return false
	}
	before := n.held
	n.held = want
	defer func() { n.held = before }()

	// Operands that share bytes can undo each other, so every way of inverting is checked.
	checked := func() bool { return want.has(s.value(n)) && then() }
	switch {
	case n.op() == expr.OpExtract:
		return s.match(n.args[0], want.up(int(n.term.Imm())), checked)
	case n.op() == expr.OpConcat:
		return s.matchAll(pieces(n, want), checked)
	case want.has(s.value(n)):
		return then()
	}
	return s.matchOperator(n, want, checked)
}

// choose gives the one byte under n a value under which n is accepted, as near as possible to
// the value that it has. Later decisions may move it, but only among such values.
func (s *inverter) choose(n *node, accept func(uint64) bool, then func() bool) bool {
	v := n.only
	kept := s.filter(n, v.choices(), accept)
	for value := range kept.outward(v.node.value) {
		return s.assign(v, kept, value, then)
	}
	return false
}

// assign sets a byte, and confines it to kept for the rest of the search.
func (s *inverter) assign(v *variable, kept byteSet, value uint64, then func() bool) bool {
	oldValue, oldKept, oldDecided := v.node.value, v.kept, s.decided
	v.kept = kept
	s.decided |= v.node.support
	s.set(v, value)
	solved := then()
	v.kept, s.decided = oldKept, oldDecided
	if !solved {
		s.set(v, oldValue)
	}
	return solved
}

// demand is a pattern that a node is to match.
type demand struct {
	node *node
	want pattern
}

func (s *inverter) matchAll(demands []demand, then func() bool) bool {
	if len(demands) == 0 {
		return then()
	}
	return s.match(demands[0].node, demands[0].want, func() bool { return s.matchAll(demands[1:], then) })
}

// pieces divides a pattern among the parts of a concatenation. Slices of one value, as in a
// rotation or a byte swap, become a single demand on that value.
func pieces(n *node, want pattern) []demand {
	var demands []demand
	add := func(part *node, want pattern) {
		if part.op() == expr.OpExtract {
			part, want = part.args[0], want.up(int(part.term.Imm()))
		}
		if i := slices.IndexFunc(demands, func(d demand) bool { return d.node == part }); i >= 0 {
			demands[i].want = demands[i].want.with(want)
		} else {
			demands = append(demands, demand{part, want})
		}
	}
	for ; n.op() == expr.OpConcat; n = n.args[1] {
		add(n.args[0], want.down(n.args[1].width()))
		want = want.low(n.args[1].width())
	}
	add(n, want)
	return demands
}

// eitherOperand calls change for each of n's first two operands that can change, the freer one
// first, with its position and the other's value.
func (s *inverter) eitherOperand(n *node, change func(operand *node, position int, other uint64) bool) bool {
	first := 0
	if s.freer(n.args[1], n.args[0]) {
		first = 1
	}
	for _, i := range [2]int{first, 1 - first} {
		if !n.args[i].constant() && change(n.args[i], i, s.value(n.args[1-i])) {
			return true
		}
	}
	return false
}

// freer reports whether to change x rather than y.
func (s *inverter) freer(x, y *node) bool {
	if s.shuffle && s.random.IntN(4) == 0 {
		return s.byFreedom(x, y) > 0
	}
	return s.byFreedom(x, y) < 0
}

// byFreedom puts first the node that no decision rests on, then the simpler, then the one with
// more bytes. So a stored checksum comes before the data that it covers.
func (s *inverter) byFreedom(x, y *node) int {
	return cmp.Or(
		cmp.Compare(min(1, x.support&s.decided), min(1, y.support&s.decided)),
		cmp.Compare(x.term.Depth(), y.term.Depth()),
		cmp.Compare(bits.OnesCount64(y.support), bits.OnesCount64(x.support)),
	)
}

// combines reports whether both operands of n can change.
func (n *node) combines() bool { return !n.args[0].constant() && !n.args[1].constant() }

// sharesBytes reports whether changing one operand of n is likely to change the other.
func (n *node) sharesBytes() bool { return n.args[0].support&n.args[1].support != 0 }
