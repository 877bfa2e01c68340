package semantics

import (
	"maps"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/vm"
)

// process is the symbolic state of one address space.
type process struct {
	memory  memory
	threads map[uint64]*thread    // by FS base
	sizes   map[uint64]*expr.Term // of heap objects, by address
}

func newProcess(m *vm.Machine) process {
	p := process{memory{m: m, chunks: map[uint64]*[chunkSize]cell{}}, map[uint64]*thread{}, map[uint64]*expr.Term{}}
	p.memory.reset()
	return p
}

// clone returns the state of a forked child.
func (p *process) clone() process {
	c := process{p.memory, maps.Clone(p.threads), maps.Clone(p.sizes)}
	c.memory.chunks = maps.Clone(p.memory.chunks)
	for number, chunk := range c.memory.chunks {
		c.memory.chunks[number] = new(*chunk)
	}
	for id, th := range c.threads {
		c.threads[id] = &thread{th.registers, slices.Clone(th.frames), th.muted}
	}
	return c
}

// switchProcess follows the machine to the address space that runs now.
func (t *Tracer) switchProcess() {
	next := t.m.AddressSpace()
	if next == t.space {
		return
	}
	t.processes[t.space] = t.process
	p, known := t.processes[next]
	if !known {
		p = newProcess(t.m)
	}
	t.process, t.space, t.cpu, t.thread, t.arrived = p, next, t.m.Regs(), nil, nil
}
