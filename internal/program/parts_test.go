package program

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"symfuzz/internal/testprog"
)

// requireSameSource compares the frames and the variables at every address.
func requireSameSource(t *testing.T, m, plain *Module) {
	t.Helper()
	if !slices.Equal(ownCode(m), ownCode(plain)) {
		t.Fatal("the symbols differ")
	}
	inlined := false
	for _, addr := range ownCode(m) {
		got, want := describe(m, addr), describe(plain, addr)
		if inlined = inlined || len(got) > 2; !slices.Equal(got, want) {
			t.Fatalf("%#x: got %q, want %q", addr, got, want)
		}
		if got, want := m.StackFrameAt(addr), plain.StackFrameAt(addr); !reflect.DeepEqual(got, want) {
			t.Fatalf("%#x: got the frame %+v, want %+v", addr, got, want)
		}
	}
	if !inlined || m.Problems() != nil {
		t.Errorf("inlined frames: %t, problems: %q", inlined, m.Problems())
	}
}

func buildSplit(t *testing.T, compiler string, flags ...string) (program, dwo string) {
	t.Helper()
	dir := t.TempDir()
	program = filepath.Join(dir, "sample")
	run(t, compiler, append([]string{"-g", "-gsplit-dwarf", "-c", sample, "-o", program + ".o"}, flags...)...)
	run(t, compiler, program+".o", "-o", program)
	return program, program + ".dwo"
}

func TestSplitUnitsAgreeWithWholeOnes(t *testing.T) {
	testprog.Slow(t)
	for _, compiler := range []string{"g++", "clang++"} {
		for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
			t.Run(compiler+version, func(t *testing.T) {
				split, _ := buildSplit(t, compiler, "-O2", version)
				requireSameSource(t, open(t, split), open(t, testprog.BuildWith(t, compiler, sample, "-O2", version)))
			})
		}
	}
}

func TestASplitUnitOfAnotherBuildIsReported(t *testing.T) {
	testprog.Slow(t)
	path, dwo := buildSplit(t, "g++", "-O2")
	_, other := buildSplit(t, "g++", "-O1")
	if err := os.Rename(other, dwo); err != nil {
		t.Fatal(err)
	}
	m := open(t, path)
	if describe(m, ownCode(m)[0]); !strings.Contains(strings.Join(m.Problems(), ""), "from another build") {
		t.Errorf("problems: %q", m.Problems())
	}
}

func TestWhatDwzSharesIsRead(t *testing.T) {
	testprog.Slow(t)
	build := func() string { return testprog.Build(t, sample, "-O2") }
	plain := open(t, build())
	for _, form := range [][]string{nil, {"-5"}} {
		one, other := build(), build()
		run(t, "dwz", append(form, "-m", one+".shared", "-r", one, other)...)
		requireSameSource(t, open(t, one), plain)
	}
}

func TestMiniDebugInfoNamesFunctions(t *testing.T) {
	path := testprog.Build(t, sample)
	plain, stripped := open(t, path), path+".stripped"
	run(t, "objcopy", "--only-keep-debug", "--strip-debug", path, path+".mini")
	var packed bytes.Buffer
	w, err := xz.NewWriter(&packed)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(readFile(t, path+".mini")); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	run(t, "objcopy", "--strip-all", "--add-section", ".gnu_debugdata="+testprog.Source(t, "mini.xz", packed.String()), path, stripped)
	if m := open(t, stripped); len(ownCode(m)) == 0 || !slices.Equal(ownCode(m), ownCode(plain)) || m.HasSymbolTable() {
		t.Errorf("%d addresses are named, of %d; problems: %q", len(ownCode(m)), len(ownCode(plain)), m.Problems())
	}
}

// The loader's own choice for this CPU has to be among those that the resolver is seen to make.
func TestChosenForAgainstTheLoader(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "chosen.c", `#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int main(int n, char **v) { Dl_info in; void *f = dlsym(RTLD_DEFAULT, v[1]); dladdr(f, &in); printf("%s %ld", in.dli_fname, (char *)f - (char *)in.dli_fbase); }`))
	for _, name := range []string{"wcslen", "strncpy", "wcschr"} {
		var library string
		var addr uint64
		if _, err := fmt.Sscan(run(t, path, name), &library, &addr); err != nil {
			t.Fatal(err)
		}
		if got := open(t, library).ChosenFor(addr); got != name {
			t.Errorf("%#x is chosen for %q, want %s", addr, got, name)
		}
	}
}
