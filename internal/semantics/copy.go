package semantics

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// maxFill bounds the bytes that are filled with a symbolic value. More would cost memory,
// and would keep whatever reads them in the interpreter.
const maxFill = 64 << 10

// allocatorModels keeps the term of each object's size.
func allocatorModels() map[string]func(*call) {
	return map[string]func(*call){
		"malloc valloc pvalloc":  func(c *call) { c.allocates(c.arg(0)) },
		"calloc":                 func(c *call) { c.allocates(c.Mul(c.arg(0), c.arg(1))) },
		"memalign aligned_alloc": func(c *call) { c.allocates(c.arg(1)) },
		"posix_memalign": func(c *call) {
			slot, size := c.buffer(0, c.word(8), true), c.arg(2)
			c.after = func() {
				if uint32(c.cpu.GPR[x86.RAX]) == 0 {
					c.allocated(c.peek(slot), size)
				}
			}
		},
		"realloc": func(c *call) { c.reallocate(c.arg(1)) },
		"free":    func(c *call) { c.release() },
	}
}

func (c *call) allocates(size *expr.Term) {
	c.after = func() { c.allocated(c.cpu.GPR[x86.RAX], size) }
}

func (c *call) allocated(addr uint64, size *expr.Term) {
	if addr != 0 && !size.IsConst() {
		c.sizes[addr] = size
	}
}

func (c *call) release() { delete(c.sizes, c.pin(c.site, PinAddress, c.arg(0))) }

func (c *call) reallocate(size *expr.Term) {
	var content []cell
	old := c.pin(c.site, PinAddress, c.arg(0))
	if object, ok := c.objectAround(old); ok {
		content = c.symbolicCells(old, min(object.Size, size.Value()))
	}
	c.after = func() {
		addr := c.cpu.GPR[x86.RAX]
		if addr != 0 {
			delete(c.sizes, old)
			c.commit(c.site, addr, content)
		}
		c.allocated(addr, size)
	}
}

// symbolicCells returns n bytes from addr on, or nil if none is symbolic.
func (c *call) symbolicCells(addr, n uint64) []cell {
	if !c.memory.marked(addr, n) {
		return nil
	}
	if n > maxLoaded {
		c.concretize(c.site, tooMuchData)
		return nil
	}
	return c.memory.cells(addr, n)
}

// copyModels covers the functions that write memory. The pointers that they return are concrete.
func copyModels() map[string]func(*call) {
	return map[string]func(*call){
		"memcpy memmove mempcpy": (*call).copyMemory,
		"memset":                 func(c *call) { c.fill(1) },
		"wmemset":                func(c *call) { c.fill(wideSize) },
		"strcpy stpcpy":          func(c *call) { c.copyString(c.arg(0), c.word(unlimited)) },
		"strcat":                 func(c *call) { c.copyString(c.endOf(0), c.word(unlimited)) },
		"strncat":                func(c *call) { c.copyString(c.endOf(0), c.arg(2)) },
		"strncpy stpncpy":        (*call).copyPadded,
	}
}

// wideSize is the size of a wchar_t.
const wideSize = 4

func (c *call) copies(to uint64, cells []cell) {
	c.after = func() { c.commit(c.site, to, cells) }
}

func (c *call) copyMemory() {
	length := c.arg(2)
	c.access(c.site, c.arg(1), length, false)
	to := c.buffer(0, length, true)
	from := c.pin(c.site, PinAddress, c.arg(1))
	c.copies(to, c.symbolicCells(from, c.pinLength(c.site, length, from)))
}

func (c *call) fill(size int) {
	to := c.buffer(0, c.Mul(c.arg(2), c.word(uint64(size))), true)
	n, value := c.pin(c.site, PinLength, c.arg(2)), c.Extract(c.arg(1), 0, 8*size)
	if symbolic(value) && n <= maxFill {
		element := make([]cell, size)
		split(element, value)
		c.copies(to, slices.Repeat(element, int(n)))
	} else if symbolic(value) {
		c.concretize(c.site, c.site.Function)
	}
}

// endOf returns the end of the string in the nth argument, which is assumed to stay there.
func (c *call) endOf(n int) *expr.Term {
	return c.Add(c.arg(n), c.word(c.fix(c.length(c.pointer(n), unlimited))))
}

// copyString copies at most limit bytes of the second argument, and a terminator.
func (c *call) copyString(to, limit *expr.Term) {
	from := c.pointer(1)
	length := c.length(from, c.pin(c.site, PinLength, limit))
	size := c.Add(c.term(length), c.word(1))
	if limit.Value() == unlimited {
		c.access(c.site, c.word(from), size, false)
	}
	c.access(c.site, to, size, true)
	c.copies(c.pin(c.site, PinAddress, to), c.symbolicCells(from, c.fix(length)))
}

func (c *call) copyPadded() {
	to, from := c.buffer(0, c.arg(2), true), c.pointer(1)
	c.copies(to, c.symbolicCells(from, c.fix(c.length(from, c.pinLength(c.site, c.arg(2), from)))))
}
