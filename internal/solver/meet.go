package solver

import (
	"cmp"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

const (
	// maxMeetWidth is the widest hash that can be met in the middle in milliseconds.
	maxMeetWidth = 32
	// meetMargin is the bits of choice beyond the hash's width that make a solution likely.
	meetMargin = 3
	// maxEarly bytes fit in the word that records a choice of them.
	maxEarly = 8
)

// round is one invertible step of a hash: its state is one operand, and the other is a constant or
// depends on a single byte.
type round struct {
	node     *node
	position int          // of the state
	keys     *[256]uint64 // by value of its byte, the other operand; nil for a constant
}

func (r round) state() *node { return r.node.args[r.position] }
func (r round) key() *node   { return r.node.args[1-r.position] }

// meet solves a fact on a hash that takes in one byte at a time, such as FNV. No one byte can set
// the result, so it runs the hash backwards over its last bytes and forwards over those before
// them, until the two states agree. That takes the square root of the work of a blind search.
func (p *problem) meet() Status {
	hashes := slices.DeleteFunc(p.brokenFacts(), func(n *node) bool {
		width := bits.Len64(n.need.mask)
		return n.need.mask != expr.Mask(width) || width < 8 || width > maxMeetWidth
	})
	if len(hashes) == 0 {
		return Unknown
	}
	fact := hashes[len(hashes)-1]
	width := bits.Len64(fact.need.mask)
	rounds, middle := lastRounds(fact, width/2+meetMargin)
	m := meeting{problem: p, middle: middle, mask: fact.need.mask, early: p.earlyBytes(fact, middle)}
	if len(rounds) < 2 || len(m.early) < 2 {
		return Unknown
	}
	m.states, m.left = map[uint64]uint64{}, 1<<(width/2)
	m.forward(len(m.early)-1, 0)
	m.left = 1 << (width/2 + meetMargin + 2)
	if m.backward(m.tabulate(rounds), fact.need.bits) {
		return Sat
	}
	return Unknown
}

// earlyBytes returns the last few bytes that reach fact only through middle.
func (p *problem) earlyBytes(fact, middle *node) []lever {
	late := p.region(func(n *node) bool { return n == middle }, fact).leaves
	r := p.region(nil, middle)
	var early []lever
	for _, leaf := range r.leaves {
		if leaf.only.domain.size() > 1 && !slices.Contains(late, leaf) && len(early) < maxEarly {
			early = append(early, lever{leaf, p.affected(r, leaf)})
		}
	}
	// The byte that moves the fewest nodes goes in the innermost loop.
	slices.SortStableFunc(early, func(a, b lever) int { return cmp.Compare(len(a.moves), len(b.moves)) })
	return early
}

// lastRounds follows a hash down from n until its bytes offer enough bits of choice. It returns the
// rounds, the last first, and the state before them.
func lastRounds(n *node, enough int) (rounds []round, middle *node) {
	for choices := 1; choices < 1<<enough && n.only == nil; {
		r := round{node: n}
		if n.args[0].constant() || n.args[0].only != nil {
			r.position = 1
		}
		op, key := n.op(), r.key()
		scales := op == expr.OpMul && key.constant() && key.value&1 == 1
		mixes := (op == expr.OpXor || op == expr.OpAdd || op == expr.OpSub) && (key.constant() || key.only != nil)
		if !scales && !mixes {
			break
		}
		if key.only != nil {
			choices *= key.only.domain.size()
		}
		rounds, n = append(rounds, r), r.state()
	}
	return rounds, n
}

type meeting struct {
	*problem
	middle *node
	mask   uint64
	early  []lever
	states map[uint64]uint64 // by state in the middle: values for the early bytes that give it
	late   []pick            // the values being tried for the later bytes
	left   int               // how many more states to visit
}

type pick struct {
	variable *variable
	value    uint64
}

// forward collects the states that the early bytes up to i lead to. choice has the others' values.
func (m *meeting) forward(i int, choice uint64) {
	if i < 0 {
		m.states[m.middle.value&m.mask] = choice
		m.left--
		return
	}
	l := m.early[i]
	defer m.try(l.leaf, l.leaf.value, l.moves)
	for v := range l.leaf.only.domain.outward(l.leaf.value) {
		if m.left <= 0 || m.expired() {
			return
		}
		m.try(l.leaf, v, l.moves)
		m.forward(i-1, choice|v<<(8*i))
	}
}

// tabulate works out each round's key for every value of its byte.
func (m *meeting) tabulate(rounds []round) []round {
	for i, r := range rounds {
		key := r.key()
		if key.constant() {
			continue
		}
		rounds[i].keys = new([256]uint64)
		m.filter(key, key.only.domain, func(v uint64) bool {
			rounds[i].keys[key.only.node.value] = v
			return true
		})
	}
	return rounds
}

// backward undoes the rounds from the given state, in every way, and looks up where they lead.
func (m *meeting) backward(rounds []round, state uint64) bool {
	if len(rounds) == 0 {
		m.left--
		m.work += stepWork
		choice, met := m.states[state&m.mask]
		return met && m.confirm(choice)
	}
	r := rounds[0]
	if r.keys == nil {
		return m.backward(rounds[1:], undo(r.node.op(), r.position, state, r.key().value))
	}
	v := r.key().only
	for value := range v.domain.outward(v.original()) {
		if m.left <= 0 || m.expired() {
			break
		}
		m.late = append(m.late, pick{v, value})
		if m.backward(rounds[1:], undo(r.node.op(), r.position, state, r.keys[value])) {
			return true
		}
		pop(&m.late)
	}
	return false
}

func (m *meeting) confirm(choice uint64) bool {
	for i, l := range m.early {
		m.set(l.leaf.only, choice>>(8*i)&0xff)
	}
	for _, p := range m.late {
		m.set(p.variable, p.value)
	}
	return m.solved()
}
