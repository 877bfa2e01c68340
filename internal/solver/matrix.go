package solver

import (
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

// echelon is a system of linear equations modulo 2^64 after Gaussian elimination.
type echelon struct {
	columns [][]uint64 // one for each unknown
	sums    []uint64   // the right-hand sides
	pivots  []int      // for each row that is not zero, its unknown
}

// eliminate overwrites its arguments. Only odd numbers have inverses modulo 2^64, so each pivot is
// the entry with the fewest factors of two: it divides all the others.
func eliminate(columns [][]uint64, sums []uint64) echelon {
	e := echelon{columns: columns, sums: sums}
	all := append(slices.Clone(columns), sums)
	for row := range sums {
		at, from := e.choosePivot(row)
		if at < 0 {
			break
		}
		e.pivots = append(e.pivots, at)
		for _, column := range all {
			column[row], column[from] = column[from], column[row]
		}
		for below := row + 1; below < len(sums); below++ {
			factor := divide(columns[at][below], columns[at][row])
			for _, column := range all {
				column[below] -= factor * column[row]
			}
		}
	}
	return e
}

// choosePivot searches the rows from first on. It returns -1 if they are all zero.
func (e *echelon) choosePivot(first int) (at, row int) {
	at, fewest := -1, 64
	for i, column := range e.columns {
		for r := first; r < len(column); r++ {
			if n := bits.TrailingZeros64(column[r]); n < fewest {
				at, row, fewest = i, r, n
			}
		}
	}
	return at, row
}

// substitute fills in the pivots' entries of x, given the others, and reports whether that solves
// the system. Where an even pivot leaves a choice it takes the value nearest to zero.
func (e *echelon) substitute(x []uint64) bool {
	for row, at := range slices.Backward(e.pivots) {
		x[at] = 0
		rest, pivot := e.sums[row], e.columns[at][row]
		for i, column := range e.columns {
			rest -= column[row] * x[i]
		}
		if x[at] = uint64(expr.Signed(divide(rest, pivot), 64-bits.TrailingZeros64(pivot))); x[at]*pivot != rest {
			return false
		}
	}
	return twos(e.sums[len(e.pivots):]) == 64
}

// twos returns the exponent of the greatest power of two that divides a whole column.
func twos(column []uint64) int {
	var all uint64
	for _, c := range column {
		all |= c
	}
	return bits.TrailingZeros64(all)
}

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
