package semantics

import (
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

// arc is the values from first to first+span, wrapping at a term's width. Unlike an
// interval it serves signed and unsigned numbers alike, and survives adding a constant.
type arc struct{ first, span uint64 }

// wraps reports whether the arc passes from the largest unsigned value to zero.
func (a arc) wraps(width int) bool { return a.span > expr.Mask(width)-a.first }

// intersect returns a short arc that holds every value of both, given that there is one.
func (a arc) intersect(other arc, width int) arc {
	if other.span < a.span {
		a, other = other, a
	}
	mask := expr.Mask(width)
	toOther, intoOther := (other.first-a.first)&mask, (a.first-other.first)&mask
	switch {
	case intoOther > other.span && toOther <= a.span:
		return arc{other.first, a.span - toOther}
	case intoOther <= other.span && (toOther == 0 || toOther > a.span):
		return arc{a.first, min(a.span, other.span-intoOther)}
	}
	return a
}

// learn notes what a condition of the path says about the values of a term. That is how
// a jump table's index gets its bounds.
func (t *Tracer) learn(cond *expr.Term) {
	negated := cond.Op() == expr.OpNot
	if negated {
		cond = cond.Arg(0)
	}
	op, x, y := cond.Op(), cond.Arg(0), cond.Arg(1)
	if op != expr.OpEq && op != expr.OpUlt && op != expr.OpSlt || x.IsConst() == y.IsConst() {
		return
	}
	mask, least := expr.Mask(x.Width()), uint64(0)
	if op == expr.OpSlt {
		least = mask/2 + 1
	}
	var a arc
	switch {
	case op == expr.OpEq:
		a = arc{y.Value(), 0}
	case y.IsConst():
		a = arc{least, y.Value() - 1 - least}
	default:
		x, a = y, arc{x.Value() + 1, least - x.Value() - 2}
	}
	if negated {
		a = arc{a.first + a.span + 1, mask - a.span - 1}
	}
	if x.Op() == expr.OpAdd && x.Arg(1).IsConst() {
		x, a.first = x.Arg(0), a.first-x.Arg(1).Value()
	}
	a = arc{a.first & mask, a.span & mask}
	if known, ok := t.bounds[x]; ok {
		a = a.intersect(known, x.Width())
	}
	t.bounds[x] = a
}

// boundsDepth is how far into a term learned bounds are looked for: enough for a base, a scale and two extensions, twice over.
const boundsDepth = 10

// arcOf returns the values that a term can have on this path.
func (t *Tracer) arcOf(term *expr.Term, depth int) arc {
	lo, hi := term.Range().Lo, term.Range().Hi
	a := arc{lo, hi - lo}
	if known, ok := t.bounds[term]; ok {
		a = a.intersect(known, term.Width())
	}
	if depth > 0 && a.span > 0 {
		if derived, ok := t.derive(term, depth-1); ok && derived.span <= expr.Mask(term.Width()) {
			derived.first &= expr.Mask(term.Width())
			a = a.intersect(derived, term.Width())
		}
	}
	return a
}

// derive finds a term's arc from those of its operands, for the operators that addresses are made of.
func (t *Tracer) derive(term *expr.Term, depth int) (arc, bool) {
	x, y := term.Arg(0), term.Arg(1)
	switch term.Op() {
	case expr.OpAdd, expr.OpSub:
		p, q := t.arcOf(x, depth), t.arcOf(y, depth)
		if term.Op() == expr.OpSub {
			q.first = -q.first - q.span
		}
		span, carry := bits.Add64(p.span, q.span, 0)
		return arc{p.first + q.first, span}, carry == 0
	case expr.OpMul:
		p := t.arcOf(x, depth)
		overflow, span := bits.Mul64(p.span, y.Value())
		return arc{p.first * y.Value(), span}, y.IsConst() && overflow == 0
	case expr.OpSExt:
		p, half := t.arcOf(x, depth), uint64(1)<<(x.Width()-1)
		if (arc{p.first ^ half, p.span}).wraps(x.Width()) {
			p = arc{half, expr.Mask(x.Width())}
		}
		return arc{uint64(expr.Signed(p.first, x.Width())), p.span}, true
	case expr.OpExtract:
		p, low := t.arcOf(x, depth), term.Imm()
		return arc{p.first >> low, (p.first+p.span)>>low - p.first>>low}, low == 0 || !p.wraps(x.Width())
	case expr.OpConcat:
		return t.deriveConcat(term, depth)
	}
	return arc{}, false
}

func (t *Tracer) deriveConcat(term *expr.Term, depth int) (arc, bool) {
	if n := fixedLowBits(term); n > 0 {
		p := t.arcOf(t.terms.Extract(term, n, term.Width()-n), depth)
		return arc{p.first<<n | term.Value()&expr.Mask(n), p.span << n}, true
	}
	high, low := term.Arg(0), term.Arg(1)
	p := t.arcOf(low, depth)
	return arc{high.Value()<<low.Width() | p.first, p.span}, high.IsConst() && !p.wraps(low.Width())
}

// fixedLowBits counts the low bits of a term that no input changes.
func fixedLowBits(term *expr.Term) int {
	zeros, ones := term.KnownBits()
	return bits.TrailingZeros64(^(zeros | ones))
}

// values lists, in order, the values that a jump's target can have. It returns nil if they are not known to be few.
func (t *Tracer) values(term *expr.Term) []uint64 {
	list := t.enumerate(term, boundsDepth)
	slices.Sort(list)
	return slices.Compact(list)
}

func (t *Tracer) enumerate(term *expr.Term, depth int) (list []uint64) {
	operands := term.Args()
	varying := slices.IndexFunc(operands, symbolic)
	switch {
	case term.IsConst():
		return []uint64{term.Value()}
	case depth == 0 || varying < 0:
		return nil
	case term.Op() == expr.OpLookup:
		for i := range term.Table().Len() {
			list = append(list, term.Table().At(uint64(i)))
		}
		return list
	case term.Op() == expr.OpIte:
		if p, q := t.enumerate(operands[1], depth-1), t.enumerate(operands[2], depth-1); p != nil && q != nil {
			return append(p, q...)
		}
		return nil
	case slices.ContainsFunc(operands[varying+1:], symbolic):
		return nil
	}
	var values [3]uint64
	for i, operand := range operands {
		values[i] = operand.Value()
	}
	for _, values[varying] = range t.enumerate(operands[varying], depth-1) {
		list = append(list, term.Apply(values[0], values[1], values[2]))
	}
	return list
}
