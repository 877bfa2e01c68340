// Package jit runs guest code by translating x86-64 into x86-64.
//
// Guest registers live in the host's own. Most instructions are copied; memory
// operands gain a shadow check and are confined to the guest, and control flow gains
// edge counters. The unit of translation is an edge: its counter, and then the block
// that it leads to. Units are laid out in the order in which they first run.
//
// RSP holds the host address of the guest's stack, so push and pop run unchanged.
// A call leaves the guest's return address on that stack and the host's at the same
// place in the mirror, so returns are predicted, and the mirror is an exact call stack.
package jit

import (
	"cmp"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Mode trades speed for detail.
type Mode uint8

// The modes.
const (
	// Fast checks only the accesses that could reach the heap.
	Fast Mode = iota
	// Exact checks every access and its whole address, and reports indirect transfers.
	Exact
)

// Region says how the code at an address is to be translated.
type Region struct {
	Covered   bool // its edges are counted
	Unchecked bool // it may read poisoned bytes
	// Instrumented code is built with AddressSanitizer, and so reads and writes that one's shadow.
	Instrumented bool
	// Intercepted code has its accesses checked against that shadow too, in the place of the sanitizer's interceptors.
	Intercepted bool
	// Padding, unless it is nil, says what to do about the frame's padding before an instruction.
	Padding func(pc uint64) []Padding
}

// Program is what the translator needs to know about the code that it runs.
type Program interface {
	Region(addr uint64) Region
	// IsTailCall reports whether a jump goes from one function to another.
	IsTailCall(from, to uint64) bool
}

// Reason says why the CPU stopped.
type Reason uint8

// The reasons. RIP is at the instruction concerned, which has not run.
const (
	// Check: an access met a shadow that is not zero, or left the guest. Continue makes the access.
	Check Reason = iota
	// Emulate: the caller must carry out the instruction or refuse it, and then Redirect.
	// Target is the branch of covered code that has just led to it, or 0.
	Emulate
	// Replaced: RIP is at a replaced function. Continue returns from it.
	Replaced
	// Breakpoint: Continue runs the instruction.
	Breakpoint
	// Tick: an edge has been taken for another slice of turns. Continue or Redirect goes on.
	Tick
	// Indirect: Exact mode's first transfer from RIP to Target, and each one while tracing.
	Indirect
	// TailCall: while tracing, a direct jump from Target to RIP.
	TailCall
	// BadReturn: a return went to RIP, though its call had pushed Target.
	BadReturn
	// BadPadding: the padding in the frame that RIP is about to drop has been overwritten.
	BadPadding
	// LogFull: the caller must take the log, and then Continue.
	LogFull
	// NewAddress: a watched instruction is about to use one. The caller must call NoteAddress, and then Continue.
	NewAddress
	// Invalid: the bytes at RIP are no known instruction.
	Invalid
	// NoCode: RIP is not executable.
	NoCode
	// Fault: the instruction raised Signal.
	Fault
	// Alarm: the clock has reached its alarm, or RIP may be at a stop. Continue runs the instruction.
	Alarm
	// Stepped: Step is done.
	Stepped
	// Failed: the CPU cannot go on; see Failure.
	Failed

	// The rest never reach the caller.
	link        // an edge is taken for the first time
	tableMiss   // an indirect transfer has no landing pad
	stackSwitch // a longjmp or an exception is about to abandon frames
	staleCheck  // code in writable memory is about to run
)

// Stop describes why the CPU stopped.
type Stop struct {
	Reason Reason
	Signal unix.Signal
	Edge   EdgeID // for Tick
	Target uint64
}

// exit is a way out of generated code.
type exit struct {
	reason Reason
	pc     uint32
	resume label // where Continue goes
	detail uint32
	// For link: the edge is from detail to pc, by the jump that ends at resume.
	kind edgeKind
}

// site maps generated code, up to the next site, to a guest instruction.
type site struct {
	host  label
	guest uint32
}

// ErrCacheFull means that the program ran more code than the translator can hold.
var ErrCacheFull = errors.New("the program ran more code than the translator's 1 GiB cache holds")

// CPU runs one guest's code. It is for one goroutine at a time.
type CPU struct {
	state   *state
	space   *mem.Space
	program Program
	mode    Mode
	failure error
	// narrowRedzones is set by ExpectNarrowRedzones.
	narrowRedzones bool
	logger         Logger
	tracksStack    bool
	clocked        bool
	alarm          uint64

	hot, cold asm // cold holds the exits
	exits     []exit
	sites     []site // in order of host address
	miss      label  // the landing pad that matches nothing
	pads      []label
	tail      label // the end of a branch and a jump that may still be rearranged
	tailCond  x86.Cond

	// Translated counts the instructions that have been.
	Translated uint64

	units   map[edge]label
	entries [entryCacheSize]entry // in front of units, for Run
	steps   map[uint32]label
	marks   map[uint32]mark
	// marksVersion counts the changes of marks. marksOf is the CPU that they were copied from at one of its versions, unless they have changed since.
	marksVersion, marksAsOf uint64
	marksOf                 *CPU
	foreignPads             map[uint64]label // by return address
	decoder
	coverage
	listing
}

// New returns a CPU for a space. CPUs that share an edge table agree on edge ids.
func New(space *mem.Space, program Program, mode Mode, edges *EdgeTable) (*CPU, error) {
	if err := prepareHost(); err != nil {
		return nil, err
	}
	code, area, err := space.Attach()
	if err != nil {
		return nil, err
	}
	c := &CPU{
		state: attachState(area), space: space, program: program, mode: mode,
		hot: asm{code, 0}, cold: asm{code, coldStart},
		marks: map[uint32]mark{}, foreignPads: map[uint64]label{},
		coverage: coverage{edges: edges, turns: map[EdgeID]uint64{}, weights: make([]uint16, 1)},
	}
	c.state.base, c.state.rebased, c.state.mirrorOffset = space.Base(), space.Base(), mem.MirrorOffset
	c.state.comeBack = c.hostAddress(0)
	c.state.regs.FPU.Reset()
	c.emitMissPad()
	c.flush()
	return c, nil
}

const coldStart = mem.CodeSize / 2

// Regs returns the guest's registers. Changes to RIP and RSP take effect with Run, Step or Redirect, not Continue.
func (c *CPU) Regs() *x86.Regs { return &c.state.regs }

// Failure explains a stop for the reason Failed.
func (c *CPU) Failure() error { return cmp.Or(c.failure, c.space.Failure()) }

// LastBranch returns the address of the last indirect transfer or return, in Exact mode.
func (c *CPU) LastBranch() uint64 { return uint64(c.state.lastBranch) }

// SetTracing turns the reporting of every tail call on or off, in Exact mode.
func (c *CPU) SetTracing(on bool) {
	c.state.tracing = on
	if on {
		clear(c.state.seen[:])
	}
}

// Action is what the CPU does after a stop.
type Action uint8

// The actions.
const (
	Continue Action = iota // go on from where it stopped
	Redirect               // go on from RIP
	Return                 // from Run or Step
)

// Handler deals with a stop. The CPU calls it and does not return to it, since each return
// past the guest's own calls would be mispredicted, and would spoil one of the guest's too.
type Handler func(Stop) Action

// Run runs from RIP until the handler says to return.
func (c *CPU) Run(handle Handler) { c.drive(Redirect, handle) }

// Step runs the instruction at RIP, and stops as Stepped if there is no other reason.
// It ignores breakpoints, and counts no edge.
func (c *CPU) Step(handle Handler) {
	next := Continue
	if stop, ok := c.aimAtStep(); !ok {
		next = handle(stop)
	}
	c.drive(next, handle)
}

func (c *CPU) aimAtStep() (Stop, bool) {
	c.dropStaleCode()
	pc := c.state.regs.RIP
	if !c.executable(pc) {
		return Stop{Reason: NoCode}, false
	}
	start, ok := c.steps[uint32(pc)]
	if !ok {
		if !c.hasRoom() {
			return Stop{Reason: Failed}, false
		}
		start = c.translateStep(pc)
	}
	c.aim(start)
	return Stop{}, true
}

func (c *CPU) drive(next Action, handle Handler) {
	for next != Return {
		stop, goOn := Stop{}, true
		if next == Redirect {
			c.dropStaleCode()
			stop, goOn = c.aimAtRIP()
		}
		for goOn {
			enter(c.state)
			if c.inMirror() {
				c.state.regs.GPR[x86.RSP] = c.state.sp - c.state.base - mem.MirrorOffset
			}
			if c.state.fault.signal != 0 {
				stop, goOn = c.onSignal()
			} else {
				stop, goOn = c.onExit(&c.exits[c.state.exit])
			}
		}
		next = handle(stop)
	}
}

// inMirror reports whether generated code stopped in the middle of a call or a return.
func (c *CPU) inMirror() bool { return c.state.sp-c.state.base-mem.MirrorOffset < 4<<30 }

func (c *CPU) hostAddress(l label) uint64 { return c.state.base - -mem.CodeOffset + uint64(l) }

// aim makes the next entry start at a label, with the stack pointer in Regs.
func (c *CPU) aim(l label) {
	const userFlags = x86.Status | x86.DF
	c.state.regs.Flags &= userFlags
	c.state.resume = c.hostAddress(l)
	c.state.sp = c.state.base + uint64(uint32(c.state.regs.GPR[x86.RSP]))
}

// entry caches the unit at which Run last started for an address, since every system call ends in a Run.
type entry struct {
	pc    uint64
	start label
}

const entryCacheSize = 1024

func (c *CPU) aimAtRIP() (Stop, bool) {
	pc := c.state.regs.RIP
	cached := &c.entries[pc%entryCacheSize]
	if cached.pc != pc || cached.start == 0 {
		if !c.executable(pc) {
			return Stop{Reason: NoCode}, false
		}
		if !c.hasRoom() {
			return Stop{Reason: Failed}, false
		}
		*cached = entry{pc, c.unit(edge{kind: entered, to: uint32(pc)})}
	}
	c.aim(cached.start)
	return Stop{}, true
}

// onExit deals with an exit, and reports whether to go on without the caller.
func (c *CPU) onExit(e *exit) (Stop, bool) {
	regs := &c.state.regs
	regs.RIP, c.state.resume = uint64(e.pc), c.hostAddress(e.resume)
	stop := Stop{Reason: e.reason}
	switch e.reason {
	case link:
		return c.onLink(*e)
	case tableMiss:
		return c.onTableMiss()
	case stackSwitch:
		c.onStackSwitch(uint64(e.detail))
		return stop, true
	case staleCheck:
		if c.changed(uint64(e.pc), uint64(e.detail)) {
			c.flush()
			return c.aimAtRIP()
		}
		return stop, true
	case Invalid:
		if _, err := c.Decode(regs.RIP); err == nil {
			c.flush() // they have changed since
			return c.aimAtRIP()
		}
		if !c.executable(regs.RIP) {
			stop.Reason = NoCode
		}
	case BadReturn:
		// A flush sends returns here too.
		stop.Target = regs.RIP
		regs.RIP, _ = c.space.Load64(regs.GPR[x86.RSP] - 8)
		if regs.RIP == stop.Target {
			return c.aimAtRIP()
		}
	case Stepped:
		if e.kind == indirect {
			regs.RIP = c.state.target
		}
	case Tick:
		stop.Edge = EdgeID(e.detail)
		c.onTick(stop.Edge)
	case TailCall, Replaced, Emulate:
		stop.Target = uint64(e.detail)
	case Indirect:
		stop.Target = c.state.target
		if !c.state.tracing || !c.program.IsTailCall(regs.RIP, stop.Target) {
			c.state.seen[uint16(stop.Target+regs.RIP)] = e.pc
		}
	}
	return stop, false
}

func (c *CPU) onSignal() (Stop, bool) {
	fault, regs := c.state.fault, &c.state.regs
	if c.state.fault.signal = 0; fault.signal == preemptSignal {
		c.state.resume = fault.pc // the runtime has had its chance, on the way into this function
		return Stop{}, true
	}
	offset := fault.pc - c.hostAddress(0)
	inCache := offset < mem.CodeSize
	if !inCache && c.inMirror() {
		// A return found nothing in the mirror: no call made this frame.
		regs.RIP, _ = c.space.Load64(regs.GPR[x86.RSP] - 8)
		return c.aimAtRIP()
	}
	if unix.Signal(fault.signal) == unix.SIGSEGV && c.space.Resolve(fault.addr) {
		c.state.resume = fault.pc
		return Stop{}, true
	}
	if c.space.Failure() != nil {
		return Stop{Reason: Failed}, false
	}
	if !inCache {
		// A shortcut has met a bad pointer, so it declines.
		c.state.resume, regs.Flags = regs.GPR[x86.R11], x86.CF
		return Stop{}, true
	}
	after, _ := slices.BinarySearchFunc(c.sites, label(offset)+1, func(s site, l label) int { return cmp.Compare(s.host, l) })
	regs.RIP = uint64(c.sites[after-1].guest)
	return Stop{Reason: Fault, Signal: unix.Signal(fault.signal)}, false
}

// hasRoom reports whether the cache can take one more unit.
func (c *CPU) hasRoom() bool {
	const largestUnit = 1 << 20
	if c.hot.pos > coldStart-largestUnit || c.cold.pos > mem.CodeSize-largestUnit {
		c.failure = ErrCacheFull
	}
	return c.failure == nil
}

// flush forgets all translations. Their memory is not reused, since the mirror and the snapshot may point into it.
func (c *CPU) flush() {
	c.units, c.steps, c.entries = map[edge]label{}, map[uint32]label{}, [entryCacheSize]entry{}
	c.forgetInstructions()
	c.tail = 0
	for i := range tableSize {
		c.setTableEntry(uint16(i), c.miss)
	}
	for _, pad := range c.pads {
		c.divertPad(pad)
	}
	c.pads = nil
}
