package trace

import (
	"strings"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
	"symfuzz/internal/symex/goal"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

const (
	// Past any of these the rest of a run is concrete. Each takes some tens of milliseconds to reach.
	maxSteps, maxTerms, maxInterpreted = 20_000, 150_000, 400_000
	// An answer may at first interpret leastInterpreted instructions more than growth times its parent's. Most
	// that need far more have lost their place in the input, and read its rest as countless records.
	leastInterpreted, growth = 10_000, 3
	// A seed's run ends once it takes one edge maxLoop times, and an answer's after growth times its parent's
	// or leastLoop. Solved sizes are often huge, and such a run says nothing more after its first milliseconds.
	leastLoop, maxLoop = 1 << 17, 1 << 21
	// The work of a trace, measured roughly: to start, for each instruction interpreted, and for the rest over a plain run.
	startWork, instructionWork, slowdown = 200 * time.Microsecond, 1500 * time.Nanosecond, 4
)

// Tracer makes traces on a machine of its own. It is for one goroutine at a time.
type Tracer struct {
	Machine *vm.Machine
	// Wanted lists the targets that are still worth effort. With none, any bug will do.
	Wanted []int
	// Concretized counts the losses of symbolic data.
	Concretized map[semantics.Concretization]int

	symbolic  *semantics.Tracer
	timeout   time.Duration
	targets   []target.Target
	sequences []int            // the targets that have several sites
	lastSites map[uint64][]int // the targets whose last site starts at each guest address
	loaded    bool             // and those are known
	contexts
}

// New starts the program on an Exact machine whose probes are the targets.
func New(config vm.Config, targets []target.Target) (*Tracer, error) {
	config.SnapshotBefore = semantics.StreamScanners()
	machine, err := vm.New(config)
	if err != nil {
		return nil, err
	}
	t := &Tracer{
		Machine: machine, Concretized: map[semantics.Concretization]int{}, symbolic: semantics.New(machine),
		timeout: config.Timeout, targets: targets, lastSites: map[uint64][]int{},
	}
	for i := range targets {
		if len(targets[i].Sites) > 1 {
			t.sequences = append(t.sequences, i)
		}
	}
	return t, nil
}

// findSites needs an input if the program is started only after the first look at that.
func (t *Tracer) findSites(input []byte) {
	t.Machine.SetLoopLimit(maxLoop)
	if t.loaded = t.Machine.Load(input); !t.loaded {
		return
	}
	t.symbolic.FindFunctions()
	for i := range t.targets {
		for _, entry := range t.targets[i].LastSite().Entries {
			if addr, ok := t.Machine.Address(entry); ok {
				t.lastSites[addr] = append(t.lastSites[addr], i)
				t.symbolic.SetBreakpoint(addr)
			}
		}
	}
}

// Run traces an input that was made from a parent, or a seed if that is nil.
func (t *Tracer) Run(input []byte, trackFrom int, parent *Trace) *Trace {
	if !t.loaded {
		t.findSites(input)
	}
	tr := &Trace{Input: input, TrackFrom: trackFrom, Terms: expr.NewBuilder(input), Path: solver.NewPath(input)}
	r, loopLimit := &recorder{Tracer: t, Trace: tr, limit: maxInterpreted, turnsAt: map[uint64]int{}}, uint64(maxLoop)
	if parent != nil {
		r.limit = min(r.limit, leastInterpreted+growth*parent.Interpreted)
		loopLimit = min(loopLimit, max(leastLoop, growth*parent.turns))
	}
	t.Machine.SetLoopLimit(uint32(loopLimit))
	t.symbolic.Run(tr.Terms, input, r)
	result := t.Machine.Result()
	tr.Failed, tr.Interpreted = len(result.Errors) > 0, t.symbolic.Stats().Steps
	tr.Work = startWork + instructionWork*time.Duration(tr.Interpreted) + slowdown*time.Duration(result.Cost)
	if result.End != vm.Hung {
		tr.turns = uint64(result.Peak)
	} else if uint64(result.Peak) < loopLimit {
		tr.Work = max(tr.Work, t.timeout)
	}
	return tr
}

// recorder listens to a run and fills in its trace.
type recorder struct {
	*Tracer
	*Trace
	limit   uint64         // of interpreted instructions
	turnsAt map[uint64]int // of hazards and keywords, by place
}

func (r *recorder) Tracked(offset int) bool { return offset >= r.TrackFrom && !r.Cut }

func (r *recorder) event(site semantics.Site) Event {
	return Event{r.contextAt(site.PC, site.Function != ""), len(r.Steps)}
}

// withinLimits reports whether the run may go on symbolically, and makes it concrete if not.
func (r *recorder) withinLimits() bool {
	if spent := r.symbolic.Stats().Steps >= r.limit; !r.Cut && (spent || len(r.Steps) >= maxSteps || r.Terms.Len() >= maxTerms) {
		r.Cut, r.Starved = true, spent && r.limit < maxInterpreted
		r.symbolic.Forget()
	}
	return !r.Cut
}

// admits counts one more turn of something at a place, and reports whether to record it.
func (r *recorder) admits(ev Event, what uint64) bool {
	key := expr.Hash(ev.Place, what)
	r.turnsAt[key]++
	return WorthATurn(r.turnsAt[key])
}

func (r *recorder) add(site semantics.Site, s Step) {
	if r.withinLimits() {
		s.Context = r.event(site).Context
		r.Steps = append(r.Steps, s)
		r.Path.Add(s.Cond)
	}
}

// The ways of a branch inside a modelled function, which tell its condition from the negation by numbers that are no addresses.
const negativeWay, positiveWay = 1, 2

func (r *recorder) Branch(b semantics.Branch) {
	s := Step{Cond: b.Cond, Way: b.Taken, Other: b.Untaken}
	if b.Taken == b.Untaken {
		if s.Way, s.Other = positiveWay, negativeWay; b.Cond.Op() == expr.OpNot {
			s.Way, s.Other = s.Other, s.Way
		}
	}
	r.add(b.Site, s)
}

func (r *recorder) Jump(j semantics.Jump) {
	b := r.Terms
	r.add(j.Site, Step{Cond: goal.Is(b, j.Target, j.Taken), Way: j.Taken, Jump: &j})
	if j.Call && len(j.Others) == 0 {
		if h := r.hazard(j.Site, Read, j.Target); h != nil {
			h.Goals = func() []goal.Goal { return goal.Wild(b, j.Target) }
		}
	}
}

func (r *recorder) Assume(a semantics.Assumption) {
	r.add(a.Site, Step{Cond: a.Cond, Way: expr.Hash(uint64(a.Kind)), Other: expr.Hash(uint64(a.Kind), 1), Assumed: &a})
}

// hazard records a hazard for the caller to give goals. It returns nil away from the sites, and on most turns of a long loop.
func (r *recorder) hazard(site semantics.Site, kind HazardKind, operands ...*expr.Term) *Hazard {
	if !r.withinLimits() {
		return nil
	}
	h := Hazard{Event: r.event(site), Kind: kind}
	var wanted bool
	if h.Target, wanted = r.exposedAt(h.Context); !wanted || !r.admits(h.Event, uint64(kind)) {
		return nil
	}
	for _, operand := range operands {
		h.Operands = expr.Mix(h.Operands, operand.Hash())
	}
	r.Hazards = append(r.Hazards, h)
	return &r.Hazards[len(r.Hazards)-1]
}

func (r *recorder) Access(a semantics.Access) {
	if a.Addr.IsConst() && a.Size.IsConst() {
		object, ok := r.Machine.Object(a.Addr.Value())
		if _, symbolic := r.symbolic.ObjectSize(object.Addr); !ok || !symbolic {
			return
		}
	}
	kind := Read
	if a.Write {
		kind = Write
	}
	if h := r.hazard(a.Site, kind, a.Addr, a.Size); h != nil {
		h.Goals = goal.BadAccess(r.Terms, r.Machine, r.symbolic, a)
		if a.Write && strings.HasPrefix(a.Function, "st") {
			h.Text = r.BytesOf(a.Size)
		}
	}
}

func (r *recorder) Divide(d semantics.Division) {
	if b, h := r.Terms, r.hazard(d.Site, Division, d.Divisor, d.Overflow); h != nil {
		h.Goals = func() []goal.Goal { return []goal.Goal{{Cond: goal.Is(b, d.Divisor, 0)}, {Cond: d.Overflow}} }
	}
}

func (r *recorder) Number(n semantics.Number) { r.Numbers = append(r.Numbers, n) }

func (r *recorder) Keyword(k semantics.Keyword) {
	if ev := r.event(k.Site); r.admits(ev, HashBytes(k.Want)) {
		r.Keywords = append(r.Keywords, Keyword{ev, k})
	}
}

func (r *recorder) Breakpoint(addr uint64) {
	for _, target := range r.lastSites[addr] {
		v := Visit{r.event(semantics.Site{PC: addr}), target}
		repeated := len(r.Visits) > 0 && r.Visits[len(r.Visits)-1] == v
		if !repeated && r.IsWanted(target) && r.pastEarlierSites(target, v.Context) && r.withinLimits() {
			r.Visits = append(r.Visits, v)
		}
	}
}

func (r *recorder) Concretize(c semantics.Concretization) {
	r.Concretized[c]++
	r.withinLimits()
}
