package stage

import (
	"context"
	"time"

	"symfuzz/internal/fuzz"
	"symfuzz/internal/technique"
)

var hangs = technique.Required("hangs")

// Hangs tells the mutants that only loop for long from those that never end, the cheapest first.
// It saves up for each run, so that one that takes the whole time limit does not hold up a young campaign.
func Hangs(x *fuzz.Executor) fuzz.Stage {
	return fuzz.Stage{Technique: hangs, Share: fuzz.CutOffShare, Run: func(_ context.Context, credit time.Duration) {
		cheapest := 0
		for i, u := range x.Unfinished {
			if u.Work < x.Unfinished[cheapest].Work {
				cheapest = i
			}
		}
		if len(x.Unfinished) > 0 && min(x.Unfinished[cheapest].Work*fuzz.RetryGrowth, x.Timeout) <= credit {
			x.Retry(cheapest)
		}
	}}
}
