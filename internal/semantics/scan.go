package semantics

import (
	"bytes"
	"strings"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// maxScanText is how much text one call of scanf is followed through.
const maxScanText = 1024

const (
	fscanfNames = "fscanf __isoc99_fscanf __isoc23_fscanf"
	scanfNames  = "scanf __isoc99_scanf __isoc23_scanf"
)

// StreamScanners lists the modelled functions that read input themselves, for vm.Config.SnapshotBefore.
// A snapshot taken inside one would hide its arguments from the model.
func StreamScanners() []string { return strings.Fields(fscanfNames + " " + scanfNames) }

// scanModels covers the scanf family. The real function runs translated; once it has returned, the
// model reads the same text by the same format, and gives terms to what was stored.
func scanModels() map[string]func(*call) {
	return map[string]func(*call){
		"sscanf __isoc99_sscanf __isoc23_sscanf": (*call).scanString,
		fscanfNames:                              func(c *call) { c.scanStream(c.cpu.Arg(0), 1) },
		scanfNames: func(c *call) {
			if stream, ok := c.standardInput(); ok {
				c.scanStream(stream, 0)
			}
		},
	}
}

// standardInput finds glibc's stdin, in the module of the function that is about to run.
func (c *call) standardInput() (uint64, bool) {
	if c.stdin == 0 {
		if loc, ok := c.m.Locate(c.cpu.RIP); ok {
			for _, symbol := range loc.Module.Symbols() {
				if symbol.Name == "_IO_2_1_stdin_" {
					c.stdin = c.cpu.RIP - loc.Addr + symbol.Addr
				}
			}
		}
	}
	return c.stdin, c.stdin != 0
}

// assignments returns the result of scanf.
func (c *call) assignments() int32 { return int32(c.cpu.GPR[x86.RAX]) }

func (c *call) scanString() {
	addr := c.pointer(0)
	if text, symbolic := c.text(addr, maxScanText); symbolic {
		s := c.newScanner(1, c.memory.cells(addr, uint64(min(len(text)+1, maxScanText))))
		c.after = func() { s.scan(c.assignments()) }
		c.skip()
	}
}

// fileReadPointer is where a FILE keeps the bounds of its unread bytes, in glibc and in musl.
const fileReadPointer = 8

func (c *call) scanStream(stream uint64, formatArg int) {
	c.newScanner(formatArg, c.unread(stream+fileReadPointer)).follow(c.assignments)
}

// unread returns the start of what lies between two pointers, which are stored one after the other at addr.
func (c *call) unread(addr uint64) []cell {
	next, end := c.peek(addr), c.peek(addr+8)
	return c.memory.cells(next, min(end-next, maxScanText))
}

// follow adds to the text what a stream reads during the call, and scans it all afterwards.
func (s *scanner) follow(assigned func() int32) {
	c := s.call
	c.arrived = func(cells []cell) { s.text = append(s.text, cells[:min(len(cells), maxScanText-len(s.text))]...) }
	c.after = func() {
		if c.arrived = nil; anySymbolic(s.text) {
			s.scan(assigned())
		}
	}
	c.skip()
}

// scanner interprets a format of scanf.
type scanner struct {
	reader
	format []byte
	// The pointers to store through come first from registers, and then from the stack.
	inRegisters []uint64
	onStack     uint64
	// assigned counts down the conversions that the real function stored.
	assigned int32
}

func (c *call) newScanner(formatArg int, text []cell) *scanner {
	format, _ := c.text(c.pointer(formatArg), maxScanText)
	s := &scanner{reader: reader{call: c, text: text}, format: bytes.Clone(format), onStack: c.cpu.GPR[x86.RSP]}
	for n := formatArg + 1; n < len(argumentOrder); n++ {
		s.inRegisters = append(s.inRegisters, c.cpu.Arg(n))
	}
	return s
}

func (s *scanner) nextPointer() (addr uint64) {
	if len(s.inRegisters) > 0 {
		addr, s.inRegisters = s.inRegisters[0], s.inRegisters[1:]
		return addr
	}
	s.onStack += slotSize
	return s.Tracer.peek(s.onStack)
}

// accept consumes the format's next byte if it is one of those given.
func (s *scanner) accept(set string) (byte, bool) {
	if len(s.format) == 0 || strings.IndexByte(set, s.format[0]) < 0 {
		return 0, false
	}
	return s.next(), true
}

// next consumes the format's next byte, or gives NUL at its end.
func (s *scanner) next() (b byte) {
	if len(s.format) > 0 {
		b, s.format = s.format[0], s.format[1:]
	}
	return b
}

func (s *scanner) scan(assigned int32) {
	s.assigned = assigned
	for len(s.format) > 0 && !s.failed {
		if _, ok := s.accept(" \t\n\v\f\r"); ok {
			s.skipSpace()
		} else if b := s.next(); b == '%' {
			s.conversion()
		} else {
			s.literal(b)
		}
	}
}

func (s *scanner) literal(b byte) {
	s.failed = !s.expect(s.is(s.peek(0), uint64(b)))
	s.at++
}

// specification is the part of a conversion between the % and its letter.
type specification struct {
	discard bool
	width   int // in characters; 0 for no limit
	size    int // of an integer or float that is stored, in bytes
}

func (s *scanner) specification() (spec specification) {
	_, spec.discard = s.accept("*")
	for digit, ok := s.accept("0123456789"); ok; digit, ok = s.accept("0123456789") {
		spec.width = min(10*spec.width+int(digit-'0'), maxScanText)
	}
	spec.size = 4
	for modifier, ok := s.accept("hljztq"); ok; modifier, ok = s.accept("hl") {
		if modifier == 'h' {
			spec.size = max(1, spec.size/2)
		} else {
			spec.size = 8
		}
	}
	return spec
}

func (s *scanner) conversion() {
	spec, letter := s.specification(), s.next()
	switch letter {
	case 'n':
		if !spec.discard {
			s.nextPointer()
		}
		return
	case '%':
		s.skipSpace()
		s.literal('%')
		return
	case 'c':
		spec.width = max(spec.width, 1)
	case '[':
	default:
		s.skipSpace()
	}
	whole := s.text
	if spec.width > 0 {
		s.text = whole[:min(len(whole), s.at+spec.width)]
	}
	cells := s.field(letter, spec.size)
	if s.text = whole; s.failed || spec.discard {
		return
	}
	if s.assigned--; s.assigned >= 0 {
		s.commit(s.site, s.nextPointer(), cells)
	}
}

var scanBases = map[byte]int{'d': 10, 'u': 10, 'i': 0, 'o': 8, 'x': 16, 'X': 16}

// field reads one conversion, and returns what it stores.
func (s *scanner) field(letter byte, size int) []cell {
	cells := make([]cell, size)
	base, isInteger := scanBases[letter]
	narrow := size == 4
	switch {
	case isInteger:
		split(cells, s.ZExt(s.integer(base, letter == 'd' || letter == 'i'), 8*size))
	case strings.IndexByte("aefgAEFG", letter) >= 0 && size >= 4:
		split(cells, s.float(8*size))
	case letter == 'c' && narrow:
		return s.run(func(*expr.Term) *expr.Term { return s.Bool(true) })
	case letter == 's' && narrow:
		return s.run(func(x *expr.Term) *expr.Term { return s.Not(s.isSpace(x)) })
	case letter == '[' && narrow:
		return s.run(s.set())
	default:
		s.giveUp(8)
	}
	return cells
}

// run reads one or more bytes that meet a condition.
func (s *scanner) run(wanted func(*expr.Term) *expr.Term) []cell {
	start := s.at
	more := func() *expr.Term { return s.andNot(s.isZero(s.peek(0)), wanted(s.peek(0))) }
	if s.failed = !s.expect(more()); s.failed {
		return nil
	}
	for s.keep(more()) {
		s.at++
	}
	return s.text[start:s.at]
}

// set parses what follows %[ in the format.
func (s *scanner) set() func(*expr.Term) *expr.Term {
	_, negated := s.accept("^")
	var ranges [][2]uint64
	for b := s.next(); b != 0 && (b != ']' || ranges == nil); b = s.next() {
		last := b
		if len(s.format) > 1 && s.format[0] == '-' && s.format[1] != ']' && s.format[1] >= b {
			last, s.format = s.format[1], s.format[2:]
		}
		ranges = append(ranges, [2]uint64{uint64(b), uint64(last)})
	}
	return func(x *expr.Term) *expr.Term {
		member := s.Bool(false)
		for _, r := range ranges {
			member = s.Or(member, s.between(x, r[0], r[1]))
		}
		return s.Xor(member, s.Bool(negated))
	}
}
