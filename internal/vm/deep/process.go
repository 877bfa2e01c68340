package deep

import "slices"

// Process is what the checker knows of one address space. The processes that run one executable share a checker.
type Process struct {
	memory
	state
	atSnapshot state
}

// NewProcess returns one in which all that exists counts as set.
func NewProcess() *Process {
	return &Process{memory: newMemory(), state: state{suspended: map[[2]uint64]*registers{}, tailCalls: map[uint32]tailCalls{}, callSites: map[uint32]uint64{}}}
}

// Fork returns a copy of the running process.
func (c *Checker) Fork() *Process {
	p := &Process{memory: memory{table: slices.Clone(c.table), pages: []*page{nil}, used: c.used, free: slices.Clone(c.free), changes: map[uint32]entry{}}, state: c.clone()}
	for _, each := range c.pages[1 : c.used+1] {
		p.pages = append(p.pages, new(*each))
	}
	return p
}

// Enter makes a process the running one. Any of its threads may be next, so its registers count as plain and set.
func (c *Checker) Enter(p *Process) {
	if p == c.running {
		return
	}
	if c.running != nil {
		*c.running = c.Process
	}
	c.Process, c.running = *p, p
	c.registers, c.copy = registers{}, inlinedCopy{}
}
