package solver

import (
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// caching remembers the outcomes of costly problems. Its keys come from structural hashes, so it
// recognizes a question asked again in another run.
var caching = technique.New("cache")

type outcome struct {
	status  Status
	bytes   map[int]byte  // when Sat: the changes, by offset
	timeout time.Duration // when Unknown: the time that was allowed, or 0 for a cheap query
}

// cached calls solve, unless that has been done for the same problem.
func (c *Chain) cached(solve func() Answer) Answer {
	if !c.counters.Enabled(caching) {
		return solve()
	}
	p, now := &c.problem, outcome{bytes: map[int]byte{}}
	if !p.query.Cheap {
		now.timeout = p.query.Timeout
	}
	key := p.key()
	earlier, found := c.cache.Get(key)
	// The changes of a solution may not fit this run's other bytes, which the check of every answer finds out.
	answer := c.run(stage{caching, func(p *problem) Status {
		for _, v := range p.variables {
			if value, ok := earlier.bytes[v.offset()]; ok {
				p.set(v, uint64(value))
			}
		}
		return earlier.status
	}})
	if answer.Status != Unknown || found && earlier.status == Unknown && now.timeout <= earlier.timeout {
		return answer
	}
	if answer = solve(); answer.Status != Unknown || !p.late && !p.z3Failed && p.ctx.Err() == nil {
		for _, offset := range answer.Changed {
			now.bytes[offset] = answer.Input[offset]
		}
		now.status = answer.Status
		c.cache.Put(key, now)
	}
	return answer
}

// key identifies the whole slice: its facts in any order, and the values of its frozen bytes.
func (p *problem) key() (key uint64) {
	p.complete()
	for _, n := range p.nodes {
		if n.need.mask != 0 {
			key += expr.Hash(n.term.Hash(), n.need.mask, n.need.bits)
		} else if n.op() == expr.OpInput && n.constant() {
			key += expr.Hash(n.term.Hash(), n.value)
		}
	}
	return key
}
