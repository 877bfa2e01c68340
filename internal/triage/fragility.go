package triage

import (
	"math"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// nearAccess looks for a less fragile input before one is saved.
var nearAccess = technique.New("near-access")

// nearAccessWork is brief, since the user is waiting.
const nearAccessWork = 40 * time.Millisecond

// nearerAccess looks for a variant of an input whose bad access, by the same instruction and
// callers, lands just outside its object. It returns the input itself if there is none better.
//
// An access that seems near may have jumped to the edge of another object. So it also lowers the
// bytes that move the address as far as the error persists, which finds the first bad index.
func (x *Examiner) nearerAccess(input []byte, f *finding.Finding) []byte {
	const widestField = 8 // of an index
	s := accessSearch{variants: x.variantsOf(input, nearAccessWork, f), best: slices.Clone(input)}
	var ok bool
	if s.variants != nil {
		s.access, ok = s.accessOf(input)
	}
	// Each stretch of bytes that move the address counts as one integer. The last that a program read tend to be the ones it faulted on.
	for end := len(input); ok && end > 0 && !s.spent(); {
		start := end
		for start > 0 && end-start < widestField && s.moves(start-1) {
			start--
		}
		for at := start; at < end; at++ {
			if s.access.fragility > 0 && end-start > 1 {
				small := slices.Clone(s.best)
				clear(small[start:end])
				s.sweep(small, at)
			}
			s.sweep(slices.Clone(s.best), at)
		}
		end = min(start, end-1)
	}
	return s.best
}

type accessSearch struct {
	*variants
	best   []byte
	access access // that best makes
}

// access is where a bad access landed.
type access struct {
	addr, fragility uint64
	underflow       bool
}

// accessOf reports false for a null pointer at the same instruction: that is another bug, and no better an example of this one.
func (s *accessSearch) accessOf(variant []byte) (access, bool) {
	e := s.try(variant)
	if e == nil {
		return access{}, false
	}
	a := access{e.Addr, finding.Fragility(e), e.Object != nil && e.Addr < e.Object.Addr}
	return a, e.Kind == vm.HeapBufferOverflow || a.fragility > 0
}

// moves reports whether changing a byte moves the access. It tries several values, since some land in live objects.
func (s *accessSearch) moves(at int) bool {
	original := s.best[at]
	defer func() { s.best[at] = original }()
	for _, s.best[at] = range []byte{original - 1, original + 1, original/2 + 2} {
		if a, ok := s.accessOf(s.best); ok && a.addr != s.access.addr {
			return true
		}
	}
	return false
}

// sweep tries each value of one byte, and takes the lowest of the least fragile.
func (s *accessSearch) sweep(variant []byte, at int) {
	const smallNegative = 0xf0 // lowering a negative index would move it away
	if s.access.fragility == 0 && s.access.underflow && variant[at] >= smallNegative {
		return
	}
	for value := range math.MaxUint8 + 1 {
		if variant[at] = byte(value); s.access.fragility == 0 && variant[at] >= s.best[at] {
			return
		}
		if a, ok := s.accessOf(variant); ok && (a.fragility < s.access.fragility || a.fragility == 0) {
			copy(s.best, variant)
			s.access = a
		}
	}
}
