package symex

import (
	"cmp"
	"slices"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/search"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// listedConcretizations is how many places Stats lists. A few cause nearly all.
const listedConcretizations = 10

// Stats shows the engine's work so far.
type Stats struct {
	Totals
	// Workers counts those that have done a task since the campaign last started.
	Workers int `json:"workers"`
	// Waiting counts the tasks in the queue.
	Waiting int `json:"waiting"`
	// Tasks has an entry for each kind of task that has been done.
	Tasks  []TaskStats  `json:"tasks"`
	Solver solver.Stats `json:"solver"`
	// Concretized counts the losses of symbolic data, and Concretizations lists the most frequent.
	Concretized     int              `json:"concretized"`
	Concretizations []Concretization `json:"concretizations"`
	// Blockers has an entry for each target whose way is blocked by a branch on the input.
	Blockers []search.Blocker `json:"blockers"`
	// Branches has the first branches on the input that were seen to have a way that no run had taken, near a target or not.
	Branches map[program.Location]search.Blocker `json:"-"`
}

// Totals counts runs and answers.
type Totals struct {
	// Seeds counts the inputs that were offered and were not the engine's own.
	Seeds int `json:"seeds"`
	// Runs counts concolic runs, and RunsCut those that outgrew their budget and ended concretely.
	Runs    int           `json:"runs"`
	RunsCut int           `json:"runs_cut"`
	RunTime time.Duration `json:"run_time_ns"`
	// Instructions counts those that were interpreted. All others ran translated.
	Instructions uint64 `json:"instructions"`
	// Inputs counts what the host was given to try, and Kept what it kept.
	Inputs int `json:"inputs"`
	Kept   int `json:"kept"`
	// Answers counts the solver's answers that were replayed.
	Answers int `json:"answers"`
	// Recalled counts the tasks that were passed over because they had led nowhere before.
	Recalled int `json:"recalled"`
	// Repaired counts those that met their goal only after lengths or checksums were corrected.
	Repaired int `json:"repaired"`
	// Diverged counts those that met the whole path's conditions, and yet did not take their branch.
	Diverged int `json:"diverged"`
	// GuessesMissed counts those that did not take their branch after conditions had been dropped.
	GuessesMissed int `json:"guesses_missed"`
}

// TaskStats counts the tasks of one kind.
type TaskStats struct {
	Kind string `json:"kind"`
	Done int    `json:"done"`
	// Met counts those whose answer took its branch, or ended in an error if it was asked for one.
	Met  int           `json:"met"`
	Time time.Duration `json:"time_ns"`
}

// Concretization is a place at which symbolic data was dropped.
type Concretization struct {
	Where search.Place `json:"where"`
	// What is the instruction's mnemonic, or the reason.
	What  string `json:"what"`
	Count int    `json:"count"`
}

func count(e *Engine, field *int, n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	*field += n
}

func (w *Worker) countRun(tr *trace.Trace, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &w.stats
	if s.Runs, s.RunTime, s.Instructions = s.Runs+1, s.RunTime+took, s.Instructions+tr.Interpreted; tr.Cut {
		s.RunsCut++
	}
	for c, n := range w.tracer.Concretized {
		at, _ := w.tracer.Machine.Locate(c.PC)
		w.concretized[Concretization{Where: search.Place{Location: at}, What: c.What}] += n
		s.Concretized += n
	}
	clear(w.tracer.Concretized)
}

func (w *Worker) countTask(kind technique.Set, met bool, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, name := &w.stats, kind.String()
	if !w.hasTask {
		w.hasTask, s.Workers = true, s.Workers+1
	}
	i := slices.IndexFunc(s.Tasks, func(t TaskStats) bool { return t.Kind == name })
	if i < 0 {
		i, s.Tasks = len(s.Tasks), append(s.Tasks, TaskStats{Kind: name})
	}
	t := &s.Tasks[i]
	if t.Done, t.Time = t.Done+1, t.Time+took; met {
		t.Met++
	}
}

// Stats returns the work so far. The result shares nothing that the engine goes on to change.
func (e *Engine) Stats() Stats {
	e.mu.Lock()
	s := e.stats
	s.Tasks = slices.Clone(s.Tasks)
	for c, n := range e.concretized {
		s.Concretizations = append(s.Concretizations, Concretization{c.Where, c.What, n})
	}
	e.mu.Unlock()
	slices.SortFunc(s.Concretizations, func(x, y Concretization) int {
		return cmp.Or(y.Count-x.Count, cmp.Compare(x.Where.Addr, y.Where.Addr), cmp.Compare(x.What, y.What))
	})
	s.Concretizations = s.Concretizations[:min(len(s.Concretizations), listedConcretizations)]
	s.Waiting, s.Solver = e.Waiting(), e.tally.Stats()
	s.Blockers, s.Branches = e.Blockers()
	return s
}
