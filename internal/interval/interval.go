// Package interval is the domain of unsigned ranges, for the bounds of terms and for the solver.
package interval

import (
	"cmp"
	"slices"
)

// maxRanges keeps a long chain of inequalities on one value from taking quadratic time.
const maxRanges = 12

// Range is the values from Lo to Hi, both included. It is empty if Lo is the greater.
type Range struct{ Lo, Hi uint64 }

// Of returns the range from lo to hi.
func Of(lo, hi uint64) Range { return Range{lo, hi} }

// Set is a union of ranges.
type Set []Range

// Point returns the set of one value.
func Point(v uint64) Set { return Set{{v, v}} }

// Top returns the greatest value of a width in bits.
func Top(width int) uint64 { return 1<<uint(width) - 1 }

// Around returns the values met counting up from lo to hi, wrapping at width bits.
func Around(lo, hi uint64, width int) Set {
	top := Top(width)
	if lo, hi = lo&top, hi&top; lo > hi {
		return Set{{0, hi}, {lo, top}}
	}
	return Set{{lo, hi}}
}

// Has reports whether v is a member.
func (s Set) Has(v uint64) bool {
	return slices.ContainsFunc(s, func(r Range) bool { return r.Lo <= v && v <= r.Hi })
}

// Intersect returns the members of both sets.
func (s Set) Intersect(t Set) (both Set) {
	for _, a := range s {
		both = append(both, t.Map(func(b Range) Range { return Range{max(a.Lo, b.Lo), min(a.Hi, b.Hi)} })...)
	}
	return both
}

// Map applies f to each range, and drops those that come out empty.
func (s Set) Map(f func(Range) Range) (result Set) {
	for _, r := range s {
		if r = f(r); r.Lo <= r.Hi {
			result = append(result, r)
		}
	}
	return result
}

// Plus adds d to every member, wrapping at width bits.
func (s Set) Plus(d uint64, width int) Set { return s.Sum(Point(d), width) }

// From subtracts every member from d, wrapping at width bits.
func (s Set) From(d uint64, width int) (moved Set) {
	for _, r := range s {
		moved = append(moved, Around(d-r.Hi, d-r.Lo, width)...)
	}
	return moved
}

// Sum returns the sums of a member of s and a member of t, wrapping at width bits.
func (s Set) Sum(t Set, width int) (sums Set) {
	for _, a := range s {
		for _, b := range t {
			if a.Hi-a.Lo > Top(width)-(b.Hi-b.Lo) {
				return Set{{0, Top(width)}}
			}
			sums = append(sums, Around(a.Lo+b.Lo, a.Hi+b.Hi, width)...)
		}
	}
	return sums
}

// Unextended returns the values of from bits whose sign extension to width bits is in s.
func (s Set) Unextended(from, width int) Set {
	half := uint64(1) << (from - 1)
	return s.Plus(half, width).Intersect(Set{{0, Top(from)}}).Plus(half, from)
}

// Unextracted returns the values whose width bits from bit low up are in s, among those that agree with like above them.
func (s Set) Unextracted(low, width int, like uint64) Set {
	above := like &^ Top(low+width)
	return s.Map(func(r Range) Range { return Range{above | r.Lo<<low, above | r.Hi<<low | Top(low)} })
}

// HighParts returns the values that make a member of s when put above k bits that lie in low.
func (s Set) HighParts(k int, low Range) Set {
	return s.Map(func(r Range) Range {
		if r.Hi < low.Lo {
			return Range{1, 0}
		}
		rest := r.Lo & Top(k)
		return Range{r.Lo>>k + min(1, rest-min(rest, low.Hi)), (r.Hi - low.Lo) >> k}
	})
}

// Nearest returns the member closest to v, and its range. The set must not be empty.
func (s Set) Nearest(v uint64) (uint64, Range) {
	clamp := func(r Range) uint64 { return min(max(v, r.Lo), r.Hi) }
	in := slices.MinFunc(s, func(a, b Range) int { return cmp.Compare(Distance(clamp(a), v), Distance(clamp(b), v)) })
	return clamp(in), in
}

// Distance returns the difference of two values, without its sign.
func Distance(x, y uint64) uint64 { return max(x, y) - min(x, y) }

// Hull returns the smallest range that holds s, which must not be empty.
func (s Set) Hull() Range {
	h := s[0]
	for _, r := range s[1:] {
		h = Range{min(h.Lo, r.Lo), max(h.Hi, r.Hi)}
	}
	return h
}

// Normalize sorts s in place and joins the ranges that touch. Past maxRanges it closes the gaps too.
func (s Set) Normalize() Set {
	slices.SortFunc(s, func(a, b Range) int { return cmp.Compare(a.Lo, b.Lo) })
	joined := s[:0]
	for _, r := range s {
		if n := len(joined); n > 0 && (n == maxRanges || r.Lo-min(r.Lo, 1) <= joined[n-1].Hi) {
			joined[n-1].Hi = max(joined[n-1].Hi, r.Hi)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}
