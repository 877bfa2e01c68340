package campaign

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/store"
)

const (
	// Settling findings away from the targets may take one part in settleShare of the time.
	// Each needs a fresh machine, and real programs have shallow bugs by the dozen.
	settleShare = 10
	// maxWaiting bounds the findings that wait to be settled, and so the delay when the campaign ends.
	maxWaiting = 64
)

// crashDesk takes suspected findings, and settles each: it improves the input, confirms it, and saves it.
type crashDesk struct {
	settling sync.Mutex // held while one is settled

	mu      sync.Mutex
	groups  map[string]*group
	waiting []suspect
	spent   time.Duration // on settling
	settled int
}

// group is the findings that have the same kind and stack, and expose the same targets.
type group struct {
	doubt uint64      // of the best input that is saved or waiting
	item  *store.Item // nil until one is saved
	saved uint64      // the doubt of the saved input
}

type suspect struct {
	input     []byte
	from      store.Provenance
	finding   *finding.Finding
	foundSize int // of the input before it was minimized, or 0
}

func groupKey(f *finding.Finding) string { return fmt.Sprint(f.Targets, f.Group()) }

// examine looks at an input that had an error, and has it settled if it is the best example of its finding.
func (c *campaign) examine(input []byte, from store.Provenance) {
	f := c.triage.Examine(input)
	if f == nil || !c.crashes.claim(f) {
		return
	}
	s := suspect{input: slices.Clone(input), from: from, finding: f}
	if len(c.Targets) == 0 || slices.ContainsFunc(f.Targets, func(i int) bool { return !c.board.target(i).Exposed }) {
		c.settle(s)
	} else {
		c.crashes.postpone(s)
	}
}

// claim reports whether a finding is new, or less doubtful than the known example of it.
func (d *crashDesk) claim(f *finding.Finding) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := groupKey(f)
	g := d.groups[key]
	if g == nil {
		d.groups[key] = &group{doubt: f.Doubt}
		return true
	}
	better := f.Doubt < g.doubt
	g.doubt = min(g.doubt, f.Doubt)
	return better
}

// postpone queues a suspect, in the place of a worse example of the same finding if one is waiting.
func (d *crashDesk) postpone(s suspect) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := groupKey(s.finding)
	if i := slices.IndexFunc(d.waiting, func(w suspect) bool { return groupKey(w.finding) == key }); i >= 0 {
		d.waiting[i] = s
	} else {
		d.waiting = append(d.waiting, s)
	}
}

// next takes a waiting suspect if settling has used less than its allowance, if too many are waiting,
// or if they need all the time that is left.
func (d *crashDesk) next(allowance, left time.Duration) (suspect, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	backlog := d.spent / time.Duration(max(d.settled, 1)) * time.Duration(len(d.waiting))
	if len(d.waiting) == 0 || d.spent > allowance && len(d.waiting) <= maxWaiting && backlog < left {
		return suspect{}, false
	}
	s := d.waiting[0]
	d.waiting = d.waiting[1:]
	return s, true
}

func (c *campaign) settleIfDue() {
	elapsed, left := time.Since(c.Start), time.Duration(math.MaxInt64)
	if c.Duration > 0 {
		left = c.Duration - elapsed
	}
	if s, ok := c.crashes.next(elapsed*time.Duration(c.Workers)/settleShare, left); ok {
		c.settle(s)
	}
}

// settleAll is called after the workers have stopped.
func (c *campaign) settleAll() {
	for _, s := range c.crashes.waiting {
		c.settle(s)
	}
}

func (c *campaign) settle(s suspect) {
	d := &c.crashes
	d.settling.Lock()
	defer d.settling.Unlock()
	start := time.Now()
	nearer := s
	nearer.input = c.triage.Approach(s.input)
	nearer.finding = c.triage.Examine(nearer.input)
	improved := nearer.finding != nil && slices.Equal(nearer.finding.Targets, s.finding.Targets) && !slices.Equal(nearer.input, s.input)
	done := improved && c.confirmAndSaveSmall(nearer) || c.confirmAndSaveSmall(s)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.spent, d.settled = d.spent+time.Since(start), d.settled+1
	if key := groupKey(s.finding); !done && d.groups[key] != nil && d.groups[key].item == nil {
		delete(d.groups, key) // another input may yet confirm it
	}
}

// confirmAndSave reports whether the folder now holds this input, or one as good, for its finding.
func (c *campaign) confirmAndSave(s suspect) bool {
	g := c.crashes.lookUp(s.finding)
	if g.item != nil && g.saved <= s.finding.Doubt {
		return true
	}
	// The program can see its input's path, so the file's name is settled before the confirming run.
	item := g.item
	if item == nil {
		item = new(c.Store.Reserve(store.Crashes, s.from))
	}
	confirmed, err := c.patientCommand().Confirm(c.Store.Path(*item), s.input, s.finding)
	if err == nil && confirmed == nil {
		c.board.note(fmt.Sprintf("a %s did not recur on a fresh run, and is not saved; it may depend on the input's file name", s.finding.Kind))
		return false
	}
	if err == nil {
		err = c.Store.Save(*item, s.input)
	}
	if err != nil {
		c.fail(err)
		return true
	}
	c.crashes.file(s.finding, item)
	c.announce(confirmed, *item, c.gatherEvidence(confirmed, *item, s.input, s.foundSize))
	return true
}

// adopt counts a crash that an earlier campaign saved.
func (c *campaign) adopt(f *finding.Finding, item store.Item, input []byte) {
	c.crashes.file(f, &item)
	c.announce(f, item, c.gatherEvidence(f, item, input, 0))
}

func (c *campaign) announce(f *finding.Finding, item store.Item, evidence store.Evidence) {
	c.board.found(Found{Finding: f, Item: item, Path: c.Store.Path(item), Confirmed: c.board.elapsed(), Evidence: evidence})
	c.share(item)
	c.checkGoal()
}

func (d *crashDesk) lookUp(f *finding.Finding) group {
	d.mu.Lock()
	defer d.mu.Unlock()
	if g := d.groups[groupKey(f)]; g != nil {
		return *g
	}
	return group{}
}

// file records that an example of a finding is saved.
func (d *crashDesk) file(f *finding.Finding, item *store.Item) {
	d.claim(f)
	d.mu.Lock()
	defer d.mu.Unlock()
	g := d.groups[groupKey(f)]
	g.item, g.saved = item, f.Doubt
}
