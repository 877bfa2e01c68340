package linux

import (
	"golang.org/x/sys/unix"

	"symfuzz/internal/x86"
)

const (
	minSignalStack = 2048 // MINSIGSTKSZ; it holds a signalFrame, its FPU state and their alignment
	redZone        = 128  // below the stack pointer, and the interrupted function's to use
	fpuAlignment   = 64
	stackAlignment = 16
	userCS, userSS = 0x33, 0x2b

	// userFlags are the bits of RFLAGS that a handler may change through its context.
	userFlags = x86.CF | x86.PF | x86.AF | x86.ZF | x86.SF | x86.DF | x86.OF
)

// Flags of an altStack, from <linux/signal.h>.
const (
	ssOnStack = 1
	ssDisable = 2
)

// altStack is stack_t. In a thread its flags are 0, and its size is 0 if it is disabled.
type altStack struct {
	base     uint64
	flags, _ int32
	size     uint64
}

func (s altStack) holds(sp uint64) bool { return sp > s.base && sp-s.base <= s.size }

// seenFrom returns s as it is reported to code whose stack pointer is sp.
func (s altStack) seenFrom(sp uint64) altStack {
	if s.size == 0 {
		s.flags = ssDisable
	} else if s.holds(sp) {
		s.flags = ssOnStack
	}
	return s
}

// contextOrder is the order of the registers in struct sigcontext.
var contextOrder = [16]x86.GPR{
	x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R14, x86.R15,
	x86.RDI, x86.RSI, x86.RBP, x86.RBX, x86.RDX, x86.RAX, x86.RCX, x86.RSP,
}

// ucontext is the kernel's struct ucontext, with struct sigcontext spelled out.
type ucontext struct {
	_         [2]uint64 // uc_flags, uc_link
	stack     altStack
	gpr       [16]uint64
	rip       uint64
	flags     x86.Flags
	selectors [4]uint16 // cs, gs, fs, ss
	trap      trap
	fpu       uint64
	_         [8]uint64
	mask      signalSet
}

// trap is what struct sigcontext says of a fault of the processor.
type trap struct{ errorCode, number, _, addr uint64 }

// signalFrame is struct rt_sigframe, which a handler finds at its stack pointer.
type signalFrame struct {
	restorer uint64
	context  ucontext
	info     siginfo
}

// enterHandler saves the running thread's state on its stack and calls the handler. It fails if there is no room.
func (k *Kernel) enterHandler(number unix.Signal, info siginfo, cause trap) bool {
	t, r, action := k.thread(), k.regs, k.actions[number]
	frame := signalFrame{action.restorer, ucontext{
		stack: t.altStack.seenFrom(r.GPR[x86.RSP]), rip: r.RIP, flags: r.Flags | fixedFlags,
		selectors: [4]uint16{0: userCS, 3: userSS}, trap: cause, mask: t.mask,
	}, info}
	for i, reg := range contextOrder {
		frame.context.gpr[i] = r.GPR[reg]
	}
	if t.maskSaved {
		frame.context.mask, t.maskSaved = t.savedMask, false
	}

	top := r.GPR[x86.RSP] - redZone
	if action.flags&saOnStack != 0 && frame.context.stack.flags == 0 {
		top = t.altStack.base + t.altStack.size
	}
	frame.context.fpu = (top - uint64(len(r.FPU))) &^ (fpuAlignment - 1)
	sp := (frame.context.fpu-uint64(len(bytesOf(&frame))))&^(stackAlignment-1) - wordSize
	if action.flags&saRestorer == 0 || copyOut(k, frame.context.fpu, r.FPU) != 0 || copyOut(k, sp, frame) != 0 {
		return false
	}
	// No call instruction put the restorer there, so the translator must not expect an earlier return address.
	k.space.SetMirror(sp, 0)

	context := sp + wordSize
	r.GPR[x86.RDI], r.GPR[x86.RSI], r.GPR[x86.RDX] = uint64(number), context+uint64(len(bytesOf(&frame.context))), context
	r.GPR[x86.RAX], r.GPR[x86.RSP], r.RIP = 0, sp, action.handler
	r.Flags &^= x86.DF
	r.FPU.Reset()
	if t.mask |= action.mask; action.flags&saNoDefer == 0 {
		t.mask |= setOf(number)
	}
	if action.flags&saResetHand != 0 {
		k.actions[number].handler = defaultHandler
	}
	return true
}

// Handles reports whether a signal in the running thread would reach a handler.
func (k *Kernel) Handles(s unix.Signal) bool {
	return k.actions[s].handler != defaultHandler && !k.ignores(s) && !k.thread().mask.has(s)
}

// DeliverFault makes the running thread enter its handler of SIGSEGV, for a page fault at an address. It fails if the stack has no room.
func (k *Kernel) DeliverFault(addr uint64, isMapped, isWrite bool) bool {
	const (
		segvMapErr, segvAccErr        = 1, 2
		pageFault                     = 14
		pfProtection, pfWrite, pfUser = 1, 2, 4
	)
	// si_addr shares its place with the sender's ids.
	info := siginfo{number: int32(unix.SIGSEGV), code: segvMapErr, sender: int32(addr), uid: uint32(addr >> 32)}
	cause := trap{errorCode: pfUser, number: pageFault, addr: addr}
	if isMapped {
		info.code, cause.errorCode = segvAccErr, pfUser|pfProtection
	}
	if isWrite {
		cause.errorCode |= pfWrite
	}
	return k.enterHandler(unix.SIGSEGV, info, cause)
}

func (k *Kernel) sysSigreturn(args) (uint64, errno) {
	r := k.regs
	context, err := copyIn[ucontext](k, r.GPR[x86.RSP])
	fpu := r.FPU
	if fpu.Reset(); err == 0 && context.fpu != 0 {
		fpu, err = copyIn[x86.FPU](k, context.fpu)
	}
	if err != 0 {
		return 0, k.end(Killed, int(unix.SIGSEGV))
	}
	fpu.Sanitize()
	for i, reg := range contextOrder {
		r.GPR[reg] = context.gpr[i]
	}
	r.RIP, r.Flags, r.FPU = context.rip, context.flags&userFlags, fpu
	k.thread().mask, k.thread().wait = context.mask&^unblockable, wait{}
	return 0, errReplaced
}

func (k *Kernel) sysSigaltstack(a args) (uint64, errno) {
	t := k.thread()
	old := t.altStack.seenFrom(k.regs.GPR[x86.RSP])
	if a[0] != 0 {
		switch s, err := copyIn[altStack](k, a[0]); {
		case err != 0:
			return 0, err
		case old.flags == ssOnStack:
			return 0, unix.EPERM
		case s.flags == ssDisable:
			t.altStack = altStack{}
		case s.flags&^ssOnStack != 0:
			return 0, unix.EINVAL
		case s.size < minSignalStack:
			return 0, unix.ENOMEM
		default:
			t.altStack = altStack{base: s.base, size: s.size}
		}
	}
	return 0, copyOutOptional(k, a[1], old)
}
