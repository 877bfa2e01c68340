package z3

import (
	"math"
	"os/exec"
	"testing"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/expr/exprtest"
	"symfuzz/internal/testprog"
)

const (
	testMemoryMB = 512
	ample        = time.Minute
)

func anyByte(int) bool { return true }

func realZ3(t *testing.T) *Solver {
	t.Helper()
	path, err := exec.LookPath("z3")
	if err != nil {
		t.Skip("z3 is not on PATH")
	}
	s := New(path, testMemoryMB)
	t.Cleanup(s.Close)
	return s
}

// agrees checks that Z3 gives term the value that evaluation does, with the bytes held by facts.
func agrees(t *testing.T, s *Solver, b *expr.Builder, term *expr.Term, input []byte) {
	t.Helper()
	var facts []Fact
	for i, v := range input {
		facts = append(facts, Fact{b.Input(i), 0xff, uint64(v)})
	}
	same := b.Eq(b.Xor(term, b.ZExt(b.Input(len(input)), term.Width())), b.Const(term.Eval(input), term.Width()))
	facts = append(facts, Fact{b.Input(len(input)), 0xff, 0}, Fact{same, 1, 0})
	if reply, err := s.Check(t.Context(), facts, anyByte, ample); err != nil || reply.Verdict != Unsat {
		t.Fatalf("%v under %x is not always %#x: %v, %v", term, input, term.Eval(input), reply, err)
	}
}

func TestScriptsAgreeWithEvaluation(t *testing.T) {
	s := realZ3(t)
	for seed := range uint64(200) {
		g := exprtest.New(seed, 8)
		agrees(t, s, g.Builder, g.Sample(g.AnyWidth(), 4).Term, g.RandomInput(8))
	}
}

func TestFloatScriptsAgreeWithEvaluation(t *testing.T) {
	s := realZ3(t)
	numbers := []float64{0, math.Copysign(0, -1), 1, -2.5, 0.1, 3.5, 1e-40, 1e-310, 3e9, -0x1p31, 0x1p63, 1e38, math.Inf(1), math.NaN()}
	for seed := range uint64(78) {
		g := exprtest.New(seed, 16)
		w := 32 << g.IntN(2)
		var operands [2]*expr.Term
		var input []byte
		for i := range operands {
			v := g.Number(w) ^ expr.Mask(w)>>g.IntN(2) // many of these are NaNs with payloads
			if g.IntN(3) > 0 {
				v = expr.FloatBits(numbers[g.IntN(len(numbers))], w)
			}
			for low := 0; low < w; low += 8 {
				if next := g.Input(len(input)); low == 0 {
					operands[i] = next
				} else {
					operands[i] = g.Concat(next, operands[i])
				}
				input = append(input, byte(v>>low))
			}
		}
		x, y := operands[0], operands[1]
		terms := []*expr.Term{
			g.FAdd(x, y), g.FSub(x, y), g.FMul(x, y), g.FDiv(x, y), g.FSqrt(x), g.FRound(x, expr.Rounding(g.IntN(4))),
			g.FEq(x, y), g.FLt(x, y), g.IntToFloat(x, 32), g.IntToFloat(x, 64), g.FloatToInt(x, 32), g.FloatToInt(x, 64),
			g.FloatToFloat(x, 96-w),
		}
		agrees(t, s, g.Builder, terms[int(seed)%len(terms)], input)
	}
}

func TestModelsMeetTheFacts(t *testing.T) {
	testprog.Slow(t)
	s := realZ3(t)
	for seed := range uint64(150) {
		g := exprtest.New(seed, 2)
		term := g.Sample(g.AnyWidth(), 3).Term
		if seed < 2 {
			f := g.IntToFloat(g.Input(0), 32)
			term = []*expr.Term{g.FloatToInt(g.FAdd(f, f), 32), g.FloatToFloat(f, 64)}[seed]
		}
		want := term.Eval(g.RandomInput(2))
		reply, err := s.Check(t.Context(), []Fact{{term, expr.Mask(term.Width()), want}}, anyByte, ample)
		if err != nil || reply.Verdict != Sat || term.Eval([]byte{reply.Model[0], reply.Model[1]}) != want {
			t.Fatalf("seed %d: %v = %#x: got %v, %v", seed, term, want, reply, err)
		}
	}
}

func TestOnlyFreeBytesChange(t *testing.T) {
	b := expr.NewBuilder([]byte{10, 20})
	sum := []Fact{{b.Add(b.Input(0), b.Input(1)), 0xff, 50}}
	reply, err := realZ3(t).Check(t.Context(), sum, func(offset int) bool { return offset == 1 }, ample)
	if err != nil || reply.Verdict != Sat || len(reply.Model) != 1 || reply.Model[1] != 40 {
		t.Fatalf("got %v, %v", reply, err)
	}
}
