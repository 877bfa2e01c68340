package campaign

import (
	"fmt"
	"slices"

	"symfuzz/internal/distance"
	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/program"
	"symfuzz/internal/rank"
	"symfuzz/internal/store"
	"symfuzz/internal/triage"
)

// Found records a finding, and turns the campaign away from what that has done.
func (c *campaign) Found(found triage.Found) {
	if c.Baseline != nil {
		found.Baseline = c.Baseline.Judge(found.Finding, found.Input, c.Note)
	}
	found.Input = nil
	c.found(found)
	c.share(found.Item)
	if c.ranking != nil {
		c.retireSites(found.Stack)
		if found.Object != nil {
			c.retireSites(found.Object.FreeStack)
		}
	}
	c.checkGoal()
}

// GraceEnded implements triage.Events.
func (c *campaign) GraceEnded() { c.checkGoal() }

// checkGoal stops the campaign if it has done its job, and otherwise turns it away from the targets that it is done with.
func (c *campaign) checkGoal() {
	c.checkingGoal.Lock()
	defer c.checkingGoal.Unlock()
	var wanted []int
	now := c.snapshot()
	for i, t := range now.Targets {
		done := t.Exposed && !c.triage.Wants(i)
		if t.Exposed && c.Baseline != nil {
			done = slices.ContainsFunc(now.Findings, func(f triage.Found) bool { return f.Baseline == store.New && slices.Contains(f.Targets, i) })
		}
		if c.Until == UntilReached && t.Reached || done {
			c.focus.Retire(i)
		} else {
			wanted = append(wanted, i)
		}
	}
	// While a campaign is being resumed, its findings alone may meet the goal, before the times and coverage are rebuilt from the queue.
	switch c.wanted.Store(&wanted); {
	case len(wanted) > 0 || len(c.Targets) == 0 || c.resuming.Load():
	case c.Until == UntilReached:
		c.stop(AllReached)
	case c.Until == UntilExposed:
		c.stop(AllExposed)
	}
}

// rankSites gives a campaign with no target something to aim at. The other schedules are baselines, and stay as they are.
func (c *campaign) rankSites() {
	if c.Schedule != schedule.Auto || c.Until == UntilLoaded {
		return
	}
	switch ranking, err := rank.Rank(c.Command.Program); {
	case err != nil:
		c.Note("no sites can be ranked, so the campaign goes by coverage alone: " + err.Error())
	case len(ranking.Sites) == 0:
		c.Note("there is no target and no site stands out, so the campaign goes by coverage alone")
	default:
		c.Note(fmt.Sprintf("there is no target, so the campaign aims at suspicious sites (%d) and at new code; `symfuzz analyze` lists them", len(ranking.Sites)))
		blocks, weights := ranking.Goals()
		c.ranking, c.focus = ranking, distance.NewFocus(distance.ToBlocks(ranking.Graph, blocks), weights)
	}
}

func (c *campaign) retireSites(frames []finding.Frame) {
	for _, site := range c.ranking.SitesAt(finding.Locations(frames)) {
		c.focus.Retire(site)
	}
}

// suspicion returns the greatest weight of the ranked sites that an error with this stack would expose, or 0.
func (c *campaign) suspicion(stack []program.Location) (weight float64) {
	if c.ranking != nil {
		for _, site := range c.ranking.SitesAt(stack) {
			weight = max(weight, c.focus.Weight(site))
		}
	}
	return weight
}

// rankedSites is nil for a campaign that ranked none.
func (c *campaign) rankedSites() *store.RankedSites {
	if c.ranking == nil {
		return nil
	}
	sites := &store.RankedSites{Sites: len(c.ranking.Sites)}
	for i := range sites.Sites {
		if c.focus.Weight(i) == 0 {
			sites.Exposed, sites.Reached = sites.Exposed+1, sites.Reached+1
		} else if c.focus.Covers(i) {
			sites.Reached++
		}
	}
	return sites
}
