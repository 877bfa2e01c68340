package program

import (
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
		for expression := range r.locations(v.list) {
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

// locations yields the expressions of the list that an attribute names.
func (r *scopeReader) locations(list *dwarf.Field) iter.Seq[[]byte] {
	base, isVersion5 := r.unit.Val(dwarf.AttrLoclistsBase).(int64)
	from := func(section []byte, offset uint64) *cursor {
		c := &cursor{data: section}
		c.take(offset)
		return c
	}
	if r.at(r.unit.Offset).base != 0 {
		return slices.Values([][]byte(nil)) // a split unit's lists are not read
	}
	switch at := list.Val.(type) {
	case uint64: // an index into the unit's table of offsets
		const offsetSize = 4
		return locationList(from(r.lists(), uint64(base)+from(r.lists(), uint64(base)+at*offsetSize).uint(offsetSize)))
	case int64:
		if !isVersion5 {
			return oldLocationList(from(r.oldLists(), uint64(at)))
		}
	}
	return slices.Values([][]byte(nil))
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

func locationList(c *cursor) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			switch c.byte() {
			case listBaseIndex:
				c.uleb()
				continue
			case listBase:
				c.take(wordSize)
				continue
			case listStartIndexEndIndex, listStartIndexLength, listOffsetPair:
				c.uleb()
				c.uleb()
			case listStartEnd:
				c.take(2 * wordSize)
			case listStartLength:
				c.take(wordSize)
				c.uleb()
			case listDefault:
			default:
				return
			}
			if !yield(c.take(c.uleb()).data) {
				return
			}
		}
	}
}

// oldLocationList reads a list of DWARF 4 or earlier.
func oldLocationList(c *cursor) iter.Seq[[]byte] {
	const setsBase = ^uint64(0)
	return func(yield func([]byte) bool) {
		for {
			start, end := c.uint(wordSize), c.uint(wordSize)
			if start|end == 0 || start != setsBase && !yield(c.take(c.uint(2)).data) {
				return
			}
		}
	}
}
