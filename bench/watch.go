package main

import (
	"context"
	"os"
	"slices"
	"time"
)

// The fuzzer's folder is looked at ever more rarely. An input's time is that of its file, so this costs no precision.
const (
	firstPause = 20 * time.Millisecond
	lastPause  = 500 * time.Millisecond
)

// withRoomToJudge returns when a fuzzer should stop by itself. Its own clock counts the judges' share too.
func withRoomToJudge(budget time.Duration) time.Duration { return budget + budget/10 }

// watch shows a scorer what a fuzzer saves within its budget.
type watch struct {
	fuzzer *fuzzer
	scorer *scorer
	budget time.Duration

	clock        *clock
	ran, judging time.Duration
}

// until starts the fuzzer, unless done holds already, and returns once it does or the budget is spent.
// It reports whether the fuzzer quit before either.
func (w *watch) until(ctx context.Context, done func() bool) (quit bool, err error) {
	if done() {
		return false, nil
	}
	f, seen := w.fuzzer, map[string]time.Time{}
	if err := f.start(); err != nil {
		return false, err
	}
	w.clock = newClock(f.began)
	for {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-f.exited:
		case <-time.After(min(firstPause+w.ran/20, lastPause, w.budget-w.ran+time.Millisecond)):
		}
		now, running := time.Now(), f.running()
		if !running {
			now = f.ended
		}
		w.ran = min(w.clock.at(now), w.budget)
		for _, e := range collect(f, seen) {
			if e.time = w.clock.at(e.saved); e.time <= w.budget {
				if err := w.scorer.score(ctx, e); err != nil {
					return false, err
				}
				w.clock.mark()
			}
		}
		w.judging = w.clock.mark()
		if done() || w.ran >= w.budget {
			return false, nil
		}
		if !running {
			return true, nil
		}
	}
}

// savedInput is an input that a fuzzer saved.
type savedInput struct {
	content []byte
	shelf   shelf
	saved   time.Time
	time    time.Duration // on the fuzzer's clock
}

// collect returns the inputs that are new since seen was filled, oldest first.
// A crash that was replaced is new again; an entry of the queue that was trimmed is not.
func collect(f *fuzzer, seen map[string]time.Time) (found []savedInput) {
	for _, from := range []shelf{queueShelf, crashShelf} {
		for _, path := range f.inputs(from) {
			before, known := seen[path]
			if known && from == queueShelf {
				continue
			}
			info, err := os.Stat(path)
			if err != nil || info.ModTime().Equal(before) {
				continue
			}
			content, err := os.ReadFile(path)
			if err != nil || len(content) == 0 && f.tool.isAFL() { // AFL++ has made the file but not yet filled it
				continue
			}
			seen[path] = info.ModTime()
			found = append(found, savedInput{content: content, shelf: from, saved: info.ModTime()})
		}
	}
	slices.SortStableFunc(found, func(a, b savedInput) int { return a.saved.Compare(b.saved) })
	return found
}
