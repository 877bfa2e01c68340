package schedule

import (
	"symfuzz/internal/technique"
)

// relevance prefers, among seeds that come equally near, those whose new coverage lies close before the target. Once most inputs
// reach a site, most of what they find is in code that runs after it or has nothing to do with it.
var relevance = technique.New("relevance")

const (
	// relevantSeeds is the rank at which a seed's work has halved.
	relevantSeeds = 16
	// relevantShare of the directed picks go by relevance alone. New code before a target is often first run by an input that then fails.
	relevantShare = 0.3
)

// relevanceOf returns a factor for the weight of each of some seeds, which are in order of novelty. Equals share one.
func (t *targetState) relevanceOf(seeds []*Seed) []float64 {
	factors := make([]float64, 0, len(seeds))
	for start, end := 0, 0; start < len(seeds); start = end {
		for end < len(seeds) && t.novelties[seeds[end].index] == t.novelties[seeds[start].index] {
			end++
		}
		// A seed's weight falls as its work grows, so its work goes by the root of its factor.
		share := relevantSeeds / (relevantSeeds + float64(start+end)/2)
		for range end - start {
			factors = append(factors, share*share)
		}
	}
	return factors
}
