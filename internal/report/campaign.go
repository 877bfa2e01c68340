package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"symfuzz/internal/campaign"
	"symfuzz/internal/finding"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
)

// Log prints a campaign's events as plain lines. It is a campaign.Listener.
type Log struct {
	Out io.Writer

	lastProgress time.Time
	gap          time.Duration // until the next progress line
}

// Note prints something that the user should know.
func (l *Log) Note(text string) { fmt.Fprintln(l.Out, "note:", EscapeLines(text)) }

// Reached prints that a target's code has run.
func (l *Log) Reached(t campaign.TargetState) { l.line(t.ReachedBy.Time, "reached "+Escape(t.Spec)) }

// Found prints a new finding.
func (l *Log) Found(f campaign.Found) {
	verb := "found "
	if len(f.Targets) > 0 {
		verb = "exposed "
	}
	l.line(f.Confirmed, verb+Headline(f.Finding))
}

// Progress prints the main figures, less often as time goes on, so that the log of a long campaign stays short.
func (l *Log) Progress(s campaign.Status) {
	const longestGap = time.Minute
	if time.Since(l.lastProgress) < l.gap {
		return
	}
	l.lastProgress, l.gap = time.Now(), min(l.gap*5/4+time.Second/4, longestGap)
	parts := []string{
		fmt.Sprintf("%s (%s/s)", count(s.Execs, "run"), grouped(uint64(s.Speed))),
		count(s.Corpus.Entries, "input"), count(s.Corpus.Edges, "edge"), count(len(s.Findings), "finding"),
	}
	if len(s.Targets) > 0 {
		var reached, exposed int
		for _, t := range s.Targets {
			if t.Reached {
				reached++
			}
			if t.Exposed {
				exposed++
			}
		}
		parts = append(parts, fmt.Sprintf("%d reached and %d exposed of %s", reached, exposed, count(len(s.Targets), "target")))
	}
	l.line(s.Elapsed, strings.Join(parts, ", "))
}

func (l *Log) line(at time.Duration, text string) {
	fmt.Fprintf(l.Out, "[%8s] %s\n", seconds(at), text)
}

// Summary writes how a campaign ended. replay returns the command that runs a saved input.
// What the user came for is last, where it stays on the screen.
func Summary(w io.Writer, s campaign.Status, folder string, replay func(path string) []string) {
	for _, f := range firstExposures(s) {
		fmt.Fprintln(w)
		Finding(w, f.Finding)
	}
	fmt.Fprintf(w, "\nStopped after %s: %s.\n", seconds(s.Elapsed), s.Ending)
	fmt.Fprintf(w, "Runs:    %s (%s/s), %s kept, %s, %s\n", grouped(s.Execs), grouped(uint64(s.Speed)),
		count(s.Corpus.Entries, "input"), count(s.Corpus.Edges, "edge"), count(s.Hangs, "hang"))
	if s.Solver != nil {
		writeSolverWork(w, s.Solver)
	}
	fmt.Fprintf(w, "Output:  %s\n", Escape(folder))

	fmt.Fprintf(w, "\n%s\n", count(len(s.Findings), "finding"))
	slices.SortStableFunc(s.Findings, func(a, b campaign.Found) int { return min(len(a.Targets), 1) - min(len(b.Targets), 1) })
	for _, f := range s.Findings {
		fmt.Fprintf(w, "  %s, %s\n    %s\n", Headline(f.Finding), foundBy(f.Item), Command(replay(f.Path)))
	}
	if len(s.Targets) > 0 {
		fmt.Fprintf(w, "\n%s\n", count(len(s.Targets), "target"))
	}
	for i, t := range s.Targets {
		fmt.Fprintf(w, "  %s: %s\n", Escape(t.Spec), verdict(t))
		if s.Solver != nil && !t.Reached {
			writeBlocker(w, s.Solver.Blockers, i)
		}
	}
}

func writeBlocker(w io.Writer, blockers []symex.Blocker, target int) {
	if i := slices.IndexFunc(blockers, func(b symex.Blocker) bool { return b.Target == target }); i >= 0 {
		fmt.Fprintf(w, "    the nearest branch that no input got past is at %s\n", placeName(blockers[i].Where))
	}
}

// firstExposures returns the findings that were the first to expose a target.
func firstExposures(s campaign.Status) (first []campaign.Found) {
	exposed := make([]bool, len(s.Targets))
	for _, f := range s.Findings {
		if slices.ContainsFunc(f.Targets, func(i int) bool { return !exposed[i] }) {
			first = append(first, f)
		}
		for _, i := range f.Targets {
			exposed[i] = true
		}
	}
	return first
}

func foundBy(item store.Item) string {
	switch item.Origin {
	case store.Seed:
		return "from the seed " + Escape(item.SeedName)
	case store.Import:
		return "imported from " + Escape(item.Peer) + " after " + seconds(item.Time)
	case store.Symbolic:
		return "solved after " + seconds(item.Time)
	}
	return "found by fuzzing after " + seconds(item.Time)
}

func verdict(t campaign.TargetState) string {
	switch {
	case t.Exposed:
		return fmt.Sprintf("reached after %s, exposed after %s", seconds(t.ReachedBy.Time), seconds(t.ExposedAt))
	case t.Reached:
		return fmt.Sprintf("reached after %s by %s, but not exposed", seconds(t.ReachedBy.Time), Escape(t.ReachedBy.Name))
	case t.Stage > 0:
		return fmt.Sprintf("not reached; %d of its %d sites ran in order", t.Stage, t.Sites)
	}
	return "not reached"
}

func writeSolverWork(w io.Writer, s *symex.Stats) {
	fmt.Fprintf(w, "Solver:  %s in %s, %s made, %s kept\n", count(s.Runs, "traced run"), seconds(s.RunTime),
		count(s.Inputs, "input"), grouped(uint64(s.Kept)))
	fmt.Fprintf(w, "         queries: %d solved, %d impossible, %d given up\n", s.Solver.Sat, s.Solver.Unsat, s.Solver.Unknown)
	var stages []string
	for _, stage := range s.Solver.Stages {
		if stage.Sat > 0 || stage.Time >= 10*time.Millisecond {
			stages = append(stages, fmt.Sprintf("%s %d in %s", stage.Name, stage.Sat, seconds(stage.Time)))
		}
	}
	if len(stages) > 0 {
		fmt.Fprintf(w, "         answers by stage: %s\n", strings.Join(stages, ", "))
	}
	if s.Diverged > 0 {
		fmt.Fprintf(w, "         %s did not replay\n", count(s.Diverged, "answer"))
	}
	if len(s.Concretizations) > 0 {
		most := s.Concretizations[0]
		fmt.Fprintf(w, "         %s made concrete, most often by %s at %s\n", count(s.Concretized, "value"), Escape(most.What), placeName(most.Where))
	}
	if s.Solver.Z3Failures > 0 {
		fmt.Fprintf(w, "         Z3 failed %s, last with: %s\n", count(s.Solver.Z3Failures, "time"), Escape(s.Solver.LastZ3Error))
	}
}

func placeName(p symex.Place) string {
	if p.Module == nil {
		return "generated code"
	}
	return Escape(cmp.Or(finding.Frame{Frame: p.Module.Symbolize(p.Addr)[0]}.Source(), p.String()))
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(uint64(n)) + " " + noun
}

// grouped writes a number with commas between its thousands.
func grouped(n uint64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
