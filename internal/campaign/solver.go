package campaign

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
)

// solverSlice is how long the solver works at a time: enough for a few runs and queries.
const solverSlice = 20 * time.Millisecond

// solver is the symbolic engine's place in a campaign. The first worker runs it; any may offer it inputs.
type solver struct {
	engine *symex.Engine
	stats  atomic.Pointer[symex.Stats]
	split  timeSplit
	jobs   *jobDesk
	dry    bool // the engine had nothing left to try

	mu     sync.Mutex
	offers [][]byte
}

func (c *campaign) startSolver() error {
	if c.Method == FuzzOnly {
		return nil
	}
	engine, err := symex.New(symex.Config{VM: c.recorders.onWorker(0, c.machineConfig(c.patientCommand())), Guide: c.guide, Targets: c.Targets, Tracker: c.tracker})
	if err != nil {
		return err
	}
	if notice := symex.SolverNotice(); notice != "" {
		c.board.note(notice)
	}
	c.solver = &solver{engine: engine, split: timeSplit{workers: c.Workers}, jobs: newJobDesk()}
	c.solver.stats.Store(new(engine.Stats()))
	return nil
}

func (s *solver) offer(input []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offers = append(s.offers, slices.Clone(input))
}

func (s *solver) takeOffers() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	offers := s.offers
	s.offers = nil
	return offers
}

func (s *solver) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dry && len(s.offers) == 0 && !s.jobs.waiting()
}

// due reports whether it is the solver's turn.
func (s *solver) due() bool { return s.split.solverDue() && !s.idle() }

// waited records a turn of the fuzzer's.
func (s *solver) waited(took time.Duration, gains int) { s.split.fuzzed(took, gains) }

// work gives the engine one slice of a worker's time.
func (s *solver) work(ctx context.Context, w *worker) {
	start, gains := time.Now(), w.gains
	for _, input := range append(s.takeOffers(), s.jobs.take()...) {
		s.engine.Add(input)
	}
	w.source = store.Provenance{Origin: store.Symbolic}
	s.dry = s.engine.Work(ctx, solverSlice, host{w})
	s.jobs.worked(time.Since(start), s.dry)
	s.stats.Store(new(s.engine.Stats()))
	s.split.solved(time.Since(start), w.gains-gains)
}

// host lets the engine try inputs on a worker.
type host struct{ worker *worker }

func (h host) Try(input []byte) bool                  { return h.worker.fuzzer.Try(input) }
func (h host) Covered(from, to program.Location) bool { return h.worker.corpus.Covered(from, to) }
func (h host) Wanted(target int) bool                 { return h.worker.wanted(target) }
