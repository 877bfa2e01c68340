package trace

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/target"
)

// SiteBytes returns the sorted offsets of the input bytes that flow to the targets: those in
// the operands of what may fail there, and in the last conditions before the run arrives.
func (t *Trace) SiteBytes(targets []target.Target) (offsets []int) {
	const mostEvents, lastSteps = 8, 8
	events := 0
	wanted := func(e Event, index int) bool {
		if index == NoTarget || events == mostEvents || !targets[index].ExposedBy(e.Stack()) {
			return false
		}
		events++
		return true
	}
	for _, v := range t.Visits {
		if wanted(v.Event, v.Target) {
			for _, step := range t.Steps[max(0, v.At-lastSteps):v.At] {
				offsets = append(offsets, expr.Inputs(step.Cond)...)
			}
		}
	}
	events = 0
	for _, h := range t.Hazards {
		if wanted(h.Event, h.Target) {
			for _, g := range h.Goals() {
				offsets = append(offsets, expr.Inputs(g.Cond)...)
			}
		}
	}
	slices.Sort(offsets)
	inInput, _ := slices.BinarySearch(offsets, len(t.Input)) // the others stand for numbers in text
	return slices.Compact(offsets[:inInput])
}
