package rootcause

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strconv"

	"symfuzz/internal/expr"
)

// Compilers turn a remainder into multiplications, and a byte swap into shifts. So a term is not read by its operators.
// It is evaluated for many values of its bytes, and compared with what a programmer might have written.

// maxFitNodes keeps the evaluating quick.
const maxFitNodes = 400

// A field is a way to read some bytes as a number.
type field struct {
	name        string
	least, most int64
	now         int64
	put         func(value int64)
}

// fields returns the ways to read the input's bytes at some offsets, the likeliest first.
func (s speller) fields(offsets []int) (all []field) {
	const widest, mostDigits = 8, 18
	size := len(offsets)
	if size == 0 || offsets[size-1]-offsets[0] != size-1 || offsets[size-1] >= len(s.input) {
		return nil
	}
	data, name := s.input[offsets[0]:][:size], bytesText(offsets)
	if value, err := strconv.ParseUint(string(data), 10, 63); err == nil && size > 1 && size <= mostDigits {
		all = append(all, field{"the decimal number at " + name, 0, int64(math.Pow10(size)) - 1, int64(value), func(v int64) {
			copy(data, fmt.Sprintf("%0*d", size, v))
		}})
	}
	for _, order := range []string{", little-endian", ", big-endian"} {
		if size > widest {
			break
		}
		shift := func(i int) int {
			if order == ", big-endian" {
				return 8 * (size - 1 - i)
			}
			return 8 * i
		}
		var now uint64
		for i, b := range data {
			now |= uint64(b) << shift(i)
		}
		put := func(v int64) {
			for i := range data {
				data[i] = byte(v >> shift(i))
			}
		}
		top, named := int64(expr.Mask(8*size-1)), name
		if size > 1 {
			named += order
		}
		if size == widest {
			all = append(all, field{named, -top - 1, top, int64(now), put})
		} else {
			all = append(all, field{named, 0, 2*top + 1, int64(now), put}, field{named + ", signed", -top - 1, top, expr.Signed(now, 8*size), put})
		}
	}
	return all
}

// samples returns every value of one byte, and others from all over a field's range.
func (f field) samples() (values []int64) {
	const spread, goldenRatio = 64, 0x9e3779b97f4a7c15
	values = []int64{f.now, f.least, f.most}
	for i := range int64(math.MaxUint8 + 1) {
		values = append(values, i)
	}
	for i := range uint64(spread) {
		values = append(values, int64((i*goldenRatio)>>(i%64)), int64(i*goldenRatio))
	}
	for i, v := range values {
		if span := uint64(f.most-f.least) + 1; span != 0 {
			values[i] = f.least + int64(uint64(v-f.least)%span)
		}
	}
	return values
}

// A step is what may be done to a field before it is scaled.
type step struct {
	words string
	apply func(int64) int64
}

// linear is subject*factor + offset, where the subject is a field after a step.
type linear struct {
	subject        string
	factor, offset int64
	cutTo          int // the width at which it has overflowed, or 0
}

func (l linear) String() string {
	text := l.subject + offsetText(l.offset)
	if l.factor == -1 {
		text = fmt.Sprintf("%s, subtracted from %d", l.subject, l.offset)
	} else if l.factor != 1 {
		text = fmt.Sprintf("%s, times %d%s", l.subject, l.factor, offsetText(l.offset))
	}
	if l.cutTo != 0 {
		text += fmt.Sprintf(", cut to %d bits", l.cutTo)
	}
	return text
}

func offsetText(offset int64) string {
	switch {
	case offset > math.MaxUint16:
		return fmt.Sprintf(", plus %#x", offset)
	case offset > 0:
		return fmt.Sprintf(", plus %d", offset)
	case offset < 0:
		return fmt.Sprintf(", minus %d", -offset)
	}
	return ""
}

// fit reports false unless a term is linear in one field.
func (s speller) fit(t *expr.Term) (linear, bool) {
	if len(expr.Nodes(t)) > maxFitNodes {
		return linear{}, false
	}
	defer copy(s.input, s.b.Bytes())
	for _, f := range s.fields(expr.Inputs(t)) {
		known := map[int64]uint64{}
		at := func(v int64) uint64 {
			if _, ok := known[v]; !ok {
				f.put(v)
				known[v] = t.Eval(s.input)
			}
			return known[v]
		}
		// unit is the least value that changes the term, if the term is any of the forms.
		unit := int64(1)
		for unit < f.most/2 && at(unit) == at(0) {
			unit *= 2
		}
		unit = int64(sort.Search(int(unit), func(v int) bool { return at(int64(v)) != at(0) }))
		for _, each := range stepsFor(f, unit, at) {
			if l, ok := fitLine(f, each, unit, at, t.Width()); ok {
				return l, true
			}
		}
	}
	return linear{}, false
}

// stepsFor guesses the parameters of a division, a remainder and a mask.
func stepsFor(f field, unit int64, at func(int64) uint64) []step {
	const mostModulus = 1 << 10
	steps := []step{{"", func(v int64) int64 { return v }}}
	if unit > 1 {
		steps = append(steps, step{fmt.Sprintf(", divided by %d", unit), func(v int64) int64 { return v / unit }})
	}
	for m := int64(2); unit == 1 && m <= min(f.most, mostModulus); m++ {
		if at(m) == at(0) {
			steps = append(steps, step{fmt.Sprintf(", modulo %d", m), func(v int64) int64 { return v % m }})
			break
		}
	}
	var mask int64
	for bit := int64(1); bit > 0 && bit <= f.most; bit <<= 1 {
		if at(bit) != at(0) {
			mask |= bit
		}
	}
	if low := bits.TrailingZeros64(uint64(mask)); mask != 0 && bits.OnesCount64(uint64(mask>>low+1)) == 1 {
		steps = append(steps, step{fmt.Sprintf(", bits %d-%d", low, bits.Len64(uint64(mask))-1), func(v int64) int64 { return v & mask >> low }})
	}
	return steps
}

// fitLine finds the factor and the offset. Most of C's arithmetic has 32 bits, so the samples need agree only in those.
func fitLine(f field, s step, unit int64, at func(int64) uint64, width int) (l linear, ok bool) {
	const narrow = 32
	compared := min(width, narrow)
	offset, factor := expr.Signed(at(0), compared), expr.Signed(at(unit)-at(0), compared)
	if width < narrow && offset < 0 && factor < 0 {
		offset = int64(at(0))
	}
	line := func(v int64) uint64 { return uint64(s.apply(v)*factor + offset) }
	if factor == 0 || s.apply(unit) != 1 || slices.ContainsFunc(f.samples(), func(v int64) bool { return (line(v)^at(v))&expr.Mask(compared) != 0 }) {
		return l, false
	}
	l = linear{subject: f.name + s.words, factor: factor, offset: offset}
	if exact, actual := line(f.now), at(f.now); exact != actual && exact != uint64(expr.Signed(actual, width)) {
		l.cutTo = compared
		return l, actual <= expr.Mask(narrow) || actual == uint64(expr.Signed(actual, narrow))
	}
	return l, true
}
