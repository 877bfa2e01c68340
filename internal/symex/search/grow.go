package search

import (
	"bytes"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/mutate"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// growing makes an input longer. Where the input or a line ends is concrete, so no branch shows that the end is in the way.
var growing = technique.New("grow")

// minPadding is room for a record or two of most formats.
const minPadding = 64

// floods has counts that lie past the usual limits of 32, 256 and 4096.
var floods = []int{40, 300, 5000}

// The ways to make an input longer.
const (
	repeatLast       uint64 = iota
	repeatLastButOne        // for a format whose last record ends the input
	padEnd
	floodSite
	padString
)

func (p *plan) growth() {
	if p.Failed || p.Cut {
		return
	}
	tr, input, end := p.Trace, p.Input, len(p.Steps)
	p.grow(repeatLast, 0, growCost, func() []byte { return repeatRecord(tr, end, 0, 2) })
	p.grow(repeatLastButOne, 0, 3*growCost, func() []byte { return repeatRecord(tr, end, 1, 1) })
	if !trace.IsText(input) {
		p.grow(padEnd, 0, 2*growCost, func() []byte { return slices.Concat(input, make([]byte, max(minPadding, len(input)/2))) })
	}
	for _, copies := range floods {
		for _, h := range p.Hazards {
			if at := h.Text.Start; h.Text.Len() > 0 && at < len(input) && h.Target != trace.NoTarget {
				p.grow(padString, copies+h.Target, growCost, func() []byte {
					return slices.Concat(input[:at], bytes.Repeat(input[at:at+1], 2*copies), input[at:])
				})
			}
		}
		for _, v := range p.lastVisits() {
			p.grow(floodSite, copies+v.Target, 3*growCost, func() []byte { return repeatRecord(tr, v.At, 0, copies) })
		}
	}
}

func (p *plan) grow(how uint64, variant int, cost float64, edit func() []byte) {
	end, matched := len(p.Steps), len(p.matched.held)
	t := &Task{
		Kind: growing, ID: p.question(growing, end, how, uint64(variant), uint64(matched)), At: end, Edit: edit, Untraced: how >= floodSite,
		target: p.heading.target, cost: p.heading.cost + p.novelty.cost() + cost, group: expr.Hash(uint64(growing), how, uint64(p.heading.stage)),
	}
	if how == repeatLast && p.novelty <= newContext {
		t.group = expr.Hash(t.group, p.before[end].path)
	}
	p.expectMatches(t, matched)
	p.offer(t)
}

// repeatRecord returns the input with more copies of one record: the one that the run was
// reading after some steps, or one that lies a number of records back from there.
func repeatRecord(tr *trace.Trace, steps, back, copies int) []byte {
	offset := len(tr.Input) - 1
	if steps < len(tr.Steps) && steps > 0 {
		offset = tr.BytesOf(tr.Steps[steps-1].Cond).End - 1
	}
	starts := recordStarts(tr)
	after, _ := slices.BinarySearch(starts, offset+1)
	if after -= back; after < 1 {
		return nil
	}
	end := append(starts, len(tr.Input))[after]
	record := tr.Input[starts[after-1]:end]
	if copies*len(record) > mutate.MaxInputSize {
		return nil
	}
	if trace.IsText(tr.Input) && !bytes.HasSuffix(record, []byte{'\n'}) {
		record = slices.Concat([]byte{'\n'}, record)
	}
	return slices.Concat(tr.Input[:end], bytes.Repeat(record, copies), tr.Input[end:])
}

// recordStarts guesses where the input's records start, in ascending order. Text has lines. In other input,
// the test of each record's first byte shows as a place that moves over the most of the input in the fewest steps.
func recordStarts(tr *trace.Trace) []int {
	starts := []int{0}
	if trace.IsText(tr.Input) {
		for i, c := range tr.Input[:len(tr.Input)-1] {
			if c == '\n' {
				starts = append(starts, i+1)
			}
		}
		return starts
	}
	tested := map[uint64][]int{}
	var places []uint64
	for _, s := range tr.Steps {
		offsets, field := tested[s.Place], tr.BytesOf(s.Cond)
		if field.Len() > trace.MaxField || field.Start >= len(tr.Input) || len(offsets) > 0 && field.Start <= offsets[len(offsets)-1] {
			continue
		}
		if offsets == nil {
			places = append(places, s.Place)
		}
		tested[s.Place] = append(offsets, field.Start)
	}
	widest := 0
	for _, place := range places {
		offsets := tested[place]
		// The earliest place wins, unless another clearly spans more and skips bytes.
		if reach := offsets[len(offsets)-1] - offsets[0] - len(offsets); reach > widest+widest/4 {
			starts, widest = offsets, reach
		}
	}
	return starts
}
