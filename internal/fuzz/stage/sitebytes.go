package stage

import (
	"context"
	"time"

	"symfuzz/internal/distance"
	"symfuzz/internal/expr"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/vm"
)

const (
	// siteBytesShare is small, since an entry's mutants inherit what is known of it.
	siteBytesShare = 0.05
	// One seed gets maxProbes runs, a turn of probeTurn at a time.
	maxProbes, probeTurn = 2048, time.Millisecond
	// siteRounds is how often one run logs a site near the target.
	siteRounds = 128
	// finestBlock is not halved again if it flows.
	finestBlock = 2
)

// prober finds a seed's site bytes, as FairFuzz finds its mask: it changes blocks, and halves those that make a difference.
type prober struct {
	*Logger
	focus *distance.Focus

	seed     *schedule.Seed // nil between seeds
	subject  *mutate.Subject
	target   int
	near     functionSet
	distance float64
	original uint64           // the digest of its own run
	pending  [2][]mutate.Span // those that flow, and then those that turn the run away
	found    []mutate.Span
	probes   int
	mutant   []byte
}

// SiteBytes finds the bytes that flow to a target in the seeds nearest to it, so that havoc can keep to those and leave the way there intact.
func SiteBytes(l *Logger, scheduler *schedule.Scheduler) fuzz.Stage {
	p := &prober{Logger: l, focus: scheduler.Focus}
	return fuzz.Stage{Technique: mutate.SiteBytes[mutate.Probed], Share: siteBytesShare, Run: func(ctx context.Context, _ time.Duration) {
		if !l.isDue() || p.seed == nil && !p.choose(scheduler) {
			return
		}
		l.with(p.quota, func() {
			if p.probes == 0 {
				p.Rerun(p.seed.Entry)
				p.original, p.probes = p.digest(), 1
			}
			for end := l.Work + probeTurn; p.seed != nil && l.Work < end && ctx.Err() == nil; {
				p.step()
			}
		})
	}}
}

// choose prefers a seed that has inherited nothing, and then one that has many to pass its site bytes on to.
func (p *prober) choose(scheduler *schedule.Scheduler) bool {
	need := func(s *schedule.Seed) int {
		return -s.Depth - len(s.Input())*min(len(s.Subject().SiteBytes[mutate.Probed]), 1)
	}
	for range seedDraws {
		if seed, target := scheduler.DrawNear(p.Rand); seed != nil && !seed.Probed.Load() && (p.seed == nil || need(seed) > need(p.seed)) {
			p.seed, p.target = seed, target
		}
	}
	if p.seed == nil {
		return false
	}
	p.seed.Probed.Store(true)
	p.seed.Trimmed.Store(true)
	p.subject, p.found, p.probes = p.seed.Subject(), nil, 0
	p.near, p.distance = nearFunctions(p.focus, p.Targets, p.target, p.seed.Entry), p.focus.Nearest(p.target, p.seed.Entry)
	p.pending = [2][]mutate.Span{nil, {{End: len(p.subject.Data)}}}
	return true
}

func (p *prober) quota(site *vm.ComparisonSite) uint16 {
	if p.near.contains(site.At) {
		return siteRounds
	}
	return 0
}

// digest hashes the logged comparisons. It stays the same when the objects that pointers point to are moved.
func (p *prober) digest() (hash uint64) {
	for _, c := range p.machine.Comparisons() {
		difference := c.Values[0] - c.Values[1]
		if p.isPointer(&c, 0) != p.isPointer(&c, 1) || p.isPointer(&c, 0) && !p.site(&c).Ordered {
			difference = min(difference, 1)
		}
		hash = expr.Mix(hash+uint64(c.Site), difference)
		if p.site(&c).Size == 0 {
			hash += hashOf(p.machine.ComparedText(&c, 0)) - hashOf(p.machine.ComparedText(&c, 1))
		}
	}
	return hash
}

func (p *prober) isPointer(c *vm.Comparison, side int) bool {
	_, mapped := p.machine.Memory().Perm(c.Values[side])
	return mapped && p.site(c).Size == 8
}

// step probes the halves of one block.
func (p *prober) step() {
	queue := 0
	if len(p.pending[0]) == 0 {
		queue = 1
	}
	if len(p.pending[queue]) == 0 || p.probes >= maxProbes {
		p.finish()
		return
	}
	whole := p.pending[queue][0]
	p.pending[queue] = p.pending[queue][1:]
	middle := (whole.Start + whole.End) / 2
	for _, half := range []mutate.Span{{Start: whole.Start, End: middle}, {Start: middle, End: whole.End}} {
		switch flows, leads := p.probe(half); {
		case flows && half.Len() <= finestBlock:
			p.found = append(p.found, half)
		case flows:
			p.pending[0] = append(p.pending[0], half)
		case leads && half.Len() > 1:
			p.pending[1] = append(p.pending[1], half)
		}
	}
}

// probe reports whether a change of some bytes changes what happens near the target, or else turns the run away from there.
func (p *prober) probe(span mutate.Span) (flows, leads bool) {
	p.mutant, p.probes = append(p.mutant[:0], p.subject.Data...), p.probes+1
	for i := span.Start; i < span.End; i++ {
		p.mutant[i] ^= byte(1 + p.Rand.Below(0x7f))
	}
	run := p.Mutant(p.mutant, p.seed.Entry, 0)
	stage, before := run.Progress.Of(p.target).Rank(), p.seed.Progress.Of(p.target).Rank()
	if stage < before || stage == before && p.distance > 0 && p.focus.Nearest(p.target, run.Entry()) > p.distance {
		return false, true
	}
	return p.digest() != p.original, false
}

func (p *prober) finish() {
	p.Corpus.SetSiteBytes(p.seed.Entry, mutate.Probed, p.subject.Merged(append(p.found, p.pending[0]...)))
	p.Work += recordWork * time.Duration(len(p.Corpus.Entries()))
	p.seed = nil
}
