package stage

import (
	"context"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/technique"
)

var hangs = technique.Required("hangs")

// firstHangDelay, times the time limit, is the work after which the search for a first hang goes into debt.
const firstHangDelay = 3

// Hangs tells the inputs that only loop for long from those that never end, the cheapest first. It saves up for each
// run, so that one that takes the whole time limit does not hold up a young campaign. But it borrows until it has
// one hang to show, and from the start if the user has asked for hangs.
func Hangs(x *fuzz.Executor, share budget.Share, wanted bool, found func() bool) fuzz.Stage {
	return fuzz.Stage{Technique: hangs, Share: share, Run: func(ctx context.Context, credit time.Duration) {
		if len(x.Unfinished) == 0 {
			return
		}
		cheapest := 0
		for i, u := range x.Unfinished {
			if u.Work < x.Unfinished[cheapest].Work {
				cheapest = i
			}
		}
		if wanted || x.TotalWork() >= firstHangDelay*x.Timeout && !found() {
			for !x.Retry(cheapest) && ctx.Err() == nil {
			}
		} else if min(x.Unfinished[cheapest].Work*fuzz.RetryGrowth, x.Timeout) <= credit {
			x.Retry(cheapest)
		}
	}}
}
