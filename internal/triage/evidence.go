package triage

import (
	"cmp"
	"fmt"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
)

// evidence describes a saved finding for the reports. foundSize is its input's size before minimizing, or 0.
func (w *Worker) evidence(f *finding.Finding, item store.Item, input []byte, foundSize int) store.Evidence {
	t := w.shared
	if w.deservesCause(f, item) {
		w.Work += t.Causes.Explain(f, input)
	}
	e := t.Sources.Evidence(f)
	e.MinimizedFrom = foundSize
	if !f.PastTimeLimit { // each variant would take the whole time limit
		if offsets, ok := w.DecidingBytes(input, t.polishBudget(f), f); ok {
			e.Deciding = append([]store.Span{}, store.Spans(offsets)...)
		}
	}
	if t.Native != "" {
		e.Native = t.confirmNatively(f, item, input)
	}
	t.recall(&e, f, item, len(input))
	e.Sample = store.NewSample(input, e.Deciding)
	return e
}

// deservesCause spares that work for further stacks of one line, which reports fold under the first.
func (w *Worker) deservesCause(f *finding.Finding, item store.Item) bool {
	t := w.shared
	t.mu.Lock()
	defer t.mu.Unlock()
	t.explained[f.Place()] = cmp.Or(t.explained[f.Place()], item.Name)
	return t.Causes != nil && (t.explained[f.Place()] == item.Name || len(f.Targets) > len(f.Follows))
}

// recall fills in what an earlier campaign in the folder knew of the same finding, and this one does not.
func (t *Triage) recall(e *store.Evidence, f *finding.Finding, item store.Item, size int) {
	for _, old := range t.Store.Previous().Findings {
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

func (t *Triage) confirmNatively(f *finding.Finding, item store.Item, input []byte) *store.Confirmation {
	run, err := t.commandFor(f).RunNatively(t.Native, t.Store.Path(item), input, f.Kind)
	run, agrees := run.Showing(f)
	result := &store.Confirmation{Program: t.Native, Outcome: store.Silent, Detail: run.Detail}
	switch {
	case err != nil:
		result.Outcome, result.Detail = store.Unjudged, err.Error()
		t.Events.Note(fmt.Sprintf("--confirm: %s gave no answer: %v", t.Native, err))
	case agrees:
		result.Outcome = store.Agrees
	case run.Erred:
		result.Outcome = store.Differs
	}
	return result
}
