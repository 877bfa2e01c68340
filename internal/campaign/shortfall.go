package campaign

import (
	"fmt"
	"sync/atomic"

	"symfuzz/internal/fuzz"
)

// This file says where a campaign has seen less of the program than its user would think.

// loading counts the inputs that a campaign starts from: the folder's queue and the seeds.
type loading struct {
	total, run atomic.Int64
	execs      atomic.Uint64 // the campaign's when all had run
}

// incomplete says why the campaign's having no finding would mean nothing, or is "".
func (c *campaign) incomplete() string {
	if before := c.Store.Previous(); c.Engine != nil && c.Engine.Restarts > 0 && before.Execs > c.Engine.Execs && before.Incomplete == "" {
		return "" // an earlier engine of this command has searched
	}
	switch total, run := c.loading.total.Load(), c.loading.run.Load(); {
	case run < total:
		return fmt.Sprintf("only %d of the %d inputs to start from were run", run, total)
	case c.Fuzzes() && c.execs() <= c.loading.execs.Load() || c.state.TotalWork() == 0:
		return fmt.Sprintf("no input was tried but the %d to start from", total)
	}
	return ""
}

// cutOff counts the runs that each limit has ended early since the campaign last started.
func (c *campaign) cutOff() (runs [fuzz.Limits]uint64, all uint64) {
	for _, w := range c.workers {
		for limit := range runs {
			n := w.executor.CutOff[limit].Load()
			runs[limit], all = runs[limit]+n, all+n
		}
	}
	return runs, all
}

// noteCutOffRuns speaks up if limits have ended many runs.
func (c *campaign) noteCutOffRuns() {
	const notable = 10 // percent
	runs, all := c.cutOff()
	execs := max(c.execs()-c.Store.Previous().Execs, 1)
	causes := [fuzz.Limits]string{
		fuzz.LoopLimit:   "for looping far longer than their seeds, and only samples of them ran on; if the bug needs a long run, add a seed that runs about that long",
		fuzz.TimeLimit:   fmt.Sprintf("at the time limit of %d ms; -t raises it", c.Command.Timeout.Milliseconds()),
		fuzz.MemoryLimit: fmt.Sprintf("at the memory limit of %d MiB; -m sets it", c.Command.MemoryLimit>>20),
		fuzz.OwnLimit:    "at a limit of SymFuzz's own, which an earlier note names",
	}
	for limit, n := range runs {
		if 100*all/execs >= notable && n >= all/uint64(len(runs)) {
			c.Note(fmt.Sprintf("%d%% of the runs were cut short %s", 100*n/execs, causes[limit]))
		}
	}
}
