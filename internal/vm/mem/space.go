package mem

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// Perm is a set of page permissions, with the values of PROT_*.
type Perm uint8

// The permissions. As on x86, a page with any of them can be read.
const (
	Read Perm = 1 << iota
	Write
	Exec
)

// page is the state of one guest page: a Perm and these bits.
type page uint8

const (
	permBits page = page(Read | Write | Exec)
	mapped   page = 1 << 3
	// open means that writes need no notice: the page is backed up, or is not part of the snapshot.
	open page = 1 << 4
	// scratch marks an open page that Restore leaves alone, shadow included.
	scratch page = 1 << 5
	// blank marks a page that is known to hold zeros in the snapshot.
	blank page = 1 << 6
	// exposed marks a page outside the snapshot that has been accessible. Any other is still zero and inaccessible on the host.
	exposed page = 1 << 7
)

const pageCount = Limit / PageSize

// Errors of the mapping calls.
var (
	ErrOutOfMemory = errors.New("the program's memory limit is reached")
	ErrRange       = errors.New("the address range is not available to the program")
)

// Space is one guest's memory. It is for one goroutine at a time.
type Space struct {
	host   window
	guest  []byte
	shadow []byte
	mirror []byte
	asan   []byte // nil until MapASan
	table  []page

	limit                 uint64
	committed             uint64 // bytes of writable pages, scratch aside
	hasMarks              bool   // some byte was marked Symbolic since the last Restore
	changes, changedPages uint64 // for TakeChanges
	text, savedText       uint64 // versions of the pages that cannot be written, now and at the snapshot
	newCode               []Span
	resident              []byte // scratch space for Touched
	failure               error
	// Overwritten, unless it is nil, is told of each range that Go is about to write, map or unmap.
	Overwritten func(addr, n uint64)
	tracker
}

// New returns an empty space that may hold up to limit bytes of writable memory.
func New(limit uint64) (*Space, error) {
	host, err := reserve()
	if err != nil {
		return nil, err
	}
	s := &Space{
		host:   host,
		guest:  host.bytes(0, Limit),
		shadow: host.bytes(ShadowOffset, Limit),
		mirror: host.bytes(MirrorOffset, Limit),
		table:  pageTable[page](host, tableOffset),
		limit:  limit,
	}
	s.shadowPages, s.mirrorPages = pageTable[sidePage](host, OpenShadowOffset), pageTable[sidePage](host, mirrorPagesOffset)
	s.check(host.protect(tablesOffset, tablesSize, unix.PROT_READ|unix.PROT_WRITE))
	s.check(host.protect(shadowStart, Limit+PageSize, unix.PROT_READ|unix.PROT_WRITE))
	s.check(host.protect(EndsOffset, Limit+2*PageSize, unix.PROT_READ|unix.PROT_WRITE))
	s.closeMirror()
	if s.failure != nil {
		s.Close()
		return nil, s.failure
	}
	return s, nil
}

// Close releases the space. No slice that it returned may be used afterwards.
func (s *Space) Close() {
	if s.guest != nil {
		s.check(s.host.release())
		s.guest, s.shadow, s.mirror, s.asan = nil, nil, nil, nil
		s.table, s.tracker = nil, tracker{}
	}
}

// Failure returns the first refusal by the host. After one, the space cannot be trusted.
func (s *Space) Failure() error { return s.failure }

func (s *Space) check(err error) {
	if err != nil && s.failure == nil {
		s.failure = fmt.Errorf("the host refused to map memory (%w); check vm.overcommit_memory and vm.max_map_count", err)
	}
}

// Attach makes the translator's code cache and data accessible, and returns them.
func (s *Space) Attach() (code, state []byte, err error) {
	s.check(s.host.protect(CodeOffset, CodeSize, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC))
	s.check(s.host.protect(StateOffset, StateSize, unix.PROT_READ|unix.PROT_WRITE))
	return s.host.bytes(CodeOffset, CodeSize), s.host.bytes(StateOffset, StateSize), s.failure
}

// AttachRecords makes the area for the heap's records accessible, and returns it.
func (s *Space) AttachRecords() ([]byte, error) {
	s.check(s.host.protect(RecordsOffset, RecordsSize, unix.PROT_READ|unix.PROT_WRITE))
	return s.host.bytes(RecordsOffset, RecordsSize), s.failure
}

// Room returns how many more bytes may be made writable.
func (s *Space) Room() uint64 { return s.limit - min(s.limit, s.committed) }

func (p page) prot() int {
	switch {
	case p&permBits == 0:
		return unix.PROT_NONE
	case p&page(Write) != 0 && p&open != 0:
		return unix.PROT_READ | unix.PROT_WRITE
	}
	return unix.PROT_READ
}

func (s *Space) isMappable(addr, size uint64) bool {
	return addr >= MinAddr && inside(addr, size) && (addr >= ArenaLimit || addr+size <= ArenaBase) && !s.isSetAside(addr, size)
}

// prepare checks a change of a page-aligned range to perm, and accounts for it.
func (s *Space) prepare(addr, size uint64, perm Perm) (first, end uint64, err error) {
	if addr%PageSize != 0 || !s.isMappable(addr, size) {
		return 0, 0, ErrRange
	}
	first, end = pages(addr, size)
	var before, after uint64
	for from, to := range alike(s.table, first, end, page(Write)) {
		if s.table[from]&page(Write) != 0 {
			before += (to - from) * PageSize
		}
	}
	if perm&Write != 0 {
		after = (end - first) * PageSize
	}
	if after > before && after-before > s.Room() {
		return 0, 0, ErrOutOfMemory
	}
	s.committed += after - before
	s.noteTextChange(first, end, perm)
	s.changes, s.changedPages = s.changes+1, s.changedPages+end-first
	changed := Span{addr, (end - first) * PageSize}
	if s.saved != nil {
		s.remapped = append(s.remapped, changed)
	}
	if perm&Exec != 0 {
		s.newCode = append(s.newCode, changed)
	}
	return first, end, nil
}

// Map puts zeroed pages in place of whatever is there.
func (s *Space) Map(addr, size uint64, perm Perm) error {
	first, end, err := s.prepare(addr, size, perm)
	if err != nil {
		return err
	}
	state := page(perm)&permBits | mapped | open
	for from, to := range s.bySnapshot(first, end) {
		if s.inSnapshot(from) {
			s.clearSaved(from, to, state)
		} else {
			s.renew(from, to, state)
		}
	}
	s.clearSidePlanes(first, end)
	return s.failure
}

// Unmap removes the pages of a range, which may have holes.
func (s *Space) Unmap(addr, size uint64) {
	first, end, err := s.prepare(addr, size, 0)
	if err != nil {
		return
	}
	for from, to := range s.bySnapshot(first, end) {
		if s.inSnapshot(from) {
			// The contents stay behind the protection, for Restore.
			for n := from; n < to; n++ {
				s.table[n] &= open
			}
			s.applyProtection(from, to)
		} else {
			s.discard(from, to)
		}
	}
	s.clearSidePlanes(first, end)
}

func (s *Space) discard(first, end uint64) { s.renew(first, end, 0) }

// renew zeroes pages outside the snapshot, and gives them a state.
func (s *Space) renew(first, end uint64, state page) {
	table := s.table[first:end]
	if state.prot() != unix.PROT_NONE {
		state |= exposed
	}
	if state&exposed != 0 || leading(table, exposed, 0) < len(table) {
		s.check(s.host.replace(int64(first*PageSize), (end-first)*PageSize, state.prot()))
	}
	fill(table, state)
}

// Protect changes the permissions of a range, all of which must be mapped.
func (s *Space) Protect(addr, size uint64, perm Perm) error {
	if !s.all(addr, size, mapped) {
		return ErrRange
	}
	first, end, err := s.prepare(addr, size, perm)
	if err != nil {
		return err
	}
	for from, to := range alike(s.table, first, end, ^permBits) {
		fill(s.table[from:to], s.table[from]&^permBits|page(perm)&permBits|exposed)
	}
	s.applyProtection(first, end)
	return s.failure
}

func (s *Space) applyProtection(first, end uint64) {
	for from := first; from < end; {
		prot, to := s.table[from].prot(), from
		for to < end && s.table[to].prot() == prot {
			to += uint64(leading(s.table[to:end], permBits|open, s.table[to]&(permBits|open)))
		}
		s.check(s.host.protect(int64(from*PageSize), (to-from)*PageSize, prot))
		from = to
	}
}

// FindFree returns the highest free range of a size. It passes over the pages of the
// snapshot even once they are unmapped, since reusing them would need a backup.
func (s *Space) FindFree(size uint64) (uint64, bool) {
	if size == 0 || size > mmapLimit-ArenaLimit {
		return 0, false
	}
	const lowest = ArenaLimit / PageSize
	want, saved := int(PageUp(size)/PageSize), s.saved
	if saved == nil {
		saved = s.table
	}
	for end := mmapLimit / PageSize; end-want >= lowest; {
		free := trailing(s.table[end-want:end], mapped, 0)
		if free = trailing(saved[end-free:end], mapped, 0); free == want {
			return uint64(end-want) * PageSize, true
		}
		end -= free
		end -= max(trailing(s.table[lowest:end], mapped, mapped), trailing(saved[lowest:end], mapped, mapped))
	}
	return 0, false
}

// IsFree reports whether a range could be mapped without replacing anything.
func (s *Space) IsFree(addr, size uint64) bool {
	if !s.isMappable(addr, size) {
		return false
	}
	first, end := pages(addr, size)
	return leading(s.table[first:end], mapped, 0) == int(end-first)
}

// Perm returns the permissions at an address, and whether it is mapped.
func (s *Space) Perm(addr uint64) (Perm, bool) {
	if addr >= Limit {
		return 0, false
	}
	p := s.table[addr/PageSize]
	return Perm(p & permBits), p&mapped != 0
}

// TakeChanges counts the calls that have mapped, unmapped or protected memory since the last call, and their pages.
func (s *Space) TakeChanges() (calls, pages uint64) {
	calls, pages, s.changes, s.changedPages = s.changes, s.changedPages, 0, 0
	return calls, pages
}

// Touched counts the pages that have been read or written, of a range that this run has mapped.
func (s *Space) Touched(addr, size uint64) (n uint64) {
	first, end := pages(addr, size)
	s.resident = slices.Grow(s.resident[:0], int(end-first))[:end-first]
	s.check(s.host.findResident(int64(first*PageSize), s.resident))
	for from, to := range alike(s.resident, 0, end-first, 1) {
		n += (to - from) * uint64(s.resident[from]&1)
	}
	return n
}

// NewCode returns the ranges that became executable since the last call.
func (s *Space) NewCode() []Span {
	spans := s.newCode
	s.newCode = s.newCode[:0]
	return spans
}

// all reports whether each page of a range has one of some bits.
func (s *Space) all(addr, size uint64, bits page) bool {
	if !inside(addr, size) {
		return false
	}
	const fewPages = 16
	for n, end := pages(addr, size); n < end; n++ {
		if s.table[n]&bits == 0 {
			return false
		}
		if end-n > fewPages {
			n += uint64(leading(s.table[n+1:end], bits, s.table[n]&bits))
		}
	}
	return true
}

// Readable returns a view of guest memory, or false if the guest could not read all of it.
func (s *Space) Readable(addr, n uint64) ([]byte, bool) {
	if n == 0 {
		return nil, true
	}
	if !s.all(addr, n, permBits) {
		return nil, false
	}
	return s.guest[addr : addr+n : addr+n], true
}

// Writable returns a view of guest memory for the caller to overwrite, or false
// if the guest could not write all of it. The bytes stop being symbolic.
func (s *Space) Writable(addr, n uint64) ([]byte, bool) {
	if n == 0 {
		return nil, true
	}
	if !s.all(addr, n, page(Write)) {
		return nil, false
	}
	if !s.all(addr, n, open) {
		first, end := pages(addr, n)
		s.openGuest(first, end)
		s.applyProtection(first, end)
		if s.failure != nil {
			return nil, false
		}
	}
	s.noteWrite(addr, n)
	if s.hasMarks {
		s.ClearShadow(addr, n, Symbolic)
	}
	return s.guest[addr : addr+n : addr+n], true
}

func (s *Space) noteWrite(addr, n uint64) {
	if s.Overwritten != nil {
		s.Overwritten(addr, n)
	}
}

// RestOfPage returns the bytes from addr to the end of its page, or none if the guest could not read them.
func (s *Space) RestOfPage(addr uint64) []byte {
	if addr >= Limit || s.table[addr/PageSize]&permBits == 0 {
		return nil
	}
	return s.guest[addr : PageDown(addr)+PageSize]
}

// Load64 reads a word as the guest would.
func (s *Space) Load64(addr uint64) (uint64, bool) {
	data, ok := s.Readable(addr, 8)
	if !ok {
		return 0, false
	}
	return binary.LittleEndian.Uint64(data), true
}

// Store64 writes a word as the guest would.
func (s *Space) Store64(addr, value uint64) bool {
	data, ok := s.Writable(addr, 8)
	if ok {
		binary.LittleEndian.PutUint64(data, value)
	}
	return ok
}

// CString returns a view of the string at addr without its NUL, or of its first
// limit bytes if it is longer. It returns false if it runs into unreadable memory.
func (s *Space) CString(addr, limit uint64) ([]byte, bool) {
	var n uint64
	for n < limit {
		rest := s.RestOfPage(addr + n)
		if rest == nil {
			return nil, false
		}
		rest = rest[:min(uint64(len(rest)), limit-n)]
		if at := bytes.IndexByte(rest, 0); at >= 0 {
			n += uint64(at)
			break
		}
		n += uint64(len(rest))
	}
	return s.Readable(addr, n)
}

// Poke writes to mapped memory whatever its permissions.
func (s *Space) Poke(addr uint64, data []byte) bool {
	size := uint64(len(data))
	if !s.all(addr, size, mapped) {
		return false
	}
	if size > 0 {
		first, end := pages(addr, size)
		s.noteTextChange(first, end, 0)
		s.overwrite(addr, size, func(dst []byte) { copy(dst, data) })
		s.ClearShadow(addr, size, Symbolic)
		s.noteWrite(addr, size)
	}
	return s.failure == nil
}

// overwrite lets write change a range whatever its permissions.
func (s *Space) overwrite(addr, size uint64, write func([]byte)) {
	first, end := pages(addr, size)
	s.check(s.host.protect(int64(first*PageSize), (end-first)*PageSize, unix.PROT_READ|unix.PROT_WRITE))
	if s.failure == nil {
		for n := first; n < end; n++ {
			s.table[n] |= exposed
		}
		s.openGuest(first, end)
		write(s.guest[addr : addr+size])
		s.applyProtection(first, end)
	}
}

// runs yields the longest ranges of page numbers on which key is constant.
func runs[K comparable](first, end uint64, key func(uint64) K) func(yield func(from, to uint64) bool) {
	return func(yield func(from, to uint64) bool) {
		for from := first; from < end; {
			k, to := key(from), from+1
			for to < end && key(to) == k {
				to++
			}
			if !yield(from, to) {
				return
			}
			from = to
		}
	}
}
