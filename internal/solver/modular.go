package solver

import (
	"math/bits"
)

// divide returns a q with q*d == v modulo 2^64, if there is one. d must not be 0.
func divide(v, d uint64) uint64 {
	n := bits.TrailingZeros64(d)
	return v >> n * inverse(d>>n)
}

// inverse returns the number that gives 1 when multiplied by odd, modulo 2^64. Any odd number is
// its own inverse to three bits, and each of Newton's steps doubles the bits.
func inverse(odd uint64) uint64 {
	x := odd
	for range 5 {
		x *= 2 - odd*x
	}
	return x
}
