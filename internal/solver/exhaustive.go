package solver

import "slices"

// enumerate tries every combination of values for the goal's bytes, if the work allowed is enough. It proves
// that there is no answer when each combination breaks a fact that no other byte can mend.
func (p *problem) enumerate() Status {
	work := p.searchWork
	near := p.variables[:p.goalVariables]
	r := p.region(nil, p.goals...)
	e := enumeration{problem: p, limit: p.work + 8*work, conclusive: true}
	combinations := 1
	for _, v := range near {
		if v.pinned() {
			continue
		}
		// Trying the goal alone is quick, so this stage is allowed a few times the work.
		if combinations *= v.domain.size(); combinations*len(r.inner) > 4*work {
			return Unknown
		}
		e.levers = append(e.levers, lever{v.node, p.affected(r, v.node)})
	}
	e.closed = make([]bool, len(p.nodes))
	for i, n := range p.nodes {
		if n.isInput() {
			e.closed[i] = n.only.pinned() || slices.Contains(near, n.only)
		} else {
			e.closed[i] = !slices.ContainsFunc(n.args[:], func(a *node) bool { return !a.constant() && !e.closed[a.index] })
		}
	}
	switch {
	case e.from(0):
		return Sat
	case e.conclusive:
		return Unsat
	}
	return Unknown
}

type enumeration struct {
	*problem
	levers     []lever
	closed     []bool // by node index: it depends on no byte that can change but the levers
	limit      int
	conclusive bool // every combination so far has broken a closed fact
}

// from goes through the values of the levers from i on.
func (e *enumeration) from(i int) bool {
	if i == len(e.levers) {
		return e.accept()
	}
	l := e.levers[i]
	original := l.leaf.only.original()
	for value := range l.leaf.only.domain.outward(original) {
		if e.work > e.limit || e.expired() {
			e.conclusive = false
			break
		}
		if e.try(l.leaf, value, l.moves); e.from(i + 1) {
			return true
		}
	}
	e.try(l.leaf, original, l.moves)
	return false
}

// accept checks the combination being tried, first against the goal and then against all facts.
func (e *enumeration) accept() bool {
	for _, goal := range e.goals {
		if goal.value == 0 {
			return false
		}
	}
	values := make([]uint64, len(e.levers))
	for i, l := range e.levers {
		values[i] = l.leaf.value
		e.try(l.leaf, l.leaf.only.original(), l.moves)
	}
	for i, l := range e.levers {
		e.set(l.leaf.only, values[i])
	}
	broken := e.brokenFacts()
	if len(broken) == 0 {
		return true
	}
	e.conclusive = e.conclusive && slices.ContainsFunc(broken, func(n *node) bool { return e.closed[n.index] })
	for _, l := range e.levers {
		e.set(l.leaf.only, l.leaf.only.original())
	}
	e.solved()
	for i, l := range e.levers {
		e.try(l.leaf, values[i], l.moves)
	}
	return false
}
