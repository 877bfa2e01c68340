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
// run, so that one that takes the whole time limit does not hold up a young campaign. While it is urgent, it borrows instead,
// and takes first those that got furthest with the targets.
func Hangs(x *fuzz.Executor, share budget.Share, urgent func() bool) fuzz.Stage {
	return fuzz.Stage{Technique: hangs, Share: share, Run: func(ctx context.Context, credit time.Duration) {
		if len(x.Unfinished) == 0 {
			return
		}
		borrows, next := urgent(), 0
		for i, u := range x.Unfinished {
			if best := x.Unfinished[next]; borrows && u.Stages != best.Stages {
				if u.Stages > best.Stages {
					next = i
				}
			} else if u.Work < best.Work {
				next = i
			}
		}
		if borrows {
			for !x.Retry(next) && ctx.Err() == nil {
			}
		} else if min(x.Unfinished[next].Work*fuzz.RetryGrowth, x.Timeout) <= credit {
			x.Retry(next)
		}
	}}
}
