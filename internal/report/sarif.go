package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"symfuzz/internal/program"
	"symfuzz/internal/sourcetree"
	"symfuzz/internal/store"
)

// sourceRoot is the name by which SARIF viewers know the top of the source tree.
const sourceRoot = "%SRCROOT%"

// SARIF writes a campaign as a SARIF 2.1.0 log. Each finding that is not in the baseline is a result. The
// others and the verdicts are notifications, since code scanning would raise an alert for a result of any kind.
// Files under the folder root get relative addresses. tool is the name that runs SymFuzz.
func SARIF(w io.Writer, instances []store.Instance, tool, root string) error {
	o := combine(instances)
	s := sarifWriter{root: root, tree: sourcetree.New(root), run: sarif.NewRun()}
	s.run.Tool = sarif.NewTool().WithDriver(sarif.NewToolComponent().WithName("SymFuzz"))
	s.run.OriginalUriBaseIds = map[string]sarif.ArtifactLocation{
		sourceRoot: *sarif.NewSimpleArtifactLocation(fileURI(strings.TrimSuffix(root, "/") + "/")),
	}
	invocation := sarif.NewInvocation().WithExecutionSuccessful(true)
	for _, instance := range instances {
		if instance.Incomplete != "" {
			invocation.WithExecutionSuccessful(false).AddToolExecutionNotification(
				sarif.NewNotification().WithLevel(sarif.LevelError).WithMessage(message(incompleteText(instance.Incomplete))))
		}
	}
	for _, f := range o.findings {
		if f.Baseline == store.Existing {
			invocation.AddToolExecutionNotification(s.existing(f, tool))
		} else {
			s.addResult(f, o.exposesText(f), tool)
		}
	}
	for _, t := range o.targets {
		invocation.AddToolExecutionNotification(s.verdict(t))
	}
	s.run.AddInvocation(invocation)
	if err := sarif.NewReport().AddRun(s.run).PrettyWrite(w); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w)
	return err
}

type sarifWriter struct {
	root string
	tree *sourcetree.Tree
	run  *sarif.Run
}

func (s sarifWriter) addResult(f ownedFinding, exposes, tool string) {
	lines := []string{findingTitle(f.FindingSummary), f.Error, f.Cause, f.Caveat, exposes}
	if text := inputText(f.Evidence); text != "" {
		lines = append(lines, "input: "+text)
	}
	if f.Native != nil {
		lines = append(lines, confirmationText(f.Native))
	}
	for _, line := range f.suppressions() {
		lines = append(lines, toSuppress+line)
	}
	lines = append(lines, f.replayCommand(tool))
	kind := Escape(f.Kind)
	result := sarif.NewRuleResult(kind).WithRuleIndex(s.rule(kind)).WithLevel(sarif.LevelError).WithMessage(message(lines...))

	site, ok := siteOf(f.Stack)
	if !ok && len(f.owner.Command) > 0 {
		site.Module = path.Base(f.owner.Command[0]) // code scanning refuses a result that has no place
	}
	result.AddLocation(s.location(site))
	result.PartialFingerprints = map[string]string{"symfuzzStack/v1": fingerprint(f.FindingSummary)}
	if hash := s.lineHash(site); hash != "" {
		result.PartialFingerprints["primaryLocationLineHash"] = hash
	}
	if f.Baseline == store.New {
		result.WithBaselineState("new")
	}

	flow := sarif.NewThreadFlow()
	for _, event := range events(f.FindingSummary) {
		result.AddStack(s.stack(event.Title, event.Stack))
		if at, ok := siteOf(event.Stack); ok {
			flow.Locations = slices.Insert(flow.Locations, 0, sarif.NewThreadFlowLocation().WithLocation(s.location(at).WithMessage(message(event.Title))))
		}
	}
	if len(flow.Locations) > 1 {
		result.AddCodeFlow(sarif.NewCodeFlow().AddThreadFlow(flow))
	}
	for _, other := range f.others {
		result.AddStack(s.stack(other.Kind+" in "+inputPath(other.owner, other.Input), withoutStartUp(other.Stack)))
	}
	s.run.Results = append(s.run.Results, result)
}

func (s sarifWriter) stack(title string, frames []store.Frame) *sarif.Stack {
	stack := sarif.NewStack().WithMessage(message(title))
	for _, frame := range frames {
		each := sarif.NewStackFrame().WithLocation(s.location(frame))
		for _, v := range frame.Arguments {
			each.AddParameter(Escape(v.Name + "=" + v.Text))
		}
		stack.AddFrame(each)
	}
	return stack
}

// lineHash is "" for a file that is not in the checkout.
func (s sarifWriter) lineHash(f store.Frame) string {
	relative, ok := s.tree.Find(f.File)
	if !ok {
		return ""
	}
	return lineHash(program.ReadSource(filepath.Join(s.root, relative)), f.Line)
}

func (s sarifWriter) existing(f ownedFinding, tool string) *sarif.Notification {
	note := sarif.NewNotification().WithLevel(sarif.LevelNote).WithMessage(message(findingTitle(f.FindingSummary)+", which the baseline has too", f.replayCommand(tool))).
		WithProperties(sarif.NewPropertyBag().Add("baseline", f.Baseline))
	if site, ok := siteOf(f.Stack); ok {
		note.AddLocation(s.location(site))
	}
	return note
}

// rule returns the index of a kind's rule, which it adds on first use.
func (s sarifWriter) rule(kind string) int {
	driver := s.run.Tool.Driver
	if i := slices.IndexFunc(driver.Rules, func(r *sarif.ReportingDescriptor) bool { return *r.ID == kind }); i >= 0 {
		return i
	}
	info := infoOf(kind)
	text := func(text string) *sarif.MultiformatMessageString {
		return sarif.NewMultiformatMessageString().WithText(text)
	}
	rule := sarif.NewRule(kind).WithShortDescription(text(kind)).WithFullDescription(text(info.meaning)).
		WithHelp(text(info.meaning + " SymFuzz saved an input that triggers it. The message ends in the command that replays it.")).
		WithDefaultConfiguration(sarif.NewReportingConfiguration().WithLevel(sarif.LevelError)).
		WithProperties(sarif.NewPropertyBag().AddTag("security").Add("precision", "very-high").
			Add("security-severity", strconv.FormatFloat(info.score, 'f', 1, 64)))
	if info.cwe != 0 {
		rule.Properties.AddTag(fmt.Sprintf("external/cwe/cwe-%d", info.cwe))
	}
	driver.Rules = append(driver.Rules, rule)
	return len(driver.Rules) - 1
}

func (s sarifWriter) verdict(t store.TargetSummary) *sarif.Notification {
	lines := slices.Concat([]string{t.Spec + ": " + verdictText(t)}, remarks(t), []string{obstacleText(t)})
	if t.Exposed == nil {
		lines = append(lines, caveat)
	}
	note := sarif.NewNotification().WithLevel(sarif.LevelNote).WithMessage(message(lines...)).
		WithProperties(sarif.NewPropertyBag().Add("verdict", verdictOf(t)))
	if len(t.Sites) > 0 {
		note.AddLocation(s.location(t.Sites[len(t.Sites)-1].Place))
	}
	return note
}

// location places a frame in its source file, or else in its binary.
func (s sarifWriter) location(f store.Frame) *sarif.Location {
	location, place := sarif.NewLocation(), sarif.NewPhysicalLocation()
	if f.Function != "" {
		location.AddLogicalLocation(sarif.NewLogicalLocation().WithFullyQualifiedName(Escape(f.Function)).WithKind("function"))
	}
	switch {
	case f.File != "" && f.Line > 0:
		// Debug information counts columns in bytes and SARIF in characters, so there is only the line.
		place.ArtifactLocation, place.Region = s.artifact(f.File), sarif.NewRegion().WithStartLine(f.Line)
	case f.Module != "":
		place.ArtifactLocation = s.artifact(f.Module)
		if addr, err := strconv.ParseInt(f.Address, 0, 64); err == nil && addr >= 0 {
			place.Address = sarif.NewAddress().WithAbsoluteAddress(int(addr))
		}
	default:
		return location
	}
	return location.WithPhysicalLocation(place)
}

func (s sarifWriter) artifact(file string) *sarif.ArtifactLocation {
	if relative, ok := s.tree.Find(file); ok {
		file = relative
	}
	if filepath.IsAbs(file) {
		return sarif.NewSimpleArtifactLocation(fileURI(file))
	}
	return sarif.NewSimpleArtifactLocation((&url.URL{Path: filepath.Clean(file)}).String()).WithURIBaseID(sourceRoot)
}

func fileURI(file string) string { return (&url.URL{Scheme: "file", Path: file}).String() }

// fingerprint has no line numbers, so that a finding stays the same alert when code above it moves.
func fingerprint(f store.FindingSummary) string {
	const depth = 3
	hash, frames := sha256.New(), programFrames(f.Stack)
	fmt.Fprintln(hash, f.Kind)
	for _, frame := range frames[:min(len(frames), depth)] {
		fmt.Fprintln(hash, cmp.Or(frame.Function, where(frame)), sourceLine(frame))
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// literal keeps text from being read as SARIF's placeholders, {0}, or its links, [text](target).
var literal = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

// message joins the lines that are not empty.
func message(lines ...string) *sarif.Message {
	var kept []string
	for _, line := range lines {
		if line != "" {
			kept = append(kept, literal.Replace(Escape(line)))
		}
	}
	return sarif.NewTextMessage(strings.Join(kept, "\n"))
}
