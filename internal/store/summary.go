package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"symfuzz/internal/technique"
)

const summaryFile = "summary.json"

// format numbers the folder's layout. The summary may gain fields without changing it.
const format = 1

// Summary is the content of summary.json. Times are seconds since the campaign began.
type Summary struct {
	Format   int              `json:"format"`
	Elapsed  float64          `json:"elapsed_s"`
	Execs    uint64           `json:"execs"`
	Targets  []TargetSummary  `json:"targets"`
	Findings []FindingSummary `json:"findings"`
	// Solver is the symbolic engine's own account of its work, if it was on.
	Solver json.RawMessage `json:"solver,omitempty"`

	Command      []string `json:"command,omitempty"`      // the program and its arguments
	InputFlags   []string `json:"input_flags,omitempty"`  // those that say how it gets its input
	Extension    string   `json:"extension,omitempty"`    // that the input's path was given
	MemoryMB     int      `json:"memory_mb,omitempty"`    // the limit for one run, unless it is the default
	TimeoutMS    int64    `json:"timeout_ms,omitempty"`   // the limit for one run
	Checks       []string `json:"checks,omitempty"`       // the optional ones that are on
	Suppressions []string `json:"suppressions,omitempty"` // the paths of the files
	Environment  []string `json:"environment,omitempty"`  // the variables that a replay needs
	Ending       string   `json:"ending,omitempty"`       // why it stopped; empty while it runs, and if it was killed
	Incomplete   string   `json:"incomplete,omitempty"`   // why having no finding says nothing
	Speed        float64  `json:"execs_per_s"`
	Inputs       int      `json:"inputs"`
	Edges        int      `json:"edges"`
	Hangs        int      `json:"hangs"`
	OutOfMemory  int      `json:"out_of_memory"`      // the inputs saved for running out of memory
	Coverage     []Point  `json:"coverage,omitempty"` // Edges over time

	Suppressed   []Suppressed  `json:"suppressed,omitempty"`
	ChangedLines []ChangedLine `json:"changed_lines,omitempty"`
	Ranked       *RankedSites  `json:"ranked_sites,omitempty"`
	// Techniques has what each part of the search has done, by its name.
	Techniques map[string]technique.Counts `json:"techniques,omitempty"`
}

// Seconds keeps the precision that file names have, so that a resumed campaign reports the same times.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// RankedSites counts the suspicious sites that a campaign with no target aims at.
type RankedSites struct {
	Sites   int `json:"sites"`
	Reached int `json:"reached"`
	Exposed int `json:"exposed"`
}

// TargetSummary says how far the campaign got with one target.
type TargetSummary struct {
	Spec         string   `json:"spec"`
	Reached      *float64 `json:"reached_s"`
	Exposed      *float64 `json:"exposed_s"`
	ReachedInput *string  `json:"reached_input"`

	Verdict Verdict `json:"verdict"`
	// Distance is from the nearest code that has run to the next site, and Approach is its history.
	Distance *float64      `json:"distance"`
	Blocker  *Blocker      `json:"blocker,omitempty"`
	Sites    []SiteSummary `json:"sites,omitempty"`
	Approach []Point       `json:"distance_history,omitempty"`

	// MissingCaller is a caller from the report under which the target's line never ran, though it did under others.
	MissingCaller string     `json:"missing_caller,omitempty"`
	Near          *NearMatch `json:"near_match,omitempty"`
	Moved         *MovedLine `json:"moved_line,omitempty"`
	// Needs says which build would show the report's error, if this one may not.
	Needs string `json:"needs,omitempty"`
}

// FindingSummary describes one confirmed finding.
type FindingSummary struct {
	Kind     string  `json:"kind"`
	Function *string `json:"function"`
	Location *string `json:"location"`
	Input    string  `json:"input"`
	Found    float64 `json:"found_s"`
	FoundBy  Origin  `json:"found_by"`
	Targets  []int   `json:"targets"`
	Baseline Novelty `json:"baseline,omitempty"`
	Evidence
}

// Evidence is what a person needs to understand a finding.
type Evidence struct {
	Error string `json:"error,omitempty"` // the bad access, in words
	Cause string `json:"cause,omitempty"` // how the input brings it about
	// Suppression is the rule that would cover it.
	Suppression string `json:"suppression,omitempty"`
	// Caveat says why the finding may not recur natively.
	Caveat string `json:"caveat,omitempty"`
	// PastTimeLimit says that the run does not end, so a replay needs the campaign's limit.
	PastTimeLimit bool `json:"past_time_limit,omitempty"`
	// Deciding has the bytes with which the finding goes away when they change. It is nil if that is not known.
	Deciding      []Span        `json:"deciding_bytes"`
	MinimizedFrom int           `json:"minimized_from,omitempty"` // the size of the input as it was found
	Sample        *Sample       `json:"sample,omitempty"`
	Native        *Confirmation `json:"native,omitempty"`
	// The stacks are innermost first.
	Stack     []Frame `json:"stack,omitempty"`
	Freed     []Frame `json:"free_stack,omitempty"`
	Allocated []Frame `json:"allocation_stack,omitempty"`
}

// WriteSummary replaces summary.json.
func (s *Store) WriteSummary(summary Summary) error {
	summary.Format = format
	// Readers get an empty list, never null.
	summary.Targets = append([]TargetSummary{}, summary.Targets...)
	summary.Findings = append([]FindingSummary{}, summary.Findings...)
	for i := range summary.Findings {
		summary.Findings[i].Targets = append([]int{}, summary.Findings[i].Targets...)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(summary); err != nil {
		return err
	}
	return s.write(summaryFile, text.Bytes(), true)
}

var errLostSummary = errors.New("is damaged or missing; resuming the campaign rebuilds it from the inputs")

func readSummary(path string) (Summary, error) {
	text, err := readRegular(path)
	if err != nil {
		return Summary{}, err
	}
	// A newer format may give a field another type, so the number counts even if the rest fails to parse.
	var summary Summary
	err = json.Unmarshal(text, &summary)
	switch {
	case summary.Format > format:
		return Summary{}, fmt.Errorf("%s has format %d, and this SymFuzz knows format %d; upgrade it, or choose another folder with -o",
			path, summary.Format, format)
	case err != nil || summary.Format < 1:
		return Summary{}, fmt.Errorf("%s %w", path, errLostSummary)
	}
	return summary, nil
}
