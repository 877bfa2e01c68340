// Package expr has bit-vector terms of 1 to 64 bits over the bytes of an input.
//
// A Builder makes terms. It folds and simplifies as it goes, and returns the same pointer for
// the same structure, so == compares terms. Every term knows its value under the current input
// and bounds that hold under any input. A condition is a term of one bit.
//
// Shifts by a constant, masks and zero extension have no operators of their own: they become
// OpExtract and OpConcat, so that a value taken apart and put together again is the same term.
package expr

import (
	"fmt"
	"strings"

	"symfuzz/internal/interval"
)

// Term is an immutable node of an expression graph. It is valid until its Builder is reset.
type Term struct {
	args  [3]*Term // nil past the operator's arity
	table *Table   // OpLookup only
	imm   uint64   // see Imm
	value uint64
	hash  uint64
	bounds
	id, size, depth uint32
	op              Op
	width           uint8
}

// Op returns the term's operator.
func (t *Term) Op() Op { return t.op }

// Width returns the number of bits, from 1 to 64.
func (t *Term) Width() int { return int(t.width) }

// Args returns the operands. The caller must not change them.
func (t *Term) Args() []*Term { return t.args[:operators[t.op].arity] }

// Arg returns operand i, or nil when the operator has fewer.
func (t *Term) Arg(i int) *Term { return t.args[i] }

// Imm returns the value of an OpConst, the offset of an OpInput, the lowest bit of an OpExtract
// or the Rounding of an OpFRound.
func (t *Term) Imm() uint64 { return t.imm }

// Table returns the table of an OpLookup.
func (t *Term) Table() *Table { return t.table }

// Value returns the term's value under the Builder's input, zero-extended.
func (t *Term) Value() uint64 { return t.value }

// IsConst reports whether the term depends on no input byte.
func (t *Term) IsConst() bool { return t.op == OpConst }

// ID numbers the terms of one Builder densely from 0. Operands come before their users.
func (t *Term) ID() int { return int(t.id) }

// Hash depends on the term's structure alone, so it is the same across runs, inputs and processes.
func (t *Term) Hash() uint64 { return t.hash }

// Size counts the nodes of the term as a tree, saturating. Shared operands count each time, so
// Depth is the better measure of a hash-like computation.
func (t *Term) Size() int { return int(t.size) }

// Depth is the length of the longest chain of operators; a leaf has 0.
func (t *Term) Depth() int { return int(t.depth) }

// Range returns inclusive unsigned bounds that hold under every input.
func (t *Term) Range() interval.Range { return t.bounds.Range }

// KnownBits returns the bits that are 0, and those that are 1, under every input.
func (t *Term) KnownBits() (zeros, ones uint64) { return t.zeros, t.ones }

func (t *Term) is(value uint64) bool { return t.op == OpConst && t.imm == value }

func (t *Term) mask() uint64 { return Mask(t.Width()) }

// Mask returns the value with the low width bits set.
func Mask(width int) uint64 { return interval.Top(width) }

// Signed reads the low width bits of v as a two's complement number.
func Signed(v uint64, width int) int64 {
	shift := uint(64-width) & 63
	return int64(v<<shift) >> shift
}

// printedDepth keeps String short: a graph with sharing can be exponentially large as a tree.
const printedDepth = 8

// String shows the top of the term, for people.
func (t *Term) String() string {
	var s strings.Builder
	t.format(&s, printedDepth)
	return s.String()
}

func (t *Term) format(s *strings.Builder, depth int) {
	switch {
	case t.op == OpConst:
		fmt.Fprintf(s, "%#x:%d", t.imm, t.width)
	case t.op == OpInput:
		fmt.Fprintf(s, "in[%d]", t.imm)
	case depth == 0:
		s.WriteString("...")
	default:
		fmt.Fprintf(s, "(%v:%d", t.op, t.width)
		if t.op == OpExtract || t.op == OpFRound {
			fmt.Fprintf(s, "@%d", t.imm)
		}
		for _, a := range t.Args() {
			s.WriteByte(' ')
			a.format(s, depth-1)
		}
		s.WriteByte(')')
	}
}
