package linux

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

func TestInputByEverySpelling(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.Symlink("missing/folder", "link"); err != nil {
		t.Fatal(err)
	}
	g := newGuest(t, Config{Input: inputAt("missing/folder/in.png")})
	g.SetInput([]byte("content"))
	for _, path := range []string{
		"missing/folder/in.png", dir + "//missing/./folder/../folder/in.png", "link/in.png", "/proc/self/cwd/link/in.png",
	} {
		g.wantFile(path, "content")
	}
	g.wantFile("/dev/stdin", "")
	if _, err := os.Stat("missing"); err == nil {
		t.Error("the input's folder was made on the host")
	}
}

func TestInputHidesTheHostFile(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	writeHostFile(t, file, "host")
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}
	for input, spellings := range map[string][]string{
		link: {file, link}, file: {file, link}, "": {"/dev/stdin", "/dev/fd/0"}, "/dev/stdin": {"/dev/stdin"}, "/dev/fd/63": {"/dev/fd/63"},
	} {
		g := newGuest(t, Config{Input: inputAt(input)})
		g.SetInput([]byte("input"))
		for _, path := range spellings {
			g.wantFile(path, "input")
		}
	}
	if _, err := tryExec(t, Config{Path: ordinaryProgram, Input: inputAt(dir)}); err == nil {
		t.Error("a directory was accepted as the input's path")
	}
}

func writeHostFile(t testing.TB, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestFirstLook(t *testing.T) {
	const input, fd, path, buffer, vector = "/no/such/input", 3, stackBottom, stackBottom + 0x1000, stackBottom + 0x2000
	for _, c := range []struct {
		name    string
		call    []uint64
		reveals bool
	}{
		{"open", []uint64{unix.SYS_OPEN, path, unix.O_RDWR}, false},
		{"open to truncate", []uint64{unix.SYS_OPEN, path, unix.O_WRONLY | unix.O_TRUNC}, false},
		{"access", []uint64{unix.SYS_ACCESS, path, unix.R_OK}, false},
		{"seek from the start", []uint64{unix.SYS_LSEEK, fd, 9, unix.SEEK_SET}, false},
		{"isatty", []uint64{unix.SYS_IOCTL, fd, unix.TCGETS, buffer}, false},
		{"empty read", []uint64{unix.SYS_READ, fd, buffer, 0}, false},
		{"read", []uint64{unix.SYS_READ, fd, buffer, 9}, true},
		{"pread", []uint64{unix.SYS_PREAD64, fd, buffer, 9, 1}, true},
		{"readv", []uint64{unix.SYS_READV, fd, vector, 1}, true},
		{"write", []uint64{unix.SYS_WRITE, fd, buffer, 1}, true},
		{"mmap", []uint64{unix.SYS_MMAP, 0, 9, unix.PROT_READ, unix.MAP_PRIVATE, fd}, true},
		{"seek to the end", []uint64{unix.SYS_LSEEK, fd, 0, unix.SEEK_END}, true},
		{"seek to data", []uint64{unix.SYS_LSEEK, fd, 0, unix.SEEK_DATA}, true},
		{"stat", []uint64{unix.SYS_STAT, path, buffer}, true},
		{"fstat", []uint64{unix.SYS_FSTAT, fd, buffer}, true},
		{"statx", []uint64{unix.SYS_STATX, atCWD, path, 0, 0, buffer}, true},
		{"FIONREAD", []uint64{unix.SYS_IOCTL, fd, fionread, buffer}, true},
		{"ftruncate", []uint64{unix.SYS_FTRUNCATE, fd, 2}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := newGuest(t, Config{Input: inputAt(input)})
			g.pause = true
			g.must(unix.SYS_OPEN, g.str(input), unix.O_RDWR)
			copyOut(g.Kernel, vector, span{buffer, 9})
			clock := g.clock
			result, outcome := g.issue(c.call[0], c.call[1:]...)
			if paused := outcome.Kind == Paused; paused != c.reveals {
				t.Fatalf("paused = %v", paused)
			}
			if !c.reveals {
				return
			}
			if uint64(result) != c.call[0] || g.clock != clock {
				t.Error("the paused call had an effect")
			}
			g.SetInput([]byte("content"))
			g.must(c.call[0], c.call[1:]...)
			if g.looks != 1 {
				t.Errorf("FirstLook was asked %d times", g.looks)
			}
		})
	}
}

func TestInputReadsAreReported(t *testing.T) {
	g := newGuest(t, Config{})
	g.SetInput([]byte("0123456789"))
	a, b, vectors := g.alloc(16), g.alloc(16), g.alloc(32)
	copyOut(g.Kernel, vectors, [2]span{{a, 3}, {b, 16}})
	g.must(unix.SYS_READ, 0, a, 2)
	g.must(unix.SYS_PREAD64, 0, b, 16, 7)
	g.must(unix.SYS_READV, 0, vectors, 2)
	g.must(unix.SYS_READ, 0, a, 2)
	mapped := g.must(unix.SYS_MMAP, 0, 2*mem.PageSize, unix.PROT_READ, unix.MAP_SHARED, 0)
	want := []inputRead{{a, 0, 2}, {b, 7, 3}, {a, 2, 3}, {b, 5, 5}, {mapped, 0, 10}}
	if !slices.Equal(g.inputs, want) {
		t.Errorf("reported %v, want %v", g.inputs, want)
	}
	if got := string(g.view(span{mapped, 11}, false)); got != "0123456789\x00" {
		t.Errorf("the mapping holds %q", got)
	}
}

// typicalRun returns a function that does what most fuzzing runs do.
func typicalRun(tb testing.TB) func() {
	g := newGuest(tb, Config{Input: inputAt("/no/such/input")})
	input, data := g.str("/no/such/input"), make([]byte, 1000)
	missing, present, buffer := g.str("/etc/no such file"), g.str(ordinaryProgram), g.alloc(mem.PageSize)
	g.Snapshot()
	return func() {
		g.Restore()
		g.SetInput(data)
		g.inputs = g.inputs[:0]
		g.issue(unix.SYS_OPEN, missing)
		for _, path := range [...]uint64{input, present} {
			fd := g.must(unix.SYS_OPENAT, atCWD, path)
			g.must(unix.SYS_FSTAT, fd, buffer)
			g.must(unix.SYS_READ, fd, buffer, mem.PageSize)
			g.must(unix.SYS_LSEEK, fd, 0, unix.SEEK_END)
			g.must(unix.SYS_CLOSE, fd)
		}
		g.must(unix.SYS_BRK, 0)
		g.must(unix.SYS_WRITE, 1, buffer, 100)
		g.issue(unix.SYS_EXIT_GROUP, 0)
	}
}

func TestTypicalRunAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, typicalRun(t)); n != 0 {
		t.Errorf("%v allocations in a run", n)
	}
}

func BenchmarkTypicalRun(b *testing.B) {
	run := typicalRun(b)
	for b.Loop() {
		run()
	}
}
