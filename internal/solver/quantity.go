package solver

import "symfuzz/internal/expr"

// quantity is a quantity that a black-box method steers, by trying values below it and watching how
// it responds: the low bits of a node, or of the difference of two. Such methods see through
// whatever shifts, vector shuffles and extensions a compiler has chosen.
type quantity struct {
	x, y  *node // y is the blank node for a quantity of one node
	width int
}

func (g *graph) quantity(n *node, width int) quantity { return quantity{n, &g.blank, width} }

// sides returns the quantity that is zero when the operands of a comparison are equal.
func sides(n *node) quantity { return quantity{n.args[0], n.args[1], n.args[0].width()} }

func (m quantity) difference() uint64 { return (m.x.value - m.y.value) & expr.Mask(m.width) }

func (m quantity) xor() uint64 { return (m.x.value ^ m.y.value) & expr.Mask(m.width) }

// cone is a leaf of a region, with the nodes that it moves.
type cone struct {
	leaf  *node
	moves []*node
}

// cones returns the bytes under a quantity that still have a choice, or nil if there are more than limit.
func (g *graph) cones(m quantity, limit int) []cone {
	r := g.region(nil, m.x, m.y)
	var cones []cone
	for _, leaf := range r.leaves {
		if choices := leaf.only.choices(); choices.size() > 1 {
			cones = append(cones, cone{leaf: leaf})
		}
	}
	if len(cones) > limit {
		return nil
	}
	for i := range cones {
		cones[i].moves = g.affected(r, cones[i].leaf)
	}
	return cones
}

// probe returns what read gives with the cone at value, and puts the cone back.
func (g *graph) probe(l cone, value uint64, read func() uint64) uint64 {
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
