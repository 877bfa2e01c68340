package jit

import (
	"unsafe"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// A CPU with a Logger writes a record before each instruction, for an analysis in Go to go through afterwards.
// That is far cheaper than leaving generated code each time, and the CPU still computes every value.

// Record is one execution of an instruction. A field that its Entry did not ask for is stale.
type Record struct {
	Op, Addr uint32
	SP, BP   uint32
	Holds    bool
	Values   [2]uint64
}

// Entry says what to record of an instruction.
type Entry struct {
	Op uint32 // 0 for no record
	// Address is the instruction whose memory operand gives Addr, or nil.
	Address *x86.Inst
	// Values are general-purpose registers, which are recorded whole, or the memory operand, or nil.
	Values [2]x86asm.Arg
	// Condition asks whether that of a jcc, setcc or cmovcc holds.
	Condition bool
	// Quota writes a record only while the Op has some of its quota left. It is for an instruction that sets all flags and reads none.
	Quota bool
}

// Logger is asked about each instruction that is translated, perhaps several times.
type Logger interface {
	Entry(inst *x86.Inst) Entry
}

const (
	// logLength keeps the log in the second-level cache.
	logLength  = 1 << 12
	recordSize = int32(unsafe.Sizeof(Record{}))
	logSize    = logLength * int64(recordSize)
)

// SetLogger starts the log. The caller must empty it at every stop.
func (c *CPU) SetLogger(l Logger) {
	c.logger, c.stale, c.state.logCursor = l, c.stale || l != c.logger, -logSize
}

// TakeLog returns the records since the last call. They are valid until the CPU goes on.
func (c *CPU) TakeLog() []Record {
	n := (c.state.logCursor + logSize) / int64(recordSize)
	c.state.logCursor = -logSize
	return c.state.log[:n]
}

func (t *translator) log(inst *x86.Inst) {
	if t.cpu.logger == nil {
		return
	}
	if e := t.cpu.logger.Entry(inst); e.Quota {
		t.withinQuota(e.Op, func() { t.record(inst, e) })
	} else if e.Op != 0 {
		t.record(inst, e)
	}
}

// record leaves the flags alone. RCX holds the cursor, which counts up to zero.
func (t *translator) record(inst *x86.Inst, e Entry) {
	var r Record
	place := func(offset uintptr) operand { return logEndField.indexed(x86.RCX, 1).plus(int32(offset)) }
	value := func(i int) operand { return place(unsafe.Offsetof(r.Values) + 8*uintptr(i)) }
	t.Store(8, spillRCX, x86.RCX)
	if e.Address != nil {
		t.logMemory(e, place(unsafe.Offsetof(r.Addr)), value)
	}
	for i, arg := range e.Values {
		if name, ok := arg.(x86asm.Reg); ok && gpr(name) == x86.RCX {
			t.Store(8, spillScratch, x86.RAX)
			t.Load(8, x86.RAX, spillRCX)
			t.Load(8, x86.RCX, logCursorField)
			t.Store(8, value(i), x86.RAX)
			t.Load(8, x86.RAX, spillScratch)
		}
	}
	t.Load(8, x86.RCX, logCursorField)
	for i, arg := range e.Values {
		if name, ok := arg.(x86asm.Reg); ok && gpr(name) != x86.RCX {
			t.Store(8, value(i), gpr(name))
		}
	}
	t.StoreImm(4, place(unsafe.Offsetof(r.Op)), int32(e.Op))
	t.Store(4, place(unsafe.Offsetof(r.SP)), x86.RSP)
	t.Store(4, place(unsafe.Offsetof(r.BP)), x86.RBP)
	if cond, ok := inst.Cond(); ok && e.Condition {
		t.Setcc(cond, place(unsafe.Offsetof(r.Holds)))
	}
	t.Lea(8, x86.RCX, at(x86.RCX, recordSize))
	t.Store(8, logCursorField, x86.RCX)
	t.exitIfRCXZero(exit{reason: LogFull, pc: uint32(inst.Addr)})
}

// logMemory loads while RCX is the guest's, since the load may fault.
func (t *translator) logMemory(e Entry, addr operand, value func(int) operand) {
	scratch := unusedRegister(e.Address)
	t.Store(8, spillScratch, scratch)
	t.computeAddress(scratch, e.Address)
	t.Load(8, x86.RCX, logCursorField)
	t.Store(4, addr, scratch)
	for i, arg := range e.Values {
		if _, isMemory := arg.(x86asm.Mem); isMemory {
			t.Load(8, x86.RCX, spillRCX)
			t.LoadZX(e.Address.MemBytes, scratch, at(scratch, 0).confined())
			t.Load(8, x86.RCX, logCursorField)
			t.Store(8, value(i), scratch)
		}
	}
	t.Load(8, scratch, spillScratch)
}

// emptyLogAt stops before a probe that is not yet set, so that an error in the log is not taken to come after it.
func (t *translator) emptyLogAt(p Probe, pc uint64) {
	if t.cpu.logger != nil {
		t.Store(8, spillRCX, x86.RCX)
		t.LoadZX(1, x86.RCX, probesField.plus(int32(p.Slot)))
		t.exitIfRCXZero(exit{reason: LogFull, pc: uint32(pc)})
	}
}
