package semantics

import (
	"slices"

	"symfuzz/internal/expr"
)

const (
	// maxCases bounds the size of a search's term. Beyond it the result is fixed by assumptions.
	maxCases = 512
	// searchBeyond is how many cases follow the one that ends this run's search, so that another input may end it later.
	searchBeyond = 64
	// walkCost is how many bytes can be loaded in the time that a search takes over one.
	walkCost = 8
)

// search is the outcome of going through memory: the value of the first case whose condition holds.
type search struct {
	cases []searchCase
	// decider counts the cases up to the first that holds on this run. It is 0 while none does.
	decider int
	// otherwise is the value if no case holds. It is nil if the search was not followed to its end.
	otherwise *expr.Term
}

type searchCase struct{ when, value *expr.Term }

// add appends a case, and reports whether more are wanted.
func (s *search) add(when, value *expr.Term) bool {
	switch {
	case when.IsConst() && holds(when):
		s.otherwise = value
		return false
	case !when.IsConst():
		if s.cases = append(s.cases, searchCase{when, value}); s.decider == 0 && holds(when) {
			s.decider = len(s.cases)
		}
	}
	return s.decider == 0 || len(s.cases) < s.decider+searchBeyond
}

// walk offers visit each byte from addr on, while it wants more. After limit bytes the search gives atLimit.
func (c *call) walk(addr, limit uint64, atLimit *expr.Term, visit func(s *search, i uint64, x *expr.Term) bool) search {
	var s search
	for i := range limit {
		c.memory.loaded += walkCost
		if x := c.byteAt(addr + i); x == nil || !visit(&s, i, x) {
			return s
		}
	}
	s.otherwise = atLimit
	return s
}

// term returns a search's outcome as one term.
func (c *call) term(s search) *expr.Term {
	value, cases := s.otherwise, s.cases
	if len(cases) > maxCases || value == nil && s.decider == 0 {
		return c.word(c.fix(s))
	}
	if value == nil {
		ends := c.Bool(false)
		for _, k := range cases {
			ends = c.Or(ends, k.when)
		}
		c.keep(ends)
		value = cases[len(cases)-1].value
	}
	for _, k := range slices.Backward(cases) {
		value = c.Ite(k.when, k.value, value)
	}
	return value
}

// fix returns a search's outcome on this run, and assumes of each byte only what keeps it so.
func (c *call) fix(s search) uint64 {
	for _, k := range s.cases {
		if c.keep(k.when) {
			return k.value.Value()
		}
	}
	if s.otherwise == nil {
		return 0 // the function is about to fault
	}
	return s.otherwise.Value()
}

// found makes a search's outcome the result. The program gets a term, and so makes the choice in a
// branch of its own. The runtime's calls only cut input into lines and words: a term there would
// make a stream's pointers symbolic for good.
func (c *call) found(s search) {
	switch {
	case len(s.cases) == 0:
	case c.fromRuntime():
		c.fix(s)
	default:
		c.returns(c.term(s))
	}
}

// searchModels covers the functions that look for a place in a string.
func searchModels() map[string]func(*call) {
	return map[string]func(*call){
		"strlen":    (*call).measure,
		"strnlen":   func(c *call) { c.found(c.length(c.pointer(0), c.pin(c.site, PinLength, c.arg(1)))) },
		"strchr":    func(c *call) { c.findInString(false) },
		"strchrnul": func(c *call) { c.findInString(true) },
		"strrchr":   (*call).findLastInString,
		"memchr":    (*call).findInMemory,
		"rawmemchr": func(c *call) { c.findForward(c.pointer(0), unlimited) },
		"memrchr":   func(c *call) { c.findBackward(c.buffer(0, c.arg(2), false), c.pin(c.site, PinLength, c.arg(2))) },
		"strspn":    func(c *call) { c.span(true, false) },
		"strcspn":   func(c *call) { c.span(false, false) },
		"strpbrk":   func(c *call) { c.span(false, true) },
		"strstr":    (*call).findString,
	}
}

func (c *call) length(addr, limit uint64) search {
	if text, symbolic := c.text(addr, limit); !symbolic {
		return search{otherwise: c.word(uint64(len(text)))}
	}
	return c.walk(addr, limit, c.word(limit), func(s *search, i uint64, x *expr.Term) bool {
		if x.IsConst() && x.Value() != 0 {
			return true
		}
		return s.add(c.isZero(x), c.word(i))
	})
}

// measure models strlen. A string that loses its terminator is read past its object.
func (c *call) measure() {
	addr := c.pointer(0)
	length := c.length(addr, unlimited)
	if len(length.cases) > 0 && !c.fromRuntime() {
		c.access(c.site, c.word(addr), c.Add(c.term(length), c.word(1)), false)
	}
	c.found(length)
}

// sought returns the character in the second argument.
func (c *call) sought() *expr.Term { return c.Extract(c.arg(1), 0, 8) }

func (c *call) findInString(orEnd bool) {
	addr, sought := c.pointer(0), c.sought()
	if _, symbolic := c.text(addr, unlimited); !symbolic && sought.IsConst() {
		return
	}
	c.found(c.walk(addr, unlimited, nil, func(s *search, i uint64, x *expr.Term) bool {
		if orEnd {
			return s.add(c.Or(c.Eq(x, sought), c.isZero(x)), c.word(addr+i))
		}
		return s.add(c.Eq(x, sought), c.word(addr+i)) && s.add(c.isZero(x), c.word(0))
	}))
}

func (c *call) findInMemory() {
	// The length may exceed the buffer as long as the byte is found first, so it is no access.
	c.findForward(c.pointer(0), c.pin(c.site, PinLength, c.arg(2)))
}

func (c *call) findForward(addr, n uint64) {
	sought := c.sought()
	if _, symbolic := c.textUntil(addr, n, byte(sought.Value())); !symbolic && sought.IsConst() {
		return
	}
	c.found(c.walk(addr, n, c.word(0), func(s *search, i uint64, x *expr.Term) bool {
		return s.add(c.Eq(x, sought), c.word(addr+i))
	}))
}

func (c *call) findLastInString() {
	addr := c.pointer(0)
	c.findBackward(addr, c.fix(c.length(addr, unlimited))+1)
}

func (c *call) findBackward(addr, n uint64) {
	sought := c.sought()
	if sought.IsConst() && !c.memory.marked(addr, n) {
		return
	}
	var s search
	for ; n > 0; n-- {
		if x := c.byteAt(addr + n - 1); x == nil || !s.add(c.Eq(x, sought), c.word(addr+n-1)) {
			break
		}
	}
	if n == 0 {
		s.otherwise = c.word(0)
	}
	c.found(s)
}

// fixedString returns the bytes of the string in the nth argument, whose length is assumed to stay.
func (c *call) fixedString(n int) (text []*expr.Term) {
	addr := c.pointer(n)
	for i := range c.fix(c.length(addr, unlimited)) {
		text = append(text, c.byteAt(addr+i))
	}
	return text
}

// hasSymbolicString reports whether the string in the first or the second argument is symbolic.
func (c *call) hasSymbolicString(limit uint64) bool {
	_, first := c.text(c.pointer(0), limit)
	_, second := c.text(c.pointer(1), limit)
	return first || second
}

// span models a walk over bytes that are inside or outside a set, which gives a count or a pointer.
func (c *call) span(inside, pointer bool) {
	if !c.hasSymbolicString(unlimited) {
		return
	}
	addr, set := c.cpu.Arg(0), c.fixedString(1)
	c.found(c.walk(addr, unlimited, nil, func(s *search, i uint64, x *expr.Term) bool {
		member := c.Bool(false)
		for _, element := range set {
			member = c.Or(member, c.Eq(x, element))
		}
		switch {
		case inside:
			return s.add(c.Not(member), c.word(i))
		case pointer:
			return s.add(member, c.word(addr+i)) && s.add(c.isZero(x), c.word(0))
		}
		return s.add(c.Or(member, c.isZero(x)), c.word(i))
	}))
}

func (c *call) findString() {
	if !c.hasSymbolicString(unlimited) {
		return
	}
	addr, needle := c.cpu.Arg(0), c.fixedString(1)
	c.found(c.walk(addr, unlimited, nil, func(s *search, i uint64, x *expr.Term) bool {
		return s.add(c.startsWith(addr+i, needle), c.word(addr+i)) && s.add(c.isZero(x), c.word(0))
	}))
}

func (c *call) startsWith(addr uint64, prefix []*expr.Term) *expr.Term {
	never, cond := c.Bool(false), c.Bool(true)
	for i, want := range prefix {
		x := c.byteAt(addr + uint64(i))
		if x == nil || cond == never {
			return never
		}
		cond = c.And(cond, c.Eq(x, want))
	}
	return cond
}
