package program

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestRefusals(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "empty.c", "int main(void) { return 0; }")
	good := testprog.Build(t, source)
	image := readFile(t, good)
	patched := func(offset int, patch ...byte) string {
		data := slices.Clone(image)
		copy(data[offset:], patch)
		return testprog.Source(t, "patched", string(data))
	}
	run(t, "objcopy", "--only-keep-debug", good, good+".debug")
	library := testprog.Build(t, testprog.Source(t, "libgone.so.c", "int gone;"), "-shared", "-Wl,-soname,libgone.so")
	afl := testprog.Source(t, "afl.c", "char *__afl_area_ptr;")

	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "missing"): "does not exist",
		"no-such-program":                     "not on PATH",
		"load.go":                             `"./load.go"`,
		t.TempDir():                           "not a regular file",
		testprog.Source(t, "empty", ""):       "is empty",
		testprog.Source(t, "script", "#!/bin/gone\ntrue"):                        `"/bin/gone"`,
		testprog.Source(t, "windows", "MZ\x90"):                                  "Windows",
		source:                                                                   "not an ELF",
		patched(machineOffset, byte(elf.EM_AARCH64)):                             "another CPU (AARCH64)",
		patched(elf.EI_CLASS, byte(elf.ELFCLASS32)):                              "32-bit",
		patched(elf.EI_VERSION, 9):                                               "damaged",
		testprog.Source(t, "half", string(image[:len(image)/2])):                 "cut short",
		testprog.Source(t, "head", string(image[:20])):                           "cut short",
		good + ".debug":                                                          "only debug information",
		testprog.Build(t, source, "-c"):                                          "object file",
		testprog.Build(t, source, "-fsanitize=address", "-static-libasan", "-s"): "do not strip it",
		testprog.BuildWith(t, "clang", source, "-fsanitize=address", "-shared", "-fPIC", "-Dmain=LLVMFuzzerTestOneInput"): "-shared-libasan",
		testprog.Build(t, source, "-fsanitize=leak"):                "without -fsanitize=leak",
		testprog.BuildWith(t, "clang", source, "-fsanitize=memory"): "without -fsanitize=memory",
		testprog.Build(t, source, "-fsanitize=thread"):              "without -fsanitize=thread",
		testprog.Build(t, source, afl):                              "AFL++",
		testprog.Build(t, source, "-Wl,--no-as-needed", library):    "LD_LIBRARY_PATH",
		testprog.Build(t, source, "-Wl,--dynamic-linker=/no/ld.so"): "/no/ld.so",
	} {
		if _, err := Load(path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

// TestLibrariesAgainstLoader puts a library of one name in several folders, and asks the real loader which it takes.
func TestLibrariesAgainstLoader(t *testing.T) {
	testprog.Slow(t)
	build := func(name string, flags ...string) string {
		return testprog.Build(t, testprog.Source(t, name+".c", "int x;"), append(flags, "-shared", "-Wl,-soname,"+name)...)
	}
	const all = "-Wl,--no-as-needed"
	inPath, inEnvironment, inner := build("libouter.so"), build("libouter.so"), build("libinner.so")
	withInner := build("libouter.so", all, inner)
	rpath := func(paths ...string) string {
		for i := range paths {
			paths[i] = filepath.Dir(paths[i])
		}
		return "-Wl,-rpath," + strings.Join(paths, ":")
	}
	env := []string{"LD_LIBRARY_PATH=/nowhere:" + filepath.Dir(inEnvironment)}
	source := testprog.Source(t, "main.c", "int main(void) { return 0; }")
	for name, c := range map[string]struct{ flags, env []string }{
		"RUNPATH comes after the environment": {[]string{inPath, rpath(inPath), "-Wl,--enable-new-dtags"}, env},
		"RPATH comes before it":               {[]string{inPath, rpath(inPath), "-Wl,--disable-new-dtags"}, env},
		"RPATH is inherited":                  {[]string{withInner, rpath(withInner, inner), "-Wl,--disable-new-dtags"}, nil},
		"ORIGIN":                              {[]string{inPath, "-Wl,-rpath,${ORIGIN}/../" + filepath.Base(filepath.Dir(inPath))}, nil},
		"the system's":                        {[]string{"-lstdc++"}, nil},
	} {
		path := testprog.Build(t, source, append([]string{all}, c.flags...)...)
		cmd := exec.Command(path)
		cmd.Env = append(c.env, "LD_TRACE_LOADED_OBJECTS=1")
		listing, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		var want []*Module
		for _, found := range regexp.MustCompile(`/\S+`).FindAll(listing, -1) {
			want = append(want, open(t, string(found)))
		}
		prog, err := Load(path, c.env)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		byPath := func(a, b *Module) int { return strings.Compare(a.Path, b.Path) }
		if !slices.Equal(slices.SortedFunc(slices.Values(prog.Libraries), byPath), slices.SortedFunc(slices.Values(want), byPath)) {
			t.Errorf("%s: got %v, but the loader says\n%s", name, prog.Libraries, listing)
		}
		for _, m := range prog.Modules() {
			if own := m == prog.Main || strings.HasSuffix(m.Name, "er.so"); m.Runtime() == own {
				t.Errorf("%s: Runtime = %v", m.Name, own)
			}
		}
	}
}

func TestLoaderCacheNamesTheCLibrary(t *testing.T) {
	prog, err := Load("true", nil)
	if err != nil {
		t.Fatal(err)
	}
	if libc := open(t, parseLoaderCache(readFile(t, loaderCache))["libc.so.6"]); !slices.Contains(prog.Libraries, libc) {
		t.Errorf("%s is not among the libraries", libc.Path)
	}
}

// TestBiasAgainstKernel has a program print where main is and its own memory map.
func TestBiasAgainstKernel(t *testing.T) {
	source := testprog.Source(t, "maps.c", `#include <stdio.h>
		int main(void) { printf("%lx\n", (long)main); FILE *f = fopen("/proc/self/maps", "r"); for (int c; (c = getc(f)) >= 0;) putchar(c); }`)
	for _, flag := range []string{"-pie", "-no-pie", "-Wl,-z,noseparate-code"} {
		path := testprog.Build(t, source, flag)
		var numbers []uint64
		for _, text := range regexp.MustCompile(`(?s)^(\w+).*?\n(\w+)-\w+ r-xp (\w+)`).FindStringSubmatch(run(t, path))[1:] {
			n, _ := strconv.ParseUint(text, 16, 64)
			numbers = append(numbers, n)
		}
		m := open(t, path)
		bias, _ := m.Bias(numbers[1], int64(numbers[2]))
		if f, ok := m.ExtentAt(numbers[0] - bias); !ok || f.Symbol != "main" || f.Start != numbers[0]-bias {
			t.Errorf("%s: with the bias %#x, main is %v", flag, bias, f)
		}
	}
}

func TestPackedRelocationsMatchPlainOnes(t *testing.T) {
	source := testprog.Source(t, "table.c", "int main(void) { return 0; } void *table[200] = { [0 ... 99] = main, [170] = main };")
	count := func(flags ...string) (n int) {
		m := open(t, testprog.Build(t, source, flags...))
		for _, r := range m.Relocations() {
			if f, ok := m.ExtentAt(r.Addend); ok && f.Symbol == "main" {
				n++
			}
		}
		return n
	}
	if plain, packed := count(), count("-Wl,-z,pack-relative-relocs"); plain != 101 || packed != plain {
		t.Errorf("%d plain and %d packed pointers to main, want 101", plain, packed)
	}
}

func TestFileWithoutSections(t *testing.T) {
	const sectionTable, sectionCount = 0x28, 0x3c // offsets in the ELF header; the index of the names follows the count
	path := testprog.Build(t, sample, "-O2")
	data := readFile(t, path)
	binary.LittleEndian.PutUint64(data[sectionTable:], 0)
	binary.LittleEndian.PutUint32(data[sectionCount:], 0)
	prog, err := Load(testprog.Source(t, "bare", string(data)), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := prog.Main.ExtentAt(ownCode(open(t, path))[0]); !ok || len(prog.Libraries) < 2 {
		t.Error("functions and libraries must be found through the program headers")
	}
}

func TestRebuiltFileIsReadAgain(t *testing.T) {
	path := testprog.Build(t, sample)
	first := open(t, path)
	if err := os.Symlink(path, path+".link"); err != nil {
		t.Fatal(err)
	}
	if open(t, path+".link") != first {
		t.Error("one file gave two modules")
	}
	if err := os.Rename(testprog.Build(t, sample, "-O2"), path); err != nil {
		t.Fatal(err)
	}
	if open(t, path) == first {
		t.Error("two files gave one module")
	}
}

func TestDamagedDebugInformationIsReported(t *testing.T) {
	const directoryCount = 33 // its offset in GCC's DWARF 5 line table
	path := testprog.Build(t, sample, "-gdwarf-5")
	file := open(t, path).file
	for name, c := range map[string]struct {
		offset uint64
		patch  string
	}{
		"unit header":     {file.Section(".debug_info").Offset, "garbage"},
		"directory count": {file.Section(".debug_line").Offset + directoryCount, "\xff\xff\xff\xff\x7f"},
	} {
		data := readFile(t, path)
		copy(data[c.offset:], c.patch)
		m := open(t, testprog.Source(t, "damaged", string(data)))
		frames := m.Symbolize(ownCode(m)[0])
		if problems := m.Problems(); frames[0].Function == "" || len(problems) != 1 || !strings.Contains(problems[0], "debug information") {
			t.Errorf("%s: frames %v, problems %q", name, frames, problems)
		}
	}
}

// FuzzModule overwrites part of a real program, which reaches far more of the readers than random files do.
func FuzzModule(f *testing.F) {
	original := readFile(f, testprog.Build(f, sample, "-O2", "-Wl,-z,noseparate-code,-z,norelro"))
	for offset := 0; offset < len(original); offset += 61 {
		f.Add(uint(offset), []byte{0xff, 0xff, 0xff, 0x7f})
	}
	f.Fuzz(func(t *testing.T, offset uint, patch []byte) {
		data := slices.Clone(original)
		copy(data[offset%uint(len(data)):], patch)
		file, err := parseELF(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		m := newModule("/nowhere/damaged", file)
		m.Relocations()
		m.Constructors()
		m.Inlines()
		for _, g := range m.Globals() {
			if found := m.GlobalAt(g.Start); found == nil || found.Range != g.Range {
				t.Fatalf("the global %v is not found at its own address", g.Range)
			}
		}
		m.Statics()
		m.searchPath(elf.DT_NEEDED)
		for _, name := range m.SourceFiles() {
			m.Lines(name)
		}
		var end uint64
		for _, e := range m.Extents() {
			if e.Start < end || e.End <= e.Start || uint64(len(m.Bytes(e.Start))) < e.End-e.Start {
				t.Fatalf("extent %v overlaps another, or lies outside the file", e)
			}
			end = e.End
			m.LandingPads(e)
			m.RuntimeAt(e.Start)
			m.StackFrameAt(e.Start)
			m.FrameLayoutAt(e.Start)
		}
	})
}

func FuzzLoaderCache(f *testing.F) {
	f.Add([]byte("glibc-ld.so.cache1.1\xff\xff\xff\xff" + strings.Repeat("\x03\x03\x00\x00", 12)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for name, path := range parseLoaderCache(data) {
			if !bytes.Contains(data, []byte(name)) || !bytes.Contains(data, []byte(path)) {
				t.Errorf("%q or %q is not in the cache", name, path)
			}
		}
	})
}
