package campaign

import (
	"slices"
	"sync"
	"time"

	"symfuzz/internal/store"
)

const (
	// jobsPerSlice is small, so that a burst of jobs is spread over the solvers that share the queue.
	jobsPerSlice = 8
	// jobTime is the solving time after which a job counts as done. A search seldom ends, so
	// what is left of the job then competes with the engine's other tasks.
	jobTime = time.Second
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

// jobDesk is the solver's side of a JobQueue. Any worker may add to spare; the rest is the solving worker's.
type jobDesk struct {
	incoming chan Job
	open     []openJob
	lastWork time.Time

	mu    sync.Mutex
	spare [][]byte // the entries that were left to the queue
}

type openJob struct {
	done  func()
	spent time.Duration
}

func newJobDesk() *jobDesk {
	return &jobDesk{incoming: make(chan Job, jobsPerSlice), lastWork: time.Now()}
}

func (l link) Jobs() chan<- Job {
	if l.solver == nil {
		return nil
	}
	return l.solver.jobs.incoming
}

// offerToSolver gives a new entry to the campaign's own solver, unless a queue will find one for it.
// An entry that this campaign got further with a target is too good to wait in a queue.
func (w *worker) offerToSolver(input []byte, advanced bool) {
	queued := slices.ContainsFunc(w.Peers, func(peer Peer) bool {
		queue, ok := peer.(JobQueue)
		return ok && queue.Queuing()
	})
	if !queued || w.resumed != nil || advanced && w.source.Origin != store.Import {
		w.solver.offer(input)
		return
	}
	d := w.solver.jobs
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spare = append(d.spare, slices.Clone(input))
}

// waiting reports whether take has anything to return.
func (d *jobDesk) waiting() bool { return len(d.incoming) > 0 || d.spareDue() }

func (d *jobDesk) spareDue() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.spare) > 0 && time.Since(d.lastWork) > sparePatience
}

// take opens the jobs that have come, and returns the inputs to add to the engine.
func (d *jobDesk) take() (inputs [][]byte) {
	for range len(d.incoming) {
		job := <-d.incoming
		inputs, d.open = append(inputs, job.Input), append(d.open, openJob{done: job.Done})
	}
	if len(inputs) == 0 && d.spareDue() {
		d.mu.Lock()
		defer d.mu.Unlock()
		inputs, d.spare = d.spare, nil
	}
	return inputs
}

// worked records a slice of solving, and closes the jobs that it completed.
func (d *jobDesk) worked(took time.Duration, dry bool) {
	d.lastWork = time.Now()
	for i := range d.open {
		d.open[i].spent += took
	}
	for len(d.open) > 0 && (dry || d.open[0].spent >= jobTime) {
		d.open[0].done()
		d.open = d.open[1:]
	}
}
