package semantics

import (
	"bytes"
	"cmp"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// comparer describes a comparison function.
type comparer struct {
	terminated bool // it stops at a NUL
	limited    bool // its third argument is a length
	foldsCase  bool
}

func compareModels() map[string]func(*call) {
	return map[string]func(*call){
		"memcmp":      comparer{limited: true}.model,
		"strcmp":      comparer{terminated: true}.model,
		"strncmp":     comparer{terminated: true, limited: true}.model,
		"strcasecmp":  comparer{terminated: true, foldsCase: true}.model,
		"strncasecmp": comparer{terminated: true, limited: true, foldsCase: true}.model,
	}
}

type bytePair struct{ x, y *expr.Term }

// model makes the result a choice among three constants: C promises only its sign, and
// a test for zero then folds to the equality of the bytes.
func (k comparer) model(c *call) {
	limit, ok := k.prepare(c)
	if !ok {
		return
	}
	pairs, tail := k.pairs(c, limit)
	equal, less := c.Bool(tail == 0), c.Bool(tail < 0)
	for _, p := range slices.Backward(pairs) {
		if k.terminated {
			ended := c.And(c.isZero(p.x), c.isZero(p.y))
			equal, less = c.Or(ended, equal), c.andNot(ended, less)
		}
		same := c.Eq(p.x, p.y)
		equal, less = c.And(same, equal), c.Ite(same, less, c.Ult(p.x, p.y))
	}
	c.after = func() {
		actual := int32(c.cpu.GPR[x86.RAX])
		negative, positive := c.Const(uint64(min(actual, -1)), 32), c.Const(uint64(max(actual, 1)), 32)
		c.result(c.Ite(equal, c.Const(0, 32), c.Ite(less, negative, positive)))
	}
}

// prepare pins the arguments, and returns how many bytes are compared at most. It says whether any is symbolic.
func (k comparer) prepare(c *call) (limit uint64, symbolic bool) {
	if !k.terminated {
		x, y := c.buffer(0, c.arg(2), false), c.buffer(1, c.arg(2), false)
		limit = c.pinLength(c.site, c.arg(2), x)
		if !c.memory.marked(x, limit) && !c.memory.marked(y, limit) {
			return limit, false
		}
		c.suggestWord(x, y, limit)
		c.suggestWord(y, x, limit)
		return limit, true
	}
	if limit = unlimited; k.limited {
		limit = c.pin(c.site, PinLength, c.arg(2))
	}
	if !c.hasSymbolicString(limit) {
		return limit, false
	}
	c.suggestKeyword(c.cpu.Arg(0), c.cpu.Arg(1), limit)
	c.suggestKeyword(c.cpu.Arg(1), c.cpu.Arg(0), limit)
	return limit, true
}

// pairs returns the symbolic bytes that may decide the comparison, and its result if they are all equal. They go
// on past the end of a symbolic string, so that it can be made equal to a longer one.
func (k comparer) pairs(c *call, limit uint64) (pairs []bytePair, tail int) {
	decider := 0 // counts the pairs up to the one that decides this run
	for i := range limit {
		x, y := c.byteAt(c.cpu.Arg(0)+i), c.byteAt(c.cpu.Arg(1)+i)
		if x == nil || y == nil {
			return pairs, 1
		}
		if k.foldsCase {
			x, y = c.lowerCase(x), c.lowerCase(y)
		}
		order, ends := cmp.Compare(x.Value(), y.Value()), k.terminated && x.Value() == 0
		switch {
		case x.IsConst() && y.IsConst():
			if order != 0 || ends {
				return pairs, order
			}
			continue
		case decider > 0 && (len(pairs) >= maxCases || k.terminated && symbolic(x) && symbolic(y) && len(pairs) >= decider+searchBeyond):
			return pairs, 1
		case len(pairs) >= maxCases && order == 0 && !ends:
			c.keep(c.Eq(x, y))
			continue
		}
		if pairs = append(pairs, bytePair{x, y}); decider == 0 && (order != 0 || ends) {
			decider = len(pairs)
		}
		if nul := c.Const(0, 8); k.terminated && (x == nul || y == nul) {
			break
		}
	}
	return pairs, 0
}

func (b terms) lowerCase(x *expr.Term) *expr.Term {
	return b.Ite(b.between(x, 'A', 'Z'), b.Or(x, b.like(x, 'a'-'A')), x)
}

// suggestKeyword reports a string from the input that is compared with a constant.
func (c *call) suggestKeyword(have, want, limit uint64) {
	keyword, symbolic := c.text(want, limit)
	text, _ := c.text(have, limit)
	if symbolic || len(text) > maxCases {
		return
	}
	if r, ok := inputRange(c.Builder, c.memory.cells(have, uint64(len(text)))); ok {
		c.listener.Keyword(Keyword{c.site, r, bytes.Clone(keyword)})
	}
}

// suggestWord is suggestKeyword for memcmp, when it compares the common length of two strings, as std::string does.
func (c *call) suggestWord(have, want, n uint64) {
	text, _ := c.text(have, maxCases)
	keyword, _ := c.text(want, maxCases)
	end := uint64(len(text))
	if n == min(end, uint64(len(keyword))) && !c.memory.marked(have+end, 1) {
		c.suggestKeyword(have, want, maxCases)
	}
}
