package tables

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"symfuzz/bench/internal/results"
)

// telling is the factor by which a bug's median must move to be named.
const telling = 3

func ablated(r results.Record) figure { return timeOr(r.Ablated.Seconds, r.Ablated.Ran) }

func ablation(runs trials) table {
	t := table{
		title: "Ablation",
		caption: "Time to expose without a technique ÷ time with all: the geometric mean over the trials, and its 95% interval. " +
			"A miss counts as the whole budget. The last columns name the bugs that are lost in most trials, or whose median moves threefold.",
		header: []string{
			"Turned off", "Challenges", "Trials that exposed", "Dialogues", "Trials that exposed",
			"Real bugs and reports", "Trials that exposed", "Slower or lost", "Faster or won",
		},
	}
	for _, tool := range runs.tools() {
		name, ok := strings.CutPrefix(tool, results.Without)
		if !ok {
			continue
		}
		row, mine := []string{"`" + name + "`"}, runs.byTools(tool)
		for _, suites := range [][]results.Kind{{results.Challenges}, {results.Dialogues}, {results.Bugs, results.Reports}} {
			row = append(row, compareTrials(mine.where(func(r results.Record) bool { return slices.Contains(suites, r.Ablated.Suite) }), runs)...)
		}
		var slower, faster []string
		for _, subject := range mine.subjects() {
			with, without := runs.of(subject, symfuzz).sample(ablated), mine.of(subject, tool).sample(ablated)
			if isWorse(without, with) {
				slower = append(slower, subject)
			} else if isWorse(with, without) {
				faster = append(faster, subject)
			}
		}
		t.add(append(row, strings.Join(slower, ", "), strings.Join(faster, ", "))...)
	}
	return t
}

func isWorse(a, b sample) bool {
	return len(a) > 0 && len(b) > 0 && b.mostly() && (!a.mostly() || a.median().value > telling*max(b.median().value, shortest))
}

// compareTrials pairs each trial with the default's of the same number, and gives the mean ratio and both counts of successes.
func compareTrials(some, all trials) []string {
	if len(some) == 0 {
		return []string{none, none}
	}
	var logs []float64
	var with, without []figure
	defaults := all.byTools(symfuzz)
	for _, r := range some {
		if i := slices.IndexFunc(defaults, func(d results.Record) bool { return d.Subject == r.Subject && d.Trial == r.Trial }); i >= 0 {
			with, without = append(with, ablated(defaults[i])), append(without, ablated(r))
			logs = append(logs, math.Log(max(ablated(r).value, shortest)/max(ablated(defaults[i]).value, shortest)))
		}
	}
	if !slices.ContainsFunc(some, func(r results.Record) bool { return !r.Ablated.Unused }) || len(logs) < 2 {
		return []string{"unused", none}
	}
	var mean, variance float64
	for _, l := range logs {
		mean += l / float64(len(logs))
	}
	for _, l := range logs {
		variance += (l - mean) * (l - mean) / float64(len(logs)-1)
	}
	const standardErrors = 1.96 // take in 95% of a normal distribution
	spread := standardErrors * math.Sqrt(variance/float64(len(logs)))
	return []string{
		fmt.Sprintf("%s (%s–%s)", number(math.Exp(mean)), number(math.Exp(mean-spread)), number(math.Exp(mean+spread))),
		fmt.Sprintf("%d → %d", newSample(with).closed(), newSample(without).closed()),
	}
}
