package mutate

import (
	"bytes"
	"slices"
)

// sessionPeriod is how many mutants of a text of several lines there are for each session.
const sessionPeriod = 6

// addSession goes on with a dialogue, by lines for which inputs were kept. The state that a bug needs is often built
// up by commands of which none brings new coverage, and a long run of valid ones passes through many states.
func (m *Havoc) addSession() {
	for n := m.between(2, choose(m.Rand, []int{4, 12, 40})); n > 0; n-- {
		from := choose(m.Rand, m.Pioneers)
		if m.OneIn(3) {
			from = m.subject
		}
		span := Span{0, len(from.Data)}
		if len(from.Changed) > 0 && from != m.subject {
			span = choose(m.Rand, from.Changed)
		}
		if span.Start >= len(from.Data) {
			continue
		}
		command := m.linesAround(from.Data, span.Start+m.Below(span.Len()))
		block := append(m.scratch[:0], from.Data[command.Start:command.End]...)
		if !bytes.HasSuffix(block, []byte("\n")) {
			block = append(block, '\n')
		}
		if m.OneIn(3) {
			block = m.rename(block)
		}
		at := len(m.data)
		if m.OneIn(4) {
			at = m.linesAround(m.data, m.Below(len(m.data))).Start
		}
		for copies := choose(m.Rand, []int{1, 1, 1, 1, 1, 2, 5}); copies > 0; copies-- {
			m.grow(at, 0, block)
		}
	}
}

// rename changes a word of some commands: to one of the input's, to a small number, or by one letter.
func (m *Havoc) rename(block []byte) []byte {
	old := wordAround(block, m.Below(len(block)))
	other := wordAround(m.data, m.Below(len(m.data)))
	switch {
	case !isWord(block[old.Start]):
	case m.OneIn(3) && isDigit(block[old.End-1]):
		block[old.End-1] = byte(m.between('0', '9'))
	case m.OneIn(4):
		block[old.End-1] = byte(m.between('a', 'z'))
	case isWord(m.data[other.Start]):
		return slices.Replace(block, old.Start, old.End, m.data[other.Start:other.End]...)
	}
	return block
}
