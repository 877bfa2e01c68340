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
	"strconv"
	"strings"
	"testing"

	"symfuzz/internal/errkind"
)

func fixture(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata/reports", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

var shelfFunctions = strings.Fields("put store_box label build scrap look share check worker give_up")

// outline gives what a document says of the fixtures' own source files.
func outline(doc *Document) string {
	var parts []string
	for _, bug := range doc.Bugs {
		var stacks []string
		for _, stack := range append(slices.Clone(bug.Before), bug.Stack) {
			var lines []string
			for _, f := range stack {
				if f.Line > 0 && slices.Contains([]string{"shelf.c", "stock.cc", "warned.c", "ledger.rs"}, path.Base(strings.ReplaceAll(f.File, `\`, "/"))) {
					lines = append(lines, fmt.Sprint(f.Line))
				} else if f.File == "" && slices.Contains(shelfFunctions, identifierOf(f.Function)) {
					lines = append(lines, identifierOf(f.Function))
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
	"asan-leak.txt":            "memory leak: 41",
	"asan-cxx.txt":             "use after free: , , 18<31<32",
	"ubsan-division.txt":       "division error: 58<100",
	"ubsan-null.txt":           "null dereference: 53<99",
	"ubsan-wrap.txt":           "undefined behaviour: 104",
	"valgrind-overflow.txt":    "heap overflow: 17<23<93",
	"valgrind-memcpy.txt":      "heap overflow: 35<96",
	"valgrind-reuse.txt":       "use after free: 41<89, 47<97, 53<97",
	"valgrind-timed.txt":       "use after free: 41<89, 47<97, 53<97",
	"valgrind-double-free.txt": "double free: 41<89, 47<98, 47<108",
	"valgrind-null.txt":        "null dereference: 53<99",
	"valgrind-division.txt":    "division error: 58<100",
	"valgrind-recursion.txt":   "stack exhaustion: 71",
	"valgrind-leak.txt":        "memory leak: 41<89",
	"valgrind-cxx.txt":         "use after free: 13<27, 13<30, 18<31<32",
	"valgrind-mangled.txt":     "use after free: 13<27, 13<30, 18<31<32",
	"gdb-null.txt":             "invalid access: 53<99",
	"gdb-division.txt":         "division error: 58<100",
	"gdb-double-free.txt":      "double free: 47<108",
	"gdb-corruption.txt":       "heap corruption: 95",
	"gdb-assert.txt":           "failed assertion: 76<103",
	"gdb-terminal.txt":         "failed assertion: 76<103",
	"gdb-smash.txt":            "abort: 67",
	"gdb-recursion.txt":        "invalid access: 70<71",
	"gdb-threads.txt":          "invalid access: 53<81",
	"clang.sarif":              "use after free: 12<38, 7<18, 19; null dereference: 27<38, 31",
	"gcc.sarif":                "use after free: 12, 7<18, 19; null dereference: 27, 31",
	"../written/codeql.sarif":  "use after free: 7, 19",
	"git.diff":                 patchOutline,
	"git-bare.diff":            patchOutline,
	"git-show.diff":            patchOutline,
	"git-mail.diff":            patchOutline,
	"plain.diff":               patchOutline,
	"git-merge.diff":           "shelf.c[{29 [29 30]}]",

	"gdb-stop.txt":              "invalid access: 53",
	"gdb-core.txt":              "invalid access: 53<81",
	"gdb-handler.txt":           ": 53<99",
	"lldb-null.txt":             "invalid access: 53<99",
	"lldb-assert.txt":           "failed assertion: 76<103",
	"assertion.txt":             "failed assertion: 76",
	"assertion-musl.txt":        "failed assertion: 76",
	"valgrind-xml-overflow.txt": "heap overflow: 17<23<93",
	"valgrind-xml-reuse.txt":    "use after free: 41<89, 47<97, 53<97",
	"valgrind-xml-division.txt": "division error: 58<100",
	"valgrind-xml-leak.txt":     "memory leak: 41<89",
	"tsan-null.txt":             "null dereference: 53<81",
	"tsan-race.txt":             "data race: 17; data race: 18",
	"msan-unset.txt":            "use of uninitialized memory: ",
	"libfuzzer-assert.txt":      "failed assertion: 76<103",
	"libfuzzer-timeout.txt":     "timeout: ",
	"rust-index.txt":            "panic: 15",
	"rust-unwrap.txt":           "panic: 20<40",
	"rust-full.txt":             "panic: 28<41",
	"warning-gcc.txt":           "use after free: 19; null dereference: 31",
	"warning-clang.txt":         "use after free: 12, 7, 19; null dereference: 31",
	"warning-tidy.txt":          "use after free: 12, 7, 19; null dereference: 31",
	"warning-cppcheck.txt":      "null dereference: 31",

	"../written/cppcheck.sarif":         "null dereference: 31",
	"../written/gef.txt":                "invalid access: 53<worker",
	"../written/gef-assert.txt":         "failed assertion: 76",
	"../written/pwndbg.txt":             "division error: 58",
	"../written/pwndbg-old.txt":         "division error: share",
	"../written/lldb-threads.txt":       "invalid access: 53<81",
	"../written/coredump.txt":           "division error: share",
	"../written/coredump-handler.txt":   ": look<worker",
	"../written/tombstone.txt":          "use after free: build, scrap, look",
	"../written/apple.txt":              "invalid access: 53<81",
	"../written/apple.ips":              "invalid access: 53<worker",
	"../written/clusterfuzz.txt":        "heap overflow: put<store_box",
	"../written/clusterfuzz-assert.txt": "failed assertion: check",
	"../written/clusterfuzz-osv.json":   "double free: scrap",
	"../written/asan-macos.txt":         "heap overflow: label",
	"../written/asan-windows.txt":       "division error: 58<100",
	"../written/windbg.txt":             "invalid access: 53<81",
	"../written/windows-studio.txt":     "invalid access: look<worker",
	"../written/hwasan.txt":             "use after free: 41, 47, 53<97",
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
		"no headline":                            {report[stacks:], outlines["asan-reuse.txt"]},
		"stacks alone":                           {report[stacks:summary], ": 41, 47, 53"},
		"summary alone":                          {report[summary:], "use after free: 53"},
		"a remark":                               {strings.Replace(report, "shelf.c:53:12\n", "shelf.c:53:12  <-- here\n", 1), outlines["asan-reuse.txt"]},
		"two reports":                            {report + fixture(t, "asan-null.txt"), outlines["asan-reuse.txt"] + "; " + outlines["asan-null.txt"]},
		"a leak too":                             {fixture(t, "asan-leak.txt") + report, outlines["asan-leak.txt"] + "; " + outlines["asan-reuse.txt"]},
		"report, then fix":                       {report + fixture(t, "git.diff"), outlines["asan-reuse.txt"]},
		"two processes":                          {fixture(t, "valgrind-clean.txt") + fixture(t, "valgrind-null.txt"), outlines["valgrind-null.txt"]},
		"two SARIF logs":                         {fixture(t, "../written/codeql.sarif") + fixture(t, "clang.sarif"), outlines["../written/codeql.sarif"] + "; " + outlines["clang.sarif"]},
		"end of a block":                         {"--- a/x.c\n+++ b/x.c\n@@ -7,3 +7,2 @@\n free(p);\n-p = 0;\n } else {\n", "x.c[{7 []}]"},
		"links":                                  {strings.NewReplacer("#1 ", "[#1](https://example.org/1) ", ":53:", ":[53](https://example.org/2):").Replace(report), outlines["asan-reuse.txt"]},
		"entities":                               {"&nbsp; | #0 0x1 in libc.so.6\n&nbsp; | #1 0x2 in &#115;crap (/bin/shelf+0x2)\n", ": scrap"},
		"a JSON string":                          {strconv.Quote(report), outlines["asan-reuse.txt"]},
		"blanks for line breaks":                 {strings.ReplaceAll(report, "\n", strings.Repeat(" ", 40)), outlines["asan-reuse.txt"]},
		"syslog":                                 {"Jun  2 09:14:03 box shelf: " + strings.ReplaceAll(report, "\n", "#012"), outlines["asan-reuse.txt"]},
		"warnings, then a crash":                 {fixture(t, "warning-gcc.txt") + report, outlines["asan-reuse.txt"]},
		"a state, then its stack":                {fixture(t, "../written/clusterfuzz.txt") + report, outlines["asan-reuse.txt"]},
		"a state on one line":                    {"Crash Type: Abrt Crash Address: 0x1 Crash State: check main Sanitizer: address", "abort: check"},
		"a message, and a stack without symbols": {fixture(t, "assertion.txt") + "#0  0x00007f0000001000 in abort ()\n#1  0x0000000000401000 in ?? ()\n", "failed assertion: 76"},
		"a backtrace without its panic":          {strings.Replace(fixture(t, "rust-unwrap.txt"), "panicked", "", 1), outlines["rust-unwrap.txt"]},
		"a breakpoint's backtrace first":         {"#0  put (at=1) at shelf.c:17\n" + fixture(t, "gdb-null.txt"), outlines["gdb-null.txt"]},
		"an old panic":                           {"thread 'main' panicked at 'two\nlines', src/ledger.rs:28:13\n", "panic: 28"},
		"a macro's warning":                      {"a.h:3:9: warning: division by zero\nshelf.c:58:5: note: in expansion of macro 'PART'\n", "division error: 58"},
		"cppcheck's older form":                  {"[warned.c:27] -> [warned.c:31]: (error) Null pointer dereference\n[warned.c:12]: (style) Scope\n", "null dereference: 31"},
		"XML cut short":                          {fixture(t, "valgrind-xml-overflow.txt")[:strings.Index(fixture(t, "valgrind-xml-overflow.txt"), "</error>")+12], outlines["valgrind-xml-overflow.txt"]},
		"SARIF on one line":                      {strings.Join(strings.Fields(fixture(t, "gcc.sarif")), " "), outlines["gcc.sarif"]},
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
		"":                                 "empty",
		" \n\t\n":                          "empty",
		"# nothing\n\n":                    "empty",
		"\x7fELF\x02\x01\x01\x00":          "not UTF-8",
		"\xff\xfea":                        "UTF-16",
		"main\n\af\n":                      "line 2 is not plain text",
		"It crashes when I open a file.\n": "format is unknown",
		`{"targets": ["all"]}`:             "format is unknown",
		"a.c:1\nread_header\nread body\n":  "line 3 is no site",
		"Crash Type: Timeout\nCrash State:\n  NULL\n":                       "names no function",
		fixture(t, "../written/apple.ips")[:400]:                            "cut short",
		"<valgrindoutput>\n</valgrindoutput>\n":                             "shows no error",
		fixture(t, "valgrind-clean.txt"):                                    "shows no error",
		sarif[:len(sarif)-100]:                                              "cut short",
		`{"version": "1.0.0", "runs": []}`:                                  "2.1.0",
		`{"version": "2.1.0", "runs": [null]}`:                              "no warning",
		diff[:strings.Index(diff, "+    put")]:                              "diff is damaged",
		"--- a/x.c\n+++ b/x.c\n@@ -1 +1 @@\n-// a\n+// b\n":                 "changes no code",
		"==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x10": "has no stack",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestAssertionsOfEachCLibrary(t *testing.T) {
	for _, message := range []string{
		"shelf: src/shelf.c:76: void depot::check(int) [with T = long int]: Assertion `size < (10)' failed.",
		"shelf: src/shelf.c:76: check: Assertion ‘size < (10)’ failed.",
		`Abort message: 'src/shelf.c:76: void check(): assertion "size < (10)" failed'`,
		"Assertion failed: (size < (10)), function check, file src/shelf.c, line 76.",
		"Assertion failed: size < (10), file src/shelf.c, line 76",
		"Assertion failed: size < (10) (src/shelf.c: check: 76)",
		`assertion "size < (10)" failed: file "src/shelf.c", line 76, function "check"`,
		"Bail out! Depot:ERROR:src/shelf.c:76:check: assertion failed: (size < (10))",
	} {
		doc, err := Read(strings.NewReader(message))
		if err != nil || len(doc.Bugs) != 1 {
			t.Fatalf("%s: got %+v, %v", message, doc, err)
		}
		if bug := doc.Bugs[0]; bug.Kind != errkind.Assertion || bug.Condition != "size < (10)" || bug.Stack[0].String() != "src/shelf.c:76" {
			t.Errorf("%s: got %+v", message, bug)
		}
	}
}

func TestValgrindsLoadAddresses(t *testing.T) {
	for _, addr := range []string{"1092DC", "40012DC"} {
		doc, err := Read(strings.NewReader("==1== Invalid read of size 1\n==1==    at 0x" + addr + ": ??? (in /bin/shelf)\n"))
		if err != nil || doc.Bugs[0].Stack[0].Offset != 0x12dc {
			t.Errorf("%s: got %+v, %v", addr, doc, err)
		}
	}
}

func TestMentions(t *testing.T) {
	for text, want := range map[string]string{
		"It may put a book past the shelf in store_book, or in look().":            "store_book look",
		"See https://example.org/demo/blob/5f1c/src/shelf.c#L17 and `share` too":   "//example.org/demo/blob/5f1c/src/shelf.c:17 share",
		"The frames, from the top:\n  10: ledger::row::hbcd4195430211455\n":        "ledger::row",
		"Call stack, from the top:\n01 shelf!look+0x10 [C:\\demo\\shelf.c @ 53]\n": `shelf look C \demo\shelf.c:53`,
	} {
		doc, err := Read(strings.NewReader(text))
		if err != nil || doc.Mentions == nil {
			t.Fatalf("%q: got %+v, %v", text, doc, err)
		}
		var got []string
		for _, m := range doc.Mentions.Places {
			got = append(got, m.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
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
