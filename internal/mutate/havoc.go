// Package mutate makes random variants of inputs, as AFL++'s havoc stage does.
package mutate

import (
	"bytes"
	"math"
	"slices"

	"symfuzz/internal/technique"
)

// MaxInputSize is the longest input that is run. It is AFL++'s limit too.
const MaxInputSize = 1 << 20

// maxDelta is the most that an arithmetic mutation adds or subtracts, as in AFL.
const maxDelta = 35

// locality keeps two stacks of mutations in three near the change that made the input worth keeping:
// the program evidently reads those bytes, and they are not a header that it insists on.
var locality = technique.New("locality")

// localReach takes in the neighbouring fields.
const localReach = 8

// SiteBytes keeps half of the stacks within a subject's site bytes.
var SiteBytes = [sources]technique.Set{Probed: technique.New("probed-bytes"), Traced: technique.New("traced-bytes")}

// textual changes a text mostly by characters, where other inputs are changed by bits and integers.
var textual = technique.New("text")

// growthAllowance is how far past Havoc.MaxLength a mutation may go whose point is its length.
const growthAllowance = 2048

// Havoc makes variants of an input. It reuses its buffers, so it seldom allocates.
type Havoc struct {
	*Rand
	Disabled      technique.Set
	MaxLength     int        // an input does not grow beyond this
	Donor         *Subject   // another input, to splice from
	Pioneers      []*Subject // of a dialogue: the texts that were the first to take an edge
	Dictionary    [][]byte   // the user's
	SiteConstants [][]byte   // those of them that are in the targets' functions
	Constants     [][]byte   // what the program compares its data with

	subject   *Subject
	text      bool
	siteBytes []Span // as they lie in data
	window    Span   // where the next mutation goes
	data      []byte // the input being mutated
	scratch   []byte // a block on its way from one place in data to another
	used      technique.Set
}

// NewHavoc returns a mutator that draws from r.
func NewHavoc(r *Rand) *Havoc {
	return &Havoc{Rand: r, data: make([]byte, 0, MaxInputSize), scratch: make([]byte, 0, MaxInputSize)}
}

// mutation changes m.data, and reports false when it cannot apply.
type mutation func(m *Havoc) bool

// binaryMutations and textMutations hold each mutation as many times as its weight. In binary inputs,
// those that keep the length weigh more, since they leave a format's offsets and length fields valid.
var binaryMutations, textMutations = func() (binary, text []mutation) {
	for _, row := range []struct {
		binary, text int
		apply        mutation
	}{
		{6, 3, (*Havoc).flipBit},
		{10, 4, (*Havoc).randomByte},
		{10, 2, (*Havoc).addToInteger},
		{10, 2, (*Havoc).interestingInteger},
		{1, 1, (*Havoc).swapBytes},
		{2, 3, (*Havoc).changeNumber},
		{4, 3, (*Havoc).overwriteBlock},
		{1, 1, (*Havoc).overwriteRun},
		{4, 2, (*Havoc).overwriteFromDonor},
		{5, 5, (*Havoc).overwriteToken},
		{4, 5, (*Havoc).deleteBlock},
		{3, 3, (*Havoc).insertBlock},
		{1, 2, (*Havoc).repeatBlock},
		{2, 2, (*Havoc).insertRun},
		{3, 3, (*Havoc).insertFromDonor},
		{3, 6, (*Havoc).insertToken},
		{1, 1, (*Havoc).spliceTail},
		{1, 2, (*Havoc).truncate},
		{0, 4, (*Havoc).overwriteCharacter},
		{0, 6, (*Havoc).insertCharacter},
		{1, 2, (*Havoc).extremeNumber},
		{1, 14, (*Havoc).moveFragment},
		{0, 7, (*Havoc).moveLines},
	} {
		binary = append(binary, slices.Repeat([]mutation{row.apply}, row.binary)...)
		text = append(text, slices.Repeat([]mutation{row.apply}, row.text)...)
	}
	return binary, text
}()

// Take chooses the input to mutate.
func (m *Havoc) Take(s *Subject) { m.subject, m.text = s, IsText(s.Data) && m.Disabled&textual == 0 }

// Mutate returns the input after a stack of random mutations, and the techniques among them. The result is valid until the next call.
func (m *Havoc) Mutate() ([]byte, technique.Set) {
	m.reset()
	if m.text && len(m.Pioneers) > 0 && m.OneIn(sessionPeriod) && bytes.IndexByte(m.data, '\n') >= 0 && m.uses(lines) {
		m.addSession()
		return m.data, m.used
	}
	if !m.chooseSiteBytes() && len(m.subject.Changed) > 0 && !m.OneIn(3) {
		m.uses(locality)
	}
	mutations := binaryMutations
	if m.text && m.uses(textual) {
		mutations = textMutations
	}
	for left := m.stackHeight(); left > 0; {
		m.chooseWindow()
		if before := m.used; choose(m.Rand, mutations)(m) {
			left--
		} else {
			m.used = before
		}
	}
	return m.data, m.used
}

// Splice is like Mutate, but its one change is a block of other data.
func (m *Havoc) Splice(from []byte) ([]byte, technique.Set) {
	m.reset()
	m.chooseSiteBytes()
	if m.chooseWindow(); m.OneIn(2) {
		m.insert(m.block(from))
	} else {
		m.overwrite(m.fit(m.block(from)))
	}
	return m.data, m.used
}

func (m *Havoc) reset() {
	m.data, m.siteBytes, m.used = append(m.data[:0], m.subject.Data...), m.siteBytes[:0], 0
}

// chooseSiteBytes reports whether the mutant's changes go to the bytes that flow to a site. Half do, if those are known.
func (m *Havoc) chooseSiteBytes() bool {
	sets, source := &m.subject.SiteBytes, Probed
	if len(sets[Probed]) == 0 || len(sets[Traced]) > 0 && m.OneIn(2) {
		source = Traced
	}
	if len(sets[source]) > 0 && m.OneIn(2) && m.uses(SiteBytes[source]) {
		m.siteBytes = append(m.siteBytes, sets[source]...)
	}
	return len(m.siteBytes) > 0
}

// uses counts a technique among the mutant's, unless it is off.
func (m *Havoc) uses(t technique.Set) bool {
	m.used |= t &^ m.Disabled
	return m.Disabled&t == 0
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

func (m *Havoc) overwriteBlock() bool     { return m.overwrite(m.fit(m.block(m.data))) }
func (m *Havoc) overwriteRun() bool       { return m.overwrite(m.fit(m.run(len(m.data)))) }
func (m *Havoc) overwriteFromDonor() bool { return m.overwrite(m.fit(m.block(m.Donor.Data))) }
func (m *Havoc) overwriteToken() bool     { return m.overwrite(m.token()) }
func (m *Havoc) insertBlock() bool        { return m.insert(m.block(m.data)) }
func (m *Havoc) insertRun() bool          { return m.insert(m.run(m.MaxLength - len(m.data))) }
func (m *Havoc) insertFromDonor() bool    { return m.insert(m.block(m.Donor.Data)) }
func (m *Havoc) insertToken() bool        { return m.insert(m.token()) }

func (m *Havoc) deleteBlock() bool {
	n := len(m.fit(m.data[:m.blockLength(len(m.data))]))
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
	at := m.Below(min(len(m.data), len(m.Donor.Data)))
	return at > 0 && m.replace(at, len(m.data)-at, m.Donor.Data[at:])
}

func (m *Havoc) chooseWindow() {
	switch {
	case len(m.siteBytes) > 0:
		// The longer of two evens out the chances of their bytes.
		m.window = choose(m.Rand, m.siteBytes)
		if other := choose(m.Rand, m.siteBytes); other.Len() > m.window.Len() {
			m.window = other
		}
	case m.used&locality != 0:
		m.window = m.subject.Around(choose(m.Rand, m.subject.Changed), localReach)
	default:
		m.window = Span{0, len(m.data)}
	}
}

// fit cuts a block so that it leaves the bytes around a window of site bytes as they are.
func (m *Havoc) fit(block []byte) []byte {
	if len(m.siteBytes) > 0 {
		return block[:min(len(block), m.window.Len())]
	}
	return block
}

// offset returns where to change n bytes of the input.
func (m *Havoc) offset(n int) int {
	last := len(m.data) - n
	return m.between(min(m.window.Start, last), min(max(m.window.Start, m.window.End-n), last))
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
	case len(m.SiteConstants) > 0 && m.OneIn(4) && m.uses(siteConstants):
		return choose(m.Rand, m.SiteConstants)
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
	return len(m.data)-n+len(block) <= max(m.MaxLength, len(m.data)) && m.grow(at, n, block)
}

// grow is replace for a block whose point is its length.
func (m *Havoc) grow(at, n int, block []byte) bool {
	length := len(m.data) - n + len(block)
	if length > max(min(m.MaxLength+growthAllowance, MaxInputSize), len(m.data)) {
		return false
	}
	m.siteBytes = moved(m.siteBytes, Span{at, at + n}, len(block))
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
