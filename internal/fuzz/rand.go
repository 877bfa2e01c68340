package fuzz

import "math/bits"

// rng is the wyrand generator: one multiplication a number, and small enough to inline,
// which matters when a whole run of the program takes a few microseconds.
type rng uint64

// newRNG returns a generator for one of the independent streams that a seed gives.
func newRNG(seed uint64, stream int) rng {
	r := rng(seed)
	for range stream + 1 {
		seed = r.next()
	}
	return rng(seed)
}

func (r *rng) next() uint64 {
	*r += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(uint64(*r), uint64(*r)^0xe7037ed1a0b428db)
	return hi ^ lo
}

// below returns a number in [0, n), or 0 when n is 0.
func (r *rng) below(n int) int {
	hi, _ := bits.Mul64(r.next(), uint64(n))
	return int(hi)
}

// between returns a number in [low, high].
func (r *rng) between(low, high int) int { return low + r.below(high-low+1) }

func (r *rng) oneIn(n int) bool { return r.below(n) == 0 }

// fraction returns a number in [0, 1).
func (r *rng) fraction() float64 { return float64(r.next()>>11) / (1 << 53) }

func choose[T any](r *rng, from []T) T { return from[r.below(len(from))] }
