package expr

import (
	"fmt"
	"math"
	"math/bits"

	"symfuzz/internal/interval"
)

const (
	// chunkTerms terms are allocated at once, which makes allocation rare and keeps operands
	// near their users in memory.
	chunkTerms = 512
	// minSlots is the smallest hash table: room for one chunk at half load.
	minSlots = 2 * chunkTerms
)

// Builder makes the terms of one run. It is for one goroutine at a time.
//
// Operands of a binary operator must have equal widths. Breaking that rule, or asking for a
// width outside 1 to 64, is a bug in the caller and panics.
type Builder struct {
	input  []byte
	chunks []*[chunkTerms]Term
	count  uint32
	slots  []uint32 // open addressing by hash; a term's id plus one, or 0; at most half full
}

// NewBuilder returns a Builder whose terms take their values from input. The caller must not
// change input while the terms are in use.
func NewBuilder(input []byte) *Builder {
	return &Builder{input: input, slots: make([]uint32, minSlots)}
}

// Reset starts a new run. It reuses the memory of all earlier terms, which become invalid: to
// keep terms beyond their run, give the next run a new Builder.
func (b *Builder) Reset(input []byte) {
	b.slots = b.slots[:max(minSlots, 1<<bits.Len32(2*b.count))]
	clear(b.slots)
	b.input, b.count = input, 0
}

// Bytes returns the current input.
func (b *Builder) Bytes() []byte { return b.input }

// Len returns how many terms exist, for limiting memory.
func (b *Builder) Len() int { return int(b.count) }

// Const returns the low width bits of value.
func (b *Builder) Const(value uint64, width int) *Term {
	return b.intern(OpConst, width, value&Mask(width), nil, [3]*Term{})
}

// Bool returns the constant condition v.
func (b *Builder) Bool(v bool) *Term { return b.Const(bit(v), 1) }

// Input returns the input's byte at offset. Past the input's end its value is 0.
func (b *Builder) Input(offset int) *Term {
	return b.intern(OpInput, 8, uint64(offset), nil, [3]*Term{})
}

func (b *Builder) unary(op Op, width int, x *Term) *Term {
	return b.intern(op, width, 0, nil, [3]*Term{x})
}

func (b *Builder) binary(op Op, width int, x, y *Term) *Term {
	sameWidth(x, y)
	return b.intern(op, width, 0, nil, [3]*Term{x, y})
}

// intern returns the one term with this structure, or a constant if it has only one value.
func (b *Builder) intern(op Op, width int, imm uint64, table *Table, args [3]*Term) *Term {
	if width < 1 || width > 64 {
		panic(fmt.Sprintf("expr: %v of %d bits", op, width))
	}
	hash := structuralHash(op, width, imm, table, &args)
	wrap := uint64(len(b.slots) - 1)
	slot := hash & wrap
	for ; b.slots[slot] != 0; slot = (slot + 1) & wrap {
		t := b.term(b.slots[slot] - 1)
		if t.hash == hash && t.op == op && t.Width() == width && t.imm == imm && t.args == args {
			return t
		}
	}
	if int(b.count) == len(b.chunks)*chunkTerms {
		b.chunks = append(b.chunks, new([chunkTerms]Term))
	}
	t := b.term(b.count)
	*t = Term{op: op, width: uint8(width), imm: imm, table: table, args: args, hash: hash, id: b.count}
	b.derive(t)
	if op != OpConst && t.Lo == t.Hi {
		return b.Const(t.Lo, width)
	}
	b.count++
	b.slots[slot] = b.count
	if int(b.count)*2 >= len(b.slots) {
		b.grow()
	}
	return t
}

// derive fills in what follows from a term's structure.
func (b *Builder) derive(t *Term) {
	var values [3]uint64
	size, constant := uint64(1), t.op != OpInput
	for i, a := range t.Args() {
		values[i] = a.value
		size += uint64(a.size)
		t.depth = max(t.depth, a.depth+1)
		constant = constant && a.IsConst()
	}
	t.size = uint32(min(size, math.MaxInt32))
	if t.op != OpInput {
		t.value = t.Apply(values[0], values[1], values[2])
	} else if t.imm < uint64(len(b.input)) {
		t.value = uint64(b.input[t.imm])
	}
	if constant {
		t.bounds = bounds{zeros: ^t.value & t.mask(), ones: t.value, Range: interval.Of(t.value, t.value)}
	} else {
		t.bounds = t.inferBounds()
	}
}

func (b *Builder) term(id uint32) *Term { return &b.chunks[id/chunkTerms][id%chunkTerms] }

func (b *Builder) grow() {
	n := 2 * len(b.slots)
	if n <= cap(b.slots) {
		b.slots = b.slots[:n]
		clear(b.slots)
	} else {
		b.slots = make([]uint32, n)
	}
	wrap := uint64(n - 1)
	for id := range b.count {
		slot := b.term(id).hash & wrap
		for b.slots[slot] != 0 {
			slot = (slot + 1) & wrap
		}
		b.slots[slot] = id + 1
	}
}

func structuralHash(op Op, width int, imm uint64, table *Table, args *[3]*Term) uint64 {
	h := Mix(Mix(0, uint64(op)<<8|uint64(width)), imm)
	if table != nil {
		h = Mix(h, table.hash)
	}
	for _, a := range args[:operators[op].arity] {
		h = Mix(h, a.hash)
	}
	return h
}

// Hash mixes a sequence of values.
func Hash(values ...uint64) uint64 {
	h := uint64(len(values))
	for _, v := range values {
		h = Mix(h, v)
	}
	return h
}

// Mix folds v into the hash h, for keys made of several terms. The order matters.
func Mix(h, v uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio: odd, with well-spread bits
	h = (bits.RotateLeft64(h, 23) ^ v + golden) * golden
	h = (h ^ h>>32) * golden
	return h ^ h>>29
}

func sameWidth(x, y *Term) {
	if x.width != y.width {
		panic(fmt.Sprintf("expr: operands of %d and %d bits", x.width, y.width))
	}
}

// ordered gives the operands of a commutative operator one order, with a constant second.
func ordered(x, y *Term) (first, second *Term) {
	sameWidth(x, y)
	if x.IsConst() || !y.IsConst() && x.hash > y.hash {
		return y, x
	}
	return x, y
}

func bit(v bool) uint64 {
	if v {
		return 1
	}
	return 0
}
