package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/testprog"
)

// libFuzzerTrial runs a program from a seed for each letter. Its time is up once it has made the file ../z.
func libFuzzerTrial(ctx context.Context, t *testing.T, name tool, program, letters string) (*fuzzer, *results.Throughput, error) {
	seeds := t.TempDir()
	for _, letter := range strings.Split(letters, "") {
		if err := results.WriteFile(filepath.Join(seeds, letter), []byte(letter)); err != nil {
			t.Fatal(err)
		}
	}
	c := campaign{tool: name, subject: subject{build: prebuilt(program), seeds: filepath.Join(seeds, "*")}, trial: 2, limit: time.Minute}
	f, err := (&session{scratch: t.TempDir()}).prepare(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.discard)
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if _, err := os.Stat(filepath.Join(f.dir, "z")); err == nil {
				end(os.ErrDeadlineExceeded)
			}
		}
	}()
	throughput, err := measureLibFuzzer(ctx, f, c)
	return f, throughput, err
}

func script(t *testing.T, text string) string {
	path := testprog.Source(t, "script", "#!/bin/sh\n"+text)
	if err := os.Chmod(path, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRunsOfEveryProcessAreSummed(t *testing.T) {
	// The first process crashes, the second dies without its statistics, and the third lasts.
	program := script(t, `case "$*" in
*-seed=2000000) printf '#64\tNEW\n    #99 0x1\nstat::number_of_executed_units: 70\n'; exit 1;;
*-seed=2000001) printf '#200\tNEW\n#300\tREDUCE\n'; kill -9 $$;;
esac
trap 'echo stat::number_of_executed_units: 4000; exit 72' INT
: > ../z
while :; do sleep 0.05; done`)
	for name, profiled := range map[tool]bool{"libfuzzer": false, valueProfile: true} {
		f, got, err := libFuzzerTrial(t.Context(), t, name, program, "a")
		if err != nil || got.Execs != 4370 || got.Restarts != 2 || got.Seconds != 60 {
			t.Errorf("%s: got %+v, %v, want 4370 runs in 60 s, with 2 restarts", name, got, err)
		}
		if slices.Contains(f.cmd.Args, "-use_value_profile=1") != profiled {
			t.Errorf("%s ran as %q", name, f.cmd.Args)
		}
	}
}

func TestFailedLibFuzzerIsNoResult(t *testing.T) {
	for _, text := range []string{
		"echo broken; exit 1", "echo broken; echo stat::number_of_executed_units: 5", "echo broken; : > ../z; exec sleep 100",
	} {
		if _, _, err := libFuzzerTrial(t.Context(), t, "libfuzzer", script(t, text), "a"); err == nil || !strings.Contains(err.Error(), "broken") {
			t.Errorf("%s: got %v, want an error with the fuzzer's words", text, err)
		}
	}
}

func TestInterruptedLibFuzzerIsNoResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := libFuzzerTrial(ctx, t, "libfuzzer", script(t, "exec sleep 100"), "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

// fragile overflows on "o" and asks for too much on "m", but only until a file says that it has. A longer input ends the trial.
const fragile = `#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
static int first(char c) {
	char name[] = {'.', '.', '/', c, 0};
	return open(name, O_CREAT | O_EXCL, 0600) >= 0;
}
void *volatile kept;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	if (size > 1) first('z');
	if (size != 1) return 0;
	if (data[0] == 'm' && first('m')) kept = malloc(1025 << 20);
	if (data[0] == 'o' && first('o')) return data[1];
	return 0;
}
`

func TestRealLibFuzzerCarriesOn(t *testing.T) {
	testprog.Slow(t)
	program := testprog.BuildWith(t, "clang", testprog.Source(t, "fragile.c", fragile), "-fsanitize=fuzzer,address")
	f, got, err := libFuzzerTrial(t.Context(), t, "libfuzzer", program, "amo")
	if err != nil {
		t.Fatal(err)
	}
	var crashes []string
	for _, path := range f.inputs(crashShelf) {
		input, _ := os.ReadFile(path)
		crashes = append(crashes, string(input))
	}
	if slices.Sort(crashes); got.Restarts != 2 || !slices.Equal(crashes, []string{"m", "o"}) {
		t.Errorf("got %+v and the crashes %q, want a restart for each of m and o", got, crashes)
	}
	if version := libFuzzerVersion(program); !strings.HasPrefix(version, "libFuzzer of clang version ") {
		t.Errorf("the version is %q", version)
	}
}

func TestFatalInputLeavesTheCorpus(t *testing.T) {
	const a, b = "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8", "e9d71f5ee7c92d6dc9e92ffdad17b8bd49418f98" // by sha1sum
	program := script(t, `echo stat::number_of_executed_units: 1
[ -e "$1/`+a+`" ] || { : > ../z; exec sleep 100; }
echo "artifact_prefix='/a-b/'; Test unit written to /a-b/timeout-`+a+`"; exit 70`)
	f, got, err := libFuzzerTrial(t.Context(), t, "libfuzzer", program, "ab")
	if left := f.inputs(queueShelf); err != nil || got.Restarts != 1 || len(left) != 1 || filepath.Base(left[0]) != b {
		t.Errorf("got %+v, %v and the corpus %q, want one restart and only b", got, err, left)
	}
}

func TestLibFuzzerRunsOnlyHarnesses(t *testing.T) {
	chosen, err := chooseParts(options{tools: []string{"symfuzz", valueProfile}}, []string{"reports", "harness"})
	if err != nil || !slices.Equal(chosen[0].tools, []string{"symfuzz"}) || !slices.Equal(chosen[1].tools, []string{"symfuzz", valueProfile}) {
		t.Errorf("got %+v, %v", chosen, err)
	}
}
