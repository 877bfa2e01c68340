package linux

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// MakeHostTree fills a new directory with files of every ordinary type, and makes it the working directory.
func MakeHostTree(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	tb.Chdir(dir)
	big := make([]byte, 3*chunkSize+100)
	for i := range big {
		big[i] = byte(i % 251)
	}
	if err := os.Mkdir("dir", 0o755); err != nil {
		tb.Fatal(err)
	}
	for name, text := range map[string]string{"host.txt": "on the host", "dir/inner.txt": "inner", "big": string(big)} {
		writeHostFile(tb, name, text)
	}
	for name, target := range map[string]string{"link": "host.txt", "loop": "loop", "dangling": "nowhere"} {
		if err := os.Symlink(target, name); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// WatchHostTree returns a function that fails the test if anything in dir has changed, its attributes included.
func WatchHostTree(tb testing.TB, dir string) func(testing.TB) {
	describe := func(tb testing.TB) map[string]string {
		tree := map[string]string{}
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			var st unix.Stat_t
			err := unix.Lstat(path, &st)
			tree[path] = fmt.Sprint(st.Ino, st.Mode, st.Uid, st.Gid, st.Nlink, st.Size, st.Mtim, st.Ctim)
			return err
		})
		if err != nil {
			tb.Fatal(err)
		}
		return tree
	}
	before := describe(tb)
	return func(tb testing.TB) {
		tb.Helper()
		if after := describe(tb); !maps.Equal(before, after) {
			tb.Fatalf("the host's files changed from\n%v\nto\n%v", before, after)
		}
	}
}

func TestChangesStayInTheOverlayUntilRestore(t *testing.T) {
	unchanged := WatchHostTree(t, MakeHostTree(t))
	g := newGuest(t, Config{})
	g.writeFile("early", "kept", 0)
	g.Snapshot()
	for range 2 {
		g.writeFile("link", "ON", 0)
		g.writeFile("early", "!", unix.O_APPEND)
		g.writeFile("dir/new", "new", unix.O_EXCL)
		g.must(unix.SYS_RENAME, g.str("dir"), g.str("moved"))
		g.must(unix.SYS_UNLINK, g.str("moved/inner.txt"))
		g.wantFile("host.txt", "ON the host")
		g.wantFile("early", "kept!")
		g.wantFile("moved/new", "new")
		g.wantError("moved/inner.txt", unix.ENOENT)
		unchanged(t)

		g.Restore()
		g.wantFile("host.txt", "on the host")
		g.wantFile("early", "kept")
		g.wantFile("dir/inner.txt", "inner")
		g.wantError("moved", unix.ENOENT)
	}
}

func TestOverlayLimitCountsOnlyWhatIsKept(t *testing.T) {
	MakeHostTree(t)
	g := newGuest(t, Config{})
	before := g.fs.usage.bytes
	g.writeFile("temporary", "some text", 0)
	g.must(unix.SYS_UNLINK, g.str("temporary"))
	if g.fs.usage.bytes != before {
		t.Errorf("a removed file still counts %d bytes", g.fs.usage.bytes-before)
	}
	if _, outcome := g.issue(unix.SYS_TRUNCATE, g.str("big"), overlayLimit+1); outcome.Kind != OutOfMemory {
		t.Errorf("outcome %v for a file past the limit", outcome)
	}
}

func TestHostKernelFilesAreOutOfReach(t *testing.T) {
	dir := MakeHostTree(t)
	for name, target := range map[string]string{"proc": "/proc", "version": "/proc/version", "root": "/"} {
		if err := os.Symlink(target, name); err != nil {
			t.Fatal(err)
		}
	}
	g := newGuest(t, Config{Args: []string{"guest"}})
	up := strings.Repeat("../", strings.Count(dir, "/")+2)
	for _, path := range []string{
		"/proc/version", "version", "proc/version", up + "proc/version", "root/sys/kernel", "/proc/self/root", "/proc/self/mem",
		"/dev/shm/../tty", "/dev/../dev/ptmx", "/proc/1",
	} {
		g.wantError(path, unix.ENOENT)
	}
	g.wantFile("proc/self/cmdline", "guest\x00")
	if !isKernelInterface("/proc") || isKernelInterface(dir) {
		t.Error("a mount of the host's /proc elsewhere would not be recognized")
	}
}

func TestHostFIFOIsNeverOpened(t *testing.T) {
	MakeHostTree(t)
	if err := unix.Mkfifo("fifo", 0o666); err != nil {
		t.Fatal(err)
	}
	watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(watcher)
	if _, err := unix.InotifyAddWatch(watcher, "fifo", unix.IN_OPEN); err != nil {
		t.Fatal(err)
	}
	g := newGuest(t, Config{})
	g.wantError("fifo", unix.EACCES)
	g.wantError("fifo", unix.EACCES)
	if n, _ := unix.Read(watcher, make([]byte, blockSize)); n > 0 {
		t.Error("the FIFO was opened")
	}
	if len(g.unsupported) != 1 {
		t.Errorf("want one notice, got %q", g.unsupported)
	}
}

func TestHostIsReadOnce(t *testing.T) {
	MakeHostTree(t)
	g := newGuest(t, Config{})
	g.wantFile("host.txt", "on the host")
	g.wantError("later", unix.ENOENT)
	if err := os.Rename("host.txt", "later"); err != nil {
		t.Fatal(err)
	}
	g.Restore()
	g.wantFile("host.txt", "on the host")
	g.wantError("later", unix.ENOENT)
}

func TestPermissionsOfAnotherUser(t *testing.T) {
	dir := MakeHostTree(t)
	g := newGuest(t, Config{})
	g.writeFile("private", "secret", 0)
	for path, mode := range map[string]uint64{dir: 0o755, "private": 0o640, "host.txt": 0o644, "dir": 0o700} {
		g.must(unix.SYS_CHMOD, g.str(path), mode)
	}
	owner := g.user
	g.user = credentials{uid: sameIDs(owner.uid.effective + 1), gid: sameIDs(owner.gid.effective + 1)}
	g.wantFile("host.txt", "on the host")
	g.wantError("private", unix.EACCES)
	g.wantError("dir/inner.txt", unix.EACCES)
	for number, want := range map[uint64]errno{unix.SYS_TRUNCATE: unix.EACCES, unix.SYS_UNLINK: unix.EACCES, unix.SYS_CHMOD: unix.EPERM} {
		if result, _ := g.issue(number, g.str("host.txt")); result != -int64(want) {
			t.Errorf("%s gives %d, want %q", calls[number].name, result, want)
		}
	}
	g.user.groups = []uint32{owner.gid.effective}
	g.wantFile("private", "secret")
}

func TestReusedBuffersShowNothingOfEarlierRuns(t *testing.T) {
	MakeHostTree(t)
	g := newGuest(t, Config{})
	g.writeFile("early", "kept", 0)
	g.Snapshot()
	g.writeFile("first", "earlier", 0)
	g.Restore()
	g.writeFile("second", "x", 0)
	g.must(unix.SYS_TRUNCATE, g.str("second"), 3)
	g.wantFile("second", "x\x00\x00")
	g.wantFile("early", "kept")
}
