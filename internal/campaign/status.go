package campaign

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"time"

	"symfuzz/internal/store"
	"symfuzz/internal/symex"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// Ending is why a campaign stopped. It is an error only so that it can be a context's cause.
type Ending string

// The reasons to stop.
const (
	AllExposed  Ending = "every target is exposed"
	AllReached  Ending = "every target is reached"
	TimeUp      Ending = "the time is up"
	Interrupted Ending = "interrupted"
	Exhausted   Ending = "the solver has nothing left to try"
	Unchanged   Ending = "the patch changes no code of the program"
	NoSeedEnds  Ending = "the program does not finish on any input tried"
)

func (e Ending) Error() string { return string(e) }

// Status is a campaign's state at one moment. Its totals include earlier campaigns in the same folder.
type Status struct {
	achievements
	Ending        Ending // empty while it runs
	Elapsed       time.Duration
	Execs         uint64
	Speed         float64 // runs a second: lately while it runs, and on average at its end
	Inputs, Edges int
	Solver        *symex.Stats // nil when the solver is off
	// Summary is the same state in the form that is saved, and that reports are made from.
	Summary store.Summary
}

func (c *campaign) execs() uint64 {
	execs := c.Store.Previous().Execs
	for _, w := range c.workers {
		execs += w.executor.Execs.Load()
	}
	return execs
}

// cycles remembers the scheduler's cycle in which the corpus last grew.
type cycles struct{ inputs, lastFruitful int }

func (c *cycles) fruitless(inputs, now int) int {
	if inputs != c.inputs || now < c.lastFruitful {
		*c = cycles{inputs, now}
	}
	return now - c.lastFruitful
}

// status is more thorough about a long list of targets if it is the final one.
func (c *campaign) status(final bool) Status {
	s := Status{achievements: c.snapshot(), Elapsed: c.elapsed(), Execs: c.execs(), Inputs: len(c.state.Corpus.Entries()), Edges: c.state.Corpus.Edges()}
	s.Speed = float64(s.Execs) / s.Elapsed.Seconds()
	var solver symex.Stats
	if c.solver != nil {
		solver = c.solver.Stats()
		s.Solver = &solver
	}
	s.Summary = c.summary(s)
	s.Summary.ChangedLines = c.changedLines(s.Targets, final)
	c.survey.Describe(&s.Summary, s.Targets, s.Findings, &solver, final)
	return s
}

// saveTraced puts an input of the solver's in the queue's folder.
func (c *campaign) saveTraced(input []byte) string {
	item, err := c.Store.Add(store.Queue, store.Provenance{Origin: store.Symbolic, Time: c.elapsed(), Execs: c.execs()}, input)
	if err != nil {
		c.Fail(err)
	}
	return item.Name
}

// publishRegularly reports progress each second. The files are written every five seconds,
// as afl-fuzz does with its plot, and whenever there is a new finding. A kill costs the solver ten seconds' progress at most.
func (c *campaign) publishRegularly(ctx context.Context) {
	const writePeriod, solverPeriod = 5, 10
	const share = 30 // with thousands of targets, the reports between two writes keep to one part in so many of the time
	var due time.Time
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	last := Status{Execs: c.execs(), Elapsed: c.elapsed(), achievements: c.snapshot()}
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		start, writes, savesSolver := time.Now(), tick%writePeriod == 0, tick%solverPeriod == solverPeriod-1
		if start.Before(due) && !writes && !savesSolver && len(c.snapshot().Findings) == len(last.Findings) {
			continue
		}
		now := c.status(false)
		now.Speed = float64(now.Execs-last.Execs) / (now.Elapsed - last.Elapsed).Seconds()
		now.Summary.Speed = math.Round(now.Speed)
		c.events <- func(l Listener) { l.Progress(now) }
		var err error
		if writes || len(now.Findings) > len(last.Findings) {
			err = c.publish(now)
		}
		if err == nil && savesSolver {
			err = c.saveSolverState()
		}
		if err != nil {
			c.Fail(err)
		}
		last, due = now, start.Add(share*time.Since(start))
	}
}

func (c *campaign) publish(s Status) error {
	if c.resuming.Load() && len(s.Findings) == len(c.Store.Previous().Findings) {
		// It would replace the earlier campaign's status with a part of it.
		before := c.Store.Previous()
		before.Incomplete = s.Summary.Incomplete
		if s.Ending == "" {
			return nil
		}
		return c.Store.WriteSummary(before)
	}
	if err := c.Store.WriteSummary(s.Summary); err != nil {
		return err
	}
	seeds, edgeIDs := c.scheduler.Stats(), c.edges.Len()
	_, cutOff := c.cutOff()
	return c.Store.WriteStats(store.Stats{
		Program: c.Command.Program.Main.Name, Timeout: c.Command.Timeout, Elapsed: s.Elapsed, Execs: s.Execs, CutOff: cutOff, Speed: s.Speed,
		Corpus: s.Inputs, Favoured: seeds.Favoured, Found: s.discovered,
		Pending: seeds.Pending, PendingFavoured: seeds.PendingFavoured,
		Current: seeds.Current, MaxDepth: seeds.MaxDepth, Cycles: seeds.Cycles, FruitlessCycles: c.cycles.fruitless(s.Inputs, seeds.Cycles),
		Edges: s.Edges, TotalEdges: edgeIDs, Crashes: len(s.Findings), Hangs: s.Hangs,
		LastFind: s.lastFind, LastCrash: s.lastCrash, LastHang: s.lastHang,
	})
}

func (c *campaign) summary(s Status) store.Summary {
	summary := store.Summary{
		Elapsed: store.Seconds(s.Elapsed), Execs: s.Execs, Speed: math.Round(s.Speed), Command: c.Command.Args, InputFlags: c.InputFlags, Extension: c.Command.Extension,
		Incomplete: c.incomplete(), TimeoutMS: c.Command.Timeout.Milliseconds(), Checks: c.Command.Checks.Names(),
		Suppressions: c.SuppressionFiles, Suppressed: c.suppressed(), Environment: c.triage.Environment(),
		Inputs: s.Inputs, Edges: s.Edges, Hangs: s.Hangs, OutOfMemory: s.OutOfMemory, Ranked: c.rankedSites(), Techniques: map[string]technique.Counts{},
	}
	maps.Copy(summary.Techniques, c.Store.Previous().Techniques)
	for _, w := range c.workers {
		w.executor.Counters.AddTo(summary.Techniques)
	}
	if c.Command.MemoryLimit != vm.DefaultMemoryLimit {
		summary.MemoryMB = int(c.Command.MemoryLimit >> 20)
	}
	if s.Solver != nil {
		var err error
		if summary.Solver, err = json.Marshal(s.Solver); err != nil {
			c.Fail(err)
		}
	}
	for _, t := range s.Targets {
		summary.Targets = append(summary.Targets, store.TargetSummary{
			Spec:         t.Spec,
			Reached:      nullUnless(t.Reached, store.Seconds(t.ReachedBy.Time)),
			ReachedInput: nullUnless(t.Reached, t.ReachedBy.Name),
			Exposed:      nullUnless(t.Exposed, store.Seconds(t.ExposedAt)),
		})
	}
	for _, f := range s.Findings {
		site := f.Site()
		summary.Findings = append(summary.Findings, store.FindingSummary{
			Kind:     string(f.Kind),
			Function: nullUnless(site.Function != "", site.Function),
			Location: nullUnless(site.Source() != "", site.Source()),
			Input:    f.Item.Name, Found: store.Seconds(f.Item.Time), FoundBy: f.Item.Origin, Targets: f.Targets,
			Baseline: f.Baseline, Evidence: f.Evidence,
		})
	}
	return summary
}

func nullUnless[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return &value
}
