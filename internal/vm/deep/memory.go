package deep

import (
	"encoding/binary"
	"slices"

	"symfuzz/internal/vm/mem"
)

// origin is where unset bits came from: the address of a heap object, or that of the code that made a frame.
type origin uint32

// cell is the shadow of a value of up to a word.
type cell struct {
	tag    tag
	unset  uint64 // a bit for each of the value's
	origin origin
}

const (
	pageSize  = mem.PageSize
	pageWords = pageSize / wordSize
	// maxPages bounds the shadow at 320 MiB.
	maxPages = 1 << 15
	// sparePages are kept from one run for the next.
	sparePages = 256
)

// page is the shadow of a page. Only aligned words have tags.
type page struct {
	tags    [pageWords]tag
	origins [pageWords]origin
	unset   [pageSize + wordSize]byte // with room to read a whole word at any byte
}

// entry describes a guest page: it is clean, or allUnset with an origin, or else has the page of that number.
type entry uint32

const clean, allUnset entry = 0, 1 << 31

func (e entry) isUniform() bool { return e == clean || e >= allUnset }

// memory is the shadow of the guest's. A run copies the snapshot's pages as it writes to them.
type memory struct {
	table     []entry
	pages     []*page // from number 1
	used      entry   // the highest number in use
	saved     entry   // and that at the snapshot
	free      []entry
	changes   map[uint32]entry // what the snapshot has for the entries that differ
	exhausted bool
}

func newMemory() memory {
	return memory{table: make([]entry, 1<<32/pageSize), pages: []*page{nil}, changes: map[uint32]entry{}}
}

func (m *memory) snapshot() {
	m.saved, m.free = m.used, nil
	clear(m.changes)
}

func (m *memory) restore() {
	for n, e := range m.changes {
		m.table[n] = e
	}
	m.used, m.free, m.exhausted = m.saved, m.free[:0], false
	m.pages = slices.Delete(m.pages, min(int(m.saved)+1+sparePages, len(m.pages)), len(m.pages))
	clear(m.changes)
}

func (m *memory) setEntry(n uint32, e entry) {
	old := m.table[n]
	if old == e {
		return
	}
	if _, changed := m.changes[n]; !changed {
		m.changes[n] = old
	}
	if m.table[n] = e; !old.isUniform() && old > m.saved {
		m.free = append(m.free, old)
	}
}

func (m *memory) writable(n uint32) *page {
	old := m.table[n]
	if old > m.saved && old < allUnset {
		return m.pages[old]
	}
	var e entry
	if last := len(m.free) - 1; last >= 0 {
		e, m.free = m.free[last], m.free[:last]
	} else if m.used++; int(m.used) < len(m.pages) {
		e = m.used
	} else {
		e, m.pages = m.used, append(m.pages, new(page))
	}
	m.exhausted = m.exhausted || m.used > maxPages
	p := m.pages[e]
	if old.isUniform() {
		p.fill(0, pageSize, old)
	} else {
		*p = *m.pages[old]
	}
	m.setEntry(n, e)
	return p
}

// words returns the range of the words that some bytes touch.
func words(from, to uint32) (first, end uint32) {
	return from / wordSize, (to + wordSize - 1) / wordSize
}

var allOnes = func() (ones [pageSize]byte) {
	for i := range ones {
		ones[i] = 0xff
	}
	return ones
}()

func (p *page) fill(from, to uint32, uniform entry) {
	first, end := words(from, to)
	if clear(p.tags[first:end]); uniform == clean {
		clear(p.unset[from:to])
		return
	}
	copy(p.unset[from:to], allOnes[:])
	for i := first; i < end; i++ {
		p.origins[i] = origin(uniform &^ allUnset)
	}
}

func sizeMask(size uint32) uint64 { return ^uint64(0) >> (64 - 8*size) }

func (m *memory) load(addr, size uint32) cell {
	e, at := m.table[addr/pageSize], addr%pageSize
	switch {
	case at+size > pageSize:
		low, high := m.load(addr, pageSize-at), m.load(addr+pageSize-at, at+size-pageSize)
		return cell{unset: low.unset | high.unset<<(8*(pageSize-at)), origin: blame(low, high)}
	case e == clean:
		return cell{}
	case e >= allUnset:
		return cell{unset: sizeMask(size), origin: origin(e &^ allUnset)}
	}
	p := m.pages[e]
	c := cell{unset: binary.LittleEndian.Uint64(p.unset[at:]) & sizeMask(size)}
	if size == wordSize && at%wordSize == 0 {
		c.tag = p.tags[at/wordSize]
	}
	if c.unset != 0 {
		if p.unset[at] == 0 {
			at += size - 1
		}
		c.origin = p.origins[at/wordSize]
	}
	return c
}

// blame returns the origin of the first that has unset bits.
func blame(a, b cell) origin {
	if a.unset != 0 {
		return a.origin
	}
	return b.origin
}

func (m *memory) store(addr, size uint32, c cell) {
	at := addr % pageSize
	if size != wordSize || at%wordSize != 0 {
		c.tag = plain
	}
	mask := sizeMask(size)
	switch c.unset &= mask; {
	case at+size > pageSize:
		m.store(addr, pageSize-at, c)
		c.unset >>= 8 * (pageSize - at)
		m.store(addr+pageSize-at, at+size-pageSize, c)
		return
	case c.tag == plain && c.unset == 0 && m.table[addr/pageSize] == clean:
		return
	}
	p, first, last := m.writable(addr/pageSize), at/wordSize, (at+size-1)/wordSize
	p.tags[last], p.tags[first] = plain, c.tag
	binary.LittleEndian.PutUint64(p.unset[at:], binary.LittleEndian.Uint64(p.unset[at:])&^mask|c.unset)
	if c.unset != 0 {
		p.origins[first], p.origins[last] = c.origin, c.origin
	}
}

// fill makes a range clean, or allUnset with an origin.
func (m *memory) fill(addr, size uint32, uniform entry) {
	for size > 0 {
		n, at := addr/pageSize, addr%pageSize
		part := min(size, pageSize-at)
		if part == pageSize {
			m.setEntry(n, uniform)
		} else if m.table[n] != uniform {
			m.writable(n).fill(at, at+part, uniform)
		}
		addr, size = addr+part, size-part
	}
}

// move copies as memmove does.
func (m *memory) move(dst, src, size uint32) {
	backward := dst-src < size
	for size > 0 {
		if backward {
			part := min(size, (dst+size-1)%pageSize+1, (src+size-1)%pageSize+1)
			size -= part
			m.moveInPage(dst+size, src+size, part)
		} else {
			part := min(size, pageSize-dst%pageSize, pageSize-src%pageSize)
			m.moveInPage(dst, src, part)
			dst, src, size = dst+part, src+part, size-part
		}
	}
}

func (m *memory) moveInPage(dst, src, size uint32) {
	e := m.table[src/pageSize]
	if e.isUniform() {
		m.fill(dst, size, e)
		return
	}
	from, to := m.pages[e], m.writable(dst/pageSize)
	dst, src = dst%pageSize, src%pageSize
	copy(to.unset[dst:dst+size], from.unset[src:])
	first, end := words(dst, dst+size)
	for i := range end - first {
		word := first + i
		if dst > src {
			word = end - 1 - i
		}
		start, stop := max(word*wordSize, dst), min((word+1)*wordSize, dst+size)
		other, t := start-dst+src, plain
		if stop-start == wordSize && other%wordSize == 0 {
			t = from.tags[other/wordSize]
		}
		if to.tags[word] = t; to.unset[start] != 0 {
			to.origins[word] = from.origins[other/wordSize]
		} else if to.unset[stop-1] != 0 {
			to.origins[word] = from.origins[(stop-1-dst+src)/wordSize]
		}
	}
}

// findUnset returns the first byte of a range that has at least the given bits unset, or any if those are none.
func (m *memory) findUnset(addr, size uint32, bits byte) (uint32, bool) {
	for size > 0 {
		e, at := m.table[addr/pageSize], addr%pageSize
		part := min(size, pageSize-at)
		if e >= allUnset {
			return addr, true
		}
		if e != clean {
			for i, b := range m.pages[e].unset[at : at+part] {
				if b != 0 && b&bits == bits {
					return addr + uint32(i), true
				}
			}
		}
		addr, size = addr+part, size-part
	}
	return 0, false
}

// claim drops the tags in a new frame, where a longjmp may have left return addresses, and gives its unset bits an origin.
func (m *memory) claim(addr, size uint32, from origin) {
	for size > 0 {
		n, at := addr/pageSize, addr%pageSize
		part := min(size, pageSize-at)
		if !m.table[n].isUniform() {
			p := m.writable(n)
			first, end := words(at, at+part)
			clear(p.tags[first:end])
			for i := first; i < end; i++ {
				p.origins[i] = from
			}
		}
		addr, size = addr+part, size-part
	}
}
