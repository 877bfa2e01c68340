package feedback

import (
	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
)

// SiteStacks keeps a run that comes to a target under a new call stack. Edges do not tell a
// construct from the same one nested in another, and a line that is safe for most callers may not be for one.
var SiteStacks = technique.New("site-stacks")

// StackSites returns the instructions for vm.Config.StackSites: those of a few targets, if no report has said how they are called.
func StackSites(targets []target.Target) (sites []program.Location) {
	const mostTargets = 16 // with more, new stacks would swamp the corpus
	for i := range targets {
		if t := &targets[i]; len(targets) <= mostTargets && len(t.Callers) == 0 && !t.Recurs {
			sites = append(sites, t.LastSite().Entries...)
		}
	}
	return sites
}

// Stacks is that feedback. Each machine remembers the stacks that it has seen.
type Stacks struct{}

// IsInteresting implements fuzz.Feedback.
func (Stacks) IsInteresting(run *fuzz.Run) technique.Set {
	return when(run.Result.NewStack, SiteStacks)
}

// Record implements fuzz.Feedback.
func (Stacks) Record(run *fuzz.Run, e *corpus.Entry) { e.NewStack = run.Result.NewStack }
