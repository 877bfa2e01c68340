package program

import "debug/dwarf"

// local is a variable of a function, or of one that is inlined into it.
type local struct {
	name string
	varType
	outermost bool // in the function's own top block
	// placed says that it lies at offset from the frame base for all its life.
	placed bool
	offset int64
	// list is the attribute that names its location list, or nil.
	list *dwarf.Field
	// block is the innermost block or inlined call that holds it, or nil.
	block *dwarf.Entry
}

// The operations of DWARF expressions that give frame bases and places in a frame.
const (
	opAddress        = 0x03
	opRBP            = 0x56
	opRSP            = 0x57
	opRBPOffset      = 0x76
	opRSPOffset      = 0x77
	opFrameOffset    = 0x91
	opFrameTop       = 0x9c
	opIndexedAddress = 0xa1
)

// readLocals returns the variables of the function at an entry, and the operation that gives its frame base.
func (d *debugInfo) readLocals(function dwarf.Offset) (locals []local, frameBase byte, err error) {
	entries := d.entriesAt(function)
	for open := []*dwarf.Entry(nil); ; {
		depth := len(open)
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
			open = open[:depth-1]
		case entry.Tag == dwarf.TagVariable, entry.Tag == dwarf.TagFormalParameter:
			if v, inFrame := d.readLocal(entry); inFrame {
				if v.outermost = depth == 1; !v.outermost {
					v.block = open[depth-1]
				}
				locals = append(locals, v)
			}
		case entry.Tag == dwarf.TagSubprogram, entry.Tag == dwarf.TagCallSite:
			entries.SkipChildren()
			continue
		}
		if entry.Children {
			open = append(open, entry)
		}
		if len(open) == 0 {
			return locals, frameBase, nil
		}
	}
}

// readLocal reports false for a variable that is static, or only declared.
func (d *debugInfo) readLocal(entry *dwarf.Entry) (v local, inFrame bool) {
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	if field := entry.AttrField(dwarf.AttrLocation); field != nil && location == nil {
		v.list = field
	}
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

// referredTo returns the entry that an attribute refers to, or nil.
func (d *debugInfo) referredTo(entry *dwarf.Entry, attr dwarf.Attr) *dwarf.Entry {
	offset, ok := entry.Val(attr).(dwarf.Offset)
	if !ok {
		return nil
	}
	return d.entryAt(offset)
}

func (d *debugInfo) entryAt(offset dwarf.Offset) *dwarf.Entry {
	entries := d.entriesAt(offset)
	found, _ := entries.Next() // a bad reference leaves the size unknown
	return found
}
