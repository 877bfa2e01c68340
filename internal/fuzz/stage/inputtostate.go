package stage

import (
	"bytes"
	"context"
	"math/bits"
	"slices"
	"time"

	"symfuzz/internal/expr"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// inputToState finds one side of a comparison in the input, and puts the other in its place, as Redqueen does.
var inputToState = technique.New("input-to-state")

const (
	inputToStateShare = 0.08
	// loggedRounds is how often one run logs a site. A lexer passes the same few for each character.
	loggedRounds = 512
	// triesPerSite and triesPerSeed bound the replacements for one seed, and placesPerTry the places at which each is made.
	triesPerSite, triesPerSeed, placesPerTry = 12, 128, 3
	// seedDraws is how many seeds are drawn in a turn, to find one that has not had the stage.
	seedDraws = 8
	// attemptSlots is the size of the table of attempts. A collision only spares a try.
	attemptSlots = 1 << 18
	// recordWork is about what going through one comparison takes, and bytesPerSearchWork how much of an input is searched in a nanosecond.
	recordWork, bytesPerSearchWork = 15 * time.Nanosecond, 8
)

// replacement is one edit of a seed.
type replacement struct {
	at   mutate.Span
	with []byte
}

type replacer struct {
	*Logger
	tokens    *mutate.Constants
	checksums *Checksums
	// attempts counts the seeds in which a site has wanted a value, by a hash of the two.
	attempts [attemptSlots]uint16

	subject *mutate.Subject
	seen    map[uint64]bool // the comparisons of this seed's run
	tries   map[int]int     // by site
	edits   []replacement
	places  []int
}

// InputToState gives each seed one logged run, and then tries the replacements that it suggests. It passes on the tokens and checksums that it sees.
func InputToState(l *Logger, scheduler *schedule.Scheduler, tokens *mutate.Constants, checksums *Checksums) fuzz.Stage {
	r := &replacer{Logger: l, tokens: tokens, checksums: checksums, seen: map[uint64]bool{}, tries: map[int]int{}}
	return fuzz.Stage{Technique: inputToState, Share: inputToStateShare, Run: func(ctx context.Context, _ time.Duration) {
		for i := 0; i < seedDraws && l.isDue(); i++ {
			if seed := scheduler.Draw(l.Rand); !seed.Compared.Swap(true) {
				r.replaceIn(ctx, seed)
				return
			}
		}
	}}
}

func (r *replacer) replaceIn(ctx context.Context, seed *schedule.Seed) {
	r.subject, r.edits = seed.Subject(), r.edits[:0]
	clear(r.seen)
	clear(r.tries)
	r.with(func(site *vm.ComparisonSite) uint16 {
		if site.Access {
			return 0
		}
		return loggedRounds
	}, func() {
		r.Rerun(seed.Entry)
		log := r.machine.Comparisons()
		for i := range slices.Backward(log) { // a parser gives up at its last comparisons
			r.consider(&log[i])
		}
		r.Work += recordWork * time.Duration(len(log))
	})
	var mutant []byte
	for _, e := range r.edits {
		data := r.subject.Data
		if mutant = append(append(append(mutant[:0], data[:e.at.Start]...), e.with...), data[e.at.End:]...); len(mutant) <= mutate.MaxInputSize && ctx.Err() == nil {
			r.Mutant(mutant, seed.Entry, 0)
		}
	}
}

func (r *replacer) consider(c *vm.Comparison) {
	site := r.site(c)
	if site.Size == 0 {
		r.considerText(c)
		return
	}
	a, b := c.Values[0], c.Values[1]
	if !r.isFirst(c, expr.Mix(a, b)) {
		return
	}
	if a == b && !site.Constant {
		r.checksums.consider(site, a, r.subject.Data)
	}
	r.considerInteger(c, a, b)
	if !site.Constant && a != b {
		r.considerInteger(c, b, a)
	}
}

// isFirst reports whether a site has not compared these values before in this run, and has tries left.
func (r *replacer) isFirst(c *vm.Comparison, values uint64) bool {
	key := expr.Mix(uint64(c.Site), values)
	if r.seen[key] || r.tries[c.Site] >= triesPerSite || len(r.edits) >= triesPerSeed {
		return false
	}
	r.seen[key] = true
	return true
}

// attempt counts the seeds in which a site has wanted a value, and returns the count. The same replacement mostly has the same result in another seed.
func (r *replacer) attempt(c *vm.Comparison, wanted uint64) uint16 {
	key := expr.Hash(uint64(c.Site), wanted)
	count := &r.attempts[key%attemptSlots]
	if !r.seen[key] {
		r.seen[key], *count = true, *count+1
	}
	return *count
}

func isRound(attempt uint16) bool { return bits.OnesCount16(attempt) == 1 }

func (r *replacer) considerInteger(c *vm.Comparison, have, want uint64) {
	const eagerAttempts = 8
	site := r.site(c)
	_, untaken := r.untakenWay(site)
	if !untaken && (have == want || want <= 0xff && (site.Constant || site.Size > 1)) {
		return // havoc finds a byte by itself, and a count that both ways have seen is a loop's
	}
	attempt := r.attempt(c, want)
	if !isRound(attempt) && (!untaken || attempt > eagerAttempts) {
		return
	}
	values := []uint64{want}
	if site.Ordered || have == want {
		values = append(values, want+1, want-1)
	}
	found := false
	for s := range mutate.Spellings(have, want, site.Size) {
		if found && !s.IsDecimal() || s.IsDecimal() && site.Size == 1 {
			continue // a narrower field would be part of the same one
		}
		pattern := s.Append(nil, have)
		for _, value := range values {
			found = value != have && r.replace(c, pattern, s.Append(nil, value), attempt == 1 && untaken) || found
		}
	}
}

func (r *replacer) considerText(c *vm.Comparison) {
	texts := [2][]byte{r.machine.ComparedText(c, 0), r.machine.ComparedText(c, 1)}
	hashes := [2]uint64{hashOf(texts[0]), hashOf(texts[1])}
	if hashes[0] == hashes[1] || !r.isFirst(c, expr.Mix(hashes[0], hashes[1])) {
		return
	}
	for side, have := range texts {
		want := texts[1-side]
		if attempt := r.attempt(c, hashes[1-side]); isRound(attempt) && r.replace(c, have, slices.Clone(want), attempt == 1) && !bytes.Contains(r.subject.Data, want) {
			r.tokens.Learn(want)
		}
	}
}

func hashOf(text []byte) (hash uint64) {
	for _, b := range text {
		hash = expr.Mix(hash, uint64(b))
	}
	return hash
}

// replace reports whether the seed has the pattern. It looks where the seed was changed, since what its run compares and
// its parent's did not mostly lies there. Elsewhere it takes only a first attempt, or a pattern that is hardly there by chance.
func (r *replacer) replace(c *vm.Comparison, pattern, with []byte, first bool) bool {
	const reach, rareLength = 4, 3
	r.places = r.places[:0]
	search := func(within mutate.Span) {
		r.places = r.subject.Occurrences(r.places, pattern, within, placesPerTry, r.Rand)
		r.Work += recordWork + time.Duration(within.Len()/bytesPerSearchWork)
	}
	for _, changed := range r.subject.Changed {
		search(r.subject.Around(changed, reach+len(pattern)))
	}
	if len(r.places) == 0 && (first || r.subject.Changed == nil || len(pattern)-bytes.Count(pattern, []byte{0}) >= rareLength) {
		search(mutate.Span{End: len(r.subject.Data)})
	}
	for _, at := range r.places {
		r.edits = append(r.edits, replacement{mutate.Span{Start: at, End: at + len(pattern)}, with})
		r.tries[c.Site]++
	}
	return len(r.places) > 0
}
