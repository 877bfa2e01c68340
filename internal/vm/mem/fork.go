package mem

import (
	"iter"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A space that a fork or an exec has filled is used again in later runs, so that its translations are. It must have no snapshot.

// textVersions numbers the states of the pages that cannot be written, in all spaces.
var textVersions atomic.Uint64

// noteTextChange is for a range that is about to be given a permission, or to be overwritten.
func (s *Space) noteTextChange(first, end uint64, perm Perm) {
	isText := func(p page) bool { return p&permBits != 0 && p&page(Write) == 0 }
	changes := isText(page(perm))
	for from := range alike(s.table, first, end, permBits) {
		changes = changes || isText(s.table[from])
	}
	if changes {
		s.text = textVersions.Add(1)
	}
}

// outsideArena yields the longest ranges of pages on which two tables are each alike in some bits, and not both zero.
func outsideArena[T ~uint8](a, b []T, bits T) iter.Seq2[uint64, uint64] {
	return func(yield func(from, to uint64) bool) {
		for _, area := range [...][2]uint64{{0, ArenaBase / PageSize}, {ArenaLimit / PageSize, pageCount}} {
			for first, end := range alike(a, area[0], area[1], bits) {
				for from, to := range alike(b, first, end, bits) {
					if (a[from]|b[from])&bits != 0 && !yield(from, to) {
						return
					}
				}
			}
		}
	}
}

// Clear unmaps all but the arena.
func (s *Space) Clear() {
	for from, to := range outsideArena(s.table, s.table, mapped) {
		s.Unmap(from*PageSize, (to-from)*PageSize)
	}
	s.hasMarks = false
}

// CopyFrom makes all but the arena and the mirror the same as in another space.
func (s *Space) CopyFrom(src *Space) error {
	const state = permBits | mapped
	sameText := s.text == src.text
	for from, to := range outsideArena(src.table, s.table, state) {
		want := src.table[from] & state
		same := s.table[from]&state == want
		switch {
		case want == 0:
			s.discard(from, to)
		case want&page(Write) != 0:
			if !same {
				s.renew(from, to, want|open)
			}
			s.copyPages(src, from, to, !same)
		case want == mapped:
			s.copyHidden(src, from, to)
		case !same || !sameText:
			s.copyText(src, from, to, want)
		}
	}
	for from, to := range outsideArena(src.shadowPages, s.shadowPages, sideUsed) {
		copy(s.writableShadow(from*PageSize, (to-from)*PageSize), src.shadow[from*PageSize:])
	}
	for n := range uint64(len(s.asanPages)) {
		if (s.asanPages[n]|src.asanPages[n])&sideUsed != 0 && s.openSide(asanPlane, n, n+1) {
			copy(s.asan[n*PageSize:][:PageSize], src.asan[n*PageSize:])
		}
	}
	s.committed, s.hasMarks, s.text = src.committed, src.hasMarks, src.text
	return s.failure
}

// copyPages fills writable pages. It leaves long blank stretches untouched, such as most of a stack.
func (s *Space) copyPages(src *Space, first, end uint64, fresh bool) {
	const longStretch = 32
	isBlank := func(n uint64) bool {
		return src.inSnapshot(n) && src.isStillBlank(n) || isZero((*[PageSize]byte)(src.guest[n*PageSize:]))
	}
	for from, to := range runs(first, end, isBlank) {
		switch blank := isBlank(from); {
		case blank && fresh:
		case blank && to-from >= longStretch:
			s.renew(from, to, s.table[from])
		default:
			copy(s.guest[from*PageSize:to*PageSize], src.guest[from*PageSize:])
		}
	}
}

func (s *Space) copyText(src *Space, first, end uint64, state page) {
	s.renew(first, end, page(Read|Write)|mapped|open)
	s.copyPages(src, first, end, true)
	fill(s.table[first:end], state|open|exposed)
	if s.applyProtection(first, end); state&page(Exec) != 0 {
		s.newCode = append(s.newCode, Span{first * PageSize, (end - first) * PageSize})
	}
}

// copyHidden copies pages that cannot be accessed. Most never could, and are zero.
func (s *Space) copyHidden(src *Space, first, end uint64) {
	for from, to := range alike(src.table, first, end, exposed) {
		if src.table[from]&exposed == 0 {
			s.renew(from, to, mapped|open)
			continue
		}
		src.check(src.host.protect(int64(from*PageSize), (to-from)*PageSize, unix.PROT_READ))
		s.copyText(src, from, to, mapped)
		src.applyProtection(from, to)
	}
}

// CopyArena copies a part of the arena that both spaces have mapped, with its shadow.
func (s *Space) CopyArena(src *Space, addr, size uint64) {
	copy(s.guest[addr:addr+size], src.guest[addr:])
	copy(s.shadow[addr:addr+size], src.shadow[addr:])
}

// MirrorWords yields the address and the value of each word of the mirror that is not zero.
func (s *Space) MirrorWords() iter.Seq2[uint64, uint64] {
	return func(yield func(addr, value uint64) bool) {
		for from, to := range alike(s.mirrorPages, 0, pageCount, sideUsed) {
			if s.mirrorPages[from]&sideUsed == 0 {
				continue
			}
			for at, value, ok := s.NextMirror(from*PageSize, to*PageSize); ok; at, value, ok = s.NextMirror(at+8, to*PageSize) {
				if !yield(at, value) {
					return
				}
			}
		}
	}
}
