package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"symfuzz/bench/internal/results"
)

const (
	// samplePeriod is how often a fuzzer's memory is read.
	samplePeriod = 200 * time.Millisecond
	// overdraft is how long a fuzzer may take to wind up. That time counts against its speed.
	overdraft = 3 * time.Minute
)

// planSpeed aims SymFuzz at all of libming's bugs at once.
func (s *session) planSpeed(p part) (jobs []job, err error) {
	for _, subject := range s.libming(p) {
		var aim []string
		for _, b := range subject.bugs {
			aim = append(aim, "--target", fmt.Sprintf("%s:%d", b.route[0].File, b.route[0].Line))
		}
		jobs = append(jobs, s.planThroughput(p, subject, aim, nil)...)
	}
	return jobs, nil
}

// planThroughput returns campaigns of a fixed length. If there is an inspect, it is given each one's folder afterwards.
func (s *session) planThroughput(p part, subject subject, aim []string, inspect func(context.Context, *fuzzer, *results.Throughput) error) (jobs []job) {
	for _, name := range p.tools {
		jobs = append(jobs, job{name, []string{subject.name}, func(ctx context.Context, trial int, _ []string) ([]outcome, error) {
			c := campaign{tool: tool(name), subject: subject, aim: aim, trial: trial, limit: p.budget}
			f, err := s.prepare(ctx, c)
			if err != nil {
				return nil, err
			}
			defer f.discard()
			measure := measureThroughput
			if c.tool.isLibFuzzer() {
				measure = measureLibFuzzer
			}
			t, err := measure(ctx, f, c)
			if err != nil {
				return nil, err
			}
			o := f.outcome()
			o.Throughput = t
			o.note = fmt.Sprintf("%.0f executions a second, %.0f MB", float64(t.Execs)/t.Seconds, t.PeakMB)
			if c.tool.isLibFuzzer() {
				o.note += fmt.Sprintf(", %d restarts", t.Restarts)
			} else {
				o.note += ", first mutant saved " + when(t.Startup)
			}
			if inspect != nil {
				err = inspect(ctx, f, t)
				o.note += fmt.Sprintf(", %d branches", t.Branches)
			}
			return []outcome{o}, err
		}})
	}
	return jobs
}

func measureThroughput(ctx context.Context, f *fuzzer, c campaign) (*results.Throughput, error) {
	if err := f.start(); err != nil {
		return nil, err
	}
	t := &results.Throughput{}
	overdue := time.After(c.limit + overdraft)
	for f.running() {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-overdue:
			return nil, fmt.Errorf("the fuzzer ran %v past its time", overdraft)
		case <-f.exited:
		case <-time.After(samplePeriod):
		}
		t.PeakMB = max(t.PeakMB, residentMB(f.cmd.Process.Pid))
		if t.Startup == nil {
			t.Startup = f.firstMutant()
		}
	}
	if err := f.checkEnding(c.limit); err != nil {
		return nil, err
	}
	stats, err := f.stats()
	t.Seconds, t.Execs, t.PeakMB = f.ended.Sub(f.began).Seconds(), stats["execs_done"], max(t.PeakMB, peakMB(f.cmd.ProcessState))
	if early, told := stats["execs_ended_early"]; told {
		t.EndedEarly = &early
	}
	return t, err
}

// firstMutant returns the seconds until the fuzzer saved an input that is neither a seed nor solved, or nil.
func (f *fuzzer) firstMutant() *float64 {
	for _, path := range f.inputs(queueShelf) {
		if info, err := os.Stat(path); err == nil && strings.Contains(info.Name(), ",src:") {
			return new(info.ModTime().Sub(f.began).Seconds())
		}
	}
	return nil
}
