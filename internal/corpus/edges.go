package corpus

import (
	"slices"

	"symfuzz/internal/vm"
)

// EdgeSet has a bit for each edge.
type EdgeSet []uint64

// EdgesOf returns the edges of a run.
func EdgesOf(hits []vm.Hit) (s EdgeSet) {
	for _, hit := range hits {
		s.reserve(int(hit.Edge)/64 + 1)
		s[hit.Edge/64] |= 1 << (hit.Edge % 64)
	}
	return slices.Clone(s) // with no room to spare
}

func (s *EdgeSet) reserve(words int) {
	if missing := words - len(*s); missing > 0 {
		*s = append(*s, make(EdgeSet, missing)...)
	}
}

// Has reports whether the edge is a member.
func (s EdgeSet) Has(edge vm.EdgeID) bool {
	return int(edge)/64 < len(s) && s[edge/64]>>(edge%64)&1 != 0
}

// Merge adds the members of another set, and reports whether any was new.
func (s *EdgeSet) Merge(other EdgeSet) bool {
	s.reserve(len(other))
	var added uint64
	for i, word := range other {
		added |= word &^ (*s)[i]
		(*s)[i] |= word
	}
	return added != 0
}
