package libc

import "bytes"

// length counts the characters of a string, up to limit.
func (u unit) length(m Memory, s, limit uint64) uint64 {
	n, _ := u.search(m, s, u.bytes(limit), func(data []byte) int { return u.index(data, 0) })
	return n / uint64(u)
}

func (u unit) findInMemory(m Memory, s, c, limit uint64) uint64 {
	if n, found := u.search(m, s, u.bytes(limit), func(data []byte) int { return u.index(data, u.fromArg(c)) }); found {
		return s + n
	}
	return 0
}

func memrchr(m Memory, s, c, n uint64) uint64 {
	data, _ := m.Read(s, n)
	if i := bytes.LastIndexByte(data, byte(c)); i >= 0 {
		return s + uint64(i)
	}
	return 0
}

// findOrEnd returns the address of the first c in a string, or else of its terminator.
func (u unit) findOrEnd(m Memory, s, c uint64) (addr uint64, found bool) {
	n, _ := u.search(m, s, unlimited, func(data []byte) int {
		end := u.index(data, 0)
		if end >= 0 {
			data = data[:end+int(u)]
		}
		if i := u.index(data, u.fromArg(c)); i >= 0 {
			found = true
			return i
		}
		return end
	})
	return s + n, found
}

func (u unit) findFirst(m Memory, s, c, _ uint64) uint64 {
	if addr, found := u.findOrEnd(m, s, c); found {
		return addr
	}
	return 0
}

func (u unit) findLast(m Memory, s, c, _ uint64) uint64 {
	data, _ := m.Read(s, u.bytes(u.length(m, s, unlimited)+1))
	for i := len(data) - int(u); i >= 0; i -= int(u) {
		if u.at(data[i:]) == u.fromArg(c) {
			return s + uint64(i)
		}
	}
	return 0
}

func text(m Memory, s uint64) []byte {
	data, _ := m.Read(s, narrow.length(m, s, unlimited))
	return data
}

// span measures the start of a string whose bytes are all in a set, or all outside it, and reports whether that is the whole string.
func span(m Memory, s, set uint64, inside bool) (n uint64, whole bool) {
	var member [256]bool
	for _, c := range text(m, set) {
		member[c] = true
	}
	n, _ = narrow.search(m, s, unlimited, func(data []byte) int {
		for i, c := range data {
			if whole = c == 0; whole || member[c] != inside {
				return i
			}
		}
		return -1
	})
	return n, whole
}

func strpbrk(m Memory, s, set, _ uint64) uint64 {
	if n, whole := span(m, s, set, false); !whole {
		return s + n
	}
	return 0
}

// strstr reads the haystack only as far as the match.
func strstr(m Memory, haystack, needle, _ uint64) (match uint64) {
	wanted := text(m, needle)
	if len(wanted) == 0 {
		return haystack
	}
	var window []byte // the latest stretch, after enough of the one before to hold a match that spans both
	end := haystack
	narrow.search(m, haystack, unlimited, func(data []byte) int {
		terminator := bytes.IndexByte(data, 0)
		if terminator >= 0 {
			data = data[:terminator]
		}
		carried := window[len(window)-min(len(window), len(wanted)-1):]
		if window = data; len(carried) > 0 {
			window = append(carried[:len(carried):len(carried)], data...)
		}
		if i := bytes.Index(window, wanted); i >= 0 {
			match = end - uint64(len(carried)) + uint64(i)
			return i - len(carried) + len(wanted) - 1
		}
		end += uint64(len(data))
		return terminator
	})
	return match
}
