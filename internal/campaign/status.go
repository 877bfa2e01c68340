package campaign

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"symfuzz/internal/fuzz"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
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
)

func (e Ending) Error() string { return string(e) }

// Status is a campaign's state at one moment. Its totals include earlier campaigns in the same folder.
type Status struct {
	achievements
	Ending  Ending // empty while it runs
	Elapsed time.Duration
	Execs   uint64
	Speed   float64 // runs a second: lately while it runs, and on average at its end
	Corpus  fuzz.Stats
	Solver  *symex.Stats // nil when the solver is off
	// Summary is the same state in the form that is saved, and that reports are made from.
	Summary store.Summary
}

func (c *campaign) execs() uint64 {
	execs := c.Store.Previous().Execs
	for _, w := range c.workers {
		execs += w.fuzzer.Execs()
	}
	return execs
}

func (c *campaign) cutOff() (runs uint64) {
	for _, w := range c.workers {
		runs += w.fuzzer.CutOff()
	}
	return runs
}

func (c *campaign) status() Status {
	s := Status{achievements: c.board.snapshot(), Elapsed: c.board.elapsed(), Execs: c.execs(), Corpus: c.corpus.Stats()}
	s.Speed = float64(s.Execs) / s.Elapsed.Seconds()
	if c.solver != nil {
		s.Solver = c.solver.stats.Load()
	}
	s.Summary = c.summary(s)
	return s
}

// publishRegularly reports progress each second. The files are written every five seconds,
// as afl-fuzz does with its plot, and whenever there is a new finding.
func (c *campaign) publishRegularly(ctx context.Context) {
	const writePeriod = 5
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	last := c.status()
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := c.status()
		now.Speed = float64(now.Execs-last.Execs) / (now.Elapsed - last.Elapsed).Seconds()
		now.Summary.Speed = math.Round(now.Speed)
		c.board.progress(now)
		if tick%writePeriod == 0 || len(now.Findings) > len(last.Findings) {
			if err := c.publish(now); err != nil {
				c.fail(err)
			}
		}
		last = now
	}
}

func (c *campaign) publish(s Status) error {
	if c.knowsLess(s) {
		return nil
	}
	if err := c.Store.WriteSummary(s.Summary); err != nil {
		return err
	}
	return c.Store.WriteStats(store.Stats{
		Program: c.Command.Program.Main.Name, Timeout: c.Command.Timeout, Elapsed: s.Elapsed, Execs: s.Execs, CutOff: c.cutOff(), Speed: s.Speed,
		Corpus: s.Corpus.Entries, Favoured: s.Corpus.Favoured, Found: s.discovered,
		Pending: s.Corpus.Pending, PendingFavoured: s.Corpus.PendingFavoured,
		Current: s.Corpus.Current, MaxDepth: s.Corpus.MaxDepth, Cycles: s.Corpus.Cycles,
		Edges: s.Corpus.Edges, TotalEdges: s.Corpus.TotalEdges, Crashes: len(s.Findings), Hangs: s.Hangs,
		LastFind: s.lastFind, LastCrash: s.lastCrash, LastHang: s.lastHang,
	})
}

func (c *campaign) summary(s Status) store.Summary {
	summary := store.Summary{
		Elapsed: seconds(s.Elapsed), Execs: s.Execs, Speed: math.Round(s.Speed), Command: c.Command.Args,
		Inputs: s.Corpus.Entries, Edges: s.Corpus.Edges, Hangs: s.Hangs, Ranked: c.rankedSites(),
	}
	if c.Command.MemoryLimit != vm.DefaultMemoryLimit {
		summary.MemoryMB = int(c.Command.MemoryLimit >> 20)
	}
	if s.Solver != nil {
		var err error
		if summary.Solver, err = json.Marshal(s.Solver); err != nil {
			c.fail(err)
		}
	}
	for _, t := range s.Targets {
		summary.Targets = append(summary.Targets, store.TargetSummary{
			Spec:         t.Spec,
			Reached:      nullUnless(t.Reached, seconds(t.ReachedBy.Time)),
			ReachedInput: nullUnless(t.Reached, t.ReachedBy.Name),
			Exposed:      nullUnless(t.Exposed, seconds(t.ExposedAt)),
		})
	}
	for _, f := range s.Findings {
		site := f.Site()
		summary.Findings = append(summary.Findings, store.FindingSummary{
			Kind:     string(f.Kind),
			Function: nullUnless(site.Function != "", site.Function),
			Location: nullUnless(site.Source() != "", site.Source()),
			Input:    f.Item.Name, Found: seconds(f.Item.Time), FoundBy: f.Item.Origin, Targets: f.Targets,
			Evidence: f.Evidence,
		})
	}
	c.survey.describe(&summary, s, &c.sources)
	return summary
}

// seconds keeps the precision that file names have, so that a resumed campaign reports the same times.
func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func nullUnless[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return &value
}
