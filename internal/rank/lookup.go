package rank

import (
	"math"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// Goals returns the blocks to aim at, and the weight of each: first the sites in order, and then what uses the memory that they free.
// A score of 50 weighs 1, and ten points more double that.
func (r *Ranking) Goals() (blocks [][]cfg.BlockID, weights []float64) {
	add := func(s *Site, goal ...cfg.BlockID) {
		blocks, weights = append(blocks, goal), append(weights, math.Exp2(float64(s.Score-50)/10))
	}
	for i := range r.Sites {
		add(&r.Sites[i], r.Sites[i].Blocks...)
	}
	for i := range r.Sites {
		if use := r.Graph.BlockAt(r.Sites[i].Use); use != cfg.NoBlock {
			add(&r.Sites[i], use)
		}
	}
	return blocks, weights
}

// SitesAt returns the indexes of the sites at the innermost of a stack's frames that has any. It looks
// only as far up as wrappers go.
func (r *Ranking) SitesAt(stack []program.Location) []int {
	depth := 0
	for _, at := range stack {
		b := r.Graph.BlockAt(at)
		if b == cfg.NoBlock {
			continue
		}
		if depth++; len(r.sitesIn[b]) > 0 || depth > maxWrapperDepth {
			return r.sitesIn[b]
		}
	}
	return nil
}

func (r *Ranking) indexSites() {
	r.sitesIn = map[cfg.BlockID][]int{}
	for i := range r.Sites {
		for _, b := range r.Sites[i].Blocks {
			r.sitesIn[b] = append(r.sitesIn[b], i)
		}
	}
}
