package campaign

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"symfuzz/internal/symex"
)

// ledgerPeriod is the most of the solver's progress that a kill can cost.
const ledgerPeriod = 10 * time.Second

// solverLedger keeps the solver's progress in the folder. It is for one goroutine at a time.
type solverLedger struct {
	*symex.Ledger        // nil without a solver
	setting       string // what its entries hold for
	saved         int    // its count of changes when it was last saved, or -1 if the folder holds another
}

// resumeSolver hands the solver what earlier campaigns in the folder left for it.
func (c *campaign) resumeSolver() error {
	if c.solver == nil {
		return nil
	}
	c.ledger.setting = c.solverSetting()
	state, err := c.Store.SolverState(c.ledger.setting)
	if err == nil {
		c.ledger.Ledger, err = symex.ParseLedger(state)
	}
	if err != nil {
		c.board.note(fmt.Sprintf("the solver's saved state is not used (%v), so it starts over from the queue", err))
		c.ledger.saved = -1
		if c.ledger.Ledger, err = symex.ParseLedger(nil); err != nil {
			return err
		}
	}
	c.solver.engine.Resume(c.ledger.Ledger, c.Store.Previous().Solver)
	c.solver.stats.Store(new(c.solver.engine.Stats()))
	return nil
}

// solverSetting describes what decides a query's answer. Files go by their size and time, as in make:
// to take an unchanged one for changed costs only time.
func (c *campaign) solverSetting() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%q %q\n", c.Command.Args, symex.SolverNotice())
	for _, t := range c.Targets {
		fmt.Fprintf(&text, "%q\n", t.Spec)
	}
	paths := []string{"/proc/self/exe"}
	for _, module := range c.Command.Program.Modules() {
		paths = append(paths, module.Path)
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&text, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}

func (c *campaign) saveLedger() error {
	if c.ledger.Ledger == nil || c.ledger.Changes() == c.ledger.saved {
		return nil
	}
	c.ledger.saved = c.ledger.Changes()
	return c.Store.WriteSolverState(c.ledger.setting, c.ledger.Bytes())
}

func (c *campaign) saveLedgerRegularly(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(ledgerPeriod):
			if err := c.saveLedger(); err != nil {
				c.fail(err)
			}
		}
	}
}
