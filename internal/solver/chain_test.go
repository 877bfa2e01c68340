package solver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

func (r run) coupledQuery() Query { return r.query(r.coupled()) }

func wantInput(t *testing.T, a Answer, want string) {
	t.Helper()
	if string(a.Input) != want {
		t.Fatalf("stage %v gave %q, want %q", a.By, a.Input, want)
	}
}

func TestTallyCountsQueriesAndStages(t *testing.T) {
	chain, r := builtIn(), newRun(filler(4))
	r.branch(r.is(r.Input(0), 'A'))
	solve(t, chain, r.query(r.is(r.Input(1), 'b')), Sat)
	solve(t, chain, r.query(r.is(r.Input(0), 'b')), Unsat)
	solve(t, chain, newRun(filler(4)).coupledQuery(), Unknown)
	s := chain.tally.Stats()
	if s.Queries != 3 || s.Sat != 1 || s.Unsat != 1 || s.Unknown != 1 {
		t.Errorf("%+v", s)
	}
	if first := s.Stages[0]; first.Name != slicing.String() || first.Queries != 3 || first.Unsat != 1 {
		t.Errorf("%+v", first)
	}
}

func TestZ3WidensToTheWholeSlice(t *testing.T) {
	r := newRun([]byte{2, 0, 2, 0, 4, 0, 9})
	r.branch(r.Eq(r.Add(r.word(0, 2), r.word(2, 2)), r.word(4, 2)))
	r.branch(r.is(r.Input(6), 9))
	if a := solve(t, withZ3(t), r.coupledQuery(), Sat); a.By != smt || !slices.Contains(a.Changed, 5) || slices.Contains(a.Changed, 6) {
		t.Fatalf("stage %v changed %v", a.By, a.Changed)
	}
}

func TestBrokenZ3IsCounted(t *testing.T) {
	chain, r := newChain(filepath.Join(t.TempDir(), "z3")), newRun([]byte{2, 0, 2, 0})
	solve(t, chain, r.coupledQuery(), Unknown)
	if s := chain.tally.Stats(); s.Z3Failures != 1 || s.LastZ3Error == "" {
		t.Fatalf("%+v", s)
	}
}

func TestQueryOutOfTimeCanBeAskedAgain(t *testing.T) {
	chain, q := withZ3(t), newRun(filler(4)).coupledQuery()
	late := q
	late.Timeout = -time.Second
	solve(t, chain, late, Unknown)
	solve(t, chain, q, Sat)
}

func TestCancellationIsNoFailureOfZ3(t *testing.T) {
	// This Z3 says through a pipe that it has started, and never replies.
	silent := filepath.Join(t.TempDir(), "z3")
	started := silent + ".started"
	script := []byte("#!/bin/sh\n: >\"$0.started\"\nexec sleep 3600\n")
	if err := errors.Join(os.WriteFile(silent, script, 0o700), unix.Mkfifo(started, 0o600)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if _, err := os.ReadFile(started); err != nil {
			t.Error(err)
		}
	}()
	chain := newChain(silent)
	defer chain.Close()
	if a := chain.Solve(ctx, newRun(filler(4)).coupledQuery()); a.Status != Unknown || a.By != smt || chain.tally.Stats().Z3Failures != 0 {
		t.Fatalf("%+v, %+v", a, chain.tally.Stats())
	}
}

func TestPrefixesInAnyOrder(t *testing.T) {
	chain, r := builtIn(), newRun([]byte("abc"))
	r.branch(r.above(r.Input(0), 'A'))
	r.branch(r.is(r.Input(0), 'a'))
	q := r.query(r.below(r.Input(0), 'M'))
	solve(t, chain, q, Unsat)
	q.Prefix = 1
	wantInput(t, solve(t, chain, q, Sat), "Lbc")
	q.Prefix, q.Ignore = 2, func(i int) bool { return i == 1 }
	wantInput(t, solve(t, chain, q, Sat), "Lbc")
}

func TestSliceLeavesOutUnrelatedConstraints(t *testing.T) {
	chain, r := builtIn(), newRun(filler(5000))
	for i := range 4999 {
		r.branch(r.Ult(r.Input(i), r.Input(i+1)))
	}
	solve(t, chain, r.query(r.is(r.Input(2500), '1')), Sat)
	if n := len(chain.problem.nodes); n > 20 {
		t.Fatalf("compiled %d nodes", n)
	}
}

func TestFrozenBytes(t *testing.T) {
	chain, r := builtIn(), newRun([]byte{1, 2})
	q := r.query(r.is(r.Add(r.Input(0), r.Input(1)), 10))
	for frozen, want := range []string{"\x01\x09", "\x08\x02"} {
		q.Frozen = func(offset int) bool { return offset == frozen }
		wantInput(t, solve(t, chain, q, Sat), want)
	}
	q.Frozen = func(int) bool { return true }
	solve(t, chain, q, Unsat)
}

func TestBoundariesAndPreferences(t *testing.T) {
	chain, r := builtIn(), newRun([]byte{3, 0, 0, 0})
	index := r.word(0, 4)
	r.branch(r.below(index, 5000))
	q := r.query(r.above(index, 999))
	wantInput(t, solve(t, chain, q, Sat), "\xe8\x03\x00\x00")
	q.Prefer = []*expr.Term{r.is(index, 6000), r.is(index, 0x1001), r.is(index, 0x1002)}
	wantInput(t, solve(t, chain, q, Sat), "\x01\x10\x00\x00")
}

func TestInputGrowsForBytesPastItsEnd(t *testing.T) {
	r := newRun([]byte("a"))
	wantInput(t, solve(t, builtIn(), r.query(r.is(r.Input(2), 'c')), Sat), "a\x00c")
}

func TestOptimisticAnswerDropsThePathOnlyIfItMust(t *testing.T) {
	chain, r := builtIn(), newRun([]byte("data"))
	r.branch(r.is(r.Input(0), 'd'))
	q := r.query(r.is(r.Input(0), 'D'))
	solve(t, chain, q, Unsat)
	q.Optimistic = true
	if a := solve(t, chain, q, Sat); !a.Optimistic || string(a.Input) != "Data" {
		t.Fatalf("%+v", a)
	}
	q.Goal = r.is(r.Input(1), 'A')
	if a := solve(t, chain, q, Sat); a.Optimistic || string(a.Input) != "dAta" {
		t.Fatalf("%+v", a)
	}
}

func TestOptimisticAnswerRegainsWhatIsNotInTheWay(t *testing.T) {
	r := newRun([]byte{5, 5})
	r.branch(r.below(r.Input(0), 10))
	r.branch(r.below(r.Input(1), 10))
	sum := r.Add(r.wide(0, 32), r.wide(1, 32))
	r.branch(r.is(sum, 10))
	q := r.query(r.is(sum, 18))
	q.Optimistic = true
	for _, disabled := range []technique.Set{0, regaining} {
		chain := builtIn()
		chain.counters.Disabled = disabled
		if a := solve(t, chain, q, Sat); (string(a.Input) == "\x09\x09") != (disabled == 0) {
			t.Errorf("with %q off: %v", disabled, a.Input)
		}
	}
}
