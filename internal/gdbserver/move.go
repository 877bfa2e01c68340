package gdbserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/timeline"
	"symfuzz/internal/vm"
)

// GDB's own numbers for signals.
const sigNone, sigInt, sigIll, sigTrap, sigAbrt, sigFPE, sigKill, sigBus, sigSEGV = 0, 2, 4, 5, 6, 8, 9, 10, 11

// slice is how many instructions run between two looks for a Ctrl-C.
const slice = 1 << 24

// findingStop is a finding with its times.
type findingStop struct {
	*finding.Finding
	timeline.Moments
}

func (f findingStop) signal() int {
	if signal, ok := map[vm.Kind]int{vm.FPE: sigFPE, vm.ILL: sigIll, vm.BUS: sigBus}[f.Kind]; ok {
		return signal
	} else if errkind.BadAccess.Admits(string(f.Kind), f.Addr) {
		return sigSEGV
	}
	return sigAbrt
}

func (s *server) stopReply(signal int, reason string) string {
	return fmt.Sprintf("T%02x%sthread:%x;", signal, reason, s.running())
}

// examine finds the times of the findings, and comes back.
func (s *server) examine() error {
	t, now := s.timeline, s.timeline.Now()
	findings, err := s.Examine()
	if s.examined = true; err != nil {
		return err
	}
	for _, f := range findings {
		moments, err := t.Find(f)
		if err == nil {
			err = t.SeekCall(moments.Error)
		}
		if err != nil {
			s.print(fmt.Sprintf("note: GDB will not stop at the %s: %s\n", report.Headline(f), report.EscapeLines(err.Error())))
			continue
		}
		moments.Error = t.Now()
		s.findings = append(s.findings, findingStop{f, moments})
	}
	return t.Seek(now)
}

// move carries out a request to go on, and returns the stop reply. Signals are ignored, since the run is what it is.
func (s *server) move(name, actions string) (string, error) {
	if !s.examined {
		if err := s.examine(); err != nil {
			return "", err
		}
	}
	switch thread := cmp.Or(s.stepped, s.running()); name {
	case "bc":
		return s.backward(0)
	case "bs":
		return s.backward(thread)
	case "s", "S":
		return s.forward(thread, false)
	case "vCont":
		for action := range strings.SplitSeq(actions, ";") {
			if kind, id, _ := strings.Cut(action, ":"); strings.HasPrefix(strings.ToLower(kind), "s") {
				return s.forward(cmp.Or(threadID(id), s.running()), action != actions)
			}
		}
	}
	return s.forward(0, true)
}

// forward runs until something stops it, or until a thread, unless that is 0, has run one instruction. Other threads run as they did in any case.
func (s *server) forward(thread int32, heedsBreakpoints bool) (string, error) {
	t := s.timeline
	for hasStepped := false; t.Now() < s.end; {
		before := t.Now()
		until := before + slice
		for _, f := range s.findings {
			if f.Error > before {
				until = min(until, f.Error)
			}
		}
		if thread != 0 {
			until, hasStepped = before+1, hasStepped || s.running() == thread
		}
		s.printing = true
		stands := t.Advance(until)
		if s.printing, s.printedUpTo = false, max(s.printedUpTo, t.Now()); !stands {
			return s.ended(before)
		}
		if reply := s.announceFindings(); reply != "" {
			return reply, nil
		}
		switch _, alive := s.thread(thread); {
		case s.watchReason() != "":
			return s.stopReply(sigTrap, s.watchReason()), nil
		case hasStepped && (s.running() == thread || !alive):
			return s.stopReply(sigTrap, ""), nil
		case heedsBreakpoints && s.atBreakpoint():
			return s.stopReply(sigTrap, "swbreak:;"), nil
		case s.interrupted.Load():
			return s.stopReply(sigInt, ""), nil
		}
	}
	return s.stopReply(sigTrap, "replaylog:end;"), nil
}

// announceFindings returns the stop reply for those that are now, or "".
func (s *server) announceFindings() (reply string) {
	for _, f := range s.findings {
		if f.Error == s.timeline.Now() {
			var text strings.Builder
			report.Finding(&text, f.Finding)
			s.print(text.String())
			reply = s.stopReply(f.signal(), "")
		}
	}
	return reply
}

// ended lets a run with no finding exit. Any other stays at its last instruction, so that GDB can still go back.
func (s *server) ended(lastSeen uint64) (string, error) {
	t := s.timeline
	switch result := t.Machine().Result(); {
	case result.End == vm.Failed:
		s.print("note: the run cannot go on: " + report.EscapeLines(result.Failure.Error()) + "\n")
	case result.End == vm.Exited && s.findings == nil:
		return fmt.Sprintf("W%02x", byte(result.Status)), nil
	}
	if s.printedUpTo++; t.Seek(t.Now()) != nil { // it may have ended in another program
		if err := t.Seek(lastSeen); err != nil {
			return "", err
		}
	}
	s.end = t.Now()
	return s.stopReply(sigTrap, "replaylog:end;"), nil
}

func (s *server) atBreakpoint() bool {
	return slices.Contains(s.timeline.Stops, s.timeline.Machine().Regs().RIP)
}

// watchReason is "" unless the instruction that has just run has hit a watchpoint.
func (s *server) watchReason() string {
	switch w := s.timeline.Machine().WatchHit(); {
	case w == nil:
		return ""
	case w.Read && w.Write:
		return fmt.Sprintf("awatch:%x;", w.Addr)
	case w.Read:
		return fmt.Sprintf("rwatch:%x;", w.Addr)
	default:
		return fmt.Sprintf("watch:%x;", w.Addr)
	}
}

// event is a time at which going backward would stop.
type event struct {
	time   uint64 // 0 for none
	reason string
}

// backward goes to the last event before now: an instruction of a thread, or with 0 a breakpoint or a watchpoint.
func (s *server) backward(thread int32) (string, error) {
	t, now := s.timeline, s.timeline.Now()
	if thread == 0 && !s.hasUserPoints() {
		if time, what := s.lastObjectEvent(); time >= s.start {
			s.print(what + "\n")
			err := t.SeekCall(time)
			return s.stopReply(sigNone, ""), err
		}
	}
	// A step mostly needs only the instruction before. Otherwise the part after the snapshot is cheaper to run again than start-up.
	width := uint64(1)
	for to := now; to > s.start; width *= 16 {
		from := max(to-min(to, width), s.start)
		if thread == 0 {
			if from = s.start; t.Restart() < to {
				from = max(from, t.Restart())
			}
		}
		last, err := s.lastEvent(from, to, thread)
		switch {
		case err != nil:
			return "", err
		case s.interrupted.Load():
			err := t.Seek(now)
			return s.stopReply(sigInt, ""), err
		case last.time != 0:
			err := t.Seek(last.time)
			return s.stopReply(sigTrap, last.reason), err
		}
		to = from
	}
	err := t.Seek(s.start)
	return s.stopReply(sigTrap, "replaylog:begin;"), err
}

// lastEvent runs from one time up to another.
func (s *server) lastEvent(from, to uint64, thread int32) (last event, err error) {
	t := s.timeline
	for err = t.Seek(from); err == nil && t.Now() < to && !s.interrupted.Load(); {
		until := min(to, t.Now()+slice)
		if thread != 0 {
			if until = t.Now() + 1; s.running() == thread {
				last = event{time: t.Now()}
			}
		} else if s.atBreakpoint() {
			last = event{t.Now(), "swbreak:;"}
		}
		if !t.Advance(until) {
			return last, timeline.ErrEnded
		}
		if reason := s.watchReason(); reason != "" && (thread == 0 || last.time == t.Now()-1) {
			last = event{t.Now() - 1, reason}
		}
	}
	return last, err
}

// hasUserPoints leaves out the breakpoints with which GDB follows the loader.
func (s *server) hasUserPoints() bool {
	return len(s.timeline.Watchpoints) > 0 || slices.ContainsFunc(s.timeline.Stops, func(addr uint64) bool {
		at, ok := s.timeline.Machine().Locate(addr)
		return !ok || !isLoader(at.Module) && !strings.HasPrefix(at.Module.Symbolize(at.Addr)[0].Function, "_dl_")
	})
}

// lastObjectEvent returns the last free or allocation before now of an object that a finding from now on concerns, or the time 0.
func (s *server) lastObjectEvent() (time uint64, what string) {
	now := s.timeline.Now()
	for _, f := range s.findings {
		for verb, when := range map[string]uint64{"freed": f.Free, "allocated": f.Allocation} {
			if f.Error >= now && time < when && when < now {
				time, what = when, fmt.Sprintf("The %d-byte object at %#x is %s here.", f.Object.Size, f.Object.Addr, verb)
			}
		}
	}
	return time, what
}
