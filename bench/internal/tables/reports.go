package tables

import (
	"fmt"
	"slices"
	"strings"

	"symfuzz/bench/internal/results"
)

// promptSeconds is how long a user may be expected to wait for a reproduction.
const promptSeconds = 60

func reproduced(r results.Record) figure { return timeOr(r.Reproduction.Seconds, r.Reproduction.Ran) }

// tellingMisses are those that the table names.
var tellingMisses = []results.Miss{results.Refused, results.Unclaimed, results.FalseClaim}

func (t trials) missedBy(miss results.Miss) trials {
	return t.where(func(r results.Record) bool { return r.Reproduction.Miss == miss })
}

// mostly reports whether more than half of the trials succeeded.
func (s sample) mostly() bool { return 2*s.closed() > len(s) }

// timesByTool has the trials of one bug.
type timesByTool map[string]sample

// reportTable has two columns for each tool, and then one for the ratio of each peer's time to SymFuzz's.
type reportTable struct {
	table
	tools, peers []string
}

func reports(runs trials) table {
	if len(runs) == 0 {
		return table{}
	}
	t := newReportTable(runs.tools())
	var bugs []timesByTool
	for _, subject := range runs.subjects() {
		some, times := runs.where(func(r results.Record) bool { return r.Subject == subject }), timesByTool{}
		for _, tool := range some.tools() {
			times[tool] = some.byTools(tool).sample(reproduced)
		}
		bugs = append(bugs, times)
		t.addRow(subject, strings.ReplaceAll(some[0].Reproduction.Error, "|", `\|`), times, func(tool string) string { return tally(some.byTools(tool)) })
	}
	t.addCounts(runs)
	t.addMeans(bugs)
	return t.table
}

func newReportTable(tools []string) *reportTable {
	t := &reportTable{tools: tools, peers: []string{afl}, table: table{
		title: "Public reports",
		caption: "Seconds to reproduce: the median (least–most). A figure after > is a lower bound, from trials that missed. " +
			"The means cover the bugs that every tool ran, less those that a seed shows.",
		header: []string{"Bug", "Kind"},
	}}
	for _, tool := range tools {
		t.header = append(t.header, tool, "Trials that reproduced")
	}
	t.header = append(t.header, "AFL++ ÷ SymFuzz")
	if slices.Contains(tools, undirected) {
		t.peers, t.header = append(t.peers, undirected), append(t.header, undirected+" ÷ SymFuzz")
	}
	return t
}

// addRow leaves the times and the ratios blank if times is nil.
func (t *reportTable) addRow(name, kind string, times timesByTool, count func(tool string) string) {
	timed := func(cell string) string {
		if times == nil {
			return ""
		}
		return cell
	}
	row := []string{name, kind}
	for _, tool := range t.tools {
		row = append(row, timed(times[tool].String()), count(tool))
	}
	for _, peer := range t.peers {
		row = append(row, timed(ratio(times[peer], times[symfuzz])))
	}
	t.add(row...)
}

// bugsWhere names the bugs that a tool ran, and whose times meet a condition.
func (t trials) bugsWhere(tool string, keep func(sample) bool) []string {
	return slices.DeleteFunc(t.byTools(tool).subjects(), func(subject string) bool { return !keep(t.of(subject, tool).sample(reproduced)) })
}

func (t *reportTable) addCounts(runs trials) {
	addShare := func(name string, keep func(sample) bool) {
		t.addRow(name, "", nil, func(tool string) string {
			some, all := len(runs.bugsWhere(tool, keep)), len(runs.byTools(tool).subjects())
			return fmt.Sprintf("%d of %d (%d%%)", some, all, 100*some/all)
		})
	}
	addShare("Bugs reproduced in most trials", sample.mostly)
	addShare(fmt.Sprintf("Bugs with a median under %d s", promptSeconds), func(s sample) bool { return !s.median().open && s.median().value < promptSeconds })
	addMissed := func(when string, found func(sample) bool) {
		theirs := runs.bugsWhere(afl, found)
		t.addRow("Missed, of the bugs that AFL++ reproduced in "+when, "", nil, func(tool string) string {
			if tool == afl {
				return ""
			}
			shared := runs.where(func(r results.Record) bool { return r.Tool == tool && slices.Contains(theirs, r.Subject) })
			missed := shared.bugsWhere(tool, func(s sample) bool { return !s.mostly() })
			text := fmt.Sprintf("%d of %d", len(missed), len(shared.subjects()))
			if len(missed) > 0 {
				text += ": " + strings.Join(missed, ", ")
			}
			return text
		})
	}
	if slices.Contains(t.tools, afl) {
		addMissed("most trials", sample.mostly)
		addMissed("any trial", func(s sample) bool { return s.closed() > 0 })
	}
	t.addRow("All trials", "", nil, func(tool string) string { return tally(runs.byTools(tool)) })
}

// addMeans gives several, since a ratio is bounded on neither side once both tools have missed a bug.
func (t *reportTable) addMeans(bugs []timesByTool) {
	narrow := func(tools []string, keep func(sample) bool) {
		bugs = slices.DeleteFunc(bugs, func(times timesByTool) bool {
			return slices.ContainsFunc(tools, func(tool string) bool { return !keep(times[tool]) })
		})
	}
	add := func(name string, means timesByTool) {
		t.addRow(fmt.Sprintf(name, len(bugs)), "", means, func(string) string { return "" })
	}
	narrow(t.tools, func(s sample) bool { return len(s) > 0 && s.median().value > 0 })
	means := meansByTool(bugs)
	add("Geometric mean of %d", means)
	for _, mean := range means {
		mean[0].open = false
	}
	add("Geometric mean of %d, with a miss taken as its budget", means)
	if len(t.tools) > 1 && slices.Contains(t.tools, symfuzz) {
		narrow([]string{symfuzz}, sample.mostly)
		add("Geometric mean of the %d that SymFuzz reproduced", meansByTool(bugs))
	}
	narrow(t.tools, sample.mostly)
	add("Geometric mean of the %d that every tool reproduced", meansByTool(bugs))
}

// tally gives the trials that succeeded, and why others did not.
func tally(some trials) string {
	if len(some) == 0 {
		return none
	}
	text := some.sample(reproduced).successes()
	for _, miss := range tellingMisses {
		if n := len(some.missedBy(miss)); n > 0 {
			text += fmt.Sprintf("; %s: %d", miss, n)
		}
	}
	return text
}

// meansByTool gives each tool the geometric mean of its medians, as a sample of one.
func meansByTool(bugs []timesByTool) timesByTool {
	medians := map[string][]figure{}
	for _, times := range bugs {
		for tool, s := range times {
			medians[tool] = append(medians[tool], s.median())
		}
	}
	means := timesByTool{}
	for tool, figures := range medians {
		means[tool] = sample{meanFigure(figures)}
	}
	return means
}
