package target

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

func load(t *testing.T, path string) *program.Program {
	t.Helper()
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	return prog
}

func resolveOne(t *testing.T, prog *program.Program, spec string) (*Target, string) {
	t.Helper()
	targets, notes, err := Resolve(prog, []string{spec}, false)
	if err != nil {
		t.Fatal(err)
	}
	return &targets[0], strings.Join(notes, "\n")
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// lineWith returns the number of the line of lines.c that holds some text.
func lineWith(t *testing.T, text string) int {
	t.Helper()
	before, _, ok := strings.Cut(readFile(t, "testdata/lines.c"), text)
	if !ok {
		t.Fatalf("lines.c lacks %q", text)
	}
	return 1 + strings.Count(before, "\n")
}

// firings counts how often a native run passes a site's entries.
func firings(site *Site, steps []testprog.Step) (n int) {
	for _, step := range steps {
		if slices.Contains(site.Entries, program.Location{Module: site.Module, Addr: step.Addr}) {
			n++
		}
	}
	return n
}

// finalStack returns the frames in the executable at the end of a native run.
func finalStack(m *program.Module, steps []testprog.Step) []program.Location {
	last := steps[len(steps)-1]
	var stack []program.Location
	if last.Addr != testprog.Outside {
		stack = append(stack, program.Location{Module: m, Addr: last.Addr})
	}
	for _, addr := range last.Callers {
		if addr != testprog.Outside {
			stack = append(stack, program.Location{Module: m, Addr: addr - 1})
		}
	}
	return stack
}

func eachBuild(t *testing.T, test func(t *testing.T, compiler, level string)) {
	for _, compiler := range []string{"gcc", "clang"} {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(compiler+" "+level, func(t *testing.T) { test(t, compiler, level) })
		}
	}
}

func TestLinesAgainstCPU(t *testing.T) {
	testprog.Slow(t)
	eachBuild(t, func(t *testing.T, compiler, level string) {
		path := testprog.BuildWith(t, compiler, "testdata/lines.c", level)
		prog := load(t, path)
		const bits = 5
		var targets []*Target
		for bit := range bits {
			target, _ := resolveOne(t, prog, fmt.Sprint("lines.c:", lineWith(t, fmt.Sprint("/* bit ", bit))))
			targets = append(targets, target)
		}
		for on := range bits {
			steps := testprog.Trace(t, path, nil, strconv.Itoa(1<<on), strconv.Itoa(on))
			for bit, target := range targets {
				reached, exposed := firings(&target.Sites[0], steps) > 0, target.ExposedBy(finalStack(prog.Main, steps))
				if reached != (bit == on) || exposed != (bit == on) {
					t.Errorf("with a fault on line %d: line %d reached = %v, exposed = %v", on, bit, reached, exposed)
				}
			}
		}
		steps := testprog.Trace(t, path, nil, "2", "-1")
		for spec, want := range map[string]int{fmt.Sprint("lines.c:", lineWith(t, "once a turn")): 3, "twice": 1, "thrice": 0, "counting": 1} {
			if target, _ := resolveOne(t, prog, spec); firings(&target.Sites[0], steps) != want {
				t.Errorf("%s fired %d times, want %d", spec, firings(&target.Sites[0], steps), want)
			}
		}
	})
}

func TestSeedsDoNotReachTheLastSite(t *testing.T) {
	testprog.Slow(t)
	sources, _ := filepath.Glob("../../testdata/challenges/*/prog.c")
	if len(sources) == 0 {
		t.Fatal("no challenges")
	}
	for _, source := range sources {
		folder := filepath.Dir(source)
		for _, compiler := range []string{"gcc", "clang"} {
			t.Run(filepath.Base(folder)+" "+compiler, func(t *testing.T) {
				path := testprog.BuildWith(t, compiler, source, "-O2")
				specs := strings.Fields(readFile(t, folder+"/targets.txt"))
				target, notes := resolveOne(t, load(t, path), specs[len(specs)-1])
				steps := testprog.Trace(t, path, []byte(readFile(t, folder+"/seed")), folder+"/seed")
				if n := firings(&target.Sites[0], steps); n > 0 || notes != "" {
					t.Errorf("fired %d times; notes: %s", n, notes)
				}
			})
		}
	}
}

func TestFunctionNames(t *testing.T) {
	const areaInt, areaDouble = "geo::Box::area(int) const", "geo::Box::area(double) const"
	for _, compiler := range []string{"g++", "clang++"} {
		prog := load(t, testprog.BuildWith(t, compiler, "testdata/names.cc", "-O1"))
		for spec, want := range map[string][]string{
			"geo::Box::area":             {areaDouble, areaInt},
			"area":                       {areaDouble, areaInt},
			areaInt:                      {areaInt},
			"Box::area( double )":        {areaDouble},
			"_ZNK3geo3Box4areaEi":        {areaInt},
			"names!geo::Box::operator!=": {"geo::Box::operator!=(geo::Box const&) const"},
			"Box::operator!=":            {"geo::Box::operator!=(geo::Box const&) const"},
			"size":                       {"size()"},
			"geo::scaled":                {"int geo::scaled<int>(int)", "long geo::scaled<long>(long)"},
			"geo::scaled<long>":          {"long geo::scaled<long>(long)"},
			"geo::scaled<int>(int)":      {"int geo::scaled<int>(int)"},
			"local":                      {"(anonymous namespace)::local(int)"},
			"Box::touch":                 {"geo::Box::touch()"},
		} {
			target, notes := resolveOne(t, prog, spec)
			var got []string
			for _, entry := range target.Sites[0].Entries {
				got = append(got, prog.Main.Symbolize(entry.Addr)[0].Function)
			}
			if slices.Sort(got); !slices.Equal(got, want) || (notes != "") != (len(want) > 1) {
				t.Errorf("%s: %s gives %q with notes %q, want %q", compiler, spec, got, notes, want)
			}
		}
	}
}

func TestMovedSitesGetANote(t *testing.T) {
	prog := load(t, testprog.Build(t, "testdata/lines.c"))
	comment := lineWith(t, "This comment")
	next, _ := resolveOne(t, prog, fmt.Sprint("lines.c:", comment+1))
	addr := next.Sites[0].Entries[0].Addr
	for spec, note := range map[string]string{
		fmt.Sprint("lines.c:", comment):                    fmt.Sprint("aiming at line ", comment+1),
		fmt.Sprint("/other/machine/lines.c:", comment+1):   "no file has that path",
		fmt.Sprint(`.\testdata\lines.c:`, comment+1, ":7"): "",
		fmt.Sprintf("%#x", addr+1):                         "inside an instruction",
		fmt.Sprintf("lines!%#X", addr):                     "",
	} {
		target, notes := resolveOne(t, prog, spec)
		if !slices.Equal(target.Sites[0].Entries, next.Sites[0].Entries) || !strings.Contains(notes, note) || note == "" && notes != "" {
			t.Errorf("%s: entries %v, notes %q", spec, target.Sites[0].Entries, notes)
		}
	}
}

func TestRefusals(t *testing.T) {
	first, second := testprog.Source(t, "same.c", "int one(void) { return 1; }"), testprog.Source(t, "same.c", "int two(void) { return 2; }")
	prog := load(t, testprog.Build(t, "testdata/lines.c", first, second))
	stripped := load(t, testprog.Build(t, "testdata/lines.c", "-s"))
	for _, c := range []struct {
		prog       *program.Program
		spec, want string
	}{
		{prog, "hoistng", `the nearest names are "hoisting"`},
		{prog, "line.c:3", `the nearest names are "lines.c"`},
		{prog, "lines.c:2", "the nearest line with code is"},
		{prog, "lines.c:9999", "the nearest line with code is"},
		{prog, "lines.c:0", "count from 1"},
		{prog, "lines.c", "no line number"},
		{prog, "same.c:1", second},
		{prog, "0x10", "no code there"},
		{prog, "0xg", "hexadecimal"},
		{prog, "4096", "bare number"},
		{prog, "", "names no site"},
		{prog, "libpng.so!main", `"libc.so.6"`},
		{prog, "strlen", "the line that calls it"},
		{prog, "\x1b[2J", `\x1b`},
		{stripped, "lines.c:20", "rebuild it with -g"},
		{stripped, "hoisting", "aim at an address"},
	} {
		if _, _, err := Resolve(c.prog, []string{c.spec}, false); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.spec, err, c.want)
		}
	}
	if target, _ := resolveOne(t, prog, second+":1"); prog.Main.Symbolize(target.Sites[0].Entries[0].Addr)[0].Function != "two" {
		t.Error("a full path did not tell two files apart")
	}
}

func TestLibrariesAndGrouping(t *testing.T) {
	library := testprog.Build(t, testprog.Source(t, "libpart.so.c", "int part(int *p) {\nreturn *p;\n}"), "-shared", "-fPIC")
	prog := load(t, testprog.Build(t, testprog.Source(t, "main.c", "int part(int *); int main(void) { return part(0); }"), library))
	specs := []string{"main", "libpart!part", "libpart.so.c:2", "main"}
	separate, _, err := Resolve(prog, specs, false)
	if err != nil || len(separate) != 3 || !slices.Equal(Modules(separate), prog.Modules()[:2]) {
		t.Fatalf("got %v, %v", separate, err)
	}
	ordered, _, err := Resolve(prog, specs, true)
	if err != nil || len(ordered) != 1 || len(ordered[0].Sites) != 4 || ordered[0].Spec != strings.Join(specs, " -> ") {
		t.Fatalf("got %v, %v", ordered, err)
	}
	inMain, inPart := separate[0].Sites[0].Entries[0], separate[2].Sites[0].Entries[0]
	elsewhere := program.Location{Module: prog.Main, Addr: prog.Main.Entry}
	if !separate[0].ExposedBy([]program.Location{inPart, inMain}) || separate[0].ExposedBy([]program.Location{elsewhere, inMain}) {
		t.Error("the innermost frame in the target's module must decide")
	}
}

func TestRuntimeLinkedInIsPassedOver(t *testing.T) {
	testprog.Slow(t)
	path := testprog.Build(t, "testdata/lines.c", "-static", "-O0")
	prog := load(t, path)
	target, _ := resolveOne(t, prog, fmt.Sprint("lines.c:", lineWith(t, "/* bit 4")))
	if stack := finalStack(prog.Main, testprog.Trace(t, path, nil, "16", "4")); target.Sites[0].Contains(stack[0]) || !target.ExposedBy(stack) {
		t.Errorf("a fault inside memset, with the stack %v, does not expose the line that calls it", stack)
	}
}
