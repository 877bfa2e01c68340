package rank

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

const fixture = "testdata/sites.c"

func rankFile(tb testing.TB, path string) *Ranking {
	tb.Helper()
	prog, err := program.Load(path, nil)
	if err != nil {
		tb.Fatal(err)
	}
	r, err := Rank(prog)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func siteIn(t *testing.T, r *Ranking, function string) *Site {
	t.Helper()
	i := slices.IndexFunc(r.Sites, func(s Site) bool { return s.Frame.Function == function })
	if i < 0 {
		t.Fatalf("no site in %s", function)
	}
	return &r.Sites[i]
}

func TestMarkedLines(t *testing.T) {
	testprog.Slow(t)
	source, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	for _, build := range []string{"gcc -O0", "gcc -O2", "gcc -O2 -no-pie -fno-pie -fno-plt -D_FORTIFY_SOURCE=2", "gcc -O1 -static", "clang -O0", "clang -O2"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			r := rankFile(t, testprog.BuildWith(t, words[0], fixture, words[1:]...))
			found := map[int][]Kind{}
			for _, s := range r.Sites {
				if filepath.Base(s.Frame.File) != "sites.c" || len(s.Reasons) == 0 {
					t.Errorf("a site outside the program, or without a reason: %+v", s)
				}
				found[s.Frame.Line] = append(found[s.Frame.Line], s.Kind)
			}
			for i, line := range strings.Split(string(source), "\n") {
				_, want, marked := strings.Cut(line, "// ")
				if got := found[i+1]; marked && (want == "quiet" && got != nil || want != "quiet" && !slices.Contains(got, Kind(want))) {
					t.Errorf("line %d is ranked as %v: %s", i+1, got, line)
				}
			}
			if unchecked, checked := siteIn(t, r, "copy_unchecked"), siteIn(t, r, "copy_checked"); unchecked.Score <= checked.Score {
				t.Errorf("a check does not lower the score: %+v and %+v", unchecked, checked)
			}
			for free, use := range map[string]string{"use_after": "use_after", "drop_cache": "show", "drop_owner": "show"} {
				if got := OwnFrame(siteIn(t, r, free).Use).Function; got != use {
					t.Errorf("what %s frees is used in %s, want %s", free, got, use)
				}
			}
		})
	}
}

func TestStrippedLibrary(t *testing.T) {
	library := testprog.Build(t, testprog.Source(t, "ratio.c", `
		int ratio(int *p) { return p[0] / p[1]; }
		int unused(int *p) { return p[1] / p[0]; }`), "-O2", "-shared", "-fPIC", "-s")
	path := testprog.Build(t, testprog.Source(t, "prog.c", `int ratio(int *); int main(int argc, char **argv) { return ratio((int *)argv); }`), library)
	r := rankFile(t, path)
	if len(r.Sites) != 1 || r.Sites[0].Kind != Divisor {
		t.Fatalf("sites = %+v", r.Sites)
	}
	at := r.Sites[0].At
	listing, err := exec.Command(testprog.Tool(t, "objdump"), "-d", library).Output()
	_, rest, _ := strings.Cut(string(listing), strconv.FormatUint(at.Addr, 16)+":")
	if line, _, _ := strings.Cut(rest, "\n"); err != nil || at.Module.Name != "ratio" || !strings.Contains(line, "idiv") {
		t.Errorf("the site %v is %q to objdump (%v)", at, line, err)
	}
}

// The rules say nothing of null pointers, and cannot see into a container.
func TestPlantedBugsAreNearTheTop(t *testing.T) {
	testprog.Slow(t)
	const top = 5
	for _, name := range []string{"divzero_dosing", "double_free_transfer", "heap_write_calib", "int_overflow_archive", "stack_license", "uaf_jobqueue"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := filepath.Join("../../testdata/challenges", name)
			lines, err := os.ReadFile(filepath.Join(folder, "targets.txt"))
			if err != nil {
				t.Fatal(err)
			}
			sites := rankFile(t, testprog.Build(t, filepath.Join(folder, "prog.c"), "-O2")).Sites
			planted := func(s Site) bool {
				return slices.Contains(strings.Fields(string(lines)), "prog.c:"+strconv.Itoa(s.Frame.Line))
			}
			if !slices.ContainsFunc(sites[:min(len(sites), top)], planted) {
				t.Errorf("none of %q is among %+v", lines, sites)
			}
		})
	}
}

// FuzzRank puts any bytes in the place of a function.
func FuzzRank(f *testing.F) {
	const room = 256
	path := testprog.Build(f, testprog.Source(f, "prog.c", `
		#include <stdlib.h>
		int main(int argc, char **argv) { __asm__(".fill 256, 1, 0x90"); free(argv); }`), "-g0")
	image, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	at := bytes.Index(image, bytes.Repeat([]byte{0x90}, room))
	f.Add([]byte("\x0f\xb6\x07\x8b\x04\x86\xf7\xf1\xf3\xa4\x48\x0f\x44\xc7\x75\xf0"))
	f.Add([]byte("\x48\x8b\x3f\x48\xc1\xe0\x40\x0f\x11\x07\xff\x24\xc5\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, code []byte) {
		changed, path := slices.Clone(image), filepath.Join(t.TempDir(), "prog")
		copy(changed[at:at+room], code)
		if err := os.WriteFile(path, changed, 0o700); err != nil {
			t.Fatal(err)
		}
		r := rankFile(t, path)
		for _, s := range r.Sites {
			if r.Graph.BlockAt(s.At) != s.Blocks[0] || s.Score <= 0 {
				t.Errorf("site %+v", s)
			}
		}
	})
}

func BenchmarkRank(b *testing.B) {
	graph := rankFile(b, testprog.Tool(b, "objdump")).Graph
	for b.Loop() {
		rankGraph(graph)
	}
}
