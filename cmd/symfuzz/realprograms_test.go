package main

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/testprog"
)

var allPrograms = flag.Bool("all-programs", false, "run all of testdata/real-programs.tsv, and not only its sample")

// TestRealPrograms compares what installed programs print, and how they end, with their native runs. So any report fails it.
func TestRealPrograms(t *testing.T) {
	testprog.Slow(t)
	list := contents("testdata/real-programs.tsv")
	if !*allPrograms {
		list, _, _ = strings.Cut(list, "# The rest\n")
	}
	for line := range strings.Lines(list) {
		if !strings.HasPrefix(line, "#") {
			columns := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "")
			t.Run(strings.Fields(columns[2])[0], func(t *testing.T) {
				t.Parallel()
				checkProgram(t, columns[1], columns[2], columns[3])
			})
		}
	}
}

func checkProgram(t *testing.T, maker, command, expected string) {
	dir, symfuzz := t.TempDir(), testprog.SymFuzz(t)
	run := func(script string) testprog.Outcome {
		const patience = 2 * time.Minute
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var stdout, stderr strings.Builder
		cmd := exec.CommandContext(ctx, "bash", "-c", script, symfuzz)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
		cmd.Env = []string{"PATH=/usr/bin:/bin:/usr/sbin:/sbin", "LC_ALL=C", "TZ=UTC", "HOME=" + dir}
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		return testprog.Outcome{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
	}
	if made := run(contents("testdata/real-programs.sh") + "set -e; {\n" + maker + "\n} >input; test -s input"); made.Status != 0 {
		t.Fatalf("cannot make the input; `make test-programs` installs what that needs: %v", made)
	}
	replay := func(flags string) testprog.Outcome {
		return run(`exec "$0" replay --input "$PWD/input" ` + flags + " -- " + command)
	}
	if via, pattern, ok := strings.Cut(expected, ": "); ok {
		flags, status := "--via "+via, 0
		if via == "refused" {
			flags, status = "", -1
		}
		got := replay(flags)
		if status == 0 && got.Status != 0 || strings.Contains(got.Stderr, "SUMMARY: SymFuzz") || !regexp.MustCompile(pattern).MatchString(got.Stdout+got.Stderr) {
			t.Fatalf("want %s, got %.2000v", expected, got)
		}
		return
	}
	// The replay goes first, since it leaves the folder as it is.
	got, stdin := replay(""), "input"
	if strings.Contains(command, "@@") {
		stdin = os.DevNull
	}
	native := run("exec " + strings.ReplaceAll(command, "@@", `"$PWD/input"`) + " <" + stdin)
	if native.Stdout == "" {
		t.Fatalf("it prints nothing natively: %v", native)
	}
	if got.Status != native.Status || got.Stdout != native.Stdout {
		t.Errorf("exit status %d and %.300q, natively %d and %.300q\n%.1500s", got.Status, got.Stdout, native.Status, native.Stdout, got.Stderr)
	}
}
