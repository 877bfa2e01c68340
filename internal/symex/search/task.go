package search

import (
	"symfuzz/internal/corpus"
	"symfuzz/internal/expr"
	"symfuzz/internal/symex/goal"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// Task is one thing to try. It has a seed, an edit or goals.
type Task struct {
	Kind technique.Set
	// By has the kind, and the techniques that had a part in ranking the task.
	By technique.Set
	// ID is the same for the same question at the end of the same path, in any process.
	ID uint64

	Seed      *corpus.Entry
	TrackFrom int // for a seed

	From *Run
	At   int           // the count of its steps that come before the goal
	Edit func() []byte // returns nil if it comes to nothing
	// Untraced says that the edited input is too long to build on.
	Untraced bool
	Goals    func() []goal.Goal // alternatives, the best first
	// Choice is what the task wants the run to do. It has no context if the task asks for a bug.
	Choice Choice

	// Retries counts the times that it has come back for more time, and Turn numbers it among those of its group that were done.
	Retries, Turn int

	group  uint64  // is shared by the tasks that try the same thing at the same place
	cost   float64 // ranks it, the lowest first; the sum of the costs in cost.go
	target int     // that it was ranked for
	// richness counts the distinct choices before it. Of two equal tasks the richer goes
	// first, since it has built up more of the program's state.
	richness int
	// The rest has the parts of the cost that change as the search goes on.
	novelty novelty
	covered func() bool // an input of the corpus makes the choice, or it leads to no code of its own
	matches *expectedMatches
}

// IsFamiliar reports whether a run has made the task's choice in the same state.
func (t *Task) IsFamiliar() bool { return t.novelty == familiar }

// Run is an input's trace, and its plain run.
type Run struct {
	*trace.Trace
	Entry *corpus.Entry

	busy  bool // a worker has a task of it
	holds int  // counts its tasks in the queue
}

// size measures a trace's memory in terms, with a builder's first chunk and the tasks.
func size(tr *trace.Trace) int { return 700 + tr.Terms.Len() + len(tr.Steps) }

// Choice is one way to go on from a context.
type Choice struct {
	*trace.Context
	Way   uint64
	state uint64 // hashes the set of earlier choices, and stands in for the program's state
}

// key identifies the choice among those with the same callers.
func (c Choice) key() uint64 { return expr.Hash(c.Place, c.Way) }
