package fuzz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Schedule is a way to divide time among the corpus's entries.
type Schedule string

// The schedules.
const (
	// Auto picks most often the entries that got furthest with a target, and nearest to its next site.
	Auto Schedule = "auto"
	// Paper gives energy by the SymFuzz paper's formulas 4 to 6.
	Paper Schedule = "paper"
	// AFLGo gives energy by AFLGo's distance and its annealing schedule.
	AFLGo Schedule = "aflgo"
	// Coverage ignores distances. It is the baseline for the others.
	Coverage Schedule = "coverage"
)

// ParseSchedule returns the schedule of that name.
func ParseSchedule(name string) (Schedule, error) {
	names := []string{string(Auto), string(Paper), string(AFLGo), string(Coverage)}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("unknown schedule %q; choose from %s", name, strings.Join(names, ", "))
	}
	return Schedule(name), nil
}

// baseEnergy is the work that an entry gets in one undirected turn, the paper's A. Energy is work and
// not a number of runs, so slow inputs get no more time than fast ones. A turn is short, which lets
// a new entry be taken up at once, yet a hundred times as long as choosing it takes.
const baseEnergy = time.Millisecond

// normalize is formula 5. An entry with no distance is the farthest.
func normalize(distance, nearest, farthest float64) float64 {
	if math.IsInf(distance, 1) || farthest <= nearest {
		return 1
	}
	return (distance - nearest) / (farthest - nearest)
}

// paperFactor is formula 6 without A, for an entry's nth pick.
func paperFactor(q float64, pick int) float64 {
	const floor = 1.0 / 32 // the nearest entry has Q = 0
	t := float64(pick)
	return (1-1/t)/max(q, floor) + 1/t
}

// aflgoFactor is AFLGo's annealing-based power factor. It moves from 1 toward 32 for the nearest
// entry and 1/32 for the farthest, as age goes from 0 to 1, the time to exploitation.
func aflgoFactor(q, age float64) float64 {
	temperature := math.Pow(20, -age)
	p := (1-q)*(1-temperature) + 0.5*temperature
	return math.Exp2(10 * (p - 0.5))
}

// energy returns the work that an entry gets for the turn that it was just picked for.
func (c *Corpus) energy(e *entry) time.Duration {
	factor := 1.0
	switch {
	case len(c.Targets) == 0:
	case c.Schedule == Paper:
		factor = paperFactor(c.normalizedDistance(e), e.picks)
	case c.Schedule == AFLGo:
		// AFLGo's own evaluation exploits for the last quarter of its budget.
		exploitation := 10 * time.Minute
		if c.Budget > 0 {
			exploitation = c.Budget * 3 / 4
		}
		factor = aflgoFactor(c.normalizedDistance(e), float64(c.work)/float64(exploitation))
	}
	return time.Duration(factor * float64(baseEnergy))
}

// normalizedDistance returns Q for the live target that the entry is relatively nearest to.
func (c *Corpus) normalizedDistance(e *entry) float64 {
	q := 1.0
	for target, span := range c.ruler.spans {
		if !c.retired[target].Load() {
			q = min(q, normalize(e.distances[target], span.nearest, span.farthest))
		}
	}
	return q
}
