package mutate

import (
	"strconv"
	"unicode/utf8"

	"symfuzz/internal/technique"
)

// encodings writes a character in more bytes: as UTF-8, well or ill formed, or as an escape.
var encodings = technique.New("encodings")

// edgeRunes are the first and last of each length in UTF-8, surrogates, spaces and marks, and letters whose other case has another length.
var edgeRunes = []rune{
	0, 0x7f, 0x80, 0xa0, 0xc0, 0xe9, 0xff, 0x100, 0x130, 0x23a, 0x301, 0x7ff, 0x800, 0x1e9e, 0x2028, 0x3000,
	0xd800, 0xdbff, 0xdc00, 0xdfff, 0xfeff, 0xffff, 0x10000, 0x1f600, 0x10ffff, 0x110000, 0x1fffff,
}

// escape is a number in some base, with at least some digits.
type escape struct {
	prefix, suffix string
	base, digits   int
}

var escapes = []escape{
	{`\u`, "", 16, 4}, {`\U`, "", 16, 8}, {`\u{`, "}", 16, 1}, {`\x`, "", 16, 2}, {`\`, "", 8, 3}, {"%", "", 16, 2}, {"&#", ";", 10, 1}, {"&#x", ";", 16, 1},
}

func (e escape) append(text []byte, r rune) []byte {
	var room [8]byte
	digits := strconv.AppendInt(room[:0], int64(r), e.base)
	text = appendRepeated(append(text, e.prefix...), []byte{'0'}, e.digits-len(digits))
	return append(append(text, digits...), e.suffix...)
}

func (m *Havoc) encodeCharacter() bool {
	if len(m.data) == 0 || !m.uses(encodings) {
		return false
	}
	at := m.offset(1)
	r, text := rune(m.data[at]), m.scratch[:0]
	if !m.OneIn(3) {
		r = choose(m.Rand, edgeRunes)
	}
	if m.OneIn(3) {
		text = choose(m.Rand, escapes).append(text, r)
	} else {
		text = appendUTF8(text, r, m.between(2, utf8.UTFMax))
	}
	if m.OneIn(4) {
		text = text[:m.between(1, len(text)-1)]
	}
	return m.resize(at, m.Below(2), text)
}

// appendUTF8 writes any number in at least that many bytes, as the standard forbids.
func appendUTF8(text []byte, r rune, length int) []byte {
	const payload, continuation = 6, 0x80
	for r>>(payload*length-length+1) != 0 {
		length++
	}
	text = append(text, 0xff<<(8-length)|byte(r>>(payload*(length-1))))
	for i := length - 2; i >= 0; i-- {
		text = append(text, continuation|byte(r>>(payload*i))&(1<<payload-1))
	}
	return text
}
