package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestSiblings(t *testing.T) {
	out := t.TempDir()
	put := func(name string, age time.Duration) {
		t.Helper()
		path, when := filepath.Join(out, name), time.Now().Add(-age)
		for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(name), 0o666), os.Chtimes(path, when, when)} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	s := open(t, out)
	expect := func(want ...string) {
		t.Helper()
		siblings := s.Siblings() // anew each time, as after a restart
		offers := siblings.Offers()
		var got []string
		for _, offer := range offers {
			input, err := offer.Read(100)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, string(input))
		}
		if err := siblings.Pass(offers); err != nil || !slices.Equal(got, want) {
			t.Fatalf("offered %q, want %q; %v", got, want, err)
		}
	}
	for _, name := range []string{"afl/queue/id:000000,a", "afl/queue/.state/id:000000", "afl/crashes/README.txt", "afl/crashes/id:000000,b",
		"afl/hangs/id:000000", "default/queue/id:000000", "notes.txt"} {
		put(name, time.Hour)
	}
	expect("afl/crashes/id:000000,b", "afl/queue/id:000000,a")
	expect()

	put("afl/queue/id:000002,c", time.Hour)
	expect("afl/queue/id:000002,c")

	// The sibling starts over, with lower ids.
	if err := os.RemoveAll(filepath.Join(out, "afl/queue")); err != nil {
		t.Fatal(err)
	}
	put("afl/queue/id:000000,d", time.Hour)
	expect("afl/queue/id:000000,d")
}

func TestHalfALineOfThePlotIsDropped(t *testing.T) {
	out := t.TempDir()
	s := open(t, out)
	s.Close()
	if err := os.WriteFile(filepath.Join(s.Dir(), plotFile), []byte(plotHeader+"1, 0, 0"), 0o666); err != nil {
		t.Fatal(err)
	}
	if text := read(t, open(t, out).Dir(), plotFile); text != plotHeader {
		t.Errorf("plot_data = %q", text)
	}
}
