package solver

import (
	"time"

	"symfuzz/internal/expr"
)

// cacheGeneration is how many entries are added before those unused since the last time are
// dropped. Two generations take a few megabytes.
const cacheGeneration = 1 << 14

// cache remembers the outcomes of costly problems. Its keys come from structural hashes, so it
// recognizes a question asked again in another run.
type cache struct{ recent, older map[uint64]outcome }

type outcome struct {
	status Status
	bytes  map[int]byte  // when Sat: the changes, by offset
	effort time.Duration // when Unknown: the time that was allowed, or 0 for a cheap query
}

func (c *cache) get(key uint64) (outcome, bool) {
	o, ok := c.recent[key]
	if !ok {
		if o, ok = c.older[key]; ok {
			c.put(key, o)
		}
	}
	return o, ok
}

func (c *cache) put(key uint64, o outcome) {
	if c.recent == nil || len(c.recent) >= cacheGeneration {
		c.older, c.recent = c.recent, map[uint64]outcome{}
	}
	c.recent[key] = o
}

// key identifies the whole slice: its facts in any order, and the values of its frozen bytes.
func (p *problem) key() uint64 {
	p.complete()
	var key uint64
	for _, n := range p.nodes {
		if n.need.mask != 0 {
			key += expr.Mix(expr.Mix(n.term.Hash(), n.need.mask), n.need.bits)
		} else if n.op() == expr.OpInput && n.constant() {
			key += expr.Mix(n.term.Hash(), n.value)
		}
	}
	return key
}

// outcome describes how the problem ended, for the cache.
func (p *problem) outcome(status Status, effort time.Duration) outcome {
	o := outcome{status: status, effort: effort}
	if status == Sat {
		o.bytes = map[int]byte{}
		for _, v := range p.variables {
			if v.changed() {
				o.bytes[v.offset()] = byte(v.node.value)
			}
		}
	}
	return o
}

// recall applies an earlier outcome. The changes of a solution may not fit this run's other bytes,
// which the check of every answer finds out.
func (p *problem) recall(o outcome) Status {
	for _, v := range p.variables {
		if value, ok := o.bytes[v.offset()]; ok {
			p.set(v, uint64(value))
		}
	}
	return o.status
}
