package triage

import (
	"maps"
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/target"
)

// maxNearMatches bounds those that are remembered for one target. Later ones mostly repeat the same trigger.
const maxNearMatches = 4

// nearlyExposed returns the unexposed targets whose error a finding has on their line, where it only came by another way.
func (t *Triage) nearlyExposed(f *finding.Finding) (targets []int) {
	isOtherError := func(d target.Difference) bool { return d != target.OtherCallers && d != target.OtherOrder }
	for i := range t.Targets {
		if _, exposed := t.exposureOf(i); exposed || slices.Contains(f.Targets, i) {
			continue
		}
		if differences := f.Near(&t.Targets[i]); differences != nil && !slices.ContainsFunc(differences, isOtherError) {
			targets = append(targets, i)
		}
	}
	return targets
}

func (t *Triage) recordNearMatch(f *finding.Finding, input []byte) {
	targets := t.nearlyExposed(f)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range targets {
		if len(t.nearMatches[i]) < maxNearMatches {
			t.nearMatches[i] = append(t.nearMatches[i], slices.Clone(input))
		}
	}
}

// NearMatches returns the inputs that have the error of an unexposed target, under other callers or without its earlier sites.
func (t *Triage) NearMatches() (inputs [][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, i := range slices.Sorted(maps.Keys(t.nearMatches)) {
		if _, exposed := t.exposures[i]; !exposed {
			inputs = append(inputs, t.nearMatches[i]...)
		}
	}
	return inputs
}
