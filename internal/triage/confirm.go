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
	// deepPolish multiplies the least for a finding whose variants need the Deep machine, which is that much slower or more.
	deepPolish = 8
)

func (t *Triage) polishBudget(f *finding.Finding) time.Duration {
	most := mostPolishAside
	if slices.ContainsFunc(f.Targets, func(target int) bool { return t.Wants(target) && !t.isOnlyFollowed(f, target) }) || t.nearlyExposed(f) != nil {
		most = mostPolish
	} else if f.Kind.IsRecoverable() {
		return leastPolish // these come by the dozen, and their runs are slow
	}
	least := leastPolish
	if f.Deep {
		least *= deepPolish
	}
	return min(max(t.Work()/polishShare, least), most)
}

// confirmNext saves the best form that holds of a candidate that is at least so urgent, and reports whether there was one.
func (w *Worker) confirmNext(least urgency) bool {
	c, ok := w.shared.take(least)
	if !ok {
		return false
	}
	start := time.Now()
	w.With(func(x *Examiner) {
		if c.finding.PastTimeLimit { // each variant would take the whole time limit
			w.save(c)
			return
		}
		better := c
		if !c.finding.Kind.IsRecoverable() && c.finding.Kind != vm.StackOverflow {
			better, _ = w.improve(c, nearAccess, func(input []byte) []byte { return x.nearerAccess(input, c.finding) })
		}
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
	findings, _ := w.examine(changed.input, c.finding.Deep || c.finding.Preceded)
	for _, f := range findings {
		// A bad access may change its kind as it moves. A run may have many recoverable errors, so those must stay the same.
		counterpart := f.SameAs(c.finding) || !f.Kind.IsRecoverable() && !c.finding.Kind.IsRecoverable() && f.Deep == c.finding.Deep
		if counterpart && (!f.Preceded || c.finding.Preceded) && f.Fragility <= c.finding.Fragility && slices.Equal(f.Targets, c.finding.Targets) {
			changed.finding = f
			return changed, true
		}
	}
	return c, false
}

// saveShortest minimizes a candidate that exposes a target, or nearly does. An exhausted stack is left
// alone: at its least, it would fit a native stack with smaller frames.
func (w *Worker) saveShortest(c candidate) bool {
	if (len(c.finding.Targets) > 0 || w.shared.nearlyExposed(c.finding) != nil) && c.finding.Kind != vm.StackOverflow {
		small, ok := w.improve(c, minimizing, func(input []byte) []byte {
			shortest, _ := w.Minimize(input, w.shared.polishBudget(c.finding), c.finding)
			return shortest
		})
		if small.foundSize = len(c.input); ok && groupKey(small.finding) == groupKey(c.finding) && w.save(small) {
			return true
		}
	}
	return w.save(c)
}

// commandFor returns the command that shows a finding.
func (t *Triage) commandFor(f *finding.Finding) finding.Command {
	command := t.Command
	if f.PastTimeLimit {
		command.Timeout = t.HangLimit
	}
	return command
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
	confirmed, err := w.confirm(c.finding, t.Store.Path(*item), c.input)
	if err == nil && confirmed == nil {
		chance := "the input's file name"
		if c.finding.PastTimeLimit {
			chance = "the load on this computer"
		}
		t.Events.Note(fmt.Sprintf("a %s did not recur on a fresh run, and is not saved; it may depend on %s", c.finding.Kind, chance))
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
	t.recordNearMatch(c.finding, c.input)
	t.Events.Found(Found{Finding: confirmed, Item: *item, Path: t.Store.Path(*item), Input: c.input, Evidence: evidence})
	if c.finding.IsFragile() && len(c.finding.Targets) > len(c.finding.Follows) && slices.ContainsFunc(c.finding.Targets, t.Wants) {
		t.Events.Note("an input that exposes a target may show another error under another allocator, so a less fragile one is looked for")
	}
	return true
}
