package jit

import "errors"

const maxListed = 1 << 24

var errTooManyInstructions = errors.New("the program ran more than 16 million different instructions")

// listing gives each instruction of covered code a slot, which is set when it runs.
type listing struct {
	slots  map[uint64]int32 // nil unless instructions are listed
	listed []uint64         // by slot
}

// ListInstructions makes TakeRan work. It must be called before any code has run.
func (c *CPU) ListInstructions() { c.slots = map[uint64]int32{} }

// TakeRan appends the address of each instruction of covered code that has run since the last call.
func (c *CPU) TakeRan(addrs []uint64) []uint64 {
	for slot, addr := range c.listed {
		if c.state.ran[slot] {
			addrs, c.state.ran[slot] = append(addrs, addr), false
		}
	}
	return addrs
}

// list leaves the flags alone.
func (t *translator) list(pc uint64) {
	c := t.cpu
	if c.slots == nil || !t.region.Covered {
		return
	}
	if _, known := c.slots[pc]; !known {
		if len(c.listed) == maxListed {
			c.failure = errTooManyInstructions
			return
		}
		c.slots[pc], c.listed = int32(len(c.listed)), append(c.listed, pc)
	}
	t.StoreImm(1, ranField.plus(c.slots[pc]), 1)
}
