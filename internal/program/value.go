package program

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// A value is cut off after so many bytes of text, or so many elements or members.
	shownBytes, shownParts = 32, 4
	unreadable             = "<unreadable>"
)

// The DW_ATE encodings of base types.
const encodingBool, encodingFloat, encodingSigned, encodingSignedChar = 2, 4, 5, 6

// datum is something of a type that lies at an address, unless it has its own data.
type datum struct {
	t    *dwarf.Entry
	addr uint64
	data []byte
}

// part returns what lies at an offset in it.
func (d datum) part(t *dwarf.Entry, offset int64) datum {
	if d.data != nil {
		return datum{t: t, data: d.data[min(uint64(offset), uint64(len(d.data))):]}
	}
	return datum{t: t, addr: d.addr + uint64(offset)}
}

func (s Scope) read(d datum, size int64) ([]byte, bool) {
	if d.data != nil {
		return d.data[:min(size, int64(len(d.data)))], size <= int64(len(d.data))
	}
	return s.Memory(d.addr, uint64(size))
}

func (s Scope) word(d datum, size int64) (uint64, bool) {
	data, ok := s.read(d, size)
	return (&cursor{data: data}).uint(uint64(len(data))), ok && 0 < size && size <= wordSize
}

// underlying looks beneath a type's names and qualifiers. It returns an empty entry for void.
func (s Scope) underlying(t *dwarf.Entry) *dwarf.Entry {
	const tagAtomic = 0x47
	for range maxTypeDepth {
		if t == nil || !slices.Contains([]dwarf.Tag{dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, tagAtomic}, t.Tag) {
			break
		}
		t = s.referredTo(t, dwarf.AttrType)
	}
	return cmp.Or(t, &dwarf.Entry{})
}

func (s Scope) children(parent *dwarf.Entry, tags ...dwarf.Tag) (all []*dwarf.Entry) {
	entries := s.entriesAt(parent.Offset)
	_, _ = entries.Next() // the parent itself, which has been read before
	for parent.Children {
		child, _ := entries.Next()
		if child == nil || child.Tag == 0 {
			break
		}
		if entries.SkipChildren(); slices.Contains(tags, child.Tag) && child.Val(dwarf.AttrDeclaration) == nil {
			all = append(all, child)
		}
	}
	return all
}

func isPointer(tag dwarf.Tag) bool {
	return tag == dwarf.TagPointerType || tag == dwarf.TagReferenceType || tag == dwarf.TagRvalueReferenceType
}

// describe follows members, also through pointers, for as long as they can be read.
func (s Scope) describe(name string, d datum, members []string) Value {
	for _, member := range members {
		record, dot := d, "."
		if t := s.underlying(d.t); isPointer(t.Tag) {
			addr, _ := s.word(d, wordSize)
			if record = (datum{t: s.referredTo(t, dwarf.AttrType), addr: addr}); t.Tag == dwarf.TagPointerType {
				dot = "->"
			}
		}
		inner, ok := s.member(record, member, maxTypeDepth)
		if _, readable := s.read(inner, 1); !ok || !readable {
			break
		}
		name, d = name+dot+member, inner
	}
	return Value{name, s.format(d, true)}
}

// member also looks in base classes, and in members that have no name.
func (s Scope) member(record datum, name string, budget int) (datum, bool) {
	if t := s.underlying(record.t); isRecord(t.Tag) && budget > 0 {
		for _, entry := range s.children(t, dwarf.TagMember, dwarf.TagInheritance) {
			if own, named := entry.Val(dwarf.AttrName).(string); own == name {
				return s.field(record, entry), true
			} else if !named {
				if found, ok := s.member(s.field(record, entry), name, budget-1); ok {
					return found, true
				}
			}
		}
	}
	return datum{}, false
}

func (s Scope) field(record datum, member *dwarf.Entry) datum {
	t, offset, width := s.referredTo(member, dwarf.AttrType), number(member, dwarf.AttrDataMemberLoc), number(member, dwarf.AttrBitSize)
	if width == 0 {
		return record.part(t, int64(offset))
	}
	low := number(member, dwarf.AttrDataBitOffset)
	if member.Val(dwarf.AttrBitOffset) != nil { // before DWARF 5, it counts from the top
		low = 8*(offset+number(member, dwarf.AttrByteSize)) - number(member, dwarf.AttrBitOffset) - width
	}
	value, ok := s.word(record.part(t, int64(low/8)), int64(low%8+width+7)/8)
	if value = value >> uint(low%8) & (1<<uint(width) - 1); isSigned(s.underlying(t)) {
		value = signExtend(value, uint(width))
	}
	if !ok {
		return datum{t: t, data: []byte{}}
	}
	return datum{t: t, data: binary.LittleEndian.AppendUint64(nil, value)}
}

func isSigned(t *dwarf.Entry) bool {
	encoding := number(t, dwarf.AttrEncoding)
	return encoding == encodingSigned || encoding == encodingSignedChar
}

// format spells a datum much as GDB does. The parts of a structure or an array are shown only at the top.
func (s Scope) format(d datum, top bool) string {
	t := s.underlying(d.t)
	size := s.typeOf(t).size
	if isRecord(t.Tag) || t.Tag == dwarf.TagArrayType {
		return s.formatParts(d, t, top)
	}
	value, ok := s.word(d, size)
	switch encoding := number(t, dwarf.AttrEncoding); {
	case size > wordSize || size == 0:
		return "..."
	case !ok:
		return unreadable
	case isPointer(t.Tag):
		if text, ok := s.text(value); ok && s.underlying(s.referredTo(t, dwarf.AttrType)).Val(dwarf.AttrName) == "char" {
			return fmt.Sprintf("%#x %s", value, text)
		}
		return fmt.Sprintf("%#x", value)
	case t.Tag == dwarf.TagEnumerationType:
		for _, each := range s.children(t, dwarf.TagEnumerator) {
			if name, ok := each.Val(dwarf.AttrName).(string); ok && (uint64(number(each, dwarf.AttrConstValue))^value)<<(64-8*size) == 0 {
				return name
			}
		}
	case encoding == encodingBool && value <= 1:
		return strconv.FormatBool(value == 1)
	case encoding == encodingFloat && size == wordSize:
		return fmt.Sprint(math.Float64frombits(value))
	case encoding == encodingFloat:
		return fmt.Sprint(math.Float32frombits(uint32(value)))
	case t.Val(dwarf.AttrName) == "char" && ' ' <= value && value <= '~':
		return fmt.Sprintf("%d %[1]q", rune(value))
	}
	if isSigned(t) {
		return strconv.FormatInt(int64(signExtend(value, uint(8*size))), 10)
	}
	return strconv.FormatUint(value, 10)
}

func (s Scope) formatParts(d datum, t *dwarf.Entry, top bool) string {
	var parts []string
	switch shape := s.typeOf(t); {
	case shape.array && shape.element == 1:
		if data, ok := s.read(d, min(shape.size, shownBytes)); ok {
			return quoteBytes(bytes.TrimRight(data, "\x00"), shape.size > shownBytes)
		}
		return unreadable
	case !top, shape.array && (shape.element == 0 || shape.element != s.typeOf(s.referredTo(t, dwarf.AttrType)).size):
		return "{...}"
	case shape.array:
		for i := range min(shape.size/shape.element, shownParts+1) {
			parts = append(parts, s.format(d.part(s.referredTo(t, dwarf.AttrType), i*shape.element), false))
		}
	default:
		for _, member := range s.children(t, dwarf.TagMember) {
			if name, ok := member.Val(dwarf.AttrName).(string); ok && len(parts) <= shownParts {
				parts = append(parts, name+" = "+s.format(s.field(d, member), false))
			}
		}
	}
	if len(parts) > shownParts || parts == nil {
		parts = append(parts[:min(len(parts), shownParts)], "...")
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// text quotes the string at an address.
func (s Scope) text(addr uint64) (string, bool) {
	var text []byte
	for {
		next, ok := s.Memory(addr+uint64(len(text)), 1)
		if !ok || next[0] == 0 || len(text) == shownBytes {
			return quoteBytes(text, ok && next[0] != 0), ok || text != nil
		}
		text = append(text, next[0])
	}
}

func quoteBytes(data []byte, more bool) string {
	if more {
		return strconv.Quote(string(data)) + "..."
	}
	return strconv.Quote(string(data))
}
