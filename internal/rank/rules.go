package rank

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sort"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// This file says which instructions are suspicious, and how much. docs/ranking.md has the same rules in words.

func (r *reader) here() program.Location {
	return program.Location{Module: r.module, Addr: r.inst.Addr}
}

// suspect makes the current instruction a site. The result is valid until the next one.
func (r *reader) suspect(kind Kind, points int, reason string) *Site {
	r.sites = append(r.sites, Site{Kind: kind, At: r.here(), Blocks: []cfg.BlockID{r.block}})
	s := &r.sites[len(r.sites)-1]
	s.because(points, reason)
	return s
}

// weighNumber adds what is known of a length, size, index or divisor.
func (r *reader) weighNumber(s *Site, what string, v value) {
	if !r.checked(v) && !v.is(measured) {
		s.because(15, "the function does not check the "+what)
	}
	switch {
	case v.is(parsed):
		s.because(15, "the "+what+" is read or parsed")
	case v.is(fromBytes):
		s.because(10, "the "+what+" is made of loaded bytes")
	case v.is(loaded):
		s.because(5, "the "+what+" comes from memory")
	}
}

func weighBuffer(s *Site, buffer value) {
	switch buffer.region {
	case inFrame:
		s.because(15, "the buffer is on the stack")
	case inImage, inFixedHeap:
		s.because(10, "the buffer has a fixed size")
	case nowhere, elsewhere, inHeap:
	}
}

// access judges the current instruction's use of memory.
func (r *reader) access(m x86asm.Mem) {
	if m.Base != 0 && m.Base != x86asm.RIP {
		r.noteUse(r.register(m.Base))
	}
	at, writes := r.addressOf(m), r.inst.Access()&x86.Write != 0
	if !at.indexed() || r.inst.Flow() == x86.FlowIndirectJump || r.fitsVariable(at) {
		return
	}
	verb := "read"
	if writes {
		verb = "write"
	}
	fixed := at.region == inFrame || at.region == inImage || at.region == inFixedHeap
	var s *Site
	switch {
	case at.is(stepped) && writes && fixed:
		s = r.suspect(Index, 30, "a write that a loop moves along a buffer")
		s.counter = at.roots[0]
	case at.is(stepped) || r.checked(at) && (!writes || !at.is(fromBytes|parsed|signed)):
		return
	case r.repeats(at):
		return
	default:
		s = r.suspect(Index, 15, "a "+verb+" at a variable index")
		r.weighNumber(s, "index", at)
		if at.is(signed) && at.is(fromBytes|parsed) {
			s.because(5, "the index may be negative")
		}
		if writes {
			s.Score += 10
		}
	}
	if writes {
		weighBuffer(s, at)
	}
}

// compare notes a test, and whether it holds a loop's counter to a constant.
func (r *reader) compare(a, b value) {
	r.test(a)
	r.test(b)
	fixed := func(v value) bool { return v.constant() && v.offset != 0 || v.region > elsewhere && !v.indexed() }
	if fixed(a) {
		a, b = b, a
	}
	if a.is(stepped) && fixed(b) {
		r.counted = append(r.counted, a.roots[0])
	}
}

// repeats reports whether the block has used the same element before, as when it reads several members of one.
func (r *reader) repeats(at value) bool {
	last := len(r.sites) - 1
	same := last >= 0 && r.sites[last].Blocks[0] == r.block && r.element == at.name && r.inst.Access() == x86.Read
	r.element = at.name
	return same
}

// fitsVariable reports whether an index into a global array is too narrow to leave it.
func (r *reader) fitsVariable(at value) bool {
	if at.region != inImage || at.is(signed|stepped) {
		return false
	}
	symbols, start := r.module.Symbols(), uint64(at.offset)
	if i := sort.Search(len(symbols), func(i int) bool { return symbols[i].Addr > start }) - 1; i >= 0 && start < symbols[i].Addr+symbols[i].Size {
		return at.limit < symbols[i].Addr+symbols[i].Size-start
	}
	return at.limit <= maxOf(1)*pointerSize // a table for each byte, most likely
}

func (r *reader) divide() {
	divisor := r.operand(0)
	if !divisor.constant() && !r.checked(divisor) {
		r.weighNumber(r.suspect(Divisor, 40, "a division by a variable"), "divisor", divisor)
	}
	dividend := r.regs[x86.RAX]
	r.regs[x86.RAX] = derive('/', dividend, divisor, integer, dividend.limit)
	r.regs[x86.RDX] = derive('%', dividend, divisor, integer|clamped, divisor.limit)
}

// repeat judges a string instruction, which is how compilers inline memcpy and memset.
func (r *reader) repeat() {
	if _, writes := r.inst.Args[0].(x86asm.Mem); writes && r.inst.HasPrefix(x86.PrefixRep) {
		r.copy("an inlined copy", r.regs[x86.RDI], r.regs[x86.RCX])
	}
}

func (r *reader) copy(what string, buffer, length value) {
	if length.constant() {
		return
	}
	s := r.suspect(Copy, 30, what+" with a variable length")
	r.weighNumber(s, "length", length)
	if length.is(subtracted | signed) {
		s.because(5, "the length may go below zero")
	}
	weighBuffer(s, buffer)
}

func (r *reader) argument(n uint8) value {
	if n == 0 {
		return constant(1)
	}
	return r.regs[argumentRegisters[n-1]]
}

// call judges the call that ends the block, and forgets what the callee may change.
func (r *reader) call() {
	called, known := r.callee(r.block)
	result := r.fresh(x86.RAX, called.returns)
	if called.does != nothing {
		r.judgeCall(called)
	}
	if called.does == allocates {
		if result = pointerTo(inHeap, result.name, 0); r.argument(called.length).times(r.argument(called.count)).constant() {
			result.region = inFixedHeap
		}
	}
	if called.does != freesMember {
		r.lend()
	}
	if !known {
		r.cells = slices.DeleteFunc(r.cells, func(c cell) bool { return c.at.base != frameName })
	}
	for _, reg := range append(argumentRegisters[:], x86.R10, x86.R11) {
		r.regs[reg] = r.fresh(reg, 0)
	}
	r.regs[x86.RAX] = result
}

// lend forgets the variables whose addresses a callee gets, and lets it renew the freed members of any object that it gets.
func (r *reader) lend() {
	for _, reg := range argumentRegisters {
		lent := r.regs[reg]
		if i := r.cellAt(lent.address()); i >= 0 {
			r.cells[i].value = r.fresh(x86.R15+1+reg, 0)
		}
		const objectSize = 256
		r.clearWhere(func(from address) bool { return from.base == lent.name && uint64(from.offset-lent.offset) < objectSize })
	}
}

func (r *reader) judgeCall(called role) {
	callee := cmp.Or(plainName(r.graph.CalleeName(r.block)), "a call")
	buffer, text := r.argument(called.buffer), r.argument(called.text)
	length := r.argument(called.length).times(r.argument(called.count))
	r.noteWrapping(called)
	switch called.does {
	case copies:
		r.noteUse(buffer)
		r.copy(callee, buffer, length)
	case copiesString:
		if _, literal := r.literal(text); !literal {
			s := r.suspect(Copy, 50, callee+" of a string of any length")
			if buffer.region == inHeap {
				s.because(-20, "the buffer may have been allocated to fit")
			}
			weighBuffer(s, buffer)
		}
	case readsLine:
		weighBuffer(r.suspect(Copy, 80, callee+" of a line of any length"), buffer)
	case prints, scans:
		r.format(callee, called, length)
	case allocates:
		r.allocate(callee, r.argument(called.length), r.argument(called.count))
	case frees:
		r.free(callee, buffer, false)
	case freesMember:
		r.free(callee, r.load(buffer.plusConstant(called.member), pointerSize), true)
	case nothing:
	}
}

// noteWrapping gives the function the callee's role, if it passes on its own arguments.
func (r *reader) noteWrapping(called role) {
	own := role{does: called.does, buffer: r.argument(called.buffer).argument, length: r.argument(called.length).argument, count: r.argument(called.count).argument}
	switch {
	case called.does == allocates && own.length > 0,
		called.does == copies && own.buffer > 0 && own.length > 0,
		called.does == frees && own.buffer > 0 && r.testedOnly(r.argument(called.buffer)):
		r.role = own
	}
}

// testedOnly reports whether getting here depends on nothing but a pointer. A function
// that frees by some other condition, such as a count of references, is no wrapper.
func (r *reader) testedOnly(pointer value) bool {
	var only nameSet
	only.add(pointer.name)
	return r.tested == only || r.tested == nameSet{}
}

// literal returns the string that a pointer into the module's constants points to.
func (r *reader) literal(v value) ([]byte, bool) {
	const longest = 1024
	if v.name != imageName {
		return nil, false
	}
	data := r.module.Bytes(uint64(v.offset))
	text, _, _ := bytes.Cut(data[:min(len(data), longest)], []byte{0})
	return text, len(text) > 0 // an array that starts empty is a buffer
}

var (
	unboundedPrint = regexp.MustCompile(`%[-+ #0-9]*(\*|(\.\*)?l?s)`)
	unboundedScan  = regexp.MustCompile(`%l?[s\[]`)
)

func (r *reader) format(callee string, called role, length value) {
	text := r.argument(called.text)
	format, literal := r.literal(text)
	format = bytes.ReplaceAll(format, []byte("%%"), nil)
	unlimited := called.buffer != 0 && called.length == 0
	var s *Site
	switch {
	case called.does == scans:
		if unboundedScan.Match(format) {
			r.suspect(Format, 65, callee+" of a string with no width")
		}
		return
	case unlimited && !literal:
		s = r.suspect(Format, 50, callee+" with a variable format and no limit")
	case unlimited && unboundedPrint.Match(format):
		s = r.suspect(Format, 55, callee+" of a string of any length")
	case unlimited && bytes.ContainsRune(format, '%'):
		s = r.suspect(Format, 30, callee+" of numbers, with no limit")
	case !length.constant():
		s = r.suspect(Format, 25, callee+" with a variable limit")
		if length.is(subtracted) {
			s.because(15, "the limit may go below zero")
		}
	case !literal && (text.region == inFrame || text.region >= inFixedHeap || text.is(loaded)):
		r.suspect(Format, 40, callee+" with a variable format")
		return
	default:
		return
	}
	weighBuffer(s, r.argument(called.buffer))
}

// allocate leaves out the product of calloc's two arguments, which calloc checks.
func (r *reader) allocate(callee string, size, count value) {
	if size.constant() {
		size = count
	}
	if size.constant() || !size.is(multiplied|added|subtracted|narrowed|fromBytes|parsed) && size.offset == 0 {
		return
	}
	s := r.suspect(Allocation, 15, callee+" of a computed size")
	if size.is(multiplied) {
		s.because(10, "the size is a product")
	}
	if size.is(narrowed) && !size.is(measured) {
		s.because(15, "the size may wrap at 32 bits")
	}
	r.weighNumber(s, "size", size)
}
