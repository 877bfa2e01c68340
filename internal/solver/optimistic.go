package solver

import (
	"context"
	"slices"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// regaining takes back the constraints that an answer to the goal alone has broken, if they do not stand in its way.
var regaining = technique.New("regain")

// maxRegained is enough for the checks of a few fields. Each takes a query.
const maxRegained = 8

// dropPath meets the goal alone, and then as many constraints as it easily can. It also returns the query that has only those.
func (c *Chain) dropPath(ctx context.Context, q Query, deadline time.Time) (Answer, Query) {
	ignored, kept := q.Ignore, map[int]bool{} // false for one that was tried in vain
	q.Ignore = func(i int) bool { return !kept[i] }
	answer, cheap := c.attempt(ctx, q, deadline, q.Goal), q
	// To meet a constraint by other bytes would hide from the caller that a length no longer fits its data.
	own := expr.Inputs(q.Goal)
	cheap.Cheap, cheap.Frozen = true, func(offset int) bool { return !slices.Contains(own, offset) || q.Frozen != nil && q.Frozen(offset) }
	var near []int // the constraints on the goal's bytes
	var seen bitset
	for _, t := range expr.Nodes(q.Goal) {
		if t.Op() == expr.OpInput {
			near = q.Path.above(t, q.Prefix, &seen, near)
		}
	}
	slices.Sort(near)
	conds := make([]*expr.Term, len(near))
	for at, i := range near {
		conds[at] = q.Path.constraints[i]
	}
	for answer.Status == Sat && len(kept) < maxRegained && c.counters.Enabled(regaining) {
		values := expr.Values(answer.Input, conds...)
		at := slices.IndexFunc(near, func(i int) bool {
			_, tried := kept[i]
			return !tried && (ignored == nil || !ignored(i)) && values[q.Path.constraints[i]] == 0
		})
		if at < 0 {
			break
		}
		kept[near[at]] = true
		before := c.work
		better := c.attempt(ctx, cheap, deadline, q.Goal)
		if c.counters.Used(regaining, c.work-before); better.Status == Sat {
			answer = better
			answer.By |= regaining
		} else {
			kept[near[at]] = false
		}
	}
	return answer, q
}
