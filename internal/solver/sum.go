package solver

import (
	"cmp"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/interval"
	"symfuzz/internal/technique"
)

const (
	// maxSummands is the most bytes that one sum is solved over, the freest first. So many can make up any short checksum.
	maxSummands = 48
	// maxShare keeps the total of all shares within an int64.
	maxShare = 1 << 56
	// maxRejected is how many solutions of a sum may fail elsewhere before it gives up: by then other facts are what stands in the way.
	maxRejected = 64
)

// summand is what one byte can add to a sum, relative to now.
type summand struct {
	variable *variable
	options  []option // the smallest change first
	partial  bool     // some shares were too large to list
	// These describe this summand and all later ones together.
	least, most int64
	step        uint64 // divides every total; 0 when the only total is 0
}

type option struct {
	value uint64
	share int64
}

// knapsack picks an option for each summand so that the shares total something in a range.
type knapsack struct {
	*inverter
	summands []summand
	then     func() bool
	rejected int
	until    int // the value of work at which to give up
}

// summing solves on the guess that each byte adds a share of its own. That is so for additive checksums, for polynomial
// hashes, and for linear equations in numbers written out in digits, where no single operand can be changed to any value.
var summing = technique.New("sum")

// solveSum steers a quantity into set. It returns Unsat when the guess is right and it has tried
// every solution, so that other methods need not try.
func (s *inverter) solveSum(m quantity, set interval.Set, then func() bool) (status Status) {
	s.using(summing, func() bool {
		status = s.solveKnapsack(m, set, then)
		return status == Sat
	})
	return status
}

func (s *inverter) solveKnapsack(m quantity, set interval.Set, then func() bool) Status {
	cones := s.cones(m, 4*maxSummands)
	if len(cones) < 2 || !s.additive(m, cones) {
		return Unknown
	}
	slices.SortStableFunc(cones, func(a, b cone) int { return s.byFreedom(a.leaf, b.leaf) })
	k, complete := knapsack{inverter: s, then: then}, len(cones) <= maxSummands
	for _, l := range cones[:min(len(cones), maxSummands)] {
		u := s.summand(m, l)
		if complete = complete && !u.partial; len(u.options) > 1 {
			k.summands = append(k.summands, u)
		}
	}
	k.arrange()
	k.until = s.work + (s.limit-s.work)/3 // a wrong guess must leave work for the other methods
	for _, r := range set.Plus(-m.difference(), m.width) {
		if k.reach(r, m.width) {
			return Sat
		}
	}
	if complete && !k.done() {
		return Unsat
	}
	return Unknown
}

// additive tests the guess, by moving all the cones one at a time and then together.
func (s *inverter) additive(m quantity, cones []cone) bool {
	base, total := m.difference(), uint64(0)
	values := make([]uint64, len(cones))
	for i, l := range cones {
		choices := l.leaf.only.choices()
		for values[i] = range choices.outward(s.random.Uint64N(256)) {
			if values[i] != l.leaf.value {
				break
			}
		}
		total += s.probe(l, values[i], m.difference) - base
	}
	swap := func() {
		for i, l := range cones {
			old := l.leaf.value
			s.try(l.leaf, values[i], l.moves)
			values[i] = old
		}
	}
	swap()
	defer swap()
	return m.difference() == (base+total)&expr.Mask(m.width)
}

func (s *inverter) summand(m quantity, l cone) summand {
	u := summand{variable: l.leaf.only}
	base, now, choices := m.difference(), l.leaf.value, l.leaf.only.choices()
	defer s.try(l.leaf, now, l.moves)
	for value := range choices.outward(now) {
		s.try(l.leaf, value, l.moves)
		share := expr.Signed(m.difference()-base, m.width)
		if magnitude(share) >= maxShare {
			u.partial = true
		} else if share != 0 || len(u.options) == 0 {
			u.options = append(u.options, option{value, share})
			u.least, u.most, u.step = min(u.least, share), max(u.most, share), gcd(u.step, magnitude(share))
		}
	}
	return u
}

// arrange puts the coarsest summands first, so that the finer ones can make up the rest.
func (k *knapsack) arrange() {
	slices.SortStableFunc(k.summands, func(a, b summand) int { return cmp.Compare(b.most-b.least, a.most-a.least) })
	k.summands = append(k.summands, summand{})
	for i := len(k.summands) - 2; i >= 0; i-- {
		u, later := &k.summands[i], k.summands[i+1]
		u.least, u.most, u.step = u.least+later.least, u.most+later.most, gcd(u.step, later.step)
	}
}

// reach looks for a total that lies in r modulo 2^width, with the fewest wraps first.
func (k *knapsack) reach(r interval.Range, width int) bool {
	const far = maxSummands * maxShare
	if width > 60 { // no total is large enough to wrap
		for _, part := range (interval.Set{r}).Plus(far, width).Intersect(interval.Set{interval.Of(0, 2*far)}) {
			if k.fill(0, int64(part.Lo)-far, int64(part.Hi)-far) {
				return true
			}
		}
		return false
	}
	all, modulus := k.summands[0], int64(1)<<width
	lo, hi := int64(r.Lo), int64(r.Hi)
	for wraps := int64(0); (lo+wraps <= all.most || hi-wraps-modulus >= all.least) && !k.done(); wraps += modulus {
		if k.fill(0, lo+wraps, hi+wraps) || k.fill(0, lo-wraps-modulus, hi-wraps-modulus) {
			return true
		}
	}
	return false
}

func (k *knapsack) done() bool { return k.spent() || k.work > k.until || k.rejected > maxRejected }

// fill makes the summands from i on total between lo and hi.
func (k *knapsack) fill(i int, lo, hi int64) bool {
	u := &k.summands[i]
	if !u.canTotal(lo, hi) || k.done() {
		return false
	}
	if u.variable == nil {
		k.rejected++
		return k.then()
	}
	k.work += len(u.options)
	for _, o := range u.options {
		if !k.summands[i+1].canTotal(lo-o.share, hi-o.share) {
			continue
		}
		rest := func() bool { return k.fill(i+1, lo-o.share, hi-o.share) }
		if o.value == u.variable.node.value && rest() || o.value != u.variable.node.value && k.fix(u.variable, o.value, rest) {
			return true
		}
	}
	return false
}

// canTotal reports whether the bounds and the step allow a total between lo and hi.
func (u *summand) canTotal(lo, hi int64) bool {
	lo, hi = max(lo, u.least), min(hi, u.most)
	return lo <= hi && (u.step <= 1 || uint64(hi-u.least)%u.step <= uint64(hi-lo))
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func magnitude(v int64) uint64 { return interval.Distance(uint64(v)^1<<63, 1<<63) }
