// Package results keeps each trial's outcome in a file of its own, in a folder that several runs may share.
package results

import (
	"fmt"
	"slices"
	"time"

	"symfuzz/internal/technique"
)

// Kind is a sort of measurement.
type Kind string

// The kinds.
const (
	Challenges Kind = "challenges" // hunts for a planted bug
	Dialogues  Kind = "dialogues"  // hunts for a planted bug that needs a sequence of commands
	Bugs       Kind = "bugs"       // hunts for a real bug
	Reach      Kind = "reach"      // hunts that end once a real bug's site has run
	Reports    Kind = "reports"    // reproductions of a public bug report
	Ablation   Kind = "ablation"   // any of the four that expose a bug, with a technique off
	Speed      Kind = "speed"
	Harness    Kind = "harness"
	Sanitizer  Kind = "sanitizer"
	Compute    Kind = "compute"
	Analyze    Kind = "analyze"
)

// Key names a trial.
type Key struct {
	Kind    Kind   `json:"kind"`
	Tool    string `json:"tool"`
	Subject string `json:"subject"`
	Trial   int    `json:"trial"`
}

func (k Key) String() string { return fmt.Sprintf("%s/%s/%s.%d", k.Kind, k.Tool, k.Subject, k.Trial) }

// Record is a trial's outcome. It has the one of its last six fields that goes with its kind.
type Record struct {
	Key
	Version string    `json:"version"` // of the tool
	Machine string    `json:"machine"`
	Ended   time.Time `json:"ended"`
	Command []string  `json:"command,omitempty"`
	// Incidents counts the times that SymFuzz's engine failed and was started again.
	Incidents int `json:"incidents,omitempty"`

	Hunt         *Hunt         `json:"hunt,omitempty"`
	Reproduction *Reproduction `json:"reproduction,omitempty"`
	Ablated      *Ablated      `json:"ablation,omitempty"`
	Throughput   *Throughput   `json:"throughput,omitempty"`
	Computation  *Computation  `json:"computation,omitempty"`
	Analysis     *Analysis     `json:"analysis,omitempty"`
}

// Hunt has the seconds until a fuzzer had saved an input that does each thing, or nil if it saved none.
type Hunt struct {
	Entered *float64 `json:"entered_s"` // runs the function that holds the bug
	Reached *float64 `json:"reached_s"`
	Exposed *float64 `json:"exposed_s"`
	// Ran is the time that the fuzzer got, and so a lower bound for the times that are nil.
	Ran float64 `json:"ran_s"`
	// Judging is the processor time that the judges took from the fuzzer. The other times leave it out.
	Judging float64 `json:"judging_s"`
}

// Reproduction describes a trial on a public bug report. It has either Seconds or a Miss.
type Reproduction struct {
	Error string `json:"error"` // the kind that the report shows
	// Seconds is the time until the fuzzer had saved an input that the judge confirms.
	Seconds *float64 `json:"reproduced_s"`
	Miss    Miss     `json:"miss,omitempty"`
	// Ran and Judging are as in a Hunt.
	Ran     float64 `json:"ran_s"`
	Judging float64 `json:"judging_s"`
}

// Miss is why a trial does not count as a reproduction.
type Miss string

// The misses. All but the first are SymFuzz's alone.
const (
	TimedOut   Miss = "timed out"
	Refused    Miss = "refused"                       // it gave up before it fuzzed
	Unclaimed  Miss = "found, but not called exposed" // the judge confirms an input, and it calls no target exposed
	FalseClaim Miss = "false claim"                   // it calls a target exposed, and the judge confirms no input
)

// Without starts the name of a tool that turns techniques off.
const Without = "no-"

// Ablated describes a trial of the ablation.
type Ablated struct {
	Suite Kind `json:"suite"`
	// Seconds is the time until the bug was exposed, or nil. Ran is as in a Hunt.
	Seconds *float64 `json:"exposed_s"`
	Ran     float64  `json:"ran_s"`
	// Unused says that the trial was not run, since the one with every technique on made no use of those that are off.
	Unused     bool                        `json:"unused,omitempty"`
	Techniques map[string]technique.Counts `json:"techniques,omitempty"`
}

// Used reports whether any of some techniques may have had a part in the trial.
func (a *Ablated) Used(names ...string) bool {
	return a.Techniques == nil || slices.ContainsFunc(names, func(name string) bool { return a.Techniques[name].Uses > 0 })
}

// Throughput describes a campaign that ran for a fixed time.
type Throughput struct {
	Seconds float64 `json:"seconds"`
	Execs   uint64  `json:"execs"`
	// EndedEarly counts the Execs that the fuzzer cut short. It is nil if the fuzzer does not say.
	EndedEarly *uint64  `json:"ended_early"`
	Startup    *float64 `json:"startup_s"` // until it saved its first mutant
	PeakMB     float64  `json:"peak_mb"`
	// Restarts counts the times that an input ended libFuzzer's process.
	Restarts int `json:"restarts,omitempty"`
	// Lines of the library's TotalLines are covered by the saved inputs, and likewise Branches. Only a harness has them.
	Lines         int `json:"lines,omitempty"`
	TotalLines    int `json:"total_lines,omitempty"`
	Branches      int `json:"branches,omitempty"`
	TotalBranches int `json:"total_branches,omitempty"`
}

// Computation has the processor seconds of one long run.
type Computation struct {
	Native  float64 `json:"native_s"`
	Checked float64 `json:"checked_s"`
}

// Analysis describes one run of symfuzz analyze.
type Analysis struct {
	CodeMB  float64 `json:"code_mb"`
	Seconds float64 `json:"seconds"`
	PeakMB  float64 `json:"peak_mb"`
}
