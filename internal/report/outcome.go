package report

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/store"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// outcome is what the instances of a campaign have achieved together: each target with the best
// verdict that one of them has, and each finding once.
type outcome struct {
	instances []store.Instance
	targets   []store.TargetSummary
	judges    []store.Instance // by target, the instance that its verdict is from
	findings  []ownedFinding   // one for each faulty line: the new ones first, and of those the ones that expose a target
}

// ownedFinding is a finding and the instance that saved it. Its Targets index those of the outcome.
type ownedFinding struct {
	store.FindingSummary
	owner  store.Instance
	others []ownedFinding // of the same line
}

func combine(instances []store.Instance) outcome {
	o := outcome{instances: instances}
	targets, findings := matcher{}, matcher{}
	for _, instance := range instances {
		var indexes []int
		for _, t := range instance.Targets {
			i := targets.index(instance.Name, t.Spec)
			if i == len(o.targets) {
				o.targets, o.judges = append(o.targets, t), append(o.judges, instance)
			} else if compareProgress(t, o.targets[i]) < 0 {
				o.targets[i], o.judges[i] = t, instance
			}
			indexes = append(indexes, i)
		}
		for _, f := range instance.Findings {
			exposed := f.Targets
			f.Targets = nil
			for _, t := range exposed {
				if t >= 0 && t < len(indexes) {
					f.Targets = append(f.Targets, indexes[t])
				}
			}
			if i := findings.index(instance.Name, findingKey(f)); i == len(o.findings) {
				o.findings = append(o.findings, ownedFinding{FindingSummary: f, owner: instance})
			} else if o.findings[i].FoundBy == store.Import && f.FoundBy != store.Import {
				o.findings[i] = ownedFinding{FindingSummary: f, owner: instance}
			}
		}
	}
	o.findings = fold(o.findings)
	slices.SortStableFunc(o.findings, func(a, b ownedFinding) int { return b.urgency() - a.urgency() })
	return o
}

func (f ownedFinding) urgency() int {
	if f.Baseline == store.Existing {
		return min(len(f.Targets), 1)
	}
	return 2 + min(len(f.Targets), 1)
}

// findingsText counts them, and the new ones if there was a baseline.
func findingsText(findings []ownedFinding) string {
	counts := map[store.Novelty]int{}
	for _, f := range findings {
		counts[f.Baseline]++
	}
	if counts[""] == len(findings) {
		return count(len(findings), "finding")
	}
	return fmt.Sprintf("%s: %d new, %d existing", count(len(findings), "finding"), len(findings)-counts[store.Existing], counts[store.Existing])
}

// suppressed adds up the instances' counts.
func (o outcome) suppressed() (all []store.Suppressed) {
	for _, instance := range o.instances {
		for _, s := range instance.Suppressed {
			if i := slices.IndexFunc(all, func(known store.Suppressed) bool { return known.Rule == s.Rule }); i >= 0 {
				all[i].Runs += s.Runs
			} else {
				all = append(all, s)
			}
		}
	}
	return all
}

// changedLines has each once. It has run if it has for any instance.
func (o outcome) changedLines() (all []store.ChangedLine) {
	indexes := map[store.ChangedLine]int{}
	for _, instance := range o.instances {
		for _, line := range instance.ChangedLines {
			key := store.ChangedLine{File: line.File, Line: line.Line}
			if i, known := indexes[key]; known {
				all[i].Ran = all[i].Ran || line.Ran
			} else {
				indexes[key], all = len(all), append(all, line)
			}
		}
	}
	return all
}

// matcher numbers things so that two share a number if they have the same key and come from different instances.
type matcher struct {
	numbers map[string][]int  // by key
	used    map[[2]string]int // by instance and key
	next    int
}

func (m *matcher) index(instance, key string) int {
	if m.numbers == nil {
		m.numbers, m.used = map[string][]int{}, map[[2]string]int{}
	}
	nth := m.used[[2]string{instance, key}]
	m.used[[2]string{instance, key}]++
	if nth == len(m.numbers[key]) {
		m.numbers[key] = append(m.numbers[key], m.next)
		m.next++
	}
	return m.numbers[key][nth]
}

// findingKey is the same for findings that a single campaign would have grouped.
func findingKey(f store.FindingSummary) string {
	const depth = 3
	parts := []string{fmt.Sprint(f.Targets), findingTitle(f)}
	for _, frame := range programFrames(f.Stack) {
		parts = append(parts, placeText(frame))
	}
	return strings.Join(parts[:min(len(parts), 2+depth)], "\n")
}

// compareProgress orders two accounts of a target, the one that got further first.
func compareProgress(a, b store.TargetSummary) int {
	orNever := func(value *float64) float64 { return *cmp.Or(value, new(math.Inf(1))) }
	return cmp.Or(
		slices.Index(verdicts, verdictOf(a))-slices.Index(verdicts, verdictOf(b)), sitesRun(b)-sitesRun(a),
		cmp.Compare(orNever(a.Exposed), orNever(b.Exposed)), cmp.Compare(orNever(a.Distance), orNever(b.Distance)))
}

// exposesText names the targets that a finding exposes, or is "".
func (o outcome) exposesText(f ownedFinding) string {
	const mostNamed = 3 // one error may expose every line of a patch
	var specs []string
	for _, i := range f.Targets[:min(len(f.Targets), mostNamed)] {
		specs = append(specs, o.targets[i].Spec)
	}
	switch {
	case len(specs) == 0:
		return ""
	case len(f.Targets) > mostNamed:
		return fmt.Sprintf("exposes %s and %d more", strings.Join(specs, ", "), len(f.Targets)-mostNamed)
	}
	return "exposes " + strings.Join(specs, ", ")
}

// inputPath is where an instance saved an input; on another machine, it is relative to the output folder there.
func inputPath(instance store.Instance, input string) string {
	return filepath.Join(cmp.Or(instance.Dir, instance.Name), input)
}

// replayCommand returns the command that runs a saved input as its campaign did, or "" if the summary lacks it.
// It turns on only the check that a finding, if there is one, needs, so that no other error takes its place.
func replayCommand(tool string, instance store.Instance, input string, f store.FindingSummary) string {
	if len(instance.Command) == 0 || input == "" {
		return ""
	}
	words := []string{tool, "replay", "--input", inputPath(instance, input)}
	if len(instance.Environment) > 0 {
		words = slices.Concat([]string{"env"}, instance.Environment, words)
	}
	for _, path := range instance.Suppressions {
		words = append(words, "--suppressions", path)
	}
	if check := vm.Kind(f.Kind).Check(); check != 0 {
		words = append(words, "--check", check.String())
	}
	if f.PastTimeLimit && instance.TimeoutMS > 0 {
		words = append(words, "-t", strconv.FormatInt(instance.TimeoutMS, 10))
	}
	if instance.MemoryMB > 0 {
		words = append(words, "-m", strconv.Itoa(instance.MemoryMB))
	}
	words = append(append(words, instance.InputFlags...), "--", instance.Command[0])
	for _, arg := range instance.Command[1:] {
		words = append(words, strings.ReplaceAll(arg, linux.Placeholder, linux.Placeholder+instance.Extension))
	}
	return Command(words)
}

func (f ownedFinding) replayCommand(tool string) string {
	return replayCommand(tool, f.owner, f.Input, f.FindingSummary)
}

// nearestInput names the saved input that got furthest toward a target, or is "".
func nearestInput(t store.TargetSummary) string {
	if t.Blocker != nil {
		return t.Blocker.Input
	}
	return orEmpty(t.ReachedInput)
}
