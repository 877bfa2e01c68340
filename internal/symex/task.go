package symex

import (
	"time"

	"symfuzz/internal/expr"
)

// kind says what a task tries.
type kind uint8

const (
	seedTask     kind = iota // trace an input
	branchTask               // take the other side of a branch
	jumpTask                 // send an indirect jump or call elsewhere
	assumedTask              // change a pinned value, or the shape of some text
	keywordTask              // write in a keyword of another length
	selectTask               // meet an equality that no branch tests
	growTask                 // make the input longer
	accessTask               // move an access out of its object
	divideTask               // make a division trap
	allocateTask             // make an allocation too small
	loopTask                 // give a loop many more turns
	numKinds
)

func (k kind) String() string {
	return [numKinds]string{"seed", "branch", "jump", "assumption", "keyword", "selection", "grow", "access", "division", "allocation", "loop"}[k]
}

// asksForBug reports whether the task succeeds by ending in an error, rather than by making a choice.
func (k kind) asksForBug() bool { return k >= accessTask }

// task is one thing to try. It has a seed, an edit or goals.
type task struct {
	kind kind
	// id is the same for the same question at the end of the same path.
	id uint64
	// line names the tasks that share one account of effort: those that try the same thing at the same place.
	line uint64
	// cost ranks the task, the lowest first. It is the sum of the costs in rank.go.
	cost float64
	// richness counts the distinct choices before the task. Of two equal tasks the richer goes
	// first, since it has built up more of the program's state.
	richness int
	// target is the target that the task was ranked for, or noTarget.
	target int

	seed  seed
	trace *trace
	edit  func() []byte // nil if it comes to nothing
	// untraced says that the edited input is only for the host to try. It is too long to build on.
	untraced bool

	// goals lists alternatives, the best first.
	goals func() []goal
	// at is the count of the trace's steps that come before the goal.
	at int
	// choice is what a task that asks for no bug wants the run to do.
	choice choice
	// novelty is the part of cost that depends on what has been explored since.
	novelty novelty
	// standing is nil for a task that merit does not rank.
	standing *standing
	// budget is the time for each query. Zero means firstBudget.
	budget time.Duration
}

// seed is an input to trace.
type seed struct {
	input     []byte
	trackFrom int // earlier bytes stay concrete
}

// goal is a condition to solve for, with extra conditions that would make an answer better, the best first.
type goal struct {
	cond   *expr.Term
	prefer []*expr.Term
}

// choice is one way to go on from a place.
type choice struct {
	spot *spot
	way  uint64
	// entry tells apart the entries of a table that one branch compares a field with, or its rounds.
	entry int
	// state hashes the set of earlier choices. It stands in for the program's state.
	state uint64
}

// key identifies the choice in its calling context.
func (c choice) key() uint64 { return mix(c.spot.place, c.way, uint64(c.entry)) }
