package solver

import (
	"cmp"
	"math"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
	"symfuzz/internal/technique"
)

// bisection meets a condition on the guess that it is monotonic, piece by piece, in one number below it.
// That covers floating point, squares, and every way that compilers divide by a constant.
var bisection = technique.New("bisect")

// condition is a condition on a quantity that knows which way it is missed.
type condition struct {
	quantity
	side func() int // 0 when the condition holds, and otherwise -1 or 1, or unordered
}

// unordered is the side of a NaN.
const unordered = 2

// ranged aims a node at a set.
func (g *graph) ranged(n *node, set interval.Set) condition {
	return condition{g.quantity(n, n.width()), func() int {
		nearest, _ := set.Nearest(n.value)
		return cmp.Compare(n.value, nearest)
	}}
}

// relation aims a comparison at an outcome. Equal operands miss a "less than" on the same side as
// a greater one does, or they would hide the last value that meets it.
func relation(n *node, holds bool) condition {
	m := sides(n)
	return condition{m, func() int {
		switch {
		case (n.term.Apply(m.x.value, m.y.value, 0) == 1) == holds:
			return 0
		case n.op().IsFloat():
			return compareFloats(m.x.value, m.y.value, m.width)
		case n.op() == expr.OpUlt && m.x.value >= m.y.value, n.op() != expr.OpUlt && expr.Signed(m.x.value, m.width) >= expr.Signed(m.y.value, m.width):
			return 1
		}
		return -1
	}}
}

func compareFloats(x, y uint64, width int) int {
	switch f, g := expr.Float(x, width), expr.Float(y, width); {
	case math.IsNaN(f) || math.IsNaN(g):
		return unordered
	case f >= g:
		return 1
	}
	return -1
}

func (s *inverter) matchFloat(n *node, want pattern, then func() bool) bool {
	if n.op() == expr.OpFEq || n.op() == expr.OpFLt {
		return s.bisect(relation(n, want.bits == 1), then)
	}
	target := want.over(n.value)
	return s.bisect(s.ranged(n, interval.Point(target)), then)
}

func (s *inverter) bisect(a condition, then func() bool) bool {
	return s.bisectLeaves(a, s.region(isNumber(a.quantity), a.x, a.y), then)
}

func (s *inverter) bisectLeaves(a condition, r region, then func() bool) bool {
	return s.using(bisection, func() bool {
		slices.SortStableFunc(r.leaves, s.byFreedom)
		for _, leaf := range r.leaves {
			if s.spent() {
				return false
			}
			// A match that failed has put the bytes back, but left the nodes above them stale.
			s.value(a.x)
			s.value(a.y)
			for _, v := range s.crossings(a, cone{leaf, s.affected(r, leaf)}) {
				if s.match(leaf, exactly(v, leaf.width()), then) {
					return true
				}
			}
		}
		return false
	})
}

// isNumber says where to stop below a quantity: at a word of the input, or where a computation that
// is better inverted in other ways begins.
func isNumber(m quantity) func(*node) bool {
	floats := m.x.op().IsFloat() || !m.y.constant() && m.y.op().IsFloat()
	return func(n *node) bool {
		switch n.op() {
		case expr.OpConcat:
			return n.combines()
		case expr.OpXor:
			return !n.args[1].constant()
		case expr.OpAdd, expr.OpSub, expr.OpMul:
			return floats
		}
		return false
	}
}

// maxCrossings is how many values are tried for one number: both ends of a window, on either side of zero.
const maxCrossings = 4

// crossings returns values for a cone that meet the condition, the nearest first. It samples the whole
// range on a logarithmic scale, and bisects wherever two neighbours fall on different sides.
func (s *inverter) crossings(a condition, l cone) []uint64 {
	now := l.leaf.value
	defer s.try(l.leaf, now, l.moves)
	side := func(v uint64) int {
		s.try(l.leaf, v, l.moves)
		return a.side()
	}
	var found []uint64
	points := samplePoints(l.leaf)
	if len(points) == 0 {
		return nil
	}
	before := side(points[0])
	for i, v := range points[1:] {
		after := side(v)
		if after != before && v-points[i] > 1 {
			// Each end of the stretch that holds, if there is one, is where a side stops or starts.
			between := interval.Of(points[i], v)
			found = append(found,
				firstWhere(between, func(v uint64) bool { return side(v) != before }),
				firstWhere(between, func(v uint64) bool { return side(v) == after })-1)
		}
		before = after
	}
	found = append(found, points...)
	possible := l.leaf.possible()
	found = slices.DeleteFunc(found, func(v uint64) bool { return !possible.Has(v) || side(v) != 0 })
	slices.SortFunc(found, func(x, y uint64) int { return cmp.Compare(interval.Distance(x, now), interval.Distance(y, now)) })
	found = slices.Compact(found)
	return found[:min(len(found), maxCrossings)]
}

// samplePoints returns ascending values of n that are spread well whether it is an unsigned number,
// a signed one or a float.
func samplePoints(n *node) []uint64 {
	if n.isInput() {
		choices, points := n.only.choices(), []uint64{}
		for v := range choices.all() {
			points = append(points, uint64(v))
		}
		return points
	}
	if r := n.term.Range(); r.Hi-r.Lo < 256 {
		points := make([]uint64, r.Hi-r.Lo+1) // few enough to try them all
		for i := range points {
			points[i] = r.Lo + uint64(i)
		}
		return points
	}
	w := n.width()
	top := expr.Mask(w)
	sign := top>>1 + 1
	points := []uint64{0, n.value, sign - 1, sign, top}
	for i := 0; i < w; i += 2 {
		points = append(points, 1<<i, -(1<<i)&top)
	}
	if w == 32 || w == 64 {
		for _, f := range []float64{1e-30, 1e-6, 1e-3, 0.1, 0.5, 1, 2, 10, 100, 1e3, 1e4, 1e6, 1e9, 1e15, 1e30, math.Inf(1)} {
			points = append(points, expr.FloatBits(f, w), expr.FloatBits(-f, w))
		}
	}
	for _, r := range n.possible() {
		points = append(points, r.Lo, r.Hi)
	}
	slices.Sort(points)
	return slices.Compact(points)
}
