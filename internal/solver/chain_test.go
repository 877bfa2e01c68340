package solver

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"symfuzz/internal/expr"
)

// factoring is beyond the built-in stages, and easy for Z3.
func factoring(r run, offset int) *expr.Term {
	x, y := r.ZExt(r.word(offset, 2), 32), r.ZExt(r.word(offset+2, 2), 32)
	return r.is(r.xorShift(r.Mul(x, y), 7), 1009*4001^1009*4001>>7)
}

func wantInput(t *testing.T, a Answer, want string) {
	t.Helper()
	if string(a.Input) != want {
		t.Fatalf("stage %v gave %q, want %q", a.Stage, a.Input, want)
	}
}

func TestZ3ThenCache(t *testing.T) {
	chain := withZ3(t)
	for _, stage := range []Stage{StageZ3, StageCache} {
		r := newRun([]byte{2, 0, 2, 0})
		if a := solve(t, chain, r.query(factoring(r, 0)), Sat); a.Stage != stage {
			t.Fatalf("answered by %v, want %v", a.Stage, stage)
		}
	}
	if s := chain.Stats(); s.Queries != 2 || s.Sat != 2 || s.Stages[StageZ3].Queries != 1 || s.Stages[StageCache].Sat != 1 {
		t.Fatalf("%+v", s)
	}
}

func TestZ3WidensToTheWholeSlice(t *testing.T) {
	r := newRun([]byte{2, 0, 2, 0, 4, 0, 9})
	r.branch(r.Eq(r.Add(r.word(0, 2), r.word(2, 2)), r.word(4, 2)))
	r.branch(r.is(r.Input(6), 9))
	if a := solve(t, withZ3(t), r.query(factoring(r, 0)), Sat); !slices.Contains(a.Changed, 5) || slices.Contains(a.Changed, 6) {
		t.Fatalf("changed %v", a.Changed)
	}
}

func TestBrokenZ3IsCounted(t *testing.T) {
	chain, r := New(Config{Z3: filepath.Join(t.TempDir(), "z3")}), newRun([]byte{2, 0, 2, 0})
	solve(t, chain, r.query(factoring(r, 0)), Unknown)
	if s := chain.Stats(); s.Z3Failures != 1 || s.LastZ3Error == "" {
		t.Fatalf("%+v", s)
	}
}

func TestBudgetAndCancellation(t *testing.T) {
	r := newRun(filler(8))
	q := r.query(r.is(r.Mul(r.ZExt(r.word(0, 4), 64), r.ZExt(r.word(4, 4), 64)), 3267000013*2860486313))
	q.Budget = 100 * time.Millisecond
	solve(t, withZ3(t), q, Unknown)

	q.Budget = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	chain := withZ3(t)
	if a := chain.Solve(ctx, q); a.Status != Unknown || chain.Stats().Z3Failures != 0 {
		t.Fatalf("%v, %+v", a.Status, chain.Stats())
	}
}

func TestPrefixesInAnyOrder(t *testing.T) {
	chain, r := New(Config{}), newRun([]byte("abc"))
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
	chain, r := New(Config{}), newRun(filler(5000))
	for i := range 4999 {
		r.branch(r.Ult(r.Input(i), r.Input(i+1)))
	}
	solve(t, chain, r.query(r.is(r.Input(2500), '1')), Sat)
	if n := len(chain.problem.nodes); n > 20 {
		t.Fatalf("compiled %d nodes", n)
	}
}

func TestFrozenBytes(t *testing.T) {
	chain, r := New(Config{}), newRun([]byte{1, 2})
	q := r.query(r.is(r.Add(r.Input(0), r.Input(1)), 10))
	for frozen, want := range []string{"\x01\x09", "\x08\x02"} {
		q.Frozen = func(offset int) bool { return offset == frozen }
		wantInput(t, solve(t, chain, q, Sat), want)
	}
	q.Frozen = func(int) bool { return true }
	solve(t, chain, q, Unsat)
}

func TestBoundariesAndPreferences(t *testing.T) {
	chain, r := New(Config{}), newRun([]byte{3, 0, 0, 0})
	index := r.word(0, 4)
	r.branch(r.below(index, 5000))
	q := r.query(r.above(index, 999))
	wantInput(t, solve(t, chain, q, Sat), "\xe8\x03\x00\x00")
	q.Prefer = []*expr.Term{r.is(index, 6000), r.is(index, 0x1001), r.is(index, 0x1002)}
	wantInput(t, solve(t, chain, q, Sat), "\x01\x10\x00\x00")
}

func TestInputGrowsForBytesPastItsEnd(t *testing.T) {
	r := newRun([]byte("a"))
	wantInput(t, solve(t, New(Config{}), r.query(r.is(r.Input(2), 'c')), Sat), "a\x00c")
}

func TestOptimisticAnswerKeepsItsChecksum(t *testing.T) {
	chain, r := New(Config{}), newRun(withCRC([]byte("data"), 1))
	r.branch(r.Eq(r.crc(0, 4), r.word(4, 4)))
	r.branch(r.is(r.Input(0), 'd'))
	q := r.query(r.is(r.Input(0), 'D'))
	solve(t, chain, q, Unsat)
	q.Strict = false
	if a := solve(t, chain, q, Sat); !a.Optimistic || !bytes.Equal(a.Input, withCRC([]byte("Data"), 1)) {
		t.Fatalf("%+v", a)
	}
}

func TestRefutationsNeedNoZ3(t *testing.T) {
	for name, goal := range map[string]func(r run) *expr.Term{
		"the opposite of a constraint": func(r run) *expr.Term {
			r.branch(r.Ult(r.word(0, 4), r.word(4, 4)))
			return r.Not(r.path.constraints[0])
		},
		"ranges that do not meet": func(r run) *expr.Term {
			r.branch(r.above(r.word(0, 4), 1000))
			return r.below(r.plus(r.ZExt(r.word(0, 4), 64), 5), 900)
		},
		"a value that is pinned": func(r run) *expr.Term {
			h := r.times(r.xorShift(r.word(0, 4), 3), 12345)
			r.branch(r.is(h, h.Value()))
			return r.is(r.Mul(h, h), 4)
		},
		"a scaled index": func(r run) *expr.Term {
			r.branch(r.below(r.word(0, 4), 0x42000000))
			return r.above(r.plus(r.shl(r.ZExt(r.word(0, 4), 64), 3), 0x1000), 0x210001000)
		},
		"a number with too few digits": func(r run) *expr.Term {
			sum := r.Const(0, 64)
			for i := range 8 {
				r.branch(r.below(r.Input(i), 200))
				sum = r.Add(r.times(sum, 10), r.wide(i, 64))
			}
			return r.above(sum, 199*11111111)
		},
		"two bytes": func(r run) *expr.Term { return r.is(r.Mul(r.wide(0, 32), r.wide(1, 32)), 257) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(filler(8))
			solve(t, New(Config{}), r.query(goal(r)), Unsat)
		})
	}
}
