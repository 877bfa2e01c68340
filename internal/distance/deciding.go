package distance

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// Coverage says what some inputs have run.
type Coverage interface {
	Ran(b cfg.BlockID) bool
	Took(from, to cfg.BlockID) bool
}

// Obstacle is an instruction that ran, and never decided as a path needs.
type Obstacle struct {
	At    program.Location
	Block cfg.BlockID
	// Toward is the successor that was needed, or NoBlock if the instruction computes a value and is no branch.
	Toward cfg.BlockID
}

// Frontier returns the end of the nearest block that has run before one of some goals, within their function.
func (g *Guide) Frontier(goals []cfg.BlockID, seen Coverage) (Obstacle, bool) {
	queued := map[cfg.BlockID]bool{}
	for queue := slices.Clone(goals); len(queue) > 0; queue = queue[1:] {
		for _, before := range g.graph.Predecessors(queue[0]) {
			if seen.Ran(before) {
				return Obstacle{g.graph.LastInstruction(before), before, queue[0]}, true
			}
			if !queued[before] {
				queued[before], queue = true, append(queue, before)
			}
		}
	}
	return Obstacle{}, false
}

const (
	// maxDecidingSteps bounds how often a test is traced to another, and maxSliced the blocks that one step looks at.
	maxDecidingSteps = 6
	maxSliced        = 4096
)

// Deciding takes a branch that went only one way. If it merely tests what another condition has decided,
// as the result of a function or a flag does, it returns that condition. Otherwise it reports false.
func (g *Guide) Deciding(branch cfg.BlockID, seen Coverage) (o Obstacle, found bool) {
	untaken := slices.DeleteFunc(slices.Clone(g.graph.Successors(branch)), func(to cfg.BlockID) bool { return seen.Took(branch, to) })
	if len(untaken) != 1 {
		return o, false
	}
	seen = returning{seen, g.graph}
	o = Obstacle{Block: branch, Toward: untaken[0]}
	for range maxDecidingSteps {
		insts := g.graph.Instructions(o.Block)
		if o.Toward == cfg.NoBlock || len(insts) == 0 || insts[len(insts)-1].Flow() != x86.FlowBranch {
			break
		}
		jumps := insts[len(insts)-1].Target() == g.graph.Blocks[o.Toward].Start
		next, ok := g.behind(o.Block, insts, func(holds uint64) bool { return holds != 0 == jumps }, seen, maxDecidingSteps)
		if !ok {
			break
		}
		o, found = next, true
	}
	return o, found
}

// returning takes calls to return. No edge shows that code has run which goes straight from a call to a return.
type returning struct {
	Coverage
	graph *cfg.Graph
}

func (r returning) Ran(b cfg.BlockID) bool {
	for !r.Coverage.Ran(b) {
		if b--; b < 0 || !r.graph.Blocks[b].Is(cfg.Resumes) {
			return false
		}
	}
	return true
}

// behind traces the comparison that the last of a block's instructions reads. Its condition should give a value that is wanted.
func (g *Guide) behind(b cfg.BlockID, insts []x86.Inst, wanted func(uint64) bool, seen Coverage, depth int) (Obstacle, bool) {
	cond, ok := insts[len(insts)-1].Cond()
	i := flagsSetter(insts)
	if !ok || i < 0 || depth == 0 {
		return Obstacle{}, false
	}
	test := &insts[i]
	constant, immediate := test.Args[1].(x86asm.Imm)
	mask := ^uint64(0)
	switch {
	case test.Op == x86asm.CMP && immediate, test.Op == x86asm.TEST && test.Args[0] == test.Args[1]:
	case test.Op == x86asm.TEST && immediate:
		mask, constant = uint64(constant), 0
	default:
		return Obstacle{}, false
	}
	s := slicer{Guide: g, seen: seen, depth: depth, visited: map[visit]bool{}}
	s.trace(b, insts[:i], operandAt(test.Args[0]), func(value uint64) bool {
		if cond.Compares(value&mask, uint64(constant), test.Size(0)) {
			return wanted(1)
		}
		return wanted(0)
	}, nil)
	if s.computed || s.found == nil {
		return Obstacle{}, false
	}
	return *s.found, true
}

func flagsSetter(insts []x86.Inst) int {
	for i := range slices.Backward(insts[:len(insts)-1]) {
		if _, written := insts[i].Flags(); written != 0 {
			return i
		}
	}
	return -1
}

// operand is a register, or a slot of the stack frame. The zero value is anything else.
type operand struct {
	known  bool
	reg    x86.GPR
	inSlot bool
	offset int64
}

func operandAt(arg x86asm.Arg) operand {
	switch arg := arg.(type) {
	case x86asm.Reg:
		reg, _, _, ok := x86.Locate(arg)
		return operand{known: ok, reg: reg}
	case x86asm.Mem:
		if reg, _, _, _ := x86.Locate(arg.Base); arg.Index == 0 && (reg == x86.RBP || reg == x86.RSP) {
			return operand{true, reg, true, arg.Disp}
		}
	}
	return operand{}
}

func (o operand) writtenBy(inst *x86.Inst) bool {
	if o.inSlot {
		return operandAt(inst.Args[0]) == o && inst.ArgAccess(0)&x86.Write != 0
	}
	return inst.Op != x86asm.LEAVE && inst.ChangedRegisters().Has(o.reg)
}

// slicer follows a value backward, to where it may get one that is wanted.
type slicer struct {
	*Guide
	seen    Coverage
	depth   int
	visited map[visit]bool

	found   *Obstacle
	certain bool // found leads to a constant that is wanted, and not only to a value that might be
	// computed says that a path has run on which the value is computed. The test of it is then a condition in its own right.
	computed bool
}

type visit struct {
	block cfg.BlockID
	value operand
}

// trace goes back from the end of a block's first instructions. untaken is the earliest branch on the way from there that no input has passed.
func (s *slicer) trace(b cfg.BlockID, insts []x86.Inst, value operand, wanted func(uint64) bool, untaken *Obstacle) {
	for i := range slices.Backward(insts) {
		inst := &insts[i]
		leaves := inst.Flow().IsCall() || i == len(insts)-1 && s.graph.Blocks[b].Is(cfg.TailCall) && inst.Flow() != x86.FlowBranch
		switch {
		case !value.known:
		case leaves && value == operand{known: true, reg: x86.RAX}:
			s.traceResult(b, value, wanted, untaken)
			return
		case !leaves && value.writtenBy(inst):
			if value, wanted = s.traceWrite(b, insts[:i+1], wanted, untaken); wanted == nil {
				return
			}
		}
	}
	if !value.known || s.graph.FunctionOf(b).Entry == b {
		s.arrive(b, untaken, false)
		return
	}
	for _, before := range s.graph.Predecessors(b) {
		earliest := untaken
		if s.seen.Ran(before) && !s.seen.Took(before, b) && s.graph.Branches(before) {
			earliest = &Obstacle{s.graph.LastInstruction(before), before, b}
		}
		s.enter(before, value, wanted, earliest)
	}
}

func (s *slicer) enter(b cfg.BlockID, value operand, wanted func(uint64) bool, untaken *Obstacle) {
	if key := (visit{b, value}); !s.visited[key] && len(s.visited) < maxSliced {
		s.visited[key] = true
		s.trace(b, s.graph.Instructions(b), value, wanted, untaken)
	}
}

// traceResult goes on from the returns of the function that a block calls.
func (s *slicer) traceResult(call cfg.BlockID, value operand, wanted func(uint64) bool, untaken *Obstacle) {
	callees := s.graph.Callees(call)
	if len(callees) != 1 || s.graph.Blocks[call].Is(cfg.Callback) || !s.seen.Ran(call) {
		s.arrive(call, untaken, false)
		return
	}
	for b := range s.graph.FunctionOf(callees[0]).Blocks() {
		if s.graph.Blocks[b].Is(cfg.Exits) {
			s.enter(b, value, wanted, untaken)
		}
	}
}

// traceWrite returns where the last instruction takes the value from, and what is wanted there. That is nil if the value starts here.
func (s *slicer) traceWrite(b cfg.BlockID, insts []x86.Inst, wanted func(uint64) bool, untaken *Obstacle) (operand, func(uint64) bool) {
	inst := &insts[len(insts)-1]
	constant, immediate := inst.Args[1].(x86asm.Imm)
	_, conditional := inst.Cond()
	switch op := inst.Op; {
	case op == x86asm.MOV && immediate, op == x86asm.XOR && inst.Args[0] == inst.Args[1]:
		if wanted(uint64(constant)) {
			s.arrive(b, untaken, true)
		}
	case op == x86asm.MOV, op == x86asm.MOVZX, op == x86asm.MOVSX, op == x86asm.MOVSXD:
		return operandAt(inst.Args[1]), wanted
	case op == x86asm.CDQE:
		return operandAt(x86asm.EAX), wanted
	case op == x86asm.XOR && immediate:
		return operandAt(inst.Args[0]), func(value uint64) bool { return wanted(value ^ uint64(constant)) }
	case op == x86asm.AND && immediate:
		return operandAt(inst.Args[0]), func(value uint64) bool { return wanted(value & uint64(constant)) }
	case op == x86asm.NEG:
		return operandAt(inst.Args[0]), func(value uint64) bool { return wanted(-value) }
	case conditional && untaken == nil && s.seen.Ran(b):
		s.noteCondition(b, insts, wanted)
	default:
		s.arrive(b, untaken, false)
	}
	return operand{}, nil
}

// noteCondition takes a setcc or a cmovcc that has run, unless that too only passes on what was decided earlier.
func (s *slicer) noteCondition(b cfg.BlockID, insts []x86.Inst, wanted func(uint64) bool) {
	last := &insts[len(insts)-1]
	o := Obstacle{program.Location{Module: s.graph.FunctionOf(b).Module, Addr: last.Addr}, b, cfg.NoBlock}
	if i := flagsSetter(insts); i >= 0 {
		o.At.Addr = insts[i].Addr
	}
	if last.Args[1] == nil {
		if earlier, ok := s.behind(b, insts, wanted, s.seen, s.depth-1); ok {
			o = earlier
		}
	}
	s.found, s.certain = &o, true
}

// arrive notes a block in which the value starts.
func (s *slicer) arrive(b cfg.BlockID, untaken *Obstacle, certain bool) {
	if !s.seen.Ran(b) {
		o, ok := s.Frontier([]cfg.BlockID{b}, s.seen)
		if untaken = &o; !ok {
			return
		}
	}
	switch {
	case untaken == nil:
		s.computed = s.computed || !certain
	case s.found == nil || certain && !s.certain:
		s.found, s.certain = untaken, certain
	}
}
