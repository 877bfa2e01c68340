package symex

import (
	"math/bits"
	"strings"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/program"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/vm"
)

// The budget of one path. Past any limit the rest of the run is concrete. Each
// limit takes some tens of milliseconds to reach.
const (
	maxSteps        = 20_000
	maxTerms        = 150_000
	maxInstructions = 400_000
	// An answer's run is first given a ration of instructions, in proportion to its parent's. Most
	// that need far more have lost their place in the input, and read its rest as countless records.
	leastRation  = 10_000
	rationGrowth = 3
)

const (
	// everyTurn is how many times in a row a place yields tasks. After that it yields one at each doubling.
	everyTurn = 12
	// baseWeight is what a trace weighs beside its terms and steps: a builder's first chunk, and the tasks.
	baseWeight = 700
	// termNanos is about what it takes to make a term or a step, and to plan from it.
	termNanos = 500
)

// trace is what one concolic run did.
type trace struct {
	input     []byte
	trackFrom int
	terms     *expr.Builder
	path      *solver.Path // the conditions of steps
	steps     []step

	hazards     []hazard
	allocations []allocation
	visits      []visit
	numbers     []semantics.Number
	keywords    []keyword
	selections  []selection

	// cut says that the run outgrew its budget.
	cut bool
	// instructions counts those that were interpreted, and ration is how many could be.
	instructions, ration uint64
	// failed says that it ended in an error.
	failed bool
	// nearest is the best bearing of the code that it covered.
	nearest bearing
	// fresh says that it covered an edge that no run of this engine had.
	fresh bool
	// turns measures its longest loop, if it ended by itself.
	turns uint64
	// weight measures its memory, in terms.
	weight int
	// burden is the cost of the time that the run took, which its descendants will take too.
	burden float64
	spans  spans
}

// starved reports whether a run was cut short of the full budget.
func (tr *trace) starved() bool {
	return tr.cut && tr.instructions >= tr.ration && tr.ration < maxInstructions
}

// step is one condition of the path.
type step struct {
	cond *expr.Term
	spot *spot
	kind kind // branchTask, jumpTask or assumedTask
	// way is where the run went. A step that leads to no code of its own has a hash there.
	way, other uint64
	// entry numbers the turns of a loop that looks one field up in a table, or the rounds of a repeated test.
	entry   int
	jump    *semantics.Jump
	assumed *semantics.Assumption
}

// choice returns one of a step's ways, as taken in a state.
func (s step) choice(way, state uint64) choice { return choice{s.spot, way, s.entry, state} }

// isOwnChoice reports whether a step is a branch or jump in the program's own code.
func (s step) isOwnChoice() bool { return hasDestination(s, s.way) && !s.spot.inRuntime }

// event places something between the steps of a trace.
type event struct {
	spot *spot
	at   int // the count of earlier steps
}

// hazard is an instruction at a site that another input might make fail.
type hazard struct {
	event
	kind   kind
	target int
	// variant tells apart the hazards of one kind at one place, such as the two ends of a copy.
	variant uint64
	// operands hashes the terms concerned.
	operands uint64
	// text is the input's bytes that decide how much a string function copies, if it is one.
	text  span
	goals func() []goal
}

type allocation struct {
	event
	size *expr.Term
}

// visit is an arrival at a target's last site, after the others.
type visit struct {
	target, at int
	loc        program.Location
}

type keyword struct {
	event
	semantics.Keyword
}

// run traces an input that was made from a parent, or a seed if that is nil.
func (e *Engine) run(input []byte, trackFrom int, parent *trace) *trace {
	start, limit, ration := time.Now(), uint64(loopLimit), uint64(maxInstructions)
	if parent != nil {
		ration = min(ration, leastRation+rationGrowth*parent.instructions)
		limit = min(limit, max(leastLoopLimit, loopGrowth*parent.turns))
	}
	e.machine.SetLoopLimit(uint32(limit))
	tr := &trace{input: input, trackFrom: trackFrom, ration: ration, terms: expr.NewBuilder(input), path: solver.NewPath(input)}
	e.tracer.Run(tr.terms, input, &recorder{Engine: e, trace: tr, seen: map[uint64]int{}})
	result := e.machine.Result()
	if !tr.cut {
		tr.instructions = e.tracer.Stats().Steps
	}
	tr.failed = len(result.Errors) > 0
	if result.End != vm.Hung {
		tr.turns = uint64(result.Peak)
	}
	tr.markScans()
	tr.markRounds()
	tr.nearest, tr.fresh = e.compass.nearest(result), e.cover(result)
	tr.weight = baseWeight + tr.terms.Len() + len(tr.steps)
	tr.burden = burdenOf(result.Cost + termNanos*uint64(tr.weight))

	e.counts.Runs++
	e.counts.Instructions += e.tracer.Stats().Steps
	e.counts.RunTime += time.Since(start)
	if tr.cut {
		e.counts.RunsCut++
	}
	return tr
}

// cover records a run's edges, and reports whether any is new.
func (e *Engine) cover(result *vm.Result) (fresh bool) {
	for _, hit := range result.Hits {
		if missing := int(hit.Edge) + 1 - len(e.edges); missing > 0 {
			e.edges = append(e.edges, make([]bool, missing)...)
		}
		fresh = fresh || !e.edges[hit.Edge]
		e.edges[hit.Edge] = true
	}
	return fresh
}

// recorder listens to a run and fills in its trace.
type recorder struct {
	*Engine
	*trace
	seen map[uint64]int // the turns of hazards and keywords, by place
}

func (r *recorder) Tracked(offset int) bool { return offset >= r.trackFrom && !r.cut }

func (r *recorder) event(site semantics.Site) event {
	return event{r.compass.here(site.PC, site.Function != ""), len(r.steps)}
}

// withinBudget reports whether the run may go on symbolically, and makes it concrete if not.
func (r *recorder) withinBudget() bool {
	if !r.cut && (len(r.steps) >= maxSteps || r.terms.Len() >= maxTerms || r.tracer.Stats().Steps >= r.ration) {
		r.cut, r.instructions = true, r.tracer.Stats().Steps
		r.tracer.Forget()
	}
	return !r.cut
}

func (r *recorder) add(site semantics.Site, s step) {
	if r.withinBudget() {
		s.spot = r.event(site).spot
		r.steps = append(r.steps, s)
		r.path.Add(s.cond)
	}
}

func (r *recorder) Branch(b semantics.Branch) {
	s := step{kind: branchTask, cond: b.Cond, way: b.Taken, other: b.Untaken}
	if b.Taken == b.Untaken {
		s.way, s.other = polarity(b.Cond), polarity(r.terms.Not(b.Cond))
	}
	r.add(b.Site, s)
}

// polarity tells a condition from its negation, by a number that is no address.
func polarity(cond *expr.Term) uint64 {
	if cond.Op() == expr.OpNot {
		return 1
	}
	return 2
}

func (r *recorder) Jump(j semantics.Jump) {
	r.add(j.Site, step{kind: jumpTask, cond: is(r.terms, j.Target, j.Taken), way: j.Taken, jump: &j})
	if !j.Call || len(j.Others) > 0 {
		return
	}
	if h := r.hazard(j.Site, accessTask, 0, j.Target); h != nil {
		h.goals = func() []goal { return wildGoals(r.terms, j.Target) }
	}
}

func (r *recorder) Assume(a semantics.Assumption) {
	r.add(a.Site, step{kind: assumedTask, cond: a.Cond, way: mix(uint64(a.Kind)), other: mix(uint64(a.Kind), 1), assumed: &a})
}

// admits counts one more turn of a place, and reports whether it is one that yields tasks.
func (r *recorder) admits(place uint64) bool {
	r.seen[place]++
	return yieldsTasks(r.seen[place])
}

func yieldsTasks(turn int) bool { return turn <= everyTurn || bits.OnesCount(uint(turn)) == 1 }

// hazard records a hazard for the caller to give goals. It returns nil away from the sites, and on most turns of a long loop.
func (r *recorder) hazard(site semantics.Site, k kind, variant uint64, operands ...*expr.Term) *hazard {
	if !r.withinBudget() {
		return nil
	}
	ev := r.event(site)
	target, ok := r.compass.suspect(ev.spot)
	if !ok || !r.admits(mix(ev.spot.place, uint64(k), variant)) {
		return nil
	}
	h := hazard{event: ev, kind: k, target: target, variant: variant}
	for _, operand := range operands {
		h.operands = mix(h.operands, operand.Hash())
	}
	r.hazards = append(r.hazards, h)
	return &r.hazards[len(r.hazards)-1]
}

func (r *recorder) Access(a semantics.Access) {
	if a.Addr.IsConst() && a.Size.IsConst() && !r.inSymbolicObject(a.Addr.Value()) {
		return
	}
	var variant uint64
	if a.Write {
		variant = 1
	}
	if h := r.hazard(a.Site, accessTask, variant, a.Addr, a.Size); h != nil {
		h.goals = r.inspect(a).goals
		if a.Write && strings.HasPrefix(a.Function, "st") {
			h.text = r.spans.of(a.Size)
		}
	}
}

func (r *recorder) inSymbolicObject(addr uint64) bool {
	object, ok := r.machine.Object(addr)
	if ok {
		_, ok = r.tracer.ObjectSize(object.Addr)
	}
	return ok
}

func (r *recorder) Divide(d semantics.Division) {
	if h := r.hazard(d.Site, divideTask, 0, d.Divisor, d.Overflow); h != nil {
		h.goals = func() []goal { return []goal{{cond: is(r.terms, d.Divisor, 0)}, {cond: d.Overflow}} }
	}
}

func (r *recorder) Allocate(a semantics.Allocation) {
	if !r.withinBudget() {
		return
	}
	if ev := r.event(a.Site); r.admits(mix(ev.spot.place, uint64(allocateTask))) {
		r.allocations = append(r.allocations, allocation{ev, a.Size})
	}
}

func (r *recorder) Number(n semantics.Number) { r.numbers = append(r.numbers, n) }

func (r *recorder) Keyword(k semantics.Keyword) {
	if ev := r.event(k.Site); r.admits(mix(ev.spot.place, hashBytes(k.Want))) {
		r.keywords = append(r.keywords, keyword{ev, k})
	}
}

func hashBytes(data []byte) (h uint64) {
	for _, b := range data {
		h = mix(h, uint64(b))
	}
	return h
}

func (r *recorder) Breakpoint(addr uint64) {
	for _, target := range r.compass.finalEntries[addr] {
		loc, _ := r.machine.Locate(addr)
		v := visit{target, len(r.steps), loc}
		repeated := len(r.visits) > 0 && r.visits[len(r.visits)-1] == v
		if !repeated && r.compass.wanted[target] && r.machine.Stage(target) >= r.compass.lastStage(target) && r.withinBudget() {
			r.visits = append(r.visits, v)
		}
	}
}

func (r *recorder) Concretize(c semantics.Concretization) {
	r.counts.concretized[concretization{c.PC, c.What}]++
	r.withinBudget()
}
