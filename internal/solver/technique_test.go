package solver

import (
	"math"
	"testing"

	"symfuzz/internal/expr"
	"symfuzz/internal/technique"
)

// need has queries that go unanswered without one technique.
type need struct {
	technique  technique.Set
	without    technique.Set // off throughout
	sat, unsat []example
}

var needs = []need{
	// Each of these stages ends in a pass of inversion, so they answer in its place.
	{technique: inversion, without: narrowing | probing, sat: []example{
		{"magic number", filler(8), func(r run) *expr.Term { return r.is(r.bigEndian(0, 8), 0x89504e470d0a1a0a) }},
	}},
	{technique: narrowing, unsat: []example{
		{"a scaled index", filler(8), func(r run) *expr.Term {
			r.branch(r.below(r.word(0, 4), 0x42000000))
			return r.above(r.plus(r.shl(r.ZExt(r.word(0, 4), 64), 3), 0x1000), 0x210001000)
		}},
		{"a number with too few digits", filler(8), func(r run) *expr.Term {
			sum := r.Const(0, 64)
			for i := range 8 {
				r.branch(r.below(r.Input(i), 200))
				sum = r.Add(r.times(sum, 10), r.wide(i, 64))
			}
			return r.above(sum, 199*11111111)
		}},
	}},
	{technique: probing, sat: []example{
		{"product that wraps", []byte{4, 0, 0, 0, 3, 0, 0, 0}, func(r run) *expr.Term {
			w, h := r.word(0, 4), r.word(4, 4)
			r.branch(r.below(w, 100000))
			r.branch(r.below(h, 100000))
			return r.above(r.Mul(r.ZExt(w, 64), r.ZExt(h, 64)), math.MaxUint32)
		}},
		{"decimal number", []byte("0000000012"), func(r run) *expr.Term { return r.is(r.decimal(0, 10), 3141592653) }},
	}},
	{technique: summing, sat: []example{
		{"sum of bytes", filler(40), func(r run) *expr.Term {
			sum := r.Const(0, 32)
			for i := range 40 {
				sum = r.Add(sum, r.wide(i, 32))
			}
			return r.is(sum, 7777)
		}},
		{"polynomial hash of a word", []byte("abcdefgh"), func(r run) *expr.Term {
			h, target := r.Const(5381, 32), uint64(5381)
			for i, c := range []byte("password") {
				r.between(i, '!', '~')
				h, target = r.Add(r.Add(r.shl(h, 5), h), r.wide(i, 32)), target*33+uint64(c)
			}
			return r.is(h, target)
		}},
		{"decimal numbers in an equation", []byte("000120 00045 00007"), func(r run) *expr.Term {
			a, b, c := r.decimal(0, 6), r.decimal(7, 5), r.decimal(13, 5)
			for _, x := range []*expr.Term{a, b, c} {
				r.branch(r.is(x, 0))
			}
			return r.is(r.Sub(r.Add(r.times(a, 5300), r.times(b, 47)), r.plus(r.times(c, 310), 3777123457)), 0)
		}},
		{"hash of a decimal number", []byte("0000000012"), func(r run) *expr.Term {
			return r.is(r.times(r.xorShift(r.Extract(r.decimal(0, 10), 0, 32), 11), 0x2c9277b5), 0x13572468)
		}},
	}},
	{technique: xorElimination, sat: []example{
		{"xorshift and multiply", filler(4), func(r run) *expr.Term {
			return r.is(r.times(r.xorShift(r.word(0, 4), 9), 0x7feb352d), 0xdeadbeef)
		}},
		{"64-bit finalizer", filler(8), func(r run) *expr.Term {
			h := r.xorShift(r.times(r.xorShift(r.word(0, 8), 33), 0xff51afd7ed558ccd), 33)
			return r.is(r.xorShift(r.times(h, 0xc4ceb9fe1a85ec53), 33), 0x0123456789abcdef)
		}},
		{"chained key", filler(16), func(r run) *expr.Term {
			carry := r.Const(0x1badb002, 32)
			var differences []*expr.Term
			for i := range uint64(4) {
				carry = r.xorShift(r.rotl(r.times(r.Xor(r.word(4*int(i), 4), carry), 0x27d4eb2f), 7+i), 15)
				differences = append(differences, r.Xor(carry, r.like(carry, expr.Mix(2, i))))
			}
			// Under a choice, the parts of the key are not facts of their own.
			return r.Or(r.allZero(differences), r.is(r.Mul(r.word(0, 4), r.word(0, 4)), 2))
		}},
		{"index from a hash", filler(6), func(r run) *expr.Term {
			h := r.xorShift(r.plus(r.times(r.bigEndian(2, 4), 0x85ebca77), 99), 13)
			h = r.Add(h, r.times(r.ZExt(r.word(0, 2), 32), 0x165667b1))
			return r.above(r.plus(r.shl(r.ZExt(r.UDiv(h, r.like(h, math.MaxUint32/10)), 64), 1), 0x5000), 0x5000+18)
		}},
		{"division by multiplying", filler(4), func(r run) *expr.Term {
			h := r.ZExt(r.xorShift(r.times(r.word(0, 4), 0x85ebca77), 13), 64)
			return r.is(r.shr(r.times(h, 0xd1b71759), 45), 429496) // h / 10000
		}},
		{"forged CRC", filler(12), func(r run) *expr.Term { return r.is(r.crc(0, 12), 0xcafebabe) }},
		{"bitwise CRC", filler(6), func(r run) *expr.Term {
			c := r.Const(0xffff, 16)
			for i := range 6 * 8 {
				if i%8 == 0 {
					c = r.Xor(c, r.wide(i/8, 16))
				}
				c = r.Xor(r.shr(c, 1), r.And(r.Neg(r.And(c, r.like(c, 1))), r.like(c, 0xa001)))
			}
			return r.is(c, 0x1234)
		}},
		{"whitened hexadecimal", []byte("00112233445566aa"), func(r run) *expr.Term {
			x := r.Const(0, 64)
			for i := range 16 {
				c := r.wide(i, 64)
				isDigit := r.below(r.Sub(c, r.like(c, '0')), 10)
				r.branch(r.Or(isDigit, r.below(r.Sub(c, r.like(c, 'a')), 6)))
				x = r.Or(r.shl(x, 4), r.Sub(c, r.Ite(isDigit, r.like(c, '0'), r.like(c, 'a'-10))))
			}
			return r.is(r.xorShift(r.times(x, 0x9e3779b97f4a7c15), 31), 0xfedcba9876543210)
		}},
		{"signed division by multiplying", filler(4), func(r run) *expr.Term {
			x := r.xorShift(r.word(0, 4), 5)
			quotient := r.Extract(r.AShr(r.times(r.SExt(x, 64), 0x51eb851f), r.Const(37, 8)), 0, 32)
			return r.is(r.Sub(quotient, r.AShr(x, r.Const(31, 8))), math.MaxUint32-98765) // x / 100
		}},
		{"folded product", filler(8), func(r run) *expr.Term {
			h := r.times(r.word(0, 8), 0x9e3779b97f4a7c15)
			return r.is(r.Xor(r.Extract(h, 32, 32), r.Extract(h, 0, 32)), 0x0b5e55ed)
		}},
	}},
	{technique: bisection, sat: []example{
		{"square", filler(4), func(r run) *expr.Term {
			x := r.ZExt(r.word(0, 4), 64)
			return r.is(r.Mul(x, x), 987654321*987654321)
		}},
		{"division with a fix-up", filler(4), func(r run) *expr.Term {
			x := r.times(r.word(0, 4), 0x85ebca77)
			high := r.UMulHigh(x, r.like(x, 0x24924925))
			return r.is(r.shr(r.Add(r.shr(r.Sub(x, high), 1), high), 2), 123456789) // x / 7
		}},
		{"narrow window on a double", []byte("AAAAAAAA"), func(r run) *expr.Term {
			y := r.FAdd(r.FMul(r.word(0, 8), r.double(1.8)), r.double(32))
			r.branch(r.FLt(r.double(451.001), y))
			return r.FLt(y, r.double(451.002))
		}},
		{"float from an integer", filler(4), func(r run) *expr.Term {
			x := r.IntToFloat(r.word(0, 4), 64)
			return r.is(r.FloatToInt(r.FSqrt(r.FDiv(x, r.double(3))), 32), 4321)
		}},
		{"point on a circle", filler(8), func(r run) *expr.Term {
			x, y := r.FloatToFloat(r.word(0, 4), 64), r.FloatToFloat(r.word(4, 4), 64)
			d := r.FAdd(r.FMul(x, x), r.FMul(y, y))
			return r.And(r.FLt(r.double(24.99), d), r.FLt(d, r.double(25.01)))
		}},
	}},
	{technique: lifting, sat: []example{
		{"polynomial", filler(4), func(r run) *expr.Term {
			x := r.word(0, 4)
			return r.is(r.Add(r.times(r.Mul(x, x), 6), r.times(x, 7)), 0x87654321)
		}},
		{"whitened base64", filler(16), func(r run) *expr.Term {
			previous, register := r.Const(0x33, 8), r.Const(0, 32)
			var differences []*expr.Term
			for i, b := range r.base64(16) {
				// As gcc does it: an XOR into the low byte of a register, and then two leas.
				x := r.Concat(r.Extract(register, 8, 24), r.Xor(b, previous))
				register = r.plus(r.Add(r.shl(r.Sub(r.shl(x, 3), x), 2), x), uint64(i))
				previous = r.Extract(register, 0, 8)
				differences = append(differences, r.Xor(previous, r.like(previous, expr.Mix(3, uint64(i)))))
			}
			return r.allZero(differences)
		}},
	}},
	{technique: smt, sat: []example{
		// Bisection fails on one byte after another first, which must leave the graph fit to check Z3's answer.
		{"matrix on bytes", filler(4), func(r run) *expr.Term {
			return r.allZero(r.linearSystem([][]uint64{{3, 82, 17, 201}, {10, 25, 44, 6}, {120, 18, 5, 43}, {37, 7, 27, 98}}, 1))
		}},
	}, unsat: []example{
		{"prime product of two bytes", filler(2), func(r run) *expr.Term { return r.is(r.Mul(r.wide(0, 32), r.wide(1, 32)), 257) }},
	}},
}

// ask lets Z3 answer only if it is the technique under test.
func (n need) ask(t *testing.T, e example, want Status, disabled technique.Set) Answer {
	t.Helper()
	chain := builtIn()
	if n.technique == smt {
		chain = withZ3(t)
	}
	chain.counters.Disabled = disabled | n.without
	q := e.query()
	q.Cheap = n.technique != smt
	a := chain.Solve(t.Context(), q)
	checkAnswer(t, q, a)
	return a
}

func TestEachTechniqueIsNeeded(t *testing.T) {
	covered := regaining // which changes an answer, and has a test of its own
	for _, n := range needs {
		covered |= n.technique
		for want, examples := range [...][]example{Sat: n.sat, Unsat: n.unsat} {
			for _, e := range examples {
				t.Run(n.technique.String()+"/"+e.name, func(t *testing.T) {
					want := Status(want)
					if a := n.ask(t, e, want, 0); a.Status != want || a.By&n.technique == 0 {
						t.Errorf("on: got %v from %v, want %v from %v", a.Status, a.By, want, n.technique)
					}
					if a := n.ask(t, e, want, n.technique); a.Status != Unknown {
						t.Errorf("off: got %v from %v, want no answer", a.Status, a.By)
					}
				})
			}
		}
	}
	if missing := technique.Optional() &^ covered; missing != 0 {
		t.Errorf("no query needs %v", missing)
	}
}
