package symex

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

const (
	// minPadding is room for a record or two of most formats.
	minPadding = 64
	// linePadding is room for a long keyword, and still fits the line buffers of most programs.
	linePadding = 24
	// paddedLines is how many lines at each end of a text are padded.
	paddedLines = 4
	// repeatedTurns is how many stretches of an input are each tried twice over.
	repeatedTurns = 6
)

// floods has counts that lie past the usual limits of 32, 256 and 4096.
var floods = []int{40, 300, 5000}

// growth is a way to make an input longer.
type growth uint64

const (
	repeatLast       growth = iota
	repeatLastButOne        // for a format whose last record ends the input
	repeatTurn
	padEnd
	padLine
	floodSite
	padString
)

// planGrowth plans longer inputs. Where the input or a line ends is concrete, so no branch shows that the end is in the way.
func (p *planner) planGrowth() {
	if p.failed || p.cut {
		return
	}
	end := len(p.steps)
	p.grow(repeatLast, 0, growCost, func() []byte { return p.repeatRecord(end, 0, 2) })
	p.grow(repeatLastButOne, 0, 3*growCost, func() []byte { return p.repeatRecord(end, 1, 1) })
	if p.merits.total >= p.bestMerit[p.nearest.stage] && p.novelty < familiar {
		for i, turn := range p.turnSpans() {
			p.grow(repeatTurn, i, 2*growCost, func() []byte { return slices.Concat(p.input[:turn.hi], p.input[turn.lo:]) })
		}
	}
	if isText(p.input) {
		starts := p.recordStarts()
		for i, start := range starts {
			if i < paddedLines || i >= len(starts)-paddedLines {
				p.grow(padLine, i, 3*growCost, func() []byte { return paddedLine(p.input, start) })
			}
		}
	} else {
		p.grow(padEnd, 0, 2*growCost, p.padded)
	}
	for _, h := range p.hazards {
		if at := h.text.lo; h.text.len() > 0 && at < len(p.input) && h.target != noTarget {
			for _, copies := range floods {
				t := p.grow(padString, copies+h.target, growCost, func() []byte {
					return slices.Concat(p.input[:at], bytes.Repeat(p.input[at:at+1], 2*copies), p.input[at:])
				})
				t.untraced = true
			}
		}
	}
	for _, v := range p.lastVisits() {
		for _, copies := range floods {
			t := p.grow(floodSite, copies+v.target, 3*growCost, func() []byte { return p.repeatRecord(v.at, 0, copies) })
			t.untraced = true
		}
	}
}

func (p *planner) grow(how growth, variant int, cost float64, edit func() []byte) *task {
	end := len(p.steps)
	t := &task{kind: growTask, at: end, target: p.nearest.target, edit: edit, cost: p.nearest.cost + p.novelty.cost() + cost}
	t.line = mix(uint64(growTask), uint64(how), uint64(p.nearest.stage))
	if how == repeatLast && p.novelty <= newContext {
		t.line = mix(t.line, p.before[end].path)
	}
	p.rate(t, p.merits.total)
	p.offer(t, p.question(growTask, end, mix(uint64(how), uint64(variant), uint64(p.merits.total))))
	return t
}

// paddedLine returns a text with more of the last character of the line at start, or nil if that line is empty or long.
func paddedLine(text []byte, start int) []byte {
	line, _, _ := bytes.Cut(text[start:], []byte{'\n'})
	line = bytes.TrimSuffix(line, []byte{'\r'})
	if len(line) == 0 || len(line) > 2*linePadding {
		return nil
	}
	end := start + len(line)
	return slices.Concat(text[:end], bytes.Repeat(line[len(line)-1:], linePadding), text[end:])
}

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

// turnSpans returns the stretches of input that lie between two turns of a place, those that most places agree
// on first. To repeat one is to give a loop the same turn again, so the input stays well formed whatever its syntax.
func (tr *trace) turnSpans() []span {
	previous, votes := map[uint64]int{}, map[span]int{}
	for _, s := range tr.steps {
		if !s.isOwnChoice() || !isMatch(positive(s.cond)) {
			continue
		}
		field := tr.spans.of(s.cond)
		if lo, again := previous[s.spot.place]; again && field.lo > lo+1 && field.lo <= len(tr.input) {
			votes[span{lo, field.lo}] += min(field.len(), maxField)
		}
		previous[s.spot.place] = field.lo
	}
	turns := slices.SortedFunc(maps.Keys(votes), func(x, y span) int { return cmp.Or(votes[y]-votes[x], y.lo-x.lo, x.hi-y.hi) })
	return turns[:min(len(turns), repeatedTurns)]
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
