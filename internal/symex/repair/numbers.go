package repair

import (
	"encoding/binary"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/expr"
	"symfuzz/internal/mutate"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// TextNumbers solves for a binary variable in place of each number that was parsed from text. An equation
// is far easier over numbers than over their digits, and its answer may have any sign and length.
var TextNumbers = technique.New("numbers")

// numeric is a trace seen with those variables. They are extra bytes after the input.
type numeric struct {
	size       int // of the input
	terms      *expr.Builder
	numbers    []semantics.Number // in order of offset
	translated map[*expr.Term]*expr.Term
}

func digitsOf(n semantics.Number) mutate.Span {
	return mutate.Span{Start: n.Digits.Offset, End: n.Digits.Offset + n.Digits.Len}
}

// OverNumbers restates a query, and returns what turns its answer back into text. It reports false
// if the goal has no number in it, or looks at the digits themselves.
func OverNumbers(tr *trace.Trace, q solver.Query) (_ solver.Query, write func(solver.Answer) Draft, ok bool) {
	if !slices.ContainsFunc(tr.Numbers, func(n semantics.Number) bool { return digitsOf(n).Overlaps(tr.BytesOf(q.Goal)) }) {
		return q, nil, false
	}
	v := &numeric{size: len(tr.Input), numbers: slices.Clone(tr.Numbers), translated: map[*expr.Term]*expr.Term{}}
	slices.SortStableFunc(v.numbers, func(x, y semantics.Number) int { return x.Digits.Offset - y.Digits.Offset })
	v.numbers = slices.CompactFunc(v.numbers, func(x, y semantics.Number) bool { return x.Digits.Offset == y.Digits.Offset })
	input := slices.Clone(tr.Input)
	for _, n := range v.numbers {
		input = binary.LittleEndian.AppendUint64(input, n.Value.Value())
	}
	v.terms = expr.NewBuilder(input)
	for i, n := range v.numbers {
		at := v.size + trace.MaxField*i
		variable := v.terms.Input(at)
		for k := 1; k < n.Value.Width()/8; k++ {
			variable = v.terms.Concat(v.terms.Input(at+k), variable)
		}
		v.translated[n.Value] = variable
	}
	q.Path, q.Goal, q.Prefer, q.Frozen = solver.NewPath(input), v.translate(q.Goal), slices.Clone(q.Prefer), v.isDigit
	for i, preferred := range q.Prefer {
		q.Prefer[i] = v.translate(preferred)
	}
	for _, s := range tr.Steps[:q.Prefix] {
		q.Path.Add(v.translate(s.Cond))
	}
	return q, v.write, !slices.ContainsFunc(expr.Inputs(q.Goal), v.isDigit)
}

func (v *numeric) isDigit(offset int) bool {
	i, _ := slices.BinarySearchFunc(v.numbers, offset, func(n semantics.Number, offset int) int { return digitsOf(n).End - 1 - offset })
	return i < len(v.numbers) && digitsOf(v.numbers[i]).Has(offset)
}

// fraction matches what may follow the whole part of a decimal number.
var fraction = regexp.MustCompile(`^(\.[0-9]*)?([eE][-+]?[0-9]+)?`)

func (v *numeric) write(answer solver.Answer) Draft {
	inText, _ := slices.BinarySearch(answer.Changed, v.size)
	d := Draft{answer.Input[:v.size], answer.Changed[:inText], answer.By | TextNumbers}
	for _, n := range slices.Backward(v.numbers) {
		variable := v.translated[n.Value]
		value := variable.Eval(answer.Input)
		if value == variable.Value() {
			continue
		}
		old, text := digitsOf(n), formatInteger(value, n)
		if isFloat(n.Value) {
			old.End += len(fraction.Find(d.Input[old.End:]))
			text = formatFloat(expr.Float(value, variable.Width()), variable.Width())
		}
		if n.Signed && old.Start > 0 && strings.ContainsRune("+-", rune(d.Input[old.Start-1])) {
			old.Start--
		}
		d = d.splice(old, []byte(text))
		for i := range len(text) {
			d.Kept = append(d.Kept, old.Start+i)
		}
	}
	slices.Sort(d.Kept)
	return d
}

func isFloat(t *expr.Term) bool {
	return slices.ContainsFunc(expr.Nodes(t), func(t *expr.Term) bool { return t.Op().IsFloat() })
}

// formatInteger writes a value in the number's base. It keeps the count of digits if it can, for fields of fixed width.
func formatInteger(value uint64, n semantics.Number) string {
	sign := ""
	if n.Base == 10 && int64(value) < 0 {
		sign, value = "-", -value
	}
	digits := strconv.FormatUint(value, n.Base)
	return sign + strings.Repeat("0", max(0, n.Digits.Len-len(digits))) + digits
}

// formatFloat avoids an exponent where it can, since not every parser that calls strtod lets one through.
func formatFloat(f float64, width int) string {
	if size := math.Abs(f); size != 0 && (size < 1e-9 || size > 1e18) {
		return strconv.FormatFloat(f, 'e', -1, width)
	}
	return strconv.FormatFloat(f, 'f', -1, width)
}

// translate builds a term of the original trace again, over the variables.
func (v *numeric) translate(t *expr.Term) *expr.Term {
	again := v.translated[t]
	if again == nil {
		var args [3]*expr.Term
		for i, arg := range t.Args() {
			args[i] = v.translate(arg)
		}
		again = v.terms.Rebuild(t, args)
		v.translated[t] = again
	}
	return again
}
