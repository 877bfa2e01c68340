package triage

import (
	"fmt"
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

// Adopt counts a crash that an earlier campaign saved. The program, the targets or the checks may have changed since, so it is examined again.
func (w *Worker) Adopt(item store.Item, input []byte) {
	t := w.shared
	var old store.FindingSummary // a campaign that was killed may not have written it
	previous := t.Store.Previous().Findings
	if i := slices.IndexFunc(previous, func(f store.FindingSummary) bool { return f.Input == item.Name }); i >= 0 {
		old = previous[i]
	}
	if check := vm.Kind(old.Kind).Check(); check&^t.Command.Checks != 0 {
		t.Events.Note(fmt.Sprintf("the saved findings of the kind %s stay, but are counted only with --check %v", old.Kind, check))
		return
	}
	s := anyError
	if old.PastTimeLimit {
		s = hang
	}
	w.With(func(*Examiner) {
		f := t.savedFor(w.findingsOf(input, s), old)
		if f == nil {
			t.Events.Note(fmt.Sprintf("%s shows no error any more; the file stays, but is not counted", t.Store.Path(item)))
			return
		}
		evidence := w.evidence(f, item, input, 0)
		t.record(f, &item, false)
		t.recordNearMatch(f, input)
		t.Events.Found(Found{Finding: f, Item: item, Path: t.Store.Path(item), Input: input, Evidence: evidence})
	})
}

// savedFor picks, of an input's findings, the one that it was saved for. Another file stands for each of the others, or will.
func (t *Triage) savedFor(findings []*finding.Finding, old store.FindingSummary) (best *finding.Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	most := -1
	for _, f := range findings {
		isNew := t.groupOf(f).item == nil
		if !isNew && f.Kind.IsRecoverable() {
			continue
		}
		likeness := 0
		for _, agrees := range []bool{isNew, string(f.Kind) == old.Kind, f.Kind.IsRecoverable() == vm.Kind(old.Kind).IsRecoverable(), hasFrames(f, old.Stack)} {
			if agrees {
				likeness++
			}
		}
		if likeness > most {
			best, most = f, likeness
		}
	}
	return best
}

// hasFrames reports whether a finding's stack has each of the program's lines of a saved one.
func hasFrames(f *finding.Finding, saved []store.Frame) bool {
	return !slices.ContainsFunc(saved, func(old store.Frame) bool {
		return !old.Runtime && !slices.ContainsFunc(f.Stack, func(frame finding.Frame) bool { return frame.Function == old.Function && frame.Line == old.Line })
	})
}
