package program

import (
	"debug/dwarf"
	"errors"
)

// lineReader opens a unit's line table, or returns nil if it has none. It first checks the counts in a DWARF 5
// header: debug/dwarf allocates for them unseen, and Go cannot recover from running out of memory.
func (d *debugInfo) lineReader(unit *dwarf.Entry) (*dwarf.LineReader, error) {
	if offset, ok := unit.Val(dwarf.AttrStmtList).(int64); ok && d.lines != nil {
		c := cursor{data: d.lines}
		c.take(uint64(offset))
		if !lineHeaderFits(&c) {
			return nil, errors.New("a line table's header is malformed")
		}
	}
	return d.at(0).data.LineReader(unit)
}

// lineHeaderFits follows section 6.2.4 of the DWARF 5 standard.
func lineHeaderFits(c *cursor) bool {
	offsetSize := uint64(4)
	if c.uint(4) == longLength {
		offsetSize = 8
		c.take(8)
	}
	if version := c.uint(2); version < 5 {
		return true
	}
	c.take(2) // the sizes of an address and a segment selector
	header := c.take(c.uint(offsetSize))
	header.take(5) // the parameters of the line program
	header.take(uint64(max(header.byte(), 1)) - 1)
	for range 2 { // directories, then files
		forms := make([]uint64, header.byte())
		for i := range forms {
			header.leb() // what the field means
			forms[i] = header.uleb()
		}
		count := header.uleb()
		if count > uint64(len(header.data)) {
			return false
		}
		for range count {
			for _, form := range forms {
				skipForm(&header, form, offsetSize)
			}
		}
	}
	return !header.failed
}

// skipForm passes over a value in one of the forms that compilers use in a line table's header.
func skipForm(c *cursor, form, offsetSize uint64) {
	const (
		formData2    = 0x05
		formData4    = 0x06
		formData8    = 0x07
		formString   = 0x08
		formData1    = 0x0b
		formStrp     = 0x0e
		formUdata    = 0x0f
		formData16   = 0x1e
		formLineStrp = 0x1f
	)
	switch form {
	case formString:
		c.string()
	case formUdata:
		c.leb()
	case formStrp, formLineStrp:
		c.take(offsetSize)
	case formData1:
		c.take(1)
	case formData2:
		c.take(2)
	case formData4:
		c.take(4)
	case formData8:
		c.take(8)
	case formData16:
		c.take(16)
	default:
		c.fail()
	}
}
