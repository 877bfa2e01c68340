package expr_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"symfuzz/internal/expr/exprtest"
	"symfuzz/internal/testprog"
)

const inputSize = 8

// TestTermsAgainstZ3 has Z3 evaluate each computation as it was written, and compares that with
// the simplified term: under the input that it was built for, and under others.
func TestTermsAgainstZ3(t *testing.T) {
	testprog.Slow(t)
	if _, err := exec.LookPath("z3"); err != nil {
		t.Skip("z3 is not on PATH")
	}
	var script strings.Builder
	var cases []string
	for seed := range uint64(1500) {
		g := exprtest.New(seed, inputSize)
		var checks []string
		inputs := [][]byte{g.Bytes(), g.RandomInput(inputSize), g.RandomInput(inputSize)}
		s := g.Sample(g.AnyWidth(), 1+int(seed%5))
		for _, input := range inputs {
			var bindings string
			for i, b := range input {
				bindings += fmt.Sprintf("(b%d #x%02x)", i, b)
			}
			checks = append(checks, fmt.Sprintf("(let (%s) (= %s (_ bv%d %d)))", bindings, s.SMT, s.Eval(input), s.Width()))
		}
		fmt.Fprintf(&script, "(simplify (and %s))\n", strings.Join(checks, " "))
		cases = append(cases, fmt.Sprintf("seed %d: %v from %s", seed, s.Term, s.SMT))
	}
	cmd := exec.CommandContext(t.Context(), "z3", "-in")
	cmd.Stdin = strings.NewReader(script.String())
	out, err := cmd.Output()
	verdicts := strings.Fields(string(out))
	if err != nil || len(verdicts) != len(cases) {
		t.Fatalf("z3: %v: %.500s", err, strings.ReplaceAll(string(out), "true\n", ""))
	}
	for i, verdict := range verdicts {
		if verdict != "true" {
			t.Errorf("%.2000s", cases[i])
		}
	}
}

func TestValuesAndBoundsHold(t *testing.T) {
	testprog.Slow(t)
	for seed := range uint64(10000) {
		g := exprtest.New(seed, inputSize)
		s := g.Sample(g.AnyWidth(), 1+int(seed%4))
		if got := s.Eval(g.Bytes()); got != s.Value() {
			t.Fatalf("seed %d: %v has value %#x, but evaluates to %#x", seed, s.Term, s.Value(), got)
		}
		lo, hi := s.Range().Lo, s.Range().Hi
		zeros, ones := s.KnownBits()
		for range 8 {
			if v := s.Eval(g.RandomInput(inputSize)); v < lo || v > hi || v&zeros != 0 || v&ones != ones {
				t.Fatalf("seed %d: %v can be %#x, against %#x..%#x, zeros %#x, ones %#x", seed, s.Term, v, lo, hi, zeros, ones)
			}
		}
	}
}

func TestStoreAndLoadKeepTheValue(t *testing.T) {
	for seed := range uint64(5000) {
		g := exprtest.New(seed, inputSize)
		x := g.Sample(16<<(seed%3), 3).Term
		loaded := g.Extract(x, 0, 8)
		for low := 8; low < x.Width(); low += 8 {
			loaded = g.Concat(g.Extract(x, low, 8), loaded)
		}
		input := g.RandomInput(inputSize)
		if loaded.Eval(input) != x.Eval(input) {
			t.Fatalf("seed %d: %v came back as %v", seed, x, loaded)
		}
	}
}

func TestHashDependsOnStructureAlone(t *testing.T) {
	reused := exprtest.New(0, inputSize).Builder
	for seed := range uint64(500) {
		g, h := exprtest.New(seed, inputSize), exprtest.New(seed, inputSize)
		reused.Reset(make([]byte, inputSize))
		for i := range 4 * seed {
			reused.Const(i, 37) // shifts the IDs, and grows the table
		}
		h.Builder = reused
		if x, y := g.Sample(32, 4), h.Sample(32, 4); x.Hash() != y.Hash() {
			t.Fatalf("seed %d: %v and %v", seed, x.Term, y.Term)
		}
	}
}
