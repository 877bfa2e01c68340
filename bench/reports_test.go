package main

import (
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

// flawed goes by its input's first byte: "b" overflows in spill, "o" overflows elsewhere, and "l" leaks in spill.
const flawed = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
char *block;
void spill(int c) {
	if (c == 'b') block[1] = 0;
	for (int i = 0; c == 'l' && i < 9; i++) block = malloc(1);
}
int main(int argc, char **argv) {
	int c = strstr(argv[1], ".x") ? getc(fopen(argv[1], "r")) : 0;
	block = malloc(1);
	spill(c);
	return c == 'o' ? block[1] : 0;
}
`

// flawedReport fills a folder in which one program stands for every build.
func flawedReport(t *testing.T, program, kind, seed string) builtReport {
	reports, err := parseCatalog(strings.NewReader(catalogHeader + "flawed\t\t\t\t\t\t@@.x out\t" + kind + "\tspill\n"))
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Dir(testprog.Source(t, reportText, "spill"))
	err = results.WriteFile(filepath.Join(dir, "seeds", "seed"), []byte(seed))
	for _, name := range reportBuilds {
		err = errors.Join(err, os.Symlink(program, filepath.Join(dir, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return builtReport{reports[0], dir}
}

func TestWhatCountsAsReproduced(t *testing.T) {
	testprog.Slow(t)
	program := testprog.Build(t, testprog.Source(t, "flawed.c", flawed), "-fsanitize=address")
	const (
		overflow, leak = "heap-buffer-overflow", "Direct leak"
		short, long    = time.Second, time.Minute
		bug, other     = "printf b > crashes/id:0; ", "printf o > crashes/id:1; "
		claim          = `printf %s "{\"targets\": [{\"exposed_s\": null}, {\"exposed_s\": 0.01}]}" > summary.json; `
		idle           = "while :; do sleep 0.05; done"
	)
	for name, c := range map[string]struct {
		tool               tool
		kind, seed, script string
		budget             time.Duration
		want               results.Miss
	}{
		"claim after the input":  {"symfuzz", overflow, "0", other + bug + "sleep 0.3; " + claim + idle, long, ""},
		"claim when interrupted": {"symfuzz", overflow, "0", "trap '" + claim + "exit 1' INT; " + bug + idle, short, ""},
		"no claim":               {"symfuzz", overflow, "0", bug + idle, short, results.Unclaimed},
		"claim of another bug":   {"symfuzz", overflow, "b", other + claim + "exit 1", long, results.FalseClaim},
		"true claim, late input": {"symfuzz", overflow, "0", "trap 'sleep 0.1; " + bug + "exit 1' INT; " + claim + idle, short, results.TimedOut},
		"refusal":                {"symfuzz", overflow, "0", "exit 2", long, results.Refused},
		"leak only in its queue": {"symfuzz", leak, "0", "printf l > queue/id:0; " + claim + "exit 1", long, results.FalseClaim},
		"crash of AFL++":         {"afl", overflow, "0", bug + idle, long, ""},
		"leak in AFL++'s queue":  {"afl", leak, "0", "printf l > queue/id:0; " + idle, long, ""},
		"bug in AFL++'s queue":   {"afl", overflow, "0", "printf b > queue/id:0; " + other + idle, short, results.TimedOut},
		"bug in AFL++'s seed":    {"afl", overflow, "b", "exit 1", long, ""},
	} {
		t.Run(name, func(t *testing.T) {
			o, err := scriptedSession(t, c.script).reproduce(t.Context(), part{budget: c.budget}, flawedReport(t, program, c.kind, c.seed), c.tool, 1)
			if err != nil {
				t.Fatal(err)
			}
			switch r := o.Reproduction; {
			case r.Miss != c.want || (r.Seconds == nil) != (c.want != ""):
				t.Errorf("got %+v, want the miss %q", r, c.want)
			case r.Seconds == nil && r.Ran != c.budget.Seconds():
				t.Errorf("the miss is bounded by %v s, want the budget", r.Ran)
			case r.Seconds != nil && (r.Ran >= long.Seconds() || c.seed == "b" && *r.Seconds != 0):
				t.Errorf("reproduced %s, and ran for %v s", when(r.Seconds), r.Ran)
			}
		})
	}
}

func TestFailureWhileFuzzingIsNoRefusal(t *testing.T) {
	s := scriptedSession(t, "printf 0 > queue/id:0; echo broken; exit 2")
	if _, err := s.reproduce(t.Context(), part{budget: time.Minute}, flawedReport(t, "/bin/true", "SEGV", "0"), "symfuzz", 1); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("got %v, want an error with the fuzzer's words", err)
	}
}

func TestAFLIsToldTheExtension(t *testing.T) {
	r := flawedReport(t, "/bin/true", "SEGV", "0")
	cmd, err := aflCommand(t.Context(), campaign{tool: "afl", subject: r.subject()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	const want = "afl-fuzz -c /cmplog -l 2AT -e x -m none -- /afl @@ out"
	if got := strings.ReplaceAll(strings.Join(cmd.Args, " "), r.dir, ""); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMissingFilesAreNamed(t *testing.T) {
	r := flawedReport(t, "/bin/true", "SEGV", "0")
	for _, name := range []string{"cmplog", reportText, "seeds/seed"} {
		if err := os.Remove(filepath.Join(r.dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[tool][]string{"symfuzz": {reportText, "a file in seeds/"}, "afl": {"the executable cmplog", "a file in seeds/"}} {
		if got := r.missing(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
