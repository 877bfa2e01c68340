package symex

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
)

// numberSize is the bytes of the variable that stands for a number.
const numberSize = 8

// numeric is a trace seen with a binary variable in place of each number that was parsed from text.
// An equation is far easier over numbers than over their digits, and its answer may have any sign and length.
// The variables are extra bytes after the input.
type numeric struct {
	original *trace
	terms    *expr.Builder
	path     *solver.Path
	// numbers is in order of offset.
	numbers    []semantics.Number
	translated map[*expr.Term]*expr.Term
}

func newNumeric(tr *trace) *numeric {
	v := &numeric{original: tr, numbers: slices.Clone(tr.numbers), translated: map[*expr.Term]*expr.Term{}}
	slices.SortStableFunc(v.numbers, func(x, y semantics.Number) int { return x.Digits.Offset - y.Digits.Offset })
	v.numbers = slices.CompactFunc(v.numbers, func(x, y semantics.Number) bool { return x.Digits.Offset == y.Digits.Offset })
	input := slices.Clone(tr.input)
	for _, n := range v.numbers {
		for i := range numberSize {
			input = append(input, byte(n.Value.Value()>>(8*i)))
		}
	}
	v.terms, v.path = expr.NewBuilder(input), solver.NewPath(input)
	for i, n := range v.numbers {
		variable := v.terms.Input(v.variable(i))
		for k := 1; k < n.Value.Width()/8; k++ {
			variable = v.terms.Concat(v.terms.Input(v.variable(i)+k), variable)
		}
		v.translated[n.Value] = variable
	}
	return v
}

// variable returns the offset of a number's variable.
func (v *numeric) variable(number int) int { return len(v.original.input) + numberSize*number }

// mentionsNumber reports whether a term may depend on a parsed number.
func (tr *trace) mentionsNumber(t *expr.Term) bool {
	return slices.ContainsFunc(tr.numbers, func(n semantics.Number) bool { return digitsOf(n).overlaps(tr.spans.of(t)) })
}

func digitsOf(n semantics.Number) span { return span{n.Digits.Offset, n.Digits.Offset + n.Digits.Len} }

// restate turns a query on the original trace into one on the variables.
func (v *numeric) restate(q solver.Query) solver.Query {
	for i := v.path.Len(); i < q.Prefix; i++ {
		v.path.Add(v.translate(v.original.steps[i].cond))
	}
	q.Path, q.Goal, q.Prefer = v.path, v.translate(q.Goal), slices.Clone(q.Prefer)
	for i, preferred := range q.Prefer {
		q.Prefer[i] = v.translate(preferred)
	}
	q.Frozen = func(offset int) bool {
		i, _ := slices.BinarySearchFunc(v.numbers, offset, func(n semantics.Number, offset int) int { return digitsOf(n).hi - 1 - offset })
		return i < len(v.numbers) && digitsOf(v.numbers[i]).has(offset)
	}
	return q
}

// fraction matches what may follow the whole part of a decimal number.
var fraction = regexp.MustCompile(`^(\.[0-9]*)?([eE][-+]?[0-9]+)?`)

// write turns an answer to a restated query back into text.
func (v *numeric) write(answer solver.Answer) draft {
	size := len(v.original.input)
	inText, _ := slices.BinarySearch(answer.Changed, size)
	d := draft{answer.Input[:size], answer.Changed[:inText]}
	for _, n := range slices.Backward(v.numbers) {
		variable := v.translated[n.Value]
		value := variable.Eval(answer.Input)
		if value == variable.Value() {
			continue
		}
		old, text := digitsOf(n), formatInteger(value, n)
		if isFloat(n.Value) {
			old.hi += len(fraction.Find(d.input[old.hi:]))
			text = formatFloat(expr.Float(value, variable.Width()), variable.Width())
		}
		if n.Signed && old.lo > 0 && strings.ContainsRune("+-", rune(d.input[old.lo-1])) {
			old.lo--
		}
		d = d.splice(old, []byte(text))
		for i := range len(text) {
			d.kept = append(d.kept, old.lo+i)
		}
	}
	slices.Sort(d.kept)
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
