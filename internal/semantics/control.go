package semantics

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// controlModels covers the stack, jumps and system calls.
func controlModels() map[string]func(*step) {
	return map[string]func(*step){
		"push": func(s *step) {
			if addr, _, _ := s.inst.stackAccess(s.cpu); !s.inst.isImmediate(0) {
				s.store(addr, s.read(0))
			}
		},
		"pop": func(s *step) { s.write(0, s.load(s.cpu.GPR[x86.RSP], s.inst.Size(0))) },
		"leave": func(s *step) {
			s.set(x86asm.RBP, s.load(s.pin(s.site, PinAddress, s.register(x86.RBP)), slotSize))
		},
		"jmp call": func(s *step) { s.jump(s.read(0)) },
		"ret":      func(s *step) { s.jump(s.load(s.cpu.GPR[x86.RSP], slotSize)) },
		"jrcxz":    func(s *step) { s.branchIf(s.isZero(s.get(x86asm.RCX))) },
		"jecxz":    func(s *step) { s.branchIf(s.isZero(s.get(x86asm.ECX))) },
		"loop": func(s *step) {
			left := s.Sub(s.get(x86asm.RCX), s.word(1))
			s.set(x86asm.RCX, left)
			s.branchIf(s.Not(s.isZero(left)))
		},
		"syscall": (*step).systemCall,
		// Hints have no result to lose.
		"prefetchnta prefetcht0 prefetcht1 prefetcht2 prefetchw clflush": func(*step) {},
	}
}

// conditional models jcc, setcc and cmovcc.
func (s *step) conditional() {
	code, _ := s.inst.Cond()
	cond := s.condition(code)
	if s.inst.Flow() == x86.FlowBranch {
		s.branchIf(cond)
		return
	}
	if s.inst.Args[1] == nil {
		s.write(0, s.ZExt(cond, 8))
	} else {
		s.write(0, s.Ite(cond, s.read(1), s.read(0)))
	}
}

func (s *step) branchIf(cond *expr.Term) { s.branch(s.site, cond, s.inst.Target(), s.inst.Next()) }

func (s *step) jump(target *expr.Term) {
	if target.IsConst() {
		return
	}
	taken := target.Value()
	others := slices.DeleteFunc(s.values(target), func(v uint64) bool { return v == taken })
	s.listener.Jump(Jump{s.site, target, taken, s.inst.Op == x86asm.CALL, others})
}

// systemCall pins the arguments that decide what the program gets to see. What it
// writes out, or passes as a status or a mode, has no bearing on the path.
func (s *step) systemCall() {
	buffer, length := s.register(x86.RSI), s.register(x86.RDX)
	var pinned []x86.GPR
	switch number := s.pin(s.site, PinValue, s.register(x86.RAX)); number {
	case unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_RECVFROM:
		s.access(s.site, buffer, length, true)
		s.pin(s.site, PinAddress, buffer)
		s.after = func() {
			s.pinLength(s.site, length, buffer.Value())
			s.keepCount(&s.next, length)
		}
		if number == unix.SYS_PREAD64 {
			pinned = []x86.GPR{x86.R10}
		}
	case unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_SENDTO:
		s.access(s.site, buffer, length, false)
		s.after = func() { s.keepCount(&s.next, length) }
	case unix.SYS_LSEEK:
		pinned = []x86.GPR{x86.RSI, x86.RDX}
	case unix.SYS_MMAP:
		pinned = []x86.GPR{x86.RDI, x86.RSI, x86.R9}
	}
	for _, reg := range pinned {
		s.pin(s.site, PinValue, s.register(reg))
	}
}
