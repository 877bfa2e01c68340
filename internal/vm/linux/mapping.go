package linux

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

// userSpaceEnd is where a real process's addresses end. A real kernel refuses what does not fit below it.
const userSpaceEnd = 1<<47 - mem.PageSize

const allPerms = mem.Read | mem.Write | mem.Exec

// A mapping says what a range of pages shows. Permissions are kept by mem.Space.
// Only shared mappings and those of files are recorded in process.mappings, where they never overlap.
type mapping struct {
	span
	node      *inode // nil for anonymous memory
	offset    int64
	shared    bool // changes to the file show in memory
	writeBack bool // and changes to memory reach the file
}

func (s span) end() uint64 { return s.addr + s.size }

// within returns the part of m that lies in s; its size is 0 if there is none.
func (m mapping) within(s span) mapping {
	start, end := max(m.addr, s.addr), min(m.end(), s.end())
	if start >= end {
		return mapping{}
	}
	m.offset += int64(start - m.addr)
	m.span = span{start, end - start}
	return m
}

// mappingAt returns the mapping of the page at addr, from addr on. If anonymous, it reaches to the next file.
func (p *process) mappingAt(addr uint64) mapping {
	rest := span{addr, mem.Limit - addr}
	for _, m := range p.mappings {
		if addr-m.addr < m.size {
			return m.within(rest)
		}
		if m.addr > addr && m.addr < rest.end() {
			rest.size = m.addr - addr
		}
	}
	return mapping{span: rest}
}

// regionAt returns the longest run of pages at the start of s that are alike in mapping and permissions.
func (k *Kernel) regionAt(s span) (m mapping, perm mem.Perm, mapped bool) {
	m = k.mappingAt(s.addr).within(s)
	perm, mapped = k.space.Perm(s.addr)
	for size := uint64(mem.PageSize); size < m.size; size += mem.PageSize {
		if p, ok := k.space.Perm(s.addr + size); p != perm || ok != mapped {
			m.size = size
		}
	}
	return m, perm, mapped
}

func (k *Kernel) allMapped(s span) bool {
	if !(span{0, mem.Limit}).contains(s) {
		return false
	}
	for addr := s.addr; addr < s.end(); addr += mem.PageSize {
		if _, mapped := k.space.Perm(addr); !mapped {
			return false
		}
	}
	return true
}

// mappable holds the ranges in which the guest may map and unmap: all but the checked heap's arena.
var mappable = [...]span{{mem.MinAddr, mem.ArenaBase - mem.MinAddr}, {mem.ArenaLimit, mem.Limit - mem.ArenaLimit}}

func (s span) contains(inner span) bool {
	return inner.addr >= s.addr && inner.addr <= s.end() && inner.size <= s.end()-inner.addr
}

func isMappable(s span) bool { return mappable[0].contains(s) || mappable[1].contains(s) }

// establish maps m in place of whatever is there.
func (k *Kernel) establish(m mapping, perm mem.Perm) error {
	k.forget(m.span)
	if m.node == nil {
		if m.shared {
			k.mappings = append(k.mappings, m)
		}
		return k.space.Map(m.addr, m.size, perm)
	}
	k.record(m)
	if m.node.store == onHost {
		return k.mapHostFile(m, perm)
	}
	data := k.mappedContent(m)
	if err := k.space.MapBytes(m.addr, m.size, perm, data); err != nil {
		return err
	}
	if len(data) > 0 {
		k.reportInput(m.node, m.addr, data, m.offset)
	}
	return nil
}

// record adds a file mapping, joined with the neighbours that it continues.
func (k *Kernel) record(m mapping) {
	k.mappings = slices.DeleteFunc(k.mappings, func(other mapping) bool {
		switch {
		case other.leadsTo(m):
			m.span, m.offset = span{other.addr, other.size + m.size}, other.offset
		case m.leadsTo(other):
			m.size += other.size
		default:
			return false
		}
		return true
	})
	k.mappings = append(k.mappings, m)
}

func (m mapping) leadsTo(next mapping) bool {
	m.span, m.offset = span{m.end(), next.size}, m.offset+int64(m.size)
	return m == next
}

func (k *Kernel) mapHostFile(m mapping, perm mem.Perm) error {
	f, errno := openHost(m.node.host)
	if errno != 0 {
		return errno
	}
	defer f.Close()
	if err := k.space.MapFile(m.addr, m.size, perm, f, m.offset); err != nil {
		return err
	}
	if p := k.patch; p.Path == m.node.host && p.Offset-uint64(m.offset) < m.size {
		k.space.Poke(m.addr+p.Offset-uint64(m.offset), p.Data)
	}
	if perm&mem.Exec != 0 {
		k.host.Mapped(m.node.host, m.addr, m.size, m.offset)
	}
	return nil
}

// mappedContent returns the bytes that m shows of a file that is not on the host.
func (k *Kernel) mappedContent(m mapping) []byte {
	data := k.content(m.node)
	data = data[min(m.offset, int64(len(data))):]
	return data[:min(m.size, uint64(len(data)))]
}

// forget drops the records of the file mappings in s, after saving what the guest wrote to them.
func (k *Kernel) forget(s span) {
	for i := len(k.mappings) - 1; i >= 0; i-- {
		m := k.mappings[i]
		gone := m.within(s)
		if gone.size == 0 {
			continue
		}
		k.writeBack(gone)
		last := len(k.mappings) - 1
		k.mappings[i], k.mappings = k.mappings[last], k.mappings[:last]
		for _, side := range [...]span{{0, s.addr}, {s.end(), mem.Limit - s.end()}} {
			if kept := m.within(side); kept.size > 0 {
				k.mappings = append(k.mappings, kept)
			}
		}
	}
}

// writeBack copies the pages that the guest changed through a shared mapping to the file.
func (k *Kernel) writeBack(m mapping) {
	if !m.writeBack {
		return
	}
	for addr := m.addr; addr < m.end(); addr += mem.PageSize {
		page := m.within(span{addr, mem.PageSize})
		old := k.mappedContent(page)
		if len(old) == 0 {
			return
		}
		if now, ok := k.space.Readable(addr, uint64(len(old))); ok && !bytes.Equal(now, old) {
			copy(k.fs.own(m.node)[page.offset:], now)
		}
	}
}

// flushMappings brings a file up to date with its shared mappings.
func (k *Kernel) flushMappings(n *inode) {
	if n.store != inMemory {
		return
	}
	for _, m := range k.mappings {
		if m.node == n {
			k.writeBack(m)
		}
	}
}

// refreshMappings shows data, which was just written to a file, in its shared mappings.
func (k *Kernel) refreshMappings(n *inode, data []byte, offset int64) {
	for _, m := range k.mappings {
		if m.node != n || !m.shared {
			continue
		}
		if from, to := max(offset, m.offset), min(offset+int64(len(data)), m.offset+int64(m.size)); from < to {
			k.space.Poke(m.addr+uint64(from-m.offset), data[from-offset:to-offset])
		}
	}
}

// Each process has its own copy of shared memory. Only one runs at a time, so it is enough to bring the copies up to date at each switch.

// shareMappings gives each shared anonymous mapping a file, before a fork.
func (k *Kernel) shareMappings() errno {
	for i := range k.mappings {
		if m := &k.mappings[i]; m.node == nil {
			n := k.newInode(unix.S_IFREG | 0o777)
			n.parent, n.name = k.fs.root, "dev/zero"
			if err := k.resize(n, int64(m.size)); err != 0 {
				return err
			}
			m.node, m.offset, m.writeBack = n, 0, true
		}
	}
	return 0
}

func (k *Kernel) saveSharedMappings() {
	for _, m := range k.mappings {
		k.writeBack(m)
	}
}

func (k *Kernel) loadSharedMappings() {
	for _, m := range k.mappings {
		if !m.shared || m.node == nil || m.node.store != inMemory {
			continue
		}
		addr := m.addr
		for page := range slices.Chunk(k.mappedContent(m), mem.PageSize) {
			if now, ok := k.space.Readable(addr, uint64(len(page))); ok && !bytes.Equal(now, page) {
				k.space.Poke(addr, page)
			}
			addr += mem.PageSize
		}
	}
}
