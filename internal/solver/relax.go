package solver

import (
	"context"
	"slices"
	"time"
)

// maxRegained is how many broken constraints an optimistic answer tries to win back, at the cost
// of one cheap attempt each.
const maxRegained = 4

// relax meets the goal with the path dropped, then takes back the constraints that this broke,
// the latest first, where they do not stand in the goal's way. So a checksum is still repaired
// when an earlier branch has to go. It returns the answer and the query that it answers.
func (c *Chain) relax(ctx context.Context, q Query, deadline time.Time) (Query, Answer) {
	relaxed := q.keeping(nil)
	answer := c.attempt(ctx, relaxed, deadline, q.Goal)
	if answer.Status != Sat {
		return q, answer
	}
	var kept, tried []int
	for range maxRegained {
		broken := slices.DeleteFunc(c.brokenBy(q, answer), func(i int) bool { return slices.Contains(tried, i) })
		if len(broken) == 0 {
			break
		}
		latest := slices.Max(broken)
		tried = append(tried, latest)
		more := append(slices.Clone(kept), latest)
		stricter := q.keeping(more)
		stricter.Cheap = true
		if better := c.attempt(ctx, stricter, deadline, q.Goal); better.Status == Sat {
			kept, relaxed, answer = more, q.keeping(more), better
		}
	}
	return relaxed, answer
}

// keeping returns q with every constraint dropped but those listed.
func (q Query) keeping(constraints []int) Query {
	q.Prefix = 0
	if len(constraints) > 0 {
		q.Prefix = slices.Max(constraints) + 1
	}
	q.Ignore = func(i int) bool { return !slices.Contains(constraints, i) }
	return q
}

// brokenBy returns the constraints of q that do not hold under an answer's input.
func (c *Chain) brokenBy(q Query, answer Answer) []int {
	g := &c.problem.graph
	g.reset(nil)
	var suspects []int
	var seen bitset
	for _, offset := range answer.Changed {
		if t := q.Path.bytes[offset]; t != nil {
			g.set(g.compile(t).only, uint64(answer.Input[offset]))
			suspects = q.Path.above(t, q.Prefix, &seen, suspects)
		}
	}
	return slices.DeleteFunc(suspects, func(i int) bool {
		return q.Ignore != nil && q.Ignore(i) || g.value(g.compile(q.Path.constraints[i])) == 1
	})
}
