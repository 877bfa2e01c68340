package main

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"symfuzz/bench/internal/judge"
	"symfuzz/bench/internal/results"
)

// reproduce runs one trial on a public report. SymFuzz is given its text, and AFL++ nothing.
func (s *session) reproduce(ctx context.Context, p part, r builtReport, t tool, trial int) (outcome, error) {
	budget := p.budget
	c := campaign{
		tool: t, subject: r.subject(), aim: append([]string{"--targets", filepath.Join(r.dir, reportText)}, r.flags...),
		trial: trial, limit: withRoomToJudge(budget), trusted: true,
	}
	checked, run := []shelf{crashShelf}, runSymFuzz
	if t.isAFL() {
		// AFL++ saves neither a seed nor a leak as a crash. To judge its queue can take half of the core,
		// and unlike SymFuzz's, its schedule does not depend on its limit.
		checked, run, c.limit = append(checked, seedShelf), runAFL, 3*budget
		if r.isLeak() {
			checked = append(checked, queueShelf)
		}
	}
	f, err := s.prepare(ctx, c)
	if err != nil {
		return outcome{}, err
	}
	defer f.discard()
	command, v := append(judge.Command{r.path(asan)}, r.args...), &verdict{bug: bug{rule: r.pattern}}
	w := &watch{fuzzer: f, budget: budget, scorer: &scorer{
		checker: judge.NewOracle(command, r.isLeak()), checked: checked,
		file: filepath.Join(f.dir, "input"+command.Extension()), verdicts: []*verdict{v},
	}}
	if err := w.scorer.scoreSeeds(ctx, f.seeds()); err != nil {
		return outcome{}, err
	}
	miss, err := run(ctx, w, c.limit)
	if err != nil {
		return outcome{}, err
	}
	o := f.outcome()
	if p.kind == results.Ablation {
		if o.techniques, err = f.techniques(); err != nil {
			return outcome{}, err
		}
	}
	o.Reproduction = &results.Reproduction{Error: r.kind, Miss: miss, Ran: w.ran.Seconds(), Judging: w.judging.Seconds()}
	o.proof, o.note = v.proof, string(miss)
	switch miss {
	case "":
		o.Reproduction.Seconds, o.note = v.Exposed, "reproduced "+when(v.Exposed)
	case results.Refused:
		words := strings.TrimSpace(string(o.log))
		o.note += ": " + words[strings.LastIndex(words, "\n")+1:]
	}
	if miss != "" && miss != results.TimedOut {
		o.Reproduction.Ran = budget.Seconds() // if it stopped early, the rest of its time would not have helped
	}
	return o, nil
}

func runAFL(ctx context.Context, w *watch, limit time.Duration) (results.Miss, error) {
	quit, err := w.until(ctx, w.scorer.satisfied)
	if quit {
		err = w.fuzzer.checkEnding(limit)
	}
	if !w.scorer.satisfied() {
		return results.TimedOut, err
	}
	return "", err
}

// runSymFuzz asks for two things: an input that the judge confirms, and SymFuzz's own claim to have exposed a target.
func runSymFuzz(ctx context.Context, w *watch, limit time.Duration) (results.Miss, error) {
	f := w.fuzzer
	done := func() bool {
		if !w.scorer.satisfied() {
			return false
		}
		claimed, _ := claimsInTime(w) // an error that lasts is met again below
		return claimed
	}
	quit, err := w.until(ctx, done)
	if err != nil || done() {
		return "", err
	}
	f.interrupt() // its summary may be a second behind
	f.stop()
	status := f.cmd.ProcessState.ExitCode()
	if quit && status == cannotRun && f.inputs(queueShelf) == nil && f.inputs(crashShelf) == nil {
		return results.Refused, nil
	}
	claimed, err := claimsInTime(w)
	if err == nil && quit && (!claimed || status != hasFindings) {
		err = f.checkEnding(limit)
	}
	switch {
	case err != nil:
		return "", err
	case claimed && w.scorer.satisfied():
		return "", nil
	case w.scorer.satisfied():
		return results.Unclaimed, nil
	case !claimed:
		return results.TimedOut, nil
	}
	// An input that was saved too late to count still shows that the claim is true.
	for _, e := range collect(f, map[string]time.Time{}) {
		if w.clock.at(e.saved) > w.budget {
			if err := w.scorer.score(ctx, e); err != nil {
				return "", err
			}
		}
	}
	if w.scorer.satisfied() {
		return results.TimedOut, nil
	}
	return results.FalseClaim, nil
}

// claimsInTime reports whether SymFuzz's summary calls a target exposed within the budget.
func claimsInTime(w *watch) (bool, error) {
	summary, err := w.fuzzer.summary()
	if err != nil {
		return false, err
	}
	for _, t := range summary.Targets {
		if t.Exposed != nil && w.clock.at(w.fuzzer.began.Add(time.Duration(*t.Exposed*float64(time.Second)))) <= w.budget {
			return true, nil
		}
	}
	return false, nil
}
