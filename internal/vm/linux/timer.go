package linux

import (
	"slices"

	"golang.org/x/sys/unix"
)

const maxTimers = 1024 // keeps a run that leaks timers from slowing down every system call

// A timer sends a signal at a time, and perhaps at intervals afterwards.
type timer struct {
	id       int32  // the interval timers of setitimer have negative ones
	origin   uint64 // of its clock
	expiry   uint64 // never, if it is not armed
	interval uint64
	signal   sentSignal // its number is 0 if the timer is silent
}

// timerSetting is struct itimerspec in nanoseconds.
type timerSetting struct{ interval, value uint64 }

func (k *Kernel) timer(id int32) *timer {
	for i := range k.timers {
		if k.timers[i].id == id {
			return &k.timers[i]
		}
	}
	return nil
}

// fireTimers sends the signals that are due.
func (k *Kernel) fireTimers() {
	for i := len(k.processes) - 1; i >= 0; i-- { // a signal may take its process off the list
		if p := k.processes[i]; len(p.timers) > 0 {
			k.as(p, k.fireOwnTimers)
		}
	}
}

func (k *Kernel) fireOwnTimers() {
	for i := range k.timers {
		t := &k.timers[i]
		if t.expiry > k.clock || k.ended {
			continue
		}
		if t.interval == 0 {
			t.expiry = never
		} else {
			t.expiry = k.after(t.interval - (k.clock-t.expiry)%t.interval)
		}
		if t.signal.number != 0 && !slices.Contains(k.pending, t.signal) {
			_ = k.send(t.signal) // a fatal signal has ended the process
		}
	}
}

// nextAlarm returns when a timer next sends a signal that some thread would notice.
func (p *process) nextAlarm() uint64 {
	next := uint64(never)
	for _, t := range p.timers {
		if t.signal.number != 0 && p.wouldNotice(t.signal) {
			next = min(next, t.expiry)
		}
	}
	return next
}

func (k *Kernel) settingOf(t *timer) timerSetting {
	if t.expiry == never {
		return timerSetting{}
	}
	return timerSetting{t.interval, max(k.remaining(t.expiry), microsecond)}
}

// arm changes a timer to a relative setting, and returns the one that it had.
func (k *Kernel) arm(t *timer, s timerSetting) timerSetting {
	old := k.settingOf(t)
	t.interval, t.expiry = s.interval, never
	if s.value != 0 {
		t.expiry = k.after(s.value)
	}
	return old
}

func settingFrom(interval, value unix.Timespec) (s timerSetting, err errno) {
	if s.interval, err = durationOf(interval); err == 0 {
		s.value, err = durationOf(value)
	}
	return s, err
}

func (s timerSetting) itimerval() unix.Itimerval {
	return unix.Itimerval{Interval: timevalOf(s.interval), Value: timevalOf(s.value)}
}

func (s timerSetting) itimerspec() unix.ItimerSpec {
	return unix.ItimerSpec{Interval: timespecOf(s.interval), Value: timespecOf(s.value)}
}

// intervalTimer returns one of the three timers of setitimer, or nil.
func (k *Kernel) intervalTimer(which int) *timer {
	signals := [...]unix.Signal{unix.ITIMER_REAL: unix.SIGALRM, unix.ITIMER_VIRTUAL: unix.SIGVTALRM, unix.ITIMER_PROF: unix.SIGPROF}
	if which < 0 || which >= len(signals) {
		return nil
	}
	id := ^int32(which)
	if k.timer(id) == nil {
		k.timers = append(k.timers, timer{id: id, expiry: never, signal: sentSignal{number: signals[which], code: fromKernel}})
	}
	return k.timer(id)
}

func (k *Kernel) sysAlarm(a args) (uint64, errno) {
	old := k.arm(k.intervalTimer(unix.ITIMER_REAL), timerSetting{value: uint64(uint32(a[0])) * second})
	if old.value == 0 {
		return 0, 0
	}
	return max((old.value+second/2)/second, 1), 0
}

func (k *Kernel) sysGetitimer(a args) (uint64, errno) {
	t := k.intervalTimer(a.int(0))
	if t == nil {
		return 0, unix.EINVAL
	}
	return 0, copyOut(k, a[1], k.settingOf(t).itimerval())
}

func (k *Kernel) sysSetitimer(a args) (uint64, errno) {
	v, err := copyIn[unix.Itimerval](k, a[1])
	if err != 0 && a[1] != 0 {
		return 0, err
	}
	s, err := settingFrom(
		unix.Timespec{Sec: v.Interval.Sec, Nsec: v.Interval.Usec * microsecond},
		unix.Timespec{Sec: v.Value.Sec, Nsec: v.Value.Usec * microsecond})
	t := k.intervalTimer(a.int(0))
	if err != 0 || t == nil {
		return 0, unix.EINVAL
	}
	return 0, copyOutOptional(k, a[2], k.arm(t, s).itimerval())
}

// sigevent is the start of struct sigevent.
type sigevent struct {
	value                  uint64
	signal, notify, thread int32
}

// Values of sigevent.notify.
const (
	notifyProcess = 0
	notifyNobody  = 1
	notifyThread  = 4
)

func (k *Kernel) sysTimerCreate(a args) (uint64, errno) {
	origin, err := clockOrigin(a.int(0))
	if err != 0 {
		return 0, err
	}
	if len(k.timers) >= maxTimers {
		return 0, k.refuse(unix.EAGAIN, "the program made more than the 1,024 timers that it may have")
	}
	var id int32
	for k.timer(id) != nil {
		id++
	}
	event := sigevent{value: uint64(id), signal: int32(unix.SIGALRM)}
	if a[1] != 0 {
		if event, err = copyIn[sigevent](k, a[1]); err != 0 {
			return 0, err
		}
	}
	s := sentSignal{number: unix.Signal(event.signal), code: fromTimer, sender: id, value: event.value}
	switch {
	case event.notify == notifyNobody:
		s.number = 0
	case !validSignal(s.number):
		return 0, unix.EINVAL
	case event.notify == notifyThread && k.threadByID(event.thread) != nil:
		s.thread = event.thread
	case event.notify != notifyProcess:
		return 0, unix.EINVAL
	}
	if err = copyOut(k, a[2], id); err == 0 {
		k.timers = append(k.timers, timer{id: id, origin: origin, expiry: never, signal: s})
	}
	return 0, err
}

// onTimer builds a call that acts on the POSIX timer that its first argument names.
func onTimer(do func(*Kernel, *timer, args) errno) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		t := k.timer(int32(a[0]))
		if t == nil || t.id < 0 {
			return 0, unix.EINVAL
		}
		return 0, do(k, t, a)
	}
}

func (k *Kernel) setTimer(t *timer, a args) errno {
	spec, err := copyIn[unix.ItimerSpec](k, a[2])
	if err != 0 {
		return err
	}
	s, err := settingFrom(spec.Interval, spec.Value)
	if err != 0 {
		return err
	}
	if a.int(1)&unix.TIMER_ABSTIME != 0 && s.value != 0 {
		s.value = max(k.remaining(sinceStart(s.value, t.origin)), 1)
	}
	return copyOutOptional(k, a[3], k.arm(t, s).itimerspec())
}

func (k *Kernel) getTimer(t *timer, a args) errno {
	return copyOut(k, a[1], k.settingOf(t).itimerspec())
}

func (k *Kernel) deleteTimer(t *timer, _ args) errno {
	id := t.id
	k.timers = slices.DeleteFunc(k.timers, func(t timer) bool { return t.id == id })
	return 0
}
