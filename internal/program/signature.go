package program

import (
	"cmp"
	"debug/dwarf"
	"strings"
)

// A signature is a function's declaration, as far as making a call needs it.
type signature struct {
	result     cType
	parameters []formal
}

type formal struct {
	name string
	cType
}

// class is what a type is, beneath its names and qualifiers.
type class uint8

const (
	otherClass class = iota // such as a function
	voidClass
	integerClass
	floatClass
	recordClass
	pointerClass
)

type cType struct {
	spelling string // as in the source
	tag      string // of a structure
	class    class
	size     int64 // 0 for an incomplete type
	constant bool
	isChar   bool   // plain char
	to       *cType // for a pointer
}

// declare spells a variable of the type.
func (t cType) declare(name string) string {
	if name == "" || strings.HasSuffix(t.spelling, "*") {
		return t.spelling + name
	}
	return t.spelling + " " + name
}

// signatureAt returns that of the function that starts at an address, or false if it has no debug information.
func (m *Module) signatureAt(addr uint64) (s signature, ok bool) {
	d := m.debug()
	u := d.unitAt(addr)
	if u == nil {
		return s, false
	}
	function := u.scopes().functionAt(addr)
	if function == nil {
		return s, false
	}
	d.attempt(func() error {
		s, ok = d.readSignature(function.offset)
		return nil
	})
	return s, ok
}

// readSignature reports false for an entry that describes no types, as in assembly or under -g1.
func (d *debugInfo) readSignature(offset dwarf.Offset) (s signature, ok bool) {
	function := d.entryAt(offset)
	for i := 0; i < maxReferences && function.Val(dwarf.AttrAbstractOrigin) != nil; i++ {
		function = d.referredTo(function, dwarf.AttrAbstractOrigin)
	}
	declared := cmp.Or(d.referredTo(function, dwarf.AttrSpecification), function)
	s.result = d.cTypeOf(cmp.Or(d.referredTo(function, dwarf.AttrType), d.referredTo(declared, dwarf.AttrType)), maxTypeDepth)
	entries := d.entriesAt(function.Offset)
	_, _ = entries.Next() // the function itself, which has been read before
	for function.Children {
		child, _ := entries.Next()
		if child == nil || child.Tag == 0 {
			break
		}
		if entries.SkipChildren(); child.Tag == dwarf.TagFormalParameter {
			name, _ := child.Val(dwarf.AttrName).(string)
			s.parameters = append(s.parameters, formal{name, d.cTypeOf(d.referredTo(child, dwarf.AttrType), maxTypeDepth)})
		}
	}
	return s, s.parameters != nil || s.result.class != voidClass || function.Val(dwarf.AttrPrototyped) != nil
}

func (d *debugInfo) cTypeOf(entry *dwarf.Entry, budget int) cType {
	if entry == nil || budget == 0 {
		return cType{spelling: "void", class: voidClass}
	}
	const complexEncoding, floatEncoding = 3, 4 // DW_ATE_complex_float, DW_ATE_float
	name, _ := entry.Val(dwarf.AttrName).(string)
	t := cType{spelling: name, size: int64(number(entry, dwarf.AttrByteSize))}
	inner := func() cType { return d.cTypeOf(d.referredTo(entry, dwarf.AttrType), budget-1) }
	switch entry.Tag {
	case dwarf.TagTypedef:
		t = inner()
		t.spelling = name
	case dwarf.TagConstType:
		if t = inner(); t.class != pointerClass {
			t.spelling = "const " + t.spelling
		}
		t.constant = true
	case dwarf.TagVolatileType, dwarf.TagRestrictType:
		t = inner()
	case dwarf.TagPointerType, dwarf.TagReferenceType:
		t.to = new(inner())
		if t.spelling, t.class, t.size = t.to.declare("*"), pointerClass, wordSize; entry.Tag == dwarf.TagReferenceType {
			t.spelling = t.to.declare("&")
		}
	case dwarf.TagBaseType:
		t.class, t.isChar = integerClass, name == "char"
		if encoding := number(entry, dwarf.AttrEncoding); t.size > wordSize || encoding == complexEncoding {
			t.class = otherClass
		} else if encoding == floatEncoding {
			t.class = floatClass
		}
	case dwarf.TagEnumerationType:
		t.spelling, t.class = "enum "+name, integerClass
	case dwarf.TagStructType, dwarf.TagClassType:
		t.spelling, t.tag, t.class = "struct "+name, name, recordClass
	case dwarf.TagUnionType:
		t.spelling, t.class = "union "+name, recordClass
	default:
		t.spelling = cmp.Or(name, "void")
	}
	return t
}
