package supervisor

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An engine counts up a heartbeat in the records while it is sound. Both sides count ticks
// and read no clock, so a campaign that is suspended as a whole, as by Ctrl-Z, is not taken for stuck.

// beatPeriod is a variable for the sake of tests.
var beatPeriod = 500 * time.Millisecond

const (
	// After stuckBeats without a beat, an engine is told to print its stacks and end. After lastBeats more it is killed.
	stuckBeats = 20
	lastBeats  = 4
)

// ExpectRuns makes the engine count as stuck if no machine runs for so long, until the returned function is called.
func (e *Engine) ExpectRuns(longestPause time.Duration) (done func()) {
	e.patience.Store(int64(longestPause / beatPeriod))
	return func() { e.patience.Store(0) }
}

func (e *Engine) beat() {
	var beats byte
	var idle int64
	for range time.Tick(beatPeriod) {
		patience := e.patience.Load()
		if idle++; e.ran.Swap(false) || patience == 0 {
			idle = 0
		}
		if idle <= patience {
			beats++
			_, _ = e.records.WriteAt([]byte{beats}, heartbeatAt) // the supervisor deals with an engine that cannot
		}
	}
}

// watchdog is the supervisor's side.
type watchdog struct {
	records *os.File
	last    [1]byte
	missed  int
}

// check is called once in each beatPeriod.
func (w *watchdog) check(engine *os.Process) {
	var now [1]byte
	_, _ = w.records.ReadAt(now[:], heartbeatAt) // the file is empty before the first beat
	if w.missed++; now != w.last && !w.fired() {
		w.last, w.missed = now, 0
	}
	// Sending fails only if the engine has ended already.
	switch w.missed {
	case stuckBeats:
		_ = engine.Signal(unix.SIGQUIT)
		_ = engine.Signal(unix.SIGCONT)
	case stuckBeats + lastBeats:
		_ = engine.Kill()
	}
}

func (w *watchdog) fired() bool { return w.missed >= stuckBeats }
