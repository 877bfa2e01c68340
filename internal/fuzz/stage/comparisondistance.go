package stage

import (
	"context"
	"math"
	"math/bits"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/program"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// comparisonDistance goes on from each mutant that comes nearer in a comparison, as libFuzzer's value profile does. It
// keeps to the branches that stand between a seed and a target, and to the target's accesses, which it compares with their objects' ends.
var comparisonDistance = technique.New("comparison-distance")

const (
	comparisonShare = 0.05
	// climbPatience is the count of mutants that come no nearer after which a turn ends.
	climbPatience = 48
	// detour is how many branches further from the target than a seed's nearest code an untaken way may be.
	detour = 1
)

// approach is the input that has come nearest at a site.
type approach struct {
	entry    *corpus.Entry
	distance uint64
	failures int // the turns since it was found
}

type climber struct {
	*Logger
	mutator *Mutator
	focus   *distance.Focus
	best    map[program.Location]*approach
}

// ComparisonDistance takes one comparison of a seed near a target in each turn.
func ComparisonDistance(l *Logger, m *Mutator) fuzz.Stage {
	c := &climber{Logger: l, mutator: m, focus: m.scheduler.Focus, best: map[program.Location]*approach{}}
	return fuzz.Stage{Technique: comparisonDistance, Share: comparisonShare, Run: func(ctx context.Context, _ time.Duration) {
		seed, target := m.scheduler.DrawNear(l.Rand)
		if seed == nil || !l.isDue() {
			return
		}
		near := nearFunctions(c.focus, l.Targets, target, seed.Entry)
		stage, nearest := seed.Progress.Stage(target), c.focus.Nearest(target, seed.Entry)
		l.with(func(site *vm.ComparisonSite) uint16 {
			if near.contains(site.At) && c.isObstacle(site, target, stage, nearest) {
				return siteRounds
			}
			return 0
		}, func() { c.turn(ctx, seed, target) })
	}}
}

func (c *climber) isObstacle(site *vm.ComparisonSite, target, stage int, nearest float64) bool {
	reached := stage == len(c.Targets[target].Sites)
	if site.Access {
		return reached
	}
	way, untaken := c.untakenWay(site)
	if !untaken || reached {
		return untaken
	}
	d, leads := c.focus.SiteDistance(target, stage, site.Ways[way])
	return leads && d <= nearest+detour
}

func (c *climber) turn(ctx context.Context, seed *schedule.Seed, target int) {
	c.Rerun(seed.Entry)
	log := c.machine.Comparisons()
	if len(log) == 0 {
		return
	}
	at := c.site(&log[c.Rand.Below(len(log))]).At
	for range seedDraws { // the sites that have failed least go first
		if other := c.site(&log[c.Rand.Below(len(log))]).At; c.best[at] != nil && (c.best[other] == nil || c.best[other].failures < c.best[at].failures) {
			at = other
		}
	}
	from := &approach{entry: seed.Entry, distance: c.distance(at)}
	best := c.best[at]
	if best == nil || from.distance < best.distance {
		best, c.best[at] = from, from
	} else if c.Rand.OneIn(1 + best.failures/2) { // a local minimum gives way to fresh starts
		from = best
	}
	c.listen(func(site *vm.ComparisonSite) uint16 {
		if site.At == at {
			return siteRounds
		}
		return 0
	})
	if best.failures++; c.climb(ctx, from, at, target) && from.distance <= best.distance {
		from.failures, c.best[at] = 0, from
		c.Keep(from.entry.Input(), from.entry)
	}
}

// climb moves an approach on, and reports whether it has come nearer.
func (c *climber) climb(ctx context.Context, from *approach, at program.Location, target int) (nearer bool) {
	rank := from.entry.Progress.Of(target).Rank()
	c.mutator.take(from.entry.Subject())
	for left := climbPatience; left > 0 && from.distance > 0 && ctx.Err() == nil; left-- {
		mutant, by := c.mutator.next()
		run := c.Mutant(mutant, from.entry, by)
		if d := c.distance(at); d < from.distance && !run.Faulty && run.Result.End == vm.Exited && run.Progress.Of(target).Rank() >= rank {
			id := from.entry.ID
			if bits.Len64(d) < bits.Len64(from.distance) || d < climbPatience {
				left = climbPatience
			}
			from.entry, from.distance, nearer = run.Entry(), d, true
			from.entry.ID = id
			c.mutator.take(from.entry.Subject())
		}
	}
	return nearer
}

// distance returns the least that the last run's comparisons at a site were from coming out the other way.
func (c *climber) distance(at program.Location) uint64 {
	least := uint64(math.MaxUint64)
	for _, logged := range c.machine.Comparisons() {
		site := c.site(&logged)
		if site.At != at {
			continue
		}
		if site.Size == 0 {
			a, b := c.machine.ComparedText(&logged, 0), c.machine.ComparedText(&logged, 1)
			least = min(least, uint64(mutate.Difference(a, b).Len()+mutate.Difference(b, a).Len()))
			continue
		}
		apart := mutate.Signed(logged.Values[0]-logged.Values[1], site.Size)
		least = min(least, 1+uint64(max(apart, -apart)))
	}
	return least
}
