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
	// constant: an integer made of immediates alone, as a compiler's loop counter is.
	constant
	// negated: an integer that was subtracted or negated, as a distance back from an end pointer is.
	negated
	// choice: made of a condition. Compilers scale one to pick between two variables.
	choice
	// relative: an entry of a source's table, which may be an offset from that table to something else.
	relative
	// returnAddress: pushed by a call. It has the call's serial number.
	returnAddress
	// negatedPointer: the negation or the complement of a pointer, on its way to a difference.
	negatedPointer
)

// The fields of a tag. Two calls that share a serial number can only hide a use after return.
const (
	kindMask tag = 1<<4 - 1
	// indexed marks a pointer to which a variable has been added.
	indexed tag = 1 << 4
	// countedBack marks one from which a variable has been subtracted.
	countedBack tag = 1 << 5
	// movedByOwner marks one to which the function that made it has added anything but an immediate.
	movedByOwner tag = 1 << 6
	history          = indexed | countedBack | movedByOwner

	serialShift, serialBits = 7, 10
	// A pointer has its frame's top, in words, and its source.
	topShift, topBits       = 17, 28
	sourceShift, sourceBits = 45, 19
	// A return address has its value, and enough of its slot to tell it from a copy.
	returnShift, returnBits = 17, 32
	slotShift, slotBits     = 49, 15
)

const wordSize = 8

func (t tag) field(shift, bits uint) uint32 { return uint32(uint64(t) >> shift & (1<<bits - 1)) }

func (t tag) kind() tag        { return t & kindMask }
func (t tag) serial() uint32   { return t.field(serialShift, serialBits) }
func (t tag) top() uint32      { return t.field(topShift, topBits) * wordSize }
func (t tag) source() sourceID { return sourceID(t.field(sourceShift, sourceBits)) }
func (t tag) returnTo() uint32 { return t.field(returnShift, returnBits) }

func (t tag) withKind(kind tag) tag { return t&^kindMask | kind }

// followsData reports whether a pointer has gone where the program's own index says, which a compiler's count from an end does not.
func (t tag) followsData() bool { return t&(indexed|countedBack) == indexed }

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

func (t tag) isAddress() bool {
	return t.kind() == pointer || t.kind() == negatedPointer || t == doubtful
}

// stored drops what matters only until a register is spilled and filled again, so that plain data needs no shadow.
func (t tag) stored(inFrame bool) tag {
	if t == choice || t.kind() == relative || !inFrame && (t == negated || t == constant) {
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
	case b == constant:
		return a
	case b.isAddress() || b == choice:
		return doubtful
	case b == negated:
		return a | indexed | countedBack
	case b.kind() == relative && b.source() == a.source():
		return plain
	default:
		return a | indexed
	}
	switch {
	case a.isAddress() || b.isAddress():
		return doubtful
	case a == negated || b == negated:
		return negated
	case a == b && (a == choice || a == constant):
		return a
	case a == choice && b == constant, a == constant && b == choice:
		return choice
	}
	return plain
}

// lessConstant is the tag of an integer to which a constant has been added. One less is the usual way to a last element,
// and any more is how compilers make a loop's counter end at zero.
func lessConstant(t tag, by, unit int64) tag {
	if by < -unit && (t == plain || t == constant) {
		return negated
	}
	return t
}

// negation is the tag of a value that has been subtracted from a constant.
func negation(t tag) tag {
	switch {
	case t.kind() == pointer:
		return t.withKind(negatedPointer)
	case t.isAddress() || t == choice:
		return scaled(t)
	}
	return negated
}

// scaled is the tag of a multiple.
func scaled(t tag) tag {
	switch t.kind() {
	case pointer, negatedPointer:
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
	case size == wordSize && (a == negated || b == negated):
		return negated
	case a == constant && b == constant:
		return constant
	}
	return plain
}
