package triage

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"symfuzz/internal/finding"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/testprog"
)

const fixtures = "../intake/testdata/"

func recorded(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(fixtures + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// aim is a targets file, and the one-byte inputs that must expose it.
type aim struct{ name, text, inputs string }

func recordedAims(t *testing.T, inputs map[string]string) (aims []aim) {
	for name, exposing := range inputs {
		aims = append(aims, aim{name, recorded(t, "reports/"+name), exposing})
	}
	return aims
}

// checkAims runs every input, and checks that each file's targets are exposed by its own inputs and by no other.
func checkAims(t *testing.T, path, inputs string, aims []aim) {
	t.Helper()
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	config := finding.Command{Program: prog, Args: []string{path}, MemoryLimit: 256 << 20}.Machine("")
	var targets []target.Target
	var owners []int
	for i, a := range aims {
		doc, err := intake.Read(strings.NewReader(a.text))
		if err != nil {
			t.Fatalf("%s: %v", a.name, err)
		}
		resolved, _, err := target.Request{Documents: []*intake.Document{doc}}.Resolve(prog)
		if err != nil {
			t.Fatalf("%s: %v", a.name, err)
		}
		for _, r := range resolved {
			targets, owners = append(targets, r), append(owners, i)
		}
	}
	config.Probes = target.Probes(targets)
	examiner, err := NewExaminer(config, targets)
	if err != nil {
		t.Fatal(err)
	}
	defer examiner.Close()
	exposing := make([]string, len(aims))
	for _, input := range strings.Split(inputs, "") {
		findings, _ := examiner.Examine([]byte(input))
		for _, f := range findings {
			for _, i := range f.Targets {
				exposing[owners[i]] = strings.TrimSuffix(exposing[owners[i]], input) + input
			}
		}
	}
	for i, a := range aims {
		if exposing[i] != a.inputs {
			t.Errorf("%s is exposed by %q, want %q", a.name, exposing[i], a.inputs)
		}
	}
}

// shelfInputs has a byte for each bug of shelf.c, and one for none.
const shelfInputs = "oOmufndsratx"

// The same line faults for "o" and "O" under different callers, and for "u", "n" and "t" with different kinds or callers.
func TestReportsAreExposedByTheirOwnBug(t *testing.T) {
	testprog.Slow(t)
	aims := recordedAims(t, map[string]string{
		"asan-overflow.txt": "o", "asan-memcpy.txt": "m", "asan-reuse.txt": "u", "asan-gcc-colour.txt": "u", "asan-double-free.txt": "f",
		"asan-null.txt": "n", "asan-thread.txt": "t", "asan-division.txt": "d", "asan-smash.txt": "s", "asan-recursion.txt": "r", "asan-leak.txt": "",
		"ubsan-division.txt": "d", "ubsan-null.txt": "n",
		"valgrind-overflow.txt": "o", "valgrind-memcpy.txt": "m", "valgrind-reuse.txt": "u", "valgrind-double-free.txt": "f",
		"valgrind-null.txt": "n", "valgrind-division.txt": "d", "valgrind-recursion.txt": "r",
		"gdb-null.txt": "un", "gdb-threads.txt": "t", "gdb-division.txt": "d", "gdb-double-free.txt": "f", "gdb-terminal.txt": "a",
		"gdb-smash.txt": "s", "gdb-recursion.txt": "r", "gdb-corruption.txt": "oOmuf",
		"gdb-stop.txt": "unt", "gdb-core.txt": "t", "lldb-null.txt": "un", "lldb-assert.txt": "a",
		"assertion.txt": "a", "assertion-musl.txt": "a", "libfuzzer-assert.txt": "a", "tsan-null.txt": "t", "tsan-race.txt": "",
		"valgrind-xml-overflow.txt": "o", "valgrind-xml-reuse.txt": "u", "valgrind-xml-division.txt": "d",
		"../written/gef.txt": "t", "../written/gef-assert.txt": "a", "../written/pwndbg.txt": "d", "../written/pwndbg-old.txt": "d",
		"../written/lldb-threads.txt": "t", "../written/coredump.txt": "d", "../written/coredump-handler.txt": "t",
		"../written/tombstone.txt": "u", "../written/apple.txt": "t", "../written/apple.ips": "t", "../written/hwasan.txt": "u",
		"../written/clusterfuzz.txt": "O", "../written/clusterfuzz-assert.txt": "a", "../written/clusterfuzz-osv.json": "f",
		"../written/asan-windows.txt": "d",
		"../written/windbg.txt":       "t", "../written/windows-studio.txt": "t",
	})
	source := recorded(t, "shelf.c")
	for _, build := range []struct {
		compiler, flags string
		shift           int // of the lines, as in another version
	}{{"gcc", "-O0", 0}, {"gcc", "-O2", 0}, {"clang", "-O2", 0}, {"gcc", "-O0 -g0", 0}, {"gcc", "-O1", 1}, {"clang", "-O0", 6}} {
		t.Run(fmt.Sprint(build), func(t *testing.T) {
			shifted := testprog.Source(t, "shelf.c", strings.Repeat("\n", build.shift)+source)
			checkAims(t, testprog.BuildWith(t, build.compiler, shifted, strings.Fields(build.flags+" -w -pthread")...), shelfInputs, aims)
		})
	}
}

// These tell their frames by file and line, which only a build of the same source has.
func TestACrashHandlersReports(t *testing.T) {
	checkAims(t, testprog.Build(t, fixtures+"shelf.c", "-w", "-pthread"), shelfInputs, recordedAims(t, map[string]string{"gdb-handler.txt": "unt", "../written/unknown.txt": "t"}))
}

// A report that shows a direct call is not met by a run that gets from the same caller to the same line by a detour.
func TestDirectCallersMustBeDirect(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", `#include <stdio.h>
int load(int *p) { return *p; }
int detour(int *p) { return load(p) + 1; }
int main(void) {
	if (getchar() == 'd')
		return detour(NULL);
	return load(NULL);
}
`))
	const head = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000\n#0 0x1 in load prog.c:2\n"
	checkAims(t, path, "dx", []aim{
		{"direct", head + "#1 0x2 in main prog.c:7\n", "x"},
		{"a frame is missing", head + "#1 0x2 in main prog.c:6\n", "dx"},
	})
}

func TestCallersMayLieBeyondTheEndOfADeepStack(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", `#include <stdio.h>
int load(int *p) { return *p; }
int nest(int depth) { return depth ? nest(depth - 1) + 1 : load(NULL); }
int parse(int depth) { return nest(depth) + 1; }
int main(void) {
	int c = getchar();
	return c == 'o' ? nest(2) : parse(c == 'd' ? 200 : 2);
}
`))
	const head = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000\n#0 0x1 in load prog.c:2\n"
	checkAims(t, path, "dso", []aim{
		{"a recursion", head + "#1 0x2 in nest prog.c:3\n#2 0x3 in nest prog.c:3\n#3 0x4 in parse prog.c:4\n", "ds"},
		{"frames are left out", head + "...\n#99 0x4 in parse prog.c:4\n", "ds"},
	})
}

func TestTheOuterFramesOfAVeryDeepStackMeanThatItRanOut(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", `#include <stdio.h>
int nest(int depth, int *p) { return depth ? nest(depth - 1, p) + 1 : *p; }
int main(void) { return nest(getchar() == 'd' ? -1 : 3, NULL); }
`))
	var report strings.Builder
	for frame := 252; frame < 272; frame++ {
		fmt.Fprintf(&report, "#%d 0x2 in nest prog.c:2\n", frame)
	}
	checkAims(t, path, "dn", []aim{{"no title", report.String(), "d"}})
}

func TestReportsOfAnotherCompilersCXX(t *testing.T) {
	testprog.Slow(t)
	aims := recordedAims(t, map[string]string{"asan-cxx.txt": "u", "valgrind-cxx.txt": "u", "valgrind-mangled.txt": "u"})
	// Without the last flag, gcc moves the faulting load into the caller, where it is off the target.
	checkAims(t, testprog.BuildWith(t, "g++", fixtures+"stock.cc", "-O2", "-fno-ipa-sra"), "ux", aims)
	checkAims(t, testprog.BuildWith(t, "clang++", fixtures+"stock.cc", "-O0"), "ux", aims)
}

func TestPanicsAreExposedByTheirOwnMessage(t *testing.T) {
	testprog.Slow(t)
	aims := recordedAims(t, map[string]string{"rust-index.txt": "i", "rust-unwrap.txt": "u", "rust-full.txt": "p"})
	for _, shift := range []string{"", "\n"} {
		source := testprog.Source(t, "ledger.rs", shift+recorded(t, "ledger.rs"))
		checkAims(t, testprog.Build(t, source), "iupex", aims)
		checkAims(t, testprog.Build(t, source, "-O", "-Cpanic=abort"), "iupex", aims)
	}
}

func TestWarningsAndPatchesAreExposed(t *testing.T) {
	checkAims(t, testprog.Build(t, fixtures+"warned.c"), "unx", recordedAims(t, map[string]string{"clang.sarif": "un", "gcc.sarif": "un", "../written/codeql.sarif": "u",
		"../written/cppcheck.sarif": "n", "warning-gcc.txt": "un", "warning-clang.txt": "un", "warning-tidy.txt": "un", "warning-cppcheck.txt": "n"}))
	const deletion = "--- a/shelf.c\n+++ b/shelf.c\n@@ -58 +57,0 @@\n-    if (!among) return;\n"
	checkAims(t, testprog.Build(t, fixtures+"shelf.c", "-O2", "-w", "-pthread"), shelfInputs, []aim{{"deletion", deletion, "d"}})
}

func TestReportsWithoutSymbols(t *testing.T) {
	testprog.Slow(t)
	report := func(command ...string) string {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Stdin, cmd.Env = strings.NewReader("o"), []string{"ASAN_OPTIONS=symbolize=0"}
		output, _ := cmd.CombinedOutput() // the report says more than the status
		return string(output)
	}
	build := func(flags ...string) string {
		return testprog.Build(t, fixtures+"shelf.c", append(flags, "-w", "-pthread")...)
	}
	// The sanitizer's build has been moved from the report's path to beside the program.
	plain, sanitized := build("-O2"), build("-O1", "-fsanitize=address")
	offsets := strings.ReplaceAll(report(sanitized), sanitized, "/elsewhere/shelf-asan")
	if err := os.Rename(sanitized, filepath.Join(filepath.Dir(plain), "shelf-asan")); err != nil {
		t.Fatal(err)
	}
	checkAims(t, plain, shelfInputs, []aim{{"offsets", offsets, "o"}})

	stripped := build("-O1", "-s")
	checkAims(t, stripped, shelfInputs, []aim{{"stripped", report(testprog.Tool(t, "valgrind"), stripped), "o"}})
}
