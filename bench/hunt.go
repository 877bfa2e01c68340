package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"symfuzz/bench/internal/results"
)

// The fuzzer's folder is looked at ever more rarely. An input's time is that of its file, so this costs no precision.
const (
	firstPause = 20 * time.Millisecond
	lastPause  = 500 * time.Millisecond
)

func (s *session) planChallenges(p part) ([]job, error) {
	subjects, err := s.challenges()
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
	return []subject{swftophp(s.swftophp)}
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
	c.limit = p.budget + p.budget/10 // leaves room for the judges' share
	f, err := s.prepare(ctx, c)
	if err != nil {
		return nil, err
	}
	defer f.discard()
	jury, err := newJury(ctx, c.subject, bugs, filepath.Join(f.dir, "input"), p.kind == results.Reach)
	if err == nil {
		err = jury.hearSeeds(ctx, f.seeds())
	}
	if err != nil {
		return nil, err
	}
	var ran, judging time.Duration
	if !jury.satisfied() {
		if ran, judging, err = watch(ctx, f, jury, p.budget, c.limit); err != nil {
			return nil, err
		}
	}
	var outcomes []outcome
	for _, v := range jury.verdicts {
		v.Ran, v.Judging = ran.Seconds(), judging.Seconds()
		o := f.outcome()
		o.Hunt, o.proof, o.note = &v.Hunt, v.proof, "reached "+when(v.Reached)
		if !jury.reachOnly {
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

// watch starts a fuzzer, and shows the jury what it saves.
func watch(ctx context.Context, f *fuzzer, jury *jury, budget, limit time.Duration) (ran, judging time.Duration, err error) {
	if err := f.start(); err != nil {
		return 0, 0, err
	}
	clock, seen := newClock(f.began), map[string]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return 0, 0, ctx.Err()
		case <-f.exited:
		case <-time.After(min(firstPause+ran/20, lastPause, budget-ran+time.Millisecond)):
		}
		now, running := time.Now(), f.running()
		if !running {
			now = f.ended
		}
		ran = min(clock.at(now), budget)
		for _, e := range collect(f, seen) {
			if e.time = clock.at(e.saved); e.time <= budget {
				if err := jury.hear(ctx, e); err != nil {
					return 0, 0, err
				}
				clock.mark()
			}
		}
		judging = clock.mark()
		if jury.satisfied() || ran >= budget {
			return ran, judging, nil
		}
		if !running {
			return ran, judging, f.checkEnding(limit)
		}
	}
}

// exhibit is an input that a fuzzer saved.
type exhibit struct {
	content []byte
	crash   bool // the fuzzer says that it shows a bug
	saved   time.Time
	time    time.Duration // on the fuzzer's clock
}

// collect returns the inputs that are new since seen was filled, oldest first.
// A crash that was replaced is new again; an entry of the queue that was trimmed is not.
func collect(f *fuzzer, seen map[string]time.Time) (found []exhibit) {
	for _, shelf := range []string{"queue", "crashes"} {
		for _, path := range f.inputs(shelf) {
			before, known := seen[path]
			if known && shelf == "queue" {
				continue
			}
			info, err := os.Stat(path)
			if err != nil || info.ModTime().Equal(before) {
				continue
			}
			content, err := os.ReadFile(path)
			if err != nil || len(content) == 0 && f.gentle { // AFL++ has made the file but not yet filled it
				continue
			}
			seen[path] = info.ModTime()
			found = append(found, exhibit{content: content, crash: shelf == "crashes", saved: info.ModTime()})
		}
	}
	slices.SortStableFunc(found, func(a, b exhibit) int { return a.saved.Compare(b.saved) })
	return found
}
