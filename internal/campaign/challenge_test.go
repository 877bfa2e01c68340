package campaign

import (
	"bytes"
	"flag"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/testprog"
)

var allBuilds = flag.Bool("all-builds", false, "solve each challenge in all four builds, and not in one")

// sanitizerReport returns what an AddressSanitizer build says of an input, from the error's name on.
func sanitizerReport(t *testing.T, oracle string, args []string, input []byte) string {
	t.Helper()
	args = slices.Clone(args)
	if at := slices.Index(args, "@@"); at >= 0 {
		args[at] = testprog.Source(t, "input", string(input))
	}
	cmd := exec.Command(oracle, args...)
	cmd.Stdin, cmd.Env = bytes.NewReader(input), []string{"ASAN_OPTIONS=detect_leaks=0:symbolize=0"}
	output, _ := cmd.CombinedOutput() // the report says more than the status
	_, report, _ := strings.Cut(string(output), "ERROR: AddressSanitizer:")
	return report
}

func wantConfirmed(t *testing.T, oracle string, args []string, input []byte, kind string) {
	t.Helper()
	if input == nil {
		t.Fatal("not exposed")
	}
	if headline, _, _ := strings.Cut(sanitizerReport(t, oracle, args, input), "\n"); !strings.Contains(headline, kind) {
		t.Errorf("AddressSanitizer says %q of %q, want %s", headline, input, kind)
	}
}

// TestChallenges solves the challenges with no fuzzer.
func TestChallenges(t *testing.T) {
	testprog.Slow(t)
	builds := []struct{ c, cxx, level string }{
		{"gcc", "g++", "-O2"}, {"clang", "clang++", "-O0"}, {"clang", "clang++", "-O2"}, {"gcc", "g++", "-O0"},
	}
	sources, err := filepath.Glob("../../testdata/challenges/*/prog.c*")
	if err != nil || len(sources) == 0 {
		t.Fatalf("no challenges: %v", err)
	}
	for i, source := range sources {
		for j, build := range builds {
			if !*allBuilds && j != i%len(builds) {
				continue
			}
			compiler := build.c
			if filepath.Ext(source) == ".cc" {
				compiler = build.cxx
			}
			t.Run(filepath.Base(filepath.Dir(source))+"/"+build.c+build.level, func(t *testing.T) {
				solveChallenge(t, source, compiler, build.level, "")
			})
		}
	}
}

// lengthening has challenges whose records must grow, with the techniques that this takes.
var lengthening = []struct{ name, compiler, needs string }{
	{"stack_license", "gcc", "optimistic resize"},
	{"nested_playlist", "clang", "checksums repair"},
}

func TestRecordsAreLengthened(t *testing.T) {
	testprog.Slow(t)
	for _, c := range lengthening {
		t.Run(c.name, func(t *testing.T) {
			solveChallenge(t, "../../testdata/challenges/"+c.name+"/prog.c", c.compiler, "-O2", c.needs)
		})
	}
}

func solveChallenge(t *testing.T, source, compiler, level, needs string) {
	dir := filepath.Dir(source)
	words := func(name string) []string { return strings.Fields(string(readFile(t, dir, name))) }
	binary, args, kind := testprog.BuildWith(t, compiler, source, level), words("args"), words("expect")[0]
	config := configure(t, append([]string{binary}, args...), words("targets.txt"), string(readFile(t, dir, "seed"))).solving()
	if kind == "none" {
		if s := begin(t, config); s.until(time.Second/2, func() bool { return len(s.snapshot().Findings) > 0 }) {
			t.Errorf("an error in a correct program: %+v", s.snapshot().Findings[0])
		}
		return
	}
	wantConfirmed(t, testprog.BuildWith(t, compiler, source, level, "-fsanitize=address"), args, exposeOnlyWith(t, config, needs), kind)
}
