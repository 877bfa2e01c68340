package program

import (
	"cmp"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// frameCode is what a function's instructions do with its frame. Offsets are from the frame's top, and so negative.
type frameCode struct {
	steps []frameStep
	// used has the places that an instruction names, whether to access them or to take their address.
	used []frameSpan
	// fences are the starts of what no variable can share: saved registers, the canary and the return address.
	fences  []int64
	addends map[uint64]int64 // see FrameLayout.Addend
	// depth is how far below the top RSP lies in the function's body, or 0 if that is in doubt.
	depth           int64
	deepest         int64 // the furthest that the unwinding table puts it
	hasFramePointer bool
	allocation      Allocation
	probes          bool
}

type frameSpan struct {
	start, end int64
	addressed  bool // the instruction takes its address, or indexes from there
}

// frameStep is an instruction, with the rule that holds before it.
type frameStep struct {
	frameRule
	flow x86.Flow
	// successors has the next instruction and the target of a direct jump, or 0 for each that it does not lead to.
	successors [2]uint64
	// first is set at the start of a part of the function, and exits on a return or a tail call.
	first, exits bool
}

// StackProbeInterval is the step in which -fstack-clash-protection makes a large frame.
const StackProbeInterval = 4096

// readFrameCode returns nil if the function does anything that leaves the places in its frame in doubt.
func (m *Module) readFrameCode(parts []Range) *frameCode {
	r := frameReader{parts: parts, frameCode: frameCode{fences: []int64{-wordSize}, addends: map[uint64]int64{}}}
	for _, part := range parts {
		extent, _ := m.ExtentAt(part.Start)
		rules := m.frameRules(extent)
		if rules == nil || part.End > extent.End {
			return nil
		}
		for addr := part.Start; addr < part.End; {
			for len(rules) > 1 && rules[1].from <= addr {
				rules = rules[1:]
			}
			inst, err := x86.Decode(m.Bytes(addr), addr)
			if err != nil || !r.add(&inst, rules[0], addr == part.Start) {
				return nil
			}
			addr = inst.Next()
		}
	}
	if !r.allocated && (!slices.ContainsFunc(r.steps, frameStep.calls) || r.pushedScratch == 1) {
		r.depth = r.deepest // its variables are in the red zone, or in the one word that Clang makes room for by a push
	}
	return &r.frameCode
}

func (s frameStep) calls() bool { return s.flow.IsCall() }

type frameReader struct {
	frameCode
	parts         []Range
	sp            int64 // how far RSP is below the top
	allocated     bool  // the prologue has made room for the variables
	probing       bool  // the last instruction took a step of a stack probe
	pushedScratch int   // counts the pushes that save no register
	canary        x86asm.Arg
	added         [16]int64 // the constant that was last added to each register, in straight code
}

func (r *frameReader) add(inst *x86.Inst, rule frameRule, first bool) bool {
	rule.from = inst.Addr
	step := frameStep{frameRule: rule, flow: inst.Flow(), first: first}
	if step.flow == x86.FlowNext || step.flow == x86.FlowBranch || step.calls() {
		step.successors[0] = inst.Next()
	}
	if step.flow == x86.FlowBranch || step.flow == x86.FlowJump {
		step.successors[1] = inst.Target()
	}
	bare := rule.base == x86.RSP && rule.offset == wordSize
	step.exits = step.flow == x86.FlowReturn || bare && step.flow == x86.FlowJump && !anyContains(r.parts, inst.Target())
	r.steps = append(r.steps, step)
	if rule.base == x86.RSP {
		r.sp, r.deepest = rule.offset, max(r.deepest, rule.offset)
	} else {
		r.hasFramePointer = true
	}
	misdescribed := step.exits && !bare || rule.base == x86.RBP && rule.offset != 2*wordSize
	realigns := inst.Op == x86asm.AND && inst.Args[0] == x86asm.RSP
	// Clang's probes are stores, and in a loop their places are unknown.
	if misdescribed || realigns || r.probing && inst.Op == x86asm.MOV {
		return false
	}
	r.noteOperand(inst, rule)
	r.noteAddend(inst, rule)
	r.moveStack(inst)
	return true
}

func (r *frameReader) noteOperand(inst *x86.Inst, rule frameRule) {
	const canaryOffset = 0x28 // in the thread's control block
	operand, _ := inst.Memory()
	var at int64
	switch {
	case inst.Op == x86asm.MOV && operand.Segment == x86asm.FS && operand.Disp == canaryOffset:
		r.canary = inst.Args[0]
		return
	case operand.Base == x86asm.RSP:
		at = operand.Disp - r.sp
	case operand.Base == x86asm.RBP && rule.base == x86.RBP:
		at = operand.Disp - rule.offset
	case inst.Args[1] == x86asm.RSP:
		at = -r.sp
	default:
		return
	}
	if r.canary != nil && inst.Op == x86asm.MOV && inst.Args[1] == r.canary {
		r.fences = append(r.fences, at)
	}
	size := int64(inst.MemBytes)
	if inst.Access() == x86.NoAccess {
		size = 1
	}
	r.used, r.canary = append(r.used, frameSpan{at, at + size, inst.Access() == x86.NoAccess || operand.Index != 0}), nil
}

func (r *frameReader) noteAddend(inst *x86.Inst, rule frameRule) {
	name, _ := inst.Args[0].(x86asm.Reg)
	dst, _, _, isRegister := x86.Locate(name)
	operand, _ := inst.Memory()
	constant, isConstant := inst.Args[1].(x86asm.Imm)
	base := x86asm.RAX + x86asm.Reg(rule.base)
	var added int64
	switch {
	case !isRegister || inst.Size(0) != wordSize:
	case inst.Op == x86asm.ADD && inst.Args[1] == base:
		r.addends[inst.Addr] = r.added[dst]
	case inst.Op == x86asm.LEA && operand.Base == base && operand.Disp == 0 && operand.Scale == 1:
		index, _, _, _ := x86.Locate(operand.Index)
		r.addends[inst.Addr] = r.added[index]
	case inst.Op == x86asm.LEA && operand.Base != x86asm.RIP && operand.Base != base:
		added = operand.Disp
	case inst.Op == x86asm.ADD && isConstant:
		added = int64(constant)
	case inst.Op == x86asm.SUB && isConstant:
		added = -int64(constant)
	}
	for reg, changed := x86.RAX, inst.ChangedRegisters(); reg <= x86.R15; reg++ {
		if changed.Has(reg) || inst.Flow() != x86.FlowNext {
			r.added[reg] = 0
		}
	}
	if added != 0 {
		r.added[dst] = added
	}
}

func (r *frameReader) moveStack(inst *x86.Inst) {
	size, isConstant := inst.Args[1].(x86asm.Imm)
	if inst.Op == x86asm.ADD {
		size = -size // -128 has a shorter encoding than 128
	}
	r.probing = false
	switch {
	case inst.Op == x86asm.PUSH:
		r.sp += wordSize
		r.used = append(r.used, frameSpan{start: -r.sp, end: wordSize - r.sp})
		if !r.allocated && slices.Contains(calleeSaved, inst.Args[0]) {
			r.fences = append(r.fences, -r.sp)
		} else {
			r.pushedScratch++
		}
	case (inst.Op == x86asm.SUB || inst.Op == x86asm.ADD) && inst.Args[0] == x86asm.RSP && isConstant && size > 0:
		r.sp += int64(size)
		r.probing = size == StackProbeInterval
		if !r.allocated && size > wordSize && !r.probing {
			r.depth = r.sp
		}
		r.allocated, r.probes = true, r.probes || r.probing
	case inst.Args[0] != x86asm.RSP || !r.hasFramePointer || isConstant:
	case inst.Op == x86asm.SUB:
		r.allocation = SubtractsFromRSP
	case inst.Op == x86asm.MOV && inst.Args[1] != x86asm.RBP:
		r.allocation = cmp.Or(r.allocation, MovesToRSP)
	}
}

var calleeSaved = []x86asm.Arg{x86asm.RBX, x86asm.RBP, x86asm.R12, x86asm.R13, x86asm.R14, x86asm.R15}
