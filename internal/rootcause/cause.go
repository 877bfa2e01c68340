package rootcause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/semantics"
	"symfuzz/internal/vm"
)

const (
	// traceLoopLimit ends a trace after some 300,000 instructions have been interpreted.
	traceLoopLimit = 1 << 16
	// stepWork is that of one of those.
	stepWork = 1500 * time.Nanosecond
)

func (a *Analyzer) traceCause(f *finding.Finding, input []byte) (work time.Duration) {
	if f.Kind == vm.MemoryLeak || f.Kind == vm.UninitializedValue || f.Kind == vm.StackOverflow || len(f.Stack) == 0 {
		return 0 // the run does not end at the first two, and no one value makes the last
	}
	if a.machine == nil {
		config := a.config
		config.SnapshotBefore, config.Checks = semantics.StreamScanners(), config.Checks&vm.CheckMemory
		machine, err := vm.New(config)
		if err != nil {
			return 0
		}
		a.machine, a.tracer = machine, semantics.New(machine)
	}
	a.machine.SetLoopLimit(traceLoopLimit)
	if !a.machine.InProgram() && a.machine.Load(input) {
		a.tracer.FindFunctions()
	}
	w := &witness{Analyzer: a, f: f, addr: f.Addr, site: f.Site().At, speller: speller{expr.NewBuilder(input), slices.Clone(input)}, turns: map[uint64]int{}}
	// Where an object lies depends on the snapshot and on the input's path, so addresses on the heap must be this machine's own.
	e := f.ErrorIn(a.machine.Run(input))
	if w.endsRun = e != nil && e.Kind == f.Kind && !f.Deep && f.Kind != vm.StackBufferOverflow; w.endsRun {
		if w.addr = e.Addr; e.Object != nil {
			w.start = e.Object.Addr
		}
		if i := slices.IndexFunc(e.Stack, func(at program.Location) bool { return at.Module != nil && !at.Module.RuntimeAt(at.Addr) }); i >= 0 {
			w.site = e.Stack[i] // tail calls have no frames here
		}
	}
	if stopped := a.tracer.Run(w.b, input, w); stopped || !f.Deep && !f.Kind.IsRecoverable() && a.machine.Result().Damaged() {
		f.Cause = w.sentence()
	}
	return time.Duration(a.tracer.Stats().Steps) * stepWork
}

// witness listens to a run for what the input has to do with its error.
type witness struct {
	semantics.Ignore
	*Analyzer
	speller
	f *finding.Finding
	// The error is at this address and this instruction of the program's. Unless it ends the run, the first access like it counts.
	addr    uint64
	site    program.Location
	endsRun bool
	// These are the last of their kinds at the error's place.
	access  *semantics.Access
	divisor *expr.Term
	start   uint64 // of the object or the variable that the access is meant for, or 0
	// branch is the last in the program's own code, and turns counts how often each has run.
	branch *semantics.Branch
	turns  map[uint64]int
}

func (w *witness) Access(a semantics.Access) {
	if w.f.Size == 0 || w.addr-a.Addr.Value() >= a.Size.Value() || a.Write != w.f.Write && a.Function != "" {
		return
	}
	var stack [8]program.Location
	if !slices.Contains(w.machine.Stack(stack[:0]), w.site) {
		return
	}
	if w.access = &a; w.f.Object == nil && w.f.Kind != vm.SEGV {
		_, _, constant := w.split(a.Addr)
		for _, addr := range []uint64{a.Addr.Value(), constant} { // a compiler may fold a part of the index into the constant
			if bounds, ok := w.machine.Variable(addr); ok {
				w.start = bounds.Start
			}
		}
	}
	if !w.endsRun {
		w.tracer.Stop()
	}
}

func (w *witness) Divide(d semantics.Division) {
	if w.f.Kind == vm.FPE && d.Divisor.Value() == 0 {
		w.divisor = d.Divisor
	}
}

func (w *witness) Branch(b semantics.Branch) {
	if at, ok := w.machine.Locate(b.PC); ok && !at.Module.Runtime() {
		w.branch = &b
		w.turns[b.PC]++
	}
}

func (w *witness) sentence() string {
	var parts []string
	says := func(subject string, t *expr.Term) {
		parts = append(parts, fmt.Sprintf("%s is %s, which comes to %d", subject, w.spell(t), expr.Signed(t.Value(), 64)))
	}
	if w.divisor != nil && !w.divisor.IsConst() {
		says("the divisor", w.divisor)
	}
	if a := w.access; a != nil {
		switch index, scale, constant := w.split(a.Addr); {
		case a.Addr.IsConst():
		case w.start == 0 && w.isIndex(constant, scale, a):
			parts = append(parts, fmt.Sprintf("the index is %s, which comes to %d", w.spell(index), int64(index.Value())))
		case w.start == 0:
			parts = append(parts, "the address is "+w.spell(a.Addr))
		case a.Function == "" && a.Size.IsConst() && scale == a.Size.Value() && int64(constant-w.start)%int64(scale) == 0:
			says("the index", w.b.Add(index, w.b.Const(uint64(int64(constant-w.start)/int64(scale)), 64)))
		default:
			says("the offset in the object", w.b.Sub(a.Addr, w.b.Const(w.start, 64)))
		}
		if !a.Size.IsConst() {
			says("the length", a.Size)
		}
	}
	if size, symbolic := w.tracer.ObjectSize(w.start); symbolic && w.f.Kind == vm.HeapBufferOverflow {
		says("the object's size", size)
	}
	if parts == nil && w.branch != nil {
		return w.branchSentence()
	}
	return strings.Join(parts, "; ")
}

// isIndex reports whether a wild address is one into a heap object or a variable, plus a number of elements.
func (w *witness) isIndex(base, scale uint64, a *semantics.Access) bool {
	o, inHeap := w.machine.Object(base)
	bounds, isVariable := w.machine.Variable(base)
	return a.Function == "" && scale == a.Size.Value() && (inHeap && o.Addr == base || isVariable && bounds.Start == base)
}

// branchSentence is for an error whose own operands do not depend on the input.
func (w *witness) branchSentence() string {
	at, _ := w.machine.Locate(w.branch.PC)
	place := finding.Frame{Frame: at.Module.Symbolize(at.Addr)[0]}.Source()
	what := "the last branch on the input"
	if w.turns[w.branch.PC] > 2 {
		what = fmt.Sprintf("after %d turns, the last branch on the input", w.turns[w.branch.PC])
	}
	return fmt.Sprintf("%s, at %s, finds that %s", what, cmp.Or(place, at.String()), w.condition(w.branch.Cond))
}
