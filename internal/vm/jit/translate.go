package jit

import (
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// edgeKind says how control comes to a unit.
type edgeKind uint8

const (
	entered  edgeKind = iota // from Go, or by a transfer that is not counted
	looped                   // backward, outside covered code
	fellInto                 // past a branch
	jumped                   // by a jump or a taken branch
	called                   // by a direct call, with RSP in the mirror
	indirect                 // through a landing pad
)

// edge identifies a unit. Edges that need the same code share one, and then from is 0.
type edge struct {
	kind     edgeKind
	from, to uint32
}

// maxBlock bounds the instructions in a unit.
const maxBlock = 1024

// translator emits one unit.
type translator struct {
	*asm
	cpu    *CPU
	region Region
	// stepping makes a unit of one instruction, which keeps the flags and leaves by an exit.
	stepping bool
	// forgedReturn is set once the block has put something of its own on top of the stack,
	// so that its return is a jump, and need not match a call.
	forgedReturn bool
	cleared      []cleared
	// edge is the one that the unit is for.
	edge edge
}

func (c *CPU) newTranslator(pc uint64) *translator {
	c.tail = 0
	return &translator{asm: &c.hot, cpu: c, region: c.program.Region(pc)}
}

func (t *translator) flagsLive(pc uint64) bool { return t.stepping || t.cpu.flagsLive(pc) }

// unit returns the code for an edge, and translates it if there is none.
func (c *CPU) unit(e edge) label {
	if start, ok := c.units[e]; ok {
		return start
	}
	return c.translate(e)
}

// translate emits a unit at the end of the hot section.
func (c *CPU) translate(e edge) label {
	start := c.hot.pos
	if _, ok := c.units[e]; !ok {
		c.units[e] = start
	}
	t := c.newTranslator(uint64(e.to))
	t.edge = e
	t.arrive(e)
	t.block(uint64(e.to))
	return start
}

func (c *CPU) translateStep(pc uint64) label {
	start := c.hot.pos
	c.steps[uint32(pc)] = start
	t := c.newTranslator(pc)
	t.stepping = true
	t.block(pc)
	return start
}

// arrive emits what an edge does before its block.
func (t *translator) arrive(e edge) {
	from, to := uint64(e.from), uint64(e.to)
	t.startInstruction(to)
	if e.kind == called {
		t.fromMirror()
	}
	if e.kind == jumped && t.cpu.mode == Exact && t.cpu.program.IsTailCall(from, to) {
		t.exitIfTracing(exit{reason: TailCall, pc: e.to, detail: e.from})
	}
	mayCycle := e.kind != fellInto && (e.kind != jumped || to <= from)
	switch {
	case e.kind == entered:
	case t.region.Covered && e.kind != looped:
		t.count(t.cpu.counterFor(from, to), to, mayCycle)
	case mayCycle && e.kind != called:
		t.count(RuntimeEdge, to, true)
	}
}

// block translates up to the first transfer of control that is not a call.
func (t *translator) block(pc uint64) {
	for n, fresh := 0, true; ; n++ {
		t.startInstruction(pc)
		t.cpu.Translated++
		if t.stepping && n > 0 || n == maxBlock {
			t.jump(entered, pc, pc)
			return
		}
		if perm, _ := t.cpu.space.Perm(pc); perm&mem.Write != 0 && fresh {
			t.exit(exit{reason: staleCheck, pc: uint32(pc), detail: uint32(t.cpu.blockEnd(pc).Next())})
		}
		mark := t.cpu.marks[uint32(pc)]
		for _, p := range mark.probes {
			t.emptyLogAt(p, pc)
			t.probe(p)
		}
		if mark.breakpoint && !t.stepping {
			t.exit(exit{reason: Breakpoint, pc: uint32(pc)})
		}
		t.advanceClock(pc)
		t.list(pc)
		if mark.replaced {
			if t.replacedFunction(pc, mark.Replacement); !mark.MayDecline {
				return
			}
		}
		t.tendPadding(pc)
		inst, err := t.cpu.Decode(pc)
		if err != nil {
			t.exit(exit{reason: Invalid, pc: uint32(pc)})
			return
		}
		if translatable(inst) {
			if !t.instruction(inst) {
				return
			}
		} else if !t.tryRoutine(inst) {
			out := exit{reason: Emulate, pc: uint32(pc)}
			if n == 0 && t.edge.kind != called {
				out.detail = t.edge.from
			}
			t.exit(out)
			return
		}
		pc, fresh = inst.Next(), inst.Flow() != x86.FlowNext
	}
}

// blockEnd returns the last instruction of the straight code at pc, or an empty one if there is none.
func (c *CPU) blockEnd(pc uint64) *x86.Inst {
	last := &x86.Inst{Addr: pc}
	for range maxBlock {
		inst, err := c.Decode(last.Next())
		if err != nil {
			break
		}
		if last = inst; inst.Flow() != x86.FlowNext {
			break
		}
	}
	return last
}

func (t *translator) startInstruction(pc uint64) {
	sites := t.cpu.sites
	for len(sites) > 0 && sites[len(sites)-1].host >= t.pos {
		sites = sites[:len(sites)-1]
	}
	t.cpu.sites = append(sites, site{t.pos, uint32(pc)})
}

// instruction translates one instruction, and reports whether the block goes on after it.
func (t *translator) instruction(inst *x86.Inst) bool {
	t.cpu.state.wideFPU = t.cpu.state.wideFPU || usesWideFPU(inst)
	t.log(inst)
	t.watch(inst)
	t.checkAccesses(inst)
	t.forgetCleared(inst)
	t.noteDirection(inst)
	switch inst.Flow() {
	case x86.FlowBranch:
		t.branch(inst)
	case x86.FlowJump:
		t.jump(jumped, inst.Addr, inst.Target())
	case x86.FlowIndirectJump:
		t.indirectJump(inst)
	case x86.FlowReturn:
		t.ret(inst)
	case x86.FlowCall, x86.FlowIndirectCall:
		t.call(inst)
		if !t.stepping {
			return true
		}
		t.stepping = false // the return may come at full speed
		t.jump(entered, inst.Next(), inst.Next())
	default:
		t.ordinary(inst)
		return true
	}
	return false
}

// exit leaves generated code. Continue comes back to what follows.
func (t *translator) exit(e exit) {
	t.StoreImm(4, exitField, int32(len(t.cpu.exits)))
	t.JmpTo(leaveField)
	e.resume = t.pos
	t.cpu.exits = append(t.cpu.exits, e)
}

// stub emits an exit in the cold section.
func (t *translator) stub(e exit, resume label) {
	t.cpu.cold.StoreImm(4, exitField, int32(len(t.cpu.exits)))
	t.cpu.cold.JmpTo(leaveField)
	e.resume = resume
	t.cpu.exits = append(t.cpu.exits, e)
}

func (t *translator) exitIf(cond x86.Cond, e exit) { t.stub(e, t.Jcc(cond, t.cpu.cold.pos)) }

func (t *translator) exitIfTracing(e exit) {
	t.Store(8, spillRCX, x86.RCX)
	t.LoadZX(1, x86.RCX, tracingField)
	t.exitUnlessRCXZero(e)
}

// exitIfRCXZero restores RCX either way.
func (t *translator) exitIfRCXZero(e exit) {
	t.JmpIfShort(t.cpu.cold.pos, opcodeJrcxz)
	t.Load(8, x86.RCX, spillRCX)
	t.cpu.cold.Load(8, x86.RCX, spillRCX)
	t.stub(e, t.pos)
}

// exitUnlessRCXZero restores RCX either way.
func (t *translator) exitUnlessRCXZero(e exit) {
	t.JmpUnlessZero(8, t.cpu.cold.pos)
	t.Load(8, x86.RCX, spillRCX)
	t.cpu.cold.Load(8, x86.RCX, spillRCX)
	t.stub(e, t.pos)
}
