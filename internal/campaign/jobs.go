package campaign

import (
	"context"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/store"
)

const (
	// jobsAtOnce is small, so that a burst of jobs is spread over the solvers that share the queue.
	jobsAtOnce = 8
	// jobTasks is the count of tasks after which a job counts as done: about a second's worth. A search
	// seldom ends, so what is left of the job then competes with the engine's other tasks.
	jobTasks = 100
	// sparePatience is how long a solver has nothing to do before it turns to the entries that were left
	// to the queue. Whoever took those may be gone; until then, its unfinished jobs come round again.
	sparePatience = 15 * time.Second
)

// JobQueue is a Peer that makes each saved entry a job for one solver among many.
type JobQueue interface {
	Peer
	// Queuing reports whether it can do so now. While it cannot, the campaign solves its own entries.
	Queuing() bool
}

// Job is an input to solve from.
type Job struct {
	Input []byte
	// Done is called once the solver has done the job, and must not block.
	Done func()
}

// jobs is the solver's side of a JobQueue.
type jobs struct {
	incoming chan Job

	mu       sync.Mutex
	open     []openJob
	spare    []*corpus.Entry // those that were left to the queue
	lastBusy time.Time
	lastTake int // the engine's count of tasks when jobs were last taken
}

type openJob struct {
	done func()
	due  int // the engine's count of tasks at which it is
}

func newJobs() *jobs {
	return &jobs{incoming: make(chan Job, jobsAtOnce), lastBusy: time.Now(), lastTake: -1}
}

func (l link) Jobs() chan<- Job {
	if l.solver == nil {
		return nil
	}
	return l.jobs.incoming
}

// offerToSolver gives a new entry to the campaign's own solver, unless a queue will find one for it.
// An entry that this campaign got further with a target is too good to wait in a queue.
func (w *worker) offerToSolver(e *corpus.Entry, advanced bool) {
	queued := slices.ContainsFunc(w.Peers, func(peer Peer) bool {
		queue, ok := peer.(JobQueue)
		return ok && queue.Queuing()
	})
	if !queued || w.resumed != nil || advanced && w.executor.Source.Origin != store.Import {
		w.solver.Add(e)
		return
	}
	w.jobs.mu.Lock()
	defer w.jobs.mu.Unlock()
	w.jobs.spare = append(w.jobs.spare, e)
}

// jobStage closes the jobs that are done, and takes a few more whenever the engine has got on or has nothing to do.
func (w *worker) jobStage() fuzz.Stage {
	return fuzz.Stage{Technique: importing, Share: budget.Always, Run: func(context.Context, time.Duration) {
		j := w.jobs
		if !j.mu.TryLock() {
			return
		}
		defer j.mu.Unlock()
		tasks, idle := w.solver.Progress()
		for ; len(j.open) > 0 && (idle || tasks >= j.open[0].due); j.open = j.open[1:] {
			j.open[0].done()
		}
		if !idle {
			j.lastBusy = time.Now()
		} else if len(j.spare) > 0 && time.Since(j.lastBusy) > sparePatience {
			w.solver.Add(j.spare...)
			j.spare = nil
		}
		if idle || tasks > j.lastTake {
			for range len(j.incoming) {
				job := <-j.incoming
				w.solver.Add(w.executor.Measure(job.Input))
				j.open, j.lastTake = append(j.open, openJob{job.Done, tasks + jobTasks}), tasks
			}
		}
	}}
}
