package asan

import (
	"iter"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// FakeStack holds the frames of instrumented functions, so that one stays poisoned for a while after its function has
// returned. Each class of size has a ring of frames, which all threads share. A function whose turn falls on a frame
// that is still in use stays on the real stack. All its state is guest memory, and its routines are guest code.
type FakeStack struct{ base uint64 }

const (
	// Classes is the number of sizes of frame, each twice the one before.
	Classes = 11
	// leastFrameBits gives the smallest of them.
	leastFrameBits = 6
	leastFrame     = 1 << leastFrameBits
	largestFrame   = leastFrame << (Classes - 1)
	// A longer ring keeps a frame poisoned for longer, and leaves more pages to restore after a run.
	longRing, shortRing, longRingClasses = 128, 32, 5
)

func frameSize(class int) uint64 { return leastFrame << class }

func ringLength(class int) uint64 {
	if class < longRingClasses {
		return longRing
	}
	return shortRing
}

// ring returns the first frame of a class. The largest come first, which aligns each frame to its size.
func (f FakeStack) ring(class int) uint64 {
	addr := f.base
	for larger := class + 1; larger < Classes; larger++ {
		addr += ringLength(larger) * frameSize(larger)
	}
	return addr
}

// After the rings, each class has a byte for each frame that is set while it is in use, and then the number of the latest.
func (f FakeStack) inUse(class int) uint64  { return f.ring(-1) + uint64(class)*(longRing+wordSize) }
func (f FakeStack) latest(class int) uint64 { return f.inUse(class) + longRing }

func mapFakeStack(space *mem.Space) (FakeStack, error) {
	size := mem.PageUp(FakeStack{}.inUse(Classes))
	reserved := largestFrame + size + mem.PageSize // to align it, and to keep it apart from other writable memory
	addr, _ := space.FindFree(reserved)
	if err := space.Map(addr, reserved, 0); err != nil {
		return FakeStack{}, err
	}
	f := FakeStack{(addr + largestFrame) &^ (largestFrame - 1)}
	return f, space.Protect(f.base, size, mem.Read|mem.Write)
}

// Holds reports whether an address lies in a frame, whether or not that is in use.
func (f FakeStack) Holds(addr uint64) bool { return f.base <= addr && addr < f.ring(-1) }

func (f FakeStack) frameAt(addr uint64) (uint64, bool) {
	for class := range Classes {
		if f.Holds(addr) && addr >= f.ring(class) {
			return addr &^ (frameSize(class) - 1), true
		}
	}
	return 0, false
}

// LiveFrames yields the fake stack's frames that are in use.
func (r *Runtime) LiveFrames() iter.Seq[mem.Span] {
	return func(yield func(mem.Span) bool) {
		for class := range Classes {
			flags, _ := r.Readable(r.Stack.inUse(class), ringLength(class))
			for i, flag := range flags {
				if size := frameSize(class); flag != 0 && !yield(mem.Span{Addr: r.Stack.ring(class) + uint64(i)*size, Size: size}) {
					return
				}
			}
		}
	}
}

// flagOf is the last word of a frame, through which compiled code gives the frame up.
func flagOf(frame x86.GPR, class int) jit.Operand {
	return jit.At(frame, int32(frameSize(class)-wordSize))
}

// Malloc is the listing of __asan_stack_malloc_N. No thread is preempted before a loop, so it needs no lock.
func (f FakeStack) Malloc(a *jit.Assembler, class int) {
	latest := jit.AtAddress(f.latest(class))
	a.Load(4, x86.RCX, latest)
	a.Inc(4, jit.Reg(x86.RCX))
	a.ALUImm(jit.And, 4, jit.Reg(x86.RCX), int32(ringLength(class)-1))
	a.Store(4, latest, x86.RCX)
	a.Lea(4, x86.RDX, jit.At(x86.RCX, int32(f.inUse(class))))
	a.Xor(4, jit.Reg(x86.RAX), x86.RAX)
	a.ALUImm(jit.Cmp, 1, jit.At(x86.RDX, 0), 0)
	a.Unless(x86.CondNE, func() {
		a.StoreImm(1, jit.At(x86.RDX, 0), 1)
		a.Shl(4, jit.Reg(x86.RCX), byte(leastFrameBits+class))
		a.Lea(4, x86.RAX, jit.At(x86.RCX, int32(f.ring(class))))
		a.Store(8, flagOf(x86.RAX, class), x86.RDX)
		a.Xor(4, jit.Reg(x86.RDX), x86.RDX)
		paint(a, x86.RAX, x86.RDI, x86.RDX)
	})
	a.Ret()
}

// Free is the listing of __asan_stack_free_N, which compilers inline for the small classes.
func (f FakeStack) Free(a *jit.Assembler, class int) {
	const everyByte = 0x0101010101010101
	a.LoadImm64(x86.RDX, afterReturn*everyByte)
	paint(a, x86.RDI, x86.RSI, x86.RDX)
	a.Load(8, x86.RDX, flagOf(x86.RDI, class))
	a.StoreImm(1, jit.At(x86.RDX, 0), 0)
	a.Ret()
}

// paint fills the shadow of a frame with a word. It clobbers the size and RCX.
func paint(a *jit.Assembler, frame, size, word x86.GPR) {
	a.Load(4, x86.RCX, jit.Reg(frame))
	a.Shr(4, jit.Reg(x86.RCX), jit.GranuleShift)
	a.While(x86.CondA, func() {
		a.Store(8, jit.At(x86.RCX, mem.ASanOffset), word)
		a.ALUImm(jit.Add, 4, jit.Reg(x86.RCX), wordSize)
		a.ALUImm(jit.Sub, 4, jit.Reg(size), wordSize*granule)
	})
}
