package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/testprog"
)

func TestReadyHarnessNeedsItsBuilds(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"lua/plain", "lua/covered", "lua/aflasan", "libpng/libfuzzer", "libpng/covered", "libyaml/plain"} {
		path := filepath.Join(folder, name)
		if err := errors.Join(results.WriteFile(path, nil), os.Chmod(path, 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	p := part{tools: []string{"symfuzz", valueProfile, "afl", "afl-nocmplog"}}
	for folder, want := range map[string][]string{"": nil, folder: {"libpng " + valueProfile, "lua symfuzz", "lua afl-nocmplog"}} {
		jobs, err := (&session{options: options{harnesses: folder}}).planHarnesses(p)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, j := range jobs[len(headerLibraries)*len(p.tools):] {
			got = append(got, j.subjects[0]+" "+j.tool)
		}
		if !slices.Equal(got, want) {
			t.Errorf("--harnesses %q: got %q, want %q", folder, got, want)
		}
	}
	if _, err := (&session{options: options{harnesses: filepath.Join(folder, "absent")}}).planHarnesses(p); err == nil {
		t.Error("a folder that does not exist was accepted")
	}
}

func TestEveryLibraryHasAHarnessAndSeeds(t *testing.T) {
	t.Chdir("..")
	for _, name := range slices.Concat(headerLibraries, readyLibraries) {
		_, err := os.Stat(filepath.Join(programFolder, name+harnessSuffix))
		if err := errors.Join(err, copySeeds(seedsOf(name), t.TempDir())); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyTheLibrarysBranchesCount(t *testing.T) {
	testprog.Slow(t)
	testprog.Tool(t, "llvm-cov")
	harness := testprog.Source(t, "lib"+harnessSuffix, `int first(int), second(int);
int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return size ? first(*data) + second(*data) : 0; }`)
	program := testprog.BuildWith(t, "clang", harness, "-fprofile-instr-generate", "-fcoverage-mapping", filepath.Join("programs", harnessDriver),
		testprog.Source(t, "first.c", "int first(int c) { return c == 'q' ? 1 : 0; }"),
		testprog.Source(t, "second.c", "int second(int c) { return c == 't' ? 1 : 0; }"))
	f := &fuzzer{dir: t.TempDir(), tool: "libfuzzer"}
	for name, input := range map[string]string{"queue/0a": "q", "crashes/crash-0b": "c", "crashes/timeout-0c": "t"} {
		if err := results.WriteFile(filepath.Join(f.instance(), name), []byte(input)); err != nil {
			t.Fatal(err)
		}
	}
	var got results.Throughput
	want := results.Throughput{Lines: 2, TotalLines: 2, Branches: 3, TotalBranches: 4}
	if err := (subject{name: "lib", build: prebuilt(program)}).countCoverage(t.Context(), f, &got); err != nil || got != want {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func TestLibraryWithoutCoverageIsAnError(t *testing.T) {
	const export = `{"data": [{"files": [{"filename": "/x/lib_harness.c", "summary": {"branches": {"count": 2, "covered": 1}}}]}]}`
	if err := (subject{name: "lib"}).addCoverage([]byte(export), new(results.Throughput)); err == nil || !strings.Contains(err.Error(), "-fcoverage-mapping") {
		t.Errorf("got %v, want an error with the remedy", err)
	}
}
