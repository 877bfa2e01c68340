package fuzz

// window is a range of offsets in an input.
type window struct{ start, end int }

// difference returns the part of a mutant that is not as in its original.
func difference(original, mutant []byte) window {
	w, rest := window{0, len(mutant)}, len(original)
	for w.start < min(w.end, rest) && original[w.start] == mutant[w.start] {
		w.start++
	}
	for w.start < min(w.end, rest) && original[rest-1] == mutant[w.end-1] {
		w.end, rest = w.end-1, rest-1
	}
	return w
}

// resize is replace, but half the time it also corrects the length fields before the change.
// Most binary formats reject a record that has grown or shrunk on its own.
func (m *mutator) resize(at, n int, block []byte) bool {
	change := resizing{end: at + n, before: len(m.data), growth: len(block) - n}
	if !m.replace(at, n, block) {
		return false
	}
	if m.oneIn(2) {
		const header, nearby = 32, 256 // the parts of a long input that are searched
		m.correctLengths(0, min(at, header), change)
		m.correctLengths(max(header, at-nearby), at, change)
	}
	return true
}

// resizing describes a change in an input's length.
type resizing struct {
	end    int // the old offset of the first byte after the change
	before int // the input's old length
	growth int
}

// correctLengths tries the integers from start to stop, the widest first at each offset.
func (m *mutator) correctLengths(start, stop int, change resizing) {
	for at := start; at < stop; at++ {
		for width := 4; width > 0; width /= 2 {
			if at+width <= stop && (m.correctLength(at, width, false, change) || m.correctLength(at, width, true, change)) {
				at += width - 1
				break
			}
		}
	}
}

// correctLength adds the growth to an integer that may count the bytes around the change.
// Many only look as if they did, so each is left to chance; one that counts to the input's end is likelier.
func (m *mutator) correctLength(at, width int, bigEndian bool, change resizing) bool {
	const trailer = 8 // bytes, such as a checksum, that a total may leave out
	field := m.data[at : at+width]
	value := int(integer(field, bigEndian))
	if value > change.before || value+change.growth < 0 {
		return false
	}
	end := at + width + value
	covers := change.end <= end && end <= change.before
	isTotal := width > 1 && change.before-value <= trailer || covers && change.before-end <= trailer
	if isTotal && !m.oneIn(4) || covers && m.oneIn(2) {
		putInteger(field, uint64(value+change.growth), bigEndian)
		return true
	}
	return false
}
