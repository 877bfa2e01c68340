package repair

import (
	"bytes"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/mutate"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// Resizing makes the data follow a length that an answer has changed.
var Resizing = technique.New("resize")

const (
	// maxResize is the most bytes that are inserted for a length field: all that 16 bits can ask for.
	maxResize = 1 << 16
	// maxGuessedResize is the most for a field that may as well be a tag: all that one byte can.
	maxGuessedResize = 256
)

// Resized returns drafts for an answer that changed some bytes and may break the first steps of a trace,
// the likeliest first. They are unlikely if the only sign of a length is an equality that no longer holds.
func (d Draft) Resized(tr *trace.Trace, steps int, changed []int) (likely, unlikely []Draft) {
	if len(d.Input) != len(tr.Input) || len(changed) == 0 {
		return nil, nil
	}
	d.By |= Resizing
	var touched []trace.Step
	var conds []*expr.Term
	for _, s := range tr.Steps[:steps] {
		if _, isChecksum := tr.StoredChecksum(s.Cond); !isChecksum && slices.ContainsFunc(changed, tr.BytesOf(s.Cond).Has) {
			touched, conds = append(touched, s), append(conds, s.Cond)
		}
	}
	values := expr.Values(d.Input, conds...)
	broken := slices.DeleteFunc(touched, func(s trace.Step) bool { return values[s.Cond] == 1 })
	growth := func(length *expr.Term) int64 { return expr.Signed(length.Eval(d.Input)-length.Value(), length.Width()) }
	for _, s := range broken {
		if s.Assumed != nil && s.Assumed.Covers.Len > 0 {
			return d.resize(growth(s.Assumed.Pinned), s.Assumed.Covers.Offset+s.Assumed.Covers.Len), nil
		}
	}
	for _, s := range broken {
		field := fieldAround(expr.Inputs(s.Cond), changed)
		switch op := trace.Positive(s.Cond).Op(); {
		case field.Len() == 0:
		case s.IsPin() || op == expr.OpUlt || op == expr.OpSlt: // these could be there because of a length
			if drafts := d.resizeAfter(tr.Input, field); drafts != nil {
				return drafts, nil
			}
		case unlikely != nil || !s.IsBranch() || s.Cond.Op() != expr.OpEq:
		case trace.IsText(tr.Input):
			unlikely = d.resizeLine(growth(tr.Compared(s.Cond)), field.End)
		default:
			unlikely = d.resizeAfter(tr.Input, field)
		}
	}
	return nil, slices.DeleteFunc(unlikely, func(longer Draft) bool { return len(longer.Input) > len(d.Input)+maxGuessedResize })
}

// fieldAround returns the run of consecutive offsets that holds a changed one. Both lists are sorted.
func fieldAround(offsets, changed []int) (field mutate.Span) {
	for _, offset := range offsets {
		if offset != field.End && slices.ContainsFunc(changed, field.Has) {
			break
		} else if offset != field.End {
			field.Start = offset
		}
		field.End = offset + 1
	}
	if !slices.ContainsFunc(changed, field.Has) {
		return mutate.Span{}
	}
	return field
}

// resizeAfter resizes the data that follows a binary length field, or that follows the rest of its header.
func (d Draft) resizeAfter(old []byte, field mutate.Span) []Draft {
	if field.Len() > trace.MaxField || field.End > len(old) {
		return nil
	}
	f, ok := mutate.LengthAt(old, field)
	if f.Value == 0 { // which has no byte order
		now, _ := mutate.LengthAt(d.Input, field)
		f.BigEndian = now.BigEndian
	}
	if !ok {
		return nil
	}
	return d.resize(int64(f.Read(d.Input))-int64(f.Value), f.End+f.Value, f.End+f.Value+mutate.MaxFraming/2, len(old))
}

// resizeLine resizes the rest of a line of text, by one character a byte or by two hexadecimal digits.
func (d Draft) resizeLine(delta int64, from int) []Draft {
	line, _, _ := bytes.Cut(d.Input[from:], []byte{'\n'})
	end := from + len(bytes.TrimSuffix(line, []byte{'\r'}))
	return append(d.resize(delta, end), d.resize(2*delta, end)...)
}

// resize returns, for each place at which some data may end, the draft with that data longer or shorter by delta.
func (d Draft) resize(delta int64, ends ...int) (drafts []Draft) {
	if delta == 0 || delta > maxResize || delta < -maxResize || len(d.Input)+int(delta) > mutate.MaxInputSize {
		return nil
	}
	for i := range ends {
		ends[i] = min(ends[i], len(d.Input))
	}
	for _, end := range slices.Compact(ends) {
		if cut := (mutate.Span{Start: end + min(0, int(delta)), End: end}); cut.Start > 0 && !slices.ContainsFunc(d.Kept, cut.Has) {
			// More of the last byte is likelier to be valid than any constant.
			drafts = append(drafts, d.splice(cut, bytes.Repeat(d.Input[end-1:end], max(0, int(delta)))))
		}
	}
	return drafts
}
