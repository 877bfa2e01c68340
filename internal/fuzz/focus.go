package fuzz

import (
	"cmp"
	"slices"
)

// focusSize is how many targets get picks at one time. With more they take turns, so that a list
// of dozens costs no more to weigh than a short one.
const focusSize = 8

// focus divides the directed picks among the targets.
type focus struct {
	ledger  ledger[int]
	targets []int            // those that get picks now
	levels  map[int][][]int  // by target, the entries' indexes in groups of equal nearness, the nearest first; filled on demand
	records map[int]standing // by target, the best of any entry
}

// standing is how near an entry came to a target.
type standing struct {
	stage    int
	distance float64
	margin   int
}

func (e *entry) standing(target int) standing {
	return standing{e.stages[target], e.distances[target], e.marginClass(target)}
}

// compare orders the nearer first.
func (s standing) compare(other standing) int {
	return cmp.Or(cmp.Compare(other.stage, s.stage), cmp.Compare(s.distance, other.distance), cmp.Compare(s.margin, other.margin))
}

// favourTargets adds to the odds of the entries nearest to the targets that have waited least in vain.
// total is the sum of the undirected weights.
func (c *Corpus) favourTargets(total float64) {
	f := &c.focus
	f.ledger.settle(c.work)
	f.targets = f.targets[:0]
	for target := range c.Targets {
		if c.Schedule == Auto && c.Tracker == nil && !c.retired[target].Load() {
			f.targets = append(f.targets, target)
		}
	}
	slices.SortStableFunc(f.targets, func(a, b int) int { return cmp.Compare(f.ledger.fruitless[a], f.ledger.fruitless[b]) })
	f.targets = f.targets[:min(len(f.targets), focusSize)]

	var sum float64
	for _, target := range f.targets {
		c.sortFor(target)
		sum += f.ledger.claim(target, 1)
	}
	for _, target := range f.targets {
		part := directedShare * f.ledger.claim(target, 1) / sum
		f.ledger.grant(target, part)
		c.shareByLevel(total*part/(1-directedShare), target)
	}
}

func (c *Corpus) shareByLevel(share float64, target int) {
	levels := c.focus.levels[target]
	for i, level := range levels {
		part := share
		if i < len(levels)-1 {
			part *= (1 - levelDecay) * c.freshness(level)
		}
		c.shareByContext(part, level, target)
		share -= part
	}
}

// sortFor brings a target's levels up to date, and clears its account if an entry has come nearer than any before.
func (c *Corpus) sortFor(target int) {
	f := &c.focus
	if f.levels[target] != nil {
		return
	}
	if f.levels == nil {
		f.levels, f.records = map[int][][]int{}, map[int]standing{}
	}
	var levels [][]int
	compare := func(level []int, i int) int {
		return c.entries[level[0]].standing(target).compare(c.entries[i].standing(target))
	}
	for i := range c.entries {
		at, found := slices.BinarySearchFunc(levels, i, compare)
		if !found {
			levels = slices.Insert(levels, at, nil)
		}
		levels[at] = append(levels[at], i)
	}
	best := c.entries[levels[0][0]].standing(target)
	if record, ok := f.records[target]; !ok || best.compare(record) < 0 {
		delete(f.ledger.fruitless, target)
	}
	f.levels[target], f.records[target] = levels, best
}
