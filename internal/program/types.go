package program

import (
	"cmp"
	"debug/dwarf"
	"math/bits"
)

// varType is what bounds need to know of a type.
type varType struct {
	size, element, cell int64 // 0 if unknown; see ArrayPart
	array               bool
	aggregate           bool         // an array, a structure or a union
	record              *dwarf.Entry // if it is a structure or a union
}

func isRecord(tag dwarf.Tag) bool {
	return tag == dwarf.TagStructType || tag == dwarf.TagUnionType || tag == dwarf.TagClassType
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
		return d.arrayOf(t, d.typeWithin(d.referredTo(t, dwarf.AttrType), budget-1))
	}
	found := varType{size: boundedProduct(int64(number(t, dwarf.AttrByteSize)), 1)}
	if isRecord(t.Tag) {
		found.aggregate, found.record = true, t
	}
	return found
}

func (d *debugInfo) arrayOf(array *dwarf.Entry, of varType) varType {
	t, rows, inner := varType{array: true, aggregate: true, cell: of.cell}, int64(0), of.size
	if !of.aggregate {
		t.cell = of.size
	}
	entries := d.entriesAt(array.Offset)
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
		t.size, rows = boundedProduct(inner, count), cmp.Or(rows, count)
		inner = t.size
	}
}

// boundedProduct is 0 unless the product could be the size of a variable.
func boundedProduct(a, b int64) int64 {
	if high, product := bits.Mul64(uint64(a), uint64(b)); high == 0 && product < maxFrameSize {
		return int64(product)
	}
	return 0
}

// variableOf returns a variable of a type, at offset 0.
func (d *debugInfo) variableOf(t varType) Variable {
	const entries = 512 // of members, which bounds the work for a large class
	budget := entries
	v := Variable{Shape: Scalar, End: t.size, Arrays: d.arraysIn(t, 0, &budget)}
	switch {
	case t.size == 0:
		v.Shape, v.Arrays = Opaque, nil
	case len(v.Arrays) == 1 && v.Arrays[0].Size == t.size && v.Arrays[0].Element != 0:
		v.Shape = Array
	case t.aggregate:
		v.Shape = Record
	}
	return v
}

// arraysIn returns the arrays in a type that lies at an offset. What it cannot look into counts as an array of unknown elements.
func (d *debugInfo) arraysIn(t varType, offset int64, budget *int) (all []ArrayPart) {
	if t.record == nil || t.size == 0 {
		if t.aggregate {
			all = append(all, ArrayPart{offset, cmp.Or(t.size, maxFrameSize), t.element, t.cell})
		}
		return all
	}
	entries := d.entriesAt(t.record.Offset)
	_, _ = entries.Next() // the record itself, which has been read before
	for t.record.Children {
		member, _ := entries.Next()
		if *budget--; member == nil || *budget < 0 {
			return []ArrayPart{{Offset: offset, Size: t.size}}
		}
		if member.Tag == 0 {
			break
		}
		if entries.SkipChildren(); (member.Tag == dwarf.TagMember || member.Tag == dwarf.TagInheritance) && member.Val(dwarf.AttrDeclaration) == nil {
			at := offset + int64(number(member, dwarf.AttrDataMemberLoc))
			all = append(all, d.arraysIn(d.typeOf(d.referredTo(member, dwarf.AttrType)), at, budget)...)
		}
	}
	return all
}
