package stage

import (
	"context"
	"time"

	"symfuzz/internal/fuzz"
	"symfuzz/internal/technique"
)

// longRuns lets samples of the mutants that were cut off run to their end. A bug after a long loop brings no new edge before it.
var longRuns = technique.New("long-runs")

const (
	// The stage gets longRunShare while the corpus grows, and stalledLongRunShare once it has not for one part in stallShare of the work.
	longRunShare, stalledLongRunShare, stallShare = 0.02, 0.25, 4
	// One run may take one part in longRunLoanShare of the work so far.
	longRunLoanShare = 8
)

// LongRuns takes one sample in each turn.
func LongRuns(x *fuzz.Executor) fuzz.Stage {
	var spent time.Duration
	return fuzz.Stage{Technique: longRuns, Share: stalledLongRunShare, Run: func(ctx context.Context, _ time.Duration) {
		if stalled := x.Fruitless() > x.TotalWork()/stallShare; stalled || float64(spent) < longRunShare*float64(x.Work) {
			before := x.Work
			x.FinishSample(ctx, min(x.TotalWork()/longRunLoanShare, x.Timeout))
			spent += x.Work - before
		}
	}}
}
