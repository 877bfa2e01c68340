package symex

import "symfuzz/internal/program"

// rankedPoints is the score of a ranked site that takes one unit off a task's cost. A site
// with a score of 50 then gets about two and a half times the time of an ordinary place.
const rankedPoints = 25.0

// promiseOf is what a choice gains by leading to a ranked site that no input has run.
func (e *Engine) promiseOf(way uint64) float64 {
	to, ok := e.machine.Locate(way)
	if e.tracker == nil || !ok {
		return 0
	}
	return float64(e.tracker.Promise(to)) / rankedPoints
}

// suspicionOf is what a bug query gains by lying at a ranked site.
func (e *Engine) suspicionOf(s *spot) float64 {
	if e.tracker == nil {
		return 0
	}
	stack := []program.Location{s.loc}
	for _, caller := range s.callers {
		stack = append(stack, program.Location{Module: caller.Module, Addr: caller.Addr - 1})
	}
	return float64(e.tracker.Suspicion(stack)) / rankedPoints
}
