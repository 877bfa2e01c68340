package campaign

import (
	"context"
	"errors"
)

// takeUp loads the corpus. When that resumes a campaign, the goal may be met by the findings alone, while
// the times and coverage have yet to be rebuilt from the queue. So the goal is looked at only afterwards.
func (c *campaign) takeUp(ctx context.Context) error {
	if err := c.workers[0].loadCorpus(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if c.resuming.Swap(false) {
		c.checkGoal()
	}
	return nil
}

// end stops the campaign for a reason, unless that is a goal and the campaign is still being resumed.
func (c *campaign) end(cancel context.CancelCauseFunc, cause error) {
	if goal := errors.Is(cause, AllExposed) || errors.Is(cause, AllReached); !goal || !c.resuming.Load() {
		cancel(cause)
	}
}

// knowsLess reports whether to save a status would replace the earlier campaign's with a part of it.
func (c *campaign) knowsLess(s Status) bool {
	return c.resuming.Load() && len(s.Findings) == len(c.Store.Previous().Findings)
}
