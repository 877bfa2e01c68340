package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

// challenge is a folder of testdata/challenges.
type challenge struct {
	*testing.T
	dir string
}

func newChallenge(t *testing.T, name string) challenge {
	return challenge{t, filepath.Join("../../testdata/challenges", name)}
}

func (c challenge) path(name string) string { return filepath.Join(c.dir, name) }

func (c challenge) read(path string) []byte {
	c.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		c.Fatal(err)
	}
	return data
}

func (c challenge) words(name string) []string { return strings.Fields(string(c.read(c.path(name)))) }

// fuzz runs a campaign with the targets on standard input, and returns its output folder.
func (c challenge) fuzz(status int, program, targets string, flags ...string) string {
	c.Helper()
	out := c.TempDir()
	args := slices.Concat([]string{"fuzz", "--targets", "-", "-o", out, "-j", "1", "-s", "1"}, flags, []string{"--", program}, c.words("args"))
	if got := testprog.Run(c, targets, args...); got.Status != status {
		c.Fatalf("want status %d for\n%s\n%v", status, targets, got)
	}
	return filepath.Join(out, "default")
}

// expose returns the path of an input that exposes a target, found from the challenge's seed.
func (c challenge) expose(program, targets string, flags ...string) string {
	c.Helper()
	out := c.fuzz(1, program, targets, append(flags, "-i", c.path("seed"), "-V", "120")...)
	var summary struct {
		Findings []struct {
			Input   string
			Targets []int
		}
	}
	if err := json.Unmarshal(c.read(filepath.Join(out, "summary.json")), &summary); err != nil {
		c.Fatal(err)
	}
	for _, f := range summary.Findings {
		if len(f.Targets) > 0 {
			return filepath.Join(out, f.Input)
		}
	}
	c.Fatalf("no finding is on a target of\n%s", targets)
	return ""
}

// native returns what a command writes to standard error for an input.
func (c challenge) native(input string, command ...string) string {
	if len(c.words("args")) > 0 {
		command = append(command, input)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(c.Context(), command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.Env = bytes.NewReader(c.read(input)), &stderr, []string{"ASAN_OPTIONS=detect_leaks=0"}
	_ = cmd.Run() // the report says more than the status
	return stderr.String()
}

// wantBug has AddressSanitizer confirm that an input triggers the planted bug.
func (c challenge) wantBug(oracle, input string) {
	c.Helper()
	report, expect := c.native(input, oracle), c.words("expect")
	if !strings.Contains(report, "SUMMARY: AddressSanitizer: "+expect[0]) || !strings.Contains(report, " in "+expect[1]+" ") {
		c.Errorf("want %s, but AddressSanitizer says:\n%s", expect, report)
	}
}

func TestAReportAloneLeadsToItsBug(t *testing.T) {
	testprog.Slow(t)
	for _, name := range []string{"uaf_session", "double_free_transfer", "heap_write_calib", "null_token", "divzero_dosing"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newChallenge(t, name)
			build := func(flags ...string) string { return testprog.Build(t, c.path("prog.c"), flags...) }
			program, oracle := build("-O2"), build("-O1", "-fsanitize=address")
			trigger := c.expose(program, string(c.read(c.path("targets.txt"))), "--ordered")
			c.wantBug(oracle, c.expose(program, c.native(trigger, oracle)))
			c.wantBug(oracle, c.expose(program, c.native(trigger, testprog.Tool(t, "valgrind"), build("-O0"))))
		})
	}
}

func TestAPatchLeadsToItsBug(t *testing.T) {
	testprog.Slow(t)
	c := newChallenge(t, "uaf_session")
	buggy := c.path("prog.c")
	fixed := testprog.Source(t, "prog.c", strings.Replace(string(c.read(buggy)), "if (c.session &&", "if (c.live &&", 1))
	diff := func(from, to string) string {
		text, _ := exec.Command(testprog.Tool(t, "diff"), "-u", from, to).Output() // its status is 1 for a difference
		return string(text)
	}
	old := testprog.Build(t, fixed, "-O2")
	trigger := c.expose(testprog.Build(t, buggy, "-O2"), diff(fixed, buggy), "--baseline", old)
	c.wantBug(testprog.Build(t, buggy, "-O1", "-fsanitize=address"), trigger)
	c.fuzz(0, old, diff(buggy, fixed), "-i", trigger, "-V", "1")
}

// The changed line cannot fault, and only 2 of 2^32 inputs go out of bounds after it.
func TestAPatchLeadsToTheBugThatItSetsUp(t *testing.T) {
	testprog.Slow(t)
	program := testprog.Build(t, testprog.Source(t, "prog.c", `#include <stdlib.h>
#include <unistd.h>
int pick(const char *table, unsigned i) { return table[i]; }
int main(void) {
	unsigned key = 0;
	read(0, &key, sizeof key);
	unsigned i = key * 2654435761u;
	i &= -(i < 66);
	return pick(calloc(1, 64), i);
}
`))
	const diff = "--- a/prog.c\n+++ b/prog.c\n@@ -8 +8 @@\n-\ti &= -(i < 64);\n+\ti &= -(i < 66);\n"
	got := testprog.Run(t, diff, "solve", "--targets", "-", "--input", testprog.Source(t, "seed", "aaaa"), "-o", t.TempDir(), "-V", "120", "--", program)
	if got.Status != 1 || !strings.Contains(got.Stdout, "heap-buffer-overflow prog.c:3") || !strings.Contains(got.Stdout, "1 exposed") {
		t.Error(got)
	}
}

func TestBadTargetFilesAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	testprog.Slow(t)
	for text, want := range map[string]string{
		"":                              "the file is empty",
		"It crashes now and then.\n":    "the format is unknown",
		strings.Repeat("main\n", 7<<20): "over the limit of 32 MiB",
	} {
		out := filepath.Join(t.TempDir(), "out")
		got := testprog.Run(t, text, "fuzz", "--targets", "-", "-o", out, "--", "true")
		if _, err := os.Stat(out); got.Status != 2 || !strings.Contains(got.Stderr, want) || err == nil {
			t.Errorf("%.20q: want %q and no output folder, got %v", text, want, got)
		}
	}
}
