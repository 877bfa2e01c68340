package campaign

import (
	"fmt"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

// The user is waiting for a finding while it is polished. So minimizing it, and finding the bytes that
// decide it, may each take one part in polishShare of the time so far, within these bounds.
const (
	polishShare = 30
	leastPolish = 4 * time.Millisecond
	mostPolish  = 2 * time.Second
	// mostPolishAside is for a finding that exposes no wanted target. There may be hundreds.
	mostPolishAside = 30 * time.Millisecond
)

func (c *campaign) polishBudget(f *finding.Finding) time.Duration {
	most := mostPolishAside
	if slices.ContainsFunc(f.Targets, c.wanted) {
		most = mostPolish
	}
	return min(max(time.Since(c.Start)/polishShare, leastPolish), most)
}

// minimized returns a suspect with a shorter input, if it exposes a target and has one.
// An exhausted stack is left alone: at its least, it would fit a native stack with smaller frames.
func (c *campaign) minimized(s suspect) (suspect, bool) {
	if len(s.finding.Targets) == 0 || s.finding.Kind == vm.StackOverflow {
		return s, false
	}
	small := s
	if small.input, _ = c.triage.Minimize(s.input, c.polishBudget(s.finding)); len(small.input) == len(s.input) {
		return s, false
	}
	small.finding, small.foundSize = c.triage.Examine(small.input), len(s.input)
	return small, small.finding != nil && groupKey(small.finding) == groupKey(s.finding)
}

// confirmAndSaveSmall is confirmAndSave for the shortest form of a suspect that holds.
func (c *campaign) confirmAndSaveSmall(s suspect) bool {
	small, ok := c.minimized(s)
	return ok && c.confirmAndSave(small) || c.confirmAndSave(s)
}

// gatherEvidence describes a saved finding for the reports. foundSize is its input's size before minimizing, or 0.
func (c *campaign) gatherEvidence(f *finding.Finding, item store.Item, input []byte, foundSize int) store.Evidence {
	e := store.Evidence{Error: finding.Explanation(f), Stack: c.sources.stack(f.Stack), MinimizedFrom: foundSize}
	if f.Object != nil {
		e.Allocated, e.Freed = c.sources.stack(f.Object.AllocStack), c.sources.stack(f.Object.FreeStack)
	}
	if f.Replaced != "" {
		e.Stack = slices.Insert(e.Stack, 0, store.Frame{Function: f.Replaced, Runtime: true})
	}
	if offsets, ok := c.triage.DecidingBytes(input, c.polishBudget(f)); ok {
		e.Deciding = append([]store.Span{}, store.Spans(offsets)...)
	}
	if c.Confirm != "" {
		e.Native = c.confirmNatively(f, item, input)
	}
	c.recall(&e, f, item, len(input))
	e.Sample = store.NewSample(input, e.Deciding)
	return e
}

// recall fills in what an earlier campaign in the folder knew of the same finding, and this one does not.
func (c *campaign) recall(e *store.Evidence, f *finding.Finding, item store.Item, size int) {
	for _, old := range c.Store.Previous().Findings {
		if old.Input != item.Name || old.Kind != string(f.Kind) || old.Sample == nil || old.Sample.Size != size {
			continue
		}
		e.MinimizedFrom = max(e.MinimizedFrom, old.MinimizedFrom)
		if e.Deciding == nil {
			e.Deciding = old.Deciding
		}
		if e.Native == nil {
			e.Native = old.Native
		}
	}
}

func (c *campaign) confirmNatively(f *finding.Finding, item store.Item, input []byte) *store.Confirmation {
	run, err := c.patientCommand().RunNatively(c.Confirm, c.Store.Path(item), input)
	result := &store.Confirmation{Program: c.Confirm, Outcome: store.Silent, Detail: run.Detail}
	switch {
	case err != nil:
		result.Outcome, result.Detail = store.Unjudged, err.Error()
		c.board.note(fmt.Sprintf("--confirm: %s gave no answer: %v", c.Confirm, err))
	case run.Shows(f):
		result.Outcome = store.Agrees
	case run.Erred:
		result.Outcome = store.Differs
	}
	return result
}
