package libc

import (
	"bytes"
	"cmp"
)

// order returns what glibc does for two characters: the difference of bytes, and the sign for wide ones.
func (u unit) order(a, b int64) uint64 {
	if u == narrow {
		return uint64(uint32(a - b))
	}
	return uint64(uint32(cmp.Compare(a, b)))
}

// compareMemory reads all of both ranges, as C allows and AddressSanitizer assumes.
func (u unit) compareMemory(m Memory, a, b, n uint64) uint64 {
	x, okX := m.Read(a, u.bytes(n))
	y, okY := m.Read(b, u.bytes(n))
	if !okX || !okY || bytes.Equal(x, y) {
		return 0
	}
	i := 0
	for x[i] == y[i] {
		i++
	}
	i &^= int(u) - 1
	return u.order(u.at(x[i:]), u.at(y[i:]))
}

// compare reads two strings as far as their first difference. Case is folded as in the C and UTF-8 locales.
func (u unit) compare(m Memory, a, b, limit uint64, foldCase bool) (result uint64) {
	var x, y []byte
	var n uint64
	for limit = u.bytes(limit); n < limit; x, y = x[u:], y[u:] {
		if len(x) == 0 {
			x = u.peek(m, a+n)
		}
		if len(y) == 0 {
			y = u.peek(m, b+n)
		}
		if n += uint64(u); len(x) == 0 || len(y) == 0 {
			break
		}
		p, q := u.at(x), u.at(y)
		if foldCase {
			p, q = lower(p), lower(q)
		}
		if p != q || p == 0 {
			result = u.order(p, q)
			break
		}
	}
	m.Read(a, n)
	m.Read(b, n)
	return result
}

func lower(c int64) int64 {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
