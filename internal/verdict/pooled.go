package verdict

import (
	"time"

	"symfuzz/internal/cfg"
)

// poolShare holds measuring pooled targets to one part in so many of the time, while the campaign runs. It is by the clock, and steers nothing.
const poolShare = 50

// measurePooled brings the frontiers of all targets up to date with one search. It takes
// any input's code as a start, whether or not that input had run a target's earlier sites.
func (s *Survey) measurePooled(final bool) {
	start := time.Now()
	s.mu.Lock()
	steps := s.all.steps
	due := s.guide != nil && s.guide.Pooled() && (final || len(steps) > s.pooledSteps && start.After(s.pooledDue))
	s.mu.Unlock()
	if !due {
		return
	}
	sources, stepAt := make([]cfg.BlockID, len(steps)), make(map[cfg.BlockID]step, len(steps))
	for i, next := range steps {
		sources[i], stepAt[next.block] = next.block, next
	}
	spread := s.guide.SpreadFrom(sources)

	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.frontiers {
		f := &s.frontiers[i]
		if f.stage == len(s.targets[i].Sites) {
			continue
		}
		if block, distance, ok := spread.Nearest(i, f.stage); ok && distance < f.distance {
			f.nearest, f.distance = stepAt[block], distance
			f.history = extend(f.history, *f.nearest.by, distance)
		}
		if final {
			f.routes = nil // the graph may have learned a better one
		}
	}
	s.pooledSteps, s.pooledDue = len(steps), start.Add(poolShare*time.Since(start))
}
