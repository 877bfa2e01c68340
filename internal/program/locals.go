package program

import (
	"cmp"
	"debug/dwarf"
	"math/bits"
)

// local is a variable of a function, or of one that is inlined into it.
type local struct {
	name string
	varType
	outermost bool // in the function's own top block
	// placed says that it lies at offset from the frame base for all its life.
	placed bool
	offset int64
}

// varType is what bounds need to know of a type.
type varType struct {
	size, element int64 // 0 if unknown
	array         bool
	aggregate     bool // an array, a structure or a union
}

// The operations of DWARF expressions that give frame bases and places in a frame.
const (
	opAddress        = 0x03
	opRBP            = 0x56
	opRSP            = 0x57
	opFrameOffset    = 0x91
	opFrameTop       = 0x9c
	opIndexedAddress = 0xa1
)

// readLocals returns the variables of the function at an entry, and the operation that gives its frame base.
func (d *debugInfo) readLocals(function dwarf.Offset) (locals []local, frameBase byte, err error) {
	entries := d.data.Reader()
	entries.Seek(function)
	for depth := 0; ; {
		entry, err := entries.Next()
		if entry == nil {
			return nil, 0, err
		}
		switch {
		case depth == 0:
			if base, _ := entry.Val(dwarf.AttrFrameBase).([]byte); len(base) == 1 {
				frameBase = base[0]
			}
		case entry.Tag == 0:
			depth--
		case entry.Tag == dwarf.TagVariable, entry.Tag == dwarf.TagFormalParameter:
			if v, inFrame := d.readLocal(entry); inFrame {
				v.outermost = depth == 1
				locals = append(locals, v)
			}
		case entry.Tag == dwarf.TagSubprogram, entry.Tag == dwarf.TagCallSite:
			entries.SkipChildren()
			continue
		}
		if entry.Children {
			depth++
		}
		if depth == 0 {
			return locals, frameBase, nil
		}
	}
}

// readLocal reports false for a variable that is static, or only declared.
func (d *debugInfo) readLocal(entry *dwarf.Entry) (v local, inFrame bool) {
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	c := cursor{data: location}
	switch c.byte() {
	case opAddress, opIndexedAddress:
		return v, false
	case opFrameOffset:
		v.offset = int64(signExtend(c.leb()))
		v.placed = !c.more() && !c.failed && -maxFrameSize < v.offset && v.offset < maxFrameSize
	}
	for budget := maxReferences; entry != nil && budget > 0; budget-- {
		if entry.Val(dwarf.AttrDeclaration) != nil {
			return v, false
		}
		if entry.Val(dwarf.AttrType) != nil {
			v.name, _ = entry.Val(dwarf.AttrName).(string)
			v.varType = d.typeOf(d.referredTo(entry, dwarf.AttrType))
			break
		}
		entry = d.referredTo(entry, dwarf.AttrAbstractOrigin)
	}
	return v, true
}

func isRecord(tag dwarf.Tag) bool {
	return tag == dwarf.TagStructType || tag == dwarf.TagUnionType || tag == dwarf.TagClassType
}

// referredTo returns the entry that an attribute refers to, or nil.
func (d *debugInfo) referredTo(entry *dwarf.Entry, attr dwarf.Attr) *dwarf.Entry {
	offset, ok := entry.Val(attr).(dwarf.Offset)
	if !ok {
		return nil
	}
	return d.entryAt(offset)
}

func (d *debugInfo) entryAt(offset dwarf.Offset) *dwarf.Entry {
	entries := d.data.Reader()
	entries.Seek(offset)
	found, _ := entries.Next() // a bad reference leaves the size unknown
	return found
}

// maxTypeDepth ends a cycle of types in damaged data.
const maxTypeDepth = 16

// typeOf looks beneath any names and qualifiers. It reads no members, which dwarf.Data.Type would follow through the whole program.
func (d *debugInfo) typeOf(t *dwarf.Entry) varType { return d.typeWithin(t, maxTypeDepth) }

func (d *debugInfo) typeWithin(t *dwarf.Entry, budget int) varType {
	if t == nil || budget == 0 {
		return varType{}
	}
	switch t.Tag {
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType:
		return d.typeWithin(d.referredTo(t, dwarf.AttrType), budget-1)
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return varType{size: wordSize}
	case dwarf.TagArrayType:
		return d.arrayOf(t, d.typeWithin(d.referredTo(t, dwarf.AttrType), budget-1).size)
	}
	return varType{size: boundedProduct(int64(number(t, dwarf.AttrByteSize)), 1), aggregate: isRecord(t.Tag)}
}

func (d *debugInfo) arrayOf(array *dwarf.Entry, cell int64) varType {
	t, rows := varType{array: true, aggregate: true}, int64(0)
	entries := d.data.Reader()
	entries.Seek(array.Offset)
	_, _ = entries.Next() // the array itself, which has been read before
	for {
		dimension, _ := entries.Next()
		if dimension == nil || dimension.Tag != dwarf.TagSubrangeType {
			t.element = t.size / max(rows, 1)
			return t
		}
		count := int64(number(dimension, dwarf.AttrCount))
		if last, ok := dimension.Val(dwarf.AttrUpperBound).(int64); ok {
			count = last + 1
		}
		if dimension.Val(dwarf.AttrLowerBound) != nil {
			return varType{array: true, aggregate: true}
		}
		t.size, rows = boundedProduct(cell, count), cmp.Or(rows, count)
		cell = t.size
	}
}

// boundedProduct is 0 unless the product could be the size of a variable.
func boundedProduct(a, b int64) int64 {
	if high, product := bits.Mul64(uint64(a), uint64(b)); high == 0 && product < maxFrameSize {
		return int64(product)
	}
	return 0
}
