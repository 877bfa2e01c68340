package rank

import (
	"math"
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// notes is what reading one function brings.
type notes struct {
	module *program.Module
	sites  []Site
	// role is what the function does with its own arguments, if it only passes them on.
	role     role
	releases []release
	uses     []use
	copies   []pointerCopy
	// written has the global variables that it assigns.
	written []field
}

// reader interprets one function at a time, over values that keep only what the rules ask about.
type reader struct {
	*library

	order  []cfg.BlockID       // reverse postorder
	place  map[cfg.BlockID]int // in order
	insts  []x86.Inst
	starts []int   // parallel to order, with one more: where each block's instructions start
	ends   []state // parallel to order: the state after each block

	state
	notes
	block   cfg.BlockID
	inst    *x86.Inst
	element name   // the last address with a variable index
	counted []name // the counters of loops that have a constant bound
}

// argumentRegisters is the System V order.
var argumentRegisters = [...]x86.GPR{x86.RDI, x86.RSI, x86.RDX, x86.RCX, x86.R8, x86.R9}

// entryName names what a register holds as the function starts.
func entryName(reg x86.GPR) name { return nameOf(uint64(reg), 'e') }

// read makes one pass over a function's blocks, and a second if it has loops, to see what changes in them.
func (r *reader) read(id cfg.FuncID) notes {
	f := &r.graph.Functions[id]
	r.module = f.Module
	loops := r.layOut(f.Entry)
	r.pass(false)
	if loops {
		r.pass(true)
	}
	r.sites = slices.DeleteFunc(r.sites, func(s Site) bool { return s.counter != 0 && slices.Contains(r.counted, s.counter) })
	return r.notes
}

// layOut orders and decodes the blocks, and reports whether there is a loop.
func (r *reader) layOut(entry cfg.BlockID) (loops bool) {
	const visiting, done = -1, -2
	r.order, r.place = r.order[:0], map[cfg.BlockID]int{}
	var visit func(b cfg.BlockID)
	visit = func(b cfg.BlockID) {
		r.place[b] = visiting
		for _, next := range r.graph.Successors(b) {
			if mark, seen := r.place[next]; !seen {
				visit(next)
			} else if mark == visiting {
				loops = true
			}
		}
		r.place[b], r.order = done, append(r.order, b)
	}
	visit(entry)
	slices.Reverse(r.order)

	r.insts, r.starts = r.insts[:0], append(r.starts[:0], 0)
	for i, b := range r.order {
		r.place[b] = i
		block := &r.graph.Blocks[b]
		for inst := range r.module.Instructions(program.Range{Start: block.Start, End: block.End()}) {
			r.insts = append(r.insts, *inst)
		}
		r.starts = append(r.starts, len(r.insts))
	}
	if missing := len(r.order) - len(r.ends); missing > 0 {
		r.ends = append(r.ends, make([]state, missing)...)
	}
	return loops
}

func (r *reader) pass(withLoops bool) {
	r.notes, r.counted = notes{module: r.module}, r.counted[:0]
	for i, b := range r.order {
		r.enter(i, withLoops)
		r.block = b
		for j := r.starts[i]; j < r.starts[i+1]; j++ {
			r.inst = &r.insts[j]
			r.step()
		}
		if block := &r.graph.Blocks[b]; r.starts[i] < r.starts[i+1] {
			r.leave(block)
		}
		r.ends[i].copyFrom(&r.state)
	}
}

// leave follows the call, tail call or return that ends a block.
func (r *reader) leave(block *cfg.Block) {
	switch {
	case block.Is(cfg.Call):
		r.call()
	case block.Is(cfg.TailCall) && len(r.graph.Successors(r.block)) > 0:
		var staying state
		staying.copyFrom(&r.state)
		r.call()
		r.exit()
		r.state = staying
	case block.Is(cfg.TailCall):
		r.call()
		r.exit()
	case block.Is(cfg.Exits):
		r.exit()
	}
}

// enter sets the state to that at the start of the ith block.
func (r *reader) enter(i int, withLoops bool) {
	b, started := r.order[i], i == 0
	if started {
		r.copyFrom(&state{})
		for reg := range r.regs {
			r.regs[reg] = unknown(entryName(x86.GPR(reg)), 0, math.MaxUint64)
		}
		for n, reg := range argumentRegisters {
			r.regs[reg].argument = uint8(n + 1)
		}
		r.regs[x86.RSP] = pointerTo(inFrame, frameName, 0)
	}
	for _, backward := range []bool{false, true} {
		for _, before := range r.graph.Predecessors(b) {
			j, known := r.place[before]
			switch {
			case !known || backward != (j >= i) || backward && !withLoops:
			case started:
				r.join(&r.ends[j], r.graph.Blocks[b].Start, backward)
			default:
				r.copyFrom(&r.ends[j])
				started = true
			}
		}
	}
	// Clean-up code for exceptions is full of frees that flags keep apart.
	if slices.ContainsFunc(r.graph.Predecessors(b), func(p cfg.BlockID) bool { return r.graph.Blocks[p].Is(cfg.Call) && p+1 != b }) {
		r.freed = r.freed[:0]
	}
}
