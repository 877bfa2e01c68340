package intake

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func fixture(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata/reports", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// outline gives what a document says of the fixtures' own source files.
func outline(doc *Document) string {
	var parts []string
	for _, bug := range doc.Bugs {
		var stacks []string
		for _, stack := range append(slices.Clone(bug.Before), bug.Stack) {
			var lines []string
			for _, f := range stack {
				if f.Line > 0 && slices.Contains([]string{"shelf.c", "stock.cc", "warned.c"}, path.Base(f.File)) {
					lines = append(lines, fmt.Sprint(f.Line))
				}
			}
			stacks = append(stacks, strings.Join(slices.Compact(lines), "<"))
		}
		parts = append(parts, fmt.Sprintf("%s: %s", bug.Kind, strings.Join(stacks, ", ")))
	}
	for _, change := range doc.Changes {
		parts = append(parts, fmt.Sprint(change.File, change.Edits))
	}
	return strings.Join(append(parts, doc.Specs...), "; ")
}

const patchOutline = "NEWS[{1 [1]}]; shelf.c[{29 [29 30]} {41 [41]} {53 []}]"

var outlines = map[string]string{
	"asan-overflow.txt":        "heap overflow: 17<23<93",
	"asan-memcpy.txt":          "heap overflow: 35<96",
	"asan-reuse.txt":           "use after free: 41, 47, 53",
	"asan-gcc-colour.txt":      "use after free: 41, 47, 53<97",
	"asan-double-free.txt":     "double free: 41, 47, 47<108",
	"asan-null.txt":            "null dereference: 53",
	"asan-division.txt":        "division error: 58<100",
	"asan-smash.txt":           "stack buffer overflow: 65<101",
	"asan-thread.txt":          "null dereference: 53<81",
	"asan-leak.txt":            "unchecked error: 41",
	"asan-cxx.txt":             "use after free: , , 18<31<32",
	"ubsan-division.txt":       "division error: 58<100",
	"ubsan-null.txt":           "null dereference: 53<99",
	"ubsan-wrap.txt":           "unchecked error: 104",
	"valgrind-overflow.txt":    "heap overflow: 17<23<93",
	"valgrind-memcpy.txt":      "heap overflow: 35<96",
	"valgrind-reuse.txt":       "use after free: 41<89, 47<97, 53<97",
	"valgrind-timed.txt":       "use after free: 41<89, 47<97, 53<97",
	"valgrind-double-free.txt": "double free: 41<89, 47<98, 47<108",
	"valgrind-null.txt":        "null dereference: 53<99",
	"valgrind-division.txt":    "division error: 58<100",
	"valgrind-recursion.txt":   "stack exhaustion: 71",
	"valgrind-leak.txt":        "unchecked error: 41<89",
	"valgrind-cxx.txt":         "use after free: 13<27, 13<30, 18<31<32",
	"valgrind-mangled.txt":     "use after free: 13<27, 13<30, 18<31<32",
	"gdb-null.txt":             "invalid access: 53<99",
	"gdb-division.txt":         "division error: 58<100",
	"gdb-double-free.txt":      "double free: 47<108",
	"gdb-corruption.txt":       "heap corruption: 95",
	"gdb-assert.txt":           "abort: 76<103",
	"gdb-terminal.txt":         "abort: 76<103",
	"gdb-smash.txt":            "abort: 67",
	"gdb-recursion.txt":        "invalid access: 70<71",
	"gdb-threads.txt":          "invalid access: 53<81",
	"clang.sarif":              "use after free: 12<38, 7<18, 19; null dereference: 27<38, 31",
	"gcc.sarif":                "use after free: 12, 7<18, 19; null dereference: 27, 31",
	"../codeql.sarif":          "use after free: 7, 19",
	"git.diff":                 patchOutline,
	"git-bare.diff":            patchOutline,
	"git-show.diff":            patchOutline,
	"git-mail.diff":            patchOutline,
	"plain.diff":               patchOutline,
}

func TestFixtures(t *testing.T) {
	for name, want := range outlines {
		if doc, err := Read(strings.NewReader(fixture(t, name))); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := outline(doc); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func eachLine(change func(i int, line string) string) func(string) string {
	return func(text string) string {
		var changed strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			changed.WriteString(change(i, line) + "\n")
		}
		return changed.String()
	}
}

// pastes are the ways in which a tool's output reaches a user.
var pastes = map[string]func(string) string{
	"issue": func(text string) string {
		return "## Crash in #12 {urgent}\n\n- Built with `make`\n--- \n\n```text\n" + text + "\n```\n\nThanks! See also #1 (the old one).\n"
	},
	"CI log": func(text string) string {
		return eachLine(func(i int, line string) string {
			return fmt.Sprintf("2024-05-01T10:%02d:%02d.1234567Z %s", i/60%60, i%60, line)
		})("##[group]Run make check\n##[endgroup]\n" + text + "\n##[error]Process completed with exit code 1.")
	},
	"job log":       eachLine(func(i int, line string) string { return fmt.Sprintf("test\tRun\t[10:00:%02d] %s", i%60, line) }),
	"quoted":        eachLine(func(_ int, line string) string { return strings.TrimRight("> "+line, " ") }),
	"indent":        eachLine(func(_ int, line string) string { return "    " + line }),
	"trimmed":       eachLine(func(_ int, line string) string { return strings.TrimRight(line, " \t") }),
	"padded":        eachLine(func(_ int, line string) string { return line + strings.Repeat(" ", min(len(line), 2)) }),
	"binary output": func(text string) string { return "read \x89PNG\x00\x00\xff\n" + text },
	"colour":        eachLine(func(_ int, line string) string { return "\x1b[1;31m" + line + "\x1b[0m" }),
	"web":           strings.NewReplacer(" ", "\u00a0").Replace,
	"Windows":       func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	"UTF-16":        func(text string) string { return encodeUTF16(binary.LittleEndian, "\ufeff"+text) },
	"cut":           strings.TrimSpace,
}

func TestPastes(t *testing.T) {
	for name := range outlines {
		text := strings.ReplaceAll(fixture(t, name), "\r", "")
		want, _ := Read(strings.NewReader(text))
		for way, paste := range pastes {
			if got, err := Read(strings.NewReader(paste(text))); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s, %s: %v\n got %.600s\nwant %.600s", name, way, err, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	}
}

func TestPartsAndMixtures(t *testing.T) {
	report := fixture(t, "asan-reuse.txt")
	stacks, summary := strings.Index(report, "    #0"), strings.Index(report, "SUMMARY")
	for name, c := range map[string]struct{ text, want string }{
		"no headline":       {report[stacks:], outlines["asan-reuse.txt"]},
		"stacks alone":      {report[stacks:summary], ": 41, 47, 53"},
		"summary alone":     {report[summary:], "use after free: 53"},
		"a remark":          {strings.Replace(report, "shelf.c:53:12\n", "shelf.c:53:12  <-- here\n", 1), outlines["asan-reuse.txt"]},
		"two reports":       {report + fixture(t, "asan-null.txt"), outlines["asan-reuse.txt"] + "; " + outlines["asan-null.txt"]},
		"a leak too":        {fixture(t, "asan-leak.txt") + report, outlines["asan-reuse.txt"]},
		"report, then fix":  {report + fixture(t, "git.diff"), outlines["asan-reuse.txt"]},
		"two processes":     {fixture(t, "valgrind-clean.txt") + fixture(t, "valgrind-null.txt"), outlines["valgrind-null.txt"]},
		"two SARIF logs":    {fixture(t, "../codeql.sarif") + fixture(t, "clang.sarif"), outlines["../codeql.sarif"] + "; " + outlines["clang.sarif"]},
		"end of a block":    {"--- a/x.c\n+++ b/x.c\n@@ -7,3 +7,2 @@\n free(p);\n-p = 0;\n } else {\n", "x.c[{7 []}]"},
		"SARIF on one line": {strings.Join(strings.Fields(fixture(t, "gcc.sarif")), " "), outlines["gcc.sarif"]},
	} {
		if doc, err := Read(strings.NewReader(c.text)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := outline(doc); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	sarif, diff := fixture(t, "clang.sarif"), fixture(t, "git.diff")
	for text, want := range map[string]string{
		"":                                     "empty",
		" \n\t\n":                              "empty",
		"# nothing\n\n":                        "empty",
		"\x7fELF\x02\x01\x01\x00":              "not UTF-8",
		"\xff\xfea":                            "UTF-16",
		"main\n\af\n":                          "line 2 is not plain text",
		"It crashes when I open a file.\n":     "format is unknown",
		`{"targets": ["a.c:1"]}`:               "format is unknown",
		fixture(t, "../shelf.c"):               "format is unknown",
		fixture(t, "valgrind-clean.txt"):       "shows no error",
		sarif[:len(sarif)-100]:                 "cut short",
		`{"version": "1.0.0", "runs": []}`:     "2.1.0",
		`{"version": "2.1.0", "runs": [null]}`: "no warning",
		diff[:strings.Index(diff, "+    put")]: "diff is damaged",
		"--- a/x.c\n+++ b/x.c\n@@ -1 +1 @@\n-// a\n+// b\n":                 "changes no code",
		"==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x10": "has no stack",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := Read(io.MultiReader(strings.NewReader("main\n"), endless{})); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("got %v", err)
	}
}
