// Package trace runs an input concolically, and records the conditions that it meets and what it does at the targets.
package trace

import (
	"math/bits"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/mutate"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/goal"
)

// NoTarget stands for any bug, in a search that has no target to aim at.
const NoTarget = -1

// Trace is what one concolic run did. Asking for its terms makes more, so it is for one goroutine at a time.
type Trace struct {
	Input     []byte
	TrackFrom int // earlier bytes stayed concrete
	Terms     *expr.Builder
	Path      *solver.Path // the conditions of Steps
	Steps     []Step

	Hazards  []Hazard
	Visits   []Visit
	Numbers  []semantics.Number
	Keywords []Keyword

	// Cut says that the run outgrew a limit and ended concretely, and Starved that this was only its parent's lower one.
	Cut, Starved bool
	Failed       bool // it ended in an error
	Work         time.Duration
	// Interpreted counts the instructions that did not run translated.
	Interpreted uint64

	turns uint64 // of its longest loop, if it ended by itself
	spans []mutate.Span
}

// Event places something between the steps of a trace.
type Event struct {
	*Context
	At int // the count of earlier steps
}

// Step is one condition of the path: a branch, unless it has a jump or an assumption.
type Step struct {
	*Context
	Cond *expr.Term
	// Way is where the run went, and Other where a branch did not. A step that leads to no code of its own has no address there.
	Way, Other uint64
	Jump       *semantics.Jump
	Assumed    *semantics.Assumption
}

// IsBranch reports whether the step is neither a jump nor an assumption.
func (s Step) IsBranch() bool { return s.Jump == nil && s.Assumed == nil }

// LeadsToCode reports whether one of the step's ways is an address.
func (s Step) LeadsToCode(way uint64) bool { return s.Assumed == nil && way > positiveWay }

// IsOwnChoice reports whether the step is a branch or jump in the program's own code.
func (s Step) IsOwnChoice() bool { return s.LeadsToCode(s.Way) && !s.InRuntime }

// IsPin reports whether the step fixes a value that the run needed concretely.
func (s Step) IsPin() bool { return s.Assumed != nil && s.Assumed.Pinned != nil }

// Hazard is an instruction at a site that another input might make fail.
type Hazard struct {
	Event
	Target int
	Kind   HazardKind
	// Operands hashes the terms concerned.
	Operands uint64
	// Text is the input's bytes that decide how much a string function copies, if it is one.
	Text  mutate.Span
	Goals func() []goal.Goal
}

// HazardKind tells apart the hazards at one place, such as the two ends of a copy.
type HazardKind uint64

// The kinds of hazard.
const (
	Read HazardKind = iota
	Write
	Division
)

// Visit is an arrival at a target's last site, after the others.
type Visit struct {
	Event
	Target int
}

// Keyword is a comparison of a word of the input with a constant.
type Keyword struct {
	Event
	semantics.Keyword
}

// everyTurn is how many times in a row a place is worth a look: enough for a short header's fields or a few records.
const everyTurn = 12

// WorthATurn bounds loops. It picks the first turns, and after them one at each doubling.
func WorthATurn(turn int) bool { return turn <= everyTurn || bits.OnesCount(uint(turn)) == 1 }
