package heap

import (
	"unsafe"

	"symfuzz/internal/vm/mem"
)

// ShortcutSize is the largest object that the shortcuts allocate or free.
const ShortcutSize = 1024

// Shortcuts holds, by function, the routines in shortcut_amd64.s. They follow jit.Replacement's convention.
var Shortcuts = func() map[string]uint64 {
	var r routines
	findRoutines(&r)
	return map[string]uint64{
		"malloc": r.malloc, "calloc": r.calloc, "realloc": r.realloc, "free": r.free,
		"operator new": r.newObject, "operator delete": r.deleteObject, "sized operator delete": r.deleteSizedObject,
		"operator new[]": r.newArray, "operator delete[]": r.deleteArray, "sized operator delete[]": r.deleteSizedArray,
	}
}()

type routines struct {
	malloc, calloc, realloc, free, newObject, deleteObject, deleteSizedObject, newArray, deleteArray, deleteSizedArray uint64
}

//go:noescape
func findRoutines(r *routines)

const arenaSize = mem.ArenaLimit - mem.ArenaBase

// records is the part of the heap's state that the shortcuts share. It lies at
// mem.RecordsOffset, outside Go's heap, so it must hold no Go pointer.
type records struct {
	top        uint64 // where the next chunk goes; from here on the shadow is poisoned and the bytes are stale
	frontier   uint64 // the end of the mapped arena
	untilSweep uint64 // bytes that may be allocated first
	count      uint64 // of chunks
	oldChunks  uint64 // how many of them are older than the snapshot
	freedOld   uint64 // how many of those this run has freed
	// reusable links, by capacity, to a chunk to reuse. A link is the chunk's index plus 1, or 0.
	reusable [2 * LargeSize / Alignment]uint32
	// numbers holds each chunk's index at its address. Other entries are stale.
	numbers [arenaSize / Alignment]uint32
	chunks  [arenaSize / minRedzone]chunk // in order of address
	// freedSince has the indexes of the chunks that freedOld counts.
	freedSince [arenaSize / minRedzone]uint32
}

func attachRecords(area []byte) *records {
	return (*records)(unsafe.Pointer(unsafe.SliceData(area[:unsafe.Sizeof(records{})])))
}

// Constants for the assembly.
//
//nolint:unused
const (
	recordsOffset = mem.RecordsOffset
	shadowOffset  = mem.ShadowOffset
	arenaBase     = mem.ArenaBase
	openShadow    = mem.OpenShadowOffset
	shadowIsOpen  = mem.ShadowIsOpen
	redzoneWord   = int64(mem.Redzone) * 0x0101010101010101
	freedWord     = int64(mem.Freed) * 0x0101010101010101
)
