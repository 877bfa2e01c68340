// Package corpus holds the inputs worth mutating, and what is known of their runs.
package corpus

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"symfuzz/internal/mutate"
	"symfuzz/internal/program"
	"symfuzz/internal/vm"
)

// Entry is an input and its run. Once it is in a corpus, only its methods change it.
type Entry struct {
	ID, Depth int
	Parent    *Entry // nil unless it is a mutant
	Edges     EdgeSet
	NewEdges  []vm.Edge          // those that no earlier entry takes
	Novel     []program.Location // where its edges lead that are new, or else taken a new number of times
	Progress  Progress
	Class     int // if not 0, it is also compared with the other entries of its class alone
	Cost      time.Duration
	Peak      uint32 // the most times that the run took one edge
	Faulty    bool   // the run had an error that does damage, or ran out of memory

	subject  atomic.Pointer[mutate.Subject]
	headroom atomic.Pointer[map[int]Headroom]
}

// Input returns the entry's bytes, which nobody may change.
func (e *Entry) Input() []byte { return e.Subject().Data }

// Subject returns them with what is known of them.
func (e *Entry) Subject() *mutate.Subject { return e.subject.Load() }

// SetSubject gives the entry its bytes, or shorter ones that behave the same, or adds to what is known.
func (e *Entry) SetSubject(s *mutate.Subject) { e.subject.Store(s) }

// Progress lists the targets that a run got somewhere with, in ascending order.
type Progress []TargetStage

// TargetStage says how many of a target's sites ran, in order.
type TargetStage struct {
	Target, Stage int
	// InContext says that all did, and that the last one ran under the calls that the report names.
	InContext bool
}

// Stage returns how far the run got with a target.
func (p Progress) Stage(target int) int { return p.Of(target).Stage }

// Rank orders runs by their progress with a target.
func (s TargetStage) Rank() int {
	if s.InContext {
		return s.Stage + 1
	}
	return s.Stage
}

// Of returns a target's element.
func (p Progress) Of(target int) TargetStage {
	if i, ok := slices.BinarySearchFunc(p, target, func(s TargetStage, target int) int { return cmp.Compare(s.Target, target) }); ok {
		return p[i]
	}
	return TargetStage{Target: target}
}

// Headroom says how close a run came to overflowing at a target.
type Headroom struct {
	// Bytes is the least that an access of the last site left between itself and the end of its heap object.
	Bytes uint64
	// Context hashes the set of call stacks that came that close.
	Context uint64
}

// Headroom reports false if it has not been measured, or the site touched no heap object.
func (e *Entry) Headroom(target int) (h Headroom, ok bool) {
	if all := e.headroom.Load(); all != nil {
		h, ok = (*all)[target]
	}
	return h, ok
}

// Corpus is safe for concurrent use. Its zero value is ready.
type Corpus struct {
	version atomic.Uint64

	mu      sync.Mutex
	entries []*Entry
	covered map[[2]program.Location]bool
}

// Add makes an entry available to the stages.
func (c *Corpus) Add(e *Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries = append(c.entries, e); c.covered == nil {
		c.covered = map[[2]program.Location]bool{}
	}
	for _, edge := range e.NewEdges {
		c.covered[[2]program.Location{edge.From, edge.To}] = true
	}
	c.version.Add(1)
}

// SetHeadroom records what was measured of an entry, by target.
func (c *Corpus) SetHeadroom(e *Entry, headroom map[int]Headroom) {
	e.headroom.Store(&headroom)
	c.version.Add(1)
}

// SetSiteBytes records those of an entry, and passes them on to its descendants that have none from the same source.
func (c *Corpus) SetSiteBytes(of *Entry, source mutate.Source, spans []mutate.Span) {
	of.SetSubject(of.Subject().WithSiteBytes(source, spans))
	heirs := map[*Entry]bool{of: true}
	for _, e := range c.Entries() { // a parent comes before its mutants
		if s := e.Subject(); heirs[e.Parent] && s.SiteBytes[source] == nil {
			e.SetSubject(s.WithSiteBytes(source, e.Parent.Subject().Derive(s.Data).SiteBytes[source]))
			heirs[e] = true
		}
	}
}

// Version changes whenever the corpus learns something.
func (c *Corpus) Version() uint64 { return c.version.Load() }

// Entries returns the entries so far. A later call returns the same ones first.
func (c *Corpus) Entries() []*Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.entries)
}

// Covered reports whether an entry takes the branch at from to the address to.
func (c *Corpus) Covered(from, to program.Location) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.covered[[2]program.Location{from, to}]
}

// Edges counts the edges that the entries take.
func (c *Corpus) Edges() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.covered)
}
