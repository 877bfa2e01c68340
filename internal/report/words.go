package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/solver"
	"symfuzz/internal/store"
	"symfuzz/internal/symex"
	"symfuzz/internal/target"
)

// The phrases in this file are shared by every form of report. They are plain text, which each form escapes in its own way.

// caveat goes with every list of verdicts in which a target is not exposed.
const caveat = "A target that is not exposed may still hold a bug."

// mostVerdicts are listed in an overview. More would push the findings off the screen.
const mostVerdicts = 12

// verdicts are in the order in which they are shown.
var verdicts = []store.Verdict{store.Exposed, store.Reached, store.NotReached, store.NoPath}

// verdictOf also serves a summary from a version that recorded only the times.
func verdictOf(t store.TargetSummary) store.Verdict {
	switch {
	case t.Exposed != nil:
		return store.Exposed
	case t.Reached != nil:
		return store.Reached
	case t.Verdict == store.NoPath:
		return store.NoPath
	}
	return store.NotReached
}

func verdictName(v store.Verdict) string { return strings.ReplaceAll(string(v), "-", " ") }

// tally counts targets by verdict, as in "1 exposed, 2 not reached".
func tally(targets []store.TargetSummary) string {
	counts := map[store.Verdict]int{}
	for _, t := range targets {
		counts[verdictOf(t)]++
	}
	var parts []string
	for _, v := range verdicts {
		if counts[v] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[v], verdictName(v)))
		}
	}
	return strings.Join(parts, ", ")
}

// byVerdict returns the indexes of targets, those that got furthest first.
func byVerdict(targets []store.TargetSummary) []int {
	order := make([]int, len(targets))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return slices.Index(verdicts, verdictOf(targets[a])) - slices.Index(verdicts, verdictOf(targets[b]))
	})
	return order
}

func allExposed(targets []store.TargetSummary) bool {
	return !slices.ContainsFunc(targets, func(t store.TargetSummary) bool { return t.Exposed == nil })
}

// verdictText is the whole verdict on a target, but for its blocker.
func verdictText(t store.TargetSummary) string {
	ran := sitesRun(t)
	switch verdictOf(t) {
	case store.Exposed:
		return fmt.Sprintf("reached after %s, exposed after %s", clock(*cmp.Or(t.Reached, t.Exposed)), clock(*t.Exposed))
	case store.Reached:
		return fmt.Sprintf("reached after %s, but not exposed", clock(*t.Reached))
	case store.NoPath:
		if len(t.Sites) > 1 {
			return "no path in the binary runs its sites in this order"
		}
		return "no path in the binary leads there"
	}
	if ran > 0 {
		return fmt.Sprintf("not reached; %d of its %d sites ran in order", ran, len(t.Sites))
	}
	return "not reached"
}

func sitesRun(t store.TargetSummary) (n int) {
	for n < len(t.Sites) && t.Sites[n].Reached {
		n++
	}
	return n
}

// nearestLabel says what a target's nearestInput does.
func nearestLabel(t store.TargetSummary) string {
	if t.Reached != nil && t.Blocker == nil {
		return "reached by"
	}
	return "nearest input"
}

// obstacleText says what keeps inputs from a target, or from its callers. It is "" if nothing does.
func obstacleText(t store.TargetSummary) string {
	switch {
	case t.Blocker != nil:
		return blockerText(t.Blocker)
	case verdictOf(t) == store.NotReached && len(t.Sites) > 0:
		return "no code that ran after the first look at the input leads there; it may need other arguments"
	}
	return ""
}

func blockerText(b *store.Blocker) string {
	text := "inputs got as far as " + placeText(b.Frame)
	if b.Branch {
		text = "blocked by the branch at " + placeText(b.Frame)
	}
	if len(b.Bytes) > 0 {
		text += ", which tests input " + store.BytesText(b.Bytes)
	}
	if b.TestedAt != nil {
		text += "; that decides the test at " + placeText(*b.TestedAt)
	}
	return text
}

// differenceWords has the ways in which a near match differs from its target.
var differenceWords = map[target.Difference]string{
	target.OtherKind: "is another kind of error", target.OtherLine: "lies on another line", target.InCallee: "lies in what the line calls",
	target.OtherCallers: "has other callers", target.OtherOrder: "does not follow the target's earlier sites",
}

// remarks has what a verdict adds on how the campaign compares with a report.
func remarks(t store.TargetSummary) (lines []string) {
	if m := t.Moved; m != nil {
		lines = append(lines, fmt.Sprintf("the report has %s, and this build has the error at %s, with the same kind, function and callers", m.Reported, m.Found))
	}
	if t.MissingCaller != "" {
		lines = append(lines, fmt.Sprintf("the line runs, but only under other callers: never from %s, as in the report", t.MissingCaller))
	}
	if n := t.Near; n != nil {
		var ways []string
		for _, d := range n.Differs {
			ways = append(ways, cmp.Or(differenceWords[target.Difference(d)], d))
		}
		lines = append(lines, fmt.Sprintf("near match: the finding %s %s, which %s", n.Kind, placeText(n.Place), strings.Join(ways, " and ")))
	}
	if t.Needs != "" {
		lines = append(lines, t.Needs)
	}
	return lines
}

// where is a frame's file.c:LINE, or else a spec for its address.
func where(f store.Frame) string {
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	case f.Module != "":
		return f.Module + "!" + f.Address
	}
	return f.Address
}

func placeText(f store.Frame) string {
	if f.Function == "" {
		return where(f)
	}
	return where(f) + " in " + f.Function
}

// callText is a frame's function, with its arguments if they are known.
func callText(f store.Frame) string {
	if f.Arguments == nil {
		return f.Function
	}
	return f.Function + " (" + argumentsText(f) + ")"
}

func argumentsText(f store.Frame) string {
	var parts []string
	for _, v := range f.Arguments {
		parts = append(parts, v.Name+"="+v.Text)
	}
	return strings.Join(parts, ", ")
}

const toSuppress = "to suppress it: "

func suppressedText(s store.Suppressed) string {
	return fmt.Sprintf("suppressed in %s: %s", count(uint64(s.Runs), "run"), s.Rule)
}

func othersText(f ownedFinding) string {
	return "the same line fails in " + count(len(f.others), "other saved input")
}

// noveltyText goes after a finding's title.
func noveltyText(n store.Novelty) string {
	if n == "" {
		return ""
	}
	return " (" + string(n) + ")"
}

// sourceLine returns the text of a frame's own line, or "".
func sourceLine(f store.Frame) string {
	if f.Source == nil || f.Line < f.Source.FirstLine || f.Line-f.Source.FirstLine >= len(f.Source.Lines) {
		return ""
	}
	return strings.TrimSpace(f.Source.Lines[f.Line-f.Source.FirstLine])
}

// siteOf returns a stack's innermost frame outside the runtime libraries.
func siteOf(stack []store.Frame) (store.Frame, bool) {
	if i := slices.IndexFunc(stack, func(f store.Frame) bool { return !f.Runtime }); i >= 0 {
		return stack[i], true
	}
	return store.Frame{}, false
}

func programFrames(stack []store.Frame) []store.Frame {
	return slices.DeleteFunc(slices.Clone(stack), func(f store.Frame) bool { return f.Runtime })
}

// withoutStartUp leaves out the frames that call main, which are the same in every stack.
func withoutStartUp(stack []store.Frame) []store.Frame {
	for i, frame := range slices.Backward(stack) {
		if frame.Function == "main" || frame.Function == program.HarnessFunction {
			return stack[:i+1]
		}
	}
	return stack
}

// findingPlace is as in "parser.c:120 in parse", or "" for an error with no frame in the program.
func findingPlace(f store.FindingSummary) string {
	if site, ok := siteOf(f.Stack); ok {
		return placeText(site)
	}
	if f.Function == nil {
		return orEmpty(f.Location)
	}
	return strings.TrimSpace(orEmpty(f.Location) + " in " + *f.Function)
}

func findingTitle(f store.FindingSummary) string {
	return strings.TrimSpace(f.Kind + " " + findingPlace(f))
}

func foundBy(f store.FindingSummary) string {
	switch f.FoundBy {
	case store.Seed:
		return "from the seed " + store.ProvenanceOf(f.Input).SeedName
	case store.Symbolic:
		return "solved after " + clock(f.Found)
	case store.Import:
		return "imported from " + store.ProvenanceOf(f.Input).Peer + " after " + clock(f.Found)
	}
	return "found by fuzzing after " + clock(f.Found)
}

// inputText gives an input's size and the bytes that decide its finding, or is "" if neither is known.
func inputText(e store.Evidence) string {
	if e.Sample == nil {
		return ""
	}
	text := count(e.Sample.Size, "byte")
	if e.MinimizedFrom > 0 {
		text += ", minimized from " + grouped(uint64(e.MinimizedFrom))
	}
	return text + "; " + Deciding(e.Deciding, e.Deciding != nil)
}

// Deciding says which bytes of an input decide its finding.
func Deciding(spans []store.Span, known bool) string {
	switch {
	case !known:
		return "there was no time to tell which bytes decide it"
	case len(spans) == 0:
		return "no single byte's value decides it"
	}
	return "decided by " + store.BytesText(spans)
}

func confirmationText(c *store.Confirmation) string {
	outcome := "gave no answer"
	switch c.Outcome {
	case store.Agrees:
		outcome = "agrees"
	case store.Differs:
		outcome = "shows another error"
	case store.Silent:
		outcome = "shows no error"
	}
	return fmt.Sprintf("%s %s: %s", c.Program, outcome, c.Detail)
}

// pastLimitsText counts the inputs that were saved for running past a limit.
func pastLimitsText(s store.Summary) string {
	if s.OutOfMemory == 0 {
		return count(s.Hangs, "hang")
	}
	return fmt.Sprintf("%s, %s out of memory", count(s.Hangs, "hang"), grouped(uint64(s.OutOfMemory)))
}

// stateText says whether an instance is running, or why it is not.
func stateText(instance store.Instance) string {
	switch {
	case instance.Running:
		return "running for " + clock(instance.Elapsed)
	case instance.Incomplete != "":
		return fmt.Sprintf("stopped after %s, incomplete: %s", clock(instance.Elapsed), instance.Incomplete)
	case instance.Ending == "":
		return "stopped after " + clock(instance.Elapsed)
	}
	return fmt.Sprintf("stopped after %s: %s", clock(instance.Elapsed), instance.Ending)
}

func incompleteText(why string) string { return "Incomplete: " + why + "." }

func rankedText(r *store.RankedSites) string {
	return fmt.Sprintf("%d ranked as suspicious, %d reached, %d exposed", r.Sites, r.Reached, r.Exposed)
}

func solverText(summary store.Summary) string {
	var work struct {
		symex.Totals
		Solver solver.Stats `json:"solver"`
	}
	if json.Unmarshal(summary.Solver, &work) != nil {
		return "off"
	}
	return fmt.Sprintf("%s solved, %s impossible, %s given up; %s kept", grouped(uint64(work.Solver.Sat)),
		grouped(uint64(work.Solver.Unsat)), grouped(uint64(work.Solver.Unknown)), count(work.Kept, "input"))
}

// clock writes a number of seconds, with the precision that matters at its size.
func clock(seconds float64) string {
	const minute, hour = 60, 60 * 60
	switch whole := int64(seconds); {
	case whole < 2*minute:
		return fmt.Sprintf("%.2f s", seconds)
	case whole < hour:
		return fmt.Sprintf("%d min %d s", whole/minute, whole%minute)
	default:
		return fmt.Sprintf("%d h %d min", whole/hour, whole%hour/minute)
	}
}

func seconds(d time.Duration) string { return clock(d.Seconds()) }

func count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(uint64(n)) + " " + noun
}

// grouped writes a number with commas between its thousands.
func grouped(n uint64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
