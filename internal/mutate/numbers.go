package mutate

import (
	"bytes"
	"math"
	"strconv"

	"symfuzz/internal/technique"
)

// extremeNumbers puts the ends of every numeric type in the place of a number in text.
var extremeNumbers = technique.New("extreme-numbers")

// extremeFloats has the ends of float, double and long double, what lies just beyond them, and the values that are no numbers.
var extremeFloats = bytes.Fields([]byte(`3.4028235e38 1e39 1.4e-45 1.7976931348623157e308 1e308 1e309 2.2250738585072014e-308 5e-324
	1e4932 1e99999 1e-99999 1e2147483647 1e-2147483648 0.0 0e0 nan inf 9007199254740993.0 0x1p1023 1. .1 1e`))

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isHexDigit(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'f' }

// extent returns the bytes around an offset that pass a test.
func extent(data []byte, at int, test func(byte) bool) Span {
	s := Span{at, at}
	for s.Start > 0 && at-s.Start < maxFragment && test(data[s.Start-1]) {
		s.Start--
	}
	for s.End < len(data) && s.End-at < maxFragment && test(data[s.End]) {
		s.End++
	}
	return s
}

// digits returns the first decimal digits from a random place on.
func (m *Havoc) digits() (Span, bool) {
	const reach = 256 // bounds the search in long binary inputs
	at := m.offset(min(len(m.data), 1))
	for stop := min(len(m.data), at+reach); at < stop; at++ {
		if isDigit(m.data[at]) {
			return extent(m.data, at, isDigit), true
		}
	}
	return Span{}, false
}

// changeNumber rewrites a number that is spelled in decimal digits.
func (m *Havoc) changeNumber() bool {
	const maxDigits = 18 // fit an int64
	s, ok := m.digits()
	if !ok {
		return false
	}
	s.End = min(s.End, s.Start+maxDigits)
	var value int64
	for _, digit := range m.data[s.Start:s.End] {
		value = value*10 + int64(digit-'0')
	}
	switch m.Below(6) {
	case 0, 1:
		value += int64(m.delta())
	case 2:
		value = choose(m.Rand, []int64{value * 2, value / 2, -value})
	case 3:
		value = int64(m.Below(int(value)*2 + maxDelta))
	default:
		value = int64(m.interesting(choose(m.Rand, integerWidths)))
	}
	return m.replace(s.Start, s.Len(), strconv.AppendInt(m.scratch[:0], value, 10))
}

// extremeNumber mostly keeps to the number's notation: decimal, hexadecimal or floating.
func (m *Havoc) extremeNumber() bool {
	s, ok := m.digits()
	if !ok || !m.uses(extremeNumbers) {
		return false
	}
	text, base := m.scratch[:0], 10
	whole := extent(m.data, s.Start, func(b byte) bool { return isDigit(b) || b == '.' })
	isFloat := whole.Len() > s.Len()
	if hex := extent(m.data, s.Start, func(b byte) bool { return isHexDigit(b) || b|0x20 == 'x' }); hex.Len() > s.Len() && !isFloat {
		whole, base = hex, 16
		whole.Start += 1 + bytes.LastIndexAny(m.data[hex.Start:hex.End], "xX")
	} else if m.OneIn(4) {
		text = append(text, '-')
	}
	switch {
	case m.OneIn(8):
		text = appendRepeated(text, choose(m.Rand, [][]byte{{'9'}, {'0'}, {'1'}}), 1<<m.between(4, 10)+m.Below(2))
	case base == 10 && isFloat != m.OneIn(4):
		if m.OneIn(2) {
			text = append(text, choose(m.Rand, extremeFloats)...)
		} else {
			text = strconv.AppendInt(append(text, "1e"...), int64(m.between(-330, 310)), 10)
		}
	case m.OneIn(8):
		text = append(strconv.AppendUint(text, math.MaxUint64, base), '0')
	default:
		bits := choose(m.Rand, []int{7, 8, 15, 16, 31, 31, 32, 32, 63, 63, 64})
		text = strconv.AppendUint(text, 1<<bits-uint64(m.between(0, 2)), base)
	}
	return m.grow(whole.Start, whole.Len(), text)
}

func appendRepeated(to, block []byte, times int) []byte {
	for range times {
		to = append(to, block...)
	}
	return to
}
