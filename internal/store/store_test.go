package store

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/testprog"
)

func open(t *testing.T, out string) *Store {
	t.Helper()
	s, err := Open(out, "default")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReopenedFolderKeepsItsInputs(t *testing.T) {
	out := t.TempDir()
	s := open(t, out)
	var saved []Item
	for _, from := range []Provenance{
		{Origin: Seed, SeedName: "small.gif"},
		{Origin: Fuzz, Parent: 7, Time: 1500 * time.Millisecond, Execs: 90000},
		{Origin: Symbolic, Time: time.Hour, Execs: 1 << 40},
	} {
		item := s.Reserve(Crashes, from)
		if err := s.Save(item, []byte(from.Origin)); err != nil {
			t.Fatal(err)
		}
		saved = append(saved, item)
	}
	if want := "crashes/id:000001,src:000007,time:1500,execs:90000,op:havoc"; saved[1].Name != want {
		t.Errorf("name = %s, want %s", saved[1].Name, want)
	}
	if err := s.WriteSummary(Summary{Execs: 5}); err != nil {
		t.Fatal(err)
	}
	s.Close()

	s = open(t, out)
	if items, err := s.List(Crashes); err != nil || !reflect.DeepEqual(items, saved) {
		t.Errorf("List = %v, %v; want %v", items, err, saved)
	}
	if input, err := s.Load(saved[2]); err != nil || string(input) != "symbolic" {
		t.Errorf("Load = %q, %v", input, err)
	}
	if id := s.Reserve(Crashes, Provenance{}).ID; id != 3 || s.Previous().Execs != 5 {
		t.Errorf("next id %d, previous summary %+v", id, s.Previous())
	}
}

func TestFolderInUseIsRefused(t *testing.T) {
	testprog.Slow(t)
	out := t.TempDir()
	open(t, out)
	if _, err := Open(out, "default"); err == nil || !strings.Contains(err.Error(), "another fuzzer") {
		t.Errorf("second Open: %v", err)
	}
}

func TestOtherFoldersAreLeftAlone(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"summary.json", `{"format": 2, "execs": "many"}`, "has format 2"},
		{"summary.json", `{"format": 1, "ex`, "not from SymFuzz"},
		{"summary.json", `{"coverage": 80}`, "not from SymFuzz"},
		{"fuzzer_stats", "start_time : 1", "not from SymFuzz"},
	} {
		out := writeFiles(t, map[string]string{"default/" + c.file: c.text})
		if _, err := Open(out, "default"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
		if files, _ := os.ReadDir(filepath.Join(out, "default")); len(files) != 1 || read(t, out, "default", c.file) != c.text {
			t.Errorf("%s: the folder was changed", c.text)
		}
	}
	if _, err := Open(t.TempDir(), "../elsewhere"); err == nil {
		t.Error("a name that leaves the output folder was accepted")
	}
}

func TestNamesWithoutColons(t *testing.T) {
	for _, name := range []string{"id:000007,src:000002,time:5,execs:9,op:havoc", "id:000000,time:0,execs:1,orig:_a-b", "id:1000000,sync:main,src:000001,time:5,execs:9"} {
		for _, colon := range []string{":", "_", "-", "", " - ", "%3A", "\uf03a", "\uff1a"} {
			if got := withColons(strings.ReplaceAll(name, ":", colon)); got != name {
				t.Errorf("with %q for its colons, %s reads as %s", colon, name, got)
			}
		}
	}
}

func TestHalfWrittenFilesAreRemoved(t *testing.T) {
	out := writeFiles(t, map[string]string{"default/" + temporaryPrefix + "queue-id:000000": "hal"})
	open(t, out)
	if left, _ := filepath.Glob(filepath.Join(out, "default", temporaryPrefix+"*")); len(left) > 0 {
		t.Errorf("%v remains", left)
	}
}

func TestSummaryHasNoNullLists(t *testing.T) {
	s := open(t, t.TempDir())
	if err := s.WriteSummary(Summary{Findings: []FindingSummary{{Kind: "SEGV"}}}); err != nil {
		t.Fatal(err)
	}
	if text := read(t, s.Dir(), summaryFile); strings.Count(text, `"targets": []`) != 2 {
		t.Error(text)
	}
}

func TestStatsAreHarmlessAsShellCode(t *testing.T) {
	s := open(t, t.TempDir())
	stats := Stats{Corpus: 1, Program: "a\"; echo $(id) `id`\nb", Elapsed: 3 * time.Second, Execs: 600, Edges: 1, TotalEdges: 8}
	for range 2 {
		if err := s.WriteStats(stats); err != nil {
			t.Fatal(err)
		}
	}
	for line := range strings.Lines(read(t, s.Dir(), "fuzzer_stats")) {
		if !regexp.MustCompile(`^[a-z_]+ +: [\w.%-]+\n$`).MatchString(line) {
			t.Errorf("unsafe line %q", line)
		}
	}
	script := `eval "$(sed 's/ *: */=/' "$0")"; echo $execs_per_sec $bitmap_cvg`
	out, err := exec.Command(testprog.Tool(t, "sh"), "-c", script, filepath.Join(s.Dir(), "fuzzer_stats")).Output()
	if err != nil || string(out) != "200.00 12.50%\n" {
		t.Errorf("the shell read %q, %v", out, err)
	}
	plot := strings.Split(read(t, s.Dir(), "plot_data"), "\n")
	if len(plot) != 4 || strings.Count(plot[0], ",") != strings.Count(plot[2], ",") {
		t.Errorf("plot_data = %q", plot)
	}
}

func TestReadSeeds(t *testing.T) {
	root := writeFiles(t, map[string]string{"a": "one", "b/c/copy": "one", "b/empty": "", "b/long": "0123456789", ".state/x": "hidden"})
	if err := os.Symlink(root, filepath.Join(root, "loop")); err != nil {
		t.Fatal(err)
	}
	want := []SeedFile{
		{Path: filepath.Join(root, "loop/a"), Data: []byte("one")},
		{Path: filepath.Join(root, "loop/b/empty"), Data: []byte{}},
		{Path: filepath.Join(root, "loop/b/long"), Data: []byte("0123"), Truncated: true},
	}
	if got, err := ReadSeeds(4, filepath.Join(root, "loop")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("ReadSeeds = %+v, %v", got, err)
	}
	if got, err := ReadSeeds(4, filepath.Join(root, "a")); err != nil || len(got) != 1 {
		t.Errorf("a single file: %+v, %v", got, err)
	}
}

func FuzzParseFileName(f *testing.F) {
	f.Add("id:000001,src:000007,time:1500,execs:90000,op:havoc")
	f.Add("id:000000,time:0,execs:0,orig:a,op:b")
	f.Add("id:-1,time:99999999999999999999")
	f.Fuzz(func(t *testing.T, name string) {
		id, from, ok := parseFileName(name)
		if !ok {
			return
		}
		written := fileName(id, from)
		if id, from, _ = parseFileName(written); fileName(id, from) != written || id < 0 || from.Time < 0 {
			t.Errorf("%q does not survive a round trip", written)
		}
	})
}
