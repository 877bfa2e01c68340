package main

import (
	"context"
	"strings"

	"symfuzz/bench/internal/results"
	_ "symfuzz/internal/campaign" // declares every technique
	"symfuzz/internal/technique"
)

// ablations returns a tool for each technique, which turns that one off.
func ablations() (tools []string) {
	for _, name := range technique.Optional().Names() {
		tools = append(tools, results.Without+name)
	}
	return tools
}

// disabled returns the techniques that a tool turns off. A plus sign joins several.
func (t tool) disabled() []string {
	if names, ok := strings.CutPrefix(string(t), results.Without); ok {
		return strings.Split(names, "+")
	}
	return nil
}

// planAblation takes the trials of the other parts that time a bug.
func (s *session) planAblation(p part) (jobs []job, err error) {
	for _, suite := range []struct {
		kind results.Kind
		plan func(part) ([]job, error)
	}{{results.Challenges, s.planChallenges}, {results.Dialogues, s.planDialogues}, {results.Bugs, s.planBugs}, {results.Reports, s.planReports}} {
		planned, err := suite.plan(p)
		if err != nil {
			return nil, err
		}
		for _, j := range planned {
			jobs = append(jobs, s.ablate(j, suite.kind, p.trials))
		}
	}
	return jobs, nil
}

// ablate spares a job the runs whose outcome the trials with every technique on have already told.
func (s *session) ablate(j job, suite results.Kind, trials int) job {
	run := j.run
	j.run = func(ctx context.Context, trial int, subjects []string) ([]outcome, error) {
		if off := tool(j.tool).disabled(); off != nil {
			defaults := s.defaultTrials(subjects[0], trials)
			if len(defaults) == trials && !anyExposed(defaults) {
				return nil, nil
			}
			if same := defaults[trial]; same != nil && !same.Used(off...) {
				unused := results.Ablated{Suite: suite, Seconds: same.Seconds, Ran: same.Ran, Unused: true}
				return []outcome{{Record: results.Record{Ablated: &unused}, note: "the same, since it was not used"}}, nil
			}
		}
		outcomes, err := run(ctx, trial, subjects)
		for i := range outcomes {
			o := &outcomes[i]
			if o.Ablated = (&results.Ablated{Suite: suite, Techniques: o.techniques}); o.Hunt != nil {
				o.Ablated.Seconds, o.Ablated.Ran = o.Hunt.Exposed, o.Hunt.Ran
			} else {
				o.Ablated.Seconds, o.Ablated.Ran = o.Reproduction.Seconds, o.Reproduction.Ran
			}
			o.Hunt, o.Reproduction = nil, nil
		}
		return outcomes, err
	}
	return j
}

// defaultTrials returns those with every technique on that have ended, by number.
func (s *session) defaultTrials(subject string, trials int) map[int]*results.Ablated {
	ended := map[int]*results.Ablated{}
	for trial := 1; trial <= trials; trial++ {
		if r, err := s.folder.Read(results.Key{Kind: results.Ablation, Tool: "symfuzz", Subject: subject, Trial: trial}); err == nil {
			ended[trial] = r.Ablated
		}
	}
	return ended
}

func anyExposed(trials map[int]*results.Ablated) (exposed bool) {
	for _, a := range trials {
		exposed = exposed || a.Seconds != nil
	}
	return exposed
}

// techniques ends SymFuzz, and returns the counters of its last summary. There are none if it wrote no summary.
func (f *fuzzer) techniques() (map[string]technique.Counts, error) {
	if f.exited != nil && f.running() {
		f.interrupt()
	}
	summary, err := f.summary()
	return summary.Techniques, err
}
