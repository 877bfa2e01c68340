package search

import (
	"symfuzz/internal/distance"
	"symfuzz/internal/expr"
	"symfuzz/internal/memo"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// planners each add their kinds of task.
var planners = []func(*plan){
	(*plan).choices,
	(*plan).keywords,
	(*plan).hazards,
	(*plan).loops,
	(*plan).growth,
	(*plan).remainder,
}

// Planner is one worker's way into a Searcher.
type Planner struct {
	*Searcher
	tracer   *trace.Tracer
	counters *technique.Counters
	headings memo.Map[heading]
	epoch    uint64 // changes with the guide and with the wanted targets, which spoils the headings
	learned  int    // how many of the machine's indirect calls the guide knows
}

// NewPlanner returns a planner for the traces of a tracer.
func (s *Searcher) NewPlanner(tracer *trace.Tracer, counters *technique.Counters) *Planner {
	return &Planner{Searcher: s, tracer: tracer, counters: counters}
}

// plan is the making of one trace's tasks.
type plan struct {
	*Planner
	*Run
	heading heading
	// before describes the path up to each step, and at the end the whole path.
	before []prefix
	// novelty is that of the most novel choice that the run made.
	novelty novelty
	matched matches
	tasks   []*Task
}

// prefix describes the start of a path.
type prefix struct {
	path     uint64 // hashes its conditions, in order
	state    uint64 // hashes the set of its choices
	richness int    // is the size of that set
}

// Plan queues those tasks of a run that have not been planned before. The run is then the searcher's.
// Whether the corpus kept its input does not matter: a step through a state machine often covers nothing new.
func (p *Planner) Plan(run *Run) {
	key := inputKey(run.Input, run.TrackFrom)
	if run.Starved {
		key = expr.Hash(key)
	}
	if !p.traced.Add(key) {
		return
	}
	if calls := p.tracer.Machine.IndirectCalls(); len(p.Targets) > 0 {
		for ; p.learned < len(calls) && p.counters.Enabled(distance.IndirectCalls); p.learned++ {
			p.Focus.Learn(calls[p.learned][0], calls[p.learned][1])
		}
		p.epoch = expr.Hash(p.Focus.Version(), uint64(len(p.tracer.Wanted)))
	}
	pl := &plan{Planner: p, Run: run, heading: p.headingOf(run.Entry), novelty: familiar}
	pl.follow()
	pl.countMatches()
	for _, planner := range planners {
		planner(pl)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range pl.tasks {
		p.queue.add(t)
	}
}

// follow walks the path, and notes the choices made on it as explored.
func (p *plan) follow() {
	p.before = make([]prefix, 1, len(p.Steps)+1)
	made := map[uint64]bool{}
	for i, s := range p.Steps {
		now := p.before[i]
		c := Choice{s.Context, s.Way, now.state}
		now.path = expr.Hash(now.path, s.PC, s.Cond.Hash())
		p.planned.Add(now.path) // so that no descendant flips it back
		if s.Assumed == nil && !s.InRuntime {
			p.novelty = min(p.novelty, p.explore(c))
			if key := c.key(); !made[key] {
				made[key], now.state, now.richness = true, now.state^key, now.richness+1
			}
		}
		p.before = append(p.before, now)
	}
	for _, k := range p.Keywords {
		if p.hasKeyword(k) {
			p.novelty = min(p.novelty, p.explore(keywordChoice(k, p.before[k.At].state)))
		}
	}
	if len(p.Entry.NewEdges) > 0 {
		p.novelty = newCode
	}
}

// offer completes a task and keeps it, unless its kind is off or it has been planned before.
func (p *plan) offer(t *Task) {
	if p.counters.Enabled(t.Kind) && p.planned.Add(t.ID) {
		t.From, t.By, t.richness = p.Run, t.By|t.Kind, p.before[t.At].richness
		t.cost += slowCost(p.Work / 3) // its descendants will be as slow; a third is about a plain run and the terms
		p.tasks = append(p.tasks, t)
	}
}

// offerChoice ranks a task by the novelty of its choice, and by the matches that changing the field at an offset would leave.
func (p *plan) offerChoice(t *Task, isMatch bool, offset int) {
	t.group, t.novelty = expr.Hash(t.Choice.key(), t.Choice.Progress), p.noveltyOf(t)
	t.cost += t.novelty.cost()
	p.expectMatches(t, p.matched.after(t.Choice, isMatch, offset))
	p.offer(t)
}

// question identifies something other than a flip that is asked after the first steps of the path.
func (p *plan) question(kind technique.Set, at int, key ...uint64) uint64 {
	return expr.Hash(p.before[at].path, uint64(kind), expr.Hash(key...))
}

// remainder covers a run that outgrew its parent's limit by one with the full limit, and a
// run that outgrew that by one in which the bytes that it got through are concrete.
func (p *plan) remainder() {
	cost := p.heading.cost + p.novelty.cost() + slowCost(p.Work/3)
	next := p.TrackFrom + (len(p.Input)-p.TrackFrom)/2
	if len(p.Steps) > 0 {
		next = min(next, p.BytesOf(p.Steps[len(p.Steps)-1].Cond).End)
	}
	if p.Starved {
		p.tasks = append(p.tasks, seedTask(p.Entry, p.TrackFrom, starvedSeeds, cost))
	} else if p.Cut && next > p.TrackFrom {
		p.tasks = append(p.tasks, seedTask(p.Entry, next, starvedSeeds, cost+revisitCost))
	}
}
