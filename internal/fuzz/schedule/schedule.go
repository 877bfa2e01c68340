// Package schedule picks the entry to mutate next, and says for how long.
package schedule

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
)

// Name is that of a way to divide work among the entries.
type Name string

// The schedules.
const (
	Auto     Name = "auto"     // picks most often the entries that got furthest with a target, and nearest to its next site
	Paper    Name = "paper"    // gives energy by the SymFuzz paper's formulas 4 to 6
	AFLGo    Name = "aflgo"    // gives energy by AFLGo's distance and its annealing schedule
	Coverage Name = "coverage" // ignores distances, as the baseline for the others
)

// Parse returns the schedule of that name.
func Parse(name string) (Name, error) {
	names := []string{string(Auto), string(Paper), string(AFLGo), string(Coverage)}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("unknown schedule %q; choose from %s", name, strings.Join(names, ", "))
	}
	return Name(name), nil
}

const (
	// baseEnergy is the work that an entry gets in one undirected turn, the paper's A. Energy is work and
	// not a number of runs, so slow inputs get no more time than fast ones. A turn is short, which lets
	// a new entry be taken up at once, yet a hundred times as long as choosing it takes.
	baseEnergy = time.Millisecond
	// plainWeight is the weight of an entry that is not favoured. AFL skips those 19 times in 20.
	plainWeight = 1.0 / 20
	// faultyWeight is the weight of an entry with an error, which most of its mutants inherit.
	faultyWeight = 1.0 / 4
	// youth is the work after which an entry's weight has halved, so that new ones get their first turns soon.
	youth = 4 * baseEnergy
	// slowness is how many times the typical cost an entry may have before it gets less work for that.
	slowness = 2
	// weighWork is about what weighing takes for each entry and each target in focus. upkeepShare is a loss that hardly shows.
	weighWork, upkeepShare = 200 * time.Nanosecond, 0.02
)

var weighing = technique.Required("schedule")

// Config describes a scheduler.
type Config struct {
	Name  Name
	State *fuzz.State
	Focus *distance.Focus // nil if there is nothing to aim at
	// Budget is the work that the campaign is expected to do, or 0 if it has no limit.
	Budget time.Duration
}

// Scheduler is safe for concurrent use. It picks by weight, and one worker at a time brings the weights up to date.
type Scheduler struct {
	Config
	sampler atomic.Pointer[sampler]
	current atomic.Int64 // the id of the entry picked last

	updating  sync.Mutex
	seeds     []*Seed
	logCosts  float64         // the sum of the logarithms of their costs
	champions map[int][]*Seed // by class
	targets   map[int]*targetState
}

// Seed is an entry with its history of turns.
type Seed struct {
	*corpus.Entry
	Favoured atomic.Bool
	// These say that it has had the stage.
	Trimmed, Compared, Probed atomic.Bool
	index                     int
	picks, spent              atomic.Int64
}

// sampler picks seeds at random by weight. It never changes.
type sampler struct {
	seeds []*Seed
	odds  []float64 // by seed, the sum of the weights up to and including it
	// By seed, its normalized distance if the schedule has a use for that, and otherwise nil.
	distances []float64
	by        technique.Set
	// The targets in focus, and for each the seeds by nearness.
	claims []distance.Claim
	levels [][][]*Seed
}

// New returns a scheduler that has no seed until Update is called.
func New(config Config) *Scheduler {
	return &Scheduler{Config: config, champions: map[int][]*Seed{}}
}

// Stage keeps the scheduler up to date.
func (s *Scheduler) Stage(x *fuzz.Executor) fuzz.Stage {
	return fuzz.Stage{Technique: weighing, Share: upkeepShare, Run: func(context.Context, time.Duration) { x.Work += s.Update(x.Counters) }}
}

// Update weighs the corpus's entries, of which there must be some. It returns its work, which is none if another call is under way.
func (s *Scheduler) Update(counters *technique.Counters) time.Duration {
	if !s.updating.TryLock() {
		return 0
	}
	defer s.updating.Unlock()
	version, known := s.State.Corpus.Version(), len(s.seeds)
	for _, e := range s.State.Corpus.Entries()[known:] {
		s.seeds, s.logCosts = append(s.seeds, &Seed{Entry: e, index: len(s.seeds)}), s.logCosts+math.Log(float64(e.Cost))
	}
	s.favour(s.seeds[known:])
	next := &sampler{seeds: s.seeds, odds: make([]float64, len(s.seeds))}
	for i, seed := range s.seeds {
		next.odds[i] = seed.weight()
	}
	claims := s.measure(version)
	if s.Name != Auto {
		next.distances = s.normalizedDistances(claims)
	} else if len(claims) > 0 && counters.Enabled(nearness) {
		next.by, next.claims = nearness, claims
		for _, c := range claims {
			next.levels = append(next.levels, s.targets[c.Target].levels)
		}
		s.preferNear(next.odds, claims)
	}
	// A turn lasts at least one run, so a slow entry is picked less often. One far slower than is typical is a poor buy too.
	typical, sum := math.Exp(s.logCosts/float64(len(s.seeds))), 0.0
	for i, seed := range s.seeds {
		sum += next.odds[i] * min(1, float64(baseEnergy)/float64(seed.Cost)) * min(1, slowness*typical/float64(seed.Cost))
		next.odds[i] = sum
	}
	s.sampler.Store(next)
	return weighWork * time.Duration(len(s.seeds)*(1+len(claims)))
}

// weight is a seed's undirected weight. It falls with the work spent on it.
func (s *Seed) weight() float64 {
	weight := float64(youth) / float64(int64(youth)+s.spent.Load())
	if !s.Favoured.Load() {
		weight *= plainWeight
	}
	if s.Faulty {
		weight *= faultyWeight
	}
	return weight
}

// Draw returns a seed at random by weight.
func (s *Scheduler) Draw(r *mutate.Rand) *Seed { return s.sampler.Load().draw(r) }

// DrawNear returns a target in focus and one of the seeds nearest to it, or no seed if the schedule is not directed.
func (s *Scheduler) DrawNear(r *mutate.Rand) (seed *Seed, target int) {
	const rivals = 4
	sampler := s.sampler.Load()
	if len(sampler.claims) == 0 || len(s.State.Targets) == 0 {
		return nil, 0
	}
	i := r.Below(len(sampler.claims))
	levels := sampler.levels[i]
	for len(levels) > 1 && r.Fraction() > levelShare {
		levels = levels[1:]
	}
	for range rivals {
		if rival := levels[0][r.Below(len(levels[0]))]; seed == nil || sampler.chance(rival) > sampler.chance(seed) {
			seed = rival
		}
	}
	return seed, sampler.claims[i].Target
}

func (s *sampler) chance(seed *Seed) float64 {
	if seed.index == 0 {
		return s.odds[0]
	}
	return s.odds[seed.index] - s.odds[seed.index-1]
}

func (s *sampler) draw(r *mutate.Rand) *Seed {
	i, _ := slices.BinarySearch(s.odds, r.Fraction()*s.odds[len(s.odds)-1])
	return s.seeds[i]
}

// Turn has mutate work on the next seed for its energy. It is told the techniques that chose the seed, and returns the work that it did.
func (s *Scheduler) Turn(r *mutate.Rand, mutate func(seed *Seed, energy time.Duration, by technique.Set) time.Duration) {
	sampler := s.sampler.Load()
	seed, energy := sampler.draw(r), baseEnergy
	s.current.Store(int64(seed.ID))
	if picks := seed.picks.Add(1); sampler.distances != nil {
		energy = time.Duration(float64(energy) * s.powerFactor(sampler.distances[seed.index], picks))
	}
	// A turn ages its seed by one base energy, however long the schedule made it, and more for running over.
	seed.spent.Add(int64(baseEnergy + max(0, mutate(seed, energy, sampler.by)-energy)))
}

// Stats describes the seeds in AFL++'s terms.
type Stats struct {
	Favoured                 int
	Pending, PendingFavoured int // not mutated yet
	Current                  int // the id of the entry picked last
	Cycles                   int // turns that every favoured entry has had
	MaxDepth                 int // the longest chain of entries that were mutated from each other
}

// Stats returns the current figures.
func (s *Scheduler) Stats() Stats {
	stats := Stats{Current: int(s.current.Load())}
	if s.sampler.Load() == nil {
		return stats
	}
	for _, seed := range s.sampler.Load().seeds {
		picks := int(seed.picks.Load())
		stats.MaxDepth, stats.Pending = max(stats.MaxDepth, seed.Depth), stats.Pending+1-min(picks, 1)
		if seed.Favoured.Load() {
			if stats.Favoured, stats.PendingFavoured = stats.Favoured+1, stats.PendingFavoured+1-min(picks, 1); stats.Favoured == 1 || picks < stats.Cycles {
				stats.Cycles = picks
			}
		}
	}
	return stats
}
