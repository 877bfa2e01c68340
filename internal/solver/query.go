package solver

import (
	"time"

	"symfuzz/internal/expr"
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
	// Budget limits the time. Zero means DefaultBudget.
	Budget time.Duration
	// Strict forbids dropping constraints, so that the answer is never optimistic.
	Strict bool
	// Cheap keeps to the built-in stages, which give up within milliseconds.
	Cheap bool
}

// DefaultBudget is the time for a query that names none.
const DefaultBudget = time.Second

// Status says what became of a query.
type Status uint8

// The statuses.
const (
	Unknown Status = iota // no answer within the budget
	Sat                   // Answer.Input meets the goal
	Unsat                 // proved to have no answer
)

func (s Status) String() string {
	return [...]string{Unknown: "unknown", Sat: "sat", Unsat: "unsat"}[s]
}

// Answer is the outcome of a query.
type Answer struct {
	Status Status
	// Stage is the stage that decided, unless Status is Unknown.
	Stage Stage
	// Input is a changed copy of the path's input, when Status is Sat. It is longer only if the
	// terms mention bytes past the end. It has been checked by evaluating the terms.
	Input []byte
	// Changed has the offsets at which Input differs, in ascending order.
	Changed []int
	// Optimistic says that Input meets the goal but breaks some of the path's constraints, so
	// only a replay can tell where it leads.
	Optimistic bool
}
