package solver

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
)

// node is a term compiled for one problem, with its value under the bytes being tried.
type node struct {
	term  *expr.Term
	args  [3]*node // absent operands are the graph's blank node
	value uint64   // stale until graph.value has been called for this node or a later one
	// support has a bit for each variable that the node depends on, and is 0 for a constant. Past
	// 64 variables the bits are shared, so overlap is a hint and only disjointness is certain.
	support uint64
	only    *variable // the one variable that the node depends on, if there is just one

	need    pattern      // what the goal and the constraints demand; a node with any is a fact
	allowed interval.Set // the values that the facts leave it; nil for all in its range
	held    pattern      // what inversion has decided so far

	index   int32  // position in graph.nodes
	users   int32  // newest entry in graph.uses, or 0
	visit   uint32 // equals graph.visit once the current walk has been here
	watched bool   // every constraint on its variables is in the problem
}

func (n *node) op() expr.Op    { return n.term.Op() }
func (n *node) width() int     { return n.term.Width() }
func (n *node) constant() bool { return n.support == 0 }
func (n *node) isInput() bool  { return n.only != nil && n.only.node == n }

func (n *node) compute() uint64 {
	return n.term.Apply(n.args[0].value, n.args[1].value, n.args[2].value)
}

// variable is an input byte that may change.
type variable struct {
	node   *node
	domain byteSet // the values that facts on this byte alone allow
	kept   byteSet // the values that inversion's decisions allow
}

func (v *variable) offset() int      { return int(v.node.term.Imm()) }
func (v *variable) original() uint64 { return v.node.term.Value() }
func (v *variable) changed() bool    { return v.node.value != v.original() }

func (v *variable) choices() byteSet {
	return byteSet{v.domain[0] & v.kept[0], v.domain[1] & v.kept[1], v.domain[2] & v.kept[2], v.domain[3] & v.kept[3]}
}

// choiceNear returns the choice nearest to value, or the present value if there is no choice.
func (v *variable) choiceNear(value uint64) uint64 {
	choices := v.choices()
	for choice := range choices.outward(value) {
		return choice
	}
	return v.node.value
}

type use struct{ user, older int32 }

// slabNodes nodes are allocated at once, and reused by later problems. Most problems fit in one slab.
const slabNodes = 256

// graph evaluates terms incrementally: changing a byte marks its users, and asking for a value
// recomputes only marked nodes, no further than that one.
type graph struct {
	nodes     []*node // operands before users
	variables []*variable
	frozen    func(offset int) bool

	byTerm []int32 // by term ID: the node's index plus one, or 0
	uses   []use   // entry 0 is unused
	slabs  []*[slabNodes]node
	blank  node

	stale      bitset
	firstStale int32  // no node before it is stale
	broken     bitset // the facts that do not hold, as of the last evaluation
	visit      uint32
	work       int // counts node evaluations, the deterministic measure of effort
}

// reset empties the graph and keeps its memory.
func (g *graph) reset(frozen func(offset int) bool) {
	for _, n := range g.nodes {
		g.byTerm[n.term.ID()] = 0
		*n = node{}
	}
	*g = graph{
		nodes: g.nodes[:0], byTerm: g.byTerm, uses: append(g.uses[:0], use{}), slabs: g.slabs,
		stale: g.stale[:0], broken: g.broken[:0], firstStale: math.MaxInt32, frozen: frozen,
	}
}

func (g *graph) find(t *expr.Term) *node {
	if t.ID() >= len(g.byTerm) || g.byTerm[t.ID()] == 0 {
		return nil
	}
	return g.nodes[g.byTerm[t.ID()]-1]
}

// compile returns the node for t, adding it and its operands if they are new.
func (g *graph) compile(t *expr.Term) *node {
	if n := g.find(t); n != nil {
		return n
	}
	args := [3]*node{&g.blank, &g.blank, &g.blank}
	for i, a := range t.Args() {
		args[i] = g.compile(a)
	}
	index := len(g.nodes)
	if index == len(g.slabs)*slabNodes {
		g.slabs = append(g.slabs, new([slabNodes]node))
	}
	n := &g.slabs[index/slabNodes][index%slabNodes]
	n.term, n.args, n.index, n.value = t, args, int32(index), t.Value()
	g.nodes = append(g.nodes, n)
	g.byTerm = grown(g.byTerm, t.ID())
	g.byTerm[t.ID()] = n.index + 1
	g.stale = grown(g.stale, index/64)

	if t.Op() == expr.OpInput && (g.frozen == nil || !g.frozen(int(t.Imm()))) {
		n.only = &variable{node: n, domain: everyByte, kept: everyByte}
		n.support = 1 << (len(g.variables) % 64)
		g.variables = append(g.variables, n.only)
	}
	for _, a := range args {
		if !a.constant() {
			g.link(a, n)
		}
	}
	return n
}

func (g *graph) link(operand, user *node) {
	if user.constant() {
		user.only = operand.only
	} else if user.only != operand.only {
		user.only = nil
	}
	user.support |= operand.support
	g.uses = append(g.uses, use{user.index, operand.users})
	operand.users = int32(len(g.uses) - 1)
	// If a stale operand turns out to change, it marks its users in turn.
	user.value = user.compute()
}

// set gives a byte a new value.
func (g *graph) set(v *variable, value uint64) { g.update(v.node, value) }

// restore gives every byte its original value.
func (g *graph) restore() {
	for _, v := range g.variables {
		g.set(v, v.original())
	}
}

func (g *graph) update(n *node, value uint64) {
	if value == n.value {
		return
	}
	n.value = value
	if n.need.mask != 0 {
		g.judge(n)
	}
	for at := n.users; at != 0; at = g.uses[at].older {
		user := g.uses[at].user
		g.stale[user/64] |= 1 << (user % 64)
		g.firstStale = min(g.firstStale, user)
	}
}

func (g *graph) judge(fact *node) {
	if fact.need.has(fact.value) {
		g.broken.remove(int(fact.index))
	} else {
		g.broken.add(int(fact.index))
	}
}

// value brings n and all nodes before it up to date, and returns n's value.
func (g *graph) value(n *node) uint64 {
	for g.firstStale <= n.index {
		word := g.firstStale / 64
		if g.stale[word] == 0 {
			g.firstStale = (word + 1) * 64
			continue
		}
		next := g.nodes[word*64+int32(bits.TrailingZeros64(g.stale[word]))]
		g.stale[word] &= g.stale[word] - 1
		g.firstStale = next.index
		g.work += 2 // twice the cost of an evaluation in a plain run
		g.update(next, next.compute())
	}
	return n.value
}

// brokenFacts returns the facts that do not hold.
func (g *graph) brokenFacts() []*node {
	g.value(g.nodes[len(g.nodes)-1])
	var facts []*node
	for i := range g.broken.all() {
		facts = append(facts, g.nodes[i])
	}
	return facts
}

// solved reports whether every fact in the graph holds.
func (g *graph) solved() bool {
	g.value(g.nodes[len(g.nodes)-1])
	return !slices.ContainsFunc(g.broken, func(word uint64) bool { return word != 0 })
}

// region is a part of the graph, for trying values on its leaves without disturbing the rest.
// Whoever overwrites a leaf's value puts it back and runs the region again before going on.
type region struct {
	leaves []*node
	inner  []*node // operands before users
}

// region returns what lies between the roots and the first nodes below them that are input bytes
// or that stop accepts. Its values are up to date. stop may be nil.
func (g *graph) region(stop func(*node) bool, roots ...*node) region {
	var r region
	g.visit++
	for pending := slices.Clone(roots); len(pending) > 0; {
		n := pop(&pending)
		if n.constant() || n.visit == g.visit {
			continue
		}
		n.visit = g.visit
		g.value(n)
		if n.isInput() || stop != nil && stop(n) {
			r.leaves = append(r.leaves, n)
		} else {
			r.inner = append(r.inner, n)
			pending = append(pending, n.args[:]...)
		}
	}
	slices.SortFunc(r.inner, func(x, y *node) int { return cmp.Compare(x.index, y.index) })
	g.work += 4 * len(r.inner)
	return r
}

// affected returns the inner nodes of r that depend on a leaf.
func (g *graph) affected(r region, leaf *node) []*node {
	var nodes []*node
	g.visit++
	leaf.visit = g.visit
	for _, n := range r.inner {
		if n.args[0].visit == g.visit || n.args[1].visit == g.visit || n.args[2].visit == g.visit {
			n.visit = g.visit
			nodes = append(nodes, n)
		}
	}
	g.work += len(r.inner)
	return nodes
}

// try overwrites a leaf's value and recomputes the nodes, which must be in order.
func (g *graph) try(leaf *node, value uint64, nodes []*node) {
	leaf.value = value
	g.run(nodes)
}

func (g *graph) run(nodes []*node) {
	for _, n := range nodes {
		n.value = n.compute()
	}
	g.work += 1 + len(nodes)
}

// filter returns the values in from under which n, a node of one variable, is accepted.
func (g *graph) filter(n *node, from byteSet, accept func(uint64) bool) byteSet {
	inner, leaf := g.region(nil, n).inner, n.only.node
	defer g.try(leaf, leaf.value, inner)
	var kept byteSet
	for v := range from.all() {
		if g.try(leaf, uint64(v), inner); accept(n.value) {
			kept.add(uint64(v))
		}
	}
	return kept
}
