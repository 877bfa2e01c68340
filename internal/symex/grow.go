package symex

import (
	"bytes"
	"slices"
)

// minPadding is room for a record or two of most formats.
const minPadding = 64

// padded returns the input with zeros after it.
func (tr *trace) padded() []byte {
	return slices.Concat(tr.input, make([]byte, max(minPadding, len(tr.input)/2)))
}

// repeatRecord returns the input with more copies of one record: the one that the run was
// reading after some steps, or one that lies a number of records back from there.
func (tr *trace) repeatRecord(steps, back, copies int) []byte {
	offset := len(tr.input) - 1
	if steps < len(tr.steps) && steps > 0 {
		offset = tr.spans.of(tr.steps[steps-1].cond).hi - 1
	}
	starts := tr.recordStarts()
	after, _ := slices.BinarySearch(starts, offset+1)
	if after -= back; after < 1 {
		return nil
	}
	lo, hi := starts[after-1], len(tr.input)
	if after < len(starts) {
		hi = starts[after]
	}
	if copies*(hi-lo) > maxInput {
		return nil
	}
	record := tr.input[lo:hi]
	if isText(tr.input) && !bytes.HasSuffix(record, []byte{'\n'}) {
		record = slices.Concat([]byte{'\n'}, record)
	}
	return slices.Concat(tr.input[:hi], bytes.Repeat(record, copies), tr.input[hi:])
}

// recordStarts guesses where the input's records start, in ascending order. Text has lines. In other input,
// the test of each record's first byte shows as a place that moves over the most of the input in the fewest steps.
func (tr *trace) recordStarts() []int {
	starts := []int{0}
	if isText(tr.input) {
		for i, c := range tr.input[:len(tr.input)-1] {
			if c == '\n' {
				starts = append(starts, i+1)
			}
		}
		return starts
	}
	tested := map[uint64][]int{}
	var places []uint64
	for _, s := range tr.steps {
		offsets, field := tested[s.spot.place], tr.spans.of(s.cond)
		if field.len() > maxField || len(offsets) > 0 && field.lo <= offsets[len(offsets)-1] {
			continue
		}
		if offsets == nil {
			places = append(places, s.spot.place)
		}
		tested[s.spot.place] = append(offsets, field.lo)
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

// isText reports whether an input is printable text with at least one line end.
func isText(input []byte) bool {
	// Solved bytes are seldom printable, so a share of them must not count.
	odd := 0
	for _, c := range input {
		if (c < ' ' || c > '~') && c != '\n' && c != '\r' && c != '\t' {
			odd++
		}
	}
	return odd*4 <= len(input) && bytes.IndexByte(input, '\n') >= 0
}
