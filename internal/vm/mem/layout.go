// Package mem is the guest's address space, with its shadow and its snapshot.
//
// The guest lives in a window of the host's address space that generated code
// reaches through GS. At fixed offsets from that window's base lie three planes,
// each with one byte for each guest byte: the guest's own memory, the shadow, and
// the mirror, in which the translator keeps its call stack.
package mem

// PageSize is the size of a page, in the guest and on the host.
const PageSize = 4096

// The guest's layout, from low addresses to high.
const (
	// MinAddr is the lowest address that can be mapped, as on Linux.
	MinAddr = 0x1_0000
	// ExeBase is where a position-independent program goes. It is far enough from
	// zero that indexing a null pointer faults, as it does natively.
	ExeBase = 0x1555_0000
	// BrkLimit bounds the program and its break.
	BrkLimit = 0x2000_0000
	// ArenaBase and ArenaLimit bound the small objects of the checked heap.
	ArenaBase  = BrkLimit
	ArenaLimit = 0x3800_0000
	// mmapLimit bounds what FindFree hands out. The gap above it catches a stack overflow.
	mmapLimit = 0x6b00_0000
	// MmapSize is all the room for mappings and large heap objects.
	MmapSize = mmapLimit - ArenaLimit
	// StackTop and StackSize place the main stack, which has Linux's default size.
	StackTop  = 0x6cff_0000
	StackSize = 8 << 20
	// TopBase starts the last area. A reservation that is too large for the space starts there, and only its start exists.
	TopBase = 0x6d00_0000
	// Limit bounds all guest addresses. It lets a signed 32-bit displacement span the shadow.
	Limit = 0x7000_0000
)

// Offsets from the base. A shadow check adds ShadowOffset to a 64-bit address, and
// the access then uses the address's low 32 bits. Everything readable except the
// shadow is placed so that a check can only land in it when those bits are above
// Limit, where the access faults.
const (
	// tablesOffset places the tables with a byte for each page. They are sparse, and on Go's heap they would not stay so.
	tablesOffset = -16 << 30
	// OpenShadowOffset places the one in which ShadowIsOpen says that a page's shadow is on the restore list, and so may be written directly.
	OpenShadowOffset                            = tablesOffset
	mirrorPagesOffset, tableOffset, savedOffset = tablesOffset + pageCount, tablesOffset + 2*pageCount, tablesOffset + 3*pageCount
	tablesSize                                  = 4 * pageCount
	// EndsOffset places a fourth plane, which is not zero at the last byte of each global.
	EndsOffset = -12 << 30
	// RecordsOffset and RecordsSize place the heap's records.
	RecordsOffset = -8 << 30
	RecordsSize   = 512 << 20
	// CodeOffset and CodeSize place the translator's code cache.
	CodeOffset = -4 << 30
	CodeSize   = 1 << 30
	// ShadowOffset leaves a displacement 128 MiB of room below it.
	ShadowOffset = shadowStart + skew
	shadowStart  = -0x7800_0000
	// StateOffset and StateSize place the translator's data. The gap above it, with
	// the unmapped first pages, is wider than a step of the stack pointer.
	StateOffset = shadowStart + Limit + PageSize
	StateSize   = -StateOffset - 1<<20
	// MirrorOffset differs from zero in bits 12 to 27, by which AMD's first-level cache
	// tells lines apart; at exactly 4 GiB, a stack and its mirror evict each other on every call.
	MirrorOffset = 4<<30 + 16<<20
	// skew keeps a shadow check from waiting for a store to the byte that it describes,
	// which CPUs match by the low 12 bits of the address.
	skew = 0x880
	// guard is the inaccessible reach on each side: a 32-bit index times 16.
	guard = 64 << 30
)

// PageDown rounds an address down to a page boundary.
func PageDown(addr uint64) uint64 { return addr &^ (PageSize - 1) }

// PageUp rounds an address up to a page boundary.
func PageUp(addr uint64) uint64 { return PageDown(addr + PageSize - 1) }

// Span is a range of guest addresses.
type Span struct{ Addr, Size uint64 }

// inside reports whether a range lies within the guest, with no overflow.
func inside(addr, size uint64) bool { return addr <= Limit && size <= Limit-addr }

// pages returns the half-open range of page numbers that a range touches.
func pages(addr, size uint64) (first, end uint64) {
	return addr / PageSize, PageUp(addr+size) / PageSize
}
