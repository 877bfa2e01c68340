// Package deep makes the checks that need to know where a value came from: which variable a pointer
// was derived from, and which bits were never set. It follows the log that the translator writes,
// and so runs a little behind the CPU. docs/checks.md has its rules, and their reasons.
package deep

import (
	"maps"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// Host is the machine whose run is checked.
type Host interface {
	Locate(addr uint64) (program.Location, bool)
	Decode(addr uint64) (*x86.Inst, error)
	IsTailCall(from, to uint64) bool
	// ModuleAround returns the module whose globals may hold an address, and its bias, or nil.
	ModuleAround(addr uint64) (*program.Module, uint64)
	// Checks reports whether a module's variables are to be checked.
	Checks(module *program.Module) bool
	// Load64 reads the guest's memory, which may be ahead of the log.
	Load64(addr uint64) (uint64, bool)
	// Report is told of an error, and says whether the run goes on.
	Report(e Error) (goesOn bool)
}

// Kind is a kind of error.
type Kind uint8

// The kinds of error.
const (
	OutOfBounds Kind = iota
	UseAfterReturn
	UnsetValue
	// Overlap is a copy to Size bytes at Addr, from those at Offset from there.
	Overlap
)

// Error is a fault of the program.
type Error struct {
	Kind Kind
	// Stack has an address inside the instruction and inside each call. It is nil for what the machine itself is doing.
	Stack []uint64

	// Addr is the first bad byte of an access of Size bytes, and lies at Offset from the start of Variable.
	Write      bool
	Addr, Size uint64
	Variable   *program.Variable
	Offset     int64

	// Use says what depended on an unset value. Origin is the heap object that it came from, or the code that made its frame.
	Use    Use
	Origin uint64
}

// maxRecords ends the checks of a run after some seconds of them.
const maxRecords = 1 << 29

// Checker checks the runs of one machine.
type Checker struct {
	// Tracing makes errors' stacks hold tail calls.
	Tracing bool

	host          Host
	uninitialized bool
	ops           []*op // by number, from 1
	numbers       map[*x86.Inst]jit.Entry
	sources
	Process // the running one, whose own copy is stale
	running *Process

	run      uint32 // counts from 1 after the snapshot
	records  uint64 // of this run
	previous uint32 // the number of the last op
	copy     inlinedCopy
	ended    bool
	moving   bool            // the machine's writes are a copy, whose shadow Move carries
	reported map[useKey]bool // in this run
}

// state is what a snapshot holds besides memory.
type state struct {
	registers
	calls     uint32                   // gives them their serial numbers
	suspended map[[2]uint64]*registers // by the RSP and RIP at which a thread or an interrupted function goes on
	tailCalls map[uint32]tailCalls     // by the slot of the return address
	callSites map[uint32]uint64        // the last call from each frame whose variables share places, by its top
	blocks    []block                  // the newest last
	rounded   rounding
}

type registers struct {
	gpr     [16]cell
	vectors [16][4]cell
	flags   flags
	pending pendingBranch
}

func (s *state) clone() state {
	return state{s.registers, s.calls, maps.Clone(s.suspended), maps.Clone(s.tailCalls), maps.Clone(s.callSites), slices.Clone(s.blocks), s.rounded}
}

// New returns a checker of pointers, and perhaps of unset values. It needs a process to Enter.
func New(host Host, uninitialized bool) *Checker {
	return &Checker{
		host: host, uninitialized: uninitialized, ops: []*op{nil}, numbers: map[*x86.Inst]jit.Entry{},
		sources: newSources(), reported: map[useKey]bool{},
	}
}

// Snapshot makes the running process's present state the one that Restore returns to.
func (c *Checker) Snapshot() {
	c.snapshot()
	c.atSnapshot, c.ended = c.clone(), c.GaveUp()
}

// Restore returns the running process to its snapshot.
func (c *Checker) Restore() {
	c.restore()
	c.state = c.atSnapshot.clone()
}

// StartRun comes after Restore.
func (c *Checker) StartRun() {
	if c.run == 0 && c.ended {
		return // start-up was not followed to its end
	}
	c.run, c.records, c.ended, c.copy = c.run+1, 0, false, inlinedCopy{}
	clear(c.reported)
}

// GaveUp reports whether the run has grown too long, or has used too much memory, to be checked any further.
func (c *Checker) GaveUp() bool { return c.records > maxRecords || c.exhausted }

func (c *Checker) isOff() bool { return c.ended || c.GaveUp() }

// Records counts the instructions of this run that were logged.
func (c *Checker) Records() uint64 { return c.records }

// Follow goes through a part of the log.
func (c *Checker) Follow(log []jit.Record) {
	if c.isOff() {
		return
	}
	c.records += uint64(len(log))
	for i := 0; i < len(log) && !c.ended; i++ {
		r := &log[i]
		o := c.ops[r.Op]
		if o.accesses {
			c.checkAccess(o, r)
		}
		if o.step != nil {
			o.step(r)
		}
		c.previous = r.Op
	}
}

func (c *Checker) report(e Error, o *op, r *jit.Record) {
	if o != nil {
		e.Stack = c.stack(o.inst.Addr, r.SP)
	}
	c.ended = c.ended || !c.host.Report(e)
}
