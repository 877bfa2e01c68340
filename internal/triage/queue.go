package triage

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
	"symfuzz/internal/technique"
)

const (
	// maxWaiting bounds the candidates that wait, and so the delay when the campaign ends.
	maxWaiting = 64
	// After a finding that does not conclude it, a target stays wanted for half the work so far, and at least for one of
	// these. Many wild accesses have no less fragile form, while an error that leans on unset memory mostly has.
	wildGrace, unsetGrace = 2 * time.Second, 10 * time.Second
)

// candidate is an input that may become a finding.
type candidate struct {
	input     []byte
	from      store.Provenance
	by        technique.Set
	finding   *finding.Finding // nil until it is examined
	foundSize int              // of the input before it was minimized, or 0
	group     *group
	suspicion suspicion
}

// suspicion is what an input is examined for.
type suspicion uint8

const (
	plainError suspicion = iota // one that an Exact machine shows
	anyError
	hang
)

// group is the findings that have the same kind and stack, and expose the same targets.
type group struct {
	place  string
	saving sync.Mutex  // held, with the triage's lock, to change item and saved
	item   *store.Item // nil until an input is saved
	// The fragility of the saved input, and of the best that waits or is being confirmed.
	saved, pending uint64
	busy           bool // one is being confirmed
}

// none is above any fragility.
const none = math.MaxUint64

// exposure is what the findings have done for a target.
type exposure struct {
	concluded bool
	until     time.Duration // the work until which it stays wanted otherwise
	// restsOnUnset says that a finding for it does. A run with the same error may not, which only examining it tells.
	restsOnUnset bool
}

const forever = math.MaxInt64

// urgency says how soon a candidate is confirmed.
type urgency int

const (
	knownPlace urgency = iota // another stack of a place that has a finding
	newPlace
	exposing // it exposes a target better than any finding has
)

func groupKey(f *finding.Finding) string { return fmt.Sprint(f.Targets, f.Group()) }

// groupOf and the other methods in this file that take no lock are for callers that hold it.
func (t *Triage) groupOf(f *finding.Finding) *group {
	key := groupKey(f)
	if t.groups[key] == nil {
		t.groups[key] = &group{place: fmt.Sprint(f.Kind, f.Site().At), saved: none, pending: none}
	}
	return t.groups[key]
}

// submit queues a candidate that is less fragile than any other of its group, in the place of one that
// is waiting. A full queue turns away further stacks of a known place.
func (t *Triage) submit(c candidate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.groupOf(c.finding)
	if c.group = g; c.finding.Fragility >= min(g.saved, g.pending) {
		return
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(w candidate) bool { return w.group == g })
	repeats := t.places[g.place] || slices.ContainsFunc(t.waiting, func(w candidate) bool { return w.group.place == g.place })
	if g.pending = none; len(t.waiting) < maxWaiting || !repeats || t.urgencyOf(c) == exposing {
		g.pending, t.waiting = c.finding.Fragility, append(t.waiting, c)
	}
}

func (t *Triage) urgencyOf(c candidate) urgency {
	switch {
	case slices.ContainsFunc(c.finding.Targets, func(target int) bool {
		e, exposed := t.exposures[target]
		return !exposed || !e.concluded && c.finding.Concludes(target)
	}):
		return exposing
	case t.places[c.group.place]:
		return knownPlace
	}
	return newPlace
}

// take returns the first candidate that is at least so urgent. The caller must release it.
func (t *Triage) take(least urgency) (c candidate, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) > 2*maxWaiting {
		least = min(least, newPlace) // they come faster than their share confirms them
	}
	i := slices.IndexFunc(t.waiting, func(w candidate) bool { return !w.group.busy && t.urgencyOf(w) >= least })
	if i < 0 {
		return c, false
	}
	c = t.waiting[i]
	t.waiting, c.group.busy = slices.Delete(t.waiting, i, i+1), true
	return c, true
}

// release ends a confirmation. If that failed, the group is open to any input that is better than the saved one.
func (t *Triage) release(c candidate, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.group.busy = false; c.group.pending == c.finding.Fragility {
		c.group.pending = none
	}
	if len(c.finding.Targets) == len(c.finding.Follows) && !c.finding.PastTimeLimit { // waiting for the limit says nothing of the others
		t.asides, t.asideTime = t.asides+1, t.asideTime+took
	}
}

// record notes a saved input. The targets that it does not conclude stay wanted for a time of grace, if it is new.
// A change that it only follows stays wanted for good, since the error may be an old one that says nothing of the change.
func (t *Triage) record(f *finding.Finding, item *store.Item, isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.groupOf(f)
	g.item, g.saved, t.places[g.place] = item, f.Fragility, true
	grace := wildGrace
	if f.RestsOnUnset {
		grace = unsetGrace
	}
	for _, target := range f.Targets {
		e, exposed := t.exposures[target]
		switch {
		case f.Concludes(target):
			e = exposure{concluded: true}
		case slices.Contains(f.Follows, target):
			if !exposed {
				e.until = forever
			}
		case isNew && (!exposed || e.until == forever):
			e.until = t.Work() + max(grace, t.Work()/2)
		}
		e.restsOnUnset = e.restsOnUnset || f.RestsOnUnset
		t.exposures[target] = e
	}
}

func (t *Triage) exposureOf(target int) (e exposure, exposed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, exposed = t.exposures[target]
	return e, exposed
}

// isOnlyFollowed reports whether a finding merely comes after a change that another has exposed already.
func (t *Triage) isOnlyFollowed(f *finding.Finding, target int) bool {
	_, exposed := t.exposureOf(target)
	return exposed && slices.Contains(f.Follows, target)
}

// Wants reports whether a target is not exposed, or is still in its time of grace.
func (t *Triage) Wants(target int) bool {
	e, exposed := t.exposureOf(target)
	return !exposed || e.until > 0
}

// endGrace reports whether the time of grace has just run out for any target.
func (t *Triage) endGrace() (ended bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for target, e := range t.exposures {
		if e.until > 0 && e.until <= t.Work() {
			t.exposures[target], ended = exposure{restsOnUnset: e.restsOnUnset}, true
		}
	}
	return ended
}

// Backlog estimates the time that it takes to confirm the candidates at new places, which is done before a campaign ends.
func (t *Triage) Backlog() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	places := map[string]bool{}
	for _, c := range t.waiting {
		if !t.places[c.group.place] {
			places[c.group.place] = true
		}
	}
	return t.asideTime * time.Duration(len(places)) / time.Duration(max(t.asides, 1))
}
