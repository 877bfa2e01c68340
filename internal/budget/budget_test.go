package budget

import (
	"testing"
	"time"
)

// steady is a stage whose turns are all alike.
type steady struct {
	work, spent time.Duration
	gains       int
}

func (s *steady) turn(time.Duration) (time.Duration, int) {
	s.spent += s.work
	return s.work, s.gains
}

func run(b *Budget, work time.Duration) {
	for end := b.total + work; b.total < end; {
		b.Next()
	}
}

func TestWorkGoesToWhoeverGains(t *testing.T) {
	for name, c := range map[string]struct {
		fuzzerGains, solverGains int
		task                     time.Duration
		least, most              float64 // the solver's share
	}{
		"neither":                    {0, 0, 5 * time.Millisecond, 0.4, 0.6},
		"neither, with slow queries": {0, 0, time.Second, 0.3, 0.6},
		"the fuzzer":                 {1, 0, 5 * time.Millisecond, 0.08, 0.12},
		"the solver":                 {0, 5, 5 * time.Millisecond, 0.85, 0.92},
	} {
		var b Budget
		fuzzer, solver := &steady{work: time.Millisecond, gains: c.fuzzerGains}, &steady{work: c.task, gains: c.solverGains}
		b.Add(ByYield, fuzzer.turn)
		b.Add(ByYield, solver.turn)
		run(&b, time.Minute)
		if share := float64(solver.spent) / float64(b.total); share < c.least || share > c.most {
			t.Errorf("when %s gains, the solver gets %.2f of the work", name, share)
		}
	}
}

func TestAFixedShareIsKeptTo(t *testing.T) {
	var b Budget
	fixed := &steady{work: 7 * time.Millisecond, gains: 100}
	b.Add(0.05, fixed.turn)
	b.Add(ByYield, (&steady{work: time.Millisecond}).turn)
	run(&b, 10*time.Second)
	if share := float64(fixed.spent) / float64(b.total); share < 0.049 || share > 0.051 {
		t.Errorf("a share of 0.05 gets %.3f", share)
	}
}

func TestAnIdleStageSavesNothingUp(t *testing.T) {
	var b Budget
	busy, late := &steady{}, &steady{}
	b.Add(ByYield, busy.turn)
	b.Add(ByYield, late.turn)
	if b.Next() {
		t.Error("a turn was given though no stage has anything to do")
	}
	busy.work = time.Millisecond
	run(&b, time.Minute)
	late.work, busy.spent = time.Millisecond, 0
	if run(&b, time.Second); busy.spent < 90*time.Millisecond {
		t.Errorf("once the other stage woke, the busy one got %v of a second", busy.spent)
	}
}
