package mem

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"
)

// sidePage is the state of a page of a shadow or the mirror.
type sidePage uint8

const (
	sideOpen sidePage = 1 << iota // on the restore list, or there is no snapshot yet
	sideUsed                      // may hold something other than zero
)

type plane uint8

const (
	guestPlane plane = iota
	shadowPlane
	mirrorPlane
	asanPlane
)

// tracker returns memory to the snapshot. A page is write-protected until its first
// write, which backs it up. It then stays on the restore list until looking at it
// has cost as much as protecting it and faulting again would.
type tracker struct {
	saved          []page // the table at the snapshot, without open; nil before one
	savedCommitted uint64
	remapped       []Span // ranges whose mapping may differ from saved
	shadowPages    []sidePage
	mirrorPages    []sidePage
	asanPages      []sidePage
	dirty          []backup
	restores       uint64
	lastFault      uint64
}

// backup is an entry of the restore list.
type backup struct {
	live  *[PageSize]byte
	data  *[PageSize]byte // nil for zeroes
	page  uint32
	plane plane
	// idle counts the runs since it was last seen changed, up to patience.
	idle, patience uint8
}

const (
	// A fault, which the pages that are opened together share, and a backup cost as much as so many needless looks at a page.
	faultLooks, backupLooks = 120, 8
	// A page that was last seen changed is examined only once in sampleEvery runs, and else just copied.
	sampleEvery = 8
	// faultAround pages are opened at once when faults march through memory.
	faultAround = 16
)

var zeroPage [PageSize]byte

func (s *Space) inSnapshot(n uint64) bool { return s.saved != nil && s.saved[n]&mapped != 0 }

// bySnapshot yields the longest ranges of pages that are all in the snapshot, or all outside it.
func (s *Space) bySnapshot(first, end uint64) func(yield func(from, to uint64) bool) {
	if s.saved == nil {
		return alike(s.table, first, end, 0)
	}
	return alike(s.saved, first, end, mapped)
}

// Snapshot makes the present state the one that Restore returns to. It is called once.
func (s *Space) Snapshot() {
	s.saved, s.savedCommitted, s.savedText = pageTable[page](s.host, savedOffset), s.committed, s.text
	for first := uint64(0); first < pageCount; first += stretch {
		if *(*[stretch]page)(s.table[first:]) != [stretch]page{} {
			s.protectStretch(first)
		}
	}
	for _, b := range s.dirty {
		s.shadowPages[b.page] &^= sideOpen
		s.mirrorPages[b.page] &^= sideOpen
	}
	s.dirty = nil
	s.closeMirror()
	s.closeASan()
}

// stretch is how many pages Snapshot passes over at once if none is mapped.
const stretch = 4096

func (s *Space) protectStretch(first uint64) {
	tracked := func(n uint64) bool { return s.table[n]&(mapped|scratch) == mapped }
	for from, to := range runs(first, first+stretch, tracked) {
		if tracked(from) {
			for n := from; n < to; n++ {
				s.table[n] &^= open
			}
			copy(s.saved[from:to], s.table[from:to])
			s.applyProtection(from, to)
		}
	}
}

// backUp puts a page on the restore list. Before the snapshot, the list only says which pages to close.
func (s *Space) backUp(plane plane, n, together uint64) {
	if s.saved == nil {
		s.dirty = append(s.dirty, backup{page: uint32(n), plane: plane})
		return
	}
	live := (*[PageSize]byte)([...][]byte{s.guest, s.shadow, s.mirror, s.asan}[plane][n*PageSize:])
	b := backup{live: live, page: uint32(n), plane: plane, patience: backupLooks}
	if plane != shadowPlane {
		b.patience += uint8(faultLooks / together)
	}
	if !isZero(live) {
		b.data = new(*live)
	}
	s.dirty = append(s.dirty, b)
}

// openGuest backs up the pages that need it, which must be readable. The caller then applies their protection.
func (s *Space) openGuest(first, end uint64) {
	for n := first; n < end; n++ {
		if s.table[n]&open == 0 && s.inSnapshot(n) {
			s.table[n] |= open
			s.backUp(guestPlane, n, end-first)
		}
	}
}

// protectedSide returns the pages and the offset of a side plane that generated code writes to.
func (s *Space) protectedSide(plane plane) ([]sidePage, int64) {
	if plane == asanPlane {
		return s.asanPages, ASanOffset
	}
	return s.mirrorPages, MirrorOffset
}

// openSide backs up pages of such a plane, and makes them writable.
func (s *Space) openSide(plane plane, first, end uint64) bool {
	states, offset := s.protectedSide(plane)
	closed := func(n uint64) bool { return states[n]&sideOpen == 0 }
	for from, to := range runs(first, end, closed) {
		if !closed(from) {
			continue
		}
		for n := from; n < to; n++ {
			states[n] = sideOpen | sideUsed
			s.backUp(plane, n, to-from)
		}
		s.check(s.host.protect(offset+int64(from*PageSize), (to-from)*PageSize, unix.PROT_READ|unix.PROT_WRITE))
	}
	return s.failure == nil
}

// clearSaved zeroes pages of the snapshot, and gives them a state. Those that have always been
// zero stay off the restore list: each thread that ends gives back 8 MiB of stack, nearly all unused.
func (s *Space) clearSaved(first, end uint64, state page) {
	for from, to := range runs(first, end, s.isStillBlank) {
		if s.isStillBlank(from) {
			fill(s.table[from:to], state&^open)
		} else {
			s.overwrite(from*PageSize, (to-from)*PageSize, func(data []byte) { clear(data) })
			fill(s.table[from:to], state)
		}
	}
	s.applyProtection(first, end)
}

func (s *Space) isStillBlank(n uint64) bool {
	if s.table[n]&open != 0 {
		return false
	}
	if s.saved[n]&blank == 0 && s.table[n]&permBits != 0 && isZero((*[PageSize]byte)(s.guest[n*PageSize:])) {
		s.saved[n] |= blank
	}
	return s.saved[n]&blank != 0
}

// Resolve handles a fault of generated code at a host address. It reports
// whether that was only a first write to a page, and so should be tried again.
func (s *Space) Resolve(hostAddr uint64) bool {
	offset := hostAddr - s.Base()
	if s.InASan(offset, 1) {
		n := (offset - ASanOffset) / PageSize
		return s.asanPages[n]&sideOpen == 0 && s.openSide(asanPlane, n, n+1)
	}
	addr := offset
	if offset >= MirrorOffset {
		addr -= MirrorOffset
	}
	if addr >= Limit {
		return false
	}
	n := addr / PageSize
	first, end := n, n+1
	if distance := addr - s.lastFault; distance+2*PageSize <= 4*PageSize {
		first = n &^ (faultAround - 1)
		end = first + faultAround
	}
	s.lastFault = addr
	if offset != addr {
		return s.mirrorPages[n]&sideOpen == 0 && s.openSide(mirrorPlane, first, end)
	}
	if s.table[n]&(page(Write)|open) != page(Write) {
		return false
	}
	if !s.all(first*PageSize, (end-first)*PageSize, page(Write)) {
		first, end = n, n+1
	}
	s.openGuest(first, end)
	s.applyProtection(first, end)
	return s.failure == nil
}

// Restore returns memory, mappings, shadow and mirror to the snapshot, at a cost in proportion to what recent runs changed.
func (s *Space) Restore() {
	for _, span := range s.remapped {
		s.restoreMapping(span)
	}
	s.remapped = s.remapped[:0]
	s.committed, s.text, s.hasMarks = s.savedCommitted, s.savedText, false

	s.restores++
	s.restorePages(s.restores%sampleEvery == 0)
}

func (s *Space) restoreMapping(span Span) {
	first, end := pages(span.Addr, span.Size)
	for from, to := range s.bySnapshot(first, end) {
		switch {
		case s.inSnapshot(from):
			for n := from; n < to; n++ {
				s.table[n] = s.saved[n] | s.table[n]&open
			}
			s.applyProtection(from, to)
			if slices.ContainsFunc(s.table[from:to], func(p page) bool { return p&page(Exec) != 0 }) {
				s.newCode = append(s.newCode, Span{from * PageSize, (to - from) * PageSize})
			}
		default:
			s.discard(from, to)
		}
	}
}

func (b *backup) contents() []byte {
	if b.data == nil {
		return zeroPage[:]
	}
	return b.data[:]
}

func (b *backup) isChanged() bool {
	if b.data == nil {
		return !isZero(b.live)
	}
	return *b.live != *b.data
}

func isZero(p *[PageSize]byte) bool { return leading(p[:], 0xff, 0) == PageSize }

// locked reports whether a page on the restore list is one that the guest cannot write at the snapshot.
func (s *Space) locked(b *backup) bool {
	return b.plane == guestPlane && s.table[b.page]&page(Write) == 0
}

func (s *Space) restorePage(b *backup) {
	switch {
	case s.locked(b):
		s.overwrite(uint64(b.page)*PageSize, PageSize, func(dst []byte) { copy(dst, b.contents()) })
	case b.data == nil:
		clear(b.live[:])
	default:
		copy(b.live[:], b.data[:])
	}
}

// restorePages restores the list, and drops the pages that have long been
// unchanged, so that one greedy input does not slow all later runs.
func (s *Space) restorePages(examineAll bool) {
	var idle bool
	for i := range s.dirty {
		if b := &s.dirty[i]; b.idle == 0 && !examineAll || s.locked(b) || b.isChanged() {
			s.restorePage(b)
			b.idle = 0
		} else {
			b.idle++
			idle = idle || b.idle == b.patience
		}
	}
	if idle {
		s.evict()
	}
}

// evict closes neighbours together, which a single call of the host can do.
func (s *Space) evict() {
	kept := len(s.dirty)
	for i, b := range slices.Backward(s.dirty) {
		if b.idle == b.patience {
			kept--
			s.dirty[i], s.dirty[kept] = s.dirty[kept], b
		}
	}
	idle := s.dirty[kept:]
	slices.SortFunc(idle, func(a, b backup) int { return cmp.Or(cmp.Compare(a.plane, b.plane), cmp.Compare(a.page, b.page)) })
	for len(idle) > 0 {
		n := 1
		for n < len(idle) && idle[n].plane == idle[0].plane && idle[n].page == idle[0].page+uint32(n) {
			n++
		}
		s.close(idle[:n])
		idle = idle[n:]
	}
	s.dirty = slices.Delete(s.dirty, kept, len(s.dirty))
}

// close takes consecutive pages of a plane off the restore list.
func (s *Space) close(list []backup) {
	plane, first := list[0].plane, uint64(list[0].page)
	end := first + uint64(len(list))
	if plane == guestPlane {
		for n := first; n < end; n++ {
			s.table[n] &^= open
		}
		s.applyProtection(first, end)
		return
	}
	states, offset := s.protectedSide(plane)
	if plane == shadowPlane {
		states = s.shadowPages
	} else {
		s.check(s.host.protect(offset+int64(first*PageSize), (end-first)*PageSize, unix.PROT_READ))
	}
	for _, b := range list {
		if states[b.page] = sideUsed; b.data == nil {
			states[b.page] = 0
		}
	}
}
