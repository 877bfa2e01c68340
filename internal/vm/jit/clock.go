package jit

import "symfuzz/internal/x86"

// A CPU with a clock counts each instruction as it begins. It does so in the code that it would run anyway,
// so a run is the same wherever it is stopped: edges are counted, threads switch and returns are checked as without it.

// StartClock must be called before any code has run.
func (c *CPU) StartClock() { c.clocked = true }

// Clock returns how many instructions have begun, including one at which the CPU has stopped.
func (c *CPU) Clock() uint64 { return c.alarm - c.state.countdown }

// SetClock sets the clock, and makes the CPU stop as Alarm when that reaches a time, or at the next instruction if it has.
func (c *CPU) SetClock(now, alarm uint64) {
	c.alarm = max(alarm, now+1)
	c.state.countdown = c.alarm - now
}

// SetStops makes the CPU also stop as Alarm at these addresses, and at others with the same low 16 bits.
// Unlike a breakpoint, that holds at once and discards no translation.
func (c *CPU) SetStops(addrs []uint64) {
	clear(c.state.stops[:])
	for _, addr := range addrs {
		c.state.stops[uint16(addr)] = true
	}
}

// advanceClock leaves the flags alone.
func (t *translator) advanceClock(pc uint64) {
	if !t.cpu.clocked {
		return
	}
	t.Store(8, spillRCX, x86.RCX)
	t.Load(8, x86.RCX, countdownField)
	t.Lea(8, x86.RCX, at(x86.RCX, -1))
	t.Store(8, countdownField, x86.RCX)
	t.JmpIfShort(t.cpu.cold.pos, opcodeJrcxz) // to the exit below
	t.LoadZX(1, x86.RCX, stopsField.plus(int32(uint16(pc))))
	t.exitUnlessRCXZero(exit{reason: Alarm, pc: uint32(pc)})
}
