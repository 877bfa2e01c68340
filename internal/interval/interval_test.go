package interval

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const width, size = 8, 1 << 8

// members is a set of 8-bit values, listed in full.
type members [size]bool

func where(holds func(v uint64) bool) (m members) {
	for v := range m {
		m[v] = holds(uint64(v))
	}
	return m
}

// exists reports whether something holds of a member of s.
func exists(s Set, holds func(v uint64) bool) bool {
	for _, r := range s {
		for v := r.Lo; v <= r.Hi; v++ {
			if holds(v) {
				return true
			}
		}
	}
	return false
}

// randomSet has up to n ranges, short and long, in any order. They may overlap.
func randomSet(random *rand.Rand, n, width int) (s Set) {
	for range 1 + random.IntN(n) {
		lo := random.Uint64() & Top(width)
		s = append(s, Of(lo, min(Top(width), lo+random.Uint64N(1<<random.IntN(width+1)))))
	}
	return s
}

func TestOperationsAgainstBruteForce(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, u := randomSet(random, 3, width), randomSet(random, 3, width)
		d, e, k := random.Uint64N(size), random.Uint64N(size), 1+random.IntN(width-1)
		shift, short := random.IntN(width-k+1), randomSet(random, 3, k)
		for _, test := range []struct {
			name string
			got  Set
			want func(v uint64) bool
		}{
			{"Around", Around(d, e, width), func(v uint64) bool { return uint8(v-d) <= uint8(e-d) }},
			{"Intersect", s.Intersect(u), func(v uint64) bool { return s.Has(v) && u.Has(v) }},
			{"Plus", s.Plus(d, width), func(v uint64) bool { return s.Has((v - d) % size) }},
			{"From", s.From(d, width), func(v uint64) bool { return s.Has((d - v) % size) }},
			{"Sum", s.Sum(u, width), func(v uint64) bool {
				return exists(s, func(x uint64) bool { return u.Has((v - x) % size) })
			}},
			{"Unextended", s.Unextended(k, width), func(v uint64) bool {
				return v <= Top(k) && s.Has(uint64(uint8(int8(v<<(width-k))>>(width-k))))
			}},
			{"Unextracted", short.Unextracted(shift, k, d), func(v uint64) bool {
				return v>>(shift+k) == d>>(shift+k) && short.Has(v>>shift&Top(k))
			}},
			{"HighParts", s.HighParts(k, short[0]), func(v uint64) bool {
				return exists(short[:1], func(low uint64) bool { return s.Has(v<<k | low) })
			}},
			{"Hull", Set{s.Hull()}, func(v uint64) bool {
				return exists(s, func(x uint64) bool { return x <= v }) && exists(s, func(x uint64) bool { return x >= v })
			}},
			{"Normalize", slices.Clone(s).Normalize(), s.Has},
		} {
			if where(test.got.Has) != where(test.want) || slices.ContainsFunc(test.got, func(r Range) bool { return r.Lo > r.Hi || r.Hi >= size }) {
				t.Fatalf("seed %d: %s gave %v", seed, test.name, test.got)
			}
		}
		nearest, in := s.Nearest(d)
		if !slices.Contains(s, in) || !(Set{in}).Has(nearest) || exists(s, func(v uint64) bool { return Distance(v, d) < Distance(nearest, d) }) {
			t.Fatalf("seed %d: Nearest(%d) of %v gave %d in %v", seed, d, s, nearest, in)
		}
	}
}

func TestNormalizeLosesNoMember(t *testing.T) {
	for seed := range uint64(500) {
		s := randomSet(rand.New(rand.NewPCG(seed, 0)), 4*maxRanges, width)
		for i := range s {
			s[i].Hi = min(s[i].Hi, s[i].Lo+2) // short ranges leave many gaps
		}
		got := slices.Clone(s).Normalize()
		if len(got) > maxRanges || got.Hull() != s.Hull() || exists(s, func(v uint64) bool { return !got.Has(v) }) {
			t.Fatalf("seed %d: %v became %v", seed, s, got)
		}
		for i := 1; i < len(got); i++ {
			if got[i].Lo <= got[i-1].Hi+1 {
				t.Fatalf("seed %d: the ranges of %v touch or are out of order", seed, got)
			}
		}
	}
}
