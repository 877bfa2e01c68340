package semantics

import (
	"cmp"
	"encoding/binary"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// thread is the symbolic state of one guest thread.
type thread struct {
	registers
	// frames holds the watched calls, innermost last.
	frames []frame
	// muted is set inside a function whose work on symbolic data is skipped.
	muted bool
}

// frame is a call whose return the tracer waits for. The slot of its return address is marked
// as if symbolic, so translated code stops at the return without a breakpoint. It also stops
// where an exception lands in the caller, since the unwinder leaves through that same slot.
type frame struct {
	slot, returnTo uint64
	// parked holds the caller's symbolic registers, so that the callee can run translated.
	parked []parkedRegister
	mutes  bool
	// returned, if set, runs after a normal return.
	returned func()
}

type parkedRegister struct {
	number  int // in a regSet
	general *expr.Term
	vector  *vector
}

const slotSize = 8

// watch returns the frame of the function that is about to start.
func (t *Tracer) watch() *frame {
	th, slot := t.thread, t.cpu.GPR[x86.RSP]
	if n := len(th.frames); n == 0 || th.frames[n-1].slot != slot {
		th.frames = append(th.frames, frame{slot: slot, returnTo: t.peek(slot)})
		t.memory.chunk(slot)[0] = cell{}
		t.memory.mark(slot, 1)
	}
	return &th.frames[len(th.frames)-1]
}

// peek reads a pointer from guest memory, or gives 0.
func (t *Tracer) peek(addr uint64) uint64 {
	if data, ok := t.m.Memory().Readable(addr, 8); ok {
		return binary.LittleEndian.Uint64(data)
	}
	return 0
}

// park sets aside what the caller needs after a call that has just been made.
func (t *Tracer) park(call *instruction) {
	th := t.thread
	if th.symbolic == 0 {
		return
	}
	passed, needed := t.code.crossing(call)
	// These are not parked, or a result that happened to have the same value would get the old term.
	const usualResults = rax | xmm0
	if kept := th.symbolic & needed &^ usualResults; kept != 0 {
		f := t.watch()
		for n := range kept.members() {
			p := parkedRegister{number: n}
			if n < firstVector {
				p.general = th.general[n]
			} else {
				p.vector = new(th.vectors[n-firstVector])
			}
			f.parked = append(f.parked, p)
		}
	}
	th.symbolic &= passed | needed&usualResults
}

// keepWatching restores the mark of a watched slot that has been written.
func (t *Tracer) keepWatching(addr uint64) {
	_, watched := slices.BinarySearchFunc(t.thread.frames, addr, func(f frame, addr uint64) int { return cmp.Compare(addr, f.slot) })
	if watched {
		t.memory.chunk(addr)[0] = cell{}
		t.memory.mark(addr, 1)
	}
}

// unwind ends the frames that the stack pointer has left.
func (t *Tracer) unwind() {
	th, sp := t.thread, t.cpu.GPR[x86.RSP]
	for n := len(th.frames) - 1; n >= 0 && th.frames[n].slot < sp; n-- {
		f := th.frames[n]
		th.frames = th.frames[:n]
		t.memory.erase(f.slot, 1)
		th.muted = th.muted && !f.mutes
		if sp != f.slot+slotSize {
			continue // left by longjmp or an exception
		}
		t.unpark(f.parked)
		if f.returned != nil && t.cpu.RIP == f.returnTo {
			f.returned()
		}
	}
}

func (t *Tracer) unpark(parked []parkedRegister) {
	th := t.thread
	for _, p := range parked {
		if th.symbolic&resultRegs&(1<<p.number) != 0 {
			continue
		}
		if p.vector != nil {
			th.setVector(p.number-firstVector, p.vector[:])
		} else {
			th.setGeneral(x86.GPR(p.number), p.general)
		}
		// The callee was free to change a register that only looked live.
		th.symbolic &^= th.disagreeing(t.cpu, 1<<p.number)
	}
}
