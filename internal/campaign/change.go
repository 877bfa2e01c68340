package campaign

import (
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/verdict"
	"symfuzz/internal/vm"
)

// Baseline is the build before a change.
type Baseline interface {
	// Judge says whether that has a finding's error too. It may take seconds. It tells the user things by note.
	Judge(f *finding.Finding, input []byte, note func(string)) store.Novelty
}

// changedLines says which of a diff's lines have run. Where one target stands for several, only running the corpus again tells, so that waits for the end.
func (c *campaign) changedLines(states []verdict.TargetState, final bool) (lines []store.ChangedLine) {
	var ran map[program.Location]bool
	if slices.ContainsFunc(c.Targets, func(t target.Target) bool { return t.Change != nil && len(t.Change.Lines) > 1 }) {
		if !final {
			return nil
		}
		if ran = c.instructionsRun(); ran == nil {
			return nil
		}
	}
	for i, t := range c.Targets {
		if t.Change == nil {
			continue
		}
		for _, line := range t.Change.Lines {
			text, _ := c.sources.Line(t.Change.Path, line.Number)
			hasRun := states[i].Reached && (len(t.Change.Lines) == 1 || slices.ContainsFunc(line.Entries, func(at program.Location) bool { return ran[at] }))
			lines = append(lines, store.ChangedLine{File: t.Change.Name, Line: line.Number, Text: text, Ran: hasRun})
		}
	}
	return lines
}

// instructionsRun returns nil if it cannot tell.
func (c *campaign) instructionsRun() map[program.Location]bool {
	config := c.Command.Machine(c.Store.CurrentInput())
	config.Mode, config.ListInstructions = vm.Fast, true
	machine, err := vm.New(config)
	if err != nil {
		c.Note("there is no telling which of the changed lines ran: " + err.Error())
		return nil
	}
	defer machine.Close()
	addrs, ran := map[uint64]bool{}, map[program.Location]bool{}
	for _, e := range c.state.Corpus.Entries() {
		if len(e.NewEdges) > 0 || e.Parent == nil {
			for _, addr := range machine.Run(e.Input()).Ran {
				addrs[addr] = true
			}
		}
	}
	for addr := range addrs {
		at, _ := machine.Locate(addr)
		ran[at] = true
	}
	return ran
}

// suppressed counts the runs in which each rule has covered an error, with those of earlier campaigns.
func (c *campaign) suppressed() (all []store.Suppressed) {
	runs := map[string]int64{}
	for _, old := range c.Store.Previous().Suppressed {
		runs[old.Rule] = old.Runs
	}
	for _, rule := range c.Command.Suppressions {
		if n := rule.Runs.Load() + runs[rule.Name]; n > 0 {
			all, runs[rule.Name] = append(all, store.Suppressed{Rule: rule.Name, Runs: n}), 0
		}
	}
	return all
}
