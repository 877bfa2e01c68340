// Package z3 puts questions about terms to Z3, a long-lived child process that speaks SMT-LIB 2.
package z3

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// grace is how long past a query's time limit Z3 may take to give up before it is killed. Some
// of its passes do not look at the clock.
const grace = 150 * time.Millisecond

// Solver owns at most one Z3 process, which it starts on the first query and again after any
// failure. It is for one goroutine at a time.
type Solver struct {
	program  string
	memoryMB int
	child    *process // nil when none runs
}

// idleMB is the most that Z3 may hold between queries. A new one takes about half of it.
const idleMB = 64

// New returns a Solver that runs program with at most memoryMB megabytes of heap.
func New(program string, memoryMB int) *Solver {
	return &Solver{program: program, memoryMB: memoryMB}
}

// Check looks for values of the free input bytes under which all facts hold; other bytes keep
// their current values. Running out of time gives Unknown. An error means that ctx ended, or
// that Z3 failed: either way the process is gone, and the next query gets a new one.
func (s *Solver) Check(ctx context.Context, facts []Fact, free func(offset int) bool, limit time.Duration) (Reply, error) {
	if s.child == nil {
		child, err := start(s.program, s.memoryMB)
		if err != nil {
			return Reply{}, fmt.Errorf("start Z3: %w", err)
		}
		s.child = child
	}
	reply, err := s.child.check(ctx, newScript(facts, free), limit)
	// Z3 gives little memory back, so one that has grown would hold it for good, and starve the next query.
	if err != nil || s.child.residentMB() > min(s.memoryMB/2, idleMB) {
		s.Close()
	}
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return reply, err
}

// Close ends the process, if one runs.
func (s *Solver) Close() {
	if s.child != nil {
		s.child.kill()
		s.child = nil
	}
}

type process struct {
	cmd      *exec.Cmd
	to, from *os.File
	replies  *bufio.Reader
	exited   chan struct{}
}

func start(program string, memoryMB int) (*process, error) {
	stdin, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(stdin)
	from, stdout, err := os.Pipe()
	if err != nil {
		closeAll(to)
		return nil, err
	}
	defer closeAll(stdout)

	cmd := exec.Command(program, "-in", "-smt2", "-memory:"+strconv.Itoa(memoryMB))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
	// A group of its own keeps the terminal's Ctrl-C away from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	p := &process{cmd: cmd, to: to, from: from, replies: bufio.NewReader(from), exited: make(chan struct{})}
	started := make(chan error)
	go p.supervise(started)
	if err := <-started; err != nil {
		closeAll(to, from)
		return nil, err
	}
	// Z3's own limit counts only what goes through its allocator; this one is the backstop, with
	// room for code and thread stacks. It fails only if the child has died, which the query reports.
	space := uint64(2*memoryMB+512) << 20
	_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_AS, &unix.Rlimit{Cur: space, Max: space}, nil)
	if _, err := to.WriteString(preamble); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// supervise starts the child and reaps it. Linux sends the parent-death signal when the thread
// that forked ends, so that thread is held for as long as the child lives.
func (p *process) supervise(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // an early exit shows as a broken pipe
	}
}

func (p *process) check(ctx context.Context, s *script, limit time.Duration) (Reply, error) {
	p.setDeadline(time.Now().Add(limit + grace))
	defer context.AfterFunc(ctx, func() { p.setDeadline(time.Now()) })()

	text, err := p.ask(s.question(limit))
	if err != nil {
		return Reply{}, err
	}
	verdict, err := parseVerdict(text)
	if err != nil || verdict != Sat || len(s.offsets) == 0 {
		return Reply{Verdict: verdict}, err
	}
	if text, err = p.ask(s.modelRequest()); err != nil {
		return Reply{}, err
	}
	model, err := parseModel(text)
	return Reply{Verdict: Sat, Model: model}, err
}

func (p *process) ask(commands []byte) (string, error) {
	_, err := p.to.Write(commands)
	var text string
	if err == nil {
		text, err = readReply(p.replies)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "", errors.New("no reply from Z3 within its time limit")
	case err != nil:
		return "", fmt.Errorf("lost contact with Z3: %w", err)
	}
	return text, nil
}

// setDeadline can fail only on a closed pipe, where there is nothing left to wait for.
func (p *process) setDeadline(t time.Time) {
	_ = p.to.SetDeadline(t)
	_ = p.from.SetDeadline(t)
}

// residentMB returns 0 when the size cannot be read.
func (p *process) residentMB() int {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	fields := strings.Fields(string(statm))
	if len(fields) < 2 {
		return 0
	}
	pages, _ := strconv.Atoi(fields[1])
	return pages * os.Getpagesize() >> 20
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited already
	<-p.exited
	closeAll(p.to, p.from)
}

// closeAll closes pipe ends, which hold no data that could be lost.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
