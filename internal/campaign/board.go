package campaign

import (
	"slices"
	"sync"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
)

// maxNotes bounds the notes of one campaign, since inputs can make a program ask for ever new things.
const maxNotes = 50

// TargetState says how far the campaign has got with a target. Times count from its first start.
type TargetState struct {
	Spec         string
	Stage, Sites int // how many of its sites have run in order, and how many it has
	Reached      bool
	ReachedBy    store.Item
	Exposed      bool
	ExposedAt    time.Duration
}

// Found is a confirmed finding and its saved input.
type Found struct {
	*finding.Finding
	Item      store.Item
	Path      string
	Confirmed time.Duration // later than Item.Time, since findings away from the targets wait their turn
	Evidence  store.Evidence
}

// board holds what the campaign has achieved, and tells the listener. It is safe for concurrent use.
type board struct {
	start time.Time

	mu       sync.Mutex
	listener Listener
	before   time.Duration // that earlier campaigns in the folder ran for
	notes    map[string]bool
	state    achievements
	err      error
}

// achievements is the part of a Status that the board keeps.
type achievements struct {
	Targets  []TargetState
	Findings []Found
	Hangs    int

	discovered                    int // entries that are not seeds
	lastFind, lastCrash, lastHang time.Duration
}

func newBoard(config Config) *board {
	b := &board{start: config.Start, listener: config.Listener, notes: map[string]bool{}}
	b.before = time.Duration(config.Store.Previous().Elapsed * float64(time.Second))
	for _, t := range config.Targets {
		b.state.Targets = append(b.state.Targets, TargetState{Spec: t.Spec, Sites: len(t.Sites)})
	}
	return b
}

func (b *board) elapsed() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.before + time.Since(b.start)
}

// resumeClock makes the clock go on from a saved input, which may be younger than the last summary.
func (b *board) resumeClock(item store.Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.before = max(b.before, item.Time)
}

// note tells the user something, once.
func (b *board) note(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.notes) == maxNotes {
		text = "further notes are left out"
	}
	if !b.notes[text] && len(b.notes) <= maxNotes {
		b.notes[text] = true
		b.listener.Note(text)
	}
}

func (b *board) progress(status Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listener.Progress(status)
}

func (b *board) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
}

func (b *board) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *board) target(i int) TargetState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state.Targets[i]
}

func (b *board) snapshot() achievements {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.state
	state.Targets, state.Findings = slices.Clone(state.Targets), slices.Clone(state.Findings)
	return state
}

func (b *board) kept(item store.Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if item.Origin != store.Seed {
		b.state.discovered++
		b.state.lastFind = item.Time
	}
}

func (b *board) hung(item store.Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state.Hangs++
	b.state.lastHang = item.Time
}

// advance records that an input ran that many of a target's sites, and reports whether none had before.
func (b *board) advance(target, stage int, by store.Item) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.advanceLocked(&b.state.Targets[target], stage, by)
}

func (b *board) advanceLocked(t *TargetState, stage int, by store.Item) bool {
	if stage == t.Sites && (!t.Reached || by.Time < t.ReachedBy.Time) {
		news := !t.Reached
		t.Reached, t.ReachedBy = true, by
		if news {
			b.listener.Reached(*t)
		}
	}
	advanced := stage > t.Stage
	t.Stage = max(t.Stage, stage)
	return advanced
}

// found records a finding, or a better input for one.
func (b *board) found(found Found) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.state.Findings, func(f Found) bool { return f.Item == found.Item }); i >= 0 {
		b.state.Findings[i] = found
		return
	}
	b.state.Findings = append(b.state.Findings, found)
	b.state.lastCrash = max(b.state.lastCrash, found.Item.Time)
	for _, i := range found.Targets {
		t := &b.state.Targets[i]
		b.advanceLocked(t, t.Sites, found.Item)
		if !t.Exposed {
			t.Exposed, t.ExposedAt = true, found.Item.Time
		}
	}
	b.listener.Found(found)
}
