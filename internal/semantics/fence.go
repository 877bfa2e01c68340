package semantics

import (
	"slices"

	"symfuzz/internal/x86"
)

const (
	// planAfter is how many instructions are interpreted for nothing before a fence is
	// considered, which costs about as much as they did.
	planAfter = 256
	// changeAfter is how many instructions interpreted, or stops made, for nothing justify
	// changing breakpoints. They cost about as much as the translations that it discards.
	changeAfter = 32768
	// fenceArea bounds the instructions inside a fence.
	fenceArea = 1024
)

// fence lets a long concrete loop run translated while a register holds a symbolic value for
// later. Breakpoints, its posts, stand on every way from the loop to a use of such a register.
// Posts stay for later runs, until they have been in the way too often.
type fence struct {
	guards regSet
	inside map[uint64]bool
}

// shelters reports whether translated code may run from addr with these registers symbolic.
func (f *fence) shelters(addr uint64, symbolic regSet) bool {
	return symbolic&^f.guards == 0 && f.inside[addr]
}

// idleAt counts an instruction that is interpreted for nothing, and puts a fence around it when that pays.
func (t *Tracer) idleAt(addr uint64) {
	if t.idle++; t.idle < planAfter || t.idle&(t.idle-1) != 0 {
		return
	}
	f, posts := t.planFence(addr)
	isNew := func(post uint64) bool { return t.stops[post]&stopForFence == 0 }
	if len(f.inside) == 0 || t.idle < changeAfter && slices.ContainsFunc(posts, isNew) {
		return
	}
	for _, post := range posts {
		t.setStop(post, stopForFence, true)
	}
	t.fence, t.idle, t.needlessStops = f, 0, 0
}

func (t *Tracer) planFence(start uint64) (f fence, posts []uint64) {
	f = fence{t.thread.symbolic, map[uint64]bool{}}
	seen := map[uint64]bool{}
	for queue := []uint64{start}; len(queue) > 0; queue = queue[1:] {
		addr := queue[0]
		if seen[addr] {
			continue
		}
		seen[addr] = true
		if next := f.successors(t.code.at(addr)); next != nil && len(f.inside) < fenceArea {
			f.inside[addr] = true
			queue = append(queue, next...)
		} else {
			posts = append(posts, addr)
		}
	}
	return f, posts
}

// successors returns where an instruction leads, or nil if it has to be interpreted.
func (f *fence) successors(i *instruction) []uint64 {
	if i == nil || (i.uses|i.defs)&f.guards != 0 {
		return nil
	}
	switch i.Flow() {
	case x86.FlowNext:
		return []uint64{i.Next()}
	case x86.FlowBranch:
		return []uint64{i.Next(), i.Target()}
	case x86.FlowJump:
		return []uint64{i.Target()}
	}
	return nil
}

// stoppedNeedlessly counts a stop at a post with no register to guard.
func (t *Tracer) stoppedNeedlessly() {
	if t.needlessStops++; t.needlessStops < changeAfter {
		return
	}
	for addr := range t.stops {
		t.setStop(addr, stopForFence, false)
	}
	t.fence, t.needlessStops = fence{}, 0
}
