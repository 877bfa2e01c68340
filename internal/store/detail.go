package store

import (
	"strconv"
	"strings"
)

// Verdict is what a campaign can say of a target. None of them means that the site is safe.
type Verdict string

// The verdicts.
const (
	Exposed    Verdict = "exposed"
	Reached    Verdict = "reached"
	NotReached Verdict = "not-reached"
	NoPath     Verdict = "no-path"
)

// Frame is a place in the program. Fields that its symbols do not give are empty.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
	Module   string `json:"module,omitempty"`
	Address  string `json:"address"` // as objdump prints it
	// Runtime is set for code of the C and C++ runtime libraries, and for code outside every file.
	Runtime bool     `json:"runtime,omitempty"`
	Source  *Excerpt `json:"source,omitempty"`
	// Arguments are as they were at a finding. Only its own frame has Variables: those that its line names.
	Arguments []Value `json:"arguments,omitempty"`
	Variables []Value `json:"variables,omitempty"`
}

// Value is what a variable held, much as a debugger prints it.
type Value struct {
	Name string `json:"name"`
	Text string `json:"value"`
}

// Novelty says whether the build before a change has a finding's error too. It is "" if there was no such build to compare with.
type Novelty string

// The values of a Novelty.
const (
	New      Novelty = "new"
	Existing Novelty = "existing"
)

// ChangedLine is a line of a diff that has code.
type ChangedLine struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text,omitempty"`
	Ran  bool   `json:"ran"`
}

// Suppressed counts the runs in which a rule has covered an error.
type Suppressed struct {
	Rule string `json:"rule"`
	Runs int64  `json:"runs"`
}

// Excerpt is the source code around a line, as it was when the campaign ran.
type Excerpt struct {
	FirstLine int      `json:"first_line"`
	Lines     []string `json:"lines"`
}

// Span is a range of an input's bytes.
type Span struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

// Spans joins sorted offsets into ranges.
func Spans(offsets []int) (spans []Span) {
	for _, offset := range offsets {
		if last := len(spans) - 1; last >= 0 && spans[last].Offset+spans[last].Length == offset {
			spans[last].Length++
		} else {
			spans = append(spans, Span{offset, 1})
		}
	}
	return spans
}

// BytesText lists offsets, as in "bytes 0-7, 12".
func BytesText(spans []Span) string {
	const mostListed = 12
	var parts []string
	for _, span := range spans[:min(len(spans), mostListed)] {
		part := strconv.Itoa(span.Offset)
		if span.Length > 1 {
			part += "-" + strconv.Itoa(span.Offset+span.Length-1)
		}
		parts = append(parts, part)
	}
	if len(spans) > mostListed {
		parts = append(parts, "...")
	}
	if len(spans) == 1 && spans[0].Length == 1 {
		return "byte " + parts[0]
	}
	return "bytes " + strings.Join(parts, ", ")
}

// Sample is enough of an input to show it without its file.
type Sample struct {
	Size   int    `json:"size"`
	Offset int    `json:"offset"` // of Data in the input
	Data   []byte `json:"data"`
}

// NewSample keeps an input's start, or else the part in which the first of the spans lies.
func NewSample(input []byte, spans []Span) *Sample {
	const row, longest = 16, 256 // a hex dump that fits a screen
	offset := 0
	if len(spans) > 0 && spans[0].Offset+spans[0].Length > longest {
		offset = min(spans[0].Offset, len(input)) / row * row
	}
	return &Sample{Size: len(input), Offset: offset, Data: append([]byte{}, input[offset:min(offset+longest, len(input))]...)}
}

// SiteSummary is one of a target's sites, and the shortest way there.
type SiteSummary struct {
	Spec    string `json:"spec"`
	Reached bool   `json:"reached"` // after the sites before it
	Place   Frame  `json:"place"`
	Path    []Hop  `json:"path,omitempty"` // outermost first; absent if the graph has none
}

// Hop is a function on the way to a site, at its call to the next one.
type Hop struct {
	Frame
	Entered bool `json:"entered"`           // an input ran code of the function
	Passed  bool `json:"passed"`            // an input ran the call, or at the end of the path the site
	Guessed bool `json:"guessed,omitempty"` // the call is indirect, and only may go there
}

// Blocker is the place nearest to a target's next site that no input got past.
type Blocker struct {
	Frame
	// Branch is false where inputs ended or turned away at something else, such as a call.
	Branch bool `json:"branch"`
	// Input names a saved input that gets there, if there is one.
	Input string `json:"input,omitempty"`
	// Bytes are those of Sample's input that the branch tests. Only the solver can tell.
	Bytes  []Span  `json:"bytes,omitempty"`
	Sample *Sample `json:"sample,omitempty"`
	// TestedAt is the branch on the way that only tests what this condition has decided, if there is one.
	TestedAt *Frame `json:"tested_at,omitempty"`
}

// NearMatch is the finding that comes nearest to exposing a target.
type NearMatch struct {
	Kind    string   `json:"kind"`
	Place   Frame    `json:"place"`
	Input   string   `json:"input"`
	Differs []string `json:"differs"`
}

// MovedLine has the lines, as file.c:LINE, of a report and of the finding that exposes it.
type MovedLine struct {
	Reported string `json:"reported"`
	Found    string `json:"found"`
}

// Point is the value that a figure has from some time on.
type Point struct {
	Time  float64 `json:"time_s"`
	Value float64 `json:"value"`
}

// Agreement is how a native run compares with a finding.
type Agreement string

// The outcomes of a native run.
const (
	Agrees   Agreement = "agrees"
	Differs  Agreement = "differs" // it shows another error
	Silent   Agreement = "silent"
	Unjudged Agreement = "unjudged" // it did not start, or did not end
)

// Confirmation is the outcome of running a finding's input on the user's own build.
type Confirmation struct {
	Program string    `json:"program"`
	Outcome Agreement `json:"outcome"`
	Detail  string    `json:"detail"` // the sanitizer's summary, or how the run ended
}
