package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"symfuzz/internal/testprog"

	"golang.org/x/sys/unix"
)

// fateVariable tells the test binary, when it is an engine, how to end.
const fateVariable = "FATE"

// finishStatus is also that of a panic.
const finishStatus = 2

func TestMain(m *testing.M) {
	beatPeriod = 100 * time.Millisecond
	engine, err := Attach()
	switch {
	case err != nil:
		panic(err)
	case engine != nil:
		work(engine, os.Getenv(fateVariable))
		must(engine.Finish())
		os.Exit(finishStatus)
	}
	os.Exit(m.Run())
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// work has one worker on a harmless input, and another that meets its fate on the input "fatal".
func work(engine *Engine, fate string) {
	if _, leaked := os.LookupEnv(variable); leaked {
		panic("the program under test would see the supervisor's variable")
	}
	other, err1 := engine.Recorder()
	ours, err2 := engine.Recorder()
	shared, err3 := engine.SharedRecorder()
	must(errors.Join(err1, err2, err3))
	must(shared.Begin([]byte("examined")))
	shared.End()
	must(other.Begin(fmt.Append(nil, "harmless ", engine.Restarts)))
	must(ours.Begin([]byte("an earlier and longer input")))
	var worker sync.WaitGroup
	if fate == "idle" {
		defer engine.ExpectRuns(beatPeriod)()
	}
	worker.Go(func() {
		ours.Guard(func() {
			if err := ours.Begin([]byte("fatal")); !errors.Is(err, ErrAvoided) {
				meet(fate)
			}
		})
	})
	worker.Wait()
}

func meet(fate string) {
	switch fate {
	case "panic":
		panic("planted")
	case "idle":
		time.Sleep(time.Hour)
	case "overflow":
		debug.SetMaxStack(1 << 16)
		meet(fate)
	default:
		must(unix.Kill(os.Getpid(), unix.SignalNum(fate)))
		select {}
	}
}

func TestDeaths(t *testing.T) {
	for _, test := range []struct {
		fate, cause string
		suspects    []string
	}{
		{"panic", "panic: planted", []string{"fatal"}},
		{"overflow", "fatal error: stack overflow", []string{"harmless 0", "fatal"}},
		{"SIGKILL", "lack of memory", []string{"harmless 0", "fatal"}},
		{"SIGSTOP", "stuck", []string{"harmless 0", "fatal"}},
		{"idle", "stuck", []string{"harmless 0", "fatal"}},
	} {
		t.Run(test.fate, func(t *testing.T) {
			if test.cause == "stuck" {
				testprog.Slow(t)
			}
			t.Setenv(fateVariable, test.fate)
			var deaths []Death
			status, err := Run(Briefing{}, func(death Death, next *Briefing) error {
				if deaths, next.Avoid = append(deaths, death), death.Suspects; len(deaths) > 1 {
					return errors.New("it died again: " + death.Trace)
				}
				return nil
			})
			if err != nil || status != finishStatus || len(deaths) != 1 {
				t.Fatalf("status %d after %d deaths, %v", status, len(deaths), err)
			}
			death := deaths[0]
			same := func(input []byte, want string) bool { return string(input) == want }
			if !strings.Contains(death.Cause, test.cause) || !slices.EqualFunc(death.Suspects, test.suspects, same) {
				t.Errorf("died of %q on %q", death.Cause, death.Suspects)
			}
			if test.cause == "stuck" {
				if !strings.Contains(death.Trace, "supervisor.meet") {
					t.Errorf("the diagnosis does not show where it was:\n%s", death.Trace)
				}
			} else if death.Within("supervisor") != (test.fate != "SIGKILL") || death.Within("symex") {
				t.Errorf("the wrong package is blamed for\n%s", death.Trace)
			}
		})
	}
}

func TestRequestToEndIsNoDeath(t *testing.T) {
	t.Setenv(fateVariable, "SIGTERM")
	status, err := Run(Briefing{}, func(death Death, _ *Briefing) error { return errors.New(death.Cause) })
	if err != nil || status != signalStatus+int(unix.SIGTERM) {
		t.Errorf("status %d, %v", status, err)
	}
}

func BenchmarkRecord(b *testing.B) {
	records, err := memoryFile("records", unix.MFD_CLOEXEC)
	must(err)
	defer records.Close()
	recorder, err := (&Engine{records: records}).Recorder()
	must(err)
	input := make([]byte, 1024)
	for b.Loop() {
		must(recorder.Begin(input))
		recorder.End()
	}
}
