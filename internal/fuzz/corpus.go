// Package fuzz mutates inputs and keeps those that show something new, giving most of its time
// to the ones that come closest to a target.
//
// Nothing here reads a clock. Time is the machine's deterministic measure of work, so one Fuzzer
// with one seed always makes the same sequence of inputs.
package fuzz

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/guide"
	"symfuzz/internal/program"
	"symfuzz/internal/rank"
	"symfuzz/internal/target"
	"symfuzz/internal/vm"
)

// Config describes what a corpus is for.
type Config struct {
	Schedule   Schedule
	Targets    []target.Target
	Guide      *guide.Guide  // nil when there is no target
	Tracker    *rank.Tracker // the sites to aim at when there is no target or there are very many, or nil
	Budget     time.Duration // the work that the campaign is expected to do, or 0 if it has no limit
	Timeout    time.Duration // the machines' limit for one run
	Dictionary [][]byte
	Seed       uint64
	// Margins, unless nil, is finding.Gauge's measure of an input. It may return nil.
	Margins func(input []byte) []finding.Margin
}

// entry is an input in the corpus. The corpus's lock guards the fields below the blank line.
type entry struct {
	id, depth   int
	edges       []vm.EdgeID
	stages      []int // by target; see Fuzzer.progress
	cost        time.Duration
	peak        uint32 // the most times that the run took one edge
	faulty      bool   // the run had an error, or ran out of memory
	fingerprint uint64
	focus       window // where it differs from its parent; empty for an input from elsewhere

	data      []byte           // replaced when trimmed, never changed
	distances []float64        // by target, in the schedule's measure; +Inf when there is none
	margins   []finding.Margin // by target; nil until measured
	picks     int
	spent     time.Duration // on its mutants
	favoured  bool
	trimmed   bool
}

// cheaperThan ranks entries as AFL does, by time multiplied by length, but puts error-free ones first.
func (e *entry) cheaperThan(other *entry) bool {
	if e.faulty != other.faulty {
		return other.faulty
	}
	price := func(e *entry) float64 { return float64(e.cost) * float64(len(e.data)+1) }
	return price(e) < price(other)
}

// Corpus holds the inputs worth mutating, and the coverage that they reach. Fuzzers share it.
type Corpus struct {
	Config
	general lane
	lanes   [][]lane      // by target and stage, from stage 1
	retired []atomic.Bool // by target

	mu        sync.Mutex
	entries   []*entry
	logCosts  float64 // the sum of the logarithms of their costs
	covered   map[[2]program.Location]bool
	edgeCount int
	constants constantPool
	ruler     ruler
	lottery   lottery
	focus     focus
	leads     leadDesk
	work      time.Duration // done by all fuzzers
	current   int
	gauged    int // entries that measuring margins has got past
}

// NewCorpus returns an empty corpus.
func NewCorpus(config Config) *Corpus {
	c := &Corpus{
		Config:    config,
		retired:   make([]atomic.Bool, len(config.Targets)),
		covered:   map[[2]program.Location]bool{},
		constants: newConstantPool(),
		ruler:     newRuler(config),
	}
	for _, t := range config.Targets {
		c.lanes = append(c.lanes, make([]lane, len(t.Sites)+1))
	}
	return c
}

// Retire stops directing effort at a target.
func (c *Corpus) Retire(target int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired[target].Store(true)
	if c.Tracker != nil {
		c.Tracker.Retire(target)
	}
	c.lottery.stale = true
}

// Covered reports whether an entry takes the branch at from to the address to.
func (c *Corpus) Covered(from, to program.Location) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.covered[[2]program.Location{from, to}]
}

// laneFor returns the lane that judges a run. Code that is old to the corpus is new in a run that got
// further with a target, so the ways to arrive there stay diverse. A run that got somewhere with
// several targets is judged for the rarest, which keeps the cost to one pass over its hits.
// Pooled targets get no lanes for their sites: hundreds of lanes would each want a corpus of their own.
func (c *Corpus) laneFor(stages []int) *lane {
	rarest := &c.general
	if c.Schedule != Auto {
		return rarest
	}
	for target, stage := range stages {
		if stage == 0 || c.retired[target].Load() || c.Tracker != nil && stage <= len(c.Targets[target].Sites) {
			continue
		}
		if l := &c.lanes[target][stage-1]; l.size.Load() <= rarest.size.Load() {
			rarest = l
		}
	}
	return rarest
}

// admit records the coverage of an entry's run. Unless forced, it refuses a run that another fuzzer
// has just made old. It returns the edges that are new to the corpus.
func (c *Corpus) admit(e *entry, hits []vm.Hit, in *lane, machine *vm.Machine, force bool) (fresh []vm.Edge, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := kindOf(e.faulty)
	if !force && !in.isNew(hits, kind) {
		return nil, false
	}
	if in != &c.general {
		in.record(hits, kind)
	}
	for _, id := range c.general.record(hits, kind) {
		edge := machine.Edge(id)
		fresh = append(fresh, edge)
		c.covered[[2]program.Location{edge.From, edge.To}] = true
		c.edgeCount = max(c.edgeCount, int(id)+1)
		c.ruler.addEdge(id, edge)
		c.followEdge(id, edge)
		c.constants.scan(edge.To, c.ruler.leadsToTarget)
	}
	return fresh, true
}

// enlist makes an admitted entry available for mutation.
func (c *Corpus) enlist(e *entry, in *lane) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.general.contest(e)
	if in != &c.general {
		in.contest(e)
	}
	c.ruler.measure(e)
	c.entries, c.logCosts = append(c.entries, e), c.logCosts+math.Log(float64(e.cost))
	c.lottery.stale = true
}

func (c *Corpus) inputOf(e *entry) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.data
}

// shorten replaces an entry's input with one that behaves the same.
func (c *Corpus) shorten(e *entry, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.data = slices.Clone(data)
}

// Stats describes a corpus.
type Stats struct {
	Entries, Favoured        int
	Pending, PendingFavoured int // not mutated yet
	Current                  int // the id of the entry picked last
	Cycles                   int // turns that every favoured entry has had
	MaxDepth                 int // the longest chain of entries that were mutated from each other
	Edges, TotalEdges        int // edges taken, and edges that the machine has numbered up to the last of them
}

// Stats returns the corpus's current figures.
func (c *Corpus) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Stats{Entries: len(c.entries), Current: c.current, Edges: len(c.covered), TotalEdges: c.edgeCount}
	for _, e := range c.entries {
		s.MaxDepth = max(s.MaxDepth, e.depth)
		if e.favoured {
			if s.Favoured++; s.Favoured == 1 || e.picks < s.Cycles {
				s.Cycles = e.picks
			}
		}
		if e.picks == 0 {
			s.Pending++
			if e.favoured {
				s.PendingFavoured++
			}
		}
	}
	return s
}
