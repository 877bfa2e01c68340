// Package timeline moves about in one run of a program. Runs are deterministic, so going back is running again up to an earlier time.
package timeline

import (
	"cmp"
	"errors"
	"iter"

	"symfuzz/internal/vm"
)

// Timeline is a run that stands still before one of its instructions. It is for one goroutine.
type Timeline struct {
	// Stops and Watchpoints interrupt Advance.
	Stops       []uint64
	Watchpoints []vm.Watchpoint

	config  vm.Config
	input   []byte
	machine *vm.Machine
	started bool // the machine has its snapshot, or has ended without one
	// The run is a coroutine, which the machine's monitor suspends. These are nil unless it is under way.
	resume  func() (struct{}, bool)
	abandon func()
	monitor func(*vm.Machine) bool
	err     error
}

// New returns a timeline of runs on an Exact machine. It starts none yet.
func New(config vm.Config) *Timeline {
	t := &Timeline{config: config}
	t.config.Clocked, t.config.Checks = true, config.Checks&^vm.CheckHangs
	t.config.Monitor = func(m *vm.Machine) bool { return t.monitor == nil || t.monitor(m) }
	return t
}

// SetInput chooses the run.
func (t *Timeline) SetInput(input []byte) {
	t.leave()
	t.input = input
}

// Close releases the machine.
func (t *Timeline) Close() {
	if t.leave(); t.started {
		t.machine.Close()
	}
	t.machine, t.started = nil, false
}

func (t *Timeline) leave() {
	if t.abandon != nil {
		t.abandon()
	}
	t.resume, t.abandon = nil, nil
}

// Machine returns the one that stands at Now. Seek may replace it.
func (t *Timeline) Machine() *vm.Machine { return t.machine }

// Now returns the time at which the run stands.
func (t *Timeline) Now() uint64 { return t.machine.Now() }

// Restart returns the earliest time that Seek gets back to without starting the program anew, or vm.Never.
func (t *Timeline) Restart() uint64 {
	if !t.started {
		return vm.Never
	}
	return t.machine.SnapshotTime()
}

// start makes the machine. The clock on the wall means nothing to a run that is stopped, so there is no time limit.
func (t *Timeline) start() (ok bool) {
	if !t.started {
		config := t.config
		config.Timeout = 0
		t.machine, t.err = vm.New(config)
		t.started = t.err == nil
	}
	return t.started
}

func (t *Timeline) run(yield func(struct{}) bool) {
	goOn := true
	t.monitor = func(m *vm.Machine) bool {
		t.machine = m
		goOn = goOn && yield(struct{}{})
		return goOn
	}
	defer func() { t.monitor = nil }()
	if t.start() && goOn {
		t.machine.Run(t.input)
	}
}

// ErrEnded says that the run ends before a time.
var ErrEnded = errors.New("the run ends before the program gets there")

// Seek moves to a time, or to the first after it at which the program is loaded and runs.
func (t *Timeline) Seek(time uint64) error {
	if t.resume == nil || time < t.Now() {
		if t.leave(); time < t.Restart() {
			t.Close()
		}
		t.resume, t.abandon = iter.Pull(t.run)
		if !t.next() {
			return cmp.Or(t.err, ErrEnded)
		}
	}
	for t.Now() < time {
		if !t.advance(time, nil, nil) {
			return ErrEnded
		}
	}
	return nil
}

// Advance runs until a time, a stop or an access to a watchpoint. It reports false if the run has ended, and then only Seek can go on.
func (t *Timeline) Advance(until uint64) bool { return t.advance(until, t.Stops, t.Watchpoints) }

func (t *Timeline) advance(until uint64, stops []uint64, watchpoints []vm.Watchpoint) bool {
	t.machine.SetStops(stops)
	t.machine.SetWatchpoints(watchpoints)
	t.machine.SetAlarm(until)
	return t.next()
}

func (t *Timeline) next() bool {
	_, stands := t.resume()
	if !stands {
		t.leave()
	}
	return stands
}
