package schedule

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"symfuzz/internal/distance"
	"symfuzz/internal/program"
	"symfuzz/internal/technique"
)

// nearness is the auto schedule: it sorts the seeds into levels for each target in focus, and gives the nearer levels more picks.
var nearness = technique.New("nearness")

const (
	// directedShare is the part of the picks that goes by nearness. The rest goes by coverage alone, since the way
	// to a bug often starts with a detour. Ranked sites are mostly harmless, so they get only guessedShare.
	directedShare, guessedShare = 0.7, 0.3
	// levelShare is what a level gets of the picks that the nearer ones leave: most, and yet the fourth still has a turn now and then.
	levelShare = 0.7
	// levelYouth is the work for each of its seeds after which a level's share has halved, so that a dead end does not hold the lead.
	levelYouth = time.Second
)

// targetState has the seeds' distances to a target in focus.
type targetState struct {
	guideVersion, corpusVersion uint64
	distances                   []float64 // by seed, in the schedule's measure; +Inf when there is none
	levels                      [][]*Seed // groups of equal nearness, the nearest first
	best                        standing
}

// standing is how near a seed came to a target.
type standing struct {
	stage    int
	distance float64
	headroom int // in classes that are a quarter of a power of two wide
}

// compare orders the nearer first.
func (s standing) compare(other standing) int {
	return cmp.Or(cmp.Compare(other.stage, s.stage), cmp.Compare(s.distance, other.distance), cmp.Compare(s.headroom, other.headroom))
}

func (t *targetState) standing(seed *Seed, target int) standing {
	s := standing{seed.Progress.Of(target).Rank(), t.distances[seed.index], math.MaxInt}
	if h, ok := seed.Headroom(target); ok {
		shift := max(bits.Len64(h.Bytes)-3, 0)
		s.headroom = 4*shift + int(h.Bytes>>shift)
	}
	return s
}

// measure brings the targets in focus up to date, and returns their claims.
func (s *Scheduler) measure(corpusVersion uint64) []distance.Claim {
	if s.Focus == nil || s.Name == Coverage {
		return nil
	}
	claims, states := s.Focus.Claims(s.State.TotalWork()), map[int]*targetState{}
	for _, c := range claims {
		t := cmp.Or(s.targets[c.Target], &targetState{})
		if version := s.Focus.Version(); t.guideVersion != version {
			t.guideVersion, t.distances = version, nil
		}
		stale := len(t.distances) < len(s.seeds) || t.corpusVersion != corpusVersion
		for _, seed := range s.seeds[len(t.distances):] {
			t.distances = append(t.distances, s.distance(seed, c.Target))
		}
		if states[c.Target], t.corpusVersion = t, corpusVersion; stale {
			s.sortIntoLevels(t, c.Target)
		}
	}
	s.targets = states
	return claims
}

func (s *Scheduler) distance(seed *Seed, target int) float64 {
	ofBlock := s.Focus.BlockDistance
	switch s.Name {
	case Auto:
		return s.Focus.Nearest(target, seed.Entry)
	case AFLGo:
		ofBlock = s.Focus.AFLGoDistance
	}
	return s.Focus.Mean(seed.Entry, func(block program.Location) (float64, bool) { return ofBlock(target, block) })
}

// sortIntoLevels also tells the focus if a seed has come nearer than any before.
func (s *Scheduler) sortIntoLevels(t *targetState, target int) {
	isNew := t.levels == nil
	t.levels = nil
	var standings []standing
	for _, seed := range s.seeds {
		now := t.standing(seed, target)
		at, found := slices.BinarySearchFunc(standings, now, standing.compare)
		if !found {
			standings, t.levels = slices.Insert(standings, at, now), slices.Insert(t.levels, at, nil)
		}
		t.levels[at] = append(t.levels[at], seed)
	}
	if !isNew && standings[0].compare(t.best) < 0 {
		s.Focus.Advance(target)
	}
	t.best = standings[0]
}

// preferNear adds the directed picks to the seeds' undirected weights.
func (s *Scheduler) preferNear(odds []float64, claims []distance.Claim) {
	total, directed := 0.0, directedShare
	for _, weight := range odds {
		total += weight
	}
	if len(s.State.Targets) == 0 {
		directed = guessedShare
	}
	for _, c := range claims {
		left, levels := total*c.Share*directed/(1-directed), s.targets[c.Target].levels
		for i, level := range levels {
			var spent int64
			for _, seed := range level {
				spent += seed.spent.Load()
			}
			share := left
			if i < len(levels)-1 {
				share *= levelShare * float64(levelYouth) / float64(int64(levelYouth)+spent/int64(len(level)))
			}
			shareOut(odds, share, level, c.Target)
			left -= share
		}
	}
}

// shareOut divides a share among a level by weight, with an equal chance for each way of calling the target's site, however few seeds show it.
func shareOut(odds []float64, share float64, level []*Seed, target int) {
	sizes, weights, total := map[uint64]float64{}, make([]float64, len(level)), 0.0
	for _, seed := range level {
		if h, ok := seed.Headroom(target); ok {
			sizes[h.Context]++
		}
	}
	for i, seed := range level {
		h, _ := seed.Headroom(target)
		weights[i] = seed.weight() / max(sizes[h.Context], 1)
		total += weights[i]
	}
	for i, seed := range level {
		odds[seed.index] += share * weights[i] / total
	}
}
