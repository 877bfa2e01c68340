package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

const channels = "testdata/programs/channels.c"

func writeScript(t *testing.T, text string) string {
	t.Helper()
	path := testprog.Source(t, "wrapper", "#!/bin/sh\n"+text+"\n")
	if err := os.Chmod(path, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

var replayLine = regexp.MustCompile(`(?m)symfuzz (replay --input .*)$`)

// Only the solver runs, so each channel is shown to carry symbolic bytes. The printed command and minimize then have to agree.
func TestEveryChannelWorksWithEveryCommand(t *testing.T) {
	testprog.Slow(t)
	program, asan := testprog.Build(t, channels, "-O1", "-w"), testprog.Build(t, channels, "-O1", "-w", "-fsanitize=address", "-DNATIVE")
	driver := testprog.Build(t, testprog.Source(t, "driver.c", "#include <stdlib.h>\n#include <sys/stat.h>\n"+
		`int main(int n, char **v) { struct stat s; return fstat(0, &s) || system(v[1]); }`))
	const request, dialogue = "an ordinary request", "hello\n--next--an ordinary request"
	for name, c := range map[string]struct {
		flags, seed string
		command     []string
		confirms    bool
	}{
		"argument":       {"--via argument", request, []string{program, "argument", "--text=@@"}, true},
		"variable":       {"--via env:REQUEST", request, []string{program, "variable"}, true},
		"fixed file":     {"-f request.conf", request, []string{program, "file"}, true},
		"folder":         {"-f conf.d/one", request, []string{program, "folder"}, false},
		"extension":      {"", request, []string{program, "extension", "@@"}, true},
		"fork":           {"", request, []string{program, "fork"}, true},
		"fork with ASan": {"", request, []string{asan, "fork"}, false},
		"popen":          {"", request, []string{program, "popen", "@@"}, false},
		"wrapper":        {"", request, []string{writeScript(t, `here=$(dirname "$0"); exec `+program+` "$@"`), "stdin"}, true},
		"pipeline":       {"", request, []string{writeScript(t, `cat | `+program+` stdin`)}, false},
		"driver":         {"", request, []string{driver, program + " stdin"}, false},
		"forking server": {"--via socket", dialogue, []string{program, "server", "fork"}, false},
		"daemon":         {"--via socket:7000", dialogue, []string{program, "server", "daemon"}, false},
		"threads":        {"--via socket:tcp", dialogue, []string{program, "server", "threads"}, false},
		"datagrams":      {"--via socket:udp:7000", request, []string{program, "server", "fork"}, false},
		"client":         {"--via socket", dialogue, []string{program, "client"}, false},
		"call":           {"--call handle", request, []string{program}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			run := func(own ...string) testprog.Outcome {
				return testprog.Run(t, "", slices.Concat(own, strings.Fields(c.flags), []string{"--"}, c.command)...)
			}
			solve := []string{"solve", "--target", "handle", "--input", testprog.Source(t, "seed.req", c.seed), "-V", "10"}
			if c.confirms {
				solve = append(solve, "--confirm", asan)
			}
			solved := run(solve...)
			summary := contents("symfuzz-out/default/summary.json")
			line := replayLine.FindStringSubmatch(solved.Stdout)
			if !strings.Contains(solved.Stdout, "every target is exposed") || line == nil || c.confirms != strings.Contains(summary, `"outcome": "agrees"`) {
				t.Fatalf("%v\n%s", solved, summary)
			}
			if got, _ := exec.Command("sh", "-c", `"$0" `+line[1], testprog.SymFuzz(t)).CombinedOutput(); !strings.Contains(string(got), "heap-buffer-overflow channels.c:22 in handle") {
				t.Errorf("%s:\n%s", line[1], got)
			}
			crashes, _ := filepath.Glob("symfuzz-out/default/crashes/id*")
			if got := run("minimize", "--input", crashes[0], "-o", "small.req"); got.Status != 0 || !strings.Contains(contents("small.req"), "lock") {
				t.Errorf("%v", got)
			}
		})
	}
}

func TestReplayShowsTheDialogue(t *testing.T) {
	testprog.Slow(t)
	got := testprog.Run(t, "hello\n--next----next--\x1b[2J", "replay", "--via", "socket", "--", testprog.Build(t, channels, "-w"), "server", "fork")
	want := strings.Join([]string{`< "ready\n"`, `> "hello\n"`, `< "ok\n"`, `> "\x1b[2J"`, `< "ok\n"`, ""}, "\n")
	if got.Status != 0 || got.Stderr != want {
		t.Errorf("want\n%s%v", want, got)
	}
}

func TestAProgramThatIgnoresItsInputIsToldWhichFlagFits(t *testing.T) {
	testprog.Slow(t)
	program := testprog.Build(t, channels, "-w")
	greedy := testprog.Build(t, testprog.Source(t, "greedy.c", "#include <sys/mman.h>\nint main(void) { return !mmap(0, 1L << 38, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }"))
	for line, want := range map[string]string{
		"P server fork":                 "it listens on tcp [::]:7000 (--via socket:tcp:7000), and listens on udp [::]:7000 (--via socket:udp:7000)",
		"--via socket:80 P server fork": "(--via socket:tcp:7000)",
		"P client":                      "it talks to unix service (--via socket:unix)",
		"P file":                        "it looks for request.conf, and -f PATH makes such a file the input",
		"P stdin @@":                    "it reads standard input",
		"P argument --text=@@":          "--via argument",
		"--via env:OTHER P variable":    "without reading the variable OTHER",
		"--via argument P argument":     "needs one @@",
		"--via socket P client @@":      "@@ stands for nothing with --via socket",
		"--via pigeon P":                `"pigeon" is no channel`,
		"--via socket:70000 P":          "is no port",
		"--via socket -f x P":           "give one of them",
		"--via socket --confirm P P":    "SymFuzz opens none",
		"-f P --confirm P P":            "would overwrite",
		"--max-length 0 P stdin":        "--max-length must be from 1",
		"--call nothing P":              `defines no function "nothing"`,
		greedy:                          "cannot start: the program asked for more address space than it has",
	} {
		args := []string{"fuzz", "-o", t.TempDir(), "-j", "1", "-V", "20"}
		for word := range strings.FieldsSeq(line) {
			if word == "P" {
				word = program
			}
			args = append(args, word)
		}
		if got := testprog.Run(t, "", args...); got.Status != 2 || !strings.Contains(got.Stderr, want) || strings.Contains(got.Stderr, "with -m") {
			t.Errorf("%s: want %q, got %v", line, want, got)
		}
	}
}

func TestAForkBombEndsAtTheLimit(t *testing.T) {
	testprog.Slow(t)
	if got := testprog.Run(t, "x", "replay", "--", testprog.Build(t, channels, "-w"), "bomb"); got.Status != 124 || !strings.Contains(got.Stderr, "more than the 32 processes") {
		t.Error(got)
	}
}

func TestALibraryIsToldWhichFunctionsLeadToItsTarget(t *testing.T) {
	library := testprog.Build(t, testprog.Source(t, "conf.c", `struct parser;
static __attribute__((noinline)) int step(const char *text) { return text[text[0]]; }
int parse_with(struct parser *parser, const char *text) { return step(text); }
int parse(const char *text) { return parse_with(0, text); }
int version(const char *text) { return *text; }`), "-shared", "-fPIC")
	if got := testprog.Run(t, "", "fuzz", "--target", "step", "--", library); got.Status != 2 || !strings.HasSuffix(got.Stderr, "need no harness: parse\n") {
		t.Error(got)
	}
}

func TestAHarnessGetsAllOfLibFuzzersInterface(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "sealed.c", `#include <stdlib.h>
size_t LLVMFuzzerMutate(unsigned char *data, size_t size, size_t most);
static unsigned char seal(const unsigned char *data, size_t size, unsigned char sum) { while (size--) sum = sum * 31 + *data++; return sum; }
size_t LLVMFuzzerCustomMutator(unsigned char *data, size_t size, size_t most, unsigned seed) {
  size = LLVMFuzzerMutate(data, size > 8 ? size - 8 : size, most - 8);
  for (int i = 0; i < 8; i++) data[size + i] = seal(data, size, i);
  return size + 8;
}
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  int wrong = size < 10;
  if (size > 40) abort();
  for (int i = 0; i < 8 && size >= 10; i++) wrong |= data[size - 8 + i] ^ seal(data, size - 8, i);
  if (wrong) return -1;
  return data[0] == 'K' ? data[size] : 0;
}`)
	for name, binary := range map[string]string{
		"library":        testprog.Build(t, source, "-O1", "-shared", "-fPIC"),
		"fuzzer-no-link": testprog.BuildWith(t, "clang", source, "-O1", "-shared", "-fPIC", "-fsanitize=fuzzer-no-link"),
		"fuzzer":         testprog.BuildWith(t, "clang", source, "-O1", "-fsanitize=fuzzer"),
	} {
		for disabled, seconds := range map[string]string{"trim": "30", "custom-mutator": "1"} {
			out := t.TempDir()
			got := testprog.Run(t, "", "fuzz", "--target", "sealed.c:14", "-i", testprog.Source(t, "seed", "abc"), "--max-length", "40", "-o", out, "-j", "1", "-s", "1",
				"-V", seconds, "--no-symbolic", "--disable", "checksum-repair,input-to-state,"+disabled, "--", binary)
			queue, _ := filepath.Glob(out + "/default/queue/id*")
			if strings.Contains(got.Stderr, "exposed heap-buffer-overflow") != (disabled == "trim") || strings.Contains(got.Stderr, "ABRT") || (len(queue) == 1) != (disabled != "trim") {
				t.Errorf("%s without %q keeps %d inputs: %v", name, disabled, len(queue), got)
			}
		}
	}
}

func TestAHarnessMayLinkNoLibrary(t *testing.T) {
	harness := testprog.Build(t, testprog.Source(t, "alone.c", "int LLVMFuzzerTestOneInput(const char *data, long size) { return data[size]; }"), "-shared", "-fPIC", "-nostdlib")
	if got := testprog.Run(t, "abc", "replay", "--", harness); !strings.Contains(got.Stderr, "heap-buffer-overflow alone.c:1") {
		t.Error(got)
	}
}
