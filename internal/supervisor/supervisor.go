// Package supervisor runs a campaign in a child process, the engine, and starts another if that one dies or is stuck.
// Go cannot recover from a fatal error, and no process can from the kernel's out-of-memory killer.
//
// The engine is the same executable with the same arguments. It has the terminal to itself, and the
// two share only memory, in which the engine records its inputs and its heartbeat.
package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// echoTime is how soon after the first a signal counts as the same request. timeout(1) sends
// its signal to the process, and then to the whole group.
const echoTime = 250 * time.Millisecond

// signalStatus plus a signal's number is how a shell reports a process that the signal ended.
const signalStatus = 128

// Briefing is what an engine is told.
type Briefing struct {
	Start      time.Time // when the user started the campaign
	Execs      uint64    // the runs that the folder had counted by then
	Restarts   int
	Avoid      [][]byte // inputs that earlier engines died on
	NoSolver   bool
	Supervisor int // its process id
}

// Death describes an engine that ended without finishing its work.
type Death struct {
	Cause    string // one line
	Trace    string // what Go's runtime printed, if anything
	Suspects [][]byte
	Lived    time.Duration
	Stopping bool // the user had asked for the campaign to stop
}

// Run runs engines until one finishes, and returns its exit status. After each death it calls mourn,
// which prepares the briefing of the next engine, or returns an error to give up.
func Run(briefing Briefing, mourn func(Death, *Briefing) error) (status int, err error) {
	// Linux sends the parent-death signal when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := supervisor{signals: make(chan os.Signal, 1)}
	signal.Notify(s.signals, StopSignals()...)
	defer signal.Stop(s.signals)
	briefing.Supervisor = os.Getpid()
	for ; ; briefing.Restarts++ {
		status, death, err := s.runEngine(briefing)
		if err != nil {
			return 0, fmt.Errorf("cannot run the engine's process: %w", err)
		}
		if death == nil {
			return status, nil
		}
		if err := mourn(*death, &briefing); err != nil {
			return 0, err
		}
	}
}

// StopSignals returns the signals that ask a campaign to save its state and end.
func StopSignals() []os.Signal {
	if signal.Ignored(unix.SIGHUP) { // as under nohup
		return []os.Signal{unix.SIGINT, unix.SIGTERM}
	}
	return []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP}
}

type supervisor struct {
	signals chan os.Signal
	asked   time.Time // when the user first asked to stop
}

func (s *supervisor) runEngine(briefing Briefing) (status int, death *Death, err error) {
	files, err := newChannels()
	if err != nil {
		return 0, nil, err
	}
	defer files.close()
	if err := json.NewEncoder(files.briefing).Encode(briefing); err != nil {
		return 0, nil, err
	}
	if _, err := files.briefing.Seek(0, io.SeekStart); err != nil {
		return 0, nil, err
	}
	// This path holds even after an upgrade has replaced the file.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: os.Args, Env: append(os.Environ(), files.variable()),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: files.trace,
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL},
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}
	dog := watchdog{records: files.records}
	insisted, err := s.wait(cmd, &dog)
	if err != nil {
		return 0, nil, err
	}
	end := cmd.ProcessState.Sys().(syscall.WaitStatus)
	finished, suspects, err := readRecords(files.records)
	switch {
	case err != nil:
		return 0, nil, err
	case finished && end.Exited():
		return end.ExitStatus(), nil, nil
	case insisted != 0:
		return signalStatus + int(insisted), nil, nil
	case end.Signaled() && isRequest(end.Signal()):
		return signalStatus + int(end.Signal()), nil, nil
	}
	trace := readTrace(files.trace)
	death = &Death{Cause: cause(end, trace), Trace: trace, Suspects: suspects, Lived: time.Since(start), Stopping: !s.asked.IsZero()}
	if dog.fired() {
		death.Cause = "it was stuck, and was ended"
	}
	return 0, death, nil
}

// wait passes on a request to stop. At a second one it kills the engine, and returns that signal.
func (s *supervisor) wait(cmd *exec.Cmd, dog *watchdog) (insisted syscall.Signal, err error) {
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for beats := time.Tick(beatPeriod); ; {
		select {
		case <-beats:
			dog.check(cmd.Process)
		case err := <-ended:
			if _, exited := errors.AsType[*exec.ExitError](err); exited {
				err = nil
			}
			return insisted, err
		case received := <-s.signals:
			// Sending fails only if the engine has ended already.
			if s.asked.IsZero() {
				s.asked = time.Now()
				_ = cmd.Process.Signal(received)
				_ = cmd.Process.Signal(unix.SIGCONT)
			} else if time.Since(s.asked) > echoTime {
				insisted = received.(syscall.Signal)
				_ = cmd.Process.Kill()
			}
		}
	}
}

// isRequest reports whether a signal comes from the user or the end of a pipeline, and not from a fault.
func isRequest(s syscall.Signal) bool {
	return s == unix.SIGINT || s == unix.SIGTERM || s == unix.SIGHUP || s == unix.SIGPIPE
}
