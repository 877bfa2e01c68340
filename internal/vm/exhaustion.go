package vm

import (
	"fmt"
	"maps"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file makes errors of the runs that pass a limit, for CheckHangs and CheckMemory.

// tagCalls marks the calls under way. A tag ends with its frame, so those that have one later have never returned.
func (m *Machine) tagCalls() {
	m.tailCalls = maps.Clone(m.tailCalls) // it is the snapshot's, and a tag would bring a stale entry to life
	for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		if !frame.Tagged {
			delete(m.tailCalls, frame.Slot)
			m.cpu.TagFrame(frame)
		}
	}
}

func (m *Machine) checksHangs() bool { return m.config.Mode == Exact && m.checks(CheckHangs) }

// timeOut ends a run that has used up its time. The error's stack leaves out the calls that began in
// the second half of that time, so it ends at the loop, wherever in or below that the clock ran out.
func (m *Machine) timeOut() {
	if m.checksHangs() && !m.ended {
		stack, young := m.newStack(m.regs.RIP), 0
		for frame := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
			if frame.Tagged {
				stack = stack[min(young, len(stack)-1):]
				break
			}
			young++
		}
		if e := (Error{Kind: Timeout, Stack: stack, Detail: fmt.Sprintf("the run did not end within %v", m.config.Timeout), Time: m.Now()}); !m.suppresses(&e) {
			m.result.Errors = append(m.result.Errors, e)
		}
	}
	m.end(Hung)
}

// deadlock ends a run in which no thread can go on.
func (m *Machine) deadlock() {
	if m.checksHangs() && !m.ended {
		m.record(Error{Kind: Timeout, Detail: "every thread waits for something that cannot happen"}, origin{pc: m.syscallPC})
	}
	m.end(Hung)
}

// returnsNull reports whether an allocation fails as it would natively, and the run goes on.
func (m *Machine) returnsNull(size uint64) bool {
	return size >= impossibleSize && !m.checks(CheckMemory)
}

// refuseAllocation ends a run for which the heap has no room.
func (m *Machine) refuseAllocation(size uint64) {
	if !m.checks(CheckMemory) {
		m.end(OutOfMemory)
		return
	}
	var inUse tally
	for _, o := range m.heap.Live(nil) {
		inUse.add(o)
	}
	if inUse.bytes < size && size <= m.config.MemoryLimit-min(inUse.bytes, m.config.MemoryLimit) {
		m.end(OutOfMemory) // one large object is within the limit, and only the guest's address space lacks the room
		return
	}
	detail := fmt.Sprintf("no room for %d more byte(s) beside %v", size, inUse)
	if size > m.config.MemoryLimit {
		detail = fmt.Sprintf("an allocation of %d bytes", size)
	}
	if size == impossibleSize {
		detail += " or more" // as calloc gives a product that overflows
	}
	m.exhaust(detail, m.inCall())
}

// refuseSystemCall ends a run that the kernel has refused memory. That is no error where a bound
// of the machine's own was met, such as by reserving addresses, since those cost a native run nothing.
func (m *Machine) refuseSystemCall() {
	r := &m.regs.GPR
	size, prot, flags := r[x86.RSI], r[x86.RDX], r[x86.R10]
	switch from := (origin{pc: m.syscallPC}); {
	case !m.checks(CheckMemory):
	case r[x86.RAX] == unix.SYS_MMAP && flags&unix.MAP_NORESERVE != 0:
	case r[x86.RAX] == unix.SYS_MMAP && size > m.config.MemoryLimit && prot&unix.PROT_WRITE != 0:
		m.exhaust(fmt.Sprintf("a mapping of %d bytes", size), from)
	case m.kernel.Refusal() == "":
		m.exhaust("no room for more writable pages", from)
	}
	m.end(OutOfMemory)
}

func (m *Machine) exhaust(what string, from origin) {
	detail := fmt.Sprintf("%s, with a limit of %d MiB", what, m.config.MemoryLimit>>20)
	if m.config.MemoryLimit > mem.MmapSize {
		detail += fmt.Sprintf(", or %d MiB for large objects", mem.MmapSize>>20)
	}
	if !m.ended {
		m.record(Error{Kind: MemoryExhausted, Detail: detail}, from)
	}
	m.end(OutOfMemory)
}
