package schedule

import (
	"cmp"
	"slices"

	"symfuzz/internal/corpus"
)

// favour marks a small set of cheap seeds that together take every edge, as AFL does, and the same within each class.
func (s *Scheduler) favour(added []*Seed) {
	if len(added) == 0 {
		return
	}
	for _, seed := range added {
		if s.champions[0] = append(s.champions[0], seed); seed.Class != 0 {
			s.champions[seed.Class] = append(s.champions[seed.Class], seed)
		}
	}
	favoured := make([]bool, len(s.seeds))
	for class, seeds := range s.champions {
		// A champion is the cheapest seed for some edge. The dearer ones make many of the cheaper ones redundant.
		slices.SortStableFunc(seeds, cheaperFirst)
		var edges, covered corpus.EdgeSet
		s.champions[class] = slices.DeleteFunc(seeds, func(seed *Seed) bool { return !edges.Merge(seed.Edges) })
		// Error-free seeds go first, so that a faulty one stands in only for edges that nothing else takes.
		for _, faulty := range []bool{false, true} {
			for _, seed := range slices.Backward(s.champions[class]) {
				if seed.Faulty == faulty && covered.Merge(seed.Edges) {
					favoured[seed.index] = true
				}
			}
		}
	}
	for i, seed := range s.seeds {
		seed.Favoured.Store(favoured[i])
	}
}

// cheaperFirst ranks seeds as AFL does, by time multiplied by length, but puts error-free ones first.
func cheaperFirst(a, b *Seed) int {
	price := func(s *Seed) float64 { return float64(s.Cost) * float64(len(s.Input())+1) }
	switch {
	case a.Faulty == b.Faulty:
		return cmp.Compare(price(a), price(b))
	case a.Faulty:
		return 1
	}
	return -1
}
