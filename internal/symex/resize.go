package symex

import (
	"bytes"
	"slices"

	"symfuzz/internal/expr"
)

const (
	// maxResize is the most bytes that are inserted for a length field.
	maxResize = 1 << 16
	// maxGuessedResize is the most for a field that may as well be a tag.
	maxGuessedResize = 256
)

// resized returns drafts in which the data has followed a length that the answer changed, the likeliest
// first. They are unlikely if the only sign of a length is an equality that no longer holds.
func (a *attempt) resized(d draft, changed []int, exact bool) (likely, unlikely []draft) {
	if exact && a.kind != assumedTask || len(d.input) != len(a.trace.input) {
		return nil, nil
	}
	steps := a.trace.steps[:a.at]
	if a.kind == assumedTask {
		steps = a.trace.steps[:a.at+1]
	}
	ev := a.trace.evaluator(d.input, changed)
	var broken []step
	for _, s := range steps {
		if _, isChecksum := a.trace.storedChecksum(s.cond); !isChecksum && ev.value(s.cond) == 0 {
			broken = append(broken, s)
		}
	}
	for _, s := range broken {
		if s.assumed != nil && s.assumed.Covers.Len > 0 {
			covers, length := s.assumed.Covers, s.assumed.Pinned
			return d.resize(int64(ev.value(length)-length.Value()), covers.Offset+covers.Len), nil
		}
	}
	for _, s := range broken {
		field := fieldAround(expr.Inputs(s.cond), changed)
		switch {
		case field.len() == 0:
		case boundsLength(s):
			if drafts := a.afterField(d, field); drafts != nil {
				return drafts, nil
			}
		case unlikely == nil && s.kind == branchTask && s.cond.Op() == expr.OpEq:
			if unlikely = a.afterField(d, field); isText(a.trace.input) {
				length := comparedTerm(a.trace.terms, s.cond)
				unlikely = d.resizeLine(expr.Signed(ev.value(length)-length.Value(), length.Width()), field.hi)
			}
		}
	}
	return nil, slices.DeleteFunc(unlikely, func(longer draft) bool { return len(longer.input) > len(d.input)+maxGuessedResize })
}

// afterField resizes the data that follows a binary length field, or the rest of a header.
func (a *attempt) afterField(d draft, field span) []draft {
	before, after, ok := readLengths(a.trace.input, d.input, field)
	if !ok {
		return nil
	}
	return d.resize(after-before, field.hi+int(before), field.hi+int(before)+maxField/2, len(d.input))
}

// resizeLine resizes the rest of a line of text, by one character a byte or by two hexadecimal digits.
func (d draft) resizeLine(delta int64, from int) []draft {
	line, _, _ := bytes.Cut(d.input[from:], []byte{'\n'})
	end := from + len(bytes.TrimSuffix(line, []byte{'\r'}))
	return append(d.resize(delta, end), d.resize(2*delta, end)...)
}

// boundsLength reports whether a step could be there because of a length: a pin, or a test of order.
func boundsLength(s step) bool {
	op := positive(s.cond).Op()
	return s.assumed != nil && s.assumed.Pinned != nil || op == expr.OpUlt || op == expr.OpSlt
}

// fieldAround returns the run of consecutive offsets that holds a changed one. Both lists are sorted.
func fieldAround(offsets, changed []int) span {
	for i, offset := range offsets {
		if _, ok := slices.BinarySearch(changed, offset); !ok {
			continue
		}
		field := span{offset, offset + 1}
		for j := i - 1; j >= 0 && offsets[j] == field.lo-1; j-- {
			field.lo--
		}
		for j := i + 1; j < len(offsets) && offsets[j] == field.hi; j++ {
			field.hi++
		}
		return field
	}
	return noSpan
}

// readLengths reads a field of two inputs, in the byte order that makes it a likely length.
func readLengths(old, changed []byte, field span) (before, after int64, ok bool) {
	if field.len() == 0 || field.len() > maxField {
		return 0, 0, false
	}
	read := func(input []byte) (little, big uint64) {
		for i, c := range input[field.lo:field.hi] {
			little, big = little|uint64(c)<<(8*i), big<<8|uint64(c)
		}
		return little, big
	}
	x, xBig := read(old)
	y, yBig := read(changed)
	if xBig < x || xBig == x && yBig < y {
		x, y = xBig, yBig
	}
	return int64(x), int64(y), x <= uint64(len(old)) && y <= x+maxResize
}

// resize returns, for each place at which some data may end, the draft with that data longer or shorter by delta.
func (d draft) resize(delta int64, ends ...int) []draft {
	if delta == 0 || delta > maxResize || delta < -maxResize || len(d.input)+int(delta) > maxInput {
		return nil
	}
	for i := range ends {
		ends[i] = min(ends[i], len(d.input))
	}
	var drafts []draft
	for _, end := range slices.Compact(ends) {
		cut := span{end + min(0, int(delta)), end}
		if cut.lo < 1 || slices.ContainsFunc(d.kept, cut.has) {
			continue
		}
		// More of the last byte is likelier to be valid than any constant.
		drafts = append(drafts, d.splice(cut, bytes.Repeat(d.input[end-1:end], max(0, int(delta)))))
	}
	return drafts
}
