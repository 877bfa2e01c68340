package linux

// maxPooledBytes holds the output files of an ordinary run several times over.
const maxPooledBytes = 16 << 20

// A bufferPool hands the files of each run the buffers that the previous run's had, in the same order.
// Without it, a program that writes an output file spends most of its time in Go's allocator.
type bufferPool struct {
	buffers [][]byte
	lent    int // how many of them this run has taken
	bytes   int // their total capacity
}

// extend returns data with zeros added, up to size bytes.
func (p *bufferPool) extend(data []byte, size int) []byte {
	if size > cap(data) {
		data = append(p.take(max(size, 2*len(data))), data...)
	}
	clear(data[len(data):size])
	return data[:size]
}

// take returns an empty buffer with room for size bytes.
func (p *bufferPool) take(size int) []byte {
	var spare []byte
	if p.lent < len(p.buffers) {
		spare = p.buffers[p.lent]
	}
	if growth := size - cap(spare); growth > 0 {
		spare = make([]byte, 0, size)
		if growth > maxPooledBytes-p.bytes {
			return spare
		}
		if p.lent == len(p.buffers) {
			p.buffers = append(p.buffers, nil)
		}
		p.buffers[p.lent] = spare
		p.bytes += growth
	}
	p.lent++
	return spare
}
