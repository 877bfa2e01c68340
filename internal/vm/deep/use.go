package deep

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// Use is a way in which a program depends on a value.
type Use uint8

// The uses.
const (
	InBranch Use = iota
	AsAddress
	AsDivisor
	InFunction // a replaced one
	InSystemCall
)

// useKey tells apart the uses of a run that are worth a report.
type useKey struct {
	origin origin
	op     *op // nil outside the program's own code, where one value is often used many times over
}

func (c *Checker) reportUse(use Use, from origin, o *op, r *jit.Record) {
	key := useKey{origin: from}
	if o != nil && o.module != nil {
		key.op = o
	}
	if !c.reported[key] && (o == nil || !o.inLoader) {
		c.reported[key] = true
		c.report(Error{Kind: UnsetValue, Use: use, Origin: uint64(from)}, o, r)
	}
}

// Compilers may swap the tests of `valid && x == 3`, since an unset x then changes nothing. So a branch on an
// unset value is no error while a second test, of values that are set, may yet lead to the same place.

// secondTest is straight code after a branch that only compares, and then may go where the branch's other way goes.
type secondTest struct {
	ifTaken bool      // the first branch leads to it if it is taken
	inputs  []operand // as they are before it
	branch  *x86.Inst
	// agreesIfTaken says that it leads to the common place if its own branch is taken.
	agreesIfTaken bool
}

// pendingBranch is a branch on an unset value whose second test is under way.
type pendingBranch struct {
	first  *op
	second *secondTest
	origin origin
}

func (b *builder) branch(cond x86.Cond) {
	c, o := b.Checker, b.op
	second := b.secondTestAt(b.inst.Next(), b.inst.Target())
	if second == nil {
		if second = b.secondTestAt(b.inst.Target(), b.inst.Next()); second != nil {
			second.ifTaken = true
		}
	}
	b.entry.Condition = true
	b.step = func(r *jit.Record) {
		if p := c.pending; p.first != nil {
			if c.pending = (pendingBranch{}); p.second.branch.Addr == o.inst.Addr && r.Holds != p.second.agreesIfTaken {
				c.reportUse(InBranch, p.origin, p.first, r)
			}
		}
		if !c.flags.has(cond) {
			return
		}
		if second == nil || c.hasUnset(second.inputs, r) {
			c.reportUse(InBranch, c.flags.origin, o, r)
		} else if r.Holds == second.ifTaken {
			c.pending = pendingBranch{o, second, c.flags.origin}
		}
		c.flags = flags{}
	}
}

func (c *Checker) hasUnset(operands []operand, r *jit.Record) bool {
	for i := range operands {
		if c.read(&operands[i], r).unset == sizeMask(operands[i].size) {
			return true
		}
	}
	return false
}

// secondTestAt returns the second test at an address, given where the first branch's other way goes, or nil.
func (b *builder) secondTestAt(pc, common uint64) *secondTest {
	const longest = 5 // a load or two, a mask and a comparison
	test, written, compared := new(secondTest), x86.RegSet(0), false
	var load *x86.Inst
	for range longest {
		inst, err := b.host.Decode(pc)
		if err != nil {
			return nil
		}
		if _, isJcc := inst.Cond(); isJcc && inst.Flow() == x86.FlowBranch {
			if !compared || inst.Target() != common && inst.Next() != common {
				return nil
			}
			test.branch, test.agreesIfTaken, b.entry.Address = inst, inst.Target() == common, load
			return test
		}
		first := 0
		switch inst.Op {
		case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD:
			first = 1
		case x86asm.CMP, x86asm.TEST, x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.ADD, x86asm.SUB:
			compared = true
		default:
			return nil
		}
		if inst.Access()&x86.Write != 0 {
			return nil
		}
		m, _ := inst.Memory()
		for n, other := first, (builder{Checker: b.Checker, op: &op{inst: inst}}); n < 2; n++ {
			switch o := other.operand(n); {
			case o.kind == register && !written.Has(o.reg):
				test.inputs = append(test.inputs, o)
			case o.kind == inMemory && load == nil && !written.Has(registerOf(m.Base)) && !written.Has(registerOf(m.Index)):
				test.inputs, load = append(test.inputs, o), inst
			}
		}
		written, pc = written|inst.ChangedRegisters(), inst.Next()
	}
	return nil
}
