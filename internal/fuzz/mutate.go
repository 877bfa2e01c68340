package fuzz

import (
	"math"
	"strconv"
)

// MaxInputSize is the longest input that is run. It is AFL++'s limit too.
const MaxInputSize = 1 << 20

// One stack of mutations in unfocusedShare goes anywhere. The others stay near the change that made the
// input worth keeping: the program evidently reads those bytes, and they are not a header that it insists on.
const unfocusedShare = 3

// maxDelta is the most that an arithmetic mutation adds or subtracts, as in AFL.
const maxDelta = 35

// mutator makes variants of an input. It reuses its buffers, so it never allocates.
type mutator struct {
	rng
	data    []byte // the input being mutated
	scratch []byte // a block on its way from one place in data to another
	limit   int    // data does not grow beyond this length

	focus   window // where the input differs from the one that it came from
	focused bool   // this stack of mutations stays near the focus

	donor     []byte   // another input, to splice from
	words     [][]byte // the user's dictionary
	constants [][]byte // what the program compares its data with, the likelier ones repeated
}

func newMutator(r rng, words [][]byte) *mutator {
	return &mutator{rng: r, words: words, data: make([]byte, 0, MaxInputSize), scratch: make([]byte, 0, MaxInputSize)}
}

// mutation changes m.data, and reports false when it cannot apply.
type mutation func(m *mutator) bool

// mutations holds each mutation as many times as its weight. Those that keep the length weigh
// more, since they leave a format's offsets and length fields valid.
var mutations = func() (all []mutation) {
	for _, row := range []struct {
		weight int
		apply  mutation
	}{
		{6, (*mutator).flipBit},
		{10, (*mutator).randomByte},
		{10, (*mutator).addToInteger},
		{10, (*mutator).interestingInteger},
		{1, (*mutator).swapBytes},
		{2, (*mutator).changeNumber},
		{4, (*mutator).overwriteBlock},
		{1, (*mutator).overwriteRun},
		{4, (*mutator).overwriteFromDonor},
		{5, (*mutator).overwriteToken},
		{4, (*mutator).deleteBlock},
		{3, (*mutator).insertBlock},
		{1, (*mutator).repeatBlock},
		{2, (*mutator).insertRun},
		{3, (*mutator).insertFromDonor},
		{3, (*mutator).insertToken},
		{1, (*mutator).spliceTail},
	} {
		for range row.weight {
			all = append(all, row.apply)
		}
	}
	return all
}()

// havoc returns the input after a stack of random mutations. The result is valid until the next call.
func (m *mutator) havoc(input []byte) []byte {
	m.data = append(m.data[:0], input...)
	m.focused = m.focus.end > 0 && !m.oneIn(unfocusedShare)
	for left := m.stackHeight(); left > 0; {
		if choose(&m.rng, mutations)(m) {
			left--
		}
	}
	return m.data
}

// stackHeight is mostly small, since each further mutation is likely to undo the input's progress.
// Long inputs have room for more.
func (m *mutator) stackHeight() int {
	const shortInput = 256
	levels := 2
	if m.oneIn(8) {
		levels = 5
	} else if len(m.data) > shortInput {
		levels = 3
	}
	return 1 << m.below(levels)
}

func (m *mutator) flipBit() bool {
	field, ok := m.field(1)
	if ok {
		field[0] ^= 1 << m.below(8)
	}
	return ok
}

func (m *mutator) randomByte() bool {
	field, ok := m.field(1)
	if ok {
		field[0] ^= byte(m.between(1, math.MaxUint8))
	}
	return ok
}

func (m *mutator) swapBytes() bool {
	a, ok := m.field(1)
	if ok {
		b, _ := m.field(1)
		a[0], b[0] = b[0], a[0]
	}
	return ok
}

// integerWidths lists the sizes of integer fields, by how common they are in file formats.
var integerWidths = []int{1, 1, 1, 1, 2, 2, 2, 4, 4, 8}

func (m *mutator) addToInteger() bool {
	field, ok := m.field(choose(&m.rng, integerWidths))
	if ok {
		bigEndian := m.oneIn(2)
		putInteger(field, integer(field, bigEndian)+uint64(m.delta()), bigEndian)
	}
	return ok
}

func (m *mutator) interestingInteger() bool {
	field, ok := m.field(choose(&m.rng, integerWidths))
	if ok {
		putInteger(field, m.interesting(len(field)), m.oneIn(2))
	}
	return ok
}

// delta returns a small step up or down.
func (m *mutator) delta() int {
	step := m.between(1, choose(&m.rng, []int{2, 8, maxDelta}))
	if m.oneIn(2) {
		return -step
	}
	return step
}

// interesting returns a value at which code on integers of that many bytes tends to go wrong.
func (m *mutator) interesting(width int) uint64 {
	nearby := uint64(m.between(-1, 1))
	switch m.below(8) {
	case 0:
		return 0
	case 1:
		return nearby
	case 2:
		return uint64(m.below(maxDelta))
	case 3:
		return -uint64(m.below(maxDelta))
	case 4:
		return 1<<(8*m.between(1, width)-1) + nearby // where a sign changes
	case 5:
		return choose(&m.rng, []uint64{10, 100, 1000, 10000, uint64(len(m.data))}) + nearby
	default:
		return 1<<m.below(8*width) + nearby
	}
}

// changeNumber rewrites a number that is spelled in decimal digits.
func (m *mutator) changeNumber() bool {
	const maxDigits = 18 // fit an int64
	const reach = 256    // bounds the search in long binary inputs
	start := m.below(len(m.data))
	for stop := min(len(m.data), start+reach); start < stop && !isDigit(m.data[start]); {
		start++
	}
	if start == len(m.data) || !isDigit(m.data[start]) {
		return false
	}
	for start > 0 && isDigit(m.data[start-1]) {
		start--
	}
	var value int64
	end := start
	for ; end < len(m.data) && end-start < maxDigits && isDigit(m.data[end]); end++ {
		value = value*10 + int64(m.data[end]-'0')
	}
	switch m.below(6) {
	case 0, 1:
		value += int64(m.delta())
	case 2:
		value = choose(&m.rng, []int64{value * 2, value / 2, -value})
	case 3:
		value = int64(m.below(int(value)*2 + maxDelta))
	default:
		value = int64(m.interesting(choose(&m.rng, integerWidths)))
	}
	return m.replace(start, end-start, strconv.AppendInt(m.scratch[:0], value, 10))
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (m *mutator) overwriteBlock() bool     { return m.overwrite(m.block(m.data)) }
func (m *mutator) overwriteRun() bool       { return m.overwrite(m.run(len(m.data))) }
func (m *mutator) overwriteFromDonor() bool { return m.overwrite(m.block(m.donor)) }
func (m *mutator) overwriteToken() bool     { return m.overwrite(m.token()) }
func (m *mutator) insertBlock() bool        { return m.insert(m.block(m.data)) }
func (m *mutator) insertRun() bool          { return m.insert(m.run(m.limit - len(m.data))) }
func (m *mutator) insertFromDonor() bool    { return m.insert(m.block(m.donor)) }
func (m *mutator) insertToken() bool        { return m.insert(m.token()) }

func (m *mutator) deleteBlock() bool {
	n := m.blockLength(len(m.data))
	return n > 0 && m.resize(m.offset(n), n, nil)
}

// repeatBlock follows a block with copies of itself, which multiplies a record or deepens a nesting.
func (m *mutator) repeatBlock() bool {
	n := m.blockLength(min(len(m.data), m.limit-len(m.data)))
	if n == 0 {
		return false
	}
	at := m.offset(n)
	copies := m.scratch[:0]
	for range m.blockLength((m.limit - len(m.data)) / n) {
		copies = append(copies, m.data[at:at+n]...)
	}
	return m.resize(at, 0, copies)
}

// spliceTail joins the start of the input to the rest of the donor.
func (m *mutator) spliceTail() bool {
	at := m.below(min(len(m.data), len(m.donor)))
	return at > 0 && m.replace(at, len(m.data)-at, m.donor[at:])
}

// offset returns where to change n bytes of the input.
func (m *mutator) offset(n int) int {
	const reach = 8
	last := len(m.data) - n
	if m.focused {
		return m.between(min(max(m.focus.start-reach, 0), last), min(m.focus.end+reach, last))
	}
	return m.between(0, last)
}

// field returns n bytes of the input at a random place.
func (m *mutator) field(n int) ([]byte, bool) {
	if n == 0 || n > len(m.data) {
		return nil, false
	}
	at := m.offset(n)
	return m.data[at : at+n], true
}

// blockLength returns a length from 1 to most, mostly a short one, or 0 when there is none.
func (m *mutator) blockLength(most int) int {
	if most <= 0 {
		return 0
	}
	return m.between(1, min(most, choose(&m.rng, []int{4, 8, 16, 16, 32, 32, 128, 4096})))
}

// block returns a copy of a random part of from.
func (m *mutator) block(from []byte) []byte {
	n := m.blockLength(len(from))
	at := m.between(0, len(from)-n)
	return append(m.scratch[:0], from[at:at+n]...)
}

// run returns a block of random bytes, or of one byte repeated.
func (m *mutator) run(most int) []byte {
	run := m.scratch[:m.blockLength(most)]
	fill, random := byte(m.interesting(1)), m.oneIn(3)
	if field, ok := m.field(1); ok && m.oneIn(2) {
		fill = field[0]
	}
	for i := range run {
		if random {
			fill = byte(m.next())
		}
		run[i] = fill
	}
	return run
}

func (m *mutator) token() []byte {
	switch {
	case len(m.words) > 0 && (len(m.constants) == 0 || !m.oneIn(3)):
		return choose(&m.rng, m.words)
	case len(m.constants) > 0:
		return choose(&m.rng, m.constants)
	}
	return nil
}

func (m *mutator) overwrite(with []byte) bool {
	field, ok := m.field(len(with))
	copy(field, with)
	return ok
}

func (m *mutator) insert(block []byte) bool {
	return len(block) > 0 && m.resize(m.offset(0), 0, block)
}

// replace puts a block, which must not be part of m.data, in place of the n bytes at an offset.
func (m *mutator) replace(at, n int, block []byte) bool {
	length := len(m.data) - n + len(block)
	if length > max(m.limit, len(m.data)) {
		return false
	}
	tail := m.data[at+n:]
	m.data = m.data[:length]
	copy(m.data[at+len(block):], tail)
	copy(m.data[at:], block)
	return true
}

func integer(field []byte, bigEndian bool) (value uint64) {
	for i, b := range field {
		if bigEndian {
			i = len(field) - 1 - i
		}
		value |= uint64(b) << (8 * i)
	}
	return value
}

func putInteger(field []byte, value uint64, bigEndian bool) {
	for i := range field {
		if bigEndian {
			i = len(field) - 1 - i
		}
		field[i] = byte(value)
		value >>= 8
	}
}
