package solver

import (
	"cmp"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

// These keep the probing of a linear system to about a millisecond.
const (
	maxEquations   = 32
	maxLinearBytes = 256
)

// unknown is a number of one or more input bytes. Its column says what adding 1 to it adds to
// each equation. Equations are shifted to the top of a word, so all hold modulo 2^64.
type unknown struct {
	bytes  []*node // least significant first
	column []uint64
}

// solveLinear solves the equations among the facts together, on the guess that they are linear
// modulo a power of two. It finds the coefficients, and which bytes make up a number, by probing.
// Whatever else the solution breaks is left to inversion.
func (p *problem) solveLinear() Status {
	equations := p.equations()
	if len(equations) < 2 {
		return Unknown
	}
	residues := func() []uint64 {
		r := make([]uint64, len(equations))
		for i, e := range equations {
			r[i] = (e.target - e.difference()) << (64 - e.width)
		}
		return r
	}
	var roots []*node
	for _, e := range equations {
		roots = append(roots, e.x, e.y)
	}
	r := p.region(nil, roots...)
	if len(r.leaves) > maxLinearBytes {
		return Unknown
	}
	unknowns := joinBytes(p.columns(r, residues))
	steps, ok := eliminate(unknowns, residues())
	if !ok {
		return Unknown
	}
	var demands []demand
	for i, u := range unknowns {
		demands = append(demands, u.add(steps[i])...)
	}
	s := inverter{problem: p, limit: p.work + 2*invertWork + nodeWork*len(p.nodes)}
	if s.matchAll(demands, s.repair) {
		return Sat
	}
	return Unknown
}

type equation struct {
	gauge
	target uint64
}

// equations returns the facts near the goal that fix the low bits of a sum or a product.
func (p *problem) equations() []equation {
	var found []equation
	arithmetic := func(n *node) bool {
		return !n.constant() && slices.Contains([]expr.Op{expr.OpAdd, expr.OpSub, expr.OpMul}, n.op())
	}
	for _, n := range p.facts[:p.nearFacts] {
		w := bits.Len64(n.need.mask)
		switch {
		case n.only != nil || n.need.mask != expr.Mask(w) || len(found) == maxEquations:
			continue
		case arithmetic(n):
			found = append(found, equation{p.gauge(n, w), n.need.bits})
		case n.op() == expr.OpEq && n.need.bits == 1, n.op() == expr.OpXor && n.need.bits == 0:
			m := sides(n)
			if n.op() == expr.OpXor {
				m.width = w
			}
			found = append(found, equation{m, 0})
		default:
			continue
		}
		p.watch(n)
	}
	return found
}

// columns returns an unknown for each byte that can change and acts linearly.
func (p *problem) columns(r region, residues func() []uint64) []unknown {
	var unknowns []unknown
	for _, leaf := range r.leaves {
		if leaf.only.pinned() || p.expired() {
			continue
		}
		now, moves := leaf.value, p.affected(r, leaf)
		at := func(v uint64) []uint64 {
			p.try(leaf, v, moves)
			return residues()
		}
		zero, column, far := at(0), at(1), at(0xdb) // any value that sets the sign and mixes bits
		p.try(leaf, now, moves)
		linear := true
		for i := range column {
			column[i] = zero[i] - column[i]
			linear = linear && zero[i]-far[i] == 0xdb*column[i]
		}
		if linear && twos(column) < 64 {
			unknowns = append(unknowns, unknown{[]*node{leaf}, column})
		}
	}
	return unknowns
}

// twos returns the exponent of the greatest power of two that divides a whole column.
func twos(column []uint64) int {
	var all uint64
	for _, c := range column {
		all |= c
	}
	return bits.TrailingZeros64(all)
}

// joinBytes makes one number of bytes that each weigh 256 times the one before. It returns the
// widest numbers first, since only those can take every value that a solution may ask for.
func joinBytes(bytes []unknown) []unknown {
	slices.SortStableFunc(bytes, func(a, b unknown) int { return cmp.Compare(twos(a.column), twos(b.column)) })
	var numbers []unknown
	for _, b := range bytes {
		i := slices.IndexFunc(numbers, func(u unknown) bool {
			return slices.EqualFunc(u.column, b.column, func(low, high uint64) bool { return low<<(8*len(u.bytes)) == high })
		})
		if i < 0 {
			numbers = append(numbers, b)
		} else {
			numbers[i].bytes = append(numbers[i].bytes, b.bytes[0])
		}
	}
	slices.SortStableFunc(numbers, func(a, b unknown) int { return cmp.Compare(len(b.bytes), len(a.bytes)) })
	return numbers
}

// add returns the demands that add step to the number.
func (u unknown) add(step uint64) []demand {
	var demands []demand
	for _, b := range u.bytes {
		if step == 0 {
			break
		}
		sum := step + b.value
		demands = append(demands, demand{b, exactly(sum, 8)})
		step = sum >> 8
	}
	return demands
}

// eliminate returns steps for the unknowns that add exactly residues, modulo 2^64. Only odd numbers
// have inverses there, so each pivot is the entry with the fewest factors of two: it divides all
// the others. It overwrites its arguments.
func eliminate(unknowns []unknown, residues []uint64) (steps []uint64, ok bool) {
	var pivots []int // for each row, its unknown
	for row := range residues {
		at, pivotRow := choosePivot(unknowns, row)
		if at < 0 {
			break
		}
		pivots = append(pivots, at)
		columns := [][]uint64{residues}
		for _, u := range unknowns {
			columns = append(columns, u.column)
		}
		for _, column := range columns {
			column[row], column[pivotRow] = column[pivotRow], column[row]
		}
		pivot := unknowns[at].column
		for below := row + 1; below < len(residues); below++ {
			factor := divide(pivot[below], pivot[row])
			for _, column := range columns {
				column[below] -= factor * column[row]
			}
		}
	}
	steps = make([]uint64, len(unknowns))
	for row, at := range slices.Backward(pivots) {
		steps[at] = divide(residues[row], unknowns[at].column[row])
		for i, c := range unknowns[at].column {
			residues[i] -= steps[at] * c
		}
	}
	return steps, twos(residues) == 64
}

// choosePivot searches the rows from first on. It returns -1 if they are all zero.
func choosePivot(unknowns []unknown, first int) (at, row int) {
	at, fewest := -1, 64
	for i, u := range unknowns {
		for r := first; r < len(u.column); r++ {
			if n := bits.TrailingZeros64(u.column[r]); n < fewest {
				at, row, fewest = i, r, n
			}
		}
	}
	return at, row
}

// divide returns a q with q*d == v modulo 2^64, if there is one. d must not be 0.
func divide(v, d uint64) uint64 {
	n := bits.TrailingZeros64(d)
	return v >> n * inverse(d>>n)
}
