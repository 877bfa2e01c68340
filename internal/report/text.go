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
	for _, instance := range instances {
		fmt.Fprintf(w, "%s: %s\n", Escape(instance.Name), Escape(stateText(instance)))
		if instance.Foreign {
			fmt.Fprintf(w, "  %s\n", foreignText(instance))
		}
	}
	o := combine(instances)
	o.writeFindings(w, tool, true)
	o.writeVerdicts(w, len(o.targets))
}

func foreignText(instance store.Instance) string {
	return fmt.Sprintf("another fuzzer: %s (%s/s), %s, %s unconfirmed", count(instance.Execs, "run"),
		grouped(uint64(instance.Speed)), count(instance.Inputs, "input"), count(instance.Crashes, "crashing input"))
}

// writeFindings lists the findings at targets last, next to the verdicts.
func (o outcome) writeFindings(w io.Writer, tool string, stacks bool) {
	findings := slices.Clone(o.findings)
	slices.SortStableFunc(findings, func(a, b ownedFinding) int { return a.urgency() - b.urgency() })
	fmt.Fprintf(w, "\n%s\n", findingsText(findings))
	for _, f := range findings {
		fmt.Fprintf(w, "  %s, %s%s\n", Escape(findingTitle(f.FindingSummary)), Escape(foundBy(f.FindingSummary)), Escape(noveltyText(f.Baseline)))
		if len(o.targets) > 1 {
			writeDetail(w, o.exposesText(f))
		}
		if stacks {
			writeDetail(w, f.Error)
			writeFrames(w, "", f.Stack)
			writeFrames(w, "freed here:", f.Freed)
			writeFrames(w, "allocated here:", f.Allocated)
		}
		writeDetail(w, f.Cause)
		writeDetail(w, f.Caveat)
		writeDetail(w, inputText(f.Evidence))
		if f.Native != nil {
			writeDetail(w, confirmationText(f.Native))
		}
		writeDetail(w, f.replayCommand(tool))
		for _, line := range f.suppressions() {
			writeDetail(w, toSuppress+line)
		}
		if len(f.others) > 0 {
			writeDetail(w, othersText(f))
		}
		for i := 0; i < len(f.others) && stacks; i++ {
			if callers := callersText(f.others[i].FindingSummary); i == 0 || callers != callersText(f.others[i-1].FindingSummary) {
				writeDetail(w, "  "+callers)
			}
			writeDetail(w, "    "+inputPath(f.others[i].owner, f.others[i].Input))
		}
	}
	for _, s := range o.suppressed() {
		fmt.Fprintf(w, "  %s\n", Escape(suppressedText(s)))
	}
}

func writeFrames(w io.Writer, title string, frames []store.Frame) {
	if len(frames) > 0 {
		writeDetail(w, title)
	}
	for i, frame := range withoutStartUp(frames) {
		writeDetail(w, fmt.Sprintf("  #%d %s", i, strings.TrimSpace(callText(frame)+" "+where(frame))))
		for _, v := range frame.Variables {
			writeDetail(w, "       "+v.Name+" = "+v.Text)
		}
	}
}

// writeVerdicts lists targets up to a number, and reports how many it left out.
// It keeps their order if all fit, and otherwise takes those that got furthest.
func (o outcome) writeVerdicts(w io.Writer, most int) (omitted int) {
	if len(o.targets) == 0 {
		return 0
	}
	shown := byVerdict(o.targets)
	if len(shown) <= most {
		slices.Sort(shown)
	} else {
		shown = shown[:most]
	}
	fmt.Fprintf(w, "\n%s: %s\n", count(len(o.targets), "target"), tally(o.targets))
	for _, i := range shown {
		t := o.targets[i]
		fmt.Fprintf(w, "  %s: %s\n", Escape(t.Spec), Escape(verdictText(t)))
		for _, line := range append(remarks(t), obstacleText(t)) {
			writeDetail(w, line)
		}
		if b := t.Blocker; b != nil {
			if line := sourceLine(b.Frame); line != "" {
				writeDetail(w, fmt.Sprintf("  %d | %s", b.Line, strings.ReplaceAll(line, "\t", " ")))
			}
		}
		if input := nearestInput(t); input != "" && t.Exposed == nil {
			writeDetail(w, nearestLabel(t)+": "+inputPath(o.judges[i], input))
		}
	}
	if !allExposed(o.targets) {
		fmt.Fprintln(w, caveat)
	}
	return len(o.targets) - len(shown)
}

// writeDetail writes a line below a finding or a target, unless it is empty.
func writeDetail(w io.Writer, text string) {
	if text != "" {
		fmt.Fprintf(w, "    %s\n", Escape(text))
	}
}
