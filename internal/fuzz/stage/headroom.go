package stage

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/expr"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
	"symfuzz/internal/x86"
)

var headroom = technique.New("headroom")

const (
	// headroomDelay is the work before the machine is started. Most targets that are reached fall sooner.
	headroomDelay = 500 * time.Millisecond
	// headroomShare keeps up with the corpus once its first burst of growth is over.
	headroomShare = 0.05
	// A measuring run takes about headroomSlowdown times a plain one, and stopWork for each stop.
	headroomSlowdown, stopWork = 3, 300 * time.Nanosecond
	// maxAccesses bounds a site's watched instructions. Among more, one is always at an edge, and rightly so.
	maxAccesses = 32
	// A run ends after maxStops, since a site may lie in a hot loop, or once it loops for long without one.
	maxStops, headroomLoopLimit = 1 << 13, 1 << 22
	// The callers that a report names are looked for among stackDepth frames, and contextDepth frames tell callers apart, as they do findings.
	stackDepth, contextDepth = 16, 3
)

// Headroom measures how near to the end of an object the entries that reach a target come there. Once every
// input reaches a site, distance says nothing more, and this is what tells the promising ones apart.
// Workers take turns with its one machine.
type Headroom struct {
	Config vm.Config
	Focus  *distance.Focus
	Fail   func(error)

	mu       sync.Mutex
	measured int // entries
	machine  *vm.Machine
	watched  map[uint64][]int // the targets that each instruction belongs to
}

// Stage returns a worker's stage.
func (h *Headroom) Stage(x *fuzz.Executor) fuzz.Stage {
	return fuzz.Stage{Technique: headroom, Share: headroomShare, Run: func(context.Context, time.Duration) {
		if x.TotalWork() < headroomDelay || !h.mu.TryLock() {
			return
		}
		defer h.mu.Unlock()
		for _, e := range x.Corpus.Entries()[h.measured:] {
			h.measured++
			if slices.ContainsFunc(e.Progress, func(p corpus.TargetStage) bool {
				return p.Stage >= len(x.Targets[p.Target].Sites) && h.Focus.Weight(p.Target) > 0
			}) && h.start(x.Targets, e.Input()) {
				byTarget, stops := h.measure(e.Input(), x.Targets)
				x.Corpus.SetHeadroom(e, byTarget)
				x.Work += headroomSlowdown*e.Cost + stopWork*time.Duration(stops)
				return
			}
		}
	}}
}

// Close releases the machine.
func (h *Headroom) Close() {
	if h.machine != nil {
		h.machine.Close()
	}
}

// start reports whether the machine runs. It does not if the targets have no access worth watching.
func (h *Headroom) start(targets []target.Target, input []byte) bool {
	if h.watched != nil {
		return h.machine != nil
	}
	h.watched = map[uint64][]int{}
	for i := range targets {
		for _, at := range Accesses(targets[i : i+1]) {
			if h.machine == nil {
				var err error
				if h.machine, err = vm.New(h.Config); err != nil {
					h.Fail(err)
					return false
				}
				h.machine.SetLoopLimit(headroomLoopLimit)
				h.machine.Load(input)
				h.machine.SetDirtyHeap(true) // a way to the edge that leans on unset memory leads only to fragile findings
			}
			if addr, ok := h.machine.Address(at); ok {
				h.watched[addr] = append(h.watched[addr], i)
				h.machine.SetBreakpoint(addr)
			}
		}
	}
	return h.machine != nil
}

// indirectAccesses returns a site's instructions whose address is computed, or none if they are too many.
func indirectAccesses(site *target.Site) (accesses []program.Location) {
	for _, code := range site.Code {
		for inst := range site.Module.Instructions(code) {
			operand, _ := inst.Memory()
			if base, _, _, ok := x86.Locate(operand.Base); inst.Access() != x86.NoAccess && (ok && base != x86.RSP || operand.Index != 0) {
				accesses = append(accesses, program.Location{Module: site.Module, Addr: inst.Addr})
			}
			if len(accesses) > maxAccesses {
				return nil
			}
		}
	}
	return accesses
}

func (h *Headroom) measure(input []byte, targets []target.Target) (byTarget map[int]corpus.Headroom, stops int) {
	byTarget = map[int]corpus.Headroom{}
	counted, frames := map[[3]uint64]bool{}, make([]program.Location, 0, 1+stackDepth)
	for h.machine.Start(input); stops < maxStops && h.machine.Resume().Kind != vm.Ended; stops++ {
		for _, i := range h.watched[h.machine.Regs().RIP] {
			bytes := h.bytesLeft()
			least, known := byTarget[i]
			if bytes == math.MaxUint64 || known && bytes > least.Bytes {
				continue
			}
			stack, callers := h.machine.Stack(frames), uint64(0)
			for _, caller := range stack[1:min(len(stack), 1+contextDepth)] {
				callers = expr.Mix(callers, caller.Addr)
			}
			key := [3]uint64{uint64(i), bytes, callers}
			if counted[key] || len(targets[i].Callers) > 0 && !targets[i].ExposedBy(stack) {
				continue
			}
			if counted[key] = true; bytes != least.Bytes {
				least.Context = 0
			}
			byTarget[i] = corpus.Headroom{Bytes: bytes, Context: least.Context + callers}
		}
	}
	return byTarget, stops
}

// bytesLeft returns what the instruction about to run leaves of its heap object or its array, or the greatest number if it has none.
func (h *Headroom) bytesLeft() uint64 {
	inst, err := h.machine.Inst()
	if err != nil {
		return math.MaxUint64
	}
	addr := inst.Address(h.machine.Regs())
	end := addr + uint64(inst.MemBytes)
	if o, ok := h.machine.Object(addr); ok && !o.Freed && o.Addr <= addr && end <= o.Addr+o.Size {
		return o.Addr + o.Size - end
	}
	// A scalar or a structure's last member is always at the edge, and rightly so.
	if bounds, ok := h.machine.Variable(addr); ok && end <= bounds.End && h.machine.InArray(addr) {
		return bounds.End - end
	}
	return math.MaxUint64
}
