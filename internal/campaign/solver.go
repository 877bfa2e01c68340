package campaign

import (
	"fmt"
	"os"
	"strings"

	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/symex"
	"symfuzz/internal/symex/search"
)

// startSolver makes the symbolic engine, with what earlier campaigns in the folder left for it.
func (c *campaign) startSolver() {
	if c.Disabled&stage.Solving != 0 {
		return
	}
	if notice := symex.SolverNotice(); notice != "" {
		c.Note(notice)
	}
	c.solver = symex.New(search.Config{
		Targets: c.Targets, Focus: c.focus, Corpus: c.state.Corpus, Workers: min(c.Workers, maxSolvers), Suspicion: c.suspicion,
	}, c.Store.Previous().Solver)
	c.solverSetting = c.describeSetting()
	state, err := c.Store.SolverState(c.solverSetting)
	if state != nil {
		err = c.solver.Resume(state)
	}
	if err != nil {
		c.Note(fmt.Sprintf("the solver's saved state is not used (%v), so it starts over from the queue", err))
	}
}

// describeSetting describes what decides a query's answer. Files go by their size and time, as in make:
// to take an unchanged one for changed costs only time.
func (c *campaign) describeSetting() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%q %q %q %v %v\n", c.Command.Args, c.InputFlags, symex.SolverNotice(), c.Disabled&^stage.Mutations, c.Command.Checks)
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

func (c *campaign) saveSolverState() error {
	if c.solver == nil {
		return nil
	}
	state, err := c.solver.State()
	if err != nil {
		return err
	}
	return c.Store.WriteSolverState(c.solverSetting, state)
}
