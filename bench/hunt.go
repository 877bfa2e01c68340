package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/technique"
)

func (s *session) planChallenges(p part) ([]job, error) { return s.planPlanted(p, challengeFolder) }

func (s *session) planDialogues(p part) ([]job, error) { return s.planPlanted(p, dialogueFolder) }

func (s *session) planPlanted(p part, folder string) ([]job, error) {
	subjects, err := s.challenges(folder)
	return s.planHunts(p, subjects), err
}

func (s *session) planReach(p part) ([]job, error) { return s.planHunts(p, s.libming(p)), nil }

func (s *session) planBugs(p part) ([]job, error) {
	subjects := s.libming(p)
	if s.conda == "" {
		progress("%s: gif2rgb and imginfo are left out, for lack of --conda", p.name)
	} else {
		subjects = append(subjects, condaPrograms(s.conda)...)
	}
	return s.planHunts(p, subjects), nil
}

func (s *session) libming(p part) []subject {
	if s.swftophp == "" {
		progress("%s: libming is left out, for lack of --swftophp", p.name)
		return nil
	}
	return []subject{swftophp(s.swftophp, s.root)}
}

// planHunts gives SymFuzz a campaign for each bug. AFL++ takes no target, so one of its campaigns serves for all of a program's bugs.
func (s *session) planHunts(p part, subjects []subject) (jobs []job) {
	for _, subject := range subjects {
		var names []string
		for _, b := range subject.bugs {
			names = append(names, b.name)
		}
		for _, name := range p.tools {
			run := func(ctx context.Context, trial int, wanted []string) ([]outcome, error) {
				bugs := slices.DeleteFunc(slices.Clone(subject.bugs), func(b bug) bool { return !slices.Contains(wanted, b.name) })
				return s.hunt(ctx, p, campaign{tool: tool(name), subject: subject, aim: bugs[0].aim, trial: trial}, bugs)
			}
			if !tool(name).isAFL() {
				for _, one := range names {
					jobs = append(jobs, job{name, []string{one}, run})
				}
			} else if !subject.binaryOnly {
				jobs = append(jobs, job{name, slices.Clone(names), run})
			}
		}
	}
	return jobs
}

// hunt runs a campaign until the judges have confirmed each bug, or the budget is spent.
func (s *session) hunt(ctx context.Context, p part, c campaign, bugs []bug) ([]outcome, error) {
	c.limit = withRoomToJudge(p.budget)
	f, err := s.prepare(ctx, c)
	if err != nil {
		return nil, err
	}
	defer f.discard()
	scorer, err := newScorer(ctx, c.subject, bugs, filepath.Join(f.dir, "input"), p.kind == results.Reach)
	if err == nil {
		err = scorer.scoreSeeds(ctx, f.seeds())
	}
	if err != nil {
		return nil, err
	}
	w := watch{fuzzer: f, scorer: scorer, budget: p.budget}
	quit, err := w.until(ctx, scorer.satisfied)
	if quit {
		err = f.checkEnding(c.limit)
	}
	var techniques map[string]technique.Counts
	if err == nil && p.kind == results.Ablation {
		techniques, err = f.techniques()
	}
	if err != nil {
		return nil, err
	}
	var outcomes []outcome
	for _, v := range scorer.verdicts {
		v.Ran, v.Judging = w.ran.Seconds(), w.judging.Seconds()
		o := f.outcome()
		o.Hunt, o.techniques, o.proof, o.note = &v.Hunt, techniques, v.proof, "reached "+when(v.Reached)
		if !scorer.reachOnly {
			o.note += ", exposed " + when(v.Exposed)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func when(seconds *float64) string {
	if seconds == nil {
		return "never"
	}
	return fmt.Sprintf("after %.2f s", *seconds)
}
