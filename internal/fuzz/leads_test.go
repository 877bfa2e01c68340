package fuzz

import (
	"slices"
	"testing"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/rank"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

func TestEffortMovesOnFromStuckAims(t *testing.T) {
	var l ledger[string]
	l.settle(0)
	l.grant("stuck", 0.5)
	l.settle(2 * aimPatience)
	if stuck, fresh := l.claim("stuck", 1), l.claim("fresh", 1); stuck != 0.5 || fresh != 1 {
		t.Errorf("claims are %v when stuck and %v when fresh", stuck, fresh)
	}
}

func TestPicksFollowRankedSites(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", `
		#include <unistd.h>
		unsigned char in[2];
		int ratio(void) { return 1000 / in[1]; }
		int main(void) {
			read(0, in, sizeof in);
			if (in[0] == 'a') return 1;
			if (in[0] == 'b') return 2;
			if (in[0] == 'c') return 3;
			return ratio();
		}`))
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	ranking, err := rank.Rank(prog)
	if err != nil {
		t.Fatal(err)
	}
	machine, err := vm.New(vm.Config{Program: prog, Args: []string{path}, Mode: vm.Fast, MemoryLimit: 256 << 20, Timeout: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	defer machine.Close()
	c := NewCorpus(Config{Schedule: Auto, Tracker: rank.NewTracker(ranking)})
	f := New(c, machine, &recorder{}, 0)
	// shares returns each entry's part of the picks, after some more work.
	shares := func(work time.Duration) []float64 {
		c.work += work
		c.weigh()
		odds := slices.Concat([]float64{0}, c.lottery.odds)
		for i := range c.entries {
			odds[i] = (odds[i+1] - odds[i]) / odds[len(c.entries)]
		}
		return odds
	}

	for _, seed := range []string{"a1", "b1", "c1"} {
		f.AddSeed([]byte(seed))
	}
	if s := shares(0); s[2] < 2*s[0] {
		t.Errorf("the entry nearest to the site is not favoured: %v", s)
	}
	f.AddSeed([]byte("d1"))
	fresh := shares(time.Millisecond)
	if fresh[3] < 2*fresh[2] {
		t.Errorf("the entry that runs the site is not favoured: %v", fresh)
	}
	if s := shares(10 * time.Minute); s[3] > 0.6*fresh[3] || s[3] <= s[0] {
		t.Errorf("a stuck site must lose most of its lead, but not all: %v", s)
	}
	c.Tracker.Expose([]program.Location{ranking.Sites[0].At})
	if s := shares(time.Millisecond); s[3] != 0.25 {
		t.Errorf("an exposed site still has a lead: %v", s)
	}
}
