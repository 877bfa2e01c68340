package fuzz

import (
	"math"
	"slices"
	"time"
)

const (
	// directedShare is the part of the picks that the auto schedule gives out by nearness to the targets.
	// The rest goes by coverage alone, since the way to a bug often starts with a detour.
	directedShare = 0.7
	// levelDecay is the share of each level of nearness relative to the next nearer one.
	levelDecay = 0.3
	// plainWeight is the weight of an entry that is not favoured. AFL skips those 19 times in 20.
	plainWeight = 1.0 / 20
	// faultyWeight is the weight of an entry with an error, which most of its mutants inherit.
	faultyWeight = 1.0 / 4
	// youth is the work after which an entry's weight has halved.
	youth = 4 * baseEnergy
	// levelYouth is the work for each of its entries after which a level's share has halved.
	levelYouth = time.Second
	// drawUpkeep is the work between two weighings, for each entry. It holds weighing to about 2% of the time.
	drawUpkeep = 10 * time.Microsecond
)

// lottery picks entries at random by weight.
type lottery struct {
	odds    []float64     // by entry, the sum of the weights up to and including it
	stale   bool          // favoured entries and levels are out of date
	expires time.Duration // the corpus's work at which to weigh again
}

// turn is what a fuzzer needs to mutate an entry without holding the corpus's lock.
type turn struct {
	entry     *entry
	data      []byte
	energy    time.Duration
	trim      bool
	constants [][]byte
	donors    [4][]byte
}

// pick chooses the entry to mutate next. The corpus must not be empty.
func (c *Corpus) pick(r *rng, mayTrim bool) turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.work >= c.lottery.expires {
		c.weigh()
	}
	e := c.draw(r)
	e.picks++
	c.current = e.id
	t := turn{entry: e, data: e.data, energy: c.energy(e), trim: mayTrim && e.favoured && !e.trimmed, constants: c.constants.tokens}
	e.trimmed = e.trimmed || t.trim
	for i := range t.donors {
		t.donors[i] = c.draw(r).data
	}
	return t
}

func (c *Corpus) draw(r *rng) *entry {
	odds := c.lottery.odds
	i, _ := slices.BinarySearch(odds, r.fraction()*odds[len(odds)-1])
	return c.entries[i]
}

// charge records the work of a turn.
func (c *Corpus) charge(t *turn, work time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.work += work
	// A turn ages its entry by one base energy, however long the schedule made it, and more for running over.
	t.entry.spent += max(baseEnergy, baseEnergy+work-t.energy)
}

// weight is an entry's undirected weight. It falls with the work spent on the entry, so new ones
// get their turns first, and one whose mutants are slow gets fewer.
func (e *entry) weight() float64 {
	weight := float64(youth) / float64(youth+e.spent)
	if !e.favoured {
		weight *= plainWeight
	}
	if e.faulty {
		weight *= faultyWeight
	}
	return weight
}

// briskness turns an entry's share of the time into its share of the picks. A turn lasts at least one run,
// so a slow entry is picked less often; and one far slower than is typical is a poor buy, and gets less time too.
func (e *entry) briskness(typicalCost float64) float64 {
	const tolerance = 2
	cost := float64(e.cost)
	return min(1, float64(baseEnergy)/cost) * min(1, tolerance*typicalCost/cost)
}

func (c *Corpus) weigh() {
	l := &c.lottery
	if c.ruler.update(c.entries) || l.stale {
		c.rank()
	}
	l.odds = slices.Grow(l.odds[:0], len(c.entries))
	var total float64
	for _, e := range c.entries {
		l.odds = append(l.odds, e.weight())
		total += e.weight()
	}
	c.favourTargets(total)
	c.favourLeads(total)
	typical, sum := math.Exp(c.logCosts/float64(len(c.entries))), 0.0
	for i, e := range c.entries {
		sum += l.odds[i] * e.briskness(typical)
		l.odds[i] = sum
	}
	l.expires = c.work + drawUpkeep*time.Duration(len(c.entries)*(1+len(c.focus.targets)))
}

// freshness falls from 1 with the work spent on a level's entries, so a few that lead nowhere do not hold the lead forever.
func (c *Corpus) freshness(level []int) float64 {
	var spent time.Duration
	for _, i := range level {
		spent += c.entries[i].spent
	}
	return float64(levelYouth) / float64(levelYouth+spent/time.Duration(len(level)))
}

// shareOut divides a share among some entries, in proportion to their weights.
func (c *Corpus) shareOut(share float64, among []int, weight func(*entry) float64) {
	var total float64
	for _, i := range among {
		total += weight(c.entries[i])
	}
	for _, i := range among {
		c.lottery.odds[i] += share * weight(c.entries[i]) / total
	}
}

// rank chooses the favoured entries, and has the levels of nearness sorted again.
func (c *Corpus) rank() {
	for _, e := range c.entries {
		e.favoured = false
	}
	c.general.favour()
	c.lottery.stale = false
	clear(c.focus.levels)
	for target, lanes := range c.lanes {
		if c.Schedule != Auto || c.retired[target].Load() {
			continue
		}
		for i := range lanes {
			lanes[i].favour()
		}
	}
}
