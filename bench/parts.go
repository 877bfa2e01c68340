package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/technique"
)

// part is a piece of the benchmark that can be run alone.
type part struct {
	name, about string
	kind        results.Kind
	tools       []string
	trials      int
	budget      time.Duration
	quick       time.Duration // the budget in the quick form; 0 leaves the part out of it
	// plan returns the jobs that make up one trial of each subject with each tool.
	plan func(*session, part) ([]job, error)
}

// job is one run of a tool. It yields a record for each subject that it is asked for.
type job struct {
	tool     string
	subjects []string
	run      func(ctx context.Context, trial int, subjects []string) ([]outcome, error)
}

type outcome struct {
	results.Record
	proof []byte // the input that exposed the bug
	log   []byte // the end of what the fuzzer printed
	note  string
	// techniques has SymFuzz's counters, in a trial of the ablation.
	techniques map[string]technique.Counts
}

var (
	rivals    = []string{"symfuzz", "afl"}
	schedules = []string{"symfuzz", "paper", "aflgo", "coverage", "auto-nosolver", "paper-nosolver", "aflgo-nosolver", "coverage-nosolver"}
)

// parts are in the order in which they run. docs/benchmarks.md says how long they take.
var parts = []part{
	{"challenges", "time to reach and to expose the planted bugs", results.Challenges, rivals, 3, 30 * time.Second, 3 * time.Second, (*session).planChallenges},
	{"dialogues", "the same for planted bugs that need a sequence of commands", results.Dialogues, rivals, 5, 20 * time.Second, 0, (*session).planDialogues},
	{"bugs", "time to reach and to expose the real bugs", results.Bugs, rivals, 5, 10 * time.Minute, 6 * time.Second, (*session).planBugs},
	{"reports", "time to reproduce a public bug report from its text alone", results.Reports, []string{"symfuzz", "coverage-nosolver", "afl"}, 5, time.Minute, 3 * time.Second, (*session).planReports},
	{"table2", "the paper's Table 2: time to reach libming's bugs, by schedule", results.Reach, schedules, 5, 30 * time.Second, 0, (*session).planReach},
	{"table3", "the paper's Tables 3 and 4: time to expose the planted bugs, by schedule", results.Challenges, schedules, 3, 10 * time.Second, 0, (*session).planChallenges},
	{"ablation", "time to expose all those bugs, with each technique turned off in turn", results.Ablation, append([]string{"symfuzz"}, ablations()...), 3, 15 * time.Second, 0, (*session).planAblation},
	{"speed", "executions a second, start-up and memory on swftophp", results.Speed, []string{"symfuzz", "auto-nosolver", "afl", "afl-noasan"}, 3, 30 * time.Second, 3 * time.Second, (*session).planSpeed},
	{"harness", "executions a second and branches covered on libFuzzer harnesses", results.Harness, []string{"symfuzz", "libfuzzer", valueProfile}, 5, time.Minute, 3 * time.Second, (*session).planHarnesses},
	{"sanitizer", "executions a second on AddressSanitizer builds of the stb libraries", results.Sanitizer, []string{"symfuzz", "afl-nocmplog"}, 3, 20 * time.Second, 3 * time.Second, (*session).planSanitized},
	{"compute", "long computations against native speed", results.Compute, []string{"symfuzz"}, 5, time.Minute, time.Minute, (*session).planComputations},
	{"analyze", "time and memory of symfuzz analyze, by size of program", results.Analyze, []string{"symfuzz"}, 3, 2 * time.Minute, time.Minute, (*session).planAnalyses},
}

func describeParts() string {
	var text strings.Builder
	text.WriteString("Parts, with their trials and budget:\n")
	for _, p := range parts {
		fmt.Fprintf(&text, "  %-11s %s (%d × %v)\n", p.name, p.about, p.trials, p.budget)
	}
	text.WriteString("  all         all of these\n")
	text.WriteString("  quick       one short trial of all but the dialogues, the paper's tables and the ablation, in a few minutes\n")
	text.WriteString("  report      only the tables and plots, from the saved results\n")
	fmt.Fprintf(&text, "\nTools: %s, afl, afl-noasan, afl-nocmplog, libfuzzer, %s, and %sTECHNIQUE for any of %v\n",
		strings.Join(schedules, ", "), valueProfile, results.Without, technique.Optional())
	return text.String()
}

// chooseParts returns the named parts, sized by the options.
func chooseParts(o options, names []string) (chosen []part, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	for _, name := range names {
		before := len(chosen)
		for _, p := range parts {
			if name == "quick" && p.quick > 0 {
				p.trials, p.budget = 1, p.quick
			} else if name != "all" && name != p.name {
				continue
			}
			if o.trials > 0 {
				p.trials = o.trials
			}
			if o.budget > 0 {
				p.budget = o.budget
			}
			if o.tools != nil {
				p.tools = p.usable(o.tools)
			}
			if first := p; p.kind == results.Ablation { // the other tools go by the default's trials, so those come first
				first.tools, p.tools = []string{"symfuzz"}, slices.DeleteFunc(slices.Clone(p.tools), func(name string) bool { return tool(name).disabled() == nil })
				chosen = append(chosen, first)
			}
			chosen = append(chosen, p)
		}
		if len(chosen) == before && name != "report" {
			return nil, fmt.Errorf("there is no part %q; --help lists them", name)
		}
	}
	return chosen, nil
}

// usable leaves libFuzzer out of the parts whose programs are no harnesses.
func (p part) usable(tools []string) []string {
	return slices.DeleteFunc(slices.Clone(tools), func(name string) bool {
		unfit := tool(name).isLibFuzzer() && p.kind != results.Harness
		if unfit {
			progress("%s: %s is left out, since it runs only harnesses", p.name, name)
		}
		return unfit
	})
}

func (o options) check() error {
	if o.trials < 0 || o.budget != 0 && o.budget < time.Second {
		return errors.New("--trials must be at least 1, and --budget at least 1s")
	}
	for _, name := range o.tools {
		off, err := technique.Parse(tool(name).disabled())
		if err != nil || off == 0 && !slices.Contains(schedules, name) && !tool(name).isAFL() && !tool(name).isLibFuzzer() {
			return fmt.Errorf("there is no tool %q; --help lists them", name)
		}
	}
	for _, glob := range o.subjects {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("--subjects %s: %w", glob, err)
		}
	}
	if o.swftophp != "" && !strings.Contains(o.swftophp, "{}") {
		return errors.New("--swftophp needs {} in the place of the build's name, as in libming/{}/util/swftophp")
	}
	return nil
}

func (o options) wants(subject string) bool {
	return o.subjects == nil || slices.ContainsFunc(o.subjects, func(glob string) bool {
		matches, _ := path.Match(glob, subject)
		return matches
	})
}
