package triage

import (
	"fmt"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

var minimizing = technique.Required("minimize")

const (
	// The user is waiting for a finding while it is polished. So minimizing it, and finding the bytes that
	// decide it, may each take one part in polishShare of the work so far, within these bounds.
	polishShare, leastPolish, mostPolish = 30, 4 * time.Millisecond, 2 * time.Second
	// mostPolishAside is for a finding that exposes no wanted target. There may be hundreds.
	mostPolishAside = 30 * time.Millisecond
)

func (t *Triage) polishBudget(f *finding.Finding) time.Duration {
	most := mostPolishAside
	if slices.ContainsFunc(f.Targets, t.Wants) {
		most = mostPolish
	}
	return min(max(t.Work()/polishShare, leastPolish), most)
}

// confirmNext saves the best form that holds of a candidate that is at least so urgent, and reports whether there was one.
func (w *Worker) confirmNext(least urgency) bool {
	c, ok := w.shared.take(least)
	if !ok {
		return false
	}
	start := time.Now()
	w.With(func(x *Examiner) {
		better, _ := w.improve(c, nearAccess, x.nearerAccess)
		if !w.saveShortest(better) && !slices.Equal(better.input, c.input) {
			w.saveShortest(c)
		}
	})
	w.shared.release(c, time.Since(start))
	return true
}

// improve returns a candidate with the input that a technique makes of its own, if that exposes the same targets and is no more fragile.
func (w *Worker) improve(c candidate, t technique.Set, change func([]byte) []byte) (candidate, bool) {
	if !w.executor.Counters.Enabled(t) {
		return c, false
	}
	before, changed := w.Work, c
	changed.input, changed.by = change(c.input), c.by|t
	if w.executor.Counters.Used(t, w.Work-before); slices.Equal(changed.input, c.input) {
		return c, false
	}
	if f := w.Examine(changed.input); f != nil && f.Fragility <= c.finding.Fragility && slices.Equal(f.Targets, c.finding.Targets) {
		changed.finding = f
		return changed, true
	}
	return c, false
}

// saveShortest minimizes a candidate that exposes a target. An exhausted stack is left
// alone: at its least, it would fit a native stack with smaller frames.
func (w *Worker) saveShortest(c candidate) bool {
	if len(c.finding.Targets) > 0 && c.finding.Kind != vm.StackOverflow {
		small, ok := w.improve(c, minimizing, func(input []byte) []byte {
			shortest, _ := w.Minimize(input, w.shared.polishBudget(c.finding))
			return shortest
		})
		if small.foundSize = len(c.input); ok && groupKey(small.finding) == groupKey(c.finding) && w.save(small) {
			return true
		}
	}
	return w.save(c)
}

// save confirms a candidate on a fresh machine. It reports whether the folder now holds this input, or one as good, for its finding.
func (w *Worker) save(c candidate) bool {
	t := w.shared
	t.mu.Lock()
	g := t.groupOf(c.finding)
	t.mu.Unlock()
	g.saving.Lock() // a changed input may have moved to a group that another worker is confirming
	defer g.saving.Unlock()
	if g.saved <= c.finding.Fragility {
		return true
	}
	// The program can see its input's path, so the file's name is chosen before the confirming run.
	item := g.item
	if item == nil {
		item = new(t.Store.Reserve(store.Crashes, c.from))
	}
	confirmed, work, err := t.Command.Confirm(t.Store.Path(*item), c.input, c.finding)
	if w.Work += work; err == nil && confirmed == nil {
		t.Events.Note(fmt.Sprintf("a %s did not recur on a fresh run, and is not saved; it may depend on the input's file name", c.finding.Kind))
		return false
	}
	if err == nil {
		err = t.Store.Save(*item, c.input)
	}
	if err != nil {
		t.Events.Fail(err)
		return true
	}
	if g.item == nil {
		w.executor.Counters.Found(c.by)
	}
	evidence := w.evidence(confirmed, *item, c.input, c.foundSize)
	t.record(c.finding, item, true)
	t.Events.Found(Found{confirmed, *item, t.Store.Path(*item), evidence})
	if c.finding.IsFragile() && slices.ContainsFunc(c.finding.Targets, t.Wants) {
		t.Events.Note("an input that exposes a target may show another error under another allocator, so a less fragile one is looked for")
	}
	return true
}
