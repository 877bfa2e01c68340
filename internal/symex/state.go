package symex

import (
	"bytes"
	"encoding/gob"
	"encoding/json"

	"symfuzz/internal/solver"
	"symfuzz/internal/symex/search"
)

// maxRemembered tasks take 3 MB on disk. Past that, only those that ran out of time are added.
const maxRemembered = 1 << 18

// state is the part of the search's progress that the corpus does not hold: the tasks that led to no input.
// It has the retries that each has come to, by its id, and more than maxRetries if no more time would help.
type state map[uint64]uint8

// New returns an engine that goes on from an earlier one's Stats, in JSON, as far as they can be read.
func New(config search.Config, earlier []byte) *Engine {
	var stats struct {
		Totals
		Tasks  []TaskStats
		Solver solver.Stats
	}
	_ = json.Unmarshal(earlier, &stats) // there are none for a new campaign
	return &Engine{
		Searcher: search.New(config), tally: solver.NewTally(stats.Solver),
		stats: Stats{Totals: stats.Totals, Tasks: stats.Tasks}, concretized: map[Concretization]int{}, state: state{},
	}
}

// State returns what a later engine needs to spend no time on those tasks again.
func (e *Engine) State() ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(e.state)
	return data.Bytes(), err
}

// Resume takes up an earlier engine's State, for the same program and targets.
func (e *Engine) Resume(data []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return gob.NewDecoder(bytes.NewReader(data)).Decode(&e.state)
}

// recall reports whether a task is still worth doing, and gives it the retries that it had come to.
func (e *Engine) recall(t *search.Task) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.Retries = max(t.Retries, int(e.state[t.ID])); t.Retries > maxRetries {
		e.stats.Recalled++
	}
	return t.Retries <= maxRetries
}

// remember records an attempt that met no goal, and reports whether to try again. One that made inputs
// is left for a later engine to do again, since the search builds on their traces.
func (e *Engine) remember(a *attempt) (again bool) {
	if a.Retries++; !a.undecided {
		a.Retries = maxRetries + 1
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if a.runs == 0 && (a.undecided || len(e.state) < maxRemembered) {
		e.state[a.ID] = uint8(a.Retries)
	}
	return a.Retries <= maxRetries
}
