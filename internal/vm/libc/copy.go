package libc

import (
	"encoding/binary"

	"symfuzz/internal/vm/mem"
)

// memcpy allows a copy onto itself, which compilers emit to assign a structure.
func memcpy(m Memory, dst, src, n uint64) uint64 {
	if memmove(m, dst, src, n); dst != src {
		m.RequireApart(mem.Span{Addr: dst, Size: n}, mem.Span{Addr: src, Size: n})
	}
	return dst
}

func memmove(m Memory, dst, src, n uint64) uint64 {
	if from, ok := m.Read(src, n); ok {
		to, _ := m.Write(dst, n)
		copy(to, from)
	}
	return dst
}

func (u unit) set(m Memory, dst, c, n uint64) uint64 {
	to, _ := m.Write(dst, u.bytes(n))
	if u.fromArg(c) == 0 {
		clear(to)
		return dst
	}
	var char [4]byte
	binary.LittleEndian.PutUint32(char[:], uint32(c))
	for done := copy(to, char[:u]); done < len(to); done *= 2 {
		copy(to[done:], to[:done])
	}
	return dst
}

// copyPadded copies n bytes and zeroes the rest of total.
func copyPadded(m Memory, dst, src, n, total uint64) {
	if from, ok := m.Read(src, n); ok {
		to, _ := m.Write(dst, total)
		clear(to[copy(to, from):])
	}
}

// copyString copies a string, and returns the address of the copy's terminator.
func (u unit) copyString(m Memory, dst, src uint64) uint64 {
	n := u.bytes(u.length(m, src, unlimited))
	copyPadded(m, dst, src, n, n+uint64(u))
	m.RequireApart(mem.Span{Addr: dst, Size: n + uint64(u)}, mem.Span{Addr: src, Size: n + uint64(u)})
	return dst + n
}

// copyBounded is stpncpy.
func (u unit) copyBounded(m Memory, dst, src, limit uint64) uint64 {
	n := u.bytes(u.length(m, src, limit))
	copyPadded(m, dst, src, n, u.bytes(limit))
	read := min(n+uint64(u), u.bytes(limit))
	m.RequireApart(mem.Span{Addr: dst, Size: read}, mem.Span{Addr: src, Size: read})
	return dst + n
}

// append is strncat.
func (u unit) append(m Memory, dst, src, limit uint64) uint64 {
	kept, n := u.bytes(u.length(m, dst, unlimited)), u.bytes(u.length(m, src, limit))
	if copyPadded(m, dst+kept, src, n, n+uint64(u)); n > 0 {
		m.RequireApart(mem.Span{Addr: dst, Size: kept + n + uint64(u)}, mem.Span{Addr: src, Size: min(n+uint64(u), u.bytes(limit))})
	}
	return dst
}
