package vm

// observer is the machine as the kernel sees it.
type observer Machine

func (o *observer) Mapped(path string, addr, size uint64, offset int64) {
	m := (*Machine)(o)
	m.charge(libraryCost)
	m.addMapping(path, addr, size, offset)
	m.watchExit(m.mappingAt(addr))
}

func (o *observer) FirstLook() bool { return o.snapshot == nil && o.config.Program.Harness == 0 }

func (o *observer) InputRead(addr uint64, offset int64, n int) {
	o.result.InputRead = max(o.result.InputRead, int(offset)+n)
	if o.debugging {
		o.inputs = append(o.inputs, InputRead{addr, offset, n})
	}
}

func (o *observer) Buffer(addr, n uint64, write bool) {
	m := (*Machine)(o)
	m.charge(n / bytesPerNanosecond)
	m.checkRange(access{addr, n, write}, origin{pc: m.syscallPC})
}

func (o *observer) Unsupported(what string) {
	m := (*Machine)(o)
	m.notice(m.atSystemCall(what))
}
