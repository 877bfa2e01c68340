package target

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

const fixtures = "../intake/testdata/"

// resolveText returns the targets' specs, the notes and the error, on lines of their own.
func resolveText(t *testing.T, prog *program.Program, text string) string {
	t.Helper()
	doc, err := intake.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	targets, notes, err := Request{Documents: []*intake.Document{doc}}.Resolve(prog)
	if err != nil {
		return "error: " + err.Error()
	}
	var specs []string
	for _, target := range targets {
		specs = append(specs, target.Spec)
	}
	return "[" + strings.Join(specs, ", ") + "]\n" + strings.Join(notes, "\n")
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %q", part, got)
		}
	}
}

func TestDocuments(t *testing.T) {
	report := func(name string) string { return readFile(t, fixtures+"reports/"+name) }
	prog := load(t, testprog.Build(t, fixtures+"shelf.c", "-O2", "-w", "-pthread"))
	wantParts(t, resolveText(t, prog, report("valgrind-reuse.txt")), "[shelf.c:41 -> shelf.c:47 -> shelf.c:53]")
	wantParts(t, resolveText(t, prog, report("asan-null.txt")+report("ubsan-null.txt")), "[shelf.c:53]")
	wantParts(t, resolveText(t, prog, report("git.diff")), "[shelf.c:29, shelf.c:30, shelf.c:41, shelf.c:53]", `no code in the program: "NEWS"`)
	wantParts(t, resolveText(t, prog, "shelf.c:17\nshelf.c:2\ntest/unit.c:9\n"), "[shelf.c:17]", `"shelf.c:2"`, `"test/unit.c:9"`)
	wantParts(t, resolveText(t, prog, "put\ntest/unit.c:9\n"), "error:", `"unit.c"`)
	wantParts(t, resolveText(t, prog, report("asan-cxx.txt")), "error:", "check that the report is for this program")
	wantParts(t, resolveText(t, prog, report("asan-offsets.txt")), "error:", "put the build that made the report beside the program")
	wantParts(t, resolveText(t, prog, report("valgrind-smash.txt")), "error:", "is lost")
	// The address is of another build, where it may lie in any function.
	for offset := 0x1100; offset < 0x1400; offset += 0x40 {
		if got := resolveText(t, prog, fmt.Sprintf("#0  %#x in share ()\n", 0x555555554000+offset)); !regexp.MustCompile(`^\[(share|shelf.c:5[789])\]`).MatchString(got) {
			t.Errorf("offset %#x: got %q", offset, got)
		}
	}

	later := load(t, testprog.Build(t, testprog.Source(t, "shelf.c", "\n\n\n"+readFile(t, fixtures+"shelf.c")), "-w", "-pthread"))
	wantParts(t, resolveText(t, later, report("valgrind-reuse.txt")), "[shelf.c:44 -> shelf.c:50 -> shelf.c:56]", "another version")
}

func TestTextOfUnknownLayout(t *testing.T) {
	prog := load(t, testprog.Build(t, fixtures+"shelf.c", "-O1", "-w", "-pthread"))
	const stack = `taking from its text "put shelf.c:17", called from "store_book shelf.c:23"`
	for text, parts := range map[string][]string{
		readFile(t, fixtures+"written/unknown.txt"):                                                            {"[shelf.c:53]", `"look shelf.c:53", called from "worker shelf.c:81", for "invalid access"`},
		"at put shelf.c:17\nat store_book shelf.c:23\n":                                                        {"[shelf.c:17]", stack},
		"Outermost call first.\nFile \"shelf.c\", line 23, in store_book\nFile \"shelf.c\", line 17, in put\n": {"[shelf.c:17]", stack},
		"./shelf(put+0x1a)[0x55d0c4a011e7]\n./shelf(store_box+0x20)[0x55d0c4a01230]\n":                         {"[put]", `"put", called from "store_box"`},
		"I think share() divides by zero, when main passes it none.":                                           {"[share]"},
		"It is shelf.c:35, or else store_box, that I would check and look at.":                                 {"[shelf.c:35, store_box]"},
		"Look, the build fails its check in main().":                                                           {"error:", "format is unknown", "names no function or line"},
		`{"targets": ["a.c:1"]}`:      {"error:", "format is unknown"},
		"put shelf.c:17\nstore_box\n": {"error:", `"put shelf.c:17"`},
	} {
		wantParts(t, resolveText(t, prog, text), parts...)
	}
}

func TestTheHandlerThatPrintsAStackIsLeftOut(t *testing.T) {
	prog := load(t, testprog.Build(t, testprog.Source(t, "prog.c", `#include <execinfo.h>
#include <signal.h>
void on_crash(int number) { void *frames[8]; backtrace_symbols_fd(frames, backtrace(frames, 8), 2); }
int load_word(int *p) { return *p; }
int main(void) { signal(SIGSEGV, on_crash); return load_word(0); }
`)))
	const text = "./prog(on_crash+0x1c)[0x4011a2]\n/lib/libc.so.6(+0x3c050)[0x7f1c2b43c050]\n./prog(load_word+0xc)[0x4011d0]\n./prog(main+0x20)[0x4011f8]\n"
	wantParts(t, resolveText(t, prog, text), "[load_word]")
}

func TestAFrameIsTheRuntimesByWhereItLives(t *testing.T) {
	prog := load(t, testprog.Build(t, testprog.Source(t, "malloc.cc", `#include <cstdlib>
#include <string>
template <class T> std::string after(const T *p) { return std::string(1, p[1]); }
struct Key { char *p; };
template <> struct std::hash<Key> { size_t operator()(Key k) const { return *k.p; } };
struct Pool { void free(char *p) { *p = 0; } };
extern "C" int _IO_peek(char *p) { return *p; }
void drop(char *p) { free(p); }
int main(int, char **argv) { after(*argv); std::hash<Key>()({*argv}); Pool().free(*argv); _IO_peek(*argv); drop(*argv); }
`)))
	const head = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000\n"
	for text, want := range map[string]string{
		head + "#0 0x1 in std::string after<char>(char const*) /src/malloc.cc:3\n":                                                             "[malloc.cc:3]",
		head + "#0 0x1 in std::string after<char>(char const*) (/bin/other+0x1)\n":                                                             "[after<char>]",
		head + "#0 0x1 in std::hash<Key>::operator()(Key) const /src/malloc.cc:5\n":                                                            "[malloc.cc:5]",
		head + "#0 0x1 in char *drop(char *) (/bin/other+0x1)\n":                                                                               "[drop]",
		head + "#0 0x1 in drop(char*) /src/malloc.cc:8\n#1 0x2 in _ZN3std9panicking3try17h0123456789abcdefE (/bin/other+0x2)\n":                "[malloc.cc:8]",
		head + "#0 0x1 in _IO_peek /src/malloc.cc:7\n":                                                                                         "[malloc.cc:7]",
		head + "#0 0x1 in free (/bin/other+0x1)\n#1 0x2 in drop(char*) /src/malloc.cc:8\n":                                                     "[malloc.cc:8]",
		"#0  tidy_up (p=0x1) at malloc.cc:3\n#1  0x01 in __GI___libc_free (mem=0x1) at malloc.cc:7\n#2  0x02 in drop (p=0x1) at malloc.cc:8\n": "[malloc.cc:8]",
	} {
		wantParts(t, resolveText(t, prog, text), want)
	}
	wantParts(t, resolveText(t, prog, "#0  0x01 in strlen () from /lib/libc.so.6\n"), "error:", "only code of the runtime")
}

func TestLargePatchHasATargetForEachFunction(t *testing.T) {
	body := strings.Repeat("sink++;\n", maxChangedLines/2)
	source := "volatile int sink;\nvoid f(void) {\n" + body + "}\nint main(void) {\n" + body + "}\n"
	diff := fmt.Sprintf("--- /dev/null\n+++ b/big.c\n@@ -0,0 +1,%d @@\n", strings.Count(source, "\n"))
	for line := range strings.Lines(source) {
		diff += "+" + line
	}
	prog := load(t, testprog.Build(t, testprog.Source(t, "big.c", source)))
	wantParts(t, resolveText(t, prog, diff), "[big.c:2-103, big.c:104-205]", "in each function")
}

func TestReportOnFilesOfOneName(t *testing.T) {
	var paths []string
	for _, name := range []string{"net", "disk"} {
		path := filepath.Join(t.TempDir(), name, "util.c")
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("int "+name+"(int *p) { return *p; }\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	prog := load(t, testprog.Build(t, testprog.Source(t, "main.c", "int main(void) {}\n"), paths...))
	const warning = ":1:5: runtime error: load of null pointer of type 'int'\n"
	for _, text := range []string{`C:\ci\disk\util.c` + warning, "==1== Invalid read of size 4\n==1==    at 0x109000: disk (util.c:1)\n"} {
		doc, _ := intake.Read(strings.NewReader(text))
		want, _ := resolveOne(t, prog, "disk")
		if got, _, err := (Request{Documents: []*intake.Document{doc}}).Resolve(prog); err != nil || !overlap(&got[0].Sites[0], &want.Sites[0]) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	wantParts(t, resolveText(t, prog, "util.c"+warning), "error:", paths[0], paths[1])
}

// FuzzFunctionName takes names apart as they come from lists and reports.
func FuzzFunctionName(f *testing.F) {
	for _, seed := range []string{"A::operator!()", "void f<g<h>>(int) const", "main::{lambda(int)#1}::operator()(int)", "_ZN3geo6scaledIiEET_S1_"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if newFunctionName(name).fit(name) != fullFit {
			t.Errorf("%q does not match itself", name)
		}
		newFunctionName(bareName(name)).fit("_ZN3geo6scaledIiEET_S1_")
	})
}
