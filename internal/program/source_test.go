package program

import (
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

const sample = "testdata/sample.cc"

func run(tb testing.TB, tool string, args ...string) string {
	tb.Helper()
	out, err := exec.Command(testprog.Tool(tb, tool), args...).Output()
	if err != nil {
		tb.Fatalf("%s %q: %v", tool, args, err)
	}
	return string(out)
}

func open(tb testing.TB, path string) *Module {
	tb.Helper()
	m, err := Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

// ownCode returns every address in the sample's own functions.
func ownCode(m *Module) (addrs []uint64) {
	for _, e := range m.Extents() {
		if strings.HasPrefix(e.Symbol, "main") || strings.Contains(e.Symbol, "sample") {
			for addr := e.Start; addr < e.End; addr++ {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// describe gives an address's frames as addr2line prints them.
func describe(m *Module, addr uint64) (lines []string) {
	for _, f := range m.Symbolize(addr) {
		lines = append(lines, f.Function, fmt.Sprintf("%s:%d", f.File, f.Line))
	}
	return lines
}

func TestSymbolizeAgainstAddr2line(t *testing.T) {
	testprog.Slow(t)
	for _, build := range []string{
		"g++ -O0", "g++ -O2", "g++ -O2 -gdwarf-4 -no-pie", "g++ -O2 -gdwarf-3 -gz", "g++ -O2 -ffunction-sections -Wl,--gc-sections",
		"clang++ -O0", "clang++ -O2 -gdwarf-4",
	} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			path := testprog.BuildWith(t, words[0], sample, words[1:]...)
			m := open(t, path)
			args := []string{"-afiC", "-e", path}
			for _, addr := range ownCode(m) {
				args = append(args, fmt.Sprintf("%#x", addr))
			}
			answers, deepest := strings.Split("\n"+run(t, "addr2line", args...), "\n0x")[1:], 0
			for i, addr := range ownCode(m) {
				want := strings.Split(strings.TrimSpace(answers[i]), "\n")[1:]
				for j := range want {
					want[j], _, _ = strings.Cut(strings.Replace(want[j], ":?", ":0", 1), " (discriminator")
				}
				if strings.HasSuffix(want[0], ".cold") || want[1] == "??:0" { // no row covers it, and addr2line falls back on the symbol
					want = []string{Demangle(want[0]), ":0"}
				}
				if got := describe(m, addr); !slices.Equal(got, want) {
					t.Fatalf("%#x: got %q, want %q", addr, got, want)
				}
				deepest = max(deepest, len(want)/2)
			}
			if deepest != 3 || m.Problems() != nil {
				t.Errorf("%d frames at most, want 3; problems: %q", deepest, m.Problems())
			}
		})
	}
}

// Older versions of addr2line miss the inlined frames in Clang's DWARF 5, so that is compared with its DWARF 4.
func TestEveryFormOfDebugInformationAgrees(t *testing.T) {
	testprog.Slow(t)
	plain := open(t, testprog.BuildWith(t, "clang++", sample, "-O2", "-gdwarf-4"))
	defer func(root string) { debugRoot = root }(debugRoot)
	debugRoot = t.TempDir()
	split := func(path, debug string, stripFlags ...string) {
		if err := os.MkdirAll(filepath.Dir(debug), 0o700); err != nil {
			t.Fatal(err)
		}
		run(t, "objcopy", "--only-keep-debug", path, debug)
		run(t, "objcopy", append(stripFlags, "--strip-all", path)...)
	}
	const id = "0123456789abcdef0123456789abcdef01234567"
	for name, change := range map[string]func(path string){
		"DWARF 5":  func(string) {},
		"zlib":     func(path string) { run(t, "objcopy", "--compress-debug-sections=zlib", path) },
		"zdebug":   func(path string) { run(t, "objcopy", "--compress-debug-sections=zlib-gnu", path) },
		"build id": func(path string) { split(path, filepath.Join(debugRoot, ".build-id", id[:2], id[2:]+".debug")) },
		"debug link": func(path string) {
			debug := filepath.Join(filepath.Dir(path), ".debug", "sample.dbg")
			split(path, debug, "--add-gnu-debuglink="+debug)
		},
	} {
		buildID := hex.EncodeToString(fmt.Appendf(nil, "%20s", name))
		if name == "build id" {
			buildID = id
		}
		path := testprog.BuildWith(t, "clang++", sample, "-O2", "-gdwarf-5", "-Wl,--build-id=0x"+buildID)
		change(path)
		m := open(t, path)
		if !slices.Equal(ownCode(m), ownCode(plain)) {
			t.Fatalf("%s: the symbols differ", name)
		}
		for _, addr := range ownCode(m) {
			if got, want := describe(m, addr), describe(plain, addr); !slices.Equal(got, want) {
				t.Fatalf("%s, %#x: got %q, want %q", name, addr, got, want)
			}
		}
	}
}

func TestDebugFileOfAnotherBuildIsIgnored(t *testing.T) {
	path := testprog.Build(t, sample)
	run(t, "objcopy", "--only-keep-debug", path, path+".debug")
	run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+path+".debug", path)
	run(t, "objcopy", "--only-keep-debug", testprog.Build(t, sample, "-O2"), path+".debug")
	if files := open(t, path).SourceFiles(); files != nil {
		t.Errorf("got source files %q", files)
	}
}

func TestStrippedFunctionsMatchSymbols(t *testing.T) {
	path := testprog.Build(t, sample, "-O2")
	run(t, "strip", "-o", path+".stripped", path)
	named, stripped := open(t, path), open(t, path+".stripped")
	for _, addr := range ownCode(named) {
		want, _ := named.ExtentAt(addr)
		if got, ok := stripped.ExtentAt(addr); !ok || got.Range != want.Range || got.Cold() != want.Cold() {
			t.Fatalf("%#x: got %v, want the bounds of %v", addr, got, want)
		}
	}
}

func TestRuntimeAt(t *testing.T) {
	m := open(t, testprog.Build(t, testprog.Source(t, "vector.cc", "#include <vector>\nint main() { return std::vector<int>(1)[0]; }")))
	seen := map[bool]bool{}
	for _, e := range m.Extents() {
		if want := strings.Contains(e.Symbol, "vector"); want || e.Symbol == "main" {
			if seen[want] = true; m.RuntimeAt(e.Start) != want {
				t.Errorf("%s: got %v", e.Symbol, !want)
			}
		}
	}
	if len(seen) != 2 {
		t.Error("the program lacks one kind of function")
	}
}

func TestDemangle(t *testing.T) {
	for symbol, want := range map[string][2]string{
		"parse":                         {"parse", "parse"},
		"parse.constprop.0.isra.0.cold": {"parse", "parse"},
		"main.main":                     {"main.main", "main.main"},
		"_ZNK5Scene7measureEjj.part.0":  {"Scene::measure(unsigned int, unsigned int) const", "Scene::measure"},
		"_Znot mangled":                 {"_Znot mangled", "_Znot mangled"},
	} {
		if got := [2]string{Demangle(symbol), BareName(symbol)}; got != want {
			t.Errorf("%s: got %q, want %q", symbol, got, want)
		}
	}
}
