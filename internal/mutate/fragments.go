package mutate

import (
	"bytes"
	"strings"

	"symfuzz/internal/technique"
)

var (
	// fragments moves whole words and bracketed groups, within a text and between texts, so that most mutants still parse.
	fragments = technique.New("fragments")
	// lines does so with runs of lines, which are the commands of a dialogue and the records of many formats.
	lines = technique.New("lines")
)

// maxFragment bounds every search for a fragment's ends, which keeps a mutation cheaper than a run.
const maxFragment = 256

const opening, closing = "([{<\"'", ")]}>\"'"

// IsText reports whether the start of an input is nearly all printable.
func IsText(input []byte) bool {
	input = input[:min(len(input), maxFragment)]
	others := 0
	for _, b := range input {
		if b > '~' || b < ' ' && b != '\n' && b != '\r' && b != '\t' {
			others++
		}
	}
	return others <= 1+len(input)/6
}

func isWord(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' }

// wordAround returns the word at an offset, or else the one byte.
func wordAround(data []byte, at int) Span {
	if isWord(data[at]) {
		return extent(data, at, isWord)
	}
	return Span{at, at + 1}
}

// GroupAt returns the group that a bracket or a quote at an offset opens, with both its ends.
func GroupAt(data []byte, at int) (Span, bool) {
	kind := strings.IndexByte(opening, data[at])
	for i, depth := at+1, 1; kind >= 0 && i < min(len(data), at+maxFragment); i++ {
		switch data[i] {
		case closing[kind]:
			depth--
		case opening[kind]:
			depth++
		}
		if depth == 0 {
			return Span{at, i + 1}, true
		}
	}
	return Span{}, false
}

// groupAround returns the innermost group that holds an offset.
func groupAround(data []byte, at int) (Span, bool) {
	const mostTries = 4
	for start, tries := at, 0; start >= max(0, at-maxFragment) && tries < mostTries; start-- {
		if strings.IndexByte(opening, data[start]) >= 0 {
			if s, ok := GroupAt(data, start); ok && s.Has(at) {
				return s, true
			}
			tries++
		}
	}
	return Span{}, false
}

// fragment returns a word, a few tokens, a group or its inside, around an offset of data that is not empty.
func (m *Havoc) fragment(data []byte, at int) Span {
	s := wordAround(data, at)
	switch m.Below(5) {
	case 0:
	case 1:
		for n := m.between(1, 4); n > 0 && s.End < len(data); n-- {
			s.End = wordAround(data, s.End).End
		}
	case 2:
		if group, ok := groupAround(data, at); ok {
			s = Span{group.Start + 1, group.End - 1}
		}
	default:
		if group, ok := groupAround(data, at); ok {
			s = group
		}
	}
	return s
}

// source returns the input or the donor, and a place in it.
func (m *Havoc) source() ([]byte, int) {
	donor, span := m.Donor, Span{0, len(m.Donor.Data)}
	switch {
	case len(donor.Data) == 0 || m.OneIn(3):
		return m.data, m.offset(1)
	case len(donor.Changed) > 0 && m.OneIn(2):
		span = choose(m.Rand, donor.Changed)
	case len(donor.SiteBytes[Probed]) > 0 && len(m.siteBytes) > 0:
		span = choose(m.Rand, donor.SiteBytes[Probed])
	}
	return donor.Data, min(span.Start+m.Below(span.Len()), len(donor.Data)-1)
}

func (m *Havoc) moveFragment() bool {
	if len(m.data) == 0 || !m.uses(fragments) {
		return false
	}
	here := m.fragment(m.data, m.offset(1))
	from, at := m.source()
	other := m.fragment(from, at)
	block := append(m.scratch[:0], from[other.Start:other.End]...)
	switch m.Below(8) {
	case 0, 1:
		return here.Len() > 0 && m.resize(here.Start, here.Len(), nil)
	case 2, 3:
		return m.resize(choose(m.Rand, []int{here.Start, here.End}), 0, block)
	case 4:
		return m.resize(here.Start, here.Len(), m.nest(here, from, other))
	case 5:
		return m.resize(here.Start, here.Len(), append(block[:0], m.token()...))
	}
	return m.resize(here.Start, here.Len(), block)
}

// nest returns a fragment of other data, with one of the input's in the place of a part of it.
func (m *Havoc) nest(inner Span, data []byte, outer Span) []byte {
	hole := outer
	if outer.Len() > 2 {
		hole = m.fragment(data, m.between(outer.Start+1, outer.End-2))
		hole = Span{max(hole.Start, outer.Start+1), min(hole.End, outer.End-1)}
	}
	block := append(m.scratch[:0], data[outer.Start:hole.Start]...)
	return append(append(block, m.data[inner.Start:inner.End]...), data[hole.End:outer.End]...)
}

// linesAround returns a few whole lines, of which the first holds an offset.
func (m *Havoc) linesAround(data []byte, at int) Span {
	s := extent(data, at, func(b byte) bool { return b != '\n' })
	s.End = min(s.End+1, len(data))
	for n := m.Below(choose(m.Rand, []int{1, 3, 6})); n > 0; n-- {
		s.End += 1 + bytes.IndexByte(data[s.End:min(len(data), s.End+maxFragment)], '\n')
	}
	return s
}

func (m *Havoc) moveLines() bool {
	if len(m.data) == 0 || !m.uses(lines) {
		return false
	}
	here := m.linesAround(m.data, m.offset(1))
	from, at := m.source()
	other := m.linesAround(from, at)
	block := append(m.scratch[:0], from[other.Start:other.End]...)
	switch m.Below(8) {
	case 0:
		return m.replace(here.Start, here.Len(), nil)
	case 1:
		return m.replace(here.Start, here.Len(), block)
	case 2:
		copies := min(m.between(1, choose(m.Rand, []int{1, 4, 20, 70})), max(m.MaxLength, growthAllowance)/here.Len())
		return m.grow(here.End, 0, appendRepeated(block[:0], m.data[here.Start:here.End], copies))
	case 3, 4:
		return m.replace(len(m.data), 0, block)
	}
	return m.replace(choose(m.Rand, []int{here.Start, here.End}), 0, block)
}

// punctuation is what most text formats make their structure of.
const punctuation = "()[]{}<>\"'`\\/|&*+-=:;,.?!#$%@^~_ \t\n\r\x00"

func (m *Havoc) character() []byte {
	if m.OneIn(3) {
		return append(m.scratch[:0], byte(m.between(' ', '~')))
	}
	return append(m.scratch[:0], punctuation[m.Below(len(punctuation))])
}

func (m *Havoc) overwriteCharacter() bool { return m.overwrite(m.character()) }
func (m *Havoc) insertCharacter() bool    { return m.insert(m.character()) }

// truncate ends the input inside whatever is being read there.
func (m *Havoc) truncate() bool {
	at := m.offset(0)
	return at > 0 && at < len(m.data) && m.resize(at, len(m.data)-at, nil)
}
