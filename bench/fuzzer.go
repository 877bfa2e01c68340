package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/technique"
)

// stopGrace is how long a fuzzer may take to end.
const stopGrace = 10 * time.Second

// SymFuzz's exit statuses.
const (
	hasFindings = 1
	cannotRun   = 2
)

// shelf is a folder of inputs.
type shelf string

const (
	seedShelf  shelf = "seeds"
	queueShelf shelf = "queue"
	crashShelf shelf = "crashes"
)

// fuzzer is a fuzzer's process and its folder.
type fuzzer struct {
	cmd    *exec.Cmd
	dir    string
	litter string
	tool   tool

	began time.Time
	// exited is closed once the process has ended, and ended is set. It is not reaped until stop,
	// so until then the processor time of this process's children is that of the judges.
	exited chan struct{}
	ended  time.Time
}

func (f *fuzzer) seeds() string    { return filepath.Join(f.dir, string(seedShelf)) }
func (f *fuzzer) instance() string { return filepath.Join(f.dir, "out", "default") }
func (f *fuzzer) log() string      { return filepath.Join(f.dir, "log") }

func (f *fuzzer) shelf(name shelf) string { return filepath.Join(f.instance(), string(name)) }

func (f *fuzzer) start() error {
	log, err := os.Create(f.log())
	if err != nil {
		return err
	}
	defer log.Close()
	// The program may write files, under any name.
	if f.cmd.Dir, err = os.MkdirTemp(f.dir, "work"); err != nil {
		return err
	}
	f.cmd.Stdout, f.cmd.Stderr = log, log
	f.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	f.began = time.Now()
	if err := f.cmd.Start(); err != nil {
		return commandError(f.cmd, err, nil)
	}
	f.exited = make(chan struct{})
	go func() {
		for errors.Is(unix.Waitid(unix.P_PID, f.cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
		f.ended = time.Now()
		close(f.exited)
	}()
	return nil
}

func (f *fuzzer) running() bool {
	select {
	case <-f.exited:
		return false
	default:
		return true
	}
}

// interrupt asks the process to end, and gives it time to save what it knows.
func (f *fuzzer) interrupt() {
	if f.cmd.Process.Signal(os.Interrupt) == nil {
		select {
		case <-f.exited:
		case <-time.After(stopGrace):
		}
	}
}

// stop ends the process if it runs, and reaps it.
func (f *fuzzer) stop() {
	if f.exited == nil || f.cmd.ProcessState != nil {
		return
	}
	if f.tool.isAFL() { // or it would leave its shared memory behind
		f.interrupt()
	}
	_ = unix.Kill(-f.cmd.Process.Pid, unix.SIGKILL) // the group may be gone
	<-f.exited
	_ = f.cmd.Wait() // checkEnding looks at the status
}

// checkEnding returns an error unless a fuzzer that ended by itself did so because its time was up.
func (f *fuzzer) checkEnding(limit time.Duration) error {
	f.stop()
	status, took := f.cmd.ProcessState.ExitCode(), f.ended.Sub(f.began)
	if took >= limit && (status == 0 || status == hasFindings && !f.tool.isAFL()) {
		return nil
	}
	log, _ := os.ReadFile(f.log())
	return commandError(f.cmd, fmt.Errorf("%v after %.1f s", f.cmd.ProcessState, took.Seconds()), log)
}

// discard stops the fuzzer, and removes its folder and the files that the program left meanwhile.
func (f *fuzzer) discard() {
	f.stop()
	os.RemoveAll(f.dir)
	litter, _ := filepath.Glob(f.litter)
	for _, path := range litter {
		if info, err := os.Lstat(path); err == nil && f.exited != nil && info.ModTime().After(f.began) {
			os.Remove(path)
		}
	}
}

// inputs lists the files on one of the fuzzer's shelves, which may not exist yet.
func (f *fuzzer) inputs(from shelf) (paths []string) {
	dir, prefix := f.shelf(from), "id:"
	if f.tool.isLibFuzzer() {
		prefix = map[shelf]string{crashShelf: "crash-"}[from] // its timeouts lie beside its crashes
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths
}

// outcome returns what the outcomes of all campaigns have.
func (f *fuzzer) outcome() outcome {
	const kept = 32 << 10
	log, _ := os.ReadFile(f.log()) // there is none if the seed settled the trial
	incidents, _ := os.ReadDir(filepath.Join(f.instance(), "incidents"))
	return outcome{Record: results.Record{Command: f.cmd.Args, Incidents: len(incidents)}, log: log[max(0, len(log)-kept):]}
}

// stats returns the whole numbers in fuzzer_stats.
func (f *fuzzer) stats() (map[string]uint64, error) {
	text, err := os.ReadFile(filepath.Join(f.instance(), "fuzzer_stats"))
	figures := map[string]uint64{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		if n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64); err == nil {
			figures[strings.TrimSpace(key)] = n
		}
	}
	return figures, err
}

// summary has only the fields of summary.json that the benchmark needs, so that any release can be measured.
type summary struct {
	Targets []struct {
		Exposed *float64 `json:"exposed_s"`
	}
	Techniques map[string]technique.Counts
}

// summary returns SymFuzz's latest, which is empty if it has written none.
func (f *fuzzer) summary() (s summary, err error) {
	text, err := os.ReadFile(filepath.Join(f.instance(), "summary.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, fmt.Errorf("cannot read SymFuzz's summary: %w", err)
	}
	return s, nil
}
