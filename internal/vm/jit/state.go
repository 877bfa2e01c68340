package jit

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/arch/x86/x86asm"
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
	logCursor    int64  // where the next record goes, from the log's end
	countdown    uint64 // the instructions until the clock's alarm

	routines                   routines
	comeBack                   uint64     // from a routine; generated code overwrites the low half with a label
	saved                      [10]uint64 // by a routine
	routineWork                uint64     // in bytes
	discarded, discardedWrites uint64
	// The bytes of unread from unreadNext to unreadEnd are what the descriptor unreadFrom gives next.
	unreadFrom, unreadNext, unreadEnd uint64
	unread                            [256]byte

	log       [logLength]Record
	quotas    [MaxQuotas]uint16
	probes    [MaxProbes]byte
	jumpTable [tableSize]uint64 // host address of the first landing pad for each target's low 16 bits
	callTable [tableSize]uint64 // the same pads, entered with RSP in the mirror
	seen      [tableSize]uint32 // Exact mode: the site, at a hash of an indirect transfer already reported
	counters  [maxEdges]uint16
	used      [MaxWatched][tableSize]bool // by each watched instruction
	stops     [tableSize]bool
	ran       [maxListed]bool
}

// routines has the addresses of those in routine_amd64.s.
type routines struct{ movsb, movsd, movsq, stosb, stosd, stosq, syscall uint64 }

//go:noescape
func findRoutines(r *routines)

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
	comeBackField   = field(unsafe.Offsetof(layout.comeBack))
	flagsField      = field(regsFlags)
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
	countdownField  = field(unsafe.Offsetof(layout.countdown))
	stopsField      = field(unsafe.Offsetof(layout.stops))
	ranField        = field(unsafe.Offsetof(layout.ran))
	countersField   = field(unsafe.Offsetof(layout.counters))
)

var routineFields = func() map[x86asm.Op]operand {
	routine := func(offset uintptr) operand { return field(unsafe.Offsetof(layout.routines) + offset) }
	var r routines
	return map[x86asm.Op]operand{
		x86asm.MOVSB: routine(unsafe.Offsetof(r.movsb)), x86asm.STOSB: routine(unsafe.Offsetof(r.stosb)),
		x86asm.MOVSD: routine(unsafe.Offsetof(r.movsd)), x86asm.STOSD: routine(unsafe.Offsetof(r.stosd)),
		x86asm.MOVSQ: routine(unsafe.Offsetof(r.movsq)), x86asm.STOSQ: routine(unsafe.Offsetof(r.stosq)),
		x86asm.SYSCALL: routine(unsafe.Offsetof(r.syscall)),
	}
}()

// attachState views the space's data area as a state. That area is page-aligned, and outlives the CPU.
func attachState(area []byte) *state {
	s := (*state)(unsafe.Pointer(unsafe.SliceData(area[:unsafe.Sizeof(state{})])))
	s.leave, _ = entryPoints()
	findRoutines(&s.routines)
	return s
}

// scanCounters fills in a hit for each counter that has left its start, and sets it back. It reads whole
// groups, so the counters after the last weight must be at their start. It also returns the weighted sum and the highest count.
//
//go:noescape
func scanCounters(counters *uint16, weights []uint16, hits []Hit, start uint16) (n int, sum uint64, peak uint32)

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
