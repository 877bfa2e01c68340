package distance

import (
	"slices"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
)

// SiteDistance is the distance from an instruction's block to a site, through calls but without
// returning. The stage is the number of the target's sites that have already run, in order.
func (g *Guide) SiteDistance(target, stage int, loc program.Location) (float64, bool) {
	if g.pooled {
		return 0, false
	}
	return g.stagesAfter(target, stage)[0].down.at(g.graph.BlockAt(loc))
}

// Toward is the staged guide. It says whether a path at loc can still reach the next site of the target, and from
// there the rest, and how far that site is. Once all have run, it leads to any instruction of the last.
//
// The callers are return addresses, innermost first. Where they run out, any caller counts.
// It answers false only if the graph rules out every path.
func (g *Guide) Toward(target, stage int, loc program.Location, callers []program.Location) (float64, bool) {
	if g.pooled {
		return 0, true
	}
	stages := g.stagesAfter(target, stage)
	w := walk{graph: g.graph, toReturn: g.toReturn.get(&g.updating, func() field { return returnDistances(g.graph) })}
	distance := w.measure(&stages[0], loc, callers)
	// The stages allow for every caller. The real ones may rule out a later site.
	for later := 1; later < len(stages) && distance < unreachable; later++ {
		if !stages[later-1].anytime && w.measure(&stages[later], loc, callers) == unreachable {
			return 0, false
		}
	}
	if distance == unreachable {
		return 0, false
	}
	return float64(distance), true
}

// walk follows a call stack outward.
type walk struct {
	graph    *cfg.Graph
	toReturn field

	stage *stage
	best  float32
	// The costs of leaving the frames seen so far, in each of the two ways.
	returned, thrown float32
}

func (w *walk) measure(s *stage, loc program.Location, callers []program.Location) float32 {
	w.stage, w.best, w.returned, w.thrown = s, unreachable, unreachable, unreachable
	b := w.graph.BlockAt(loc)
	if b == cfg.NoBlock {
		w.returned, w.thrown = 0, branchCost
	} else {
		w.resume(b, 0, len(callers) == 0)
	}
	for i, caller := range callers {
		if min(w.returned, w.thrown) >= w.best || w.outermost(b) {
			break
		}
		inner := b
		if b = w.graph.BlockAt(callBefore(caller)); b != cfg.NoBlock {
			w.returnTo(b, inner == cfg.NoBlock, i == len(callers)-1)
		}
	}
	if w.best == unreachable && (s.anytime || !w.accountsFor(loc, callers)) {
		return farCost
	}
	return w.best
}

func callBefore(returnAddress program.Location) program.Location {
	returnAddress.Addr--
	return returnAddress
}

// accountsFor reports whether the graph and a stack show all that the program may do next. They do not
// if the stack passes through a plug-in or a signal handler, or is that of a thread other than the first.
func (w *walk) accountsFor(loc program.Location, callers []program.Location) bool {
	inner := cfg.NoBlock
	for i := range 1 + len(callers) {
		if i > 0 {
			loc = callBefore(callers[i-1])
		}
		b := w.graph.BlockAt(loc)
		switch {
		case w.outermost(b):
			return true
		case b != cfg.NoBlock:
		case loc.Module == nil || !loc.Module.Runtime() && !loc.Module.InPLT(loc.Addr):
			return false
		case inner != cfg.NoBlock:
			if _, handler := slices.BinarySearch(w.graph.Anytime, w.graph.FunctionOf(inner).Entry); handler {
				return false
			}
		}
		inner = b
	}
	return inner != cfg.NoBlock
}

// outermost reports whether a block is in main, which only the start-up code calls.
func (w *walk) outermost(b cfg.BlockID) bool {
	main := w.graph.Main
	return b != cfg.NoBlock && w.graph.FunctionOf(b).Entry == main && len(w.graph.Callers(main)) == 1 && !w.graph.IsAddressTaken(main)
}

// returnTo leaves the inner frames for the one whose call ends the block.
func (w *walk) returnTo(call cfg.BlockID, fromRuntime, last bool) {
	block := &w.graph.Blocks[call]
	returned, thrown := w.returned, w.thrown
	w.returned = unreachable
	if !block.Is(cfg.Call) { // a signal interrupted the frame here
		w.resume(call, min(returned, thrown), last)
		return
	}
	// The runtime may call back again. It may have been entered by a tail call, which left no frame.
	if fromRuntime && (block.Is(cfg.Callback) || len(w.graph.Callees(call)) > 0) {
		w.best = min(w.best, returned+w.stage.down[call])
	}
	if block.Is(cfg.Resumes) {
		w.resume(call+1, returned, last)
	}
	for _, handler := range w.graph.Handlers(call) {
		w.resume(handler, thrown, last)
	}
	if last && block.Is(cfg.Throws) {
		w.best = min(w.best, thrown+w.stage.anywhere[call])
	}
}

// resume goes on at a block of the current frame, which took cost to get to.
func (w *walk) resume(b cfg.BlockID, cost float32, last bool) {
	if last {
		w.best = min(w.best, cost+w.stage.anywhere[b])
	}
	w.best = min(w.best, cost+w.stage.down[b])
	w.returned = min(w.returned, cost+w.toReturn[b])
	if w.graph.Blocks[b].Is(cfg.Unwinds) {
		w.thrown = min(w.thrown, cost+branchCost)
	}
}
