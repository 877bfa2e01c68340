package vm

import (
	"bytes"
	"encoding/binary"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/vm/pool"
	"symfuzz/internal/x86"
)

// This file answers the client requests of valgrind.h and memcheck.h, with which a program's own allocator describes itself.

// requestPreamble rotates RDI by 3, 13, 61 and 51 bits. With xchg rbx, rbx after it, RAX points to a request and five arguments.
var requestPreamble = []byte("\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33")

// The requests, by their names without VG_USERREQ__.
const (
	runningOnValgrind    = 0x1001
	malloclikeBlock      = 0x1301
	freelikeBlock        = 0x1302
	createMempool        = 0x1303
	destroyMempool       = 0x1304
	mempoolAlloc         = 0x1305
	mempoolFree          = 0x1306
	mempoolTrim          = 0x1307
	moveMempool          = 0x1308
	mempoolChange        = 0x1309
	mempoolExists        = 0x130a
	resizeInPlaceBlock   = 0x130b
	changeErrDisablement = 0x1801

	memcheckBase                     = 'M'<<24 | 'C'<<16
	makeMemNoAccess                  = memcheckBase + 0
	makeMemUndefined                 = memcheckBase + 1
	makeMemDefined                   = memcheckBase + 2
	makeMemDefinedIfAddressable      = memcheckBase + 11
	disableAddrErrorReportingInRange = memcheckBase + 14
)

// annotations is what the program has said of its memory.
type annotations struct {
	pools pool.Registry
	// muted counts the requests to disable errors that have not been undone.
	muted, savedMuted int
}

func (a *annotations) snapshot() { a.pools.Snapshot(); a.savedMuted = a.muted }
func (a *annotations) restore()  { a.pools.Restore(); a.muted = a.savedMuted }

// clientRequest carries out the xchg rbx, rbx at an address. RDX keeps the program's default unless the request has an answer.
func (m *Machine) clientRequest(pc uint64) {
	gpr := &m.regs.GPR
	before, _ := m.space.Readable(pc-uint64(len(requestPreamble)), uint64(len(requestPreamble)))
	var request struct{ Code, A, B, C, D uint64 }
	data, _ := m.space.Readable(gpr[x86.RAX], uint64(binary.Size(request)))
	if _, err := binary.Decode(data, binary.LittleEndian, &request); err != nil || !bytes.Equal(before, requestPreamble) {
		return
	}
	pools, memory := &m.annotations.pools, (*annotatedMemory)(m)
	a, b, c, d := request.A, request.B, request.C, request.D
	wasFree := false
	switch request.Code {
	case runningOnValgrind:
		gpr[x86.RDX] = 1
	case makeMemNoAccess:
		memory.Forbid(a, b)
	case makeMemUndefined, makeMemDefined:
		memory.Allow(a, b, request.Code == makeMemDefined)
	case makeMemDefinedIfAddressable:
		m.declareDefined(a, b, true)
	case disableAddrErrorReportingInRange:
		m.space.ClearShadow(a, b, mem.NoAccess)
	case changeErrDisablement:
		m.annotations.muted += int(int32(a))
	case malloclikeBlock:
		pools.Malloc(memory, a, b, c, d != 0)
	case resizeInPlaceBlock:
		pools.Resize(memory, a, b, c, d)
	case freelikeBlock:
		wasFree = pools.Free(memory, pool.Blocks, a)
	case createMempool:
		pools.Create(a, b, c != 0, d)
	case destroyMempool:
		pools.Destroy(memory, a)
	case mempoolAlloc:
		pools.Alloc(memory, a, b, c)
	case mempoolFree:
		wasFree, a = pools.Free(memory, a, b), b
	case mempoolTrim:
		pools.Trim(memory, a, b, c)
	case moveMempool:
		pools.Move(a, b)
	case mempoolChange:
		pools.Change(a, b, c, d)
	case mempoolExists:
		if gpr[x86.RDX] = 0; pools.Exists(a) {
			gpr[x86.RDX] = 1
		}
	}
	if wasFree {
		m.reportInPool(Error{Kind: DoubleFree, Addr: a}, origin{pc: pc})
	}
}

// annotatedMemory is the machine as the pools see it.
type annotatedMemory Machine

// annotatable returns how much of a range may be annotated: what the program can access, and has been given.
func (m *Machine) annotatable(addr, size uint64) uint64 {
	if end, found := m.firstInaccessible(access{addr: addr, size: size}); found {
		size = end - addr
	}
	if m.heap.Unallocated(addr, size) {
		return 0
	}
	return size
}

// Forbid leaves out the main stack, where Valgrind forgets it when the frame is dropped.
func (a *annotatedMemory) Forbid(addr, size uint64) {
	m := (*Machine)(a)
	if size = m.annotatable(addr, size); size > 0 && addr < mem.StackTop-mem.StackSize {
		m.cpu.ExpectNarrowRedzones()
		m.space.SetShadow(addr, size, mem.NoAccess)
		m.charge(size / bytesPerNanosecond)
	}
}

func (a *annotatedMemory) Allow(addr, size uint64, defined bool) {
	m := (*Machine)(a)
	size = m.annotatable(addr, size)
	m.space.ClearShadow(addr, size, mem.Poisoned)
	m.declareDefined(addr, size, defined)
	m.charge(size / bytesPerNanosecond)
}

// checkAnnotated judges an access whose first bad byte only the program has forbidden.
func (m *Machine) checkAnnotated(a access, bad uint64, from origin) {
	if _, onStack := m.ReturnSlot(bad); onStack {
		m.space.ClearShadow(a.addr, a.size, mem.NoAccess) // it was forbidden in an earlier frame, or before it became a stack
		return
	}
	// Like Memcheck, allow an aligned load of which a part is addressable.
	partial := from.inst != nil && !a.write && a.size >= 4 && a.addr%a.size == 0 && bad > a.addr
	if !partial && m.annotations.muted <= 0 {
		m.reportInPool(Error{Kind: UseAfterPoison, Write: a.write, Addr: bad, Size: a.size}, from)
	}
}

// reportInPool blames the pool's block, if one is near, and not the memory that the pool was carved from.
func (m *Machine) reportInPool(e Error, from origin) {
	block, known := m.annotations.pools.Nearest(e.Addr)
	switch {
	case !known:
		e.Detail = "the program has told Valgrind that this memory may not be accessed"
	case e.Kind == DoubleFree:
	case block.Freed:
		e.Kind = HeapUseAfterFree
	default:
		e.Kind = HeapBufferOverflow
	}
	n := len(m.result.Errors)
	if m.report(e, from); known && len(m.result.Errors) > n {
		m.result.Errors[n].Object = &Object{Addr: block.Addr, Size: block.Size, Freed: block.Freed}
		m.result.Errors[n].Detail = "the object is from the program's own allocator, which describes it to Valgrind"
	}
}
