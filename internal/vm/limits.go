package vm

import (
	"math"
	"time"

	"symfuzz/internal/vm/jit"
)

const (
	// runtimeShare is how many turns of all the runtime libraries' loops together count as one turn of the program's.
	runtimeShare = 8
	// costPerTurn is how much of the machine's own work, for system calls and replaced functions, counts as one turn.
	costPerTurn = 512
	// clockInterval is how much of that work passes between two looks at the clock.
	clockInterval = uint64(time.Millisecond)
)

// limits decides when a run hangs. The loop limit does so by counting, and so gives the same answer every time.
type limits struct {
	loopLimit uint64
	charged   uint64
	nextCheck uint64
	grace     time.Duration
	// deadline is set at the first look at the clock, which most runs are too short to need.
	deadline time.Time
	halfway  bool // half of the time has passed, and the calls under way then are tagged
}

// SetTimeout changes Config.Timeout for later runs.
func (m *Machine) SetTimeout(limit time.Duration) { m.config.Timeout = limit }

// SetLoopLimit makes later runs hang once they take one edge about n times. 0 is no limit.
func (m *Machine) SetLoopLimit(n uint32) {
	m.loopLimit = uint64(n)
	for _, in := range m.all {
		in.cpu.SetSlice(n)
	}
}

func (m *Machine) startClock(grace time.Duration) {
	for _, in := range m.all {
		if in.exiting = false; m.halfway {
			in.history = in.saved
		}
	}
	m.limits = limits{loopLimit: m.loopLimit, grace: grace}
	m.scheduleCheck()
}

func (m *Machine) scheduleCheck() {
	m.nextCheck = m.charged + clockInterval
	if m.loopLimit != 0 {
		m.nextCheck = min(m.nextCheck, m.loopLimit*costPerTurn)
	}
}

func (m *Machine) charge(cost uint64) {
	if m.charged += cost; m.charged >= m.nextCheck {
		m.scheduleCheck()
		m.checkLimits(m.charged / costPerTurn)
	}
}

func (m *Machine) tick(edge EdgeID) action {
	turns := m.cpu.Turns(edge)
	if edge == jit.RuntimeEdge {
		turns /= runtimeShare
	}
	m.checkLimits(turns)
	if m.ended || !m.kernel.Threaded() {
		return proceed
	}
	m.syscallPC = m.regs.RIP
	m.follow(m.kernel.Preempt())
	return redirect
}

func (m *Machine) checkLimits(turns uint64) {
	if m.config.Recorder != nil {
		m.config.Recorder.Tick()
	}
	select {
	case <-m.config.Cancel:
		m.interrupted.Store(true)
	default:
	}
	switch {
	case m.interrupted.Load():
		m.end(Interrupted)
	case m.loopLimit != 0 && turns >= m.loopLimit:
		m.end(Hung)
	case m.config.Timeout == 0:
	case m.deadline.IsZero():
		m.deadline = time.Now().Add(m.config.Timeout + m.grace)
		if m.deep != nil {
			m.deadline = m.deadline.Add(deepPatience * m.config.Timeout)
		}
	case time.Now().After(m.deadline):
		m.timeOut()
	case m.checksHangs() && !m.halfway && time.Until(m.deadline) < m.config.Timeout/2:
		m.halfway = true
		m.tagCalls()
	}
}

func (m *Machine) peak() uint32 {
	return max(m.spent.peak, uint32(min(max(m.spent.runtimeTurns/runtimeShare, m.charged/costPerTurn), math.MaxUint32)))
}
