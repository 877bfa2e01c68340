package program

import (
	"debug/elf"
	"errors"
	"strings"
)

// This file reads .eh_frame for the bounds of functions, their frames and their exception tables.
// Delve's parser is not used because it drops the pointers to those tables.

// longLength, in place of a DWARF record's length, says that a 64-bit length follows.
const longLength = 0xffffffff

// frameFormat is what a common information entry says about the frame descriptions that use it.
type frameFormat struct {
	augmented          bool
	address, exception byte // pointer encodings
}

// unwindTable returns the bytes of .eh_frame, found through its header if the file has no sections.
func (m *Module) unwindTable() cursor {
	if s := m.file.Section(".eh_frame"); s != nil {
		return m.cursor(s.Addr).take(s.Size)
	}
	for _, p := range m.file.Progs {
		if p.Type == elf.PT_GNU_EH_FRAME {
			header := m.cursor(p.Vaddr)
			header.byte() // version
			encoding := header.byte()
			header.take(2) // the encodings of the search table
			return *m.cursor(header.pointer(encoding))
		}
	}
	return cursor{}
}

// readFrames returns a nameless extent for each frame description.
func (m *Module) readFrames() []Extent {
	var frames []Extent
	formats := map[uint64]frameFormat{}
	table := m.unwindTable()
	for table.more() {
		start, length := table.addr, table.uint(4)
		if length == 0 {
			break
		}
		if length == longLength {
			length = table.uint(8)
		}
		record := table.take(length)
		at, back := record.addr, record.uint(4)
		if back == 0 {
			formats[start] = readFrameFormat(&record)
		} else if format, ok := formats[at-back]; !ok {
			record.fail()
		} else if frame := readFrame(&record, format); !record.failed && m.executable(frame.Start) {
			frames = append(frames, frame)
		}
		if record.failed {
			table.fail()
		}
	}
	if table.failed {
		m.report("the unwinding table", errors.New("a record is malformed"))
	}
	return frames
}

func readFrameFormat(c *cursor) frameFormat {
	version, augmentation := c.byte(), c.string()
	format := frameFormat{augmented: strings.HasPrefix(augmentation, "z"), exception: encodeOmitted}
	if !format.augmented {
		return format
	}
	c.leb() // code alignment
	c.leb() // data alignment
	if version == 1 {
		c.byte() // return address register
	} else {
		c.leb()
	}
	c.leb() // length of what follows
	for _, letter := range augmentation[1:] {
		switch letter {
		case 'R':
			format.address = c.byte()
		case 'L':
			format.exception = c.byte()
		case 'P':
			c.pointer(c.byte()) // personality routine
		}
	}
	return format
}

func readFrame(c *cursor, format frameFormat) Extent {
	var frame Extent
	frame.Start = c.pointer(format.address)
	frame.End = frame.Start + c.pointer(format.address&encodeFormat)
	if format.augmented {
		if data := c.take(c.uleb()); data.more() {
			frame.exceptions = data.pointer(format.exception)
		}
	}
	// A function describes its frame only after the instructions that build it.
	frame.framed = c.more() && (c.data[0] == cfaDefine || c.data[0] == cfaDefineOffset)
	frame.rules = Range{c.addr, c.addr + uint64(len(c.data))}
	return frame
}

// LandingPad says where control goes when a call in the range throws an exception.
type LandingPad struct {
	Range
	Pad uint64
}

// LandingPads reads the call-site table of an extent's language-specific data area.
func (m *Module) LandingPads(e Extent) []LandingPad {
	if e.exceptions == 0 {
		return nil
	}
	c := m.cursor(e.exceptions)
	base := e.Start
	if encoding := c.byte(); encoding != encodeOmitted {
		base = c.pointer(encoding)
	}
	if c.byte() != encodeOmitted {
		c.leb() // offset of the type table
	}
	encoding := c.byte()
	table := c.take(c.uleb())
	var pads []LandingPad
	for table.more() {
		start, size, pad := table.pointer(encoding), table.pointer(encoding), table.pointer(encoding)
		table.leb() // action
		if pad != 0 && !table.failed {
			pads = append(pads, LandingPad{Range{e.Start + start, e.Start + start + size}, base + pad})
		}
	}
	if table.failed {
		m.report("an exception table", errors.New("it is cut short"))
	}
	return pads
}
