package campaign

import (
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
)

// checkGoal stops the campaign if it has done its job, and otherwise turns it away from the targets it is done with.
func (c *campaign) checkGoal() {
	var done []int
	for i := range c.Targets {
		if c.achieved(i) {
			done = append(done, i)
		}
	}
	switch {
	case len(done) < len(c.Targets):
		// A time of grace is by the clock, so it must not decide which inputs are mutated.
		for _, i := range done {
			c.corpus.Retire(i)
		}
	case len(done) == 0:
	case c.Until == UntilReached:
		c.stop(AllReached)
	case c.Until == UntilExposed && !slices.ContainsFunc(done, c.wanted):
		c.stop(AllExposed)
	}
}

// achieved reports whether the campaign has done its job for a target.
func (c *campaign) achieved(target int) bool {
	state := c.board.target(target)
	return state.Exposed || c.Until == UntilReached && state.Reached
}

// wanted reports whether a target is still worth effort.
func (c *campaign) wanted(target int) bool {
	return !c.achieved(target) || c.Until != UntilReached && c.crashes.seeksFirmer(target)
}

// startGauge returns what measures an input's margins, or nil if the schedule or the targets have no use for that.
func (c *campaign) startGauge() func(input []byte) []finding.Margin {
	if c.Schedule != fuzz.Auto || c.tracker != nil {
		return nil
	}
	if c.gauge = finding.NewGauge(c.machineConfig(c.patientCommand()), c.Targets); c.gauge == nil {
		return nil
	}
	return func(input []byte) []finding.Margin {
		margins, err := c.gauge.Margins(input)
		if err != nil {
			c.fail(err)
		}
		return margins
	}
}
