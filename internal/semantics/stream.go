package semantics

import (
	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// streamModels keeps stdio's own work out of the path condition. What a program prints has no bearing
// on where it goes, and a symbolic length or position would stay in the stream's pointers for good.
func streamModels() map[string]func(*call) {
	return map[string]func(*call){
		`printf fprintf dprintf vprintf vfprintf vdprintf wprintf fwprintf
		__printf_chk __fprintf_chk __dprintf_chk __vprintf_chk __vfprintf_chk __vdprintf_chk
		puts fputs fputs_unlocked perror warn warnx syslog __syslog_chk
		putchar putc fputc putchar_unlocked putc_unlocked fputc_unlocked __overflow`: (*call).skip,

		`_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l
		_ZNSo9_M_insertIlEERSoT_ _ZNSo9_M_insertImEERSoT_ _ZNSo9_M_insertIxEERSoT_ _ZNSo9_M_insertIyEERSoT_
		_ZNSo9_M_insertIdEERSoT_ _ZNSo9_M_insertIbEERSoT_ _ZNSo3putEc _ZNSo5writeEPKcl`: (*call).insertIntoStream,

		"fwrite fwrite_unlocked":           (*call).writeItems,
		"fread fread_unlocked":             func(c *call) { c.readItems(1) },
		"__fread_chk __fread_unlocked_chk": func(c *call) { c.readItems(2) },
		"fseek fseeko fseeko64 __fseeko64": func(c *call) { c.pinArgument(1) },
	}
}

// insertIntoStream skips output to a static stream, such as std::cout. Any other may be a
// string stream, which the program reads back.
func (c *call) insertIntoStream() {
	stream := c.cpu.Arg(0)
	if _, onHeap := c.objectAround(stream); !onHeap && !onMainStack(stream) {
		c.skip()
	}
}

// pinArgument lets the function run on a concrete value of its nth argument.
func (c *call) pinArgument(n int) {
	c.pin(c.site, PinValue, c.arg(n))
	c.thread.symbolic &^= 1 << argumentOrder[n]
}

// keepCount gives a complete transfer the term of its count as its result, so that the check for a short one folds away.
func (t *Tracer) keepCount(into *registers, count *expr.Term) {
	if t.cpu.GPR[x86.RAX] == count.Value() && t.cpu.FSBase == t.threadID {
		into.setGeneral(x86.RAX, count)
	}
}

func (c *call) writeItems() {
	count := c.arg(2)
	c.access(c.site, c.arg(0), c.Mul(c.arg(1), count), false)
	c.after = func() { c.keepCount(&c.thread.registers, count) }
	c.skip()
}

// readItems models fread, whose item size is the given argument. The function still runs under the tracer, which follows its copy.
func (c *call) readItems(sizeArg int) {
	count := c.arg(sizeArg + 1)
	length := c.Mul(c.arg(sizeArg), count)
	to := c.buffer(0, length, true)
	c.thread.symbolic &^= argumentRegs
	if symbolic(length) {
		c.watch().returned = func() {
			c.pinLength(c.site, length, to)
			c.keepCount(&c.thread.registers, count)
		}
	}
}
