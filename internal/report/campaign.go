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
	"symfuzz/internal/symex/search"
	"symfuzz/internal/triage"
	"symfuzz/internal/verdict"
)

// Log prints a campaign's events as plain lines. It is a campaign.Listener.
type Log struct {
	Out io.Writer

	reached      int
	lastProgress time.Time
	gap          time.Duration // until the next progress line
}

// Note prints something that the user should know.
func (l *Log) Note(text string) { fmt.Fprintln(l.Out, "note:", EscapeLines(text)) }

// Reached prints that a target's code has run, for the first few targets.
func (l *Log) Reached(t verdict.TargetState) {
	const mostLines = 20
	if l.reached++; l.reached <= mostLines {
		l.line(t.ReachedBy.Time, "reached "+Escape(t.Spec))
	} else if l.reached == mostLines+1 {
		l.Note("further targets that are reached are only counted")
	}
}

// Found prints a new finding.
func (l *Log) Found(f triage.Found, now time.Duration) {
	verb := "found "
	if len(f.Targets) > 0 {
		verb = "exposed "
	}
	l.line(now, verb+Headline(f.Finding)+noveltyText(f.Baseline))
	if caveat := f.Evidence.Caveat; caveat != "" {
		l.line(now, "  "+caveat)
	}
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
		count(s.Inputs, "input"), count(s.Edges, "edge"), count(len(foldedFindings(s.Summary)), "finding"),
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

// Summary writes how a campaign ended. tool is the name that runs SymFuzz.
// What the user came for is last, where it stays on the screen.
func Summary(w io.Writer, s campaign.Status, folder, tool string) {
	for _, f := range firstExposures(s) {
		fmt.Fprintln(w)
		Finding(w, f.Finding)
	}
	fmt.Fprintf(w, "\nStopped after %s: %s.\n", seconds(s.Elapsed), s.Ending)
	if why := s.Summary.Incomplete; why != "" {
		fmt.Fprintln(w, Escape(incompleteText(why)))
	}
	fmt.Fprintf(w, "Runs:    %s (%s/s), %s kept, %s, %s\n", grouped(s.Execs), grouped(uint64(s.Speed)),
		count(s.Inputs, "input"), count(s.Edges, "edge"), pastLimitsText(s.Summary))
	if s.Solver != nil {
		writeSolverWork(w, s.Solver)
	}
	if r := s.Summary.Ranked; r != nil {
		fmt.Fprintf(w, "Sites:   %s\n", rankedText(r))
	}
	fmt.Fprintf(w, "Output:  %s\n", Escape(folder))
	o := combine([]store.Instance{{Dir: folder, Summary: s.Summary}})
	o.writeFindings(w, tool, false)
	if omitted := o.writeVerdicts(w, mostVerdicts); omitted > 0 {
		fmt.Fprintf(w, "`%s` also lists the other %s.\n", Command([]string{tool, "report", folder}), count(omitted, "target"))
	}
}

// firstExposures returns the findings that were the first to expose a target, one for each place.
func firstExposures(s campaign.Status) (first []triage.Found) {
	exposed, places := make([]bool, len(s.Targets)), map[string]bool{}
	for _, f := range s.Findings {
		if slices.ContainsFunc(f.Targets, func(i int) bool { return !exposed[i] }) && !places[f.Place()] {
			first, places[f.Place()] = append(first, f), true
		}
		for _, i := range f.Targets {
			exposed[i] = true
		}
	}
	return first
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

func placeName(p search.Place) string {
	if p.Module == nil {
		return "generated code"
	}
	return Escape(cmp.Or(finding.Frame{Frame: p.Module.Symbolize(p.Addr)[0]}.Source(), p.String()))
}
