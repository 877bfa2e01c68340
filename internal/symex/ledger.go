package symex

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"sync"
	"time"

	"symfuzz/internal/solver"
)

const (
	// maxLedger entries take 3 MB on disk. Past that, only tasks that ran out of time are added.
	maxLedger = 1 << 18
	// entrySize is that of a task's id and its budget in milliseconds.
	entrySize = 8 + 4
	// closed stands for the budget of a task that no more time would help.
	closed = math.MaxUint32
)

// Ledger holds the part of an engine's progress that the corpus does not: the tasks that led to no input,
// and how much time they have had. A later engine on the same program then spends none on them again.
// Task ids hash addresses and terms, so they are the same in every process. It is safe for concurrent use.
type Ledger struct {
	earlier map[uint64]uint32 // never changed

	mu      sync.Mutex
	changes int
	all     map[uint64]uint32 // by task, the budget to go on with
}

// ParseLedger undoes Ledger.Bytes. No data gives an empty ledger.
func ParseLedger(data []byte) (*Ledger, error) {
	if len(data)%entrySize != 0 {
		return nil, errors.New("it is cut short")
	}
	entries := map[uint64]uint32{}
	for ; len(data) > 0; data = data[entrySize:] {
		budget := binary.LittleEndian.Uint32(data[8:])
		if budget != closed && time.Duration(budget)*time.Millisecond > lastBudget {
			return nil, errors.New("it is damaged")
		}
		entries[binary.LittleEndian.Uint64(data)] = budget
	}
	return &Ledger{earlier: entries, all: maps.Clone(entries)}, nil
}

// Changes counts the entries made since the ledger was read.
func (l *Ledger) Changes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changes
}

// Bytes returns the ledger in the form that is saved.
func (l *Ledger) Bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	data := make([]byte, 0, len(l.all)*entrySize)
	for id, budget := range l.all {
		data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(data, id), budget)
	}
	return data
}

// Resume makes a new engine go on from a ledger, and keep that up to date. Its counts go on from
// those of stats, the JSON form of an earlier engine's Stats, as far as they can be read.
func (e *Engine) Resume(ledger *Ledger, stats []byte) {
	e.ledger = ledger
	var earlier struct {
		Totals
		Tasks  []TaskStats  `json:"tasks"`
		Solver solver.Stats `json:"solver"`
	}
	if json.Unmarshal(stats, &earlier) != nil {
		return
	}
	e.counts.Totals = earlier.Totals
	for _, tasks := range earlier.Tasks {
		for k := range numKinds {
			if k.String() == tasks.Kind {
				e.counts.tasks[k] = tasks
			}
		}
	}
	e.solver.CountFrom(earlier.Solver)
}

// isOpen reports whether a task is still worth doing, and gives it the budget that it had come to.
func (e *Engine) isOpen(t *task) bool {
	if e.ledger == nil {
		return true
	}
	budget := e.ledger.earlier[t.id]
	if budget == closed {
		e.counts.Recalled++
		return false
	}
	t.budget = max(t.budget, time.Duration(budget)*time.Millisecond)
	return true
}

// enter records an attempt that met no goal. One that made inputs is left to be done again, since the search builds on their traces.
func (a *attempt) enter() {
	if a.ledger == nil || a.runs > 0 || a.ctx.Err() != nil {
		return
	}
	budget := uint32(closed)
	if a.undecided && a.queryBudget() < lastBudget {
		budget = uint32(min(a.queryBudget()*budgetGrowth, lastBudget).Milliseconds())
	}
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.undecided || len(l.all) < maxLedger {
		l.all[a.id] = budget
		l.changes++
	}
}
