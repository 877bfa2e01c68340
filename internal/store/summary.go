package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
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
}

// TargetSummary says how far the campaign got with one target.
type TargetSummary struct {
	Spec         string   `json:"spec"`
	Reached      *float64 `json:"reached_s"`
	Exposed      *float64 `json:"exposed_s"`
	ReachedInput *string  `json:"reached_input"`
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

func readSummary(path string) (Summary, error) {
	text, err := os.ReadFile(path)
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
		return Summary{}, fmt.Errorf("%s is damaged or not from SymFuzz; choose another folder with -o, and pass the old queue with -i", path)
	}
	return summary, nil
}
