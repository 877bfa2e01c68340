package vm

import (
	"errors"
	"math/bits"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/heap"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// allocator holds the C library's allocation functions.
var allocator = map[string]func(m *Machine, a, b, c uint64) uint64{
	"malloc":             func(m *Machine, size, _, _ uint64) uint64 { return m.malloc(size, heap.Alignment) },
	"calloc":             (*Machine).calloc,
	"realloc":            (*Machine).realloc,
	"free":               (*Machine).free,
	"memalign":           (*Machine).memalign,
	"aligned_alloc":      (*Machine).memalign,
	"posix_memalign":     (*Machine).posixMemalign,
	"valloc":             func(m *Machine, size, _, _ uint64) uint64 { return m.malloc(size, mem.PageSize) },
	"pvalloc":            func(m *Machine, size, _, _ uint64) uint64 { return m.malloc(max(size, mem.PageUp(size)), mem.PageSize) },
	"malloc_usable_size": (*Machine).usableSize,
}

// impossibleSize is more than a native address space holds. Only from here on is NULL
// the true answer: for less, a native malloc might have worked, so a refusal ends the run.
const impossibleSize = 1 << 47

// AddressSanitizer fills this much of a new object with this byte.
const dirtSize, dirt = 4096, 0xbe

// SetDirtyHeap makes an Exact machine's later runs get new objects filled as AddressSanitizer does, not with zeroes.
func (m *Machine) SetDirtyHeap(on bool) { m.dirtyHeap = on }

// SetDirtyStack makes the same bytes replace what start-up has left below the stack's innermost frame.
func (m *Machine) SetDirtyStack(on bool) { m.dirtyStack = on }

func (m *Machine) soil(addr, size uint64) {
	data, _ := m.space.Writable(addr, size)
	for i := range data {
		data[i] = dirt
	}
}

// soilStack leaves any stack but the main one alone, since its extent is unknown.
func (m *Machine) soilStack() {
	const redZone, size = 128, 64 << 10
	if start := m.regs.GPR[x86.RSP] - redZone - size; isMainStack(start) {
		m.soil(start, size)
	}
}

func (m *Machine) malloc(size, align uint64) uint64 { return m.allocate(size, align, 0) }

// allocate leaves the first bytes for the caller to fill.
func (m *Machine) allocate(size, align, filled uint64) uint64 {
	if m.returnsNull(size) {
		if m.errnoLocation != 0 {
			m.regs.RIP = m.stubs
		}
		return m.errnoLocation
	}
	addr, err := m.heap.Alloc(size, align, filled)
	if err != nil {
		m.refuseAllocation(size)
		return 0
	}
	m.charge(allocationCost(size))
	m.noteAllocation(addr)
	m.declareDefined(addr, size, false)
	if m.dirtyHeap {
		m.soil(addr, min(size, dirtSize))
	}
	return addr
}

func (m *Machine) calloc(count, size, _ uint64) uint64 {
	overflow, total := bits.Mul64(count, size)
	if overflow != 0 {
		total = impossibleSize
	}
	dirty := m.dirtyHeap
	m.dirtyHeap = false
	addr := m.malloc(total, heap.Alignment)
	m.dirtyHeap = dirty
	return addr
}

func (m *Machine) memalign(align, size, _ uint64) uint64 {
	align = min(max(align, heap.Alignment), impossibleSize)
	return m.malloc(size, 1<<bits.Len64(align-1))
}

func (m *Machine) posixMemalign(result, align, size uint64) uint64 {
	switch {
	case align < 8 || align&(align-1) != 0:
		return uint64(unix.EINVAL)
	case m.returnsNull(size):
		return uint64(unix.ENOMEM)
	}
	m.store(result, 8, m.memalign(align, size, 0), m.inCall())
	return 0
}

func (m *Machine) realloc(addr, size, _ uint64) uint64 {
	if addr == 0 {
		return m.malloc(size, heap.Alignment)
	}
	old, err := m.heap.Lookup(addr)
	if err != nil || size == 0 {
		return m.free(addr, 0, 0)
	}
	// The object always moves, so that a stale pointer to it is caught.
	kept := min(size, old.Size)
	moved := m.allocate(size, heap.Alignment, kept)
	if m.ended || size >= impossibleSize {
		return moved
	}
	from, _ := m.space.Readable(addr, kept)
	to, _ := m.space.Writable(moved, kept)
	copy(to, from)
	if kept > heap.ShortcutSize {
		m.charge(kept / bytesPerNanosecond)
	}
	m.free(addr, 0, 0)
	return moved
}

func (m *Machine) free(addr, _, _ uint64) uint64 {
	m.release(addr, heap.ByMalloc, 0)
	return 0
}

// release frees an object. The size is that of a sized delete, or 0.
func (m *Machine) release(addr uint64, family heap.Family, size uint64) {
	if addr == 0 {
		return
	}
	m.checkFamily(addr, family, size)
	switch _, err := m.heap.Free(addr); {
	case err == nil:
		m.noteFree(addr)
	case errors.Is(err, heap.ErrDoubleFree):
		m.report(Error{Kind: DoubleFree, Addr: addr}, m.inCall())
	case errors.Is(err, heap.ErrBadFree):
		m.report(Error{Kind: BadFree, Addr: addr}, m.inCall())
	default:
		m.fail(err)
	}
}

func (m *Machine) usableSize(addr, _, _ uint64) uint64 {
	if o, err := m.heap.Lookup(addr); err == nil {
		return o.Size
	}
	return 0
}
