package mutate

import "math/bits"

// Rand is the wyrand generator: one multiplication a number, and small enough to inline,
// which matters when a whole run of the program takes a few microseconds.
type Rand uint64

// NewRand returns a generator for one of the independent streams that a seed gives.
func NewRand(seed uint64, stream int) Rand {
	r := Rand(seed)
	for range stream + 1 {
		seed = r.next()
	}
	return Rand(seed)
}

func (r *Rand) next() uint64 {
	*r += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(uint64(*r), uint64(*r)^0xe7037ed1a0b428db)
	return hi ^ lo
}

// Below returns a number in [0, n), or 0 when n is 0.
func (r *Rand) Below(n int) int {
	hi, _ := bits.Mul64(r.next(), uint64(n))
	return int(hi)
}

// between returns a number in [low, high].
func (r *Rand) between(low, high int) int { return low + r.Below(high-low+1) }

// OneIn returns true with a chance of 1 in n.
func (r *Rand) OneIn(n int) bool { return r.Below(n) == 0 }

// Fraction returns a number in [0, 1).
func (r *Rand) Fraction() float64 { return float64(r.next()>>11) / (1 << 53) }

func choose[T any](r *Rand, from []T) T { return from[r.Below(len(from))] }
