package deep

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// tailCalls are the jumps that led from the function that a call entered to the present one.
type tailCalls struct {
	call  tag
	jumps []uint64
}

// transfer builds the instructions that change the flow of control.
func (b *builder) transfer() bool {
	c, o, inst := b.Checker, b.op, b.inst
	cond, isJcc := inst.Cond()
	switch flow := inst.Flow(); {
	case flow.IsCall():
		b.call()
	case flow == x86.FlowReturn:
		b.step = func(r *jit.Record) { c.Return(r.SP) }
	case flow == x86.FlowIndirectJump && c.uninitialized:
		target := b.operand(0)
		b.logValues()
		b.step = func(r *jit.Record) {
			if c.checkTarget(&target, o, r); o.module != nil && c.host.IsTailCall(inst.Addr, target.value(r, 0)) {
				c.enter(target.value(r, 0), r.SP)
			}
		}
	case flow == x86.FlowJump && c.host.IsTailCall(inst.Addr, inst.Target()):
		b.step = func(r *jit.Record) {
			if c.noteTailCall(inst.Addr, r.SP); c.uninitialized && o.module != nil {
				c.enter(inst.Target(), r.SP)
			}
		}
	case flow == x86.FlowBranch && isJcc && c.uninitialized:
		b.branch(cond)
	default:
		return flow != x86.FlowNext
	}
	return true
}

func (c *Checker) checkTarget(target *operand, o *op, r *jit.Record) {
	if v := c.read(target, r); v.unset != 0 {
		c.reportUse(AsAddress, v.origin, o, r)
	}
}

func (b *builder) call() {
	c, o, target, callee := b.Checker, b.op, b.operand(0), b.inst.Target()
	if b.inst.Flow() == x86.FlowIndirectCall && c.uninitialized {
		b.logValues()
	}
	b.step = func(r *jit.Record) {
		slot := r.SP - wordSize
		if o.layout != nil && o.layout.Shared {
			c.callSites[o.frameTop(r)] = o.inst.Addr - o.bias
		}
		if c.uninitialized {
			c.checkTarget(&target, o, r)
			if target.kind != immediate {
				callee = target.value(r, 0)
			}
			c.enter(callee, slot)
		}
		c.calls++
		c.store(slot, wordSize, cell{tag: returnTag(slot, uint32(o.inst.Next()), c.calls)})
	}
}

// enter makes a function's red zone unset.
func (c *Checker) enter(function uint64, sp uint32) {
	c.fill(sp-program.RedZone, program.RedZone, allUnset|entry(function))
}

// Return ends the call whose return address lies in a slot.
func (c *Checker) Return(slot uint32) { c.store(slot, wordSize, cell{}) }

func (c *Checker) noteTailCall(jump uint64, slot uint32) {
	const keep = 4 // a chain of tail calls can be endless
	if !c.Tracing {
		return
	}
	chain, call := c.tailCalls[slot], c.load(slot, wordSize).tag
	if chain.call != call {
		chain = tailCalls{call: call}
	}
	chain.jumps = append(slices.Clip(chain.jumps[max(0, len(chain.jumps)-keep):]), jump)
	c.tailCalls[slot] = chain
}

// stack reads the calls under way off the shadow, since the CPU's own record of them is ahead.
func (c *Checker) stack(pc uint64, sp uint32) []uint64 {
	stack := []uint64{pc}
	for slot := sp &^ (wordSize - 1); len(stack) < program.MaxStack && slot-sp < mem.StackSize; slot += wordSize {
		if _, readable := c.host.Load64(uint64(slot)); slot%pageSize == 0 && !readable {
			break
		}
		call := c.load(slot, wordSize).tag
		if !call.isReturnAt(slot) || call.returnTo() == 0 {
			continue
		}
		if chain := c.tailCalls[slot]; chain.call == call {
			for _, jump := range slices.Backward(chain.jumps) {
				stack = append(stack, jump)
			}
		}
		stack = append(stack, uint64(call.returnTo())-1)
	}
	return stack
}

// stackPointer builds the instructions that move RSP, which has no shadow.
func (b *builder) stackPointer() bool {
	c, o, inst := b.Checker, b.op, b.inst
	switch {
	case inst.Op == x86asm.PUSH && !inst.HasPrefix(x86.PrefixDataSize):
		src, dst := b.valueOperand(0, false), stackSlot(-wordSize)
		b.step = func(r *jit.Record) {
			c.write(&dst, r, c.take(&src, o, r))
			c.growStack(r.SP, wordSize, o)
		}
	case inst.Op == x86asm.POP && !inst.HasPrefix(x86.PrefixDataSize):
		dst, src := b.operand(0), stackSlot(0)
		b.step = func(r *jit.Record) { c.write(&dst, r, c.read(&src, r)) }
	case inst.Op == x86asm.LEAVE:
		b.step = func(r *jit.Record) { c.gpr[x86.RBP] = c.load(r.BP, wordSize) }
	case inst.Args[0] != x86asm.RSP:
		return false
	case inst.Op == x86asm.SUB, inst.Op == x86asm.ADD:
		b.makeRoom()
	case inst.Op != x86asm.LEA && inst.Op != x86asm.MOV:
		b.unknown()
	}
	return true
}

func (b *builder) makeRoom() {
	c, o, amount, sign := b.Checker, b.op, b.operand(1), uint64(1)
	if b.inst.Op == x86asm.ADD {
		sign = -sign
	}
	if amount.kind == immediate && int64(sign*amount.constant) < 0 && !c.uninitialized {
		return
	}
	b.logValues()
	b.step = func(r *jit.Record) {
		c.flags = flags{}
		if size := sign * amount.value(r, 1); size <= min(mem.StackSize, uint64(r.SP)) {
			c.growStack(r.SP, uint32(size), o)
			c.claim(r.SP-uint32(size), uint32(size), origin(o.inst.Addr))
		}
	}
}

// growStack makes unset what comes into the red zone. What was in it may be in use.
func (c *Checker) growStack(sp, size uint32, o *op) {
	if c.uninitialized {
		c.fill(sp-size-program.RedZone, size, allUnset|entry(o.inst.Addr))
	}
}
