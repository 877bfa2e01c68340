package report

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
)

// Message prints what the peer has sent, after ">", or what the program has sent to it, after "<". Each line of it is quoted.
func Message(w io.Writer, fromPeer bool, data []byte) {
	const longest = 4096 // bytes; a server may send whole files
	mark := "<"
	if fromPeer {
		mark = ">"
	}
	for line := range bytes.Lines(data[:min(len(data), longest)]) {
		fmt.Fprintln(w, mark, strconv.QuoteToASCII(string(line)))
	}
	if len(data) > longest {
		fmt.Fprintf(w, "%s and %d more bytes\n", mark, len(data)-longest)
	}
}
