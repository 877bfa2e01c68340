package target

import (
	"bytes"
	"regexp"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// A frame of a report says what its line was doing: calling the next frame, or making the error.
// This file tells which lines of this build can do that.

// The families of runtime functions that one build may use in the place of another's, by their names and their symbols.
var (
	allocators = runtimeFunctions(`malloc|calloc|realloc(array)?|strn?dup|posix_memalign|aligned_alloc|memalign|operator new.*|_Zn[wa].*`)
	releasers  = runtimeFunctions(`c?free|realloc(array)?|operator delete.*|_Zd[la].*`)
	aborters   = runtimeFunctions(`abort|assert\w*|_[RZ].*(panic|_fail).*`)
	// Compilers turn loops and assignments into these, and these into plain accesses.
	stringFunctions = runtimeFunctions(`(mem|str|stp)[a-z]+(_chk)?|bcmp|bzero`)
	// streamFunctions are the other common ones that cannot call back into the program.
	streamFunctions = runtimeFunctions(`v?(f|s|sn)?(print|scan)f(_chk)?|f?(put|get)(s|c|char)|f(open|close|read|write|seek|tell|flush|eof)|` +
		`read|write|open|close|ato[ilf]|getenv|errno_location|stack_chk_fail`)
)

// runtimeFunctions matches some names, also with the prefixes that glibc and the sanitizers give them.
func runtimeFunctions(names string) *regexp.Regexp {
	return regexp.MustCompile(`^(_*(interceptor|GI|libc|asan|wrap|isoc99)_)*_*(` + names + `)$`)
}

// isInert reports whether a function of another module is known not to call the program's.
func isInert(symbol string) bool {
	return slices.ContainsFunc([]*regexp.Regexp{allocators, releasers, aborters, stringFunctions, streamFunctions},
		func(family *regexp.Regexp) bool { return family.MatchString(symbol) })
}

// role is what a frame's line does.
type role struct {
	// call picks the calls that the line may have been making. If it is nil, does picks any other instructions.
	call func(transfer) bool
	does func(*program.Module, *x86.Inst) bool
	// inlined is the identifier of the function that it calls, which may have left no call.
	inlined string
	// telling says that few lines have the role, so that finding one tells how far the lines have moved.
	telling bool
}

func (r role) playedBy(m *program.Module, l program.LineCode) bool {
	if l.Inlined != "" && r.inlined != "" && identifier(l.Inlined) == r.inlined {
		return true
	}
	code := Site{Module: m, Code: []program.Range{l.Range}}
	if r.call != nil {
		return slices.ContainsFunc(code.transfers(), r.call)
	}
	return code.has(func(inst *x86.Inst) bool { return r.does(m, inst) })
}

func callerOf(callee place) role {
	return role{call: func(t transfer) bool { return t.enters(callee.function) }, inlined: identifier(callee.frame.Function), telling: true}
}

func callerOfFamily(family *regexp.Regexp) role {
	return role{call: func(t transfer) bool { return family.MatchString(t.symbol) }, telling: true}
}

var anyLine = role{does: func(*program.Module, *x86.Inst) bool { return true }}

// roles returns what the line of a trail's innermost place may do, the most exact account first.
func (t trail) roles(bug intake.Bug) (roles []role) {
	if bug.Condition != "" {
		roles = append(roles, role{does: refersTo(bug.Condition), telling: true})
	}
	for _, family := range []*regexp.Regexp{releasers, allocators, aborters} {
		if family.MatchString(t.called) {
			roles = append(roles, callerOfFamily(family))
			break
		}
	}
	switch kind := bug.Kind; {
	case kind == errkind.Assertion, kind == errkind.Panic:
		return append(roles, callerOfFamily(aborters), anyLine)
	case t.called != "" || t.inside:
		return append(roles, role{does: func(m *program.Module, inst *x86.Inst) bool {
			_, leaves := transferAt(m, inst)
			return leaves || mayFault(m, inst, intake.AnyAccess)
		}})
	case kind == errkind.Division:
		roles = append(roles, role{does: func(_ *program.Module, inst *x86.Inst) bool { return inst.Op == x86asm.DIV || inst.Op == x86asm.IDIV }})
	case kind == errkind.Trap:
		roles = append(roles, role{does: traps})
	case kind == errkind.Undefined:
		roles = append(roles, role{does: checksBehaviour})
	case kind.IsAccess():
		roles = append(roles, role{does: func(m *program.Module, inst *x86.Inst) bool { return mayFault(m, inst, bug.Access) }})
	}
	return append(roles, anyLine)
}

func traps(_ *program.Module, inst *x86.Inst) bool { return inst.Flow() == x86.FlowStop }

// refersTo is a test for the instructions that take the address of a string.
func refersTo(text string) func(*program.Module, *x86.Inst) bool {
	terminated := append([]byte(text), 0)
	return func(m *program.Module, inst *x86.Inst) bool {
		var addr uint64
		if operand, ok := inst.Memory(); ok && inst.Op == x86asm.LEA && operand.Base == x86asm.RIP {
			addr = inst.Next() + uint64(operand.Disp)
		} else if constant, ok := inst.Args[1].(x86asm.Imm); ok && m.Fixed {
			addr = uint64(constant)
		}
		return addr != 0 && bytes.HasPrefix(m.Bytes(addr), terminated)
	}
}

// mayFault reports whether an instruction can make a bad access in a direction.
func mayFault(m *program.Module, inst *x86.Inst, direction intake.Access) bool {
	if t, ok := transferAt(m, inst); ok {
		return stringFunctions.MatchString(t.symbol) || t.throughPointer() && direction != intake.Writes
	}
	if _, isString := inst.StringSize(); isString {
		return true
	}
	operand, _ := inst.Memory()
	switch {
	case !goes(inst, direction) || x86.IsFixedAddress(operand):
		return false
	case operand.Index == 0 && operand.Base == x86asm.RBP:
		const longest = prologueLength * x86.MaxLen
		start := regionAt(m, inst.Addr, program.Range{}).Start
		return !setsFramePointer(decode(m, program.Range{Start: start, End: start + longest}))
	}
	return operand.Index != 0 || operand.Base != x86asm.RSP
}

// hoistedAccesses returns the accesses of later lines that an optimizer has put just before one of a
// line's, through the same pointer. If that is bad they fail first, for the same reason.
func hoistedAccesses(line *Site) (hoisted []program.Range) {
	const window = 16 // instructions
	if line.around == "" {
		return nil
	}
	m, bodies := line.Module, newCache(func(region program.Range) []x86.Inst { return decode(line.Module, region) })
	lineOf := func(inst *x86.Inst) program.Frame { return m.Symbolize(inst.Addr)[0] }
	for access := range line.instructions() {
		operand, explicit := access.Memory()
		if !explicit || !mayFault(m, access, intake.AnyAccess) {
			continue
		}
		base, _, _, _ := x86.Locate(operand.Base)
		index, _, _, indexed := x86.Locate(operand.Index)
		insts := bodies(regionAt(m, access.Addr, program.Range{}))
		at, _ := instructionAt(insts, access.Addr)
		for i := at - 1; i >= max(at-window, 0) && insts[i].Flow() == x86.FlowNext; i-- {
			inst := &insts[i]
			if changed := inst.ChangedRegisters(); changed.Has(base) || indexed && changed.Has(index) {
				break
			}
			if other, _ := inst.Memory(); inst.Access() != x86.NoAccess && other.Base == operand.Base && other.Index == operand.Index {
				if own, moved := lineOf(access), lineOf(inst); moved.Function == own.Function && moved.Line > own.Line {
					hoisted = append(hoisted, program.Range{Start: inst.Addr, End: inst.Next()})
				}
			}
		}
	}
	return hoisted
}

// goes reports whether an instruction's memory operand is accessed in a direction.
func goes(inst *x86.Inst, direction intake.Access) bool {
	wanted := [...]x86.Access{intake.AnyAccess: x86.ReadWrite, intake.Reads: x86.Read, intake.Writes: x86.Write}
	return inst.Access()&wanted[direction] != 0
}
