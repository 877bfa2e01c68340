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
	targets, notes, err := ResolveWith(prog, nil, doc, false)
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
	wantParts(t, resolveText(t, later, report("valgrind-reuse.txt")), "[build -> scrap -> look]", "another version")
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
		if got, _, err := ResolveWith(prog, nil, doc, false); err != nil || !overlap(&got[0].Sites[0], &want.Sites[0]) {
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
