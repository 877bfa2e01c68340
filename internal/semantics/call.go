package semantics

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"symfuzz/internal/expr"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// maxLoaded bounds the bytes that a run's models look at. A program that appends
// to a string in a loop goes over it again and again, in few instructions.
const maxLoaded = 4 << 20

const tooMuchData = "too much data"

// function is a library function that has a model.
type function struct {
	name  string
	model func(*call)
}

// call models one call of a function. The machine runs the real function, or its
// replacement; the model looks at the arguments first, and adds terms to the outcome.
type call struct {
	*Tracer
	terms
	site     Site
	returnTo uint64
	// after, if set, runs once the function has returned.
	after func()
}

func (t *Tracer) newCall(name string) *call {
	returnTo := t.peek(t.cpu.GPR[x86.RSP])
	c := &call{Tracer: t, terms: t.terms, site: Site{returnTo - 1, name}, returnTo: returnTo}
	t.verify(c.site, argumentRegs)
	return c
}

// replacedModels covers the functions that the machine replaces.
var replacedModels = byName(allocatorModels(), copyModels(), searchModels(), compareModels(), sanitizerModels())

// sanitizerModels covers the functions that only look at their arguments, and so lose nothing symbolic.
func sanitizerModels() map[string]func(*call) {
	return map[string]func(*call){string(vm.ASanCheck + " " + vm.UBSanHandler): func(*call) {}}
}

// interceptedModels covers functions that run as ordinary code, and are caught by a breakpoint.
var interceptedModels = byName(streamModels(), numberModels(), scanModels(), extractorModels())

// byName merges tables whose keys are lists of names.
func byName[T any](tables ...map[string]T) map[string]T {
	merged := map[string]T{}
	for _, table := range tables {
		for names, value := range table {
			for name := range strings.FieldsSeq(names) {
				merged[name] = value
			}
		}
	}
	return merged
}

func (t *Tracer) intercept() {
	for symbol, model := range interceptedModels {
		name := demangle.Filter(symbol, demangle.NoTemplateParams, demangle.NoParams)
		for _, addr := range t.m.Lookup(symbol) {
			// Of a function's aliases, the shortest is the one that people know.
			if f, ok := t.intercepted[addr]; !ok || cmp.Or(cmp.Compare(len(name), len(f.name)), cmp.Compare(name, f.name)) < 0 {
				t.intercepted[addr] = function{name, model}
			}
			t.setStop(addr, stopForModel, true)
		}
	}
}

func (t *Tracer) runReplaced(name string) vm.Event {
	th := t.thread
	if th.muted {
		return t.receive(t.m.Step())
	}
	c := t.newCall(name)
	if t.memory.loaded > maxLoaded {
		c.concretize(c.site, tooMuchData)
		t.forget()
	}
	if model := replacedModels[name]; model != nil {
		model(c)
	} else if c.isSymbolic(0) || c.memory.marked(c.cpu.Arg(0), 1) {
		c.concretize(c.site, name)
	}
	if t.stopped {
		return vm.Event{}
	}
	event := t.receive(t.m.Step())
	th.symbolic &= calleeSaved
	if c.after != nil && event.Kind != vm.Ended {
		c.after()
	}
	return event
}

// skip lets an intercepted function run translated, on concrete values, and then runs c.after.
func (c *call) skip() {
	f := c.watch()
	f.mutes, f.returned, c.thread.muted = true, c.after, true
	c.thread.symbolic = 0
}

var argumentOrder = [...]x86.GPR{x86.RDI, x86.RSI, x86.RDX, x86.RCX, x86.R8, x86.R9}

func (c *call) arg(n int) *expr.Term  { return c.register(argumentOrder[n]) }
func (c *call) isSymbolic(n int) bool { return c.thread.symbolic&(1<<argumentOrder[n]) != 0 }

// buffer reports an access through the nth argument, and pins that pointer.
func (c *call) buffer(n int, size *expr.Term, write bool) uint64 {
	c.access(c.site, c.arg(n), size, write)
	return c.pin(c.site, PinAddress, c.arg(n))
}

// pointer is buffer for data whose length is yet to be found.
func (c *call) pointer(n int) uint64 { return c.buffer(n, c.word(1), false) }

// result gives the returned value a term, which may be narrower than rax.
func (c *call) result(term *expr.Term) {
	if term.IsConst() {
		return
	}
	if w := term.Width(); w < 64 {
		term = c.Concat(c.Const(c.cpu.GPR[x86.RAX]>>w, 64-w), term)
	}
	c.thread.setGeneral(x86.RAX, term)
	c.verify(c.site, rax)
}

// returns arranges for result to be called.
func (c *call) returns(term *expr.Term) { c.after = func() { c.result(term) } }

// keep assumes that a condition on the shape of some text stays as it is, and returns it.
func (c *call) keep(cond *expr.Term) bool {
	c.assume(Assumption{Site: c.site, Cond: c.asItHolds(cond), Kind: Shape})
	return holds(cond)
}

// byteAt returns a byte of memory, or nil if it cannot be read.
func (c *call) byteAt(addr uint64) *expr.Term {
	var cells [1]cell
	if !c.memory.load(cells[:], addr) {
		return nil
	}
	return join(c.Builder, cells[:])
}

// unlimited is the limit of a function that has none.
const unlimited = mem.Limit

// text returns the string at addr, of at most limit bytes, and whether any of it or its terminator is symbolic.
func (t *Tracer) text(addr, limit uint64) (text []byte, symbolic bool) {
	return t.textUntil(addr, limit, 0)
}

func (t *Tracer) textUntil(addr, limit uint64, terminator byte) (text []byte, symbolic bool) {
	for uint64(len(text)) < limit {
		longer, ok := t.m.Memory().Readable(addr, min(limit, ((addr+uint64(len(text)))/mem.PageSize+1)*mem.PageSize-addr))
		if !ok {
			break
		}
		if end := bytes.IndexByte(longer[len(text):], terminator); end >= 0 {
			text = longer[:len(text)+end]
			return text, t.memory.marked(addr, uint64(len(text))+1)
		}
		text = longer
	}
	return text, t.memory.marked(addr, uint64(len(text)))
}

// fromRuntime reports whether the caller belongs to the C or C++ runtime.
func (c *call) fromRuntime() bool {
	runtime, known := c.runtimeCallers[c.site.PC]
	if !known {
		loc, ok := c.m.Locate(c.site.PC)
		runtime = ok && loc.Module.RuntimeAt(loc.Addr)
		c.runtimeCallers[c.site.PC] = runtime
	}
	return runtime
}
