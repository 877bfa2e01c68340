package solver

import "symfuzz/internal/expr"

// Path is the sequence of conditions that held in one run. It can be queried at any prefix, in
// any order, and can grow between queries. It is for one goroutine at a time.
//
// A path links each term to the terms and constraints that use it. Following the links up from a
// byte finds the constraints on that byte, at a cost that does not depend on the rest of the path.
type Path struct {
	input       []byte
	constraints []*expr.Term
	indexed     int     // how many constraints have links; the first query to need more adds them
	newest      []int32 // by term ID: the term's newest link, or 0
	links       []link  // entry 0 is unused
}

// link is one use of a term.
type link struct {
	user       int32 // a term's ID, or isConstraint when the term itself is the constraint
	constraint int32 // the first constraint that includes this use
	older      int32 // the same term's previous link, or 0
}

const isConstraint = -1

// NewPath starts the path of a run on input, which the caller must not change afterwards.
func NewPath(input []byte) *Path {
	return &Path{input: input, links: make([]link, 1)}
}

// Add appends a condition that held in the run. One that is false under the path's input takes up
// an index but binds nothing, since it cannot describe the run.
func (p *Path) Add(cond *expr.Term) { p.constraints = append(p.constraints, cond) }

// Len returns the number of constraints, which is the Prefix for a query made at this point.
func (p *Path) Len() int { return len(p.constraints) }

// index makes the links of the first n constraints.
func (p *Path) index(n int) {
	var pending []*expr.Term
	use := func(t *expr.Term, user int) {
		if t.IsConst() {
			return
		}
		p.newest = grown(p.newest, t.ID())
		older := p.newest[t.ID()]
		p.newest[t.ID()] = int32(len(p.links))
		p.links = append(p.links, link{int32(user), int32(p.indexed), older})
		if older == 0 {
			pending = append(pending, t)
		}
	}
	for ; p.indexed < n; p.indexed++ {
		if cond := p.constraints[p.indexed]; cond.Value() == 1 {
			use(cond, isConstraint)
		}
		for len(pending) > 0 {
			t := pop(&pending)
			for _, a := range t.Args() {
				use(a, t.ID())
			}
		}
	}
}

// above appends to found the constraints before prefix that depend on t. It does not pass through
// terms in seen, and adds to seen those that it passes.
func (p *Path) above(t *expr.Term, prefix int, seen *bitset, found []int) []int {
	if t.ID() >= len(p.newest) {
		return found
	}
	for pending := []int32{int32(t.ID())}; len(pending) > 0; {
		for at := p.newest[pop(&pending)]; at != 0; at = p.links[at].older {
			switch l := p.links[at]; {
			case int(l.constraint) >= prefix:
			case l.user == isConstraint:
				found = append(found, int(l.constraint))
			case !seen.has(int(l.user)):
				seen.add(int(l.user))
				pending = append(pending, l.user)
			}
		}
	}
	return found
}
