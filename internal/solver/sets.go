package solver

import (
	"iter"
	"math/bits"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
)

// grown returns s, lengthened with zeros if need be to have an element i.
func grown[T any](s []T, i int) []T {
	if i < len(s) {
		return s
	}
	return append(s, make([]T, i+1-len(s))...)
}

func pop[T any](stack *[]T) T {
	top := (*stack)[len(*stack)-1]
	*stack = (*stack)[:len(*stack)-1]
	return top
}

// bitset is a set of small numbers that grows as needed.
type bitset []uint64

func (s bitset) has(i int) bool { return i/64 < len(s) && s[i/64]>>(i%64)&1 != 0 }

func (s *bitset) add(i int) {
	*s = grown(*s, i/64)
	(*s)[i/64] |= 1 << (i % 64)
}

func (s bitset) remove(i int) {
	if i/64 < len(s) {
		s[i/64] &^= 1 << (i % 64)
	}
}

func (s bitset) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// byteSet is a set of byte values.
type byteSet [4]uint64

var everyByte = byteSet{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}

func (s *byteSet) has(v uint64) bool { return v < 256 && s[v/64]>>(v%64)&1 != 0 }

func (s *byteSet) add(v uint64) { s[v/64] |= 1 << (v % 64) }

func (s *byteSet) all() iter.Seq[int] { return bitset(s[:]).all() }

func (s *byteSet) size() int {
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) + bits.OnesCount64(s[2]) + bits.OnesCount64(s[3])
}

// outward yields the members from the nearest to v to the farthest.
func (s *byteSet) outward(v uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for d := range uint64(256) {
			if s.has(v+d) && !yield(v+d) || d > 0 && s.has(v-d) && !yield(v-d) {
				return
			}
		}
	}
}

// pattern is the set of values whose bits under mask equal bits. bits has none outside mask.
type pattern struct{ mask, bits uint64 }

func exactly(v uint64, width int) pattern { return masked(v, expr.Mask(width)) }

func masked(v, mask uint64) pattern { return pattern{mask, v & mask} }

func (p pattern) has(v uint64) bool { return v&p.mask == p.bits }

// over returns v with the pattern's bits put in.
func (p pattern) over(v uint64) uint64 { return v&^p.mask | p.bits }

func (p pattern) agrees(q pattern) bool { return (p.bits^q.bits)&p.mask&q.mask == 0 }

func (p pattern) with(q pattern) pattern { return pattern{p.mask | q.mask, p.bits | q.bits} }

func (p pattern) inverted() pattern { return masked(^p.bits, p.mask) }

func (p pattern) up(n int) pattern { return pattern{p.mask << n, p.bits << n} }

func (p pattern) down(n int) pattern { return pattern{p.mask >> n, p.bits >> n} }

func (p pattern) low(width int) pattern { return masked(p.bits, p.mask&expr.Mask(width)) }

func knownBits(t *expr.Term) pattern {
	zeros, ones := t.KnownBits()
	return pattern{zeros | ones, ones}
}

func (s *byteSet) ranges() (each interval.Set) {
	if *s == everyByte {
		return interval.Set{interval.Of(0, 255)}
	}
	for v := range s.all() {
		each = append(each, interval.Of(uint64(v), uint64(v)))
	}
	return each.Normalize()
}
