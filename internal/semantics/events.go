package semantics

import (
	"bytes"
	"slices"

	"symfuzz/internal/expr"
)

// Listener hears what a run does with symbolic values. During a call the machine stands
// before the instruction or function concerned. The exceptions come just after it:
// the events of scanf, and the pin of a length that was passed to read or fread.
//
// The path condition is made of each Branch, Jump and Assumption. The other events add nothing
// to it: they are places to ask for a bug, or hints.
type Listener interface {
	// Tracked is asked as each input byte arrives in memory. False leaves it concrete.
	Tracked(offset int) bool
	Branch(Branch)
	Jump(Jump)
	Assume(Assumption)
	Access(Access)
	Divide(Division)
	Number(Number)
	Keyword(Keyword)
	// Breakpoint is called before the instruction at a breakpoint. That instruction's
	// Access follows, even if it is concrete.
	Breakpoint(addr uint64)
	Concretize(Concretization)
}

// Ignore is a Listener that tracks every byte and ignores every event. It is for embedding.
type Ignore struct{}

func (Ignore) Tracked(int) bool          { return true }
func (Ignore) Branch(Branch)             {}
func (Ignore) Jump(Jump)                 {}
func (Ignore) Assume(Assumption)         {}
func (Ignore) Access(Access)             {}
func (Ignore) Divide(Division)           {}
func (Ignore) Number(Number)             {}
func (Ignore) Keyword(Keyword)           {}
func (Ignore) Breakpoint(uint64)         {}
func (Ignore) Concretize(Concretization) {}

// Site is where an event happened.
type Site struct {
	// PC is the instruction's guest address. In a modelled function it lies inside the call.
	PC uint64
	// Function is the C name of the modelled function, or empty.
	Function string
}

// Range is a run of input bytes.
type Range struct{ Offset, Len int }

// Branch is a choice that depends on the input. For one made inside a modelled
// function, Taken and Untaken are both the return address.
type Branch struct {
	Site
	// Cond holds on this run.
	Cond           *expr.Term
	Taken, Untaken uint64
}

// Jump is an indirect jump, call or return whose destination depends on the input.
// The path goes on under Target == Taken; no Assumption repeats that.
type Jump struct {
	Site
	Target *expr.Term
	Taken  uint64
	Call   bool
	// Others lists the other values that Target can have, when it comes from a table.
	Others []uint64
}

// AssumptionKind says why an assumption was made.
type AssumptionKind uint8

// The kinds of assumption.
const (
	PinAddress AssumptionKind = iota // an address keeps its value
	PinLength                        // a length keeps its value
	PinValue                         // another operand keeps its value, such as a system call's
	InTable                          // an index stays within the table that was read
	Shape                            // a byte stays a digit, a delimiter, a terminator or none of them
)

// Assumption is a condition under which later terms are exact. It is reported once a run.
type Assumption struct {
	Site
	// Cond holds on this run.
	Cond *expr.Term
	Kind AssumptionKind
	// Pinned is the term that a pin fixes. It stays symbolic, so that a query
	// which leaves the pin out can still ask about it.
	Pinned *expr.Term
	// Covers holds the input bytes that a pinned length measured, if they are known.
	Covers Range
}

// Access is a use of memory whose address, size or object's size depends on the input.
// It comes before the pins that it causes. Both terms have 64 bits.
type Access struct {
	Site
	Addr, Size *expr.Term
	Write      bool
}

// Division is an integer division that another input might make trap.
type Division struct {
	Site
	Divisor *expr.Term
	// Overflow is the condition that the quotient does not fit.
	Overflow *expr.Term
}

// Number is text from the input that was converted to a number. The solver can
// shorten it with leading zeros, but it takes Pad to make room for a longer one.
type Number struct {
	Site
	Value *expr.Term
	// Digits leaves out any sign, base prefix and fraction.
	Digits Range
	Base   int
	// Signed says that a sign is written before the number. It may be solved as either one.
	Signed bool
}

// Pad returns input with the same number written in at least the given count of digits,
// and with a sign if one is asked for. It returns nil if that changes nothing.
func (n Number) Pad(input []byte, digits int, sign bool) []byte {
	padding := bytes.Repeat([]byte{'0'}, max(0, digits-n.Digits.Len))
	if sign && !n.Signed && n.Base == 10 {
		padding = slices.Insert(padding, 0, '+')
	}
	if len(padding) == 0 {
		return nil
	}
	return slices.Concat(input[:n.Digits.Offset], padding, input[n.Digits.Offset:])
}

// Keyword is a string from the input that was compared with a constant. If their lengths
// differ, changing bytes in place cannot make the two equal once the string's end is fixed.
type Keyword struct {
	Site
	Have Range
	Want []byte
}

// Apply returns input with the string replaced by the constant.
func (k Keyword) Apply(input []byte) []byte {
	return slices.Concat(input[:k.Have.Offset], k.Want, input[k.Have.Offset+k.Have.Len:])
}

// Concretization is a loss of symbolic data, for which no constraint is added.
type Concretization struct {
	Site
	// What is the instruction's mnemonic, or the reason.
	What string
}
