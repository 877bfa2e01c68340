package mutate

import (
	"iter"

	"symfuzz/internal/technique"
)

// lengthFields corrects the lengths before a change of size. Most binary formats reject a record that has grown or shrunk on its own.
var lengthFields = technique.New("length-fields")

// MaxFraming is the most bytes of a header, or of a trailer such as a checksum, that a length is taken to count or to leave out.
const MaxFraming = 8

// LengthField is an integer that may count the bytes after it. Havoc, the solver and the minimizer all guess by it.
type LengthField struct {
	Span
	BigEndian bool
	Value     int
}

// LengthAt reads a field in the byte order that makes it smaller, and reports whether the data has room for that many bytes.
func LengthAt(data []byte, field Span) (LengthField, bool) {
	little, big := integer(data[field.Start:field.End], false), integer(data[field.Start:field.End], true)
	return LengthField{field, big < little, int(min(little, big))}, min(little, big) <= uint64(len(data))
}

// LengthsAt yields the fields that start at an offset and end by stop, the widest first. Four bytes also serve for half of eight.
func LengthsAt(data []byte, at, stop int) iter.Seq[LengthField] {
	return func(yield func(LengthField) bool) {
		for width := 4; width > 0; width /= 2 {
			if at+width > stop {
				continue
			}
			if f, ok := LengthAt(data, Span{at, at + width}); ok && !yield(f) {
				return
			}
		}
	}
}

// Read returns the field's value in other data.
func (f LengthField) Read(data []byte) uint64 { return integer(data[f.Start:f.End], f.BigEndian) }

// Write gives the field a value.
func (f LengthField) Write(data []byte, value int) {
	putInteger(data[f.Start:f.End], uint64(value), f.BigEndian)
}

// resize is replace, but half the time it also corrects the length fields before the change.
func (m *Havoc) resize(at, n int, block []byte) bool {
	if !m.replace(at, n, block) {
		return false
	}
	if !m.text && m.OneIn(2) && m.Disabled&lengthFields == 0 {
		const header, nearby = 32, 256 // only these parts of a long input are searched, to keep a mutation cheaper than a run
		m.correctLengths(Span{0, min(at, header)}, at+n, len(block)-n)
		m.correctLengths(Span{max(header, at-nearby), at}, at+n, len(block)-n)
	}
	return true
}

// correctLengths adds the growth to integers that may count the bytes of a change, which ended at an offset.
// Many only look as if they did, so each is left to chance; one that counts to the input's end is likelier.
func (m *Havoc) correctLengths(among Span, changeEnd, growth int) {
	before := len(m.data) - growth
	for at := among.Start; at < among.End; at++ {
		for f := range LengthsAt(m.data[:max(before, len(m.data))], at, among.End) {
			end := f.End + f.Value
			covers := changeEnd <= end && end <= before
			isTotal := f.Len() > 1 && before-f.Value <= MaxFraming || covers && before-end <= MaxFraming
			if f.Value <= before && f.Value+growth >= 0 && (isTotal && !m.OneIn(4) || covers && m.OneIn(2)) {
				f.Write(m.data, f.Value+growth)
				at, m.used = f.End-1, m.used|lengthFields
				break
			}
		}
	}
}
