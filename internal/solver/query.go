package solver

import (
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// Query asks for an input that follows the start of a path and then meets a goal. All its terms
// come from the Builder that made the path's.
type Query struct {
	Path *Path
	// Prefix is how many of the path's constraints apply, from the first.
	Prefix int
	// Goal is the condition to make true.
	Goal *expr.Term

	// Prefer lists extra conditions, best first. The answer meets the first that can be met too.
	Prefer []*expr.Term
	// Ignore, if set, leaves out the constraints whose indexes it reports.
	Ignore func(constraint int) bool
	// Frozen, if set, reports the offsets of the bytes that must keep their values.
	Frozen func(offset int) bool
	// Timeout is by the clock. The built-in stages have limits of work, and seldom meet it.
	Timeout time.Duration
	// Optimistic allows an answer to the goal alone, if the path has none.
	Optimistic bool
	// Cheap keeps to the built-in stages, which give up within milliseconds.
	Cheap bool
}

// Status says what became of a query.
type Status uint8

// The statuses.
const (
	Unknown Status = iota // no answer in time
	Sat                   // Answer.Input meets the goal
	Unsat                 // proved to have no answer
)

func (s Status) String() string {
	return [...]string{Unknown: "unknown", Sat: "sat", Unsat: "unsat"}[s]
}

// Answer is the outcome of a query.
type Answer struct {
	Status Status
	// By has the stage that decided and its methods, unless Status is Unknown.
	By   technique.Set
	Work time.Duration
	// Input is a changed copy of the path's input, when Status is Sat. It is longer only if the
	// terms mention bytes past the end. It has been checked by evaluating the terms.
	Input []byte
	// Changed has the offsets at which Input differs, in ascending order.
	Changed []int
	// Optimistic says that Input meets the goal but may break the path's constraints, so
	// only a replay can tell where it leads.
	Optimistic bool
}
