package stage

import (
	"context"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// Solving is the concolic stage.
var Solving = technique.New("concolic")

// Concolic is one worker's part in the symbolic search.
type Concolic struct {
	*fuzz.Executor
	Engine *symex.Engine
	Config vm.Config
	Wants  func() []int // the targets that are still worth effort
	Fail   func(error)
	Alone  bool // nothing else makes inputs

	worker *symex.Worker // started on first use
}

// Stage does one of the engine's tasks in each turn.
func (c *Concolic) Stage() fuzz.Stage {
	return fuzz.Stage{Technique: Solving, Share: budget.ByYield, Run: func(ctx context.Context, _ time.Duration) {
		if c.worker == nil {
			if !c.Alone && !c.CanAffordMachine() {
				return
			}
			var err error
			if c.worker, err = c.Engine.NewWorker(c.Config, c, c.Counters); err != nil {
				c.Fail(err)
				return
			}
		}
		c.Source.Origin = store.Symbolic
		work := c.worker.Step(ctx)
		c.Work += work
	}}
}

// Wanted implements symex.Host.
func (c *Concolic) Wanted() []int { return c.Wants() }

// Close releases the machine and ends Z3.
func (c *Concolic) Close() {
	if c.worker != nil {
		c.worker.Close()
	}
}
