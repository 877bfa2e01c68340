package trace

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
)

const (
	// placeDepth is how many of the program's callers tell places apart. More
	// would make every level of a recursion look like somewhere new.
	placeDepth = 3
	// maxCallers is how many frames the guide is told of. It assumes the best of the rest.
	maxCallers = 24
	// maxContexts bounds the cache of contexts, which recursion could fill without end.
	maxContexts = 1 << 15
)

// Context is an instruction with its call stack, and with the progress made along each target's sites. It never changes.
type Context struct {
	PC uint64
	// Place hashes the instruction and its nearest callers. It leaves out the progress, so that runs can be compared.
	Place uint64
	// Progress hashes Stages, and Key the whole context.
	Progress, Key uint64
	// Stages has the count of each target's sites that have run, the last site aside.
	Stages    []int
	Location  program.Location
	InRuntime bool
	Callers   []program.Location // return addresses, innermost first
}

// Stack returns the instruction and the calls that led there, as an error would have them.
func (c *Context) Stack() []program.Location {
	stack := []program.Location{c.Location}
	for _, caller := range c.Callers {
		stack = append(stack, program.Location{Module: caller.Module, Addr: caller.Addr - 1})
	}
	return stack
}

// frameIn returns the innermost frame in a module, which is the one that an error is blamed on.
func (c *Context) frameIn(m *program.Module) program.Location {
	if i := slices.IndexFunc(c.Callers, func(caller program.Location) bool { return caller.Module == m }); c.Location.Module != m && i >= 0 {
		return program.Location{Module: m, Addr: c.Callers[i].Addr - 1}
	}
	return c.Location
}

type contexts struct {
	known   map[uint64]*Context
	last    *Context // the latest that was made
	returns []uint64 // scratch
}

// contextAt returns the context of the event that the machine stands at. In a modelled function, pc lies in the call.
func (t *Tracer) contextAt(pc uint64, modelled bool) *Context {
	t.returns = t.Machine.Callers(t.returns[:0])
	returns := t.returns[:min(len(t.returns), maxCallers)]
	if modelled && len(returns) > 0 && returns[0] == pc+1 {
		returns = returns[1:]
	}
	var progress uint64
	for _, i := range t.sequences {
		progress = expr.Hash(progress, uint64(t.stage(i)))
	}
	key := expr.Hash(pc, progress, expr.Hash(returns...))
	if t.known[key] == nil {
		if t.known == nil || len(t.known) >= maxContexts {
			t.known = map[uint64]*Context{}
		}
		t.last = t.newContext(Context{PC: pc, Place: expr.Hash(pc), Progress: progress, Key: key}, returns)
		t.known[key] = t.last
	}
	return t.known[key]
}

func (t *Tracer) stage(target int) int {
	return min(t.Machine.Stage(target), len(t.targets[target].Sites)-1)
}

func (t *Tracer) newContext(c Context, returns []uint64) *Context {
	if t.last != nil && t.last.Progress == c.Progress {
		c.Stages = t.last.Stages // there may be thousands
	}
	for i := len(c.Stages); i < len(t.targets); i++ {
		c.Stages = append(c.Stages, t.stage(i))
	}
	inRuntime := func(at program.Location) bool { return at.Module == nil || at.Module.Runtime() }
	c.Location, _ = t.Machine.Locate(c.PC)
	c.InRuntime = inRuntime(c.Location)
	depth := 0
	for _, addr := range returns {
		caller, _ := t.Machine.Locate(addr)
		if c.Callers = append(c.Callers, caller); !inRuntime(caller) && depth < placeDepth {
			c.Place, depth = expr.Mix(c.Place, addr), depth+1
		}
	}
	return &c
}

// IsWanted reports whether a target is in Wanted, which must be sorted.
func (t *Tracer) IsWanted(target int) bool {
	_, ok := slices.BinarySearch(t.Wanted, target)
	return ok
}

func (t *Tracer) pastEarlierSites(target int, c *Context) bool {
	return c.Stages[target] == len(t.targets[target].Sites)-1
}

// exposedAt returns a wanted target that an error would expose where the machine stands.
func (t *Tracer) exposedAt(c *Context) (index int, ok bool) {
	for _, i := range t.Wanted {
		switch aim := &t.targets[i]; {
		case !t.pastEarlierSites(i, c):
		case aim.Holds(c.frameIn(aim.LastSite().Module)),
			aim.Extent == target.WithinSite && slices.ContainsFunc(c.Stack(), aim.Holds),
			aim.Extent == target.AfterSite && t.Machine.Stage(i) == len(aim.Sites):
			return i, true
		}
	}
	return NoTarget, len(t.Wanted) == 0
}
