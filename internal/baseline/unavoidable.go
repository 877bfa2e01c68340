package baseline

import (
	"slices"

	"symfuzz/internal/finding"
	"symfuzz/internal/suppress"
)

// mostUnavoidable bounds the search for those, each round of which starts both builds.
const mostUnavoidable = 16

// SuppressUnavoidable returns the texts of the rules that suppress the old errors which runs have whatever their input. Those would hide all that comes after them.
// The rules are in force in the baseline from then on, and the caller must add them to the campaign's.
func (b *Baseline) SuppressUnavoidable() (lines []string, rules suppress.List, err error) {
	command := b.config.Command
	for range mostUnavoidable {
		f, err := b.unavoidable(command)
		if f == nil {
			return lines, rules, err
		}
		ours, theirs := f[0].NarrowestSuppression(), f[1].NarrowestSuppression()
		added, _, err := suppress.Parse(ours)
		forOld, _, oldErr := suppress.Parse(theirs)
		if err != nil || oldErr != nil || slices.Contains(lines, ours) {
			break
		}
		lines, rules = append(lines, ours), append(rules, added...)
		command.Suppressions, b.old.Suppressions = slices.Concat(command.Suppressions, added), slices.Concat(b.old.Suppressions, forOld)
		examiner, err := b.newExaminer(b.old)
		if err != nil {
			return nil, nil, err
		}
		b.examiner.Close()
		b.examiner = examiner
	}
	return lines, rules, nil
}

// unavoidable returns such an error as the new build and the old one show it, or nil.
func (b *Baseline) unavoidable(command finding.Command) ([]*finding.Finding, error) {
	inputs := [][]byte{nil, []byte("\xffan input of no format\n")}
	if seeds := b.config.Seeds; len(seeds) > 0 {
		inputs = append(inputs, seeds[0].Data, seeds[len(seeds)-1].Data)
	}
	hides := func(f *finding.Finding) bool {
		return !f.Kind.IsRecoverable() && !f.Kind.IsSignal() && !f.PastTimeLimit
	}
	theirs, _ := b.examiner.Examine(inputs[0])
	old := slices.IndexFunc(theirs, hides)
	if old < 0 {
		return nil, nil
	}
	examiner, err := b.newExaminer(command)
	if err != nil {
		return nil, err
	}
	defer examiner.Close()
	var pair []*finding.Finding
	for _, input := range inputs {
		ours, _ := examiner.Examine(input)
		i := slices.IndexFunc(ours, hides)
		if i < 0 || !b.isAtSamePlace(ours[i], theirs[old]) {
			return nil, nil
		}
		pair = []*finding.Finding{ours[i], theirs[old]}
	}
	return pair, nil
}
