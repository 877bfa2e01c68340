package deep

import (
	"math/bits"
	"math/rand/v2"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// fillings yields each value that a byte may have, given its unset bits.
func fillings(p partial) (all []uint8) {
	for v := range 256 {
		if (uint64(v)^p.value)&^p.unset == 0 {
			all = append(all, uint8(v))
		}
	}
	return all
}

func randomByte(r *rand.Rand) partial {
	return partial{r.Uint64N(256), r.Uint64N(256) & r.Uint64N(256) & r.Uint64N(256), 0xff}
}

// The rules are compared with trying every value of the unset bits.
func TestExactRulesGiveTheBitsThatCanDiffer(t *testing.T) {
	for name, c := range map[string]struct {
		rule    func(x, y partial) (uint64, conditions)
		compute func(x, y uint8) uint8
		count   bool // the second operand is one, and is set
	}{
		"add": {rule: unsetSum, compute: func(x, y uint8) uint8 { return x + y }},
		"sub": {rule: unsetDifference, compute: func(x, y uint8) uint8 { return x - y }},
		"and": {rule: unsetAnd, compute: func(x, y uint8) uint8 { return x & y }},
		"or":  {rule: unsetOr, compute: func(x, y uint8) uint8 { return x | y }},
		"shl": {unsetRules[x86asm.SHL], func(x, y uint8) uint8 { return x << y }, true},
		"shr": {unsetRules[x86asm.SHR], func(x, y uint8) uint8 { return x >> y }, true},
		"sar": {unsetRules[x86asm.SAR], func(x, y uint8) uint8 { return uint8(int8(x) >> y) }, true},
		"rol": {unsetRules[x86asm.ROL], func(x, y uint8) uint8 { return bits.RotateLeft8(x, int(y)) }, true},
		"ror": {unsetRules[x86asm.ROR], func(x, y uint8) uint8 { return bits.RotateLeft8(x, -int(y)) }, true},
	} {
		r := rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			x, y := randomByte(r), randomByte(r)
			if c.count {
				y = partial{r.Uint64N(8), 0, 0xff}
			}
			var want uint8
			for _, a := range fillings(x) {
				for _, b := range fillings(y) {
					want |= c.compute(a, b) ^ c.compute(uint8(x.value), uint8(y.value))
				}
			}
			if got, _ := c.rule(x, y); got != uint64(want) {
				t.Fatalf("%s of %x and %x: got %08b, want %08b", name, x, y, got, want)
			}
		}
	}
}

func TestAComparisonIsUnsetOnlyIfItCanGoBothWays(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for cond, holds := range map[x86.Cond]func(x, y uint8) bool{
		x86.CondE: func(x, y uint8) bool { return x == y }, x86.CondS: func(x, y uint8) bool { return int8(x-y) < 0 },
		x86.CondB: func(x, y uint8) bool { return x < y }, x86.CondBE: func(x, y uint8) bool { return x <= y },
		x86.CondL: func(x, y uint8) bool { return int8(x) < int8(y) }, x86.CondLE: func(x, y uint8) bool { return int8(x) <= int8(y) },
	} {
		for range 2000 {
			x, y := randomByte(r), randomByte(r)
			if x.unset|y.unset == 0 {
				continue // no rule is asked
			}
			outcomes := map[bool]bool{}
			for _, a := range fillings(x) {
				for _, b := range fillings(y) {
					outcomes[holds(a, b)] = true
				}
			}
			if _, unset := unsetDifference(x, y); (flags{unset: unset}).has(cond) != (len(outcomes) == 2) {
				t.Fatalf("condition %d of %x and %x has %d outcomes", cond, x, y, len(outcomes))
			}
		}
	}
}
