package vm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/deep"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file keeps a Deep machine's checker in step: it passes on the log, and tells it what the machine does in the program's place.

const (
	// deepPatience multiplies the time limit of a Deep machine.
	deepPatience = 40
	// recordCost is that of writing and following one record of the log, in nanoseconds.
	recordCost = 28
)

// startDeepChecks is called at the entry point. What the loader did before that counts as right.
func (m *Machine) startDeepChecks() {
	if !m.config.Deep || !m.isChecked {
		return
	}
	if m.checkers[m.program.Main] == nil {
		m.checkers[m.program.Main] = deep.New((*deepHost)(m), m.checks(CheckUninitialized))
	}
	m.followDeeply(m.checkers[m.program.Main], deep.NewProcess())
	m.deep.Tracing = m.tracing
	m.deep.Enter(m.shadow)
	for _, in := range m.mappings {
		m.scanData(in)
	}
}

func (in *image) followDeeply(checker *deep.Checker, shadow *deep.Process) {
	in.deep, in.shadow, in.space.Overwritten = checker, shadow, checker.Overwritten
	in.cpu.SetLogger(checker)
}

func (m *Machine) scanData(in mapping) {
	if (*deepHost)(m).Checks(in.module) {
		m.deep.ScanData(in.module, in.bias)
	}
}

// handleDeeply is handle for a Deep machine.
func (m *Machine) handleDeeply(stop jit.Stop) action {
	if m.deep.Follow(m.cpu.TakeLog()); m.deep.GaveUp() {
		m.notice("a run is too long or too large to follow to its end, so only its first part is checked for stray pointers to variables and for unset values")
	}
	switch {
	case m.ended || stop.Reason == jit.LogFull:
		return proceed
	case stop.Reason == jit.Replaced:
		return m.callDeeply(stop)
	case stop.Reason == jit.Emulate:
		if inst, err := m.Inst(); err == nil {
			return m.emulateDeeply(stop, inst)
		}
	case stop.Reason == jit.Tick || stop.Reason == jit.Fault || stop.Reason == jit.Check:
		return m.maySwitch(stop, m.regs.RIP)
	}
	return m.handle(stop)
}

// maySwitch handles a stop after which the same thread would go on at an address.
func (m *Machine) maySwitch(stop jit.Stop, next uint64) action {
	before, in := [2]uint64{m.regs.GPR[x86.RSP], next}, m.image
	action := m.handle(stop)
	if after := [2]uint64{m.regs.GPR[x86.RSP], m.regs.RIP}; after != before && action != pause && m.image == in {
		m.deep.Switch(before, after)
	}
	return action
}

func (m *Machine) callDeeply(stop jit.Stop) (next action) {
	gpr := &m.regs.GPR
	slot, a, b, n := gpr[x86.RSP], gpr[x86.RDI], gpr[x86.RSI], gpr[x86.RDX]
	function, _ := m.Replaced(m.regs.RIP)
	old, _ := m.heap.Lookup(a)
	m.function = function
	for _, reg := range decidingArguments(function) {
		m.deep.UseRegister(deep.InFunction, reg, 4)
	}
	switch function {
	case "memcpy", "memmove", "mempcpy":
		m.deep.Moving(func() { next = m.handle(stop) })
		m.deep.Move(a, b, n)
	case "memcmp":
		next = m.handle(stop)
		compared := m.commonPrefix(a, b, n)
		m.deep.UseMemory(deep.InFunction, a, compared)
		m.deep.UseMemory(deep.InFunction, b, compared)
	default:
		next = m.handle(stop)
	}
	if next == proceed && m.regs.Flags&x86.CF != 0 && stop.Target < resolverBit {
		return next // the function's own code runs after all
	}
	result := gpr[x86.RAX]
	if o, err := m.heap.Lookup(result); err == nil && function == "calloc" {
		m.deep.Overwritten(o.Addr, o.Size)
	} else if err == nil && function == "realloc" {
		m.deep.Move(o.Addr, old.Addr, min(old.Size, o.Size))
	}
	if old.Size >= mem.PageSize && (function == "free" || function == "realloc") {
		if _, err := m.heap.Lookup(a); err != nil {
			m.deep.Overwritten(old.Addr, old.Size) // which frees the checker's pages for it
		}
	}
	const longestString = 1 << 24 // any other result is a length or an order
	if m.deep.Clear(1 << x86.RAX); result-a < longestString {
		m.deep.Derive(x86.RAX, x86.RDI)
	}
	if next == proceed {
		m.deep.Return(uint32(slot))
	}
	return next
}

// decidingArguments returns those of a replaced function that must be set whatever the others are.
func decidingArguments(function Func) []x86.GPR {
	switch function {
	case "malloc", "free", "strlen":
		return []x86.GPR{x86.RDI}
	case "calloc", "realloc", "strcpy", "strcmp":
		return []x86.GPR{x86.RDI, x86.RSI}
	case "memcpy", "memmove", "memset", "memcmp", "memchr", "strncpy", "strncmp":
		return []x86.GPR{x86.RDX}
	}
	return nil
}

// commonPrefix returns how many bytes decide a comparison.
func (m *Machine) commonPrefix(a, b, n uint64) uint64 {
	x, _ := m.space.Readable(a, n)
	y, _ := m.space.Readable(b, n)
	for i := range min(len(x), len(y)) {
		if x[i] != y[i] {
			return uint64(i + 1)
		}
	}
	return uint64(min(len(x), len(y)))
}

func (m *Machine) emulateDeeply(stop jit.Stop, inst *x86.Inst) (next action) {
	gpr := &m.regs.GPR
	if inst.Op == x86asm.SYSCALL {
		return m.syscallDeeply(stop, inst)
	}
	if _, isString := inst.StringSize(); !isString {
		m.deep.Clear(1<<x86.RAX | 1<<x86.RDX | emulatedWrites(inst))
		m.deep.ClearFlags()
		return m.handle(stop)
	}
	if inst.Bytes()[inst.Layout.Opcode]&^1 != movs || m.regs.Flags&x86.DF != 0 {
		if inst.Bytes()[inst.Layout.Opcode]&^1 == lods {
			m.deep.Clear(1 << x86.RAX)
		}
		m.deep.ClearFlags()
		return m.handle(stop)
	}
	dst, src := gpr[x86.RDI], gpr[x86.RSI]
	m.deep.Moving(func() { next = m.handle(stop) })
	if size := gpr[x86.RDI] - dst; dst-src < size {
		m.deep.Overwritten(dst, size) // it has read its own output
	} else {
		m.deep.Move(dst, src, size)
	}
	return next
}

// emulatedWrites returns the registers besides RAX and RDX that an emulated instruction may write.
func emulatedWrites(inst *x86.Inst) x86.RegSet {
	if inst.Op == x86asm.CPUID || inst.Op == x86asm.RDTSCP {
		return 1<<x86.RBX | 1<<x86.RCX
	}
	return inst.ChangedRegisters()
}

// systemCallArguments says how many arguments the usual system calls always depend on.
var systemCallArguments = map[uint64]int{
	unix.SYS_READ: 3, unix.SYS_WRITE: 3, unix.SYS_PREAD64: 4, unix.SYS_PWRITE64: 4, unix.SYS_READV: 3, unix.SYS_WRITEV: 3,
	unix.SYS_OPEN: 2, unix.SYS_OPENAT: 3, unix.SYS_CLOSE: 1, unix.SYS_LSEEK: 3, unix.SYS_FTRUNCATE: 2, unix.SYS_IOCTL: 2, unix.SYS_FCNTL: 2,
	unix.SYS_SENDTO: 4, unix.SYS_RECVFROM: 4, unix.SYS_DUP: 1, unix.SYS_DUP2: 2, unix.SYS_MMAP: 4, unix.SYS_MUNMAP: 2, unix.SYS_KILL: 2, unix.SYS_EXIT_GROUP: 1,
}

// systemCallPaths has the register that holds each one's path.
var systemCallPaths = map[uint64]x86.GPR{
	unix.SYS_OPEN: x86.RDI, unix.SYS_OPENAT: x86.RSI, unix.SYS_ACCESS: x86.RDI, unix.SYS_STAT: x86.RDI, unix.SYS_NEWFSTATAT: x86.RSI, unix.SYS_UNLINK: x86.RDI,
}

func (m *Machine) syscallDeeply(stop jit.Stop, inst *x86.Inst) action {
	number, first := m.regs.GPR[x86.RAX], m.regs.GPR[x86.RDI]
	m.syscallPC, m.function = inst.Addr, ""
	for _, reg := range []x86.GPR{x86.RDI, x86.RSI, x86.RDX, x86.R10}[:systemCallArguments[number]] {
		m.deep.UseRegister(deep.InSystemCall, reg, 4)
	}
	if reg, ok := systemCallPaths[number]; ok {
		path, _ := m.space.CString(m.regs.GPR[reg], unix.PathMax)
		m.deep.UseMemory(deep.InSystemCall, m.regs.GPR[reg], uint64(len(path))+1)
	}
	m.deep.Clear(1<<x86.RAX | 1<<x86.RCX | 1<<x86.R11)
	next := m.maySwitch(stop, inst.Next())
	if number == unix.SYS_MPROTECT && m.deep != nil {
		// The loader protects a part of each library's data once it has filled in the pointers.
		if i := slices.IndexFunc(m.mappings, func(in mapping) bool { return mem.PageDown(in.module.Relro().Start)+in.bias == first }); i >= 0 {
			m.scanData(m.mappings[i])
		}
	}
	return next
}

// checkBoundsDeeply judges an access that the machine makes, by the register that points at its start.
func (m *Machine) checkBoundsDeeply(a access, from origin) {
	gpr, through := &m.regs.GPR, x86.RSI
	if m.deepOrigin = from; from.function == "" && from.pc == m.syscallPC {
		if gpr[through] != a.addr {
			return
		}
	} else if appends := strings.HasSuffix(string(from.function), "cat"); a.write && (appends || gpr[x86.RDI] == a.addr) || gpr[x86.RDI] == a.addr && gpr[x86.RSI] != a.addr {
		through = x86.RDI
	} else if gpr[through] != a.addr {
		return
	}
	m.deep.Access(through, from.pc, a.addr, a.size, a.write, strings.Contains(string(from.function), "st") || strings.HasPrefix(string(from.function), "wcs"))
}

// checkSetDeeply judges the bytes that the machine reads in order to act on them.
func (m *Machine) checkSetDeeply(a access, from origin) {
	switch {
	case a.write:
	case from.function == "" && from.pc == m.syscallPC:
		m.deep.UseMemory(deep.InSystemCall, a.addr, a.size)
	case !slices.Contains([]Func{"", "memcpy", "memmove", "mempcpy", "memcmp", "wmemcmp", "memrchr"}, from.function):
		m.deep.UseMemory(deep.InFunction, a.addr, a.size)
	}
}

// declareDefined calls a range set or unset, whatever was written there.
func (m *Machine) declareDefined(addr, size uint64, defined bool) {
	switch {
	case m.deep == nil:
	case defined:
		m.deep.Overwritten(addr, size)
	default:
		m.deep.Unset(addr, size)
	}
}

// deepHost is the machine as its deep checker sees it.
type deepHost Machine

func (h *deepHost) Locate(addr uint64) (program.Location, bool) { return (*Machine)(h).Locate(addr) }
func (h *deepHost) Decode(addr uint64) (*x86.Inst, error)       { return h.cpu.Decode(addr) }
func (h *deepHost) IsTailCall(from, to uint64) bool             { return (*codeMap)(h).IsTailCall(from, to) }
func (h *deepHost) Load64(addr uint64) (uint64, bool)           { return h.space.Load64(addr) }
func (h *deepHost) Checks(module *program.Module) bool {
	return !module.Runtime() && !module.Instrumented()
}

func (h *deepHost) ModuleAround(addr uint64) (*program.Module, uint64) {
	for _, in := range h.mappings {
		if h.Checks(in.module) {
			if all, at := in.module.Statics(), int64(addr-in.bias); len(all) > 0 && all[0].Start <= at && at <= all[len(all)-1].End {
				return in.module, in.bias
			}
		}
	}
	return nil, 0
}

func (h *deepHost) Report(found deep.Error) bool {
	m := (*Machine)(h)
	from, e := origin{stack: found.Stack}, Error{Write: found.Write, Addr: found.Addr, Size: found.Size}
	switch {
	case found.Stack != nil:
	case found.Kind != deep.UnsetValue:
		from = m.deepOrigin
	case found.Use == deep.InFunction:
		from = m.inCall()
	default:
		from.pc = m.syscallPC
	}
	switch v := found.Variable; {
	case found.Kind == deep.UnsetValue:
		e = m.unsetError(found)
	case found.Kind == deep.Overlap:
		e = overlapError("memcpy", mem.Span{Addr: found.Addr, Size: found.Size}, mem.Span{Addr: found.Addr + uint64(found.Offset), Size: found.Size})
	case found.Kind == deep.UseAfterReturn:
		e.Kind, e.Detail = StackUseAfterReturn, "in "+describeVariable(v)+", whose function has returned"
	case v.Storage == program.InFrame, v.Storage == program.Dynamic:
		e.Kind, e.Detail = StackBufferOverflow, outside(v, found.Offset)
	default:
		e.Kind, e.Detail = GlobalBufferOverflow, outside(v, found.Offset)
	}
	m.report(e, from)
	return !m.ended
}

func outside(v *program.Variable, offset int64) string {
	if offset < 0 {
		return fmt.Sprintf("%d bytes before %s", -offset, describeVariable(v))
	}
	return fmt.Sprintf("%d bytes after %s", offset-v.Size(), describeVariable(v))
}

func describeVariable(v *program.Variable) string {
	const quoted = 32 // characters of a literal
	switch v.Storage {
	case program.InFrame:
		return fmt.Sprintf("the %d-byte local variable %s", v.Size(), v.Name)
	case program.Dynamic:
		return fmt.Sprintf("the %d-byte array of variable length, or block from alloca", v.Size())
	case program.Static:
		return fmt.Sprintf("the %d-byte global %s", v.Size(), program.Demangle(v.Name))
	}
	return "the string literal " + strconv.Quote(v.Name[:min(len(v.Name), quoted)])
}

var unsetUses = [...]string{
	deep.InBranch: "a branch depends on", deep.AsAddress: "an address depends on", deep.AsDivisor: "a divisor depends on",
	deep.InFunction: "the function is given", deep.InSystemCall: "a system call is given",
}

func (m *Machine) unsetError(found deep.Error) Error {
	e, place := Error{Kind: UninitializedValue}, "the stack"
	if loc, isCode := m.Locate(found.Origin); isCode {
		if frames := loc.Module.Symbolize(loc.Addr); !loc.Module.InPLT(loc.Addr) && frames[len(frames)-1].Function != "" {
			place = "the stack frame of " + frames[len(frames)-1].Function
		}
	} else if o, ok := m.Object(found.Origin); ok && found.Origin-o.Addr < o.Size {
		e.Object, place = new(m.withHistory(o)), fmt.Sprintf("a %d-byte heap object", o.Size)
	}
	e.Detail = unsetUses[found.Use] + " memory that was never set, from " + place
	return e
}
