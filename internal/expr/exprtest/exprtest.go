// Package exprtest makes random terms for tests, each beside an oracle that the simplifier has
// had no part in.
package exprtest

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"strings"

	"symfuzz/internal/expr"
)

// Sample is a term, and the same computation as it was asked of the Builder, in SMT-LIB 2. There,
// the input's bytes are b0, b1 and so on, and a condition is a bit-vector of one bit.
type Sample struct {
	*expr.Term
	SMT string
}

// Generator makes samples. It reuses earlier ones as operands, and favours extreme constants,
// because that is where simplification rules apply.
type Generator struct {
	*expr.Builder
	*rand.Rand
	made map[int][]Sample // by width
}

// New returns a seeded Generator over a random input of size bytes.
func New(seed uint64, size int) *Generator {
	g := &Generator{Rand: rand.New(rand.NewPCG(seed, 0)), made: map[int][]Sample{}}
	g.Builder = expr.NewBuilder(g.RandomInput(size))
	return g
}

// RandomInput returns size bytes, many of them extreme.
func (g *Generator) RandomInput(size int) []byte {
	input := make([]byte, size)
	for i := range input {
		input[i] = byte(g.Number(8))
	}
	return input
}

// Number returns a value of width bits.
func (g *Generator) Number(width int) uint64 {
	power := uint64(1) << g.IntN(width)
	return pick(g, 0, 1, ^uint64(0), power, power-1, -power, g.Uint64N(uint64(width)+2), g.Uint64(), g.Uint64()) & expr.Mask(width)
}

// AnyWidth returns a width, mostly one that a register has.
func (g *Generator) AnyWidth() int { return pick(g, 1, 8, 8, 16, 32, 32, 64, 1+g.IntN(64)) }

func pick[T any](g *Generator, from ...T) T { return from[g.IntN(len(from))] }

// Sample returns a sample of width bits with at most depth levels of new operators.
func (g *Generator) Sample(width, depth int) Sample {
	if earlier := g.made[width]; len(earlier) > 0 && g.IntN(4) == 0 {
		return pick(g, earlier[max(0, len(earlier)-3):]...)
	}
	var s Sample
	switch {
	case depth <= 0 || g.IntN(8) == 0:
		s = g.leaf(width)
	case width == 1 && g.IntN(2) == 0:
		s = g.comparison(depth - 1)
	default:
		s = pick(g, g.binary, g.binary, g.binary, g.resized, g.resized, g.joined, g.unusual)(width, depth-1)
	}
	// Reuse would otherwise let the text grow exponentially.
	if len(s.SMT) < 1000 {
		g.made[width] = append(g.made[width], s)
	}
	return s
}

func (g *Generator) constant(v uint64, width int) Sample {
	return Sample{g.Const(v, width), fmt.Sprintf("(_ bv%d %d)", v&expr.Mask(width), width)}
}

func (g *Generator) leaf(width int) Sample {
	if g.IntN(3) == 0 {
		return g.constant(g.Number(width), width)
	}
	s, at := Sample{}, g.IntN(len(g.Bytes()))
	for i := range 1 + g.IntN((width+7)/8) {
		offset := (at + i) % len(g.Bytes())
		if next := (Sample{g.Input(offset), fmt.Sprint("b", offset)}); i == 0 {
			s = next
		} else {
			s = g.concat(next, s)
		}
	}
	return g.resize(s, width)
}

func (g *Generator) concat(hi, lo Sample) Sample {
	return Sample{g.Concat(hi.Term, lo.Term), fmt.Sprintf("(concat %s %s)", hi.SMT, lo.SMT)}
}

func (g *Generator) extract(x Sample, low, width int) Sample {
	return Sample{g.Extract(x.Term, low, width), fmt.Sprintf("((_ extract %d %d) %s)", low+width-1, low, x.SMT)}
}

func (g *Generator) resize(x Sample, width int) Sample {
	switch extra := width - x.Width(); {
	case extra <= 0:
		return g.extract(x, pick(g, 0, -extra, g.IntN(1-extra)), width)
	case g.IntN(2) == 0:
		return Sample{g.ZExt(x.Term, width), fmt.Sprintf("((_ zero_extend %d) %s)", extra, x.SMT)}
	default:
		return Sample{g.SExt(x.Term, width), fmt.Sprintf("((_ sign_extend %d) %s)", extra, x.SMT)}
	}
}

func (g *Generator) resized(width, depth int) Sample {
	return g.resize(g.Sample(g.AnyWidth(), depth), width)
}

// joined concatenates two samples, or two slices of one.
func (g *Generator) joined(width, depth int) Sample {
	if width == 1 {
		return g.resized(width, depth)
	}
	split := 1 + g.IntN(width-1)
	if g.IntN(2) == 0 {
		return g.concat(g.Sample(width-split, depth), g.Sample(split, depth))
	}
	x := g.Sample(width, depth)
	return g.concat(g.extract(x, pick(g, split, split, 0), width-split), g.extract(x, 0, split))
}

// operator spells its operands as x, y and z, and their width as W.
type operator struct {
	build func(b *expr.Builder, x, y *expr.Term) *expr.Term
	smt   string
}

type builder = expr.Builder

var binaries = []operator{
	{(*builder).And, "(bvand x y)"}, {(*builder).Or, "(bvor x y)"}, {(*builder).Xor, "(bvxor x y)"},
	{(*builder).Add, "(bvadd x y)"}, {(*builder).Sub, "(bvsub x y)"}, {(*builder).Mul, "(bvmul x y)"},
	{(*builder).Shl, "(bvshl x y)"}, {(*builder).LShr, "(bvlshr x y)"}, {(*builder).AShr, "(bvashr x y)"},
	{func(b *builder, x, _ *expr.Term) *expr.Term { return b.Not(x) }, "(bvnot x)"},
	{func(b *builder, x, _ *expr.Term) *expr.Term { return b.Neg(x) }, "(bvneg x)"},
}

var rareBinaries = []operator{
	{(*builder).UDiv, "(bvudiv x y)"}, {(*builder).URem, "(bvurem x y)"},
	{(*builder).SDiv, "(bvsdiv x y)"}, {(*builder).SRem, "(bvsrem x y)"},
	{(*builder).RotL, "(let ((n (bvurem y (_ bvW W)))) (bvor (bvshl x n) (bvlshr x (bvsub (_ bvW W) n))))"},
	{(*builder).RotR, "(let ((n (bvurem y (_ bvW W)))) (bvor (bvlshr x n) (bvshl x (bvsub (_ bvW W) n))))"},
	{(*builder).UMulHigh, "((_ extract TOP W) (bvmul ((_ zero_extend W) x) ((_ zero_extend W) y)))"},
	{(*builder).SMulHigh, "((_ extract TOP W) (bvmul ((_ sign_extend W) x) ((_ sign_extend W) y)))"},
}

var comparisons = []operator{
	{(*builder).Eq, "(= x y)"}, {(*builder).Ne, "(distinct x y)"},
	{(*builder).Ult, "(bvult x y)"}, {(*builder).Ule, "(bvule x y)"},
	{(*builder).Slt, "(bvslt x y)"}, {(*builder).Sle, "(bvsle x y)"},
	{func(b *builder, x, y *expr.Term) *expr.Term { return b.Or(b.Ult(x, y), b.Eq(x, y)) }, "(bvule x y)"},
	{func(b *builder, x, y *expr.Term) *expr.Term { return b.Or(b.Slt(x, y), b.Eq(x, y)) }, "(bvsle x y)"},
}

func spell(template string, operands ...Sample) string {
	w := operands[0].Width()
	var bindings string
	for i, s := range operands {
		bindings += fmt.Sprintf("(%c %s)", "xyz"[i], s.SMT)
	}
	return fmt.Sprintf("(let (%s) %s)", bindings, strings.NewReplacer("W", fmt.Sprint(w), "TOP", fmt.Sprint(2*w-1)).Replace(template))
}

func (g *Generator) apply(o operator, width, depth int) Sample {
	x, y := g.Sample(width, depth), g.Sample(width, pick(g, 0, depth))
	return Sample{o.build(g.Builder, x.Term, y.Term), spell(o.smt, x, y)}
}

func (g *Generator) binary(width, depth int) Sample {
	return g.apply(pick(g, pick(g, binaries, binaries, binaries, rareBinaries)...), width, depth)
}

func (g *Generator) comparison(depth int) Sample {
	s := g.apply(pick(g, comparisons...), g.AnyWidth(), depth)
	return Sample{s.Term, "(ite " + s.SMT + " #b1 #b0)"}
}

func (g *Generator) unusual(width, depth int) Sample {
	return pick(g, g.choice, g.choice, g.choice, g.lookup, g.count, g.wideDivision)(width, depth)
}

func (g *Generator) choice(width, depth int) Sample {
	c, x, y := g.Sample(1, depth), g.Sample(width, pick(g, 0, depth)), g.Sample(width, pick(g, 0, depth))
	return Sample{g.Ite(c.Term, x.Term, y.Term), spell("(ite (= x #b1) y z)", c, x, y)}
}

func (g *Generator) lookup(width, depth int) Sample {
	index := g.Sample(pick(g, 3, 4, 8, 32), depth)
	values := make([]uint64, pick(g, 1, 5, 8, 16))
	linear := g.IntN(2) == 0
	smt := g.constant(0, width).SMT
	for i := range values {
		if values[i] = g.Number(width); linear && bits.OnesCount(uint(i)) > 1 {
			values[i] = values[i&-i] ^ values[i&(i-1)] ^ values[0]
		}
		smt = fmt.Sprintf("(ite (= ((_ zero_extend 8) x) (_ bv%d %d)) %s %s)", i, index.Width()+8, g.constant(values[i], width).SMT, smt)
	}
	return Sample{g.Lookup(expr.NewTable(values, width), index.Term), spell(smt, index)}
}

// count spells each count as the number of positions at which a condition holds.
func (g *Generator) count(width, depth int) Sample {
	x, kind := g.Sample(width, depth), g.IntN(3)
	smt := "(bvadd (_ bv0 W)"
	for i := range width {
		smt += fmt.Sprintf(" (ite (= ((_ extract %s) x) %s) (_ bv1 W) (_ bv0 W))",
			[]string{fmt.Sprint(i, i), fmt.Sprint(width-1, i), fmt.Sprint(i, 0)}[kind],
			[]string{"#b1", g.constant(0, width-i).SMT, g.constant(0, i+1).SMT}[kind])
	}
	build := []func(*expr.Term) *expr.Term{g.PopCount, g.LeadingZeros, g.TrailingZeros}[kind]
	return Sample{build(x.Term), spell(smt+")", x)}
}

func (g *Generator) wideDivision(width, depth int) Sample {
	hi, lo, d := g.Sample(width, 0), g.Sample(width, depth), g.Sample(width, 0)
	build, sign, extend := g.UDivWide, "u", "zero"
	if g.IntN(2) == 0 {
		build, sign, extend = g.SDivWide, "s", "sign"
	}
	result, remainder := build(hi.Term, lo.Term, d.Term)
	name := "div"
	if g.IntN(2) == 0 {
		result, name = remainder, "rem"
	}
	return Sample{result, spell(fmt.Sprintf("((_ extract %d 0) (bv%s%s (concat x y) ((_ %s_extend W) z)))", width-1, sign, name, extend), hi, lo, d)}
}
