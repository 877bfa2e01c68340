// Package technique names the search's heuristics, counts what each does, and lets each be turned off.
package technique

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Set is some techniques, such as those that had a part in making one input.
type Set uint64

// capacity is the number of bits in a Set.
const capacity = 64

var (
	names    []string
	required Set
)

// New declares a technique, and returns the set of it alone. It is for package-level variables.
func New(name string) Set {
	if len(names) == capacity || slices.Contains(names, name) {
		panic("technique: cannot declare " + name)
	}
	names = append(names, name)
	return 1 << (len(names) - 1)
}

// Required is New for a part that is counted, but without which there is no campaign.
func Required(name string) Set {
	s := New(name)
	required |= s
	return s
}

// Optional returns the techniques that can be turned off.
func Optional() Set { return (1<<len(names) - 1) &^ required }

// Parse returns the optional techniques of these names.
func Parse(list []string) (s Set, err error) {
	for _, name := range list {
		i := slices.Index(names, name)
		if i < 0 || required>>i&1 != 0 {
			return 0, fmt.Errorf("%q is no technique that can be turned off; choose from %s", name, strings.Join(Optional().Names(), ", "))
		}
		s |= 1 << i
	}
	return s, nil
}

func (s Set) indexes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(s); rest != 0 && yield(bits.TrailingZeros64(rest)); rest &= rest - 1 {
		}
	}
}

// Names returns the members' names, sorted.
func (s Set) Names() (list []string) {
	for i := range s.indexes() {
		list = append(list, names[i])
	}
	slices.Sort(list)
	return list
}

func (s Set) String() string { return strings.Join(s.Names(), ",") }

// Counts is what one technique has done. An input counts for each technique that had a part in it.
type Counts struct {
	Uses     int64         `json:"uses"`
	Work     time.Duration `json:"work_ns"`
	Kept     int64         `json:"kept"`
	Findings int64         `json:"findings"`
}

// Counters has one worker's switches and counts. Any goroutine may read them.
type Counters struct {
	Disabled Set
	counts   [capacity]struct{ uses, work, kept, findings atomic.Int64 }
}

// Enabled reports whether none of the techniques is turned off.
func (c *Counters) Enabled(s Set) bool { return c.Disabled&s == 0 }

// Used counts one use, and its work.
func (c *Counters) Used(s Set, work time.Duration) {
	for i := range s.indexes() {
		c.counts[i].uses.Add(1)
		c.counts[i].work.Add(int64(work))
	}
}

// Kept counts an input that joined the corpus.
func (c *Counters) Kept(s Set) {
	for i := range s.indexes() {
		c.counts[i].kept.Add(1)
	}
}

// Found counts a finding.
func (c *Counters) Found(s Set) {
	for i := range s.indexes() {
		c.counts[i].findings.Add(1)
	}
}

// AddTo adds the counts of the techniques that are on to totals by name.
func (c *Counters) AddTo(totals map[string]Counts) {
	for i, name := range names {
		if n, sum := &c.counts[i], totals[name]; c.Enabled(1 << i) {
			totals[name] = Counts{sum.Uses + n.uses.Load(), sum.Work + time.Duration(n.work.Load()), sum.Kept + n.kept.Load(), sum.Findings + n.findings.Load()}
		}
	}
}
