package deep

import (
	"symfuzz/internal/program"
	"symfuzz/internal/vm/mem"
)

// longestMisfit is the longest access that is laid to a scalar. Continuations copy whole stacks from a scalar's address.
const longestMisfit = 256

// isExcused reports whether correct code may make an access that leaves a variable. Place is the largest that shares its start.
func (c *Checker) isExcused(v, place *program.Variable, a *access) bool {
	switch s := a.source; {
	case v.Shape == program.Scalar && a.size > longestMisfit, c.isOverread(v, a):
		return true
	case s.layout == nil:
		return s.function != 0 && c.isLibraryCode(s.pc)
	}
	return a.at >= v.Start && a.at+a.size <= v.Limit && c.mayBeRival(v, place, a)
}

// isOverread matches the loads that compilers widen, and those of code that scans a word at a time.
func (c *Checker) isOverread(v *program.Variable, a *access) bool {
	const vector = 16
	if a.op == nil || a.write {
		return false
	}
	isFixed := a.pointer&(indexed|movedByOwner) == 0 && !a.walks
	return v.Contains(a.at) && a.addr%min(a.size, vector) == 0 && (isFixed || a.size >= wordSize) ||
		a.size >= wordSize && c.isLibraryCode(a.op.inst.Addr)
}

// isLibraryCode reports whether an instruction is the runtime's, and not from a header.
func (c *Checker) isLibraryCode(pc uint64) bool {
	loc, ok := c.host.Locate(pc)
	return !ok || loc.Module.Runtime() || loc.Module.RuntimeAt(loc.Addr) && loc.Module.Symbolize(loc.Addr)[0].File == ""
}

// mayBeRival reports whether an access between a local's end and its limit may be to a larger thing that has its place for now.
func (c *Checker) mayBeRival(v, place *program.Variable, a *access) bool {
	if place.IsVacantAt(c.ownerAt(a)) {
		return true
	}
	start := a.addr - a.at + v.Start
	// Most temporaries that are indexed hold a pointer first, as a string or a stream does.
	if first, _ := c.host.Load64(uint64(start)); v.Shape == program.Opaque || v.Shape == program.Record && len(v.Arrays) == 0 ||
		c.load(uint32(start), wordSize).tag.isAddress() || c.isPointer(first) {
		return true
	}
	switch {
	case a.op == nil && a.isText:
		return v.Shape == program.Scalar
	case a.op == nil:
		return a.source.layout.MayBeTemporary(place, a.at+a.size-v.Start)
	case v.Shape == program.Scalar || v.Element()%a.size != 0 && !a.walks:
		return true
	}
	return !a.walks && a.pointer&indexed == 0 && a.op.address.index == none && a.op.address.displacement != 0
}

func (c *Checker) isPointer(value uint64) bool {
	_, readable := c.host.Load64(value)
	return readable && value >= mem.MinAddr
}
