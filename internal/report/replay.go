package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
)

// Replay is what one input showed.
type Replay struct {
	Input    string // its path, or "" for standard input
	Findings []*finding.Finding
	// Explained has those of them that stand for their places, among the findings of several inputs.
	Explained []*finding.Finding
	triage.Ending
}

// Outcome sums up a Replay.
type Outcome string

// The outcomes.
const (
	Passed      Outcome = "passed"
	HasFinding  Outcome = "finding"
	TimedOut    Outcome = "timeout"
	OutOfMemory Outcome = "out-of-memory"
	Failed      Outcome = "failed"
)

// Outcome is Passed whatever status the program has exited with, and also if it has crashed at a suppressed error.
func (r Replay) Outcome() Outcome {
	if len(r.Findings) > 0 {
		return HasFinding
	}
	return cmp.Or(map[vm.End]Outcome{vm.Hung: TimedOut, vm.OutOfMemory: OutOfMemory, vm.Failed: Failed}[r.End], Passed)
}

// Replays writes a report for each faulty line, a line for each input that has not passed, and their count.
func Replays(w io.Writer, replays []Replay) {
	var lines []string
	failed, suppressed := 0, 0
	for _, r := range replays {
		for _, f := range r.Explained {
			fmt.Fprintf(w, "%s:\n", Escape(r.Input))
			Finding(w, f)
			fmt.Fprintln(w)
		}
		var reasons []string
		switch suppressed += min(len(r.Suppressed), 1); r.Outcome() {
		case Passed:
			continue
		case TimedOut:
			reasons = []string{"past the time limit, which -t sets"}
		case OutOfMemory:
			reasons = []string{cmp.Or(Escape(r.Refusal), "past the memory limit, which -m sets")}
		case Failed:
			reasons = []string{Escape(r.Failure.Error())}
		}
		for _, f := range r.Findings {
			reasons = append(reasons, Headline(f))
		}
		lines, failed = append(lines, fmt.Sprintf("FAIL %s: %s\n", Escape(r.Input), strings.Join(reasons, "; "))), failed+1
	}
	fmt.Fprintf(w, "%s%s: %d passed, %d failed", strings.Join(lines, ""), count(len(replays), "input"), len(replays)-failed, failed)
	if suppressed > 0 {
		fmt.Fprintf(w, "; %d had suppressed errors", suppressed)
	}
	fmt.Fprintln(w)
}

type replayJSON struct {
	Input      *string       `json:"input"`
	Outcome    Outcome       `json:"outcome"`
	Status     *int          `json:"exit_status"`
	Failure    string        `json:"failure,omitempty"`
	Findings   []findingJSON `json:"findings"`
	Suppressed []string      `json:"suppressed,omitempty"`
}

type findingJSON struct {
	Kind     vm.Kind `json:"kind"`
	Function string  `json:"function,omitempty"`
	Location string  `json:"location,omitempty"`
	store.Evidence
}

// ReplayJSON writes the same for tools.
func ReplayJSON(w io.Writer, replays []Replay, sources *finding.Sources) error {
	var all struct {
		Inputs []replayJSON `json:"inputs"`
	}
	for _, r := range replays {
		each := replayJSON{Outcome: r.Outcome(), Findings: []findingJSON{}}
		if r.Input != "" {
			each.Input = &r.Input
		}
		if r.End == vm.Exited {
			each.Status = &r.Status
		} else if r.Failure != nil {
			each.Failure = r.Failure.Error()
		}
		for _, f := range r.Findings {
			each.Findings = append(each.Findings, findingJSON{f.Kind, f.Site().Function, f.Site().Source(), sources.Evidence(f)})
		}
		for _, rule := range r.Suppressed {
			each.Suppressed = append(each.Suppressed, rule.Name)
		}
		all.Inputs = append(all.Inputs, each)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(all)
}
