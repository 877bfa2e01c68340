package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

const chores = "testdata/programs/chores.c"

// choresHarness returns the source of chores.c with libFuzzer's entry point, on the same lines.
func choresHarness(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(chores)
	if err != nil {
		t.Fatal(err)
	}
	return testprog.Source(t, "chores.c", strings.NewReplacer(
		"int main(int argc, char **argv)", "int LLVMFuzzerTestOneInput(char *data, size_t size)",
		`argc > 1 ? fopen(argv[1], "rb") : stdin;`, `size ? fmemopen(data, size, "rb") : 0; if (!in) return 0;`,
		"    return 0;", "    return fclose(in);",
	).Replace(string(text)))
}

// Each report comes from the real tool, and the campaign gets no flag and a seed that runs none of the chores.
func TestAReportTurnsItsCheckOnAndIsExposed(t *testing.T) {
	testprog.Slow(t)
	harness := choresHarness(t)
	program, library := []string{testprog.Build(t, chores, "-O2"), "@@"}, []string{testprog.Build(t, harness, "-O2", "-shared", "-fPIC")}
	asan := []string{testprog.Build(t, chores, "-O1", "-fsanitize=address")}
	msan := []string{testprog.Tool(t, "setarch"), "-R", testprog.BuildWith(t, "clang", chores, "-O1", "-fsanitize=memory", "-fsanitize-memory-track-origins")}
	valgrind := []string{testprog.Tool(t, "valgrind"), "--leak-check=full", "--track-origins=yes", testprog.Build(t, chores)}
	libFuzzer := testprog.BuildWith(t, "clang", harness, "-O1", "-fsanitize=fuzzer,address")
	for name, c := range map[string]struct {
		tool, command []string
		input, checks string
		findings      []string
	}{
		"LeakSanitizer":   {asan, program, "n.l.", "leaks", []string{"memory-leak chores.c:10", "memory-leak chores.c:11"}},
		"MemorySanitizer": {msan, program, "v?", "uninitialized", []string{"use-of-uninitialized-value chores.c:22"}},
		"Valgrind":        {valgrind, program, "f9l.", "uninitialized leaks", []string{"use-of-uninitialized-value chores.c:15", "memory-leak chores.c:11"}},
		"timeout":         {[]string{libFuzzer, "-timeout=1"}, library, "s0", "hangs", []string{"timeout chores.c:25"}},
		"out of memory":   {[]string{libFuzzer, "-malloc_limit_mb=8"}, library, "r\x01", "memory", []string{"out-of-memory chores.c:26"}},
		"global":          {asan, program, "c5", "", []string{"global-buffer-overflow chores.c:27"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tool := exec.CommandContext(t.Context(), c.tool[0], append(slices.Clone(c.tool[1:]), testprog.Source(t, "input", c.input))...)
			tool.Dir = t.TempDir()
			report, _ := tool.CombinedOutput() // the report says more than the status
			args := []string{"fuzz", "--targets", "-", "-i", testprog.Source(t, "seed", "xxyy"), "-o", t.TempDir(), "-t", "200", "-j", "1", "-s", "1", "-V", "60", "--"}
			got := testprog.Run(t, string(report), append(args, c.command...)...)
			ok := strings.Contains(got.Stdout, "every target is exposed") && strings.Count(got.Stderr, "note: --check ") == len(strings.Fields(c.checks))
			for check := range strings.FieldsSeq(c.checks) {
				ok = ok && strings.Contains(got.Stderr, "--check "+check+" is on")
			}
			for _, f := range c.findings {
				ok = ok && strings.Contains(got.Stderr, "exposed "+f)
			}
			if !ok {
				t.Errorf("want %q with the checks %q for\n%s\n%v", c.findings, c.checks, report, got)
			}
		})
	}
}
