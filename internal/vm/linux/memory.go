package linux

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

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
	return k.refuse(k.end(OutOfMemory, 0), "the program asked for more address space than it has (about 800 MiB for mmap), or for a fixed address outside it; "+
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
	if k.inRun && k.started && a[0] == 0 && f != nil && flags&(unix.MAP_DENYWRITE|unix.MAP_FIXED|unix.MAP_FIXED_NOREPLACE) == unix.MAP_DENYWRITE {
		a[0] = libraryPlace(f.node.name)
	}
	if f == nil && perm == 0 && size > mem.MmapSize && flags&(unix.MAP_FIXED|unix.MAP_FIXED_NOREPLACE) == 0 && k.space.IsFree(top.addr, top.size) {
		a[0], size = top.addr, top.size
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

// top stands for one reservation that is larger than the space. Runtimes such as Java's use only the start
// of theirs. The rest lies past the limit, where nothing else can be, and a call that would use it is refused.
var top = span{mem.TopBase, mem.Limit - mem.TopBase}

// libraryPlace is where a run would like to load a library. If inputs that choose among
// several had them all at one address, each change would discard all translations.
func libraryPlace(name string) uint64 {
	const places, stride = 128, 256 << 10
	return mem.ArenaLimit + stride*uint64(1+crc32.ChecksumIEEE([]byte(name))%places)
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
	case s.addr >= top.addr && s.end() > top.end() && !k.space.IsFree(top.addr, top.size):
		return s, k.outOfAddresses()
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
		if m = m.within(s); m.shared && m.node != nil && !m.writeBack && perm&mem.Write != 0 {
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
		if m.shared && m.node == nil {
			s = span{m.end(), s.size - m.size}
			continue // it keeps its content
		}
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
