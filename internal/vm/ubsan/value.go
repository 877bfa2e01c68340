package ubsan

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"

	"symfuzz/internal/vm/mem"
)

// memory reads what a compiler has described. Whatever cannot be read is zero.
type memory struct{ *mem.Space }

const (
	wordSize = 8
	// maxText bounds the name of a type.
	maxText = 1 << 12
)

func (m memory) number(addr, size uint64) uint64 {
	var word [wordSize]byte
	data, _ := m.Readable(addr, size)
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

func (m memory) word(addr uint64) uint64 { return m.number(addr, wordSize) }

func (m memory) text(addr uint64) string {
	text, _ := m.CString(addr, maxText)
	return string(text)
}

// typeDescriptor describes a type of C or C++.
type typeDescriptor struct {
	name          string // in quotes
	float, signed bool
	bits          uint64
}

// typeAt reads a descriptor: 16 bits of kind, 16 of width, and the name.
func (m memory) typeAt(addr uint64) typeDescriptor {
	const floatKind, widest = 1, 7 // the latter as a power of two
	t, info := typeDescriptor{name: m.text(addr + 4), float: m.number(addr, 2) == floatKind}, m.number(addr+2, 2)
	if t.bits = info; !t.float {
		t.signed, t.bits = info&1 != 0, 1<<min(info>>1, widest)
	}
	return t
}

// integer returns a value, which a handler is given as it is if that fits a word, and otherwise by its address.
func (m memory) integer(t typeDescriptor, handle uint64) *big.Int {
	value := new(big.Int).SetUint64(handle)
	if t.bits > 8*wordSize {
		data, _ := m.Readable(handle, 2*wordSize)
		data = slices.Clone(data)
		slices.Reverse(data)
		value.SetBytes(data)
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(t.bits))
	if value.Mod(value, modulus); t.signed && value.Bit(int(t.bits)-1) != 0 {
		value.Sub(value, modulus)
	}
	return value
}

func (m memory) format(t typeDescriptor, handle uint64) string {
	if !t.float {
		return m.integer(t, handle).String()
	}
	switch t.bits {
	case 32:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(handle))), 'g', -1, 32)
	case 64:
		return strconv.FormatFloat(math.Float64frombits(handle), 'g', -1, 64)
	}
	return "a value of type " + t.name
}
