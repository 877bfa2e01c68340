package gdbserver

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// maxPacket is the longest that GDB is told it may send.
const maxPacket = 1 << 14

// connection frames the packets of GDB's remote protocol.
type connection struct {
	out     io.Writer
	packets chan string // closed when GDB has gone
	// interrupted is set by Ctrl-C, and when GDB has gone.
	interrupted atomic.Bool
	noAcks      bool
	err         error
}

func connect(in io.Reader, out io.Writer) *connection {
	c := &connection{out: out, packets: make(chan string)}
	go func() {
		defer close(c.packets)
		defer c.interrupted.Store(true)
		for packet := range readPackets(in, func() { c.interrupted.Store(true) }) {
			c.interrupted.Store(false)
			c.packets <- packet
		}
	}()
	return c
}

// readPackets yields the data of each. A pipe damages nothing, so checksums are not looked at, and nothing is sent again.
func readPackets(in io.Reader, interrupt func()) iter.Seq[string] {
	const ctrlC, checksumLength = 3, 2
	return func(yield func(string) bool) {
		for r := bufio.NewReaderSize(in, 2*maxPacket); ; {
			switch first, err := r.ReadByte(); {
			case err != nil:
				return
			case first == ctrlC:
				interrupt()
			case first == '$':
				data, err := r.ReadSlice('#')
				packet := strings.TrimSuffix(string(data), "#")
				if _, cut := r.Discard(checksumLength); err != nil || cut != nil || !yield(packet) {
					return
				}
			}
		}
	}
}

func (c *connection) acknowledge() {
	if !c.noAcks {
		c.write("+")
	}
}

var escaper = strings.NewReplacer("$", "}\x04", "#", "}\x03", "}", "}]", "*", "}\n")

func (c *connection) send(data string) {
	data = escaper.Replace(data)
	var checksum byte
	for i := range len(data) {
		checksum += data[i]
	}
	c.write(fmt.Sprintf("$%s#%02x", data, checksum))
}

func (c *connection) write(text string) {
	if c.err == nil {
		_, c.err = io.WriteString(c.out, text)
	}
}

// print has GDB show some text. The program must be running.
func (c *connection) print(text string) {
	for part := range slices.Chunk([]byte(text), maxPacket/4) {
		c.send(fmt.Sprintf("O%x", part))
	}
}

// numbers reads a list of hexadecimal ones. It returns nil unless there are so many.
func numbers(text string, count int) (all []uint64) {
	for field := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseUint(field, 16, 64)
		if err != nil {
			return nil
		}
		all = append(all, n)
	}
	if len(all) != count {
		return nil
	}
	return all
}
