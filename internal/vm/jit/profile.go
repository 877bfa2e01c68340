package jit

import (
	"math"

	"symfuzz/internal/x86"
)

// MaxQuotas bounds the Op of an entry that has a quota.
const MaxQuotas = 1 << 18

// Quotas returns, by Op, how many more records the first n entries may write.
func (c *CPU) Quotas(n int) []uint16 { return c.state.quotas[:n] }

// withinQuota emits code that runs only while an Op's quota lasts. It clobbers the flags.
func (t *translator) withinQuota(op uint32, emit func()) {
	quota := quotasField.plus(2 * int32(op))
	t.ALUImm(opCmp, 2, quota, 0)
	spent := t.Jcc(x86.CondE, 0)
	t.ALUImm(opSub, 2, quota, 1)
	emit()
	t.patch(spent, t.pos)
}

// TrackStack makes the calls that are translated from now on record how low the stack gets.
func (c *CPU) TrackStack() { c.tracksStack, c.stale = true, true }

// TakeLowestSP returns the lowest stack pointer at a call since it was last asked.
func (c *CPU) TakeLowestSP() uint64 {
	lowest := c.state.lowestSP
	c.state.lowestSP = math.MaxUint32
	return uint64(lowest)
}

// trackStack clobbers the flags, as a call may.
func (t *translator) trackStack() {
	if t.cpu.tracksStack {
		t.ALU(opCmp, 4, x86.RSP, lowestSPField)
		higher := t.Jcc(x86.CondAE, 0)
		t.Store(4, lowestSPField, x86.RSP)
		t.patch(higher, t.pos)
	}
}
