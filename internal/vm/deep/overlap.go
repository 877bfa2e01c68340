package deep

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// GCC writes out a memcpy whose size has a small bound: it branches on the size, and then loads and stores.
// This file sees such a copy run onto its own source. One of a fixed size has no branch, and is not told from the next.

// inlinedCopy is the unbroken run of instructions of one call that is under way.
type inlinedCopy struct {
	call     program.InlinedCall
	last     *op
	branched bool // before any access
	loaded   [16]uint32
	// The stores so far lie from start to end, each at shift from what was loaded for it.
	start, end, shift uint32
}

func (b *builder) followInlinedCopy() {
	if b.module == nil || b.inst.Flow().IsCall() {
		return
	}
	call, ok := b.module.InlinedMemcpyAt(b.inst.Addr - b.bias)
	if !ok {
		return
	}
	c, o, inst := b.Checker, b.op, b.inst
	var step func(r *jit.Record)
	switch isMove := strings.HasPrefix(inst.Mnemonic(), "mov") && o.accesses; {
	case inst.Flow() == x86.FlowBranch:
		step = func(*jit.Record) { c.copy.branched = c.copy.branched || c.copy.loaded == [16]uint32{} }
	case isMove && b.operand(0).kind == register:
		dst := b.operand(0)
		step = func(r *jit.Record) { c.copy.loaded[dst.reg] = r.Addr }
	case isMove && inst.Op == x86asm.MOV && b.operand(1).kind == register:
		src := b.operand(1)
		step = func(r *jit.Record) { c.storeCopy(o, r, c.copy.loaded[src.reg]) }
	}
	b.andThen(func(r *jit.Record) {
		if c.copy.call != call || c.copy.last != c.ops[c.previous] {
			c.copy = inlinedCopy{call: call}
		}
		if c.copy.last = o; step != nil {
			step(r)
		}
	})
}

func (c *Checker) storeCopy(o *op, r *jit.Record, from uint32) {
	k, end := &c.copy, r.Addr+uint32(o.inst.MemBytes)
	if k.end == 0 {
		k.start, k.end, k.shift = r.Addr, end, r.Addr-from
	}
	k.start, k.end = min(k.start, r.Addr), max(k.end, end)
	k.branched = k.branched && from != 0 && k.shift == r.Addr-from
	if distance := min(k.shift, -k.shift); k.branched && distance != 0 && distance < k.end-k.start {
		k.branched = false
		c.report(Error{Kind: Overlap, Addr: uint64(k.start), Size: uint64(k.end - k.start), Offset: int64(int32(-k.shift))}, o, r)
	}
}
