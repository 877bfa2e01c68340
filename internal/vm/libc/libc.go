// Package libc replaces the C library's memory and string functions. The library's own
// read past the end of a string on purpose; these touch exactly the bytes that C says
// they may, so that the checker can judge each access.
package libc

import (
	"bytes"
	"encoding/binary"
	"math"

	"symfuzz/internal/vm/mem"
)

// Memory is the guest's memory, seen through the checker. Read and Write report
// what is wrong with an access, and return false if the run cannot go on.
type Memory interface {
	// Peek returns the bytes from addr to the end of its page with no check, or none if they are unreadable.
	Peek(addr uint64) []byte
	Read(addr, n uint64) ([]byte, bool)
	Write(addr, n uint64) ([]byte, bool)
	// RequireApart reports a copy whose destination overlaps its source.
	RequireApart(to, from mem.Span)
}

// Function takes a function's first three arguments and returns its result.
type Function func(m Memory, a, b, c uint64) uint64

// unit is the size of a character.
type unit uint64

const (
	narrow unit = 1
	wide   unit = 4

	unlimited = math.MaxUint64
)

// Functions holds the replacements by name.
var Functions = map[string]Function{
	"memcpy":  memcpy,
	"memmove": memmove,
	"mempcpy": func(m Memory, dst, src, n uint64) uint64 { return memcpy(m, dst, src, n) + n },
	"memset":  narrow.set,
	"wmemset": wide.set,
	"memcmp":  narrow.compareMemory,
	"wmemcmp": wide.compareMemory,

	"memchr":    narrow.findInMemory,
	"wmemchr":   wide.findInMemory,
	"rawmemchr": func(m Memory, s, c, _ uint64) uint64 { return narrow.findInMemory(m, s, c, unlimited) },
	"memrchr":   memrchr,

	"strlen":  func(m Memory, s, _, _ uint64) uint64 { return narrow.length(m, s, unlimited) },
	"wcslen":  func(m Memory, s, _, _ uint64) uint64 { return wide.length(m, s, unlimited) },
	"strnlen": func(m Memory, s, n, _ uint64) uint64 { return narrow.length(m, s, n) },
	"wcsnlen": func(m Memory, s, n, _ uint64) uint64 { return wide.length(m, s, n) },

	"strcmp":      func(m Memory, a, b, _ uint64) uint64 { return narrow.compare(m, a, b, unlimited, false) },
	"wcscmp":      func(m Memory, a, b, _ uint64) uint64 { return wide.compare(m, a, b, unlimited, false) },
	"strncmp":     func(m Memory, a, b, n uint64) uint64 { return narrow.compare(m, a, b, n, false) },
	"wcsncmp":     func(m Memory, a, b, n uint64) uint64 { return wide.compare(m, a, b, n, false) },
	"strcasecmp":  func(m Memory, a, b, _ uint64) uint64 { return narrow.compare(m, a, b, unlimited, true) },
	"strncasecmp": func(m Memory, a, b, n uint64) uint64 { return narrow.compare(m, a, b, n, true) },

	"strchr":    narrow.findFirst,
	"wcschr":    wide.findFirst,
	"strchrnul": func(m Memory, s, c, _ uint64) uint64 { at, _ := narrow.findOrEnd(m, s, c); return at },
	"strrchr":   narrow.findLast,
	"wcsrchr":   wide.findLast,
	"strspn":    func(m Memory, s, set, _ uint64) uint64 { n, _ := span(m, s, set, true); return n },
	"strcspn":   func(m Memory, s, set, _ uint64) uint64 { n, _ := span(m, s, set, false); return n },
	"strpbrk":   strpbrk,
	"strstr":    strstr,

	"strcpy":  func(m Memory, dst, src, _ uint64) uint64 { narrow.copyString(m, dst, src); return dst },
	"wcscpy":  func(m Memory, dst, src, _ uint64) uint64 { wide.copyString(m, dst, src); return dst },
	"stpcpy":  func(m Memory, dst, src, _ uint64) uint64 { return narrow.copyString(m, dst, src) },
	"wcpcpy":  func(m Memory, dst, src, _ uint64) uint64 { return wide.copyString(m, dst, src) },
	"strncpy": func(m Memory, dst, src, n uint64) uint64 { narrow.copyBounded(m, dst, src, n); return dst },
	"wcsncpy": func(m Memory, dst, src, n uint64) uint64 { wide.copyBounded(m, dst, src, n); return dst },
	"stpncpy": narrow.copyBounded,
	"wcpncpy": wide.copyBounded,
	"strcat":  func(m Memory, dst, src, _ uint64) uint64 { return narrow.append(m, dst, src, unlimited) },
	"wcscat":  func(m Memory, dst, src, _ uint64) uint64 { return wide.append(m, dst, src, unlimited) },
	"strncat": narrow.append,
	"wcsncat": wide.append,
}

// Aliases maps other names of the functions to those in Functions.
var Aliases = map[string]string{
	"__memcmpeq":    "memcmp",
	"strcasecmp_l":  "strcasecmp",
	"strncasecmp_l": "strncasecmp",
}

// Fortified maps the forms whose fourth argument bounds the third to their plain names.
var Fortified = map[string]string{
	"__memcpy_chk":  "memcpy",
	"__memmove_chk": "memmove",
	"__mempcpy_chk": "mempcpy",
	"__memset_chk":  "memset",
	"__wmemset_chk": "wmemset",
}

// bytes returns the size of n characters, without wrapping.
func (u unit) bytes(n uint64) uint64 { return min(n, unlimited/uint64(u)) * uint64(u) }

// at returns the character that starts data, as C compares it.
func (u unit) at(data []byte) int64 {
	if u == narrow {
		return int64(data[0])
	}
	return int64(int32(binary.LittleEndian.Uint32(data)))
}

// fromArg converts an argument to a character.
func (u unit) fromArg(c uint64) int64 {
	if u == narrow {
		return int64(byte(c))
	}
	return int64(int32(c))
}

// index returns the offset of the first c in data, or -1.
func (u unit) index(data []byte, c int64) int {
	if u == narrow {
		return bytes.IndexByte(data, byte(c))
	}
	for i := 0; i+int(u) <= len(data); i += int(u) {
		if u.at(data[i:]) == c {
			return i
		}
	}
	return -1
}

// peek returns whole characters from addr on: at least one, unless it is unreadable.
func (u unit) peek(m Memory, addr uint64) []byte {
	data := m.Peek(addr)
	if n := len(data); n > 0 && n < int(u) {
		next := m.Peek(addr + uint64(n))
		data = append(data[:n:n], next[:min(len(next), int(u))]...)
	}
	return data[:len(data)&^(int(u)-1)]
}

// search reads up to limit bytes, as far as the first character that find picks out of a stretch of them.
// It returns that character's offset, or limit.
func (u unit) search(m Memory, addr, limit uint64, find func([]byte) int) (n uint64, found bool) {
	for n < limit && !found {
		data := u.peek(m, addr+n)
		if len(data) == 0 {
			break
		}
		data = data[:min(uint64(len(data)), limit-n)]
		offset := find(data)
		if found = offset >= 0; !found {
			offset = len(data)
		}
		n += uint64(offset)
	}
	m.Read(addr, min(n+uint64(u), limit))
	return n, found
}
