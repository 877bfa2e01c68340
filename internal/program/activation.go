package program

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"strings"

	"symfuzz/internal/x86"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

// Registers has those whose values are known, by DWARF's numbers: the general ones, RIP, and then the XMM registers.
type Registers [firstXMM + 16]*op.DwarfRegister

const stackPointer, firstXMM = 7, 17

// RegistersOf copies a thread's.
func RegistersOf(regs *x86.Regs) (all Registers) {
	order := []x86.GPR{x86.RAX, x86.RDX, x86.RCX, x86.RBX, x86.RSI, x86.RDI, x86.RBP, x86.RSP, x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R14, x86.R15}
	for number, r := range order {
		vector := regs.Vector(number)
		all[number], all[firstXMM+number] = op.DwarfRegisterFromUint64(regs.GPR[r]), op.DwarfRegisterFromUint64(binary.LittleEndian.Uint64(vector[:]))
	}
	return all
}

// An Activation is a call under way, as a debugger sees it.
type Activation struct {
	Location        // of its instruction; a nil Module is taken to have saved no register
	Bias     uint64 // of that module
	Top      uint64 // the end of its return address
	Regs     Registers
	// AtEntry has the registers at the function's first instruction, if they are known.
	AtEntry *Registers
	Memory  func(addr, size uint64) ([]byte, bool)
}

func (m *Module) readCallFrames() (all frame.FrameDescriptionEntries) {
	table := m.unwindTable()
	_ = guard(func() (err error) { // without them, callers' registers are unknown
		all, err = frame.Parse(table.data, binary.LittleEndian, 0, wordSize, table.addr)
		return err
	})
	return all
}

// CallerRegisters returns those that the function has preserved for its caller.
func (a Activation) CallerRegisters() (caller Registers) {
	caller[stackPointer] = op.DwarfRegisterFromUint64(a.Top)
	rules := &frame.FrameContext{}
	err := guard(func() error {
		if a.Module == nil || a.Module.InPLT(a.Addr) {
			return nil
		}
		described, err := a.Module.callFrames().FDEForPC(a.Addr)
		if err == nil {
			rules, err = described.EstablishFrame(a.Addr)
		}
		return err
	})
	if err != nil {
		return caller
	}
	for _, number := range []uint64{3, 6, 12, 13, 14, 15} { // RBX, RBP, and R12 to R15
		switch rule, saved := rules.Regs[number]; {
		case !saved, rule.Rule == frame.RuleSameVal, rule.Rule == frame.RuleUndefined:
			caller[number] = a.Regs[number]
		case rule.Rule == frame.RuleOffset:
			if word, ok := a.Memory(a.Top+uint64(rule.Offset), wordSize); ok {
				caller[number] = op.DwarfRegisterFromUint64(binary.LittleEndian.Uint64(word))
			}
		}
	}
	return caller
}

// EntryOf returns the address at which the function around an instruction is entered, if it has debug information.
func (m *Module) EntryOf(addr uint64) (uint64, bool) {
	if function := m.functionAt(addr); function != nil {
		return function.ranges[0].Start, true
	}
	return 0, false
}

// Value is a variable, or a member of one, in words.
type Value struct{ Name, Text string }

// A Scope is the part of an activation that one function of the source has.
type Scope struct {
	Activation
	*scopeReader
	function  *scope
	variables []declared // the innermost last
}

// declared is a parameter or a local.
type declared struct {
	name      string
	entry     *dwarf.Entry // which has its place
	origin    *dwarf.Entry // which has its name and type
	parameter bool
}

// Scopes returns one for each frame that Symbolize gives, or nil without debug information.
func (a Activation) Scopes() (scopes []Scope) {
	if a.Module == nil || a.Module.functionAt(a.Addr) == nil {
		return nil
	}
	tree := a.Module.debug().unitAt(a.Addr).scopes()
	for function := tree.at(a.Addr); function != nil; function = function.parent {
		s := Scope{Activation: a, scopeReader: tree.reader, function: function}
		s.attempt(s.readVariables)
		scopes = append(scopes, s)
	}
	return scopes
}

func (s *Scope) readVariables() error {
	entries := s.entriesAt(s.function.offset)
	for depth := 0; ; {
		entry, err := entries.Next()
		if entry == nil {
			return err
		}
		enter := depth == 0
		switch entry.Tag {
		case 0:
			depth--
		case dwarf.TagLexDwarfBlock:
			ranges, _ := s.codeRanges(entry)
			enter = ranges == nil || anyContains(ranges, s.Addr)
		case dwarf.TagFormalParameter, dwarf.TagVariable:
			origin := cmp.Or(s.referredTo(entry, dwarf.AttrAbstractOrigin), entry)
			if name, _ := origin.Val(dwarf.AttrName).(string); name != "" && origin.Val(dwarf.AttrDeclaration) == nil {
				s.variables = append(s.variables, declared{name, entry, origin, entry.Tag == dwarf.TagFormalParameter})
			}
		}
		if enter && entry.Children {
			depth++
		} else {
			entries.SkipChildren()
		}
		if depth <= 0 {
			return nil
		}
	}
}

// Arguments returns the function's, in order. One that has been optimized out is given as it was passed, if that is known.
func (s Scope) Arguments() (values []Value) {
	parameters := slices.DeleteFunc(slices.Clone(s.variables), func(v declared) bool { return !v.parameter })
	slices.SortFunc(parameters, func(a, b declared) int { return cmp.Compare(a.origin.Offset, b.origin.Offset) })
	for _, v := range parameters {
		values = append(values, s.valueOf(v, nil))
	}
	return values
}

// Locals returns the names of the variables in scope.
func (s Scope) Locals() (names []string) {
	for _, v := range slices.Backward(s.variables) {
		if !v.parameter {
			names = append(names, v.name)
		}
	}
	return names
}

// Lookup finds a name that the function can see, and follows as many of the members as it can.
func (s Scope) Lookup(name string, members ...string) (value Value, found bool) {
	for _, v := range slices.Backward(s.variables) {
		if v.name == name {
			return s.valueOf(v, members), true
		}
	}
	if i := slices.IndexFunc(s.variables, func(v declared) bool { return v.name == "this" }); i >= 0 {
		if value = s.valueOf(s.variables[i], append([]string{name}, members...)); strings.HasPrefix(value.Name, "this->") {
			return value, true
		}
	}
	globals := slices.DeleteFunc(slices.Clone(s.Module.Symbols()), func(symbol Symbol) bool {
		return symbol.Kind != Object || !strings.Contains(symbol.Name, name) || BareName(symbol.Name) != name
	})
	if types := s.tree.statics[name]; len(globals) == 1 && types != nil {
		s.attempt(func() error {
			value, found = s.describe(name, datum{t: s.entryAt(types[len(types)-1]), addr: globals[0].Addr + s.Bias}, members), true
			return nil
		})
	}
	return value, found
}

func (s Scope) valueOf(v declared, members []string) Value {
	value := Value{v.name, "<optimized out>"}
	s.attempt(func() error {
		if d, ok := s.locate(v); ok {
			value = s.describe(v.name, d, members)
		} else if v.parameter && s.AtEntry != nil && s.function.parent == nil {
			s.Addr, s.Regs = s.function.ranges[0].Start, *s.AtEntry
			if d, ok := s.locate(v); ok && d.data != nil {
				value = s.describe(v.name+"@entry", d, members)
			}
		}
		return nil
	})
	return value
}

// locate reports false for a variable that has no place at the instruction.
func (s Scope) locate(v declared) (d datum, ok bool) {
	d.t = s.referredTo(v.origin, dwarf.AttrType)
	switch constant := v.entry.Val(dwarf.AttrConstValue).(type) {
	case int64:
		d.data = binary.LittleEndian.AppendUint64(nil, uint64(constant))
		return d, true
	case []byte:
		d.data = constant
		return d, true
	}
	outermost := s.function
	for outermost.parent != nil {
		outermost = outermost.parent
	}
	base, _, _ := s.evaluate(s.entryAt(outermost.offset).AttrField(dwarf.AttrFrameBase), 0)
	addr, pieces, ok := s.evaluate(v.entry.AttrField(dwarf.AttrLocation), base)
	if d.addr = uint64(addr); pieces == nil {
		return d, ok
	}
	for _, piece := range pieces {
		var part []byte
		switch piece.Kind {
		case op.AddrPiece:
			part, _ = s.Memory(piece.Val, uint64(piece.Size))
		case op.RegPiece:
			if piece.Val < uint64(len(s.Regs)) && s.Regs[piece.Val] != nil {
				part = binary.LittleEndian.AppendUint64(nil, s.Regs[piece.Val].Uint64Val)
			}
		default:
			if part = piece.Bytes; part == nil && len(pieces) == 1 { // one among others may stand for a gap
				part = binary.LittleEndian.AppendUint64(nil, piece.Val)
			}
		}
		if part == nil || len(part) < piece.Size {
			return d, false
		}
		d.data = append(d.data, part[:cmp.Or(piece.Size, len(part))]...)
	}
	return d, ok
}

// evaluate runs the expression that an attribute has for the instruction. It reports false if that needs something unknown.
func (s Scope) evaluate(attribute *dwarf.Field, frameBase int64) (addr int64, pieces []op.Piece, ok bool) {
	if attribute == nil {
		return 0, nil, false
	}
	expression, isExpression := attribute.Val.([]byte)
	if !isExpression {
		for covered, each := range s.locations(attribute) {
			if covered.Contains(s.Addr) {
				expression = each
			}
		}
	}
	if c := (cursor{data: expression}); c.byte() == opIndexedAddress {
		expression = append(binary.LittleEndian.AppendUint64([]byte{opAddress}, s.indexedAddress(c.uleb())), c.data...)
	}
	ok = true
	regs := op.NewDwarfRegisters(s.Bias, s.Regs[:], binary.LittleEndian, 0, 0, 0, 0)
	regs.CFA, regs.FrameBase = int64(s.Top), frameBase
	regs.SetLoadMoreCallback(func() { ok = false })
	err := guard(func() (err error) {
		addr, pieces, err = op.ExecuteStackProgram(*regs, expression, wordSize, func(to []byte, from uint64) (int, error) {
			data, readable := s.Memory(from, uint64(len(to)))
			ok = ok && readable
			return copy(to, data), nil
		})
		return err
	})
	return addr, pieces, ok && err == nil
}
