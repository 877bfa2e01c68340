package symex

import (
	"slices"
	"time"
)

// rankShare is the part of the time that ranking seeds may take while tasks wait: one in so many.
const rankShare = 4

// offers holds the seeds that have yet to be ranked. A fuzzer can bring them faster than they can be run.
type offers struct {
	inputs [][]byte
	// debt is the time that tasks are owed before the next seed is ranked.
	debt time.Duration
}

// Add offers a seed. It costs nothing until the next Work.
func (e *Engine) Add(input []byte) {
	if !e.traced.has(e.inputKey(input, 0)) {
		e.offers.inputs = append(e.offers.inputs, slices.Clone(input))
	}
}

// rankOffer ranks one seed if it is time to. The newest goes first, since a fuzzer's later finds build on its earlier ones.
func (e *Engine) rankOffer() bool {
	o := &e.offers
	last := len(o.inputs) - 1
	if last < 0 || o.debt > 0 && e.agenda.waiting > 0 {
		return false
	}
	start, input := time.Now(), o.inputs[last]
	o.inputs = slices.Delete(o.inputs, last, last+1)
	e.planSeed(input)
	o.debt = max(o.debt, -effortUnit) + (rankShare-1)*time.Since(start)
	return true
}

// planSeed ranks an offered input by a run at full speed. Seeds share two lines, those with new edges and
// those without, so that no number of them can crowd out the flips. One that comes nearer than any has its own.
func (e *Engine) planSeed(input []byte) {
	key := e.inputKey(input, 0)
	if e.traced.has(key) {
		return
	}
	e.counts.Seeds++
	e.machine.SetLoopLimit(loopLimit)
	result := e.machine.Run(input)
	nearest := e.compass.nearest(result)
	t := &task{kind: seedTask, seed: seed{input: input}, line: mix(uint64(seedTask), 1), cost: nearest.cost + burdenOf(result.Cost)}
	switch fresh := e.cover(result); {
	case e.compass.beatsRecord(nearest):
		t.line = mix(uint64(seedTask), key)
	case !fresh:
		t.line, t.cost = mix(uint64(seedTask)), t.cost+newState.cost()
	}
	e.agenda.add(t)
}
