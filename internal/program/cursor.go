package program

import (
	"bytes"
	"encoding/binary"
)

// cursor reads little-endian values from a module's memory image. After a read past the end,
// failed is set and every value is zero, so callers check once, when they are done.
type cursor struct {
	data   []byte
	addr   uint64 // of data[0]
	failed bool
}

func (m *Module) cursor(addr uint64) *cursor { return &cursor{data: m.Bytes(addr), addr: addr} }

func (c *cursor) more() bool { return len(c.data) > 0 }

func (c *cursor) fail() { c.data, c.failed = nil, true }

// take splits off the next n bytes.
func (c *cursor) take(n uint64) cursor {
	if n > uint64(len(c.data)) {
		c.fail()
		return cursor{failed: true}
	}
	part := cursor{data: c.data[:n], addr: c.addr}
	c.data, c.addr = c.data[n:], c.addr+n
	return part
}

// uint reads a value of up to eight bytes.
func (c *cursor) uint(size uint64) uint64 {
	var value [8]byte
	copy(value[:], c.take(size).data)
	return binary.LittleEndian.Uint64(value[:])
}

func (c *cursor) byte() byte { return byte(c.uint(1)) }

func (c *cursor) string() string {
	n := bytes.IndexByte(c.data, 0)
	if n < 0 {
		c.fail()
		return ""
	}
	return string(c.take(uint64(n) + 1).data[:n])
}

// leb reads a LEB128 number, and says how many bits it was written with.
func (c *cursor) leb() (value uint64, bits uint) {
	for {
		b := c.byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b&0x80 == 0 {
			return value, bits
		}
	}
}

func (c *cursor) uleb() uint64 {
	value, _ := c.leb()
	return value
}

func signExtend(value uint64, bits uint) uint64 {
	unused := 64 - min(bits, 64)
	return uint64(int64(value<<unused) >> unused)
}

// The DW_EH_PE pointer encodings of the Linux Standard Base: a format in the low four bits, and what it is relative to above.
const (
	encodeAbsolute = 0x00
	encodeULEB     = 0x01
	encodeUint16   = 0x02
	encodeUint32   = 0x03
	encodeUint64   = 0x04
	encodeSLEB     = 0x09
	encodeInt16    = 0x0a
	encodeInt32    = 0x0b
	encodeInt64    = 0x0c
	encodeFormat   = 0x0f
	encodePCRel    = 0x10
	encodeBase     = 0x70
	encodeOmitted  = 0xff
)

// pointer reads an encoded pointer. Zero stays zero, which means "none" under any base.
func (c *cursor) pointer(encoding byte) uint64 {
	if encoding == encodeOmitted {
		return 0
	}
	at := c.addr
	var value uint64
	switch encoding & encodeFormat {
	case encodeAbsolute, encodeUint64, encodeInt64:
		value = c.uint(8)
	case encodeULEB:
		value = c.uleb()
	case encodeSLEB:
		value = signExtend(c.leb())
	case encodeUint16:
		value = c.uint(2)
	case encodeInt16:
		value = signExtend(c.uint(2), 16)
	case encodeUint32:
		value = c.uint(4)
	case encodeInt32:
		value = signExtend(c.uint(4), 32)
	default:
		c.fail()
	}
	if value != 0 && encoding&encodeBase == encodePCRel {
		value += at
	}
	return value
}
