package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path"
	"slices"
	"strings"

	"symfuzz/internal/store"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// mostOpen is how many findings, and how many targets, start unfolded.
const mostOpen = 5

// page is what page.html shows.
type page struct {
	Style     template.CSS
	StyleHash string

	Program, Command, Headline, Tally, Caveat string
	MostListed                                int
	Instances                                 []store.Instance
	Figures                                   []figure
	Targets                                   []pageTarget // those that got furthest first
	Findings                                  []pageFinding
	Suppressed                                []store.Suppressed
	Changes                                   []pageChange
	ChangesRun                                string
	Plots                                     []*plot
}

type figure struct{ Label, Value, Detail string }

type pageTarget struct {
	store.TargetSummary
	ID                  int
	Open                bool
	Findings            []pageFinding
	InputLabel, Command string // of the input that got furthest
}

type pageFinding struct {
	store.FindingSummary
	ID                        int
	Open                      bool
	Meaning, Exposes, Command string
	Suppressions              []string
	OthersText                string
	Others                    []pageFinding
}

// pageChange is the changed lines of one file.
type pageChange struct {
	File  string
	Lines []store.ChangedLine
}

// HTML writes a campaign as one page that loads nothing and runs no script. tool is the name that runs SymFuzz.
func HTML(w io.Writer, instances []store.Instance, tool string) error {
	// The template escapes markup. "text" also shows control characters, which could reorder what is displayed.
	t, err := template.New("page").Funcs(template.FuncMap{
		"text": Escape, "where": where, "verdictOf": verdictOf, "verdictName": verdictName, "verdictText": verdictText,
		"blockerText": blockerText, "findingPlace": findingPlace, "foundBy": foundBy, "inputText": inputText,
		"confirmationText": confirmationText, "stateText": stateText, "foreignText": foreignText, "solverText": solverText,
		"events": events, "quoted": quotedFrame, "listing": listing, "dump": dump, "hopState": hopState,
		"obstacleText": obstacleText, "remarks": remarks, "progressText": progressText, "argumentsText": argumentsText, "callersText": callersText, "suppressedText": suppressedText, "untabbed": untabbed,
		"grouped": grouped, "count": count[int],
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, newPage(combine(instances), tool))
}

func newPage(o outcome, tool string) page {
	hash := sha256.Sum256([]byte(pageStyle))
	p := page{
		Style: template.CSS(pageStyle), StyleHash: base64.StdEncoding.EncodeToString(hash[:]),
		MostListed: mostVerdicts, Tally: tally(o.targets),
		Instances: o.instances, Headline: o.headline(), Figures: o.figures(), Plots: o.plots(), Suppressed: o.suppressed(),
	}
	var changed covered
	for _, line := range o.changedLines() {
		if len(p.Changes) == 0 || p.Changes[len(p.Changes)-1].File != line.File {
			p.Changes = append(p.Changes, pageChange{File: line.File})
		}
		p.Changes[len(p.Changes)-1].Lines = append(p.Changes[len(p.Changes)-1].Lines, line)
		if changed.all++; line.Ran {
			changed.ran++
		}
	}
	p.ChangesRun = fmt.Sprintf("%d of %d ran", changed.ran, changed.all)
	if i := slices.IndexFunc(o.instances, func(i store.Instance) bool { return len(i.Command) > 0 }); i >= 0 {
		p.Program, p.Command = path.Base(o.instances[i].Command[0]), Command(o.instances[i].Command)
	}
	if !allExposed(o.targets) {
		p.Caveat = caveat
	}
	exposers := map[int][]pageFinding{}
	for i, f := range o.findings {
		p.Findings = append(p.Findings, pageFinding{
			FindingSummary: f.FindingSummary, ID: i, Open: i < mostOpen,
			Meaning: infoOf(f.Kind).meaning, Exposes: o.exposesText(f), Command: f.replayCommand(tool), Suppressions: f.suppressions(), OthersText: othersText(f),
		})
		for _, other := range f.others {
			p.Findings[i].Others = append(p.Findings[i].Others, pageFinding{FindingSummary: other.FindingSummary, Command: other.replayCommand(tool)})
		}
		for _, target := range f.Targets {
			exposers[target] = append(exposers[target], p.Findings[i])
		}
	}
	for rank, i := range byVerdict(o.targets) {
		t := o.targets[i]
		p.Targets = append(p.Targets, pageTarget{
			TargetSummary: t, ID: i, Open: rank < mostOpen, Findings: exposers[i],
			InputLabel: nearestLabel(t), Command: replayCommand(tool, o.judges[i], nearestInput(t), store.FindingSummary{}),
		})
	}
	return p
}

func (o outcome) headline() string {
	if len(o.targets) == 0 {
		return findingsText(o.findings)
	}
	var exposed int
	for _, t := range o.targets {
		if t.Exposed != nil {
			exposed++
		}
	}
	return fmt.Sprintf("%d of %s exposed, %s", exposed, count(len(o.targets), "target"), findingsText(o.findings))
}

// figures adds up the instances' work. They share their inputs, so coverage is that of the best.
func (o outcome) figures() []figure {
	var total, widest store.Summary
	state := "stopped"
	for _, instance := range o.instances {
		total.Elapsed, total.Execs = max(total.Elapsed, instance.Elapsed), total.Execs+instance.Execs
		total.Speed, total.Hangs = total.Speed+instance.Speed, total.Hangs+instance.Hangs
		total.OutOfMemory += instance.OutOfMemory
		if !instance.Foreign && instance.Edges >= widest.Edges {
			widest = instance.Summary
		}
		if instance.Running {
			state = "still running"
		} else if instance.Incomplete != "" {
			state = incompleteText(instance.Incomplete)
		} else if state == "stopped" {
			state = cmp.Or(instance.Ending, state)
		}
	}
	figures := []figure{
		{"Time", clock(total.Elapsed), state},
		{"Runs", grouped(total.Execs), grouped(uint64(total.Speed)) + " a second"},
		{"Coverage", count(widest.Edges, "edge"), count(widest.Inputs, "input") + " kept, " + pastLimitsText(total)},
	}
	if r := widest.Ranked; r != nil {
		figures = append(figures, figure{"Suspicious sites", fmt.Sprintf("%d of %d reached", r.Reached, r.Sites), fmt.Sprintf("%d exposed", r.Exposed)})
	}
	return figures
}

func (o outcome) plots() []*plot {
	var distances, coverage []series
	for _, i := range byVerdict(o.targets) {
		distances = append(distances, series{o.targets[i].Spec, o.targets[i].Approach, o.judges[i].Elapsed})
	}
	for _, instance := range o.instances {
		coverage = append(coverage, series{instance.Name, instance.Coverage, instance.Elapsed})
	}
	caption := "From the nearest code that has run"
	if len(distances) > mostCurves {
		caption = "For the targets that got furthest"
	}
	plots := []*plot{newPlot("Distance", caption, distances), newPlot("Coverage", "Edges that some input has taken", coverage)}
	return slices.DeleteFunc(plots, func(p *plot) bool { return p == nil })
}

// hopState says how far inputs got at a function on a call path.
func hopState(hop store.Hop) string {
	switch {
	case hop.Passed:
		return "passed"
	case hop.Entered:
		return "entered"
	}
	return "unseen"
}

// quotedFrame returns the frame of a stack that comes with its source, or nil.
func quotedFrame(stack []store.Frame) *store.Frame {
	if i := slices.IndexFunc(stack, func(f store.Frame) bool { return f.Source != nil }); i >= 0 {
		return &stack[i]
	}
	return nil
}

type listedLine struct {
	Number int
	Text   string
	Marked bool
}

// listing returns the source around a frame's line, or nil.
func listing(f store.Frame) (lines []listedLine) {
	if f.Source == nil {
		return nil
	}
	for i, text := range f.Source.Lines {
		number := f.Source.FirstLine + i
		lines = append(lines, listedLine{number, untabbed(text), number == f.Line})
	}
	return lines
}

func untabbed(line string) string { return Escape(strings.ReplaceAll(line, "\t", "    ")) }

// dumpRow is a line of a hex dump.
type dumpRow struct {
	Offset     string
	Hex, Chars []dumpRun
}

// dumpRun is the text for some bytes that are all marked, or all not.
type dumpRun struct {
	Text   string
	Marked bool
}

// dump lays out a sample of an input, with the bytes of some spans marked.
func dump(sample *store.Sample, spans []store.Span) (rows []dumpRow) {
	const width = 16
	add := func(runs []dumpRun, text string, marked bool) []dumpRun {
		if last := len(runs) - 1; last >= 0 && runs[last].Marked == marked {
			runs[last].Text += text
			return runs
		}
		return append(runs, dumpRun{text, marked})
	}
	offset := sample.Offset
	for data := range slices.Chunk(sample.Data, width) {
		row, before := dumpRow{Offset: fmt.Sprint(offset)}, false
		for i, b := range data {
			marked := slices.ContainsFunc(spans, func(s store.Span) bool { return offset >= s.Offset && offset-s.Offset < s.Length })
			if i > 0 {
				row.Hex = add(row.Hex, " ", marked && before)
			}
			row.Hex = add(row.Hex, fmt.Sprintf("%02x", b), marked)
			if b < ' ' || b > '~' {
				b = '.'
			}
			row.Chars = add(row.Chars, string(rune(b)), marked)
			offset, before = offset+1, marked
		}
		rows = append(rows, row)
	}
	return rows
}
