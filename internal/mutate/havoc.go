// Package mutate makes random variants of inputs, as AFL++'s havoc stage does.
package mutate

import (
	"math"
	"strconv"

	"symfuzz/internal/technique"
)

// MaxInputSize is the longest input that is run. It is AFL++'s limit too.
const MaxInputSize = 1 << 20

// maxDelta is the most that an arithmetic mutation adds or subtracts, as in AFL.
const maxDelta = 35

// locality keeps two stacks of mutations in three near the change that made the input worth keeping:
// the program evidently reads those bytes, and they are not a header that it insists on.
var locality = technique.New("locality")

// Havoc makes variants of an input. It reuses its buffers, so it never allocates.
type Havoc struct {
	*Rand
	Disabled   technique.Set
	MaxLength  int      // an input does not grow beyond this
	Changed    Span     // where the input differs from the one that it came from
	Donor      []byte   // another input, to splice from
	Dictionary [][]byte // the user's
	Constants  [][]byte // what the program compares its data with

	data    []byte // the input being mutated
	scratch []byte // a block on its way from one place in data to another
	used    technique.Set
}

// NewHavoc returns a mutator that draws from r.
func NewHavoc(r *Rand) *Havoc {
	return &Havoc{Rand: r, data: make([]byte, 0, MaxInputSize), scratch: make([]byte, 0, MaxInputSize)}
}

// mutation changes m.data, and reports false when it cannot apply.
type mutation func(m *Havoc) bool

// mutations holds each mutation as many times as its weight. Those that keep the length weigh
// more, since they leave a format's offsets and length fields valid.
var mutations = func() (all []mutation) {
	for _, row := range []struct {
		weight int
		apply  mutation
	}{
		{6, (*Havoc).flipBit},
		{10, (*Havoc).randomByte},
		{10, (*Havoc).addToInteger},
		{10, (*Havoc).interestingInteger},
		{1, (*Havoc).swapBytes},
		{2, (*Havoc).changeNumber},
		{4, (*Havoc).overwriteBlock},
		{1, (*Havoc).overwriteRun},
		{4, (*Havoc).overwriteFromDonor},
		{5, (*Havoc).overwriteToken},
		{4, (*Havoc).deleteBlock},
		{3, (*Havoc).insertBlock},
		{1, (*Havoc).repeatBlock},
		{2, (*Havoc).insertRun},
		{3, (*Havoc).insertFromDonor},
		{3, (*Havoc).insertToken},
		{1, (*Havoc).spliceTail},
	} {
		for range row.weight {
			all = append(all, row.apply)
		}
	}
	return all
}()

// Mutate returns the input after a stack of random mutations, and the techniques among them. The result is valid until the next call.
func (m *Havoc) Mutate(input []byte) ([]byte, technique.Set) {
	m.data, m.used = append(m.data[:0], input...), 0
	if m.Changed.End > 0 && !m.OneIn(3) {
		m.used = locality &^ m.Disabled
	}
	for left := m.stackHeight(); left > 0; {
		if choose(m.Rand, mutations)(m) {
			left--
		}
	}
	return m.data, m.used
}

// stackHeight is mostly small, since each further mutation is likely to undo the input's progress.
// Long inputs have room for more.
func (m *Havoc) stackHeight() int {
	const shortInput = 256 // a few records
	levels := 2
	if m.OneIn(8) {
		levels = 5
	} else if len(m.data) > shortInput {
		levels = 3
	}
	return 1 << m.Below(levels)
}

func (m *Havoc) flipBit() bool {
	field, ok := m.field(1)
	if ok {
		field[0] ^= 1 << m.Below(8)
	}
	return ok
}

func (m *Havoc) randomByte() bool {
	field, ok := m.field(1)
	if ok {
		field[0] ^= byte(m.between(1, math.MaxUint8))
	}
	return ok
}

func (m *Havoc) swapBytes() bool {
	a, ok := m.field(1)
	if ok {
		b, _ := m.field(1)
		a[0], b[0] = b[0], a[0]
	}
	return ok
}

// integerWidths lists the sizes of integer fields, by how common they are in file formats.
var integerWidths = []int{1, 1, 1, 1, 2, 2, 2, 4, 4, 8}

func (m *Havoc) addToInteger() bool {
	field, ok := m.field(choose(m.Rand, integerWidths))
	if ok {
		bigEndian := m.OneIn(2)
		putInteger(field, integer(field, bigEndian)+uint64(m.delta()), bigEndian)
	}
	return ok
}

func (m *Havoc) interestingInteger() bool {
	field, ok := m.field(choose(m.Rand, integerWidths))
	if ok {
		putInteger(field, m.interesting(len(field)), m.OneIn(2))
	}
	return ok
}

// delta returns a small step up or down.
func (m *Havoc) delta() int {
	step := m.between(1, choose(m.Rand, []int{2, 8, maxDelta}))
	if m.OneIn(2) {
		return -step
	}
	return step
}

// interesting returns a value at which code on integers of that many bytes tends to go wrong.
func (m *Havoc) interesting(width int) uint64 {
	nearby := uint64(m.between(-1, 1))
	switch m.Below(8) {
	case 0:
		return 0
	case 1:
		return nearby
	case 2:
		return uint64(m.Below(maxDelta))
	case 3:
		return -uint64(m.Below(maxDelta))
	case 4:
		return 1<<(8*m.between(1, width)-1) + nearby // where a sign changes
	case 5:
		return choose(m.Rand, []uint64{10, 100, 1000, 10000, uint64(len(m.data))}) + nearby
	default:
		return 1<<m.Below(8*width) + nearby
	}
}

// changeNumber rewrites a number that is spelled in decimal digits.
func (m *Havoc) changeNumber() bool {
	const maxDigits = 18 // fit an int64
	const reach = 256    // bounds the search in long binary inputs
	start := m.Below(len(m.data))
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
	return m.replace(start, end-start, strconv.AppendInt(m.scratch[:0], value, 10))
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (m *Havoc) overwriteBlock() bool     { return m.overwrite(m.block(m.data)) }
func (m *Havoc) overwriteRun() bool       { return m.overwrite(m.run(len(m.data))) }
func (m *Havoc) overwriteFromDonor() bool { return m.overwrite(m.block(m.Donor)) }
func (m *Havoc) overwriteToken() bool     { return m.overwrite(m.token()) }
func (m *Havoc) insertBlock() bool        { return m.insert(m.block(m.data)) }
func (m *Havoc) insertRun() bool          { return m.insert(m.run(m.MaxLength - len(m.data))) }
func (m *Havoc) insertFromDonor() bool    { return m.insert(m.block(m.Donor)) }
func (m *Havoc) insertToken() bool        { return m.insert(m.token()) }

func (m *Havoc) deleteBlock() bool {
	n := m.blockLength(len(m.data))
	return n > 0 && m.resize(m.offset(n), n, nil)
}

// repeatBlock follows a block with copies of itself, which multiplies a record or deepens a nesting.
func (m *Havoc) repeatBlock() bool {
	n := m.blockLength(min(len(m.data), m.MaxLength-len(m.data)))
	if n == 0 {
		return false
	}
	at := m.offset(n)
	copies := m.scratch[:0]
	for range m.blockLength((m.MaxLength - len(m.data)) / n) {
		copies = append(copies, m.data[at:at+n]...)
	}
	return m.resize(at, 0, copies)
}

// spliceTail joins the start of the input to the rest of the donor.
func (m *Havoc) spliceTail() bool {
	at := m.Below(min(len(m.data), len(m.Donor)))
	return at > 0 && m.replace(at, len(m.data)-at, m.Donor[at:])
}

// offset returns where to change n bytes of the input.
func (m *Havoc) offset(n int) int {
	const reach = 8 // takes in the neighbouring fields
	last := len(m.data) - n
	if m.used&locality != 0 {
		return m.between(min(max(m.Changed.Start-reach, 0), last), min(m.Changed.End+reach, last))
	}
	return m.between(0, last)
}

// field returns n bytes of the input at a random place.
func (m *Havoc) field(n int) ([]byte, bool) {
	if n == 0 || n > len(m.data) {
		return nil, false
	}
	at := m.offset(n)
	return m.data[at : at+n], true
}

// blockLength returns a length from 1 to most, mostly a short one, or 0 when there is none.
func (m *Havoc) blockLength(most int) int {
	if most <= 0 {
		return 0
	}
	return m.between(1, min(most, choose(m.Rand, []int{4, 8, 16, 16, 32, 32, 128, 4096})))
}

// block returns a copy of a random part of from.
func (m *Havoc) block(from []byte) []byte {
	n := m.blockLength(len(from))
	at := m.between(0, len(from)-n)
	return append(m.scratch[:0], from[at:at+n]...)
}

// run returns a block of random bytes, or of one byte repeated.
func (m *Havoc) run(most int) []byte {
	run := m.scratch[:m.blockLength(most)]
	fill, random := byte(m.interesting(1)), m.OneIn(3)
	if field, ok := m.field(1); ok && m.OneIn(2) {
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

// token prefers the user's words, two to one.
func (m *Havoc) token() []byte {
	automatic := len(m.Constants) > 0 && m.Disabled&autoDictionary == 0
	switch {
	case len(m.Dictionary) > 0 && (!automatic || !m.OneIn(3)):
		return choose(m.Rand, m.Dictionary)
	case automatic:
		m.used |= autoDictionary
		return choose(m.Rand, m.Constants)
	}
	return nil
}

func (m *Havoc) overwrite(with []byte) bool {
	field, ok := m.field(len(with))
	copy(field, with)
	return ok
}

func (m *Havoc) insert(block []byte) bool {
	return len(block) > 0 && m.resize(m.offset(0), 0, block)
}

// replace puts a block, which must not be part of m.data, in place of the n bytes at an offset.
func (m *Havoc) replace(at, n int, block []byte) bool {
	length := len(m.data) - n + len(block)
	if length > max(m.MaxLength, len(m.data)) {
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
