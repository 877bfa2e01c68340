package solver

import (
	"cmp"
	"slices"

	"symfuzz/internal/expr"
)

// maxSpans keeps a long chain of inequalities on one value from taking quadratic time.
const maxSpans = 12

// span is an inclusive range of unsigned values.
type span struct{ lo, hi uint64 }

// spans is a set of values, as a union of ranges.
type spans []span

// around returns the values met counting up from lo to hi, wrapping at width bits.
func around(lo, hi uint64, width int) spans {
	top := expr.Mask(width)
	if lo, hi = lo&top, hi&top; lo > hi {
		return spans{{0, hi}, {lo, top}}
	}
	return spans{{lo, hi}}
}

func (s spans) has(v uint64) bool {
	return slices.ContainsFunc(s, func(r span) bool { return r.lo <= v && v <= r.hi })
}

func (s spans) intersect(t spans) spans {
	var both spans
	for _, a := range s {
		for _, b := range t {
			if r := (span{max(a.lo, b.lo), min(a.hi, b.hi)}); r.lo <= r.hi {
				both = append(both, r)
			}
		}
	}
	return both
}

// plus adds d to every member, wrapping at width bits.
func (s spans) plus(d uint64, width int) spans {
	var moved spans
	for _, r := range s {
		moved = append(moved, around(r.lo+d, r.hi+d, width)...)
	}
	return moved
}

// from subtracts every member from d, wrapping at width bits.
func (s spans) from(d uint64, width int) spans {
	var moved spans
	for _, r := range s {
		moved = append(moved, around(d-r.hi, d-r.lo, width)...)
	}
	return moved
}

// unextended returns the values of from bits whose sign extension to width bits is in s.
func (s spans) unextended(from, width int) spans {
	half := uint64(1) << (from - 1)
	return s.plus(half, width).intersect(spans{{0, expr.Mask(from)}}).plus(half, from)
}

// nearest returns the member closest to v, and its range. The set must not be empty.
func (s spans) nearest(v uint64) (uint64, span) {
	best, in := s[0].lo, s[0]
	for _, r := range s {
		if c := min(max(v, r.lo), r.hi); difference(c, v) < difference(best, v) {
			best, in = c, r
		}
	}
	return best, in
}

func difference(x, y uint64) uint64 { return max(x, y) - min(x, y) }

// satisfying returns the values of one operand of a comparison (0 is the left) that give it the
// outcome holds, when the other operand is other.
func satisfying(op expr.Op, operand int, other uint64, width int, holds bool) spans {
	var least uint64
	if op == expr.OpSlt {
		least = 1 << (width - 1)
	}
	greatest := (least - 1) & expr.Mask(width)
	switch {
	case op == expr.OpEq && holds:
		return spans{{other, other}}
	case op == expr.OpEq:
		return around(other+1, other-1, width)
	case !holds && operand == 0:
		return around(other, greatest, width)
	case !holds:
		return around(least, other, width)
	case operand == 0 && other != least:
		return around(least, other-1, width)
	case operand == 1 && other != greatest:
		return around(other+1, greatest, width)
	}
	return nil
}

// mapped applies f to each range, and drops those that come out empty.
func (s spans) mapped(f func(span) span) spans {
	var result spans
	for _, r := range s {
		if r = f(r); r.lo <= r.hi {
			result = append(result, r)
		}
	}
	return result
}

// highParts returns the values that make a member of s when put above k bits that lie in low.
func (s spans) highParts(k int, low span) spans {
	return s.mapped(func(r span) span {
		if r.hi < low.lo {
			return span{1, 0}
		}
		rest := r.lo & expr.Mask(k)
		return span{r.lo>>k + min(1, rest-min(rest, low.hi)), (r.hi - low.lo) >> k}
	})
}

// unextracted returns the values from which the OpExtract n takes a member of s, among those that
// agree with like above the slice.
func (s spans) unextracted(n *node, like uint64) spans {
	low := int(n.term.Imm())
	top := like &^ expr.Mask(low+n.width())
	return s.mapped(func(r span) span { return span{top | r.lo<<low, top | r.hi<<low | expr.Mask(low)} })
}

// sum returns the sums of a member of s and a member of t, wrapping at width bits.
func (s spans) sum(t spans, width int) spans {
	var sums spans
	for _, a := range s {
		for _, b := range t {
			if a.hi-a.lo >= expr.Mask(width)-(b.hi-b.lo) {
				return spans{{0, expr.Mask(width)}}
			}
			sums = append(sums, around(a.lo+b.lo, a.hi+b.hi, width)...)
		}
	}
	return sums
}

// hull returns the smallest range that holds s, which must not be empty.
func (s spans) hull() span {
	h := s[0]
	for _, r := range s[1:] {
		h = span{min(h.lo, r.lo), max(h.hi, r.hi)}
	}
	return h
}

// tidy sorts s in place and joins the ranges that touch. Past maxSpans it closes the gaps too.
func (s spans) tidy() spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	joined := s[:0]
	for _, r := range s {
		if n := len(joined); n > 0 && (n == maxSpans || r.lo-min(r.lo, 1) <= joined[n-1].hi) {
			joined[n-1].hi = max(joined[n-1].hi, r.hi)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

func (s *byteSet) spans() spans {
	if *s == everyByte {
		return spans{{0, 255}}
	}
	var each spans
	for v := range s.all() {
		each = append(each, span{uint64(v), uint64(v)})
	}
	return each.tidy()
}
