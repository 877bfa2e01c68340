package semantics

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// As in testdata/harness.h.
const (
	dataSize   = 256
	outputSize = 320
)

func newTracer(tb testing.TB, path string) *Tracer {
	tb.Helper()
	prog, err := program.Load(path, nil)
	if err != nil {
		tb.Fatal(err)
	}
	m, err := vm.New(vm.Config{Program: prog, Args: []string{path}, Mode: vm.Exact, Timeout: time.Minute, SnapshotBefore: StreamScanners()})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { m.Close() })
	return New(m)
}

func address(tb testing.TB, tracer *Tracer, function string) uint64 {
	tb.Helper()
	addrs := tracer.m.Lookup(function)
	if len(addrs) == 0 {
		tb.Fatalf("no function %s", function)
	}
	return addrs[0]
}

// recorder keeps the events of a run.
type recorder struct {
	tracked      func(offset int) bool
	atBreakpoint func()

	path        []*expr.Term
	branches    []Branch
	jumps       []Jump
	assumptions []Assumption
	accesses    []Access
	divisions   []Division
	numbers     []Number
	keywords    []Keyword
	losses      []Concretization

	builder   *expr.Builder
	pathNodes []*expr.Term
	values    []uint64
}

func (r *recorder) Tracked(offset int) bool     { return r.tracked == nil || r.tracked(offset) }
func (r *recorder) Access(e Access)             { r.accesses = append(r.accesses, e) }
func (r *recorder) Divide(e Division)           { r.divisions = append(r.divisions, e) }
func (r *recorder) Number(e Number)             { r.numbers = append(r.numbers, e) }
func (r *recorder) Keyword(e Keyword)           { r.keywords = append(r.keywords, e) }
func (r *recorder) Concretize(e Concretization) { r.losses = append(r.losses, e) }
func (r *recorder) Breakpoint(uint64)           { r.atBreakpoint() }

func (r *recorder) Branch(e Branch) {
	r.branches, r.path = append(r.branches, e), append(r.path, e.Cond)
}

func (r *recorder) Assume(e Assumption) {
	r.assumptions, r.path = append(r.assumptions, e), append(r.path, e.Cond)
}

func (r *recorder) Jump(e Jump) {
	r.jumps, r.path = append(r.jumps, e), append(r.path, r.builder.Eq(e.Target, r.builder.Const(e.Taken, 64)))
}

func (r *recorder) run(tb testing.TB, tracer *Tracer, input []byte) *recorder {
	tb.Helper()
	r.builder = expr.NewBuilder(input)
	tracer.Run(r.builder, input, r)
	if !r.admits(input) {
		tb.Fatalf("the path condition is false for its own input %q", input)
	}
	return r
}

// evaluate returns the values of nodes under an input, by ID. It is Term.Eval for many terms at once.
func (r *recorder) evaluate(nodes []*expr.Term, input []byte) []uint64 {
	r.values = slices.Grow(r.values[:0], r.builder.Len())[:r.builder.Len()]
	for _, node := range nodes {
		var operands [3]uint64
		for i, arg := range node.Args() {
			operands[i] = r.values[arg.ID()]
		}
		if r.values[node.ID()] = node.Apply(operands[0], operands[1], operands[2]); node.Op() == expr.OpInput {
			r.values[node.ID()] = uint64(input[node.Imm()])
		}
	}
	return r.values
}

func (r *recorder) admits(input []byte) bool {
	if r.pathNodes == nil {
		r.pathNodes = expr.Nodes(r.path...)
	}
	values := r.evaluate(r.pathNodes, input)
	return !slices.ContainsFunc(r.path, func(cond *expr.Term) bool { return values[cond.ID()] == 0 })
}

// toward returns an input that meets the path condition, and has as much of other as is easily had.
func (r *recorder) toward(other []byte) []byte {
	if r.admits(other) {
		return other
	}
	input := bytes.Clone(r.builder.Bytes())
	for i, old := range input {
		if input[i] = other[i]; old != other[i] && !r.admits(input) {
			input[i] = old
		}
	}
	return input
}

// harness runs the cases of a program that includes harness.h, both under the tracer and on the real CPU.
type harness struct {
	tracer *Tracer
	stdin  io.Writer
	stdout io.Reader
}

func newHarness(t *testing.T, source string, flags ...string) *harness {
	t.Helper()
	include, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	path := testprog.Build(t, source, append(flags, "-I"+include)...)
	h := &harness{tracer: newTracer(t, path)}
	h.tracer.SetBreakpoint(address(t, h.tracer, "finished"))

	native := exec.Command(path)
	native.Stderr = os.Stderr
	stdin, err := native.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if h.stdout, err = native.StdoutPipe(); err != nil {
		t.Fatal(err)
	}
	if err := native.Start(); err != nil {
		t.Fatal(err)
	}
	h.stdin = stdin
	t.Cleanup(func() {
		stdin.Close()
		if err := native.Wait(); err != nil {
			t.Errorf("native run: %v", err)
		}
	})
	return h
}

func record(number int, data []byte) []byte {
	padded := make([]byte, dataSize)
	copy(padded, data)
	return binary.LittleEndian.AppendUint16(padded, uint16(number))
}

func (h *harness) native(t *testing.T, input []byte) []byte {
	t.Helper()
	out := make([]byte, outputSize)
	if _, err := h.stdin.Write(input); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(h.stdout, out); err != nil {
		t.Fatalf("native run of %q: %v", input, err)
	}
	return out
}

// prediction is the output of one case as terms.
type prediction struct {
	*recorder
	output []cell
	nodes  []*expr.Term
}

func (h *harness) trace(t *testing.T, input []byte, tracked func(int) bool) prediction {
	t.Helper()
	p := prediction{recorder: &recorder{tracked: func(offset int) bool { return offset < dataSize && tracked(offset) }}}
	p.atBreakpoint = func() {
		p.output = h.tracer.memory.cells(h.tracer.cpu.Arg(0), outputSize)
		h.tracer.Stop()
	}
	if p.run(t, h.tracer, input); p.output == nil {
		t.Fatalf("the case did not finish on %q: %+v", input, h.tracer.m.Result())
	}
	for _, c := range p.output {
		if c.term != nil {
			p.nodes = append(p.nodes, c.term)
		}
	}
	p.nodes = expr.Nodes(p.nodes...)
	return p
}

func (p prediction) under(input []byte) []byte {
	out, values := make([]byte, len(p.output)), p.evaluate(p.nodes, input)
	for i, c := range p.output {
		if out[i] = c.value; c.term != nil {
			out[i] = byte(values[c.term.ID()] >> (8 * c.index))
		}
	}
	return out
}
