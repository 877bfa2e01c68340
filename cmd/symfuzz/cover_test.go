package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

func inDir(t *testing.T, dir string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = dir
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

// linesRun reads the matches of a pattern with the groups line and count.
func linesRun(text, pattern string) map[string]bool {
	lines, expression := map[string]bool{}, regexp.MustCompile(pattern)
	for _, m := range expression.FindAllStringSubmatch(text, -1) {
		count := m[expression.SubexpIndex("count")]
		lines[m[expression.SubexpIndex("line")]] = count != "0" && count != "#####"
	}
	return lines
}

// TestCoverAgreesWithGcov compares both which lines have code and which of them ran, in each of the challenges.
func TestCoverAgreesWithGcov(t *testing.T) {
	testprog.Slow(t)
	sources, _ := filepath.Glob("../../testdata/challenges/*/prog.c")
	all, differing := 0, 0
	for _, source := range sources {
		source, _ = filepath.Abs(source)
		dir, seed := t.TempDir(), filepath.Join(filepath.Dir(source), "seed")
		args, err := os.ReadFile(filepath.Join(filepath.Dir(source), "args"))
		if err != nil {
			t.Fatal(err)
		}
		inDir(t, dir, "gcc", "-O0", "--coverage", "-o", "prog", source)
		inDir(t, dir, "sh", "-c", `./prog `+strings.TrimSpace(strings.ReplaceAll(string(args), "@@", `"$0"`))+` < "$0" || true`, seed)
		theirs := linesRun(inDir(t, dir, testprog.Tool(t, "gcov"), "--stdout", "prog.gcda"), `(?m)^ *(?P<count>\d+|#####)\*?: *(?P<line>\d+):`)

		inDir(t, dir, append([]string{testprog.SymFuzz(t), "cover", "-i", seed, "--lcov", "lines.info", "--", testprog.Build(t, source, "-O0")}, strings.Fields(string(args))...)...)
		ours := linesRun(inDir(t, dir, "cat", "lines.info"), `(?m)^DA:(?P<line>\d+),(?P<count>\d+)$`)
		either := maps.Clone(ours)
		maps.Copy(either, theirs)
		for line := range either {
			ran, listed := ours[line]
			if ranThere, listedThere := theirs[line]; ran != ranThere || listed != listedThere {
				t.Logf("%s:%s: listed %v and ran %v; gcov has %v and %v", source, line, listed, ran, listedThere, ranThere)
				differing++
			}
		}
		if all += len(either); strings.HasSuffix(source, "uaf_session/prog.c") {
			if page := inDir(t, dir, testprog.Tool(t, "genhtml"), "-o", "html", "lines.info"); !strings.Contains(page, fmt.Sprintf("of %d lines", len(ours))) {
				t.Errorf("genhtml says:\n%s", page)
			}
		}
	}
	if t.Logf("%d of %d lines differ", differing, all); all < 500 || differing*50 > all {
		t.Error("that is over 2%")
	}
}
