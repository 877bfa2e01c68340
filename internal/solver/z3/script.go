package z3

import (
	"fmt"
	"math/bits"
	"strings"
	"time"

	"symfuzz/internal/expr"
)

// Fact says that the bits of Term under Mask equal Bits. The terms of one query must come from
// one Builder.
type Fact struct {
	Term       *expr.Term
	Mask, Bits uint64
}

// These tactics measured fastest with Z3 4.8.12 on the solver's test conditions. The SMT core beat
// bit-blasting to the SAT core, and the stock qfbv, on most arithmetic, by up to nine times. With
// tables bit-blasting was up to twice as fast.
const (
	arithmeticTactic = "(then simplify smt)"
	tableTactic      = "(then simplify propagate-values solve-eqs simplify bit-blast sat)"
	floatTactic      = "(then simplify propagate-values fpa2bv simplify bit-blast sat)"
)

// preamble fixes the results that the floating-point theory leaves open, which would otherwise be
// uninterpreted functions that bit-blasting cannot decide. Then it opens the scope that each query
// replaces, which costs a seventh of a reset.
const preamble = "(set-option :rewriter.hi_fp_unspecified true)\n(push)\n"

// script is one query in SMT-LIB 2. Every term is a bit-vector, conditions included.
type script struct {
	offsets        []int               // the free bytes that the facts mention
	variable       map[*expr.Term]bool // the terms that depend on one of them
	body           []byte
	floats, tables bool
}

// newScript names each term in a nested let. Z3 expands define-fun again at every use, which
// takes quadratic time on a chain.
func newScript(facts []Fact, free func(offset int) bool) *script {
	s := &script{variable: map[*expr.Term]bool{}}
	roots := make([]*expr.Term, len(facts))
	for i, f := range facts {
		roots[i] = f.Term
	}
	lets := 0
	for _, t := range expr.Nodes(roots...) {
		if t.Op() == expr.OpInput && free(int(t.Imm())) {
			s.variable[t] = true
			s.offsets = append(s.offsets, int(t.Imm()))
		} else if s.variable[t.Arg(0)] || s.variable[t.Arg(1)] || s.variable[t.Arg(2)] {
			s.variable[t] = true
			s.body = fmt.Appendf(s.body, "(let ((%s %s))\n", s.name(t), s.definition(t))
			lets++
		}
	}
	s.body = append(s.body, "(and true"...)
	for _, f := range facts {
		s.state(f)
	}
	s.body = append(s.body, strings.Repeat(")", lets+1)...)
	return s
}

func (s *script) state(f Fact) {
	w, x := f.Term.Width(), s.name(f.Term)
	if f.Mask != expr.Mask(w) {
		x = apply("bvand", x, literal(f.Mask, w))
	}
	s.body = fmt.Appendf(s.body, "\n(= %s %s)", x, literal(f.Bits, w))
}

// question drops the previous query, states this one and asks for a verdict.
func (s *script) question(limit time.Duration) []byte {
	text := []byte("(pop)\n(push)\n")
	for _, offset := range s.offsets {
		text = fmt.Appendf(text, "(declare-const b%d (_ BitVec 8))\n", offset)
	}
	tactic := arithmeticTactic
	if s.floats {
		tactic = floatTactic
	} else if s.tables {
		tactic = tableTactic
	}
	return fmt.Appendf(text, "(assert %s)\n(check-sat-using (try-for %s %d))\n", s.body, tactic, max(1, limit.Milliseconds()))
}

func (s *script) modelRequest() []byte {
	text := []byte("(get-value (")
	for _, offset := range s.offsets {
		text = fmt.Appendf(text, " b%d", offset)
	}
	return append(text, "))\n"...)
}

func (s *script) name(t *expr.Term) string {
	switch {
	case t == nil:
		return ""
	case !s.variable[t]:
		return literal(t.Value(), t.Width())
	case t.Op() == expr.OpInput:
		return fmt.Sprint("b", t.Imm())
	}
	return fmt.Sprint("t", t.ID())
}

// functions has the operators that SMT-LIB spells with one word.
var functions = map[expr.Op]string{
	expr.OpConcat: "concat", expr.OpNot: "bvnot", expr.OpAnd: "bvand", expr.OpOr: "bvor", expr.OpXor: "bvxor",
	expr.OpAdd: "bvadd", expr.OpSub: "bvsub", expr.OpMul: "bvmul",
	expr.OpUDiv: "bvudiv", expr.OpURem: "bvurem", expr.OpSDiv: "bvsdiv", expr.OpSRem: "bvsrem",
	expr.OpShl: "bvshl", expr.OpLShr: "bvlshr", expr.OpAShr: "bvashr",
	expr.OpEq: "=", expr.OpUlt: "bvult", expr.OpSlt: "bvslt",
}

func (s *script) definition(t *expr.Term) string {
	w := t.Width()
	x, y, z := s.name(t.Arg(0)), s.name(t.Arg(1)), s.name(t.Arg(2))
	switch t.Op() {
	case expr.OpExtract:
		return extract(x, int(t.Imm()), w)
	case expr.OpSExt:
		return signExtend(x, w-t.Arg(0).Width())
	case expr.OpEq, expr.OpUlt, expr.OpSlt:
		return toBit(apply(functions[t.Op()], x, y))
	case expr.OpIte:
		return ite(bitSet(x, 0), y, z)
	case expr.OpUMulHigh:
		return extract(apply("bvmul", zeroExtend(x, w), zeroExtend(y, w)), w, w)
	case expr.OpSMulHigh:
		return extract(apply("bvmul", signExtend(x, w), signExtend(y, w)), w, w)
	case expr.OpUDivWide:
		return extract(apply("bvudiv", apply("concat", x, y), zeroExtend(z, w)), 0, w)
	case expr.OpSDivWide:
		return extract(apply("bvsdiv", apply("concat", x, y), signExtend(z, w)), 0, w)
	case expr.OpLookup:
		s.tables = true
		return lookup(t, x)
	case expr.OpPopCount, expr.OpLeadingZeros, expr.OpTrailingZeros:
		return countBits(t.Op(), x, w)
	}
	if t.Op().IsFloat() {
		s.floats = true
		return floatDefinition(t, x, y)
	}
	return apply(functions[t.Op()], x, y)
}

func countBits(op expr.Op, x string, w int) string {
	count := literal(uint64(w), w)
	if op == expr.OpPopCount {
		count = literal(0, w)
	}
	for i := range w {
		switch op {
		case expr.OpPopCount:
			count = apply("bvadd", count, zeroExtend(extract(x, i, 1), w-1))
		case expr.OpLeadingZeros:
			count = ite(bitSet(x, i), literal(uint64(w-1-i), w), count)
		default:
			count = ite(bitSet(x, w-1-i), literal(uint64(w-1-i), w), count)
		}
	}
	return count
}

// lookup spells a table as a decision tree on the bits of the index, with no arrays, so that the
// query stays in the bit-vector logic. A table that is linear, as a CRC's is, is a few XORs.
func lookup(t *expr.Term, index string) string {
	table, w := t.Table(), t.Width()
	lo, hi := t.Arg(0).Range().Lo, t.Arg(0).Range().Hi
	zeros, ones := t.Arg(0).KnownBits()
	if table.IsLinear() && hi < uint64(table.Len()) {
		sum := literal(table.At(0), w)
		for i := range bits.Len64(hi) {
			sum = apply("bvxor", sum, ite(bitSet(index, i), literal(table.At(1<<i)^table.At(0), w), literal(0, w)))
		}
		return sum
	}
	var tree func(base uint64, undecided int) string
	tree = func(base uint64, undecided int) string {
		if undecided == 0 || base >= uint64(table.Len()) {
			return literal(table.At(base), w)
		}
		i := undecided - 1
		upper := base | 1<<i
		switch {
		case zeros>>i&1 != 0 || upper > hi:
			return tree(base, i)
		case ones>>i&1 != 0 || upper <= lo:
			return tree(upper, i)
		}
		return ite(bitSet(index, i), tree(upper, i), tree(base, i))
	}
	return tree(0, t.Arg(0).Width())
}

func literal(v uint64, width int) string { return fmt.Sprintf("(_ bv%d %d)", v, width) }

func apply(function string, args ...string) string {
	return "(" + function + " " + strings.Join(args, " ") + ")"
}

func ite(cond, x, y string) string {
	if x == y {
		return x
	}
	return apply("ite", cond, x, y)
}

func extract(x string, low, width int) string {
	return fmt.Sprintf("((_ extract %d %d) %s)", low+width-1, low, x)
}

func zeroExtend(x string, by int) string { return fmt.Sprintf("((_ zero_extend %d) %s)", by, x) }

func signExtend(x string, by int) string { return fmt.Sprintf("((_ sign_extend %d) %s)", by, x) }

func bitSet(x string, n int) string { return apply("=", extract(x, n, 1), "#b1") }

func toBit(cond string) string { return ite(cond, "#b1", "#b0") }
