package campaign

import (
	"fmt"

	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/program"
	"symfuzz/internal/rank"
	"symfuzz/internal/store"
)

// rankSites gives a campaign with no target something to aim at. The other schedules are baselines, and stay as they are.
func (c *campaign) rankSites() {
	if c.Schedule != fuzz.Auto {
		return
	}
	ranking, err := rank.Rank(c.Command.Program)
	if err != nil {
		c.board.note("no sites can be ranked, so the campaign goes by coverage alone: " + err.Error())
		return
	}
	if len(ranking.Sites) == 0 {
		c.board.note("there is no target and no site stands out, so the campaign goes by coverage alone")
		return
	}
	c.board.note(fmt.Sprintf("there is no target, so the campaign aims at suspicious sites (%d) and at new code; `symfuzz analyze` lists them", len(ranking.Sites)))
	c.tracker = rank.NewTracker(ranking)
}

// poolTargets has a long list of targets followed in the way of ranked sites, all by one search.
func (c *campaign) poolTargets() {
	if c.guide.Pooled() && c.Schedule == fuzz.Auto {
		c.tracker = rank.TrackTargets(c.guide.Graph(), c.Targets)
	}
}

// retireSites turns the campaign away from the ranked sites that a finding involves.
func (c *campaign) retireSites(f *finding.Finding) {
	if c.tracker == nil || len(c.Targets) > 0 {
		return
	}
	stacks := [][]finding.Frame{f.Stack}
	if f.Object != nil {
		stacks = append(stacks, f.Object.FreeStack)
	}
	for _, frames := range stacks {
		var stack []program.Location
		for _, frame := range frames {
			if len(stack) == 0 || stack[len(stack)-1] != frame.At {
				stack = append(stack, frame.At)
			}
		}
		c.tracker.Expose(stack)
	}
}

// rankedSites is nil for a campaign that ranked none.
func (c *campaign) rankedSites() *store.RankedSites {
	if c.tracker == nil || len(c.Targets) > 0 {
		return nil
	}
	return new(store.RankedSites(c.tracker.Progress()))
}
