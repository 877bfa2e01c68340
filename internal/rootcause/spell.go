package rootcause

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/expr"
	"symfuzz/internal/store"
)

// maxDepth bounds the operators that one phrase has within each other.
const maxDepth = 2

// speller puts terms into words.
type speller struct {
	b     *expr.Builder
	input []byte // a copy, which it changes and restores
}

// split writes a term as index*scale + constant.
func (s speller) split(t *expr.Term) (index *expr.Term, scale, constant uint64) {
	if t.Op() == expr.OpAdd && t.Arg(1).IsConst() {
		t, constant = t.Arg(0), t.Arg(1).Value()
	}
	zeros, _ := t.KnownBits()
	switch shift := uint64(bits.TrailingZeros64(^zeros)); {
	case t.Op() == expr.OpMul && t.Arg(1).IsConst():
		return t.Arg(0), t.Arg(1).Value(), constant
	case shift > 0 && !t.IsConst():
		return s.b.AShr(t, s.b.Const(shift, t.Width())), 1 << shift, constant
	}
	return t, 1, constant
}

func (s speller) spell(t *expr.Term) string {
	if text, ok := s.exactly(t, maxDepth); ok {
		return text
	}
	return "computed from " + bytesText(expr.Inputs(t))
}

var operatorWords = map[expr.Op]string{
	expr.OpAdd: "plus", expr.OpSub: "minus", expr.OpMul: "times",
	expr.OpUDiv: "divided by", expr.OpSDiv: "divided by", expr.OpURem: "modulo", expr.OpSRem: "modulo",
}

// exactly reports false for a term that is more than a little arithmetic on fields.
func (s speller) exactly(t *expr.Term, depth int) (string, bool) {
	if t.IsConst() {
		return numberText(t), true
	}
	if l, ok := s.fit(t); ok {
		return l.String(), true
	}
	if text, ok := s.sum(t); ok {
		return text, true
	}
	operand := func(t *expr.Term) (string, bool) {
		text, ok := s.exactly(t, depth-1)
		if strings.Contains(text, ",") {
			text = "(" + text + ")"
		}
		return text, ok
	}
	switch op := t.Op(); {
	case op == expr.OpSExt:
		return s.exactly(t.Arg(0), depth)
	case op == expr.OpConcat && t.Arg(0).IsConst() && t.Arg(0).Value() == 0:
		return s.exactly(t.Arg(1), depth)
	case depth == 0:
	case op == expr.OpExtract && t.Imm() == 0 && t.Value() == t.Arg(0).Value():
		return s.exactly(t.Arg(0), depth)
	case op == expr.OpConcat && t.Arg(1).IsConst() && t.Arg(1).Value() == 0:
		text, ok := s.exactly(t.Arg(0), depth)
		return fmt.Sprintf("%s, times %d%s", text, uint64(1)<<t.Arg(1).Width(), cutText(t, t.Arg(0).Value()<<t.Arg(1).Width())), ok
	case operatorWords[op] != "":
		left, leftOK := operand(t.Arg(0))
		right, rightOK := operand(t.Arg(1))
		if x, y := t.Arg(0).Value(), t.Arg(1).Value(); op == expr.OpMul {
			right += cutText(t, x*y)
		} else if op == expr.OpAdd && expr.Signed(y, t.Width()) >= 0 {
			right += cutText(t, x+y)
		}
		return left + ", " + operatorWords[op] + " " + right, leftOK && rightOK
	}
	return "", false
}

// sum spells a term that adds up a few fields, each with its factor, and does not overflow.
func (s speller) sum(t *expr.Term) (string, bool) {
	const mostParts = 4
	type part struct {
		start int
		words string
	}
	var parts []part
	var offset, total int64
	var add func(t *expr.Term, sign int64) bool
	add = func(t *expr.Term, sign int64) bool {
		value := expr.Signed(t.Value(), t.Width())
		if t.IsConst() {
			offset, total = offset+sign*value, total+sign*value
			return true
		}
		if l, ok := s.fit(t); ok && l.cutTo == 0 {
			offset, total = offset+sign*l.offset, total+sign*value
			if strings.Contains(l.subject, ",") {
				l.subject = "(" + l.subject + ")"
			}
			if factor := sign * l.factor; factor != 1 {
				l.subject += fmt.Sprintf(" times %d", factor)
			}
			parts = append(parts, part{expr.Inputs(t)[0], l.subject})
			return len(parts) <= mostParts
		}
		switch op := t.Op(); {
		case op == expr.OpAdd:
			return add(t.Arg(0), sign) && add(t.Arg(1), sign)
		case op == expr.OpSub:
			return add(t.Arg(0), sign) && add(t.Arg(1), -sign)
		case op == expr.OpSExt:
			return add(t.Arg(0), sign)
		case op == expr.OpConcat && t.Arg(0).IsConst() && t.Arg(0).Value() == 0:
			return add(t.Arg(1), sign)
		}
		return false
	}
	if len(expr.Nodes(t)) > maxFitNodes || !add(t, 1) || total != expr.Signed(t.Value(), t.Width()) {
		return "", false
	}
	var words []string
	for _, p := range slices.SortedStableFunc(slices.Values(parts), func(a, b part) int { return a.start - b.start }) {
		words = append(words, p.words)
	}
	return strings.Join(words, ", plus ") + offsetText(offset), true
}

// cutText tells of an overflow, given what a term would be without one.
func cutText(t *expr.Term, whole uint64) string {
	if whole == t.Value() {
		return ""
	}
	return fmt.Sprintf(", cut to %d bits", t.Width())
}

func numberText(t *expr.Term) string {
	const longestDecimal = 1 << 16
	if signed := expr.Signed(t.Value(), t.Width()); t.Value() < longestDecimal {
		return strconv.FormatUint(t.Value(), 10)
	} else if signed < 0 && signed > -longestDecimal {
		return strconv.FormatInt(signed, 10)
	}
	return fmt.Sprintf("%#x", t.Value())
}

// condition spells one that holds.
func (s speller) condition(cond *expr.Term) string {
	negated := cond.Op() == expr.OpNot
	if negated {
		cond = cond.Arg(0)
	}
	relations := map[expr.Op][3]string{expr.OpEq: {"is", "is", "is not"}, expr.OpUlt: {"is below", "is above", "is at least"}}
	relations[expr.OpSlt] = relations[expr.OpUlt]
	words, isComparison := relations[cond.Op()]
	if !isComparison {
		return "a test of " + bytesText(expr.Inputs(cond)) + " holds"
	}
	left, right, relation := cond.Arg(0), cond.Arg(1), words[0]
	if negated {
		relation = words[2]
	}
	if left.IsConst() {
		if left, right = right, left; !negated {
			relation = words[1]
		} else if cond.Op() != expr.OpEq {
			relation = "is at most"
		}
	}
	side := func(t *expr.Term) string {
		if text, ok := s.exactly(t, maxDepth); ok {
			return text
		}
		return "a value computed from " + bytesText(expr.Inputs(t))
	}
	subject, object := side(left), side(right)
	if strings.Contains(subject, ", ") {
		subject += ","
	}
	if c := right.Value(); right.IsConst() && cond.Op() == expr.OpEq && left.Op() == expr.OpInput && '!' <= c && c <= '~' {
		object = fmt.Sprintf("%q", rune(c))
	}
	return subject + " " + relation + " " + object
}

func bytesText(offsets []int) string { return "input " + store.BytesText(store.Spans(offsets)) }
