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

// sweepWork is enough to sweep a five-digit number in two equations, in a few milliseconds.
const sweepWork = 1_000_000

// unknown is a number of one or more input bytes. Its column says what adding 1 to it adds to
// each equation. Equations are shifted to the top of a word, so all hold modulo 2^64.
type unknown struct {
	bytes  []*node // least significant first
	radix  uint64  // 256, or 10 for a number in text
	zero   uint64  // the byte that stands for the digit 0
	column []uint64
}

// solveLinear solves the equations among the facts together, on the guess that they are linear
// modulo a power of two. It finds the coefficients, and which bytes make up a number, by probing.
// Whatever else the solution breaks is left to inversion.
func (p *problem) solveLinear() Status {
	p.solved() // brings the values up to date
	equations := p.equations()
	if len(equations) < 2 || !slices.ContainsFunc(equations, func(e equation) bool { return e.difference() != e.target }) {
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
	unknowns := joinDigits(p.columns(r, residues))
	steps, ok := p.findSteps(unknowns, residues())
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

// equations returns the first facts that fix the low bits of a sum or a product.
func (p *problem) equations() []equation {
	var found []equation
	arithmetic := func(n *node) bool {
		return !n.constant() && slices.Contains([]expr.Op{expr.OpAdd, expr.OpSub, expr.OpMul}, n.op())
	}
	for _, n := range p.facts {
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
		u := unknown{bytes: []*node{leaf}, radix: 256}
		if leaf.only.isDigit() {
			u.radix, u.zero = 10, '0'
		}
		// A pinned digit still links the digits on either side of it.
		if u.radix == 256 && leaf.only.pinned() || p.expired() {
			continue
		}
		now, moves := leaf.value, p.affected(r, leaf)
		at := func(digit uint64) []uint64 {
			p.try(leaf, u.zero+digit, moves)
			return residues()
		}
		far := u.radix/2 - 1 // the greatest that is the same whether or not the byte has a sign
		first, second, last := at(0), at(1), at(far)
		p.try(leaf, now, moves)
		linear := true
		for i := range first {
			u.column = append(u.column, first[i]-second[i])
			linear = linear && first[i]-last[i] == far*u.column[i]
		}
		if linear && twos(u.column) < 64 {
			unknowns = append(unknowns, u)
		}
	}
	return unknowns
}

func (v *variable) isDigit() bool {
	for value := range v.domain.all() {
		if value < '0' || value > '9' {
			return false
		}
	}
	return true
}

// joinDigits makes one number of digits that each weigh the radix times the one before. It returns
// the largest numbers first, since they are the likeliest to fit what a solution asks of them.
func joinDigits(digits []unknown) []unknown {
	slices.SortStableFunc(digits, func(a, b unknown) int { return cmp.Compare(twos(a.column), twos(b.column)) })
	var numbers []unknown
	for _, d := range digits {
		i := slices.IndexFunc(numbers, func(u unknown) bool {
			weight := u.greatest() + 1
			return u.radix == d.radix && slices.EqualFunc(u.column, d.column, func(low, high uint64) bool { return low*weight == high })
		})
		if i < 0 {
			numbers = append(numbers, d)
		} else {
			numbers[i].bytes = append(numbers[i].bytes, d.bytes[0])
		}
	}
	slices.SortStableFunc(numbers, func(a, b unknown) int { return cmp.Compare(b.greatest(), a.greatest()) })
	return numbers
}

func (u unknown) greatest() uint64 {
	weight := uint64(1)
	for range u.bytes {
		weight *= u.radix
	}
	return weight - 1
}

func (u unknown) value() uint64 {
	var v uint64
	for _, b := range slices.Backward(u.bytes) {
		v = v*u.radix + b.value - u.zero
	}
	return v
}

// fits reports whether the number has room for step to be added. A binary number may be signed, so
// it is allowed to wrap.
func (u unknown) fits(step uint64) bool {
	if u.radix == 256 {
		return magnitude(int64(step)) <= u.greatest()
	}
	v := u.value() + step
	return v <= u.greatest() && !slices.ContainsFunc(u.add(step), func(d demand) bool { return !d.node.only.domain.has(d.want.bits) })
}

// add returns the demands that add step to the number.
func (u unknown) add(step uint64) []demand {
	var demands []demand
	for v, rest := u.value()+step, u.bytes; step != 0 && len(rest) > 0; v, rest = v/u.radix, rest[1:] {
		demands = append(demands, demand{rest[0], exactly(u.zero+v%u.radix, 8)})
	}
	return demands
}

// findSteps returns what to add to each unknown. If the first solution does not fit the numbers, it
// goes through the values of the smallest unknown that the equations leave free.
func (p *problem) findSteps(unknowns []unknown, residues []uint64) ([]uint64, bool) {
	columns := make([][]uint64, len(unknowns))
	for i, u := range unknowns {
		columns[i] = u.column
	}
	system, steps := eliminate(columns, residues), make([]uint64, len(unknowns))
	solves := func() bool {
		p.work += len(steps) * len(residues)
		ok := system.substitute(steps)
		for i := 0; ok && i < len(steps); i++ {
			ok = unknowns[i].fits(steps[i])
		}
		return ok
	}
	if solves() {
		return steps, true
	}
	for i, u := range slices.Backward(unknowns) {
		if slices.Contains(system.pivots, i) {
			continue
		}
		now, limit := u.value(), p.work+sweepWork
		for v := uint64(0); v <= u.greatest() && p.work < limit && !p.expired(); v++ {
			if steps[i] = v - now; solves() {
				return steps, true
			}
		}
		break
	}
	return nil, false
}
