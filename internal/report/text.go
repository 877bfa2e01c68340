package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"symfuzz/internal/store"
)

// Text writes a campaign's findings with their stacks, and its verdicts. tool is the name that runs SymFuzz.
func Text(w io.Writer, instances []store.Instance, tool string) {
	for i, instance := range instances {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s: %s\n", Escape(instance.Name), Escape(stateText(instance)))
		if instance.Foreign {
			fmt.Fprintf(w, "  %s\n", foreignText(instance))
			continue
		}
		writeFindings(w, instance, tool, true)
		writeVerdicts(w, instance.Targets)
	}
}

func foreignText(instance store.Instance) string {
	return fmt.Sprintf("another fuzzer: %s (%s/s), %s, %s unconfirmed", count(instance.Execs, "run"),
		grouped(uint64(instance.Speed)), count(instance.Inputs, "input"), count(instance.Crashes, "crashing input"))
}

// writeFindings lists the findings at targets last, next to the verdicts.
func writeFindings(w io.Writer, instance store.Instance, tool string, stacks bool) {
	findings := slices.Clone(instance.Findings)
	slices.SortStableFunc(findings, func(a, b store.FindingSummary) int { return min(len(a.Targets), 1) - min(len(b.Targets), 1) })
	fmt.Fprintf(w, "\n%s\n", count(len(findings), "finding"))
	for _, f := range findings {
		fmt.Fprintf(w, "  %s, %s\n", Escape(findingTitle(f)), Escape(foundBy(f)))
		if stacks {
			writeDetail(w, f.Error)
			writeFrames(w, "", f.Stack)
			writeFrames(w, "freed here:", f.Freed)
			writeFrames(w, "allocated here:", f.Allocated)
		}
		writeDetail(w, inputText(f.Evidence))
		if f.Native != nil {
			writeDetail(w, confirmationText(f.Native))
		}
		writeDetail(w, replayCommand(tool, instance, f.Input))
	}
}

func writeFrames(w io.Writer, title string, frames []store.Frame) {
	if len(frames) > 0 {
		writeDetail(w, title)
	}
	for i, frame := range frames {
		writeDetail(w, fmt.Sprintf("  #%d %s", i, strings.TrimSpace(frame.Function+" "+where(frame))))
	}
}

func writeVerdicts(w io.Writer, targets []store.TargetSummary) {
	if len(targets) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", count(len(targets), "target"))
	for _, t := range targets {
		fmt.Fprintf(w, "  %s: %s\n", Escape(t.Spec), Escape(verdictText(t)))
		if b := t.Blocker; b != nil {
			writeDetail(w, blockerText(b))
			if line := sourceLine(b.Frame); line != "" {
				writeDetail(w, fmt.Sprintf("  %d | %s", b.Line, strings.ReplaceAll(line, "\t", " ")))
			}
			if b.Input != "" {
				writeDetail(w, "nearest input: "+b.Input)
			}
		}
	}
	if !allExposed(targets) {
		fmt.Fprintln(w, caveat)
	}
}

// writeDetail writes a line below a finding or a target, unless it is empty.
func writeDetail(w io.Writer, text string) {
	if text != "" {
		fmt.Fprintf(w, "    %s\n", Escape(text))
	}
}
