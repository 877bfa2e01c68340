package trace

import (
	"hash/crc64"
	"math"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/mutate"
)

const (
	// MaxField is the size of the widest binary number.
	MaxField = 8
	// checksumDepth operators in a chain are more than it takes to decode and scale a few fields.
	checksumDepth = 12
)

// noBytes is the span that adds nothing to another.
var noBytes = mutate.Span{Start: math.MaxInt, End: -1}

var hashTable = crc64.MakeTable(crc64.ECMA)

// HashBytes is the same in every process.
func HashBytes(data []byte) uint64 { return crc64.Checksum(data, hashTable) }

// Positive returns a condition without its negation.
func Positive(cond *expr.Term) *expr.Term {
	if cond.Op() == expr.OpNot {
		return cond.Arg(0)
	}
	return cond
}

// IsMatch reports whether a condition is an equality, or a conjunction with one.
func IsMatch(cond *expr.Term) bool {
	for cond.Op() == expr.OpAnd && cond.Arg(1).Op() != expr.OpEq {
		cond = cond.Arg(0)
	}
	return cond.Op() == expr.OpEq || cond.Op() == expr.OpAnd
}

// Compared returns the symbolic side of a condition that compares one with a constant,
// or the difference of two symbolic sides. It is nil for any other condition.
func (tr *Trace) Compared(cond *expr.Term) *expr.Term {
	cond = Positive(cond)
	switch op := cond.Op(); {
	case op != expr.OpEq && op != expr.OpUlt && op != expr.OpSlt:
		return nil
	case cond.Arg(0).IsConst():
		return cond.Arg(1)
	case cond.Arg(1).IsConst():
		return cond.Arg(0)
	}
	return tr.Terms.Sub(cond.Arg(0), cond.Arg(1))
}

// BytesOf returns the smallest span that holds all the input bytes of a term.
func (tr *Trace) BytesOf(t *expr.Term) mutate.Span {
	if missing := t.ID() + 1 - len(tr.spans); missing > 0 {
		tr.spans = append(tr.spans, make([]mutate.Span, missing)...)
	}
	if known := tr.spans[t.ID()]; known != (mutate.Span{}) {
		return known
	}
	s := noBytes
	if t.Op() == expr.OpInput {
		s = mutate.Span{Start: int(t.Imm()), End: int(t.Imm()) + 1}
	}
	for _, arg := range t.Args() {
		s = s.Join(tr.BytesOf(arg))
	}
	tr.spans[t.ID()] = s
	return s
}

// StoredChecksum returns the field of a condition that says "this field equals a long computation over other bytes".
func (tr *Trace) StoredChecksum(cond *expr.Term) (field mutate.Span, ok bool) {
	if cond.Op() != expr.OpEq || cond.Depth() < checksumDepth {
		return noBytes, false
	}
	// Compilers move terms from one side to the other, so the sides mean nothing.
	parts := append(summands(cond.Arg(0), 0), summands(cond.Arg(1), 0)...)
	data, field := tr.BytesOf(slices.MaxFunc(parts, func(x, y *expr.Term) int { return x.Depth() - y.Depth() })), noBytes
	for _, p := range parts {
		if s := tr.BytesOf(p); !s.Overlaps(data) {
			field = field.Join(s)
		}
	}
	return field, field.Len() > 0 && field.Len() <= MaxField && !field.Overlaps(data) && data.Len() > field.Len()
}

// summands splits the top few levels of a difference or an exclusive or.
func summands(t *expr.Term, level int) (parts []*expr.Term) {
	const levels = 3 // a final inversion, a seal and the comparison itself
	if op := t.Op(); level == levels || op != expr.OpXor && op != expr.OpNot && op != expr.OpSub {
		return []*expr.Term{t}
	}
	for _, arg := range t.Args() {
		parts = append(parts, summands(arg, level+1)...)
	}
	return parts
}

// IsText reports whether an input is printable text with at least one line end.
// Solved bytes are seldom printable, so up to a quarter may be anything.
func IsText(input []byte) bool {
	odd := 0
	for _, c := range input {
		if (c < ' ' || c > '~') && c != '\n' && c != '\r' && c != '\t' {
			odd++
		}
	}
	return odd*4 <= len(input) && slices.Contains(input, '\n')
}
