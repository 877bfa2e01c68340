package campaign

import (
	"math"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/store"
	"symfuzz/internal/triage"
	"symfuzz/internal/verdict"
)

const (
	// maxNotes bounds the notes of one campaign, since inputs can make a program ask for ever new things.
	maxNotes = 50
	// maxEvents may wait for a slow listener before a worker has to.
	maxEvents = 1 << 12
)

// Listener is told what happens, on a goroutine of its own.
type Listener interface {
	Note(text string)
	Reached(target verdict.TargetState)
	// Found is called once the finding's input is safely on disk. That may be well after it was found, since most findings wait their turn.
	Found(found triage.Found, now time.Duration)
	// Progress is called about once a second.
	Progress(status Status)
}

// progress holds what the campaign has achieved, and tells the listener. It is safe for concurrent use.
type progress struct {
	start     time.Time
	isChange  []bool // by target
	events    chan func(Listener)
	listening sync.WaitGroup

	mu       sync.Mutex
	before   time.Duration // that earlier campaigns in the folder ran for
	notes    map[string]bool
	achieved achievements
}

// achievements is the part of a Status that progress keeps.
type achievements struct {
	Targets            []verdict.TargetState
	Findings           []triage.Found
	Hangs, OutOfMemory int // the inputs saved for that

	discovered                    int // entries that are not seeds
	lastFind, lastCrash, lastHang time.Duration
}

func newProgress(config Config) *progress {
	p := &progress{start: config.Start, events: make(chan func(Listener), maxEvents), notes: map[string]bool{}}
	p.before = time.Duration(config.Store.Previous().Elapsed * float64(time.Second))
	for _, t := range config.Targets {
		p.isChange = append(p.isChange, t.Change != nil)
		p.achieved.Targets = append(p.achieved.Targets, verdict.TargetState{Spec: t.Spec, Sites: len(t.Sites)})
	}
	p.listening.Go(func() {
		for tell := range p.events {
			tell(config.Listener)
		}
	})
	return p
}

// close waits until the listener has been told everything.
func (p *progress) close() {
	close(p.events)
	p.listening.Wait()
}

func (p *progress) elapsed() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.before + time.Since(p.start)
}

// resumeClock makes the clock go on from a saved input, which may be younger than the last summary.
func (p *progress) resumeClock(item store.Item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before = max(p.before, item.Time)
}

// Note tells the user something, once.
func (p *progress) Note(text string) {
	p.mu.Lock()
	if len(p.notes) == maxNotes {
		text = "further notes are left out"
	}
	isNew := !p.notes[text] && len(p.notes) <= maxNotes
	if isNew {
		p.notes[text] = true
	}
	if p.mu.Unlock(); isNew {
		p.events <- func(l Listener) { l.Note(text) }
	}
}

func (p *progress) snapshot() achievements {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.achieved
	a.Targets, a.Findings = slices.Clone(a.Targets), slices.Clone(a.Findings)
	return a
}

func (p *progress) kept(item store.Item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if item.Origin != store.Seed {
		p.achieved.discovered, p.achieved.lastFind = p.achieved.discovered+1, item.Time
	}
}

func (p *progress) hung(item store.Item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.achieved.Hangs, p.achieved.lastHang = p.achieved.Hangs+1, item.Time
}

func (p *progress) hasHang() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.achieved.Hangs > 0
}

func (p *progress) ranOutOfMemory() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.achieved.OutOfMemory++
}

// advance records that an input ran that many of a target's sites, and reports whether none had before.
func (p *progress) advance(target, stage int, by store.Item) bool {
	p.mu.Lock()
	t := &p.achieved.Targets[target]
	before := *t
	if t.Stage = max(t.Stage, min(stage, t.Sites)); stage >= t.Sites && (!t.Reached || by.Time < t.ReachedBy.Time) {
		t.Reached, t.ReachedBy = true, by
	}
	now := *t
	if p.mu.Unlock(); now.Reached && !before.Reached {
		p.events <- func(l Listener) { l.Reached(now) }
	}
	return now.Stage > before.Stage
}

// found records a finding, or a better input for one.
func (p *progress) found(found triage.Found) {
	for _, target := range found.Targets {
		p.advance(target, math.MaxInt, found.Item)
	}
	now, a := p.elapsed(), &p.achieved
	p.mu.Lock()
	i := slices.IndexFunc(a.Findings, func(f triage.Found) bool { return f.Item == found.Item })
	if i >= 0 {
		a.Findings[i] = found
	} else {
		a.Findings, a.lastCrash = append(a.Findings, found), max(a.lastCrash, found.Item.Time)
	}
	if found.Baseline == store.Existing {
		found = p.markExisting(found)
	}
	for target := range a.Targets {
		a.Targets[target].Exposed = false
	}
	for _, f := range a.Findings {
		for _, target := range f.Targets {
			if t := &a.Targets[target]; !t.Exposed {
				t.Exposed, t.ExposedAt = true, f.Item.Time
			}
		}
	}
	if p.mu.Unlock(); i < 0 {
		p.events <- func(l Listener) { l.Found(found, now) }
	}
}

// markExisting gives that verdict to all findings at one's place, and returns that one. An old error exposes no change. The caller holds the lock.
func (p *progress) markExisting(found triage.Found) triage.Found {
	place := found.Place()
	for i := range p.achieved.Findings {
		if f := &p.achieved.Findings[i]; f.Place() == place {
			f.Finding, f.Baseline = new(*f.Finding), store.Existing
			if f.Targets = slices.DeleteFunc(slices.Clone(f.Targets), func(target int) bool { return p.isChange[target] }); f.Item == found.Item {
				found = *f
			}
		}
	}
	return found
}
