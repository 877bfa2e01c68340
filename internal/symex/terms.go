package symex

import (
	"math"

	"symfuzz/internal/expr"
)

// is returns the condition that a term has a value.
func is(b *expr.Builder, t *expr.Term, value uint64) *expr.Term {
	return b.Eq(t, b.Const(value, t.Width()))
}

// within returns the condition lo <= t <= hi, unsigned.
func within(b *expr.Builder, t *expr.Term, lo, hi uint64) *expr.Term {
	hi = min(hi, expr.Mask(t.Width()))
	if lo > hi {
		return b.Bool(false)
	}
	return b.And(b.Ule(b.Const(lo, t.Width()), t), b.Ule(t, b.Const(hi, t.Width())))
}

// comparedTerm returns the symbolic side of a condition that compares one with a constant,
// or the difference of two symbolic sides. It is nil for any other condition.
func comparedTerm(b *expr.Builder, cond *expr.Term) *expr.Term {
	cond = positive(cond)
	switch op := cond.Op(); {
	case op != expr.OpEq && op != expr.OpUlt && op != expr.OpSlt:
		return nil
	case cond.Arg(0).IsConst():
		return cond.Arg(1)
	case cond.Arg(1).IsConst():
		return cond.Arg(0)
	}
	return b.Sub(cond.Arg(0), cond.Arg(1))
}

// span is the input's bytes from lo up to hi.
type span struct{ lo, hi int }

var noSpan = span{math.MaxInt, -1}

func (s span) len() int             { return max(0, s.hi-s.lo) }
func (s span) has(offset int) bool  { return s.lo <= offset && offset < s.hi }
func (s span) overlaps(o span) bool { return s.lo < o.hi && o.lo < s.hi }
func (s span) join(o span) span     { return span{min(s.lo, o.lo), max(s.hi, o.hi)} }

// spans caches, by term ID, the smallest span that holds all the bytes of a term.
type spans []span

func (c *spans) of(t *expr.Term) span {
	if missing := t.ID() + 1 - len(*c); missing > 0 {
		*c = append(*c, make(spans, missing)...)
	}
	if known := (*c)[t.ID()]; known != (span{}) {
		return known
	}
	s := noSpan
	if t.Op() == expr.OpInput {
		s = span{int(t.Imm()), int(t.Imm()) + 1}
	}
	for _, arg := range t.Args() {
		s = s.join(c.of(arg))
	}
	(*c)[t.ID()] = s
	return s
}

// evaluator gives the values of a trace's terms under an input that differs in a few bytes.
type evaluator struct {
	spans   *spans
	input   []byte
	changed span
	values  map[*expr.Term]uint64
}

func (tr *trace) evaluator(input []byte, changed []int) *evaluator {
	ev := &evaluator{spans: &tr.spans, input: input, changed: noSpan, values: map[*expr.Term]uint64{}}
	for _, offset := range changed {
		ev.changed = ev.changed.join(span{offset, offset + 1})
	}
	return ev
}

func (ev *evaluator) value(t *expr.Term) uint64 {
	if !ev.spans.of(t).overlaps(ev.changed) {
		return t.Value()
	}
	if t.Op() == expr.OpInput {
		return uint64(ev.input[t.Imm()])
	}
	v, ok := ev.values[t]
	if !ok {
		var args [3]uint64
		for i, arg := range t.Args() {
			args[i] = ev.value(arg)
		}
		v = t.Apply(args[0], args[1], args[2])
		ev.values[t] = v
	}
	return v
}

const (
	// maxField is the size of the widest binary number.
	maxField = 8
	// checksumDepth operators in a chain are more than it takes to decode and scale a few fields.
	checksumDepth = 12
)

// storedChecksum returns the field of a condition that says "this field equals a long computation over other bytes".
func (tr *trace) storedChecksum(cond *expr.Term) (field span, ok bool) {
	if cond.Op() != expr.OpEq || cond.Depth() < checksumDepth {
		return noSpan, false
	}
	// Compilers move terms from one side to the other, so the sides mean nothing.
	parts := append(summands(cond.Arg(0), 0), summands(cond.Arg(1), 0)...)
	deepest := parts[0]
	for _, p := range parts {
		if p.Depth() > deepest.Depth() {
			deepest = p
		}
	}
	data, field := tr.spans.of(deepest), noSpan
	for _, p := range parts {
		if s := tr.spans.of(p); !s.overlaps(data) {
			field = field.join(s)
		}
	}
	return field, field.len() > 0 && field.len() <= maxField && !field.overlaps(data) && data.len() > field.len()
}

// summands splits the top few levels of a sum or an exclusive or.
func summands(t *expr.Term, level int) []*expr.Term {
	const levels = 3
	if op := t.Op(); level == levels || op != expr.OpXor && op != expr.OpNot && op != expr.OpSub {
		return []*expr.Term{t}
	}
	var parts []*expr.Term
	for _, arg := range t.Args() {
		parts = append(parts, summands(arg, level+1)...)
	}
	return parts
}
