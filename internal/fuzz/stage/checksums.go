package stage

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/mutate"
	"symfuzz/internal/program"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// checksumRepair is havoc that gives each mutant the checksums that the program computes for it. The program is not patched, so every run is a true one.
var checksumRepair = technique.New("checksum-repair")

const (
	// maxRepairs is how often one mutant is run again, which is enough for checksums within checksums.
	maxRepairs = 4
	// A site is no checksum unless it has wanted leastSums different values by its trialRuns-th mutant, and needs a repair in one of repairPeriod.
	leastSums, trialRuns, repairPeriod = 8, 1024, 16
	// leastSum leaves out counts and offsets.
	leastSum = 1 << 16
)

// Checksums has one worker's sites that may compare a checksum of the input with one in it.
type Checksums struct {
	*Logger
	sites map[program.Location]*checksumSite
	alive int
}

type checksumSite struct {
	sums          map[uint64]bool
	runs, repairs int
	dropped       bool
}

// NewChecksums knows of none yet.
func NewChecksums(l *Logger) *Checksums {
	return &Checksums{Logger: l, sites: map[program.Location]*checksumSite{}}
}

// consider is told of a site that has found two variables equal.
func (c *Checksums) consider(site *vm.ComparisonSite, value uint64, input []byte) {
	if value >= leastSum && c.sites[site.At] == nil && !site.Ordered && findSum(input, value, 0, nil) {
		c.sites[site.At], c.alive = &checksumSite{sums: map[uint64]bool{}}, c.alive+1
	}
}

// findSum reports whether an input holds the low four bytes of a sum. Unless r is nil, it puts another in its place.
func findSum(input []byte, sum, other uint64, r *mutate.Rand) bool {
	for _, order := range []binary.ByteOrder{binary.BigEndian, binary.LittleEndian} {
		var pattern [4]byte
		order.PutUint32(pattern[:], uint32(sum))
		at := bytes.Index(input, pattern[:])
		if at >= 0 && r != nil {
			if r.OneIn(2) { // a record may have been copied
				at = bytes.LastIndex(input, pattern[:])
			}
			order.PutUint32(input[at:], uint32(other))
		}
		if at >= 0 {
			return true
		}
	}
	return false
}

func (c *Checksums) quota(site *vm.ComparisonSite) uint16 {
	if s := c.sites[site.At]; s != nil && !s.dropped {
		return loggedRounds
	}
	return 0
}

// Stage has nothing to do unless the program has a checksum.
func (c *Checksums) Stage(m *Mutator) fuzz.Stage {
	return fuzz.Stage{Technique: checksumRepair, Share: budget.ByYield, Run: func(ctx context.Context, _ time.Duration) {
		if c.alive == 0 {
			return
		}
		runs := 0
		c.with(c.quota, func() {
			m.turn(ctx, func(parent *corpus.Entry, chosenBy technique.Set) {
				mutant, by := m.next()
				runs, by = runs+1, by|chosenBy
				for round := 0; c.repair(c.Mutant(mutant, parent, by)) && round < maxRepairs; round++ {
				}
			})
		})
		for _, s := range c.sites {
			if s.runs += runs; !s.dropped && s.runs >= trialRuns && (len(s.sums) < leastSums || s.repairs < s.runs/repairPeriod) {
				s.dropped, c.alive = true, c.alive-1
			}
		}
	}}
}

// repair mends a run's input in place, and reports whether it has changed.
func (c *Checksums) repair(run *fuzz.Run) (changed bool) {
	for _, logged := range c.machine.Comparisons() {
		for side, stored := range logged.Values {
			if computed := logged.Values[1-side]; stored != computed && findSum(run.Input, stored, computed, c.Rand) {
				s := c.sites[c.site(&logged).At]
				if s.repairs++; len(s.sums) < leastSums {
					s.sums[computed] = true
				}
				changed = true
				break
			}
		}
	}
	return changed
}
