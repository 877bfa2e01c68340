package schedule

import (
	"math"
	"slices"
	"time"

	"symfuzz/internal/distance"
)

// normalizedDistances is the paper's formula 5, for the target that each seed is relatively nearest to. A seed with no distance is the farthest.
func (s *Scheduler) normalizedDistances(claims []distance.Claim) (q []float64) {
	for _, c := range claims {
		if q == nil {
			q = slices.Repeat([]float64{1}, len(s.seeds))
		}
		normalize(q, s.targets[c.Target].distances)
	}
	return q
}

func normalize(q, distances []float64) {
	nearest, farthest := slices.Min(distances), 0.0
	for _, d := range distances {
		if !math.IsInf(d, 1) {
			farthest = max(farthest, d)
		}
	}
	for i, d := range distances {
		if farthest > nearest {
			q[i] = min(q[i], (d-nearest)/(farthest-nearest))
		}
	}
}

// powerFactor multiplies the energy of a seed's nth pick.
func (s *Scheduler) powerFactor(q float64, pick int64) float64 {
	if s.Name == Paper {
		return paperFactor(q, float64(pick))
	}
	exploitation := 10 * time.Minute
	if s.Budget > 0 {
		exploitation = s.Budget * 3 / 4 // AFLGo's own evaluation exploits for the last quarter of its budget
	}
	return aflgoFactor(q, float64(s.State.TotalWork())/float64(exploitation))
}

// paperFactor is formula 6 without A.
func paperFactor(q, t float64) float64 {
	const floor = 1.0 / 32 // the nearest entry has Q = 0
	return (1-1/t)/max(q, floor) + 1/t
}

// aflgoFactor is AFLGo's annealing-based power factor. It moves from 1 toward 32 for the nearest
// entry and 1/32 for the farthest, as age goes from 0 to 1, the time to exploitation.
func aflgoFactor(q, age float64) float64 {
	temperature := math.Pow(20, -age)
	p := (1-q)*(1-temperature) + 0.5*temperature
	return math.Exp2(10 * (p - 0.5))
}
