package solver

import (
	"math/big"

	"symfuzz/internal/expr"
)

// maxNecks is how far down a chain of operators the variable of a congruence is looked for.
const maxNecks = 6

// solveCongruence gives n the value target, on the guess that n is (a*x + b) mod m for some number
// x below it. Probing finds a, b and m, so it does not matter how the remainder was compiled.
func (s *inverter) solveCongruence(n *node, target uint64, then func() bool) bool {
	if n.op() != expr.OpURem && n.op() != expr.OpSRem && !n.tangled() {
		return false
	}
	var regions []region
	for at := neck(n, 64); at != nil && at.only == nil && len(regions) < maxNecks; at = neck(at, 64) {
		regions = append(regions, s.region(func(n *node) bool { return n == at }, n))
	}
	for _, r := range append(regions, s.region(isNumber(s.gauge(n, n.width())), n)) {
		for _, x := range r.leaves {
			if s.spent() {
				return false
			}
			if v, ok := s.congruent(n, lever{x, s.affected(r, x)}, target); ok && s.match(x, exactly(v, x.width()), then) {
				return true
			}
		}
	}
	return false
}

// congruent returns the least possible value of a lever under which n is target.
func (s *inverter) congruent(n *node, l lever, target uint64) (uint64, bool) {
	f := func(x uint64) uint64 { return s.probe(l, x, func() uint64 { return n.value }) }
	// Doubling x doubles f(x)-f(0), except that the first reduction is off by exactly m.
	b, modulus := f(0), uint64(0)
	for i := 1; i < l.leaf.width() && modulus == 0; i++ {
		modulus = magnitude(int64(2*f(1<<(i-1)) - f(1<<i) - b))
	}
	if modulus < 2 {
		return 0, false
	}
	a, rest := (f(1)+modulus-b)%modulus, (target+modulus-b)%modulus
	common := gcd(a, modulus)
	period := new(big.Int).SetUint64(modulus / common)
	x := new(big.Int).ModInverse(new(big.Int).SetUint64(a/common), period)
	if x == nil {
		return 0, false
	}
	v := x.Mod(x.Mul(x, new(big.Int).SetUint64(rest/common)), period).Uint64()
	if least, _ := l.leaf.possible().nearest(0); v < least {
		v += (least - v + period.Uint64() - 1) / period.Uint64() * period.Uint64()
	}
	return v, v <= expr.Mask(l.leaf.width()) && f(v) == target
}
