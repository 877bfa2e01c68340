package expr

import (
	"cmp"
	"slices"
)

// Nodes returns each term reachable from the roots once, operands before their users.
func Nodes(roots ...*Term) []*Term {
	var nodes []*Term
	seen := map[*Term]bool{}
	add := func(terms []*Term) {
		for _, t := range terms {
			if !seen[t] {
				seen[t] = true
				nodes = append(nodes, t)
			}
		}
	}
	add(roots)
	for i := 0; i < len(nodes); i++ {
		add(nodes[i].Args())
	}
	slices.SortFunc(nodes, func(x, y *Term) int { return cmp.Compare(x.id, y.id) })
	return nodes
}

// Inputs returns the offsets of the input bytes that the roots mention, in ascending order.
// It walks the whole graph.
func Inputs(roots ...*Term) []int {
	var offsets []int
	for _, t := range Nodes(roots...) {
		if t.op == OpInput {
			offsets = append(offsets, int(t.imm))
		}
	}
	slices.Sort(offsets)
	return offsets
}
