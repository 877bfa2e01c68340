package fuzz

import (
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// recorder is an Observer that remembers what it is told.
type recorder struct {
	kept     []string
	statuses []int
	hangs    []string
	errors   int
}

func (r *recorder) Kept(run Run, _ []vm.Edge) int {
	r.kept, r.statuses = append(r.kept, string(run.Input)), append(r.statuses, run.Result.Status)
	return len(r.kept) - 1
}
func (r *recorder) Erred(Run)      { r.errors++ }
func (r *recorder) Hung(run Run)   { r.hangs = append(r.hangs, string(run.Input)) }
func (r *recorder) Failed(run Run) { panic(run.Result.Failure) }

// start returns a fuzzer for a program whose main function has the given body, with the input in `in`.
func start(t *testing.T, body, seed string) (*Fuzzer, *recorder) {
	t.Helper()
	path := testprog.Build(t, testprog.Source(t, "prog.c", `
		#include <stdlib.h>
		#include <string.h>
		#include <unistd.h>
		char in[64];
		int main(void) { read(0, in, sizeof in - 1); `+body+` }`))
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	const timeout = 100 * time.Millisecond
	machine, err := vm.New(vm.Config{Program: prog, Args: []string{path}, Mode: vm.Fast, MemoryLimit: 256 << 20, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { machine.Close() })
	r := &recorder{}
	f := New(NewCorpus(Config{Schedule: Auto, Timeout: timeout, Seed: 1}), machine, r, 0)
	if !f.AddSeed([]byte(seed)) {
		t.Fatal("the seed was not kept")
	}
	return f, r
}

// fuzzUntil gives up after an amount of work, not of time, so a slow host does not fail the test.
func fuzzUntil(t *testing.T, f *Fuzzer, done func() bool) {
	t.Helper()
	for !done() {
		if f.work > 30*time.Second {
			t.Fatalf("not done after %d runs", f.Execs())
		}
		f.Turn(t.Context())
	}
}

func TestConstantsFromTheBinaryPassComparisons(t *testing.T) {
	f, r := start(t, `if (*(int *)in == 0x5ca1ab1e && strncmp(in + 4, "open sesame", 11) == 0) return 42;`, "twenty bytes of text")
	fuzzUntil(t, f, func() bool { return slices.Contains(r.statuses, 42) })
}

func TestLongLoopsAreNotHangs(t *testing.T) {
	f, r := start(t, `
		if (in[0] == 'h') for (;;) {}
		if (in[0] == 'l') { for (int i = 0; i < 100000; i++) {} return 42; }`, "a")
	fuzzUntil(t, f, func() bool { return slices.Contains(r.statuses, 42) && len(r.hangs) > 0 })
	if len(r.hangs) != 1 || r.hangs[0][0] != 'h' {
		t.Errorf("hangs = %q", r.hangs)
	}
}

func TestTrimmingKeepsWhatMatters(t *testing.T) {
	f, _ := start(t, `if (strstr(in, "needle")) return 1;`, strings.Repeat(".", 30)+"needle"+strings.Repeat(".", 26))
	f.Turn(t.Context())
	if got := string(f.corpus.entries[0].data); !strings.Contains(got, "needle") || len(got) > 20 {
		t.Errorf("trimmed to %q", got)
	}
}

func TestKnownRunsDoNotAllocate(t *testing.T) {
	f, r := start(t, `static char *p; p = malloc(8); return p[8 * (in[0] & 1)] + p[9 * (in[0] & 1)];`, "abcdefgh")
	fuzzUntil(t, f, func() bool { return r.errors > 1000 })
	e := f.corpus.entries[0]
	allocations := testing.AllocsPerRun(1, func() {
		for range 1000 {
			f.tryMutant(f.mutator.havoc(e.data), e, minLoopLimit)
		}
	})
	if allocations > 100 { // the machine renews its page backups now and then
		t.Errorf("%v allocations in 1000 runs", allocations)
	}
}

func TestASlowEntryDoesNotEatTheTime(t *testing.T) {
	f, _ := start(t, `if (strlen(in) > 40) for (int i = 0; i < 3000000; i++) {}`, "a")
	f.AddSeed([]byte(strings.Repeat("slow", 15)))
	slow, picks := f.corpus.entries[1], 0
	for range 1000 {
		if f.corpus.pick(&f.mutator.rng, false).entry == slow {
			picks++
		}
	}
	if spent := time.Duration(picks) * slow.cost; picks == 0 || spent > 500*baseEnergy {
		t.Errorf("%d of 1000 picks, which take %v", picks, spent)
	}
}
