package solver

import "symfuzz/internal/expr"

// gauge is a quantity that a black-box method steers, by trying values below it and watching how
// it responds: the low bits of a node, or of the difference of two. Such methods see through
// whatever shifts, vector shuffles and extensions a compiler has chosen.
type gauge struct {
	x, y  *node // y is the blank node for a gauge of one node
	width int
}

func (g *graph) gauge(n *node, width int) gauge { return gauge{n, &g.blank, width} }

// sides returns the gauge that is zero when the operands of a comparison are equal.
func sides(n *node) gauge { return gauge{n.args[0], n.args[1], n.args[0].width()} }

func (m gauge) difference() uint64 { return (m.x.value - m.y.value) & expr.Mask(m.width) }

func (m gauge) xor() uint64 { return (m.x.value ^ m.y.value) & expr.Mask(m.width) }

// lever is a leaf of a region, with the nodes that it moves.
type lever struct {
	leaf  *node
	moves []*node
}

// levers returns the bytes under a gauge that still have a choice, or nil if there are more than limit.
func (g *graph) levers(m gauge, limit int) []lever {
	r := g.region(nil, m.x, m.y)
	var levers []lever
	for _, leaf := range r.leaves {
		if choices := leaf.only.choices(); choices.size() > 1 {
			levers = append(levers, lever{leaf: leaf})
		}
	}
	if len(levers) > limit {
		return nil
	}
	for i := range levers {
		levers[i].moves = g.affected(r, levers[i].leaf)
	}
	return levers
}

// probe returns what read gives with the lever at value, and puts the lever back.
func (g *graph) probe(l lever, value uint64, read func() uint64) uint64 {
	defer g.try(l.leaf, l.leaf.value, l.moves)
	g.try(l.leaf, value, l.moves)
	return read()
}

// fix sets a byte for the rest of the search.
func (s *inverter) fix(v *variable, value uint64, then func() bool) bool {
	var only byteSet
	only.add(value)
	return s.assign(v, only, value, then)
}
