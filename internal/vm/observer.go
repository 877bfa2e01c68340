package vm

import "bytes"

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
	o.ReadInput = true
	if o.debugging {
		o.inputs = append(o.inputs, InputRead{addr, offset, n})
	}
}

// Passed takes data for the input's if they are a copy of a part of it.
func (o *observer) Passed(addr uint64, offset int64, data []byte) {
	const leastSought = 4 // bytes; fewer would be found by chance
	at := int(offset)
	if !o.debugging {
		return
	}
	if !bytes.HasPrefix(o.input[min(at, len(o.input)):], data) {
		if at = bytes.Index(o.input, data); len(data) < leastSought {
			return
		}
	}
	if at < 0 {
		(*Machine)(o).notice("the program reads data from another process that are no copy of its input, and the solver takes those as they are")
		return
	}
	o.inputs = append(o.inputs, InputRead{addr, int64(at), len(data)})
}

func (o *observer) Exchanged(fromPeer bool, data []byte) {
	if o.config.Dialogue != nil && !o.muted {
		o.config.Dialogue(fromPeer, data)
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
