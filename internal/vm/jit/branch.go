package jit

import (
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// canonical returns the edge whose unit serves a direct transfer.
func (t *translator) canonical(kind edgeKind, from, to uint64) edge {
	to = min(to, mem.Limit) // which is never executable
	if kind != entered && (t.region.Covered || t.cpu.program.Region(to).Covered) {
		return edge{kind, uint32(from), uint32(to)}
	}
	switch {
	case kind == jumped && to <= from:
		kind = looped
	case kind != called:
		kind = entered
	}
	return edge{kind: kind, to: uint32(to)}
}

// transfer emits a direct jump, branch or call by way of emit. Until the edge is first taken, it leads to an exit.
func (t *translator) transfer(kind edgeKind, from, to uint64, emit func(label) label) {
	e := t.canonical(kind, from, to)
	if start, ok := t.cpu.units[e]; ok && !t.stepping && e.kind != fellInto {
		emit(start)
		return
	}
	out := exit{reason: link, kind: e.kind, detail: e.from, pc: e.to}
	if t.stepping {
		out = exit{reason: Stepped, pc: e.to}
	}
	end := emit(t.cpu.cold.pos)
	if t.stepping && kind == called {
		t.cpu.cold.fromMirror()
	}
	t.stub(out, end)
}

func (t *translator) jump(kind edgeKind, from, to uint64) { t.transfer(kind, from, to, t.Jmp) }

func (t *translator) branch(inst *x86.Inst) {
	cond, isJcc := inst.Cond()
	t.transfer(jumped, inst.Addr, inst.Target(), func(to label) label {
		if isJcc {
			return t.Jcc(cond, to)
		}
		return t.JmpIfShort(to, inst.Bytes()[:inst.Layout.ModRM]...)
	})
	t.jump(fellInto, inst.Addr, inst.Next())
	if isJcc {
		t.cpu.tail, t.cpu.tailCond = t.pos, cond
	}
}

// onLink translates an edge that is being taken, and points its jump at it. When that jump
// is the last thing emitted, the unit takes its place, so the first path runs with no jumps.
func (c *CPU) onLink(x exit) (Stop, bool) {
	if !c.executable(uint64(x.pc)) {
		return Stop{Reason: NoCode}, false
	}
	if !c.hasRoom() {
		return Stop{Reason: Failed}, false
	}
	e, end, a := edge{x.kind, x.detail, x.pc}, x.resume, &c.hot
	_, exists := c.units[e]
	var start label
	switch {
	case end == a.pos && (!exists || e.kind == fellInto):
		// A second copy of a block is worth a jump saved, and falling through cannot loop.
		a.pos -= jmpLen
		start = c.translate(e)
	case end == a.pos-jmpLen && c.tail == a.pos && !exists:
		c.invertTail()
		start = c.translate(e)
	default:
		start = c.unit(e)
		a.patch(end, start)
	}
	c.state.resume = c.hostAddress(start)
	return Stop{}, true
}

// invertTail turns "jcc taken; jmp other" into "jncc other", so that the taken side can follow.
func (c *CPU) invertTail() {
	a := &c.hot
	other := a.destination(a.pos)
	a.pos -= jccLen + jmpLen
	end := a.Jcc(c.tailCond^1, other)
	if other >= coldStart {
		c.exits[len(c.exits)-1].resume = end
	}
}
