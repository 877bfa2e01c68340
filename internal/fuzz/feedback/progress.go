package feedback

import (
	"sync/atomic"

	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
)

var (
	// ByStage takes code that is old to the corpus for new in a run that has passed more of a target's
	// ordered sites. Without it, nothing would mark the way from a free to a use that other inputs run all the time.
	ByStage = technique.New("stage-coverage")
	// Context counts it as one more stage when a site runs under the callers that its report names. A helper is mostly reached from elsewhere first.
	Context = technique.New("context")
)

// maxStages bounds the coverage maps, since each wants a corpus of its own. Later stages share the last.
const maxStages = 8

// Progress keeps a run that gets further with a target than any before.
type Progress []atomic.Int64

// IsInteresting implements fuzz.Feedback.
func (furthest Progress) IsInteresting(run *fuzz.Run) technique.Set {
	for _, p := range run.Progress {
		if int64(p.Rank()) > furthest[p.Target].Load() {
			return coverage | when(p.InContext, Context)
		}
	}
	return 0
}

// Record implements fuzz.Feedback.
func (furthest Progress) Record(run *fuzz.Run, _ *corpus.Entry) {
	for _, p := range run.Progress {
		furthest[p.Target].Store(max(furthest[p.Target].Load(), int64(p.Rank())))
	}
}

// StageCoverage has a coverage map for each stage. All targets share them, so a long list costs no more. It fills in an entry's class.
type StageCoverage struct {
	Targets []target.Target
	seen    [1 + maxStages]coverageMap
}

// stage returns the furthest of a run's stages that a target of one site does not have, or 0.
func (c *StageCoverage) stage(run *fuzz.Run) (stage int) {
	for _, p := range run.Progress {
		if len(c.Targets[p.Target].Sites) > 1 || p.InContext {
			stage = max(stage, min(p.Rank(), maxStages))
		}
	}
	return stage
}

// IsInteresting implements fuzz.Feedback.
func (c *StageCoverage) IsInteresting(run *fuzz.Run) technique.Set {
	stage := c.stage(run)
	return when(stage > 0 && c.seen[stage].isNew(run), ByStage)
}

// Record implements fuzz.Feedback.
func (c *StageCoverage) Record(run *fuzz.Run, e *corpus.Entry) {
	if e.Class = c.stage(run); e.Class > 0 {
		fresh, recounted := c.seen[e.Class].record(run)
		noteNovel(e, run, fresh)
		noteNovel(e, run, recounted)
	}
}
