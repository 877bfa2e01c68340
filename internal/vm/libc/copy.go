package libc

import "encoding/binary"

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

// copyString copies up to limit characters and a terminator, and returns the terminator's address.
func (u unit) copyString(m Memory, dst, src, limit uint64) uint64 {
	n := u.bytes(u.length(m, src, limit))
	copyPadded(m, dst, src, n, n+uint64(u))
	return dst + n
}

func stpncpy(m Memory, dst, src, limit uint64) uint64 {
	n := narrow.length(m, src, limit)
	copyPadded(m, dst, src, n, limit)
	return dst + n
}

func strncat(m Memory, dst, src, limit uint64) uint64 {
	narrow.copyString(m, dst+narrow.length(m, dst, unlimited), src, limit)
	return dst
}
