package program

import (
	"bytes"
	"debug/dwarf"
	"iter"
	"slices"
)

// placeByLists places the locals whose address is taken, but which have a location list. Clang writes one for
// such a scalar or small array, since it also follows the value through registers.
func (r *scopeReader) placeByLists(locals []local, code *frameCode, frameBase byte) {
	depth, known := code.depthOf(frameBase)
	fromBase := map[byte]byte{opRSP: opRSPOffset, opRBP: opRBPOffset}[frameBase]
	if !known || fromBase == 0 {
		return
	}
	for i := range locals {
		v := &locals[i]
		if v.list == nil || v.size == 0 {
			continue
		}
		var places []int64
		for _, expression := range r.locations(v.list) {
			c := cursor{data: expression}
			if op, offset := c.byte(), int64(signExtend(c.leb())); (op == fromBase || op == opFrameOffset) && !c.more() && !c.failed {
				places = append(places, offset)
			}
		}
		if places = slices.Compact(places); len(places) == 1 {
			v.offset = places[0]
			v.placed = slices.ContainsFunc(code.used, func(s frameSpan) bool { return s.addressed && s.start == v.offset-depth })
		}
	}
}

// locations yields the expressions of the list that an attribute names, each with the code for which it holds.
func (r *scopeReader) locations(list *dwarf.Field) iter.Seq2[Range, []byte] {
	table, _ := r.unit.Val(dwarf.AttrLoclistsBase).(int64)
	base, _ := r.unit.Val(dwarf.AttrLowpc).(uint64)
	at, isOffset := list.Val.(int64)
	index, isIndex := list.Val.(uint64) // into the unit's table of offsets
	switch {
	case r.at(r.unit.Offset).base != 0: // a split unit's lists are not read
	case isIndex:
		const offsetSize = 4
		return r.locationList(from(r.lists(), uint64(table)+from(r.lists(), uint64(table)+index*offsetSize).uint(offsetSize)), base)
	case isOffset && r.isVersion5():
		return r.locationList(from(r.lists(), uint64(at)), base)
	case isOffset:
		return oldLocationList(from(r.oldLists(), uint64(at)), base)
	}
	return func(func(Range, []byte) bool) {}
}

func from(section []byte, offset uint64) *cursor {
	c := &cursor{data: section}
	c.take(offset)
	return c
}

// isVersion5 reads the end of the unit's header, which in that version is the version, the type, an address's size and four bytes more.
func (r *scopeReader) isVersion5() bool {
	return bytes.HasPrefix(from(r.at(0).info, uint64(r.unit.Offset)-8).data, []byte{5, 0, 1, wordSize})
}

func (r *scopeReader) indexedAddress(index uint64) uint64 {
	return from(r.addresses, uint64(number(r.unit, dwarf.AttrAddrBase))+index*wordSize).uint(wordSize)
}

// The kinds of entry in a location list of DWARF 5.
const (
	listEnd = iota
	listBaseIndex
	listStartIndexEndIndex
	listStartIndexLength
	listOffsetPair
	listDefault
	listBase
	listStartEnd
	listStartLength
)

func (r *scopeReader) locationList(c *cursor, base uint64) iter.Seq2[Range, []byte] {
	return func(yield func(Range, []byte) bool) {
		for {
			var code Range
			switch c.byte() {
			case listBaseIndex:
				base = r.indexedAddress(c.uleb())
				continue
			case listBase:
				base = c.uint(wordSize)
				continue
			case listStartIndexEndIndex:
				code = Range{r.indexedAddress(c.uleb()), r.indexedAddress(c.uleb())}
			case listStartIndexLength:
				code.Start = r.indexedAddress(c.uleb())
				code.End = code.Start + c.uleb()
			case listOffsetPair:
				code = Range{base + c.uleb(), base + c.uleb()}
			case listStartEnd:
				code = Range{c.uint(wordSize), c.uint(wordSize)}
			case listStartLength:
				code.Start = c.uint(wordSize)
				code.End = code.Start + c.uleb()
			case listDefault:
			default:
				return
			}
			if !yield(code, c.take(c.uleb()).data) {
				return
			}
		}
	}
}

// oldLocationList reads a list of DWARF 4 or earlier.
func oldLocationList(c *cursor, base uint64) iter.Seq2[Range, []byte] {
	const setsBase = ^uint64(0)
	return func(yield func(Range, []byte) bool) {
		for {
			switch start, end := c.uint(wordSize), c.uint(wordSize); {
			case start == setsBase:
				base = end
			case start|end == 0 || !yield(Range{base + start, base + end}, c.take(c.uint(2)).data):
				return
			}
		}
	}
}
