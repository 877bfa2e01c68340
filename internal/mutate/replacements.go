package mutate

import (
	"bytes"
	"iter"
	"strconv"
)

// Spelling is a way in which an input may hold an integer.
type Spelling struct {
	width     int // 0 for decimal digits
	bigEndian bool
}

// Append appends a value.
func (s Spelling) Append(to []byte, value uint64) []byte {
	if s.width == 0 {
		return strconv.AppendInt(to, int64(value), 10)
	}
	to = append(to, make([]byte, s.width)...)
	putInteger(to[len(to)-s.width:], value, s.bigEndian)
	return to
}

// Signed extends the sign of an integer of some bytes.
func Signed(value uint64, size int) int64 { return int64(value<<(64-8*size)) >> (64 - 8*size) }

// Spellings yields those that hold both of two integers of some bytes, the widest first.
func Spellings(a, b uint64, size int) iter.Seq[Spelling] {
	fits := func(value uint64, width int) bool {
		return width == size || value>>(8*width) == 0 || Signed(value, size) == Signed(value, width)
	}
	return func(yield func(Spelling) bool) {
		for _, width := range []int{8, 4, 3, 2, 1} {
			if width <= size && fits(a, width) && fits(b, width) && (!yield(Spelling{width, false}) || width > 1 && !yield(Spelling{width, true})) {
				return
			}
		}
		yield(Spelling{})
	}
}

// IsDecimal reports whether it is one for text.
func (s Spelling) IsDecimal() bool { return s.width == 0 }

// Occurrences appends the offsets of a pattern in a part of the subject, up to some number. If there are more, it takes some at random.
func (s *Subject) Occurrences(to []int, pattern []byte, within Span, most int, r *Rand) []int {
	const mostSought = 1024
	start := len(to)
	for at, n := within.Start, 0; n < mostSought && len(pattern) > 0; at, n = at+1, n+1 {
		i := bytes.Index(s.Data[at:within.End], pattern)
		if i < 0 {
			break
		}
		if at += i; n < most {
			to = append(to, at)
		} else if slot := r.Below(n + 1); slot < most {
			to[start+slot] = at
		}
	}
	return to
}
