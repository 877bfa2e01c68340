package semantics

import (
	"bytes"
	"encoding/binary"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// shortestInlined is the fewest characters that mark a constant as text.
const shortestInlined = 3

// compared returns the operands of a cmp or an xor, which is what compilers make of strcmp with a short
// constant. If one is a word cut from the input, and the other text of another length, it reports a keyword.
func (s *step) compared() (x, y *expr.Term) {
	x, y = s.read(0), s.read(1)
	switch {
	case x.Width() <= 8*shortestInlined:
	case y.IsConst() && symbolic(x):
		s.suggestInlined(x, y.Value())
	case x.IsConst() && symbolic(y):
		s.suggestInlined(y, x.Value())
	}
	return x, y
}

func (s *step) suggestInlined(word *expr.Term, constant uint64) {
	size := word.Width() / 8
	var buffer [8]byte
	binary.LittleEndian.PutUint64(buffer[:], constant)
	want, padding, whole := bytes.Cut(buffer[:size], []byte{0})
	if len(want) < shortestInlined || len(padding) > 0 || slices.ContainsFunc(want, func(c byte) bool { return c < ' ' || c > '~' }) {
		return
	}
	var cells []cell
	if whole && s.inst.Access() == x86.Read && anySymbolic(s.operand[:size]) { // a longer word's end can be seen
		text, _ := s.text(s.addr, maxCases)
		cells = s.memory.cells(s.addr, uint64(len(text))+1)
	} else {
		cells = make([]cell, size)
		split(cells, word)
	}
	end := slices.IndexFunc(cells, func(c cell) bool { return c.value == 0 })
	if end < 0 || end == len(want) || symbolic(join(s.Builder, cells[end:][:1])) {
		return
	}
	if r, ok := inputRange(s.Builder, cells[:end]); ok {
		s.listener.Keyword(Keyword{s.site, r, bytes.Clone(want)})
	}
}
