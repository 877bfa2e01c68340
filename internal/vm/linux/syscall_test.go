package linux

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

func TestManualListsEveryCall(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/linux.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]support{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?) \\| (full|partial|ignored|absent) \\|").FindAllSubmatch(manual, -1) {
		for _, name := range regexp.MustCompile(`\w+`).FindAll(row[1], -1) {
			listed[string(name)] = support(row[2])
		}
	}
	for _, call := range calls {
		if listed[call.name] != call.support {
			t.Errorf("%s is %q in the manual and %q in the code", call.name, listed[call.name], call.support)
		}
		delete(listed, call.name)
	}
	for name := range listed {
		t.Errorf("%s is in the manual but not in the code", name)
	}
}

func TestUnknownCallIsNamedOnce(t *testing.T) {
	g := newGuest(t, Config{})
	for range 2 {
		if result, _ := g.issue(unix.SYS_KEXEC_LOAD); result != -int64(unix.ENOSYS) || g.Refusal() == "" {
			t.Errorf("result %d, refusal %q", result, g.Refusal())
		}
		g.Restore()
	}
	if len(g.unsupported) != 1 || g.Refusal() != "" {
		t.Errorf("notices %q, and refusal %q after Restore", g.unsupported, g.Refusal())
	}
}

// A scriptRunner turns bytes into system calls: one byte chooses the call, and six more its arguments.
type scriptRunner struct {
	*guest
	numbers, values []uint64
}

const scriptStep = 1 + len(args{})

func newScriptRunner(tb testing.TB) *scriptRunner {
	r := &scriptRunner{guest: newGuest(tb, Config{Input: inputAt("input")})}
	for number, call := range calls {
		if call.run != nil && call.support != absent && call.support != ignored {
			r.numbers = append(r.numbers, uint64(number))
		}
	}
	page := r.must(unix.SYS_MMAP, 0, 4*mem.PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	pairs := r.alloc(64)
	copyOut(r.Kernel, pairs, [...]uint64{0, 5000, 0, 7000, page, 9, page + 9, 1 << 40})
	r.values = []uint64{
		0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 14, 34, processID, processID + 1, mem.PageSize, 3 * mem.PageSize,
		unix.O_CREAT | unix.O_RDWR, unix.O_TRUNC | unix.O_WRONLY, unix.O_TMPFILE | unix.O_RDWR, unix.O_PATH, unix.AT_REMOVEDIR,
		unix.MAP_FIXED | unix.MAP_SHARED, unix.CLONE_VM | unix.CLONE_SIGHAND | unix.CLONE_THREAD,
		atCWD, atCWD, 1<<64 - 1, 1<<63 - 1, 1 << 63, 1<<64 - mem.PageSize, 1 << 32, mem.Limit - mem.PageSize, mem.ArenaBase, mem.ExeBase,
		page, page, page + mem.PageSize, page + 4*mem.PageSize - 2, pairs, pairs, pairs + 32,
	}
	for _, path := range []string{
		"", ".", "..", "/", "input", "host.txt", "big", "link", "loop", "dangling", "dir", "dir/", "dir/inner.txt", "new", "dir/new",
		"/dev/zero", "/dev/fd", "/dev/fd/3", "/proc/self/maps", "/proc/self/exe", "/proc/self/cwd/",
	} {
		r.values = append(r.values, r.str(path))
	}
	r.must(unix.SYS_OPEN, r.str("host.txt"), unix.O_RDWR)
	r.must(unix.SYS_OPEN, r.str("dir"), unix.O_RDONLY)
	r.must(unix.SYS_PIPE, page)
	r.must(unix.SYS_OPEN, r.str("input"), unix.O_RDWR)
	for _, kind := range []uint64{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		r.must(unix.SYS_SOCKET, unix.AF_INET, kind)
	}
	r.must(unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_STREAM, 0, page)
	for _, a := range []address{{family: unix.AF_INET, ip: loopback, port: 80}, {family: unix.AF_UNIX, path: "new"}} {
		r.values = append(r.values, r.str(string(a.bytes())), uint64(len(a.bytes())))
	}
	r.SetInput([]byte("the input"))
	r.space.Snapshot()
	r.Snapshot()
	return r
}

// run returns the calls' results. A call that ends the run is followed by a fresh one.
func (r *scriptRunner) run(script []byte) (results []int64) {
	regs := *r.regs
	restore := func() { r.space.Restore(); r.Restore(); *r.regs = regs }
	defer restore()
	for ; len(script) >= scriptStep; script = script[scriptStep:] {
		var a args
		for i := range a {
			a[i] = r.values[int(script[1+i])%len(r.values)]
		}
		result, outcome := r.issue(r.numbers[int(script[0])%len(r.numbers)], a[:]...)
		if results = append(results, result, int64(outcome.Kind)); outcome.Kind != Continue {
			restore()
		}
	}
	return results
}

// FuzzSyscalls checks that no sequence of calls panics, changes the host, or leaves a trace after Restore.
func FuzzSyscalls(f *testing.F) {
	source := rand.NewChaCha8([32]byte{})
	for range 100 {
		script := make([]byte, 1000*scriptStep)
		_, _ = source.Read(script)
		f.Add(script)
	}
	home, err := os.Getwd()
	if err != nil {
		f.Fatal(err)
	}
	unchanged := WatchHostTree(f, MakeHostTree(f))
	r := newScriptRunner(f)
	f.Chdir(home) // where the fuzzer keeps its findings
	f.Fuzz(func(t *testing.T, script []byte) {
		if first, second := r.run(script), r.run(script); !slices.Equal(first, second) {
			t.Errorf("the same calls gave\n%v\nand then\n%v", first, second)
		}
		if err := r.space.Failure(); err != nil || string(r.input) != "the input" {
			t.Errorf("failure %v, input %q", err, r.input)
		}
		unchanged(t)
	})
}
