package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"symfuzz/bench/internal/judge"
	"symfuzz/bench/internal/results"
)

// scorer is shown a fuzzer's inputs in the order in which they were saved, and notes the first to do each thing.
type scorer struct {
	tracer    *judge.Tracer // nil if no bug has a route
	checker   judge.Checker
	checked   []shelf // those whose inputs the checker runs
	file      string  // where the judges find the input
	reachOnly bool
	verdicts  []*verdict
}

type verdict struct {
	bug
	results.Hunt
	proof []byte
}

func newScorer(ctx context.Context, p subject, bugs []bug, file string, reachOnly bool) (*scorer, error) {
	command, err := p.command(ctx, traced)
	if err != nil {
		return nil, err
	}
	s := &scorer{tracer: judge.NewTracer(command), checker: judge.Valgrind(command), checked: []shelf{crashShelf}, file: file, reachOnly: reachOnly}
	if !p.binaryOnly {
		if command, err = p.command(ctx, asan); err != nil {
			return nil, err
		}
		s.checker = judge.NewSanitizer(command)
	}
	for _, b := range bugs {
		s.verdicts = append(s.verdicts, &verdict{bug: b})
	}
	return s, nil
}

func (s *scorer) satisfied() bool {
	return !slices.ContainsFunc(s.verdicts, func(v *verdict) bool { return v.Exposed == nil && (!s.reachOnly || v.Reached == nil) })
}

// scoreSeeds gives what the seeds already do the time 0, for every fuzzer alike.
func (s *scorer) scoreSeeds(ctx context.Context, dir string) error {
	seeds, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, seed := range seeds {
		content, err := os.ReadFile(filepath.Join(dir, seed.Name()))
		if err == nil {
			err = s.score(ctx, savedInput{content: content, shelf: seedShelf})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scorer) score(ctx context.Context, e savedInput) error {
	routes, times := s.openRoutes()
	check := slices.Contains(s.checked, e.shelf) && !s.reachOnly && !s.satisfied()
	if routes == nil && !check {
		return nil
	}
	if err := os.WriteFile(s.file, e.content, 0o644); err != nil {
		return err
	}
	now := new(e.time.Seconds())
	if routes != nil {
		followed, err := s.tracer.Follows(s.file, routes)
		if err != nil {
			return err
		}
		for i, time := range times {
			if followed[i] {
				*time = now
			}
		}
	}
	if !check {
		return nil
	}
	fault, err := s.checker.Check(ctx, s.file)
	for _, v := range s.verdicts {
		if v.Exposed == nil && v.rule.Matches(fault) {
			v.expose(now, e.content)
		}
	}
	return err
}

// openRoutes returns the routes that no input has followed yet, and where the time of each belongs.
func (s *scorer) openRoutes() (routes []judge.Route, times []**float64) {
	for _, v := range s.verdicts {
		if v.route == nil {
			continue
		}
		if v.Entered == nil {
			entry := v.route[len(v.route)-1]
			entry.Entry = true
			routes, times = append(routes, judge.Route{entry}), append(times, &v.Entered)
		}
		if v.Reached == nil {
			routes, times = append(routes, v.route), append(times, &v.Reached)
		}
	}
	return routes, times
}

// expose also counts the bug as reached, in case the build without checks took another path.
func (v *verdict) expose(now *float64, input []byte) {
	v.proof = input
	for _, time := range []**float64{&v.Entered, &v.Reached, &v.Exposed} {
		if *time == nil {
			*time = now
		}
	}
}
