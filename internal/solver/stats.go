package solver

import (
	"slices"
	"sync"
	"time"
)

// Stats counts queries. Sat, Unsat and Unknown add up to Queries.
type Stats struct {
	Queries    int `json:"queries"`
	Sat        int `json:"sat"`
	Unsat      int `json:"unsat"`
	Unknown    int `json:"unknown"`
	Optimistic int `json:"optimistic"` // of Sat
	// Z3Failures counts the times that Z3 hung, died, ran out of memory or could not start.
	Z3Failures  int          `json:"z3_failures"`
	LastZ3Error string       `json:"last_z3_error,omitempty"`
	Stages      []StageStats `json:"stages"`
}

// StageStats counts one stage's work. A query can come to a stage more than once: for each
// preferred condition, and again with the path dropped.
type StageStats struct {
	Name    string        `json:"name"`
	Queries int           `json:"queries"`
	Sat     int           `json:"sat"`
	Unsat   int           `json:"unsat"`
	Time    time.Duration `json:"time_ns"`
}

// Tally keeps the Stats of some chains. It is safe for concurrent use.
type Tally struct {
	mu    sync.Mutex
	stats Stats
}

// NewTally goes on from the counts of an earlier campaign, which may have had other stages.
func NewTally(earlier Stats) *Tally {
	t := &Tally{stats: earlier}
	for _, s := range append([]stage{{technique: slicing}}, stages...) {
		t.stage(s.technique.String())
	}
	return t
}

// Stats returns the counts so far.
func (t *Tally) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.stats
	s.Stages = slices.Clone(s.Stages)
	return s
}

func (t *Tally) stage(name string) *StageStats {
	i := slices.IndexFunc(t.stats.Stages, func(s StageStats) bool { return s.Name == name })
	if i < 0 {
		i, t.stats.Stages = len(t.stats.Stages), append(t.stats.Stages, StageStats{Name: name})
	}
	return &t.stats.Stages[i]
}

func (t *Tally) countQuery(a Answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.stats
	s.Queries++
	*[...]*int{Unknown: &s.Unknown, Sat: &s.Sat, Unsat: &s.Unsat}[a.Status]++
	if a.Optimistic {
		s.Optimistic++
	}
}

func (t *Tally) countStage(name string, status Status, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.stage(name)
	s.Queries, s.Time = s.Queries+1, s.Time+took
	switch status {
	case Sat:
		s.Sat++
	case Unsat:
		s.Unsat++
	}
}

func (t *Tally) countFailure(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.Z3Failures, t.stats.LastZ3Error = t.stats.Z3Failures+1, err.Error()
}
