package rank

import (
	"math"
	"math/bits"
	"slices"

	"symfuzz/internal/x86"
)

// name identifies an unknown number. Two values with one name differ by a constant. The name 0 is the number 0.
type name uint32

func nameOf(parts ...uint64) name {
	var h uint64
	for _, part := range parts {
		h = (h ^ part ^ h>>29) * 0x9e3779b97f4a7c15
		h++
	}
	return name(h>>32) | 1
}

// The names of the stack pointer at the function's entry, and of the module's load address. All others are odd.
const (
	frameName name = 2
	imageName name = 4
)

// traits says where a number came from, and what has been done to it.
type traits uint16

const (
	loaded     traits = 1 << iota // from memory other than the frame
	fromBytes                     // from loads of one or two bytes, as parsers make
	parsed                        // the result of a function that reads input or converts text
	measured                      // the length of a string
	multiplied                    // scaled, or shifted left
	added                         // the sum of two unknown numbers
	subtracted                    // the difference of two unknown numbers, or one less a constant
	narrowed                      // computed in 32 bits
	signed                        // extended by its sign
	stepped                       // changes with each turn of a loop
	clamped                       // chosen by a conditional move, or a remainder
	integer                       // no pointer
)

// region is what a pointer points into.
type region uint8

const (
	nowhere   region = iota // not known to be a pointer
	elsewhere               // an unknown pointer with an index added
	inFrame
	inImage
	inFixedHeap // allocated in this function, with a constant size
	inHeap      // allocated in this function
)

// address is an exact place in memory.
type address struct {
	base   name
	offset int64
}

// field is a place in memory as other functions would know it: a global variable or array, or else an offset in any object.
type field struct {
	global bool
	offset int64
}

// value is what is known of a register or a word of memory. For a pointer with
// an index added, traits, limit and roots describe the index.
type value struct {
	name   name
	offset int64
	limit  uint64 // the greatest that it can be
	traits traits
	region region
	// argument is 1 for the function's first argument as it was passed, and so on.
	argument uint8
	// roots has the numbers that it was computed from. A test of one counts as a test of it.
	roots [2]name
	// from says where a pointer was loaded from, if hasHome.
	hasHome bool
	from    address
	home    field
}

func constant(n int64) value { return value{offset: n, limit: uint64(n), traits: integer} }

func unknown(n name, t traits, limit uint64) value {
	return value{name: n, traits: t, limit: limit, roots: [2]name{n}}
}

func pointerTo(r region, base name, offset int64) value {
	return value{name: base, offset: offset, region: r}
}

func (v value) is(t traits) bool { return v.traits&t != 0 }
func (v value) constant() bool   { return v.name == 0 }
func (v value) address() address { return address{v.name, v.offset} }

// indexed reports whether v is a pointer with an unknown number added.
func (v value) indexed() bool { return v.region != nowhere && v.roots[0] != 0 }

func maxOf(size int) uint64 { return math.MaxUint64 >> (64 - 8*min(max(size, 1), 8)) }

func saturatedSum(a, b uint64) uint64 {
	if sum, carry := bits.Add64(a, b, 0); carry == 0 {
		return sum
	}
	return math.MaxUint64
}

func saturatedProduct(a, b uint64) uint64 {
	if high, low := bits.Mul64(a, b); high == 0 {
		return low
	}
	return math.MaxUint64
}

// derive returns the result of some operation on two numbers.
func derive(op uint64, a, b value, t traits, limit uint64) value {
	v := value{
		name:   nameOf(op, uint64(a.name), uint64(a.offset), uint64(b.name), uint64(b.offset)),
		traits: (a.traits|b.traits)&^integer | t, limit: limit, roots: a.roots,
	}
	if v.roots[0] == 0 {
		v.roots = b.roots
	} else if b.roots[0] != 0 {
		v.roots[1] = b.roots[0]
	}
	return v
}

func (v value) plusConstant(n int64) value {
	if v.constant() {
		return constant(v.offset + n)
	}
	if v.offset += n; n == 0 {
		return v
	}
	v.argument = 0
	switch {
	case v.region != nowhere:
	case n > 0:
		v.limit = saturatedSum(v.limit, uint64(n))
	default:
		v.traits |= subtracted
	}
	return v
}

func (v value) plus(w value) value {
	switch {
	case w.constant():
		return v.plusConstant(w.offset)
	case v.constant():
		return w.plusConstant(v.offset)
	case w.region != nowhere && v.region == nowhere, v.is(integer) && !w.is(integer):
		v, w = w, v
	}
	base, index := v, w
	base.offset, index.offset = 0, 0
	sum := derive('+', base, index, added|v.traits&w.traits&integer, saturatedSum(v.limit, w.limit))
	sum.offset, sum.region = v.offset+w.offset, v.region
	if !v.is(integer) && !v.indexed() && (v.region != nowhere || w.is(integer)) {
		// A pointer and an index. Should it be a length after all, it is still a sum.
		sum.region = max(v.region, elsewhere)
		sum.traits, sum.limit, sum.roots = w.traits&^integer|added|v.traits&stepped, w.limit, w.roots
		sum.hasHome, sum.home = v.hasHome, v.home
	}
	return sum
}

func (v value) times(w value) value {
	switch {
	case v.constant() && w.constant():
		return constant(v.offset * w.offset)
	case w.constant() && w.offset == 1:
		return v
	case v.constant() && v.offset == 1:
		return w
	}
	return derive('*', v, w, multiplied|integer, saturatedProduct(v.limit, w.limit))
}

// cut returns the low bytes of a value.
func (v value) cut(size int) value {
	if size >= pointerSize {
		return v
	}
	if v.constant() {
		return constant(int64(uint64(v.offset) & maxOf(size)))
	}
	if v.region != inImage {
		v.region, v.hasHome, v.traits, v.limit = nowhere, false, v.traits|integer, min(v.limit, maxOf(size))
	}
	return v
}

// either returns a value that stands for both, under a new name if they differ.
func either(a, b value, n name) value {
	if a == b {
		return a
	}
	v := unknown(n, (a.traits|b.traits)&^integer|a.traits&b.traits&integer, max(a.limit, b.limit))
	if a.name == b.name && a.offset == b.offset {
		a.traits, a.limit = v.traits, v.limit
		return a
	}
	if a.region == b.region && a.region != nowhere {
		if v.region = a.region; !a.indexed() && !b.indexed() {
			v.roots = [2]name{}
		}
	}
	return v
}

const (
	pointerSize = 8
	// maxCells and maxFreed bound a state. The oldest are forgotten.
	maxCells = 40
	maxFreed = 8
)

// cell is a word of memory that the function has written.
type cell struct {
	at    address
	value value
}

// nameSet may err toward holding a name.
type nameSet [16]uint64

func (s *nameSet) add(n name)      { s[n>>7%16] |= 1 << (n >> 1 % 64) }
func (s *nameSet) has(n name) bool { return s[n>>7%16]&(1<<(n>>1%64)) != 0 }

// state is what is known before an instruction.
type state struct {
	regs   [x86.R15 + 1]value
	cells  []cell
	tested nameSet // on every path here
	freed  []freed // on some path here
}

func (s *state) copyFrom(other *state) {
	s.regs, s.tested = other.regs, other.tested
	s.cells, s.freed = append(s.cells[:0], other.cells...), append(s.freed[:0], other.freed...)
}

func (s *state) cellAt(at address) int {
	for i := range s.cells {
		if s.cells[i].at == at {
			return i
		}
	}
	return -1
}

func (s *state) store(at address, v value) {
	if i := s.cellAt(at); i >= 0 {
		s.cells[i].value = v
		return
	}
	if len(s.cells) == maxCells {
		s.cells = slices.Delete(s.cells, 0, 1)
	}
	s.cells = append(s.cells, cell{at, v})
}

func (s *state) test(v value) {
	for _, n := range [...]name{v.name, v.roots[0], v.roots[1]} {
		if n != 0 {
			s.tested.add(n)
		}
	}
}

// checked reports whether every path has compared a number, or what it was computed from, with something.
func (s *state) checked(v value) bool {
	return v.is(clamped) || v.region == nowhere && s.tested.has(v.name) ||
		s.tested.has(v.roots[0]) && (v.roots[1] == 0 || s.tested.has(v.roots[1]))
}

// join merges the state of another path into the start of a block.
func (s *state) join(other *state, block uint64, backward bool) {
	var stillChecked []name
	merge := func(mine, theirs *value, place uint64) {
		if *mine == *theirs {
			return
		}
		v := either(*mine, *theirs, nameOf(block, place))
		switch {
		case v.name == mine.name && v.name == theirs.name && v.offset == theirs.offset:
		case backward && (mine.name == theirs.name || theirs.is(added)):
			v.traits, v.limit, v.roots = v.traits|stepped, math.MaxUint64, [2]name{v.name}
		case (mine.constant() || s.checked(*mine)) && (theirs.constant() || other.checked(*theirs)):
			stillChecked = append(stillChecked, v.name)
		}
		*mine = v
	}
	for i := range s.regs {
		merge(&s.regs[i], &other.regs[i], uint64(i))
	}
	s.cells = slices.DeleteFunc(s.cells, func(c cell) bool { return other.cellAt(c.at) < 0 })
	for i := range s.cells {
		c := &s.cells[i]
		merge(&c.value, &other.cells[other.cellAt(c.at)].value, uint64(nameOf(uint64(c.at.base), uint64(c.at.offset))))
	}
	// Names stand for other numbers in the next turn of a loop, so neither tests nor frees carry over.
	if !backward {
		for i := range s.tested {
			s.tested[i] &= other.tested[i]
		}
		for _, f := range other.freed {
			if len(s.freed) < maxFreed && !slices.Contains(s.freed, f) {
				s.freed = append(s.freed, f)
			}
		}
	}
	for _, n := range stillChecked {
		s.tested.add(n)
	}
}
