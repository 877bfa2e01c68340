package linux

import "slices"

const (
	// maxIdleTime is a century: a sleep that ends later is for ever, and the clocks stay far from overflowing.
	maxIdleTime = 100 * 365 * 24 * 3600 * second
	// patience is how many sleeps of the guest may pass before it counts as doing nothing more. A server's timers never end.
	patience = 64
)

// wakePollers makes the threads that may be waiting for a descriptor, a signal or a child look again.
func (k *Kernel) wakePollers() {
	for _, p := range k.processes {
		for i := range p.threads {
			if w := &p.threads[i].wait; w.futex == 0 && !w.timed {
				w.asleep = false
			}
		}
	}
}

func (k *Kernel) runnable(p *process, t *thread) bool {
	return !p.ended && t.vfork.child == 0 && (!t.wait.asleep || k.clock >= t.wait.deadline || p.nextSignal(t) >= 0)
}

func (k *Kernel) switchTo(p *process, index int) {
	if p == k.process && index == p.current {
		return
	}
	if k.thread().regs = *k.regs; p != k.process {
		k.saveSharedMappings()
		k.process = p
		k.host.Enter(p.context())
		k.loadSharedMappings()
	}
	p.current = index
	*k.regs = k.thread().regs
}

// yield switches to the next thread in turn that can run, which may be the same one.
func (k *Kernel) yield() bool {
	if k.switchWithin(k.process, k.current+1) {
		return true
	}
	at := slices.Index(k.processes, k.process)
	for step := 1; step <= len(k.processes); step++ {
		if k.switchWithin(k.processes[(at+step)%len(k.processes)], 0) {
			return true
		}
	}
	return false
}

// switchWithin switches to the first thread of a process, from an index on, that can run.
func (k *Kernel) switchWithin(p *process, from int) bool {
	for i := from; i < len(p.threads); i++ {
		if k.runnable(p, &p.threads[i]) {
			k.switchTo(p, i)
			return true
		}
	}
	return false
}

// schedule settles what the guest runs next.
func (k *Kernel) schedule() {
	for k.fireTimers(); k.outcome.Kind == Continue; k.fireTimers() {
		switch {
		case k.peer.spins >= maxSpins:
			k.movePeer()
		case k.runnable(k.process, k.thread()) || k.yield():
			t := k.thread()
			t.wait.asleep = false
			if !t.wait.inCall { // or else the repeated call decides how a signal interrupts it
				k.deliverSignals()
			}
			if !k.ended {
				return
			}
		default:
			k.idle()
		}
	}
}

// idle is for when every thread sleeps: the peer makes its move, or the clock jumps to the next event.
func (k *Kernel) idle() {
	next := uint64(never)
	for _, p := range k.processes {
		next = min(next, p.nextAlarm())
		for i := range p.threads {
			if t := &p.threads[i]; t.vfork.child == 0 {
				next = min(next, t.wait.deadline)
			}
		}
	}
	stuck, leftBehind := next > maxIdleTime, k.first.Kind != Continue
	switch done := stuck || k.naps >= patience; {
	case k.peer.awaited, done && k.peer.node != nil:
		k.movePeer()
	case leftBehind && (stuck || done && k.looked):
		k.outcome = k.first
	case stuck:
		k.outcome = Outcome{Kind: Deadlock}
	default:
		k.clock, k.naps = next, k.naps+1
	}
}
