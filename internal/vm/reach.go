package vm

import (
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// pointerSize is also the alignment at which pointers are looked for.
const pointerSize = 8

// reachability is what a scan has found of an object.
type reachability uint8

const (
	unreached reachability = iota
	indirect               // only lost objects point to it
	reached
)

// marker is the marking half of a conservative garbage collector. Its storage serves run after run.
type marker struct {
	space   *mem.Space
	objects []heap.Object // the live ones, in order of address
	states  []reachability
	pending []int // reached, and not yet scanned
	spans   []mem.Span
	found   tally  // the objects reached
	scanned uint64 // bytes
}

func (k *marker) begin(space *mem.Space, h *heap.Heap) {
	k.space, k.objects, k.scanned = space, h.Live(k.objects[:0]), 0
	k.states = append(k.states[:0], make([]reachability, len(k.objects))...)
}

// objectAt returns the index of the object that a word points into.
func (k *marker) objectAt(word uint64) (int, bool) {
	i := sort.Search(len(k.objects), func(i int) bool { return k.objects[i].Addr > word }) - 1
	if i < 0 {
		return 0, false
	}
	o := k.objects[i]
	if o.Size == pointerSize && word == o.Addr+o.Size {
		count, _ := k.space.Load64(o.Addr)
		return i, count == 0 // new T[0] returns the address after its count
	}
	return i, word == o.Addr || o.Contains(word)
}

// pointers yields the index of the object that each word of some bytes points into.
func (k *marker) pointers(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		if len(k.objects) == 0 {
			return
		}
		first, last := k.objects[0], k.objects[len(k.objects)-1]
		extent := last.Addr + last.Size - first.Addr
		k.scanned += uint64(len(data))
		for rest := data; len(rest) >= pointerSize; rest = rest[pointerSize:] {
			if word := binary.LittleEndian.Uint64(rest); word-first.Addr <= extent {
				if i, ok := k.objectAt(word); ok && !yield(i) {
					return
				}
			}
		}
	}
}

// bytes returns the aligned words of a range, or none if it cannot be read.
func (k *marker) bytes(start, end uint64) []byte {
	start = min((start+pointerSize-1)&^(pointerSize-1), end)
	data, _ := k.space.Readable(start, end-start)
	return data
}

func (k *marker) contents(i int) []byte {
	return k.bytes(k.objects[i].Addr, k.objects[i].Addr+k.objects[i].Size)
}

func (k *marker) reach(i int) {
	if k.states[i] != reached {
		k.states[i], k.pending = reached, append(k.pending, i)
		k.found.add(k.objects[i])
	}
}

func (k *marker) scan(data []byte) {
	for i := range k.pointers(data) {
		k.reach(i)
	}
}

// scanObject reaches what an object points to, and counts the object itself as done.
func (k *marker) scanObject(i int) {
	k.states[i] = reached
	k.scan(k.contents(i))
}

func (k *marker) scanRegister(word uint64) {
	if i, ok := k.objectAt(word); ok {
		k.reach(i)
	}
}

// flood reaches all that the reached objects lead to.
func (k *marker) flood() {
	for len(k.pending) > 0 {
		i := k.pending[len(k.pending)-1]
		k.pending = k.pending[:len(k.pending)-1]
		k.scanObject(i)
	}
}

// markIndirect tells apart the lost objects that another lost object points to.
func (k *marker) markIndirect() {
	for holder, state := range k.states {
		if state == reached {
			continue
		}
		for i := range k.pointers(k.contents(holder)) {
			if i != holder && k.states[i] == unreached {
				k.states[i] = indirect
			}
		}
	}
}

// preservedRegs hold the values that a caller still has after a call.
var preservedRegs = []x86.GPR{x86.RBX, x86.RSP, x86.RBP, x86.R12, x86.R13, x86.R14, x86.R15}

// markRoots reaches what the program can still get at, given the running thread's registers at a call. The roots are the
// registers, and all writable memory but the heap and the dead part of each stack. LeakSanitizer leaves out
// memory from mmap, and so reports objects that a program's own pools point to.
func (m *Machine) markRoots(running *x86.Regs) {
	k := &m.marks
	tops := []uint64{running.GPR[x86.RSP]}
	for _, r := range preservedRegs {
		k.scanRegister(running.GPR[r])
	}
	for regs := range m.kernel.Suspended() {
		tops = append(tops, regs.GPR[x86.RSP]-program.RedZone)
		k.scan(regs.FPU[:])
		for _, word := range regs.GPR {
			k.scanRegister(word)
		}
	}
	k.spans = m.space.WritableSpans(k.spans[:0])
	for _, span := range k.spans {
		if !m.heap.Owns(span.Addr) && (m.asan == nil || !m.asan.Stack.Holds(span.Addr)) {
			k.scan(k.bytes(m.liveStart(span, tops), span.Addr+span.Size))
		}
	}
	if m.asan != nil {
		for frame := range m.asan.LiveFrames() {
			k.scan(k.bytes(frame.Addr, frame.Addr+frame.Size))
		}
		for _, pointer := range m.asan.Ignored {
			k.scanRegister(pointer)
		}
	}
	// A static C library allocates before it protects its variables.
	if p := m.program; len(p.Libraries) == 0 {
		if i := slices.IndexFunc(m.mappings, func(in mapping) bool { return in.module == p.Main }); i >= 0 {
			relro, bias := p.Main.Relro(), m.mappings[i].bias
			k.scan(k.bytes(relro.Start+bias, relro.End+bias))
		}
	}
	k.flood()
}

// liveStart returns where the part of a span begins that is in use, given the top of each thread's stack.
func (m *Machine) liveStart(span mem.Span, tops []uint64) uint64 {
	end := span.Addr + span.Size
	below, isMapped := m.space.Perm(span.Addr - 1)
	if hasGuardPage := isMapped && below == 0; !hasGuardPage && end != mem.StackTop {
		return span.Addr // a stack in here may have variables below it
	}
	start := end
	for _, top := range tops {
		if top >= span.Addr {
			start = min(start, top)
		}
	}
	if start < end {
		return start
	}
	// The C library keeps the stack of a thread that has ended, with the calls that started it still under way.
	if slot, _, found := m.space.NextMirror(span.Addr, end); found && m.isThreadStart(slot) {
		return slot
	}
	return span.Addr
}

// isThreadStart reports whether a return address is the only one of its stack, and was pushed by the C library.
func (m *Machine) isThreadStart(slot uint64) bool {
	callers := slices.Collect(m.cpu.Frames(slot))
	if len(callers) != 1 {
		return false
	}
	in := m.mappingAt(callers[0].Return)
	return in != nil && m.holdsLibc(in.module)
}
