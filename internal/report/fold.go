package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/store"
)

// faultyLine is the same for findings that are blamed on one line. One bad access goes by several names, depending on where it lands.
func faultyLine(f store.FindingSummary) string {
	frames, kind := programFrames(f.Stack), f.Kind
	if len(frames) == 0 {
		return findingTitle(f) + string(f.Baseline)
	}
	var functions []string
	for _, frame := range frames {
		functions = append(functions, frame.Function)
	}
	culprit := frames[errkind.Culprit(kind, functions)]
	place := fmt.Sprint(culprit.File, " ", where(culprit))
	if errkind.HasNoLine(kind) {
		place = cmp.Or(culprit.Function, place)
	} else if errkind.BadAccess.Admits(kind, 0) {
		kind = string(errkind.BadAccess)
	}
	return strings.Join([]string{kind, place, string(f.Baseline)}, "\n")
}

// fold leaves one finding for each faulty line, with the others under it and all their targets.
func fold(findings []ownedFinding) (folded []ownedFinding) {
	groups, order := map[string][]ownedFinding{}, []string(nil)
	for _, f := range findings {
		key := faultyLine(f.FindingSummary)
		if groups[key] == nil {
			order = append(order, key)
		}
		groups[key] = append(groups[key], f)
	}
	for _, key := range order {
		group := groups[key]
		slices.SortStableFunc(group, func(a, b ownedFinding) int { return slices.Compare(shortcomings(a), shortcomings(b)) })
		first := group[0]
		first.others, first.Targets = group[1:], nil
		for _, f := range group {
			first.Targets = append(first.Targets, f.Targets...)
		}
		first.Targets = slices.Compact(slices.Sorted(slices.Values(first.Targets)))
		folded = append(folded, first)
	}
	return folded
}

// shortcomings has a 1 for each way in which a finding is a worse example than it might be, the gravest first.
func shortcomings(f ownedFinding) []int {
	site, _ := siteOf(f.Stack)
	explained := len(f.Cause) + len(site.Arguments) + len(site.Variables)
	return []int{1 - min(len(f.Targets), 1), min(len(f.Caveat), 1), 1 - min(explained, 1)}
}

// foldedFindings returns those of one summary.
func foldedFindings(s store.Summary) []ownedFinding {
	return combine([]store.Instance{{Summary: store.Summary{Findings: s.Findings, Targets: s.Targets}}}).findings
}

// suppressions returns the rules that cover a finding and those under it.
func (f ownedFinding) suppressions() (lines []string) {
	for _, each := range append([]ownedFinding{f}, f.others...) {
		if each.Suppression != "" && !slices.Contains(lines, each.Suppression) {
			lines = append(lines, each.Suppression)
		}
	}
	return lines
}

// callersText tells a folded finding from the first: by its kind, and by the frames that group it.
func callersText(f store.FindingSummary) string {
	const depth = 3
	var places []string
	for _, frame := range programFrames(withoutStartUp(f.Stack)) {
		places = append(places, placeText(frame))
	}
	return strings.TrimSpace(f.Kind + " " + strings.Join(places[:min(len(places), depth)], " < "))
}
