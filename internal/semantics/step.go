package semantics

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/expr"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// step interprets one instruction. A model reads the state before the instruction through it,
// and what the model writes takes effect once the CPU has run the instruction and agrees.
type step struct {
	*Tracer
	terms
	inst *instruction
	site Site
	// inspect says to report accesses even if they are concrete.
	inspect bool

	// addr is the address of the memory operand, and operand its content if it is read.
	addr    uint64
	operand vector

	next registers
	// written holds the general registers that the model has written to next, even with constants.
	written regSet
	// stored is to be recorded at storeAddr. It usually lies in buffer.
	stored    []cell
	storeAddr uint64
	buffer    vector
	// after, if set, runs once the instruction has.
	after func()
}

func (s *step) run(inst *instruction, inspect bool) vm.Event {
	s.inst, s.site, s.inspect = inst, Site{PC: inst.Addr}, inspect
	s.next.symbolic, s.written, s.stored, s.after = 0, 0, nil, nil
	if inst.Access() != x86.NoAccess {
		s.addr = inst.Address(s.cpu)
	}
	stackAddr, stackSize, stackAccess := inst.stackAccess(s.cpu)
	if !s.thread.muted {
		s.interpret()
	}
	if s.stopped {
		return vm.Event{}
	}
	event := s.stepMachine()
	if event.Kind == vm.Ended {
		return event
	}
	if inst.Access()&x86.Write != 0 {
		s.overwrite(s.addr, uint64(inst.MemBytes))
	}
	if stackAccess == x86.Write {
		s.memory.erase(stackAddr, stackSize)
	}
	if s.after != nil {
		s.after()
	}
	s.retire(inst)
	if s.stored != nil {
		s.commit(s.site, s.storeAddr, s.stored)
	}
	s.thread.take(&s.next, s.next.symbolic)
	s.verify(s.site, s.next.symbolic)
	return event
}

func (s *step) overwrite(addr, n uint64) {
	if s.memory.marked(addr, n) {
		s.m.Unmark(addr, n)
		s.keepWatching(addr)
	}
}

func (s *step) interpret() {
	inst := s.inst
	s.verify(s.site, inst.uses)
	reads := inst.uses&s.thread.symbolic != 0
	if access := inst.Access(); access != x86.NoAccess {
		reads = s.fetchOperand(access) || reads
	}
	_, isString := inst.StringSize()
	_, _, stack := inst.stackAccess(s.cpu)
	switch {
	case inst.model != nil && (reads || isString || stack == x86.Read):
		inst.model(s)
	case reads:
		s.concretize(s.site, inst.Mnemonic())
	}
}

// fetchOperand reports the access to the memory operand, and reads it unless it
// is only written. It says whether the content is symbolic.
func (s *step) fetchOperand(access x86.Access) bool {
	size := s.inst.MemBytes
	cells := s.operand[:min(size, ymmSize)]
	if space := s.m.Memory(); space.InASan(s.addr, uint64(size)) {
		// Pinning a check's address would also pin that of the access after it, which is the one to ask about.
		for i := range cells {
			cells[i] = cell{value: space.ASan()[s.addr-mem.ASanOffset+uint64(i)]}
		}
		return false
	}
	m, _ := s.inst.Memory()
	if s.inspect || len(s.sizes) > 0 || (setOf(m.Base)|setOf(m.Index))&s.thread.symbolic != 0 {
		addr := s.address()
		s.report(addr, s.word(uint64(size)), access&x86.Write != 0)
		if access == x86.Read && size <= 8 && symbolic(addr) {
			if entry := s.lookUp(s.site, addr, size); entry != nil {
				split(cells, entry)
				return true
			}
		}
		s.pin(s.site, PinAddress, addr)
	}
	if access&x86.Read == 0 {
		return false
	}
	s.memory.load(cells, s.addr)
	return anySymbolic(cells)
}

func (s *step) report(addr, size *expr.Term, write bool) {
	if s.inspect {
		s.listener.Access(Access{s.site, addr, size, write})
	} else {
		s.access(s.site, addr, size, write)
	}
}

// address returns the effective address of the memory operand.
func (s *step) address() *expr.Term { return s.addressOfWidth(64) }

// addressOfWidth computes the low bits of the address from the low bits of its registers. So a
// 32-bit lea gives 32-bit arithmetic, which matches other terms and is cheaper to solve.
func (s *step) addressOfWidth(width int) *expr.Term {
	if width > 32 && s.inst.HasPrefix(x86.PrefixAddrSize) {
		return s.ZExt(s.addressOfWidth(32), width)
	}
	m, _ := s.inst.Memory()
	sum := s.Const(0, width)
	for _, part := range [...]struct {
		reg   x86asm.Reg
		scale uint8
	}{{m.Base, 1}, {m.Index, m.Scale}} {
		if setOf(part.reg)&allGeneral&s.thread.symbolic != 0 {
			sum = s.Add(sum, s.Mul(s.ZExt(s.get(part.reg), width), s.Const(uint64(part.scale), width)))
		}
	}
	return s.Add(sum, s.Const(s.inst.Address(s.cpu)-sum.Value(), width))
}

// get returns a general register of any width.
func (s *step) get(name x86asm.Reg) *expr.Term {
	reg, offset, size, _ := x86.Locate(name)
	if s.thread.symbolic&(1<<reg) == 0 {
		return s.Const(s.cpu.Get(name), 8*size)
	}
	return s.Extract(s.thread.general[reg], 8*offset, 8*size)
}

// set writes a general register of any width. A 32-bit write clears the upper half; narrower ones keep the rest.
func (s *step) set(name x86asm.Reg, value *expr.Term) {
	reg, offset, size, _ := x86.Locate(name)
	if size < 4 {
		old := s.register(reg)
		if s.written&(1<<reg) != 0 {
			old = s.next.general[reg]
		}
		if offset > 0 {
			value = s.Concat(value, s.Extract(old, 0, 8))
		}
		value = s.Concat(s.Extract(old, value.Width(), 64-value.Width()), value)
	}
	value = s.ZExt(value, 64)
	if reg == x86.RSP {
		// Every later push and local variable would be a symbolic address.
		value = s.word(s.pin(s.site, PinAddress, value))
	}
	s.written |= 1 << reg
	s.next.setGeneral(reg, value)
}

// sized names the low part of rax, rcx, rdx or rbx.
func sized(reg x86.GPR, width int) x86asm.Reg {
	first := x86asm.RAX
	switch width {
	case 8:
		first = x86asm.AL
	case 16:
		first = x86asm.AX
	case 32:
		first = x86asm.EAX
	}
	return first + x86asm.Reg(reg)
}

// width returns the bits of the nth operand.
func (s *step) width(n int) int { return 8 * s.inst.Size(n) }

func (s *step) immediate(n int) uint64 {
	imm, _ := s.inst.Args[n].(x86asm.Imm)
	return uint64(imm)
}

// read returns the nth operand, an integer. An immediate is as wide as the first operand.
func (s *step) read(n int) *expr.Term {
	switch arg := s.inst.Args[n].(type) {
	case x86asm.Reg:
		return s.get(arg)
	case x86asm.Mem:
		return join(s.Builder, s.operand[:s.inst.MemBytes])
	}
	return s.Const(s.immediate(n), s.width(0))
}

// write sets the nth operand, an integer.
func (s *step) write(n int, value *expr.Term) {
	if reg, ok := s.inst.Args[n].(x86asm.Reg); ok {
		s.set(reg, value)
	} else {
		s.store(s.addr, value)
	}
}

func (s *step) load(addr uint64, size int) *expr.Term {
	var cells [8]cell
	s.memory.load(cells[:size], addr)
	return join(s.Builder, cells[:size])
}

func (s *step) store(addr uint64, value *expr.Term) {
	if symbolic(value) {
		s.storeAddr, s.stored = addr, s.buffer[:value.Width()/8]
		split(s.stored, value)
	}
}

// readVector returns the nth operand of a vector instruction. Cells past its size are zero.
func (s *step) readVector(n int) (v vector) {
	size := s.inst.Size(n)
	reg, isRegister := s.inst.Args[n].(x86asm.Reg)
	number, isVector := vectorNumber(reg)
	switch {
	case !isRegister:
		copy(v[:size], s.operand[:])
	case !isVector:
		split(v[:size], s.get(reg))
	default:
		if s.thread.symbolic&setOf(reg) != 0 {
			copy(v[:size], s.thread.vectors[number][:])
		}
		actual := s.cpu.Vector(number)
		for i := range size {
			v[i].value = actual[i]
		}
	}
	return v
}

// writeVector sets the first operand to as much of v as it holds. The upper half of a
// register becomes concrete even where SSE keeps it, since compilers never rely on that.
func (s *step) writeVector(v *vector) {
	size := s.inst.Size(0)
	reg, isRegister := s.inst.Args[0].(x86asm.Reg)
	number, isVector := vectorNumber(reg)
	switch {
	case !isRegister:
		s.buffer = *v
		s.storeAddr, s.stored = s.addr, s.buffer[:size]
	case !isVector:
		s.set(reg, join(s.Builder, v[:size]))
	default:
		s.next.setVector(number, v[:size])
	}
}

// sources returns both sides of a binary vector operation.
func (s *step) sources() (x, y vector) {
	n := s.inst.firstSource()
	return s.readVector(n), s.readVector(n + 1)
}

// lastImmediate returns the byte that ends the operands.
func (s *step) lastImmediate() int {
	for n := range s.inst.Args {
		if s.inst.isImmediate(n) {
			return int(uint8(s.immediate(n)))
		}
	}
	return 0
}

// cells returns the bytes of lane i, of the given size.
func (v *vector) cells(i, size int) []cell { return v[i*size : (i+1)*size] }

func (s *step) lane(v *vector, i, size int) *expr.Term { return join(s.Builder, v.cells(i, size)) }

// writeLanes fills the first operand with lanes of the given size.
func (s *step) writeLanes(size int, lane func(i int) *expr.Term) {
	var v vector
	for i := range s.inst.Size(0) / size {
		split(v.cells(i, size), lane(i))
	}
	s.writeVector(&v)
}
