package linux

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// ordinaryProgram is a dynamically linked program that every Linux system has. These tests load it but never run it.
const ordinaryProgram = "/bin/true"

// recorder is an Observer that keeps what it is told.
type recorder struct {
	pause       bool
	looks       int
	mapped      []string
	inputs      []inputRead
	unsupported []string
}

type inputRead struct {
	addr   uint64
	offset int64
	n      int
}

func (r *recorder) Mapped(path string, _, _ uint64, _ int64) { r.mapped = append(r.mapped, path) }
func (r *recorder) FirstLook() bool                          { r.looks++; return r.pause }
func (r *recorder) Buffer(uint64, uint64, bool)              {}
func (r *recorder) Unsupported(what string)                  { r.unsupported = append(r.unsupported, what) }
func (r *recorder) InputRead(addr uint64, offset int64, n int) {
	r.inputs = append(r.inputs, inputRead{addr, offset, n})
}

func (r *recorder) Exchanged(bool, []byte)       {}
func (r *recorder) Passed(uint64, int64, []byte) {}
func (r *recorder) Enter(Context)                {}
func (r *recorder) Exiting()                     {}
func (r *recorder) Release(Context)              {}
func (r *recorder) Fork() (Context, error)       { return Context{}, errors.ErrUnsupported }
func (r *recorder) Spawn(string, []string) (Context, bool, error) {
	return Context{}, false, errors.ErrUnsupported
}

// inputAt takes "" for standard input.
func inputAt(path string) Channel {
	if path == "" {
		return Channel{}
	}
	return Channel{Via: ViaFile, Path: path}
}

// A guest issues system calls as a program would, with no processor.
type guest struct {
	*Kernel
	*recorder
	tb   testing.TB
	next uint64 // free space, on the stack
}

const testMemoryLimit = 64 << 20

func tryExec(tb testing.TB, cfg Config) (*guest, error) {
	tb.Helper()
	space, err := mem.New(testMemoryLimit)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(space.Close)
	g := &guest{recorder: &recorder{}, tb: tb, next: stackBottom}
	cfg.Host = g.recorder
	g.Kernel, err = Exec(space, new(x86.Regs), cfg)
	return g, err
}

func newGuest(tb testing.TB, cfg Config) *guest {
	tb.Helper()
	if cfg.Path == "" {
		cfg.Path = ordinaryProgram
	}
	g, err := tryExec(tb, cfg)
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

func (g *guest) alloc(size int) uint64 {
	addr := g.next
	g.next += uint64(size+wordSize) &^ (wordSize - 1)
	return addr
}

func (g *guest) str(text string) uint64 {
	addr := g.alloc(len(text))
	g.putBytes(addr, append([]byte(text), 0))
	return addr
}

func (g *guest) issue(number uint64, a ...uint64) (int64, Outcome) {
	var all args
	copy(all[:], a)
	for i, reg := range [...]x86.GPR{x86.RDI, x86.RSI, x86.RDX, x86.R10, x86.R8, x86.R9} {
		g.regs.GPR[reg] = all[i]
	}
	g.regs.GPR[x86.RAX] = number
	outcome := g.Syscall()
	return int64(g.regs.GPR[x86.RAX]), outcome
}

// must issues a call that has to succeed.
func (g *guest) must(number uint64, a ...uint64) uint64 {
	result, outcome := g.issue(number, a...)
	if outcome.Kind != Continue || result < 0 {
		g.tb.Helper()
		g.tb.Fatalf("%s: result %d, outcome %v", calls[number].name, result, outcome)
	}
	return uint64(result)
}

// readFile returns a file's first page, or the error that opening it gives.
func (g *guest) readFile(path string) (string, errno) {
	fd, _ := g.issue(unix.SYS_OPEN, g.str(path), unix.O_RDONLY)
	if fd < 0 {
		return "", errno(-fd)
	}
	buffer := g.alloc(mem.PageSize)
	n := g.must(unix.SYS_READ, uint64(fd), buffer, mem.PageSize)
	g.must(unix.SYS_CLOSE, uint64(fd))
	return string(g.view(span{buffer, n}, false)), 0
}

func (g *guest) writeFile(path, text string, flags uint64) {
	fd := g.must(unix.SYS_OPEN, g.str(path), unix.O_WRONLY|unix.O_CREAT|flags, 0o644)
	g.must(unix.SYS_WRITE, fd, g.str(text), uint64(len(text)))
	g.must(unix.SYS_CLOSE, fd)
}

func (g *guest) wantFile(path, want string) {
	g.tb.Helper()
	if got, err := g.readFile(path); err != 0 || got != want {
		g.tb.Errorf("%s holds %q (error %d), want %q", path, got, err, want)
	}
}

func (g *guest) wantError(path string, want errno) {
	g.tb.Helper()
	if _, err := g.readFile(path); err != want {
		g.tb.Errorf("opening %s gives %q, want %q", path, err, want)
	}
}
