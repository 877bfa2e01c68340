package report

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"symfuzz/internal/store"
)

// The styles use the terminal's own palette, which suits its background without asking what that is.
var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
	red   = lipgloss.NewStyle().Foreground(lipgloss.Red)
	green = lipgloss.NewStyle().Foreground(lipgloss.Green)
	amber = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	cyan  = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
)

// verdictStyles has no green, since no verdict means that all is well.
var verdictStyles = map[store.Verdict]lipgloss.Style{
	store.Exposed: red.Bold(true), store.Reached: amber, store.NotReached: cyan, store.NoPath: faint,
}

// Screen draws an instance's state for a terminal, in colour; the writer removes that where it is not wanted.
// It leaves out what does not fit the size. A width or height of 0 is no limit.
func Screen(instance store.Instance, width, height int) string {
	lines := append([]string{titleLine(instance)}, figureLines(instance)...)
	targets, findings := targetRows(instance.Targets), findingRows(foldedFindings(instance.Summary))
	if height > 0 {
		const headings = 4 // two, with a blank line before each
		room := max(height-len(lines)-headings, 2)
		findings = clipped(findings, max(room-len(targets), room/2))
		targets = clipped(targets, room-len(findings))
	}
	if len(targets) > 0 {
		lines = append(append(lines, "", bold.Render("Targets")+"  "+faint.Render(tally(instance.Targets))), targets...)
	}
	if !instance.Foreign {
		lines = append(append(lines, "", bold.Render("Findings")+"  "+faint.Render(fmt.Sprint(len(foldedFindings(instance.Summary))))), findings...)
	}
	if height > 0 {
		lines = lines[:min(len(lines), height)]
	}
	if width > 0 {
		for i, line := range lines {
			lines[i] = ansi.Truncate(line, width, "…")
		}
	}
	return strings.Join(lines, "\n")
}

func titleLine(instance store.Instance) string {
	state := faint
	if instance.Running {
		state = green
	}
	return bold.Render(Escape(instance.Name)) + "  " + state.Render(Escape(stateText(instance)))
}

func figureLines(instance store.Instance) []string {
	if instance.Foreign {
		return []string{"  " + foreignText(instance)}
	}
	rows := [][]string{
		{faint.Render("Program"), Command(instance.Command)},
		{faint.Render("Runs"), fmt.Sprintf("%s at %s/s", grouped(instance.Execs), bold.Render(grouped(uint64(instance.Speed))))},
		{faint.Render("Coverage"), fmt.Sprintf("%s  %s from %s, %s", cyan.Render(sparkline(instance.Coverage, instance.Elapsed)),
			count(instance.Edges, "edge"), count(instance.Inputs, "input"), pastLimitsText(instance.Summary))},
		{faint.Render("Solver"), solverText(instance.Summary)},
	}
	if instance.Ranked != nil {
		rows = append(rows, []string{faint.Render("Sites"), rankedText(instance.Ranked)})
	}
	return table(rows)
}

// sparkline draws a rising series over the time so far.
func sparkline(series []store.Point, elapsed float64) string {
	const cells = 16
	bars := []rune("▁▂▃▄▅▆▇")
	line := slices.Repeat(bars[:1], cells)
	for _, point := range series {
		level := int(point.Value / max(series[len(series)-1].Value, 1) * float64(len(bars)-1))
		for i := range line {
			if point.Time <= elapsed*float64(i+1)/cells {
				line[i] = bars[min(max(level, 0), len(bars)-1)]
			}
		}
	}
	return string(line)
}

func targetRows(targets []store.TargetSummary) []string {
	var rows [][]string
	for _, i := range byVerdict(targets) {
		t, verdict := targets[i], verdictOf(targets[i])
		rows = append(rows, []string{verdictStyles[verdict].Render(verdictName(verdict)), shortSpec(t.Spec), faint.Render(Escape(progressText(t)))})
	}
	return table(rows)
}

// shortSpec keeps the end of a long spec, where the faulting site is.
func shortSpec(spec string) string {
	const longest, arrow = 40, " -> "
	text := []rune(Escape(spec))
	if len(text) <= longest {
		return string(text)
	}
	end := string(text[len(text)-longest+1:])
	if i := strings.Index(end, arrow); i >= 0 {
		end = end[i:]
	}
	return "…" + end
}

// progressText is the short form of a verdict's details.
func progressText(t store.TargetSummary) string {
	switch verdictOf(t) {
	case store.Exposed:
		return "after " + clock(*t.Exposed)
	case store.Reached:
		return "after " + clock(*t.Reached) + ", not exposed"
	case store.NoPath:
		return "nothing in the binary leads there"
	}
	var parts []string
	if len(t.Sites) > 1 {
		parts = append(parts, fmt.Sprintf("%d of %d sites", sitesRun(t), len(t.Sites)))
	}
	if t.Distance != nil {
		parts = append(parts, fmt.Sprintf("distance %g", *t.Distance))
	}
	if b := t.Blocker; b != nil && len(b.Bytes) > 0 {
		parts = append(parts, fmt.Sprintf("blocked at %s by %s", where(b.Frame), store.BytesText(b.Bytes)))
	} else if b != nil {
		parts = append(parts, "blocked at "+where(b.Frame))
	}
	return strings.Join(parts, ", ")
}

func findingRows(findings []ownedFinding) []string {
	var rows [][]string
	for _, f := range findings {
		kind, note := amber, foundBy(f.FindingSummary)+noveltyText(f.Baseline)
		if len(f.Targets) > 0 {
			kind = red
		}
		if f.Native != nil {
			note += ", native run " + string(f.Native.Outcome)
		}
		rows = append(rows, []string{kind.Render(Escape(f.Kind)), Escape(findingPlace(f.FindingSummary)), faint.Render(Escape(note))})
	}
	return table(rows)
}

// table indents rows, and aligns their cells.
func table(rows [][]string) (lines []string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for _, row := range rows {
		var line string
		for i, cell := range row {
			line += "  " + cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell))
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return lines
}

// clipped shortens a list to a number of lines, of which the last says what is left out.
func clipped(lines []string, room int) []string {
	if room = max(room, 1); len(lines) <= room {
		return lines
	}
	return append(lines[:room-1], faint.Render(fmt.Sprintf("  and %d more", len(lines)-room+1)))
}
