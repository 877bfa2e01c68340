package linux

import (
	"math"

	"golang.org/x/sys/unix"
)

// Time is counted in nanoseconds.
const (
	microsecond = 1000
	millisecond = 1000 * microsecond
	second      = 1000 * millisecond

	// tick is how far the clock moves with each system call, so that a loop which polls the time ends soon.
	tick = 10 * microsecond
	// timeSlice is how far it moves when a thread has used up its turn.
	timeSlice = millisecond
	// never is later than any time that the clock shows.
	never = math.MaxInt64

	// startTime is the date at which every run starts, in May 2033: later than the host's files,
	// which some programs check, and still within a 32-bit time_t.
	startTime = 2_000_000_000 * second
	// startUptime keeps the monotonic clock away from zero, since programs subtract from it.
	startUptime = 100_000 * second

	clockTicksPerSecond = 100 // USER_HZ
)

// Now returns the monotonic clock in nanoseconds. Each reading is later than the one before.
func (k *Kernel) Now() uint64 {
	k.clock += tick
	return startUptime + k.clock
}

func (k *Kernel) wallTime() unix.Timespec { return timespecOf(startTime + k.clock) }

// clockOrigin returns what a clock showed when the process started.
func clockOrigin(id int) (uint64, errno) {
	switch id {
	case unix.CLOCK_REALTIME, unix.CLOCK_REALTIME_COARSE, unix.CLOCK_REALTIME_ALARM, unix.CLOCK_TAI:
		return startTime, 0
	case unix.CLOCK_MONOTONIC, unix.CLOCK_MONOTONIC_RAW, unix.CLOCK_MONOTONIC_COARSE, unix.CLOCK_BOOTTIME, unix.CLOCK_BOOTTIME_ALARM:
		return startUptime, 0
	case unix.CLOCK_PROCESS_CPUTIME_ID, unix.CLOCK_THREAD_CPUTIME_ID:
		return 0, 0
	}
	if id < 0 { // the processor time of a process or thread given by its id
		return 0, 0
	}
	return 0, unix.EINVAL
}

func timespecOf(t uint64) unix.Timespec {
	return unix.Timespec{Sec: int64(t / second), Nsec: int64(t % second)}
}

func timevalOf(t uint64) unix.Timeval {
	return unix.Timeval{Sec: int64(t / second), Usec: int64(t % second / microsecond)}
}

// durationOf converts a time from the guest; one too large to count is never.
func durationOf(t unix.Timespec) (uint64, errno) {
	switch {
	case t.Sec < 0 || t.Nsec < 0 || t.Nsec >= second:
		return 0, unix.EINVAL
	case t.Sec >= never/second:
		return never, 0
	}
	return uint64(t.Sec*second + t.Nsec), 0
}

func (k *Kernel) durationAt(addr uint64) (uint64, errno) {
	t, err := copyIn[unix.Timespec](k, addr)
	if err != 0 {
		return 0, err
	}
	return durationOf(t)
}

// after returns the time that lies a duration ahead.
func (k *Kernel) after(duration uint64) uint64 { return min(k.clock+duration, never) }

// sinceStart converts a reading of the clock with this origin to the kernel's own time.
func sinceStart(reading, origin uint64) uint64 {
	if reading == never {
		return never
	}
	return reading - min(reading, origin)
}

func (k *Kernel) remaining(deadline uint64) uint64 { return deadline - min(deadline, k.clock) }

// deadlineAfter is after for the timeout of a call, which counts from when the call was first issued.
func (k *Kernel) deadlineAfter(duration uint64) uint64 {
	if w := &k.thread().wait; w.inCall {
		return w.deadline
	}
	return k.after(duration)
}

// timeoutAt returns the deadline for an optional relative struct timespec.
func (k *Kernel) timeoutAt(addr uint64) (uint64, errno) {
	if addr == 0 {
		return never, 0
	}
	duration, err := k.durationAt(addr)
	return k.deadlineAfter(duration), err
}

func (k *Kernel) sysClockGettime(a args) (uint64, errno) {
	origin, err := clockOrigin(a.int(0))
	if err != 0 {
		return 0, err
	}
	return 0, copyOut(k, a[1], timespecOf(origin+k.clock))
}

func (k *Kernel) sysClockGetres(a args) (uint64, errno) {
	if _, err := clockOrigin(a.int(0)); err != 0 {
		return 0, err
	}
	return 0, copyOutOptional(k, a[1], timespecOf(1))
}

func (k *Kernel) sysGettimeofday(a args) (uint64, errno) {
	if err := copyOutOptional(k, a[0], timevalOf(startTime+k.clock)); err != 0 {
		return 0, err
	}
	return 0, copyOutOptional(k, a[1], [2]int32{}) // struct timezone, for UTC
}

func (k *Kernel) sysTime(a args) (uint64, errno) {
	now := k.wallTime().Sec
	return uint64(now), copyOutOptional(k, a[0], now)
}

func (k *Kernel) sysTimes(a args) (uint64, errno) {
	const unit = second / clockTicksPerSecond
	return (startUptime + k.clock) / unit, copyOutOptional(k, a[0], unix.Tms{Utime: int64(k.clock / unit)})
}

func (k *Kernel) sysGetrusage(a args) (uint64, errno) {
	switch a.int(0) {
	case unix.RUSAGE_SELF, unix.RUSAGE_THREAD:
		return 0, copyOut(k, a[1], unix.Rusage{Utime: timevalOf(k.clock)})
	case unix.RUSAGE_CHILDREN:
		return 0, copyOut(k, a[1], unix.Rusage{})
	}
	return 0, unix.EINVAL
}

func (k *Kernel) sysNanosleep(a args) (uint64, errno) {
	return k.sysClockNanosleep(args{unix.CLOCK_MONOTONIC, 0, a[0], a[1]})
}

func (k *Kernel) sysClockNanosleep(a args) (uint64, errno) {
	origin, err := clockOrigin(a.int(0))
	if err != 0 {
		return 0, err
	}
	t, err := k.durationAt(a[2])
	if err != 0 {
		return 0, err
	}
	deadline, remainderAddr := k.deadlineAfter(t), a[3]
	if a.int(1)&unix.TIMER_ABSTIME != 0 {
		deadline, remainderAddr = sinceStart(t, origin), 0
	}
	k.thread().wait.timed = true
	switch err = k.block(deadline); {
	case err == unix.ETIMEDOUT:
		return 0, 0
	case err == unix.EINTR && copyOutOptional(k, remainderAddr, timespecOf(k.remaining(deadline))) != 0:
		return 0, unix.EFAULT
	}
	return 0, err
}
