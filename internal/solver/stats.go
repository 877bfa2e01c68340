package solver

import "time"

// Stage is one link of the chain.
type Stage uint8

// The stages, in the order in which they are tried.
const (
	StageSlice      Stage = iota // gathers the constraints, and notices plain contradictions
	StageInvert                  // works back from the goal through each operator, and repairs what breaks
	StageNarrow                  // bounds each value by the facts, to refute the goal or to invert again
	StageLinear                  // solves systems of linear equations modulo a power of two
	StageDeduce                  // derives what the facts force, then inverts again
	StageCache                   // recalls what the stages below said of the same question
	StageProbe                   // inverts again, solving sums, XORs and monotonic parts as black boxes
	StageExhaustive              // tries every value of a few bytes
	StageMeet                    // meets a byte-wise hash in the middle
	StageSearch                  // local search on how far the conditions are from holding
	StageZ3
	numStages
)

func (s Stage) String() string {
	return [numStages]string{"slice", "invert", "narrow", "linear", "deduce", "cache", "probe", "exhaustive", "meet", "search", "z3"}[s]
}

// Stats counts a Chain's work. Sat, Unsat and Unknown add up to Queries.
type Stats struct {
	Queries    int `json:"queries"`
	Sat        int `json:"sat"`
	Unsat      int `json:"unsat"`
	Unknown    int `json:"unknown"`
	Optimistic int `json:"optimistic"` // of Sat
	// Z3Failures counts the times that Z3 hung, died, ran out of memory or could not start.
	Z3Failures  int                   `json:"z3_failures"`
	LastZ3Error string                `json:"last_z3_error,omitempty"`
	Stages      [numStages]StageStats `json:"stages"` // indexed by Stage
}

// StageStats counts one stage's work. A query can come to a stage more than once: for each
// preferred condition, and again with constraints dropped.
type StageStats struct {
	Name    string        `json:"name"`
	Queries int           `json:"queries"`
	Sat     int           `json:"sat"`
	Unsat   int           `json:"unsat"`
	Time    time.Duration `json:"time_ns"`
}

func (s *Stats) count(a Answer) {
	s.Queries++
	switch a.Status {
	case Sat:
		s.Sat++
	case Unsat:
		s.Unsat++
	default:
		s.Unknown++
	}
	if a.Optimistic {
		s.Optimistic++
	}
}

func (s *StageStats) count(status Status, took time.Duration) {
	s.Queries++
	s.Time += took
	switch status {
	case Sat:
		s.Sat++
	case Unsat:
		s.Unsat++
	}
}
