package deep

// tag says how a value came about. Its low bits hold its kind.
type tag uint64

// The kinds of tag.
const (
	plain tag = iota
	// pointer: derived from a source, and for a local from one call's frame.
	pointer
	// doubtful: made of pointers in a way that may lead from one object to another. It spreads to what it is added to.
	doubtful
	// negative: an integer that was below zero when it was widened, as a faulty index is.
	negative
	// negated: an integer that was subtracted or negated, as a distance back from an end pointer is.
	negated
	// choice: made of a condition. Compilers scale one to pick between two variables.
	choice
	// relative: an entry of a source's table, which may be an offset from that table to something else.
	relative
	// returnAddress: pushed by a call. It has the call's serial number.
	returnAddress
)

// The fields of a tag. Two calls that share a serial number can only hide a use after return.
const (
	kindMask tag = 1<<3 - 1
	// steppedBack marks a pointer to which a negative has been added.
	steppedBack tag = 1 << 3

	serialShift, serialBits = 4, 12
	// A pointer has its frame's top, in words, and its source.
	topShift, topBits       = 16, 28
	sourceShift, sourceBits = 44, 20
	// A return address has its value, and enough of its slot to tell it from a copy.
	returnShift, returnBits = 16, 32
	slotShift, slotBits     = 48, 16
)

const wordSize = 8

func (t tag) field(shift, bits uint) uint32 { return uint32(uint64(t) >> shift & (1<<bits - 1)) }

func (t tag) kind() tag        { return t & kindMask }
func (t tag) serial() uint32   { return t.field(serialShift, serialBits) }
func (t tag) top() uint32      { return t.field(topShift, topBits) * wordSize }
func (t tag) source() sourceID { return sourceID(t.field(sourceShift, sourceBits)) }
func (t tag) returnTo() uint32 { return t.field(returnShift, returnBits) }

func (t tag) withSource(s sourceID) tag { return t&(1<<sourceShift-1) | tag(s)<<sourceShift }

func framePointer(s sourceID, top, serial uint32) tag {
	return (pointer | tag(serial)<<serialShift | tag(top/wordSize)<<topShift).withSource(s)
}

func returnTag(slot, to, serial uint32) tag {
	return returnAddress | tag(serial%(1<<serialBits))<<serialShift | tag(to)<<returnShift | tag(slot/wordSize)<<slotShift
}

// isReturnAt reports whether a call put the value in that slot.
func (t tag) isReturnAt(slot uint32) bool {
	return t.kind() == returnAddress && t.field(slotShift, slotBits) == slot/wordSize%(1<<slotBits)
}

func (t tag) isAddress() bool { return t.kind() == pointer || t == doubtful }

// stored drops what matters only from one instruction to the next, so that plain data needs no shadow.
func (t tag) stored() tag {
	if t == negated || t == choice || t.kind() == relative {
		return plain
	}
	return t
}

func sum(a, b tag) tag {
	if b.kind() == pointer {
		a, b = b, a
	}
	switch {
	case a.kind() != pointer:
	case b == plain:
		return a
	case b.isAddress() || b == choice:
		return doubtful
	case b == negative:
		return a | steppedBack
	case b.kind() == relative && b.source() == a.source():
		return plain
	default:
		return a
	}
	switch {
	case a == doubtful || b == doubtful:
		return doubtful
	case a == negated || b == negated:
		return negated
	case a == negative || b == negative:
		return negative
	case a == choice && b == choice:
		return choice
	}
	return plain
}

// scaled is the tag of a multiple.
func scaled(t tag) tag {
	switch t.kind() {
	case pointer:
		return doubtful
	case relative, returnAddress:
		return plain
	}
	return t
}

// mixed is the tag of any other result of an operation of a size.
func mixed(a, b tag, size uint32) tag {
	switch {
	case size == wordSize && (a.isAddress() || b.isAddress()):
		return doubtful
	case a == choice || b == choice:
		return choice
	}
	return plain
}
