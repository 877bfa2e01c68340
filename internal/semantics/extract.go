package semantics

import "symfuzz/internal/x86"

// numGet is the mangled name of the function in libstdc++ that reads a number for operator>>,
// up to the letter for the number's type. Its arguments are this, two iterators of two registers
// each, and the stream; and then on the stack, references to the stream's state and to the number.
const numGet = "_ZNKSt7num_getIcSt19istreambuf_iteratorIcSt11char_traitsIcEEE6do_getES3_S3_RSt8ios_baseRSt12_Ios_IostateR"

// The layout of libstdc++'s streams, which its ABI fixes.
const (
	streambufReadPointer = 16 // _M_in_cur, followed by _M_in_end
	syncedStreambufFile  = 64 // stdio_sync_filebuf's _M_file
	streamFlags          = 24 // ios_base's _M_flags

	flagHex  = 1 << 3
	flagOct  = 1 << 6
	flagFail = 1 << 2 // of the state
)

// extractorModels covers the reading of numbers from a C++ stream, as scanf would read them.
func extractorModels() map[string]func(*call) {
	return map[string]func(*call){
		numGet + "l " + numGet + "x": extractor("%l", 'd'), // also serves int and short
		numGet + "m " + numGet + "y": extractor("%l", 'u'),
		numGet + "j":                 extractor("%", 'u'),
		numGet + "t":                 extractor("%h", 'u'),
		numGet + "f":                 extractor("%", 'f'),
		numGet + "d":                 extractor("%l", 'f'),
	}
}

func extractor(prefix string, conversion byte) func(*call) {
	return func(c *call) {
		letter, sp := conversion, c.cpu.GPR[x86.RSP]
		switch flags := c.peek(c.cpu.Arg(5) + streamFlags); {
		case letter == 'f':
		case flags&flagHex != 0:
			letter = 'x'
		case flags&flagOct != 0:
			letter = 'o'
		}
		state, number := c.peek(sp+slotSize), c.peek(sp+2*slotSize)
		s := &scanner{
			reader:      reader{call: c, text: c.unreadInStreambuf(c.cpu.Arg(1))},
			format:      append([]byte(prefix), letter),
			inRegisters: []uint64{number},
		}
		s.follow(func() int32 {
			if c.peek(state)&flagFail != 0 {
				return 0
			}
			return 1
		})
	}
}

func (c *call) unreadInStreambuf(buffer uint64) []cell {
	if c.peek(buffer+streambufReadPointer) != 0 {
		return c.unread(buffer + streambufReadPointer)
	}
	// That of std::cin has no buffer of its own, and reads through stdio.
	return c.unread(c.peek(buffer+syncedStreambufFile) + fileReadPointer)
}
