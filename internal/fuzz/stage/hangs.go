package stage

import (
	"context"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/technique"
)

var hangs = technique.Required("hangs")

// Hangs tells the inputs that only loop for long from those that never end, the cheapest first. It saves up for each
// run, so that one that takes the whole time limit does not hold up a young campaign. While it is urgent, it borrows instead.
func Hangs(x *fuzz.Executor, share budget.Share, urgent func() bool) fuzz.Stage {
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
		if urgent() {
			for !x.Retry(cheapest) && ctx.Err() == nil {
			}
		} else if min(x.Unfinished[cheapest].Work*fuzz.RetryGrowth, x.Timeout) <= credit {
			x.Retry(cheapest)
		}
	}}
}
