package jit

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file and switch_amd64.s hold all that crosses between Go and generated code.

// state is the memory that Go, the assembly and generated code share. It lies at
// mem.StateOffset from GS, outside Go's heap, so it must hold no Go pointer.
type state struct {
	regs x86.Regs // first, for XSAVE's alignment

	hostSP, hostBP uint64
	leave          uint64 // address of leave
	resume         uint64 // the host address at which enter starts
	sp             uint64 // the host's RSP in generated code; regs holds its low half
	exit           uint32 // index of the exit taken, unless fault.signal is set
	hostControl    uint32 // scratch space for enter
	// wideFPU is set once code that uses more than SSE has been translated. XSAVE is several times slower than sixteen moves.
	wideFPU bool
	tracing bool
	fault   struct{ signal, addr, pc uint64 }

	base         uint64    // mem.Space.Base
	mirrorOffset uint64    // too large for an immediate
	rebased      uint64    // base, with a low half that generated code overwrites
	spill        [2]uint64 // for RCX, and for a scratch register that holds an address
	target       uint64    // of the indirect transfer under way
	lastBranch   uint32    // Exact mode: the last indirect transfer or return
	lowestSP     uint32
	logCursor    int64 // where the next record goes, from the log's end

	log       [logLength]Record
	quotas    [MaxQuotas]uint16
	probes    [MaxProbes]byte
	jumpTable [tableSize]uint64 // host address of the first landing pad for each target's low 16 bits
	callTable [tableSize]uint64 // the same pads, entered with RSP in the mirror
	seen      [tableSize]uint32 // Exact mode: the site, at a hash of an indirect transfer already reported
	counters  [maxEdges]uint16
	used      [MaxWatched][tableSize]bool // by each watched instruction
}

const (
	tableSize   = 1 << 16
	stateOffset = mem.StateOffset
	regsGPR     = unsafe.Offsetof(layout.regs.GPR)
	regsFlags   = unsafe.Offsetof(layout.regs.Flags)
	fpuMXCSR    = x86.MXCSROffset
	fpuXMM      = x86.XMMOffset
	fpuControl  = x86.ControlWordOffset
)

// Constants for the signal handler.
//
//nolint:unused
const (
	// preemptSignal is how Go's runtime asks a goroutine to yield.
	preemptSignal = uint64(unix.SIGURG)
	codeOffset    = mem.CodeOffset
	codeSize      = mem.CodeSize
)

var layout *state

func field(offset uintptr) operand { return at(noReg, stateOffset+int32(offset)).inGS() }

// The fields of state as generated code addresses them.
var (
	leaveField      = field(unsafe.Offsetof(layout.leave))
	exitField       = field(unsafe.Offsetof(layout.exit))
	tracingField    = field(unsafe.Offsetof(layout.tracing))
	baseField       = field(unsafe.Offsetof(layout.base))
	mirrorField     = field(unsafe.Offsetof(layout.mirrorOffset))
	rebasedField    = field(unsafe.Offsetof(layout.rebased))
	spillRCX        = field(unsafe.Offsetof(layout.spill))
	spillScratch    = spillRCX.plus(8)
	targetField     = field(unsafe.Offsetof(layout.target))
	lastBranchField = field(unsafe.Offsetof(layout.lastBranch))
	fsBaseField     = field(unsafe.Offsetof(layout.regs.FSBase))
	logCursorField  = field(unsafe.Offsetof(layout.logCursor))
	logEndField     = field(unsafe.Offsetof(layout.log) + unsafe.Sizeof(layout.log))
	lowestSPField   = field(unsafe.Offsetof(layout.lowestSP))
	quotasField     = field(unsafe.Offsetof(layout.quotas))
	probesField     = field(unsafe.Offsetof(layout.probes))
	jumpTableField  = field(unsafe.Offsetof(layout.jumpTable))
	callTableField  = field(unsafe.Offsetof(layout.callTable))
	seenField       = field(unsafe.Offsetof(layout.seen))
	usedField       = field(unsafe.Offsetof(layout.used))
	countersField   = field(unsafe.Offsetof(layout.counters))
)

// attachState views the space's data area as a state. That area is page-aligned, and outlives the CPU.
func attachState(area []byte) *state {
	s := (*state)(unsafe.Pointer(unsafe.SliceData(area[:unsafe.Sizeof(state{})])))
	s.leave, _ = entryPoints()
	return s
}

// findTaken appends a bit for each of the first n counters, rounded up, that says whether it has left its start.
func (s *state) findTaken(taken []uint64, n int, start uint16) []uint64 {
	groups := (n + counterGroup - 1) / counterGroup
	taken = slices.Grow(taken, groups)[:groups]
	scanCounters(taken, &s.counters[0], start)
	return taken
}

//go:noescape
func scanCounters(taken []uint64, counters *uint16, start uint16)

// enter executes generated code until it exits. To the scheduler this is a long function that cannot be
// preempted, so onSignal turns its request into an exit. That is far cheaper than posing as a system call.
//
//go:noescape
func enter(s *state)

func entryPoints() (leave, onSignal uint64)

// goHandler is the runtime's signal handler, to which onSignal passes what is not the guest's.
var goHandler uint64 //nolint:unused // read by the assembly

// sigaction is the kernel's struct on x86-64.
type sigaction struct{ handler, flags, restorer, mask uint64 }

// prepareHost checks that this machine can run generated code, and puts onSignal
// in front of the runtime's handler. It keeps the runtime's flags, so it runs on the runtime's signal stack.
var prepareHost = sync.OnceValue(func() error {
	if !hasFSGSBase() {
		return errors.New("this machine does not let programs set the GS register (FSGSBASE); use Linux 5.9 or later on a CPU from 2015 or later")
	}
	const maskSize = 8
	for _, signal := range []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.Signal(preemptSignal)} {
		var action sigaction
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0)
		if errno == 0 {
			goHandler = action.handler
			_, action.handler = entryPoints()
			_, _, errno = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
		}
		if errno != 0 {
			return fmt.Errorf("cannot handle %v: %w", signal, errno)
		}
	}
	return nil
})

func hasFSGSBase() bool {
	const atHWCAP2, hwcap2FSGSBase = 26, 1 << 1
	auxv, _ := unix.Auxv()
	for _, entry := range auxv {
		if entry[0] == atHWCAP2 {
			return entry[1]&hwcap2FSGSBase != 0
		}
	}
	return false
}
