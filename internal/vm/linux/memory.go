package linux

import (
	"bytes"
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

// userSpaceEnd is where a real process's addresses end. A real kernel refuses what does not fit below it.
const userSpaceEnd = 1<<47 - mem.PageSize

const allPerms = mem.Read | mem.Write | mem.Exec

// A mapping says what a range of pages shows. Permissions are kept by mem.Space.
// Only the mappings of files are recorded in state.mappings, where they never overlap.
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
func (k *Kernel) mappingAt(addr uint64) mapping {
	rest := span{addr, mem.Limit - addr}
	for _, m := range k.mappings {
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
		return k.space.Map(m.addr, m.size, perm)
	}
	k.mappings = append(k.mappings, m)
	if m.node.store == onHost {
		return k.mapHostFile(m, perm)
	}
	if err := k.space.Map(m.addr, m.size, perm); err != nil {
		return err
	}
	if data := k.mappedContent(m); len(data) > 0 {
		k.space.Poke(m.addr, data)
		k.reportInput(m.node, m.addr, data, m.offset)
	}
	return nil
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

// spaceError turns a failure to change the address space into the call's result.
func (k *Kernel) spaceError(err error) errno {
	if err == nil {
		return 0
	}
	if number, ok := errors.AsType[errno](err); ok && number != unix.ENOMEM {
		return number
	}
	return k.end(OutOfMemory, 0)
}

func (k *Kernel) outOfAddresses() errno {
	return k.refuse(k.end(OutOfMemory, 0), "the program asked for more address space than it has (about 860 MiB for mmap), or for a fixed address outside it; "+
		"such runs end as out of memory, so configure it to reserve less")
}

func (k *Kernel) sysBrk(a args) (uint64, errno) {
	want := a[0]
	if want < k.brkStart || want > mem.BrkLimit {
		return k.brk, 0
	}
	switch from, to := mem.PageUp(k.brk), mem.PageUp(want); {
	case to < from:
		k.unmap(span{to, from - to})
	case to > from:
		if !k.space.IsFree(from, to-from) {
			return k.brk, 0
		}
		if err := k.space.Map(from, to-from, mem.Read|mem.Write); err != nil {
			return 0, k.spaceError(err)
		}
	}
	k.brk = want
	return want, 0
}

func (k *Kernel) sysMmap(a args) (uint64, errno) {
	size, perm, flags, offset := mem.PageUp(a[1]), mem.Perm(a[2])&allPerms, a.int(3), a[5]
	if offset%mem.PageSize != 0 {
		return 0, unix.EINVAL
	}
	var f *file
	if flags&unix.MAP_ANONYMOUS == 0 {
		if f = k.usableFile(a.int(4)); f == nil {
			return 0, unix.EBADF
		}
	}
	sharing := flags & unix.MAP_TYPE
	switch {
	case a[1] == 0, sharing == 0, sharing > unix.MAP_SHARED_VALIDATE:
		return 0, unix.EINVAL
	case size == 0, size > userSpaceEnd, flags&unix.MAP_HUGETLB != 0:
		return 0, unix.ENOMEM
	case f != nil && offset > math.MaxInt64-size:
		return 0, unix.EOVERFLOW
	}
	addr, err := k.place(span{a[0], size}, flags)
	if err != 0 {
		return 0, err
	}
	m := mapping{span: span{addr, size}, offset: int64(offset), shared: sharing != unix.MAP_PRIVATE}
	if f != nil {
		if err := k.attach(&m, f, perm); err != 0 {
			return 0, err
		}
	}
	return addr, k.spaceError(k.establish(m, perm))
}

// place chooses the address for a mapping that the guest would like at s.
func (k *Kernel) place(s span, flags int) (uint64, errno) {
	if flags&(unix.MAP_FIXED|unix.MAP_FIXED_NOREPLACE) == 0 {
		if s.addr = mem.PageDown(s.addr); k.space.IsFree(s.addr, s.size) {
			return s.addr, 0
		}
		if addr, ok := k.space.FindFree(s.size); ok {
			return addr, 0
		}
		return 0, k.outOfAddresses()
	}
	switch {
	case s.addr > userSpaceEnd-s.size:
		return 0, unix.ENOMEM
	case s.addr%mem.PageSize != 0:
		return 0, unix.EINVAL
	case s.addr < mem.MinAddr:
		return 0, unix.EPERM
	case !isMappable(s):
		return 0, k.outOfAddresses()
	case flags&unix.MAP_FIXED_NOREPLACE != 0 && !k.space.IsFree(s.addr, s.size):
		return 0, unix.EEXIST
	}
	return s.addr, 0
}

// attach makes m a mapping of f, if f allows that.
func (k *Kernel) attach(m *mapping, f *file, perm mem.Perm) errno {
	switch {
	case !f.readable(), m.shared && perm&mem.Write != 0 && !f.writable():
		return unix.EACCES
	case f.node.device == zeroDevice:
		return 0
	case !f.node.is(unix.S_IFREG):
		return unix.ENODEV
	}
	if err := k.look(f.node); err != 0 {
		return err
	}
	k.flushMappings(f.node)
	m.node, m.writeBack = f.node, m.shared && f.writable()
	if m.writeBack {
		return k.resize(f.node, k.sizeOf(f.node))
	}
	return 0
}

func (k *Kernel) sysMunmap(a args) (uint64, errno) {
	s := span{a[0], mem.PageUp(a[1])}
	if s.addr%mem.PageSize != 0 || s.size == 0 || s.addr > userSpaceEnd || s.size > userSpaceEnd-s.addr {
		return 0, unix.EINVAL
	}
	n := k.mappingAt(s.addr).node
	if k.unmap(s); n != nil {
		k.release(n)
	}
	return 0, 0
}

func (k *Kernel) unmap(s span) {
	for _, area := range mappable {
		if part := (mapping{span: s}).within(area); part.size > 0 {
			k.forget(part.span)
			k.space.Unmap(part.addr, part.size)
		}
	}
}

// mappedRange checks the address and length that most memory calls start with.
func (k *Kernel) mappedRange(a args) (span, errno) {
	s := span{a[0], mem.PageUp(a[1])}
	switch {
	case s.addr%mem.PageSize != 0:
		return s, unix.EINVAL
	case a[1] != 0 && (s.size == 0 || !k.allMapped(s)):
		return s, unix.ENOMEM
	}
	return s, 0
}

func (k *Kernel) sysMprotect(a args) (uint64, errno) {
	if a[2]&^(uint64(allPerms)|unix.PROT_GROWSDOWN) != 0 {
		return 0, unix.EINVAL
	}
	s, err := k.mappedRange(a)
	if err != 0 || s.size == 0 {
		return 0, err
	}
	if a[2]&unix.PROT_GROWSDOWN != 0 && s.addr >= stackBottom {
		s = span{stackBottom, s.end() - stackBottom}
	}
	perm := mem.Perm(a[2]) & allPerms
	if !isMappable(s) {
		return 0, k.protectHeap(perm)
	}
	for _, m := range k.mappings {
		if m = m.within(s); m.shared && !m.writeBack && perm&mem.Write != 0 {
			return 0, unix.EACCES
		}
		k.writeBack(m)
	}
	return 0, k.spaceError(k.space.Protect(s.addr, s.size, perm))
}

// protectHeap answers mprotect on memory from malloc, whose pages belong to the heap checker.
func (k *Kernel) protectHeap(perm mem.Perm) errno {
	if perm&mem.Exec != 0 {
		return k.refuse(k.end(Unsupported, 0), "the program wants to run code in memory from malloc, which is not supported; "+
			"make it get that memory from mmap")
	}
	k.tell("the program protects memory from malloc with mprotect, which has no effect here; " +
		"accesses that it would catch are missed, unless that memory comes from mmap")
	return 0
}

func (k *Kernel) sysMadvise(a args) (uint64, errno) {
	advice := a.int(2)
	if advice < 0 || advice > unix.MADV_COLLAPSE {
		return 0, unix.EINVAL
	}
	s, err := k.mappedRange(a)
	if err != 0 || advice != unix.MADV_DONTNEED {
		return 0, err
	}
	if !isMappable(s) { // memory from malloc
		clear(k.view(s, true))
		return 0, 0
	}
	for s.size > 0 {
		m, perm, _ := k.regionAt(s)
		if err := k.establish(m, perm); err != nil {
			return 0, k.spaceError(err)
		}
		s = span{m.end(), s.size - m.size}
	}
	return 0, 0
}

// sysMsync only checks its range: shared mappings are written back whenever their file is used.
func (k *Kernel) sysMsync(a args) (uint64, errno) {
	_, err := k.mappedRange(a)
	return 0, err
}

func (k *Kernel) sysMincore(a args) (uint64, errno) {
	s, err := k.mappedRange(a)
	if err != 0 {
		return 0, err
	}
	return 0, k.putBytes(a[2], bytes.Repeat([]byte{1}, int(s.size/mem.PageSize)))
}

func (k *Kernel) sysMremap(a args) (uint64, errno) {
	old, size, flags := span{a[0], mem.PageUp(a[1])}, mem.PageUp(a[2]), a.int(3)
	fixed, mayMove := flags&unix.MREMAP_FIXED != 0, flags&unix.MREMAP_MAYMOVE != 0
	switch {
	case flags&^(unix.MREMAP_FIXED|unix.MREMAP_MAYMOVE) != 0, fixed && !mayMove,
		old.addr%mem.PageSize != 0, old.size == 0, size == 0, size > userSpaceEnd,
		fixed && a[4] < old.end() && old.addr < a[4]+size:
		return 0, unix.EINVAL
	case !isMappable(old) || !k.allMapped(old):
		return 0, unix.EFAULT
	case !fixed && size <= old.size:
		k.unmap(span{old.addr + size, old.size - size})
		return old.addr, 0
	}
	m, perm, _ := k.regionAt(old)
	if m.size < min(old.size, size) {
		return 0, unix.EFAULT
	}
	m.size = size
	if extra := m.within(span{old.end(), size}); !fixed && k.space.IsFree(extra.addr, extra.size) {
		return old.addr, k.spaceError(k.establish(extra, perm))
	}
	var err errno
	switch {
	case fixed:
		m.addr, err = k.place(span{a[4], size}, unix.MAP_FIXED)
	case mayMove:
		m.addr, err = k.place(span{0, size}, 0)
	default:
		err = unix.ENOMEM
	}
	if err != 0 {
		return 0, err
	}
	return m.addr, k.spaceError(k.move(old, m, perm))
}

// move establishes m with the content of old, and unmaps old. Pages that already agree are left untouched.
func (k *Kernel) move(old span, m mapping, perm mem.Perm) error {
	if err := k.establish(m, perm|mem.Read); err != nil {
		return err
	}
	if err := k.space.Protect(old.addr, old.size, mem.Read); err != nil {
		return err
	}
	for at := uint64(0); at < min(old.size, m.size); at += mem.PageSize {
		from, _ := k.space.Readable(old.addr+at, mem.PageSize)
		if to, _ := k.space.Readable(m.addr+at, mem.PageSize); !bytes.Equal(from, to) {
			k.space.Poke(m.addr+at, from)
		}
	}
	k.unmap(old)
	return k.space.Protect(m.addr, m.size, perm)
}
